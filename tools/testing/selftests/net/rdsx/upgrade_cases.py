# SPDX-License-Identifier: GPL-2.0-only
"""Host b changes its module, or reloads it, while host a carries on."""

import contextlib

from lab import impairment
from support import (DEBUGFS, Program, modules, silenced, table, unload,
                     wait_until)

PORT = 25100
# Each datagram is its number, repeated. The small ones share frames.
COMMON = f"""
sizes = [40] * 200 + [50000] * 3 + [8] * 20
datagrams = [bytes([n]) * size for n, size in enumerate(sizes)]
rds = bound(sys.argv[1], {PORT})
rds.setsockopt(socket.SOL_SOCKET, 32, 1 << 20)  # SO_SNDBUFFORCE
rds.setsockopt(socket.SOL_SOCKET, 33, 1 << 20)  # SO_RCVBUFFORCE
peer = sys.argv[2], {PORT}
"""
SENDER = COMMON + f"""
rds.sendto(b"", (peer[0], 0))
rds.recv(1)
os.system("{impairment("loss 100%")}")
for datagram in datagrams[:-1]:
    rds.sendto(datagram, socket.MSG_MORE, peer)
rds.sendto(datagrams[-1], peer)
print("ready")
assert rds.recv(9) == b"all here"
"""
RECEIVER = COMMON + """
print("ready")
for n, datagram in enumerate(datagrams):
    assert rds.recv(1 << 16) == datagram, n
rds.sendto(b"all here", peer)
stay()
"""


def test_frames_fall_back_for_mainline(a, b):
    start = a.counters()
    with contextlib.ExitStack() as programs:
        sender = programs.enter_context(
            Program(a, SENDER, a.address, b.address))
        try:
            sender.says("ready")
            posted = a.counters()
            assert (posted["datagrams_packed"]
                    - start["datagrams_packed"]) >= 200
            # As fragments of 4096 bytes, the large ones alone would be 39.
            assert posted["send_requests"] - start["send_requests"] < 30
            b.use("mainline")
            programs.enter_context(
                Program(b, RECEIVER, b.address, a.address)).says("ready")
        finally:
            a.run(impairment(""))
        sender.succeeds()

    end = a.counters()
    assert end["datagrams_resent"] - posted["datagrams_resent"] >= 203
    assert end["packed_frames"] == posted["packed_frames"]
    assert " mainline " in a.run(f"cat {DEBUGFS}/peers")


# A request that finds no server is lost, and a new server may be sent some
# that the last one had. From its first reply on, each must leave no gap.
CLIENT = f"""
rds = bound(sys.argv[1])
life = request = 0
while True:
    request += 1
    rds.sendto(b"%d" % request, (sys.argv[2], {PORT}))
    while readable(rds, 0.05):
        server, reply = map(int, rds.recv(64).split())
        if server > life:
            life, expected, goal = server, reply, request + 10
        assert (server, reply) == (life, expected), (server, reply, expected)
        expected += 1
        if reply == goal:
            print("talking to", life)
"""
SERVER = f"""
rds = bound(sys.argv[1], {PORT})
while True:
    request, client = rds.recvfrom(64)
    rds.sendto(sys.argv[2].encode() + b" " + request, client)
"""


def roll(a, b, bystander, old="mainline"):
    with (modules(a, b, bystander, old),
          Program(a, CLIENT, a.address, b.address) as client):
        for life, module in enumerate((old, "rdsx", old), 1):
            if module != b.loaded:
                unload(b, a)
                b.use(module)
            with Program(b, SERVER, b.address, life):
                client.says(f"talking to {life}")
            if bystander == "rdsx":
                peers = a.run(f"cat {DEBUGFS}/peers")
                kind = module if module == "mainline" else "rdsx"
                assert f" {kind} " in peers, peers


def test_rolling_upgrade_beside_mainline(a, b):
    roll(a, b, "mainline")


