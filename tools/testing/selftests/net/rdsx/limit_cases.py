# SPDX-License-Identifier: GPL-2.0-only
"""What a cgroup is charged, and how an association stops trying and ends."""

import time

from host import Skip
from support import (DEBUGFS, TUNABLES, Program, modules, run_script,
                     silenced, wait_until)

PORT = 25400
COUNT, SIZE = 64, 1 << 16

CHARGED = f"""
group = "/sys/fs/cgroup/%d/" % os.getpid()
with open("/sys/fs/cgroup/cgroup.subtree_control", "w") as control:
    control.write("+memory")
os.mkdir(group)
with open(group + "cgroup.procs", "w") as members:
    members.write("0")

def charged(kind):
    return int(dict(map(str.split, open(group + "memory.stat")))[kind])

# The kernel's statistics lag by some batches of pages, for up to 2 s.
# In 5.10 each CPU keeps up to one batch for good.
kept = 32 * os.cpu_count() if os.uname().release.startswith("5.10.") else 0

def comes_to(kind, accept):
    end = time.monotonic() + 30
    while not any(map(accept, range((now := charged(kind)) - 4096 * kept,
                                    now + 4096 * kept + 1, 4096))):
        assert time.monotonic() < end, (kind, charged(kind))
        time.sleep(0.1)

rds = bound(sys.argv[1], {PORT})
for option in 32, 33:  # SO_SNDBUFFORCE, SO_RCVBUFFORCE
    rds.setsockopt(socket.SOL_SOCKET, option, 2 * {COUNT * SIZE})
"""
HOARDER = CHARGED + f"""
assert charged("sock") == 0
print("bound")
comes_to("sock", lambda now: now >= {COUNT * SIZE})
for _ in range({COUNT // 2}):
    rds.recv(1)
comes_to("sock", lambda now: {COUNT * SIZE // 2} <= now < {COUNT * SIZE * 0.6})
rds.close()
comes_to("sock", lambda now: now == 0)
"""
FEEDER = f"""
rds = bound(sys.argv[1])
for _ in range({COUNT}):
    rds.sendto(bytes({SIZE}), (sys.argv[2], {PORT}))
stay()
"""
UNANSWERED = CHARGED + f"""
before = charged("kernel")
for _ in range({COUNT}):
    rds.sendto(bytes({SIZE}), (sys.argv[2], {PORT}))
comes_to("kernel", lambda now: now - before >= {COUNT * SIZE * 0.9})
rds.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
rds.close()
comes_to("kernel", lambda now: now - before < {COUNT * SIZE * 0.1})
"""


def skip_on_5_10(host, missing):
    if host.run("uname -r").startswith("5.10."):
        raise Skip(f"needs {missing}, which Linux 5.10 lacks")


def test_unread_datagrams_are_charged_to_the_cgroup(a, b):
    with Program(b, HOARDER, b.address) as hoarder:
        hoarder.says("bound")
        with Program(a, FEEDER, a.address, b.address):
            hoarder.succeeds()


HALF_READER = CHARGED + """
print("bound")
comes_to("sock", lambda now: now > 0)
rds.recv(1)
rds.close()
comes_to("sock", lambda now: now == 0)
"""
PACKER = f"""
rds = bound(sys.argv[1])
for _ in range({COUNT}):
    rds.sendto(bytes(16), socket.MSG_MORE, (sys.argv[2], {PORT}))
stay()
"""


def test_half_read_frame_is_refunded_at_close(a, b):
    skip_on_5_10(b, "a memory.stat that is exact to a page")
    packed = a.counters()["datagrams_packed"]
    with Program(b, HALF_READER, b.address) as reader:
        reader.says("bound")
        with Program(a, PACKER, a.address, b.address):
            reader.succeeds()
    assert a.counters()["datagrams_packed"] > packed


def test_unsent_datagrams_are_charged_to_the_cgroup(a, b):
    skip_on_5_10(a, "the line 'kernel' in memory.stat")
    with silenced(a):
        run_script(a, UNANSWERED, a.address, b.address)


# Takes its orders from a pipe, and says each when it is done.
OBEDIENT = """
os.mkfifo("/run/tmp/orders")
orders = open(os.open("/run/tmp/orders", os.O_RDWR))
os.rename("/run/tmp/orders", "/run/tmp/obey")
rds, peer = bound(sys.argv[1]), (sys.argv[2], 0)
print("ready")
for line in orders:
    order = line.split()[0]
    if order == "ping":
        rds.sendto(b"", peer)
    elif order == "pong":
        receive(rds)
    elif order == "cancel":
        rds.setsockopt(SOL_RDS, 1, struct.pack(  # RDS_CANCEL_SENT_TO
            "H2x4s8x", socket.AF_INET, socket.inet_aton(peer[0])))
    elif order == "keep":
        subscribe(rds, peer[0])
    elif order == "reopen":
        rds.close()
        rds = bound(sys.argv[1])
    print(line.strip())
"""


def order(program, line):
    program.host.run(f"echo {line} > /run/tmp/obey")
    program.says(line)


def keeps_trying(host):
    start = host.counters()["connections_tried"]
    wait_until(host.counters,
               lambda now: now["connections_tried"] > start + 10)


def stops_trying(host):
    def attempts_in_fifty_waits():
        start = host.counters()["connections_tried"]
        time.sleep(0.5)
        return host.counters()["connections_tried"] - start
    wait_until(attempts_in_fifty_waits, lambda attempts: attempts == 0)
    assert " down " in host.run(f"cat {DEBUGFS}/peers")


def test_unreachable_peer_is_tried_only_while_needed(a, b):
    with (modules(a, b, "rdsx", "none"),
          Program(a, OBEDIENT, a.address, b.address) as program):
        a.run(f"echo 10 > {TUNABLES}/reconnect_max_ms")
        program.says("ready")
        for number, (need, end) in enumerate(
                (("ping", "reopen"), ("keep", "reopen"), ("ping", "cancel"))):
            order(program, f"{need} {number}")
            keeps_trying(a)
            order(program, f"{end} {number}")
            stops_trying(a)

        # The same socket, and an association that has given up.
        b.use("rdsx")
        order(program, "ping")
        order(program, "pong")


FORGETTER = f"""
import errno
RDSX_SO_FORGET = 0x7805
local, peer = sys.argv[1:]

def forget(address, flags=0, family=socket.AF_INET):
    with socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as unbound:
        try:
            unbound.setsockopt(SOL_RDS, RDSX_SO_FORGET, struct.pack(
                "H2x4s120xI28x", family, socket.inet_aton(address), flags))
        except OSError as error:
            return errno.errorcode[error.errno]

def known():
    return [row.split()[1] for row in open("{DEBUGFS}/peers")][1:]

def ping(address):
    rds = bound(local)
    rds.sendto(b"", (address, 0))
    receive(rds)
    return rds

assert forget(peer) == "ENOENT"
rds = ping(peer)
assert forget(peer) == "EBUSY"
rds.close()
assert forget(peer, flags=1) == forget(peer, family=0) == "EINVAL"
os.seteuid(65534)
assert forget(peer) == "EPERM"
os.seteuid(0)
assert known() == [peer], known()

with open("{TUNABLES}/max_peers", "w") as limit:
    limit.write("1")
try:
    ping("10.77.9.9")
except OSError as error:
    assert error.errno == errno.ENOSPC, error
else:
    assert False, "max_peers is no limit"
assert forget(peer) is None
assert known() == [], known()
ping(peer)
"""


def test_root_forgets_a_peer(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        run_script(a, FORGETTER, a.address, b.address)
        assert a.counters()["associations_freed"] == 1