def test_rolling_upgrade_beside_rdsx(a, b):
    roll(a, b, "rdsx")


EARLIER, LATER = 300, 20
COUNTER = f"""
rds = bound(sys.argv[1], {PORT})
print("bound")
for number in range({EARLIER + LATER}):
    datagram = receive(rds)
    assert datagram == b"%d" % number, (datagram, number)
    if number == {EARLIER - 1}:
        print("has the earlier ones")
"""
EARLIER_SENDER = f"""
rds = bound(sys.argv[1])
for number in range({EARLIER}):
    rds.sendto(b"%d" % number, (sys.argv[2], {PORT}))
stay()
"""
# Not even a ping may arrive first: it would tell mainline where numbers start.
LATER_SENDER = f"""
rds = bound(sys.argv[1])
subscribe(rds, sys.argv[2])
while next_event(rds) != "up":
    pass
pause("connected")
for number in range({EARLIER}, {EARLIER + LATER}):
    rds.sendto(b"%d" % number, (sys.argv[2], {PORT}))
stay()
"""


def break_first_connection(a, b, predecessor):
    """Mainline drops a retransmission whose number it takes for an old one."""
    with (modules(a, b, "mainline", predecessor),
          Program(a, COUNTER, a.address) as receiver):
        receiver.says("bound")
        with Program(b, EARLIER_SENDER, b.address, a.address):
            receiver.says("has the earlier ones")
        unload(b, a)
        b.use("rdsx")

        with Program(b, LATER_SENDER, b.address, a.address) as sender:
            sender.word_after("connected")
            with silenced(b):
                sender.go_on("connected")
                wait_until(b.counters,
                           lambda now: now["datagrams_sent"] >= LATER)
                b.run(f"echo {a.address} > {DEBUGFS}/reset")
            receiver.succeeds()
        assert b.counters()["datagrams_resent"] >= LATER


def test_first_connection_breaks_after_upgrade(a, b):
    break_first_connection(a, b, "mainline")


def test_first_connection_breaks_after_reload(a, b):
    break_first_connection(a, b, "rdsx")


# The receiver's side makes the connection, so that no datagram comes first.
CALLING_COUNTER = COUNTER.replace('print("bound")', """
subscribe(keeper := bound(sys.argv[1]), sys.argv[2])
print("bound")""")
RESTARTED_SENDER = f"""
rds = bound(sys.argv[1])
pause("bound")
for number in range({EARLIER}, {EARLIER + LATER}):
    rds.sendto(b"%d" % number, (sys.argv[2], {PORT}))
print("sent")
stay()
"""


def is_connected(host):
    return [row["state"] for row in table(host, "peers")] == ["up"]


def test_first_connection_of_a_restarted_mainline_breaks(a, b):
    with (modules(a, b, "rdsx", "mainline"),
          Program(a, CALLING_COUNTER, a.address, b.address) as receiver):
        receiver.says("bound")
        with Program(b, EARLIER_SENDER, b.address, a.address):
            receiver.says("has the earlier ones")
        unload(b, a)
        a.run(f"echo {b.address} > {DEBUGFS}/reset")
        b.use("mainline")

        with Program(b, RESTARTED_SENDER, b.address, a.address) as sender:
            wait_until(lambda: is_connected(a), bool)
            with silenced(b):
                sender.go_on("bound")
                sender.says("sent")
                a.run(f"echo {b.address} > {DEBUGFS}/reset")
            receiver.succeeds()


QUIET_PEERS = [f"10.77.2.{n}" for n in range(1, 9)]
QUIET_READER = f"""
sockets = [bound(address, {PORT}) for address in sys.argv[1:]]
print("bound")
for rds in sockets:
    for _ in range(24):
        receive(rds)
print("has all")
stay()
"""
BURSTER = f"""
import fcntl, termios
rds = bound(sys.argv[1])
for address in sys.argv[2:]:
    for _ in range(24):
        rds.sendto(bytes(1024), (address, {PORT}))
while any(fcntl.ioctl(rds, termios.TIOCOUTQ, bytes(4))):
    time.sleep(0.01)
print("acknowledged")
"""


def test_quiet_mainline_peers_acknowledge_all(a, b):
    try:
        for address in QUIET_PEERS:
            b.run(f"ip address add {address}/16 dev eth0")
        with (modules(a, b, "rdsx", "mainline"),
              Program(b, QUIET_READER, *QUIET_PEERS) as reader):
            reader.says("bound")
            with Program(a, BURSTER, a.address, *QUIET_PEERS) as sender:
                reader.says("has all")
                sender.says("acknowledged")
    finally:
        b.run("ip address flush to 10.77.2.0/24")


OWNER = f"""
rds = bound(sys.argv[1], {PORT})
memory, cookie = register(rds)
print("cookie", cookie)
while rds.recv(9):
    print(memory[:5].decode())
"""
WRITER = f"""
rds = bound(sys.argv[1])
for round in "first", "second":
    pause(round)
    local = write(rds, (sys.argv[2], {PORT}),
                  int(open("/run/tmp/cookie").read()), round[:5].encode())
    print(round + "-queued")
    print(round + ":", next_status(rds))
"""


def write_to(owner, writer, round):
    writer.host.run(f"echo {owner.word_after('cookie')} > /run/tmp/cookie")
    writer.go_on(round)
    writer.says(f"{round}-queued")


@contextlib.contextmanager
def writer_of_a_dead_life(a, b, module):
    """Has written once. Host b's module is unloaded."""
    with (modules(a, b, "rdsx", module),
          Program(a, WRITER, a.address, b.address) as writer):
        with Program(b, OWNER, b.address) as owner:
            write_to(owner, writer, "first")
            writer.says("first: success")
        b.use("none")
        a.run(f"echo {b.address} > {DEBUGFS}/reset")
        yield writer


def fail_operation_for_an_earlier_life(a, b, module):
    with writer_of_a_dead_life(a, b, module) as writer:
        posted = a.counters()["write_requests"]
        writer.go_on("second")
        writer.says("second-queued")
        b.use(module)
        writer.says("second: remote error")
        assert a.counters()["write_requests"] == posted


def test_operation_for_an_earlier_life_is_never_posted(a, b):
    fail_operation_for_an_earlier_life(a, b, "rdsx")


def test_cookie_of_the_new_life_works_before_its_greeting(a, b):
    with writer_of_a_dead_life(a, b, "rdsx") as writer:
        with contextlib.ExitStack() as programs:
            with silenced(a):
                b.use("rdsx")
                owner = programs.enter_context(Program(b, OWNER, b.address))
                write_to(owner, writer, "second")
            writer.says("second: success")
            owner.says("secon")


WATCHER = """
rds = bound(sys.argv[1])
subscribe(rds, sys.argv[2])
while True:
    print(next_event(rds))
"""


def state(events):
    return [None, *(event for event in events if event != "restarted")][-1]


def watch_restart(a, b, predecessor):
    with (modules(a, b, "rdsx", predecessor),
          Program(a, WATCHER, a.address, b.address) as watcher):
        watcher.says("up")
        unload(b, a)
        events = wait_until(watcher.lines, lambda now: state(now) == "down")
        assert "restarted" not in events, events

        b.use("rdsx")
        watcher.says("restarted")
        events = wait_until(watcher.lines, lambda now: state(now) == "up")

        # The peer's new life is remembered: it has restarted only once.
        a.run(f"echo {b.address} > {DEBUGFS}/reset")
        events = wait_until(watcher.lines, lambda now: (
            state(now[len(events):]) == "up"))
        assert events.count("restarted") == 1, events


def test_reload_is_reported_as_restart(a, b):
    watch_restart(a, b, "rdsx")


def test_mainline_restart_is_reported_once_it_sends(a, b):
    with (modules(a, b, "rdsx", "mainline"),
          Program(a, WATCHER, a.address, b.address) as watcher):
        with Program(b, EARLIER_SENDER, b.address, a.address):
            wait_until(a.counters,
                       lambda now: now["datagrams_no_port"] == EARLIER)
        unload(b, a)
        b.use("mainline")
        wait_until(watcher.lines, lambda now: "down" in now and
                   state(now) == "up")
        assert "restarted" not in watcher.lines()
        with Program(b, EARLIER_SENDER, b.address, a.address):
            watcher.says("restarted")


def test_upgrade_is_reported_as_restart(a, b):
    watch_restart(a, b, "mainline")


LONGEST = (1 << 20) + 4096
LONG_COMMON = f"""
import errno
rds = bound(sys.argv[1], {PORT})
rds.setsockopt(socket.SOL_SOCKET, 32, 16 << 20)  # SO_SNDBUFFORCE
rds.setsockopt(socket.SOL_SOCKET, 33, 4 << 20)  # SO_RCVBUFFORCE
peer, long = (sys.argv[2], {PORT}), bytes(range(256)) * {LONGEST // 256}

def send_three():
    RDSX_CMSG_SEND_STATUS = 10
    rds.sendto(b"before", peer)
    rds.sendmsg([long], [(SOL_RDS, RDSX_CMSG_SEND_STATUS,
                          struct.pack("2Q", 0, 0x100))], 0, peer)
    rds.sendto(b"after", peer)
"""
LONG_SENDER = LONG_COMMON + f"""
if sys.argv[3] == "posted":
    rds.sendto(b"", (peer[0], 0))
    rds.recv(1)
os.system("{impairment("loss 100%")}")
send_three()
print("queued")
print(next_status(rds))
assert receive(rds) == b"all here"
try:
    rds.sendto(long, peer)
    print("taken")
except OSError as error:
    print(errno.errorcode[error.errno])
"""
LONG_RECEIVER = LONG_COMMON + """
print("ready")
for expected in b"before", *[long] * int(sys.argv[3]), b"after":
    assert rds.recv(2 << 20) == expected, expected[:9]
rds.sendto(b"all here", peer)
stay()
"""


def queue_long_datagram(a, b, how, module):
    """What the sender hears of it, and of a second, once b has that module."""
    with (modules(a, b, "rdsx", "rdsx"), contextlib.ExitStack() as programs):
        sender = programs.enter_context(
            Program(a, LONG_SENDER, a.address, b.address, how))
        try:
            sender.says("queued")
            b.use(module)
            programs.enter_context(Program(
                b, LONG_RECEIVER, b.address, a.address,
                int(module != "release"))).says("ready")
        finally:
            a.run(impairment(""))
        sender.succeeds()
        return sender.lines()[1:], a.counters()["datagrams_overlong"]


def test_mainline_takes_the_longest_datagram(a, b):
    assert queue_long_datagram(a, b, "unposted", "mainline") == (
        ["success", "taken"], 0)


OVERLONG_WRITER = LONG_COMMON + f"""
import array
os.system("{impairment("loss 100%")}")
# More than is posted at once, so that a completion brings its turn.
for _ in range(6):
    rds.sendto(long[:1 << 20], (peer[0], 9))
local = array.array("B", bytes(2 << 20))
vector = array.array("Q", local.buffer_info())
rds.sendmsg([long], [(SOL_RDS, 1, struct.pack(
    "7Q", 1, 0, len(local), vector.buffer_info()[0], 1, 0x21, 0))], 0, peer)
print("queued")
print(next_status(rds))
"""


def withhold_write_of_an_overlong_datagram(a, b):
    with modules(a, b, "rdsx", "release"):
        try:
            with Program(a, OVERLONG_WRITER, a.address, b.address) as writer:
                writer.says("queued")
                a.run(impairment(""))
                writer.says("other")
        finally:
            a.run(impairment(""))
        assert a.counters()["write_requests"] == 0
