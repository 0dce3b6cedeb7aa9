# SPDX-License-Identifier: GPL-2.0-only
"""What the tool shows and does through netlink: every attribute and event."""

import base64
import contextlib
import datetime
import itertools
import json

from cli import (NOBODY, call, documents, fails, has, keeper, matches, only,
                 shown, start, text)
from namespace_cases import Namespace
from support import (WAIT_SECONDS, Program, holds_soon, modules, run_script,
                     wait_until)

PORT = 26000
PAGE = 4096
# So many records fill more than netlink's largest datagram, of 32 KiB.
MANY = 450

files = itertools.count()

TALKER = """
import fcntl
SIOCRDSSETTOS = 0x89e0
here, there = sys.argv[1:]
plain, second, marked = bound(here), bound(here), bound(here)
inward = bound("127.0.0.1")
fcntl.ioctl(marked, SIOCRDSSETTOS, bytes([3]))
for rds, peer in ((plain, there), (second, there), (marked, there),
                  (inward, "127.0.0.1")):
    rds.sendto(b"", (peer, 0))
    receive(rds)
print("talking")
stay()
"""


def peer(host, remote, tos=0):
    return only(shown(host, f"peers {remote}"), tos=tos)


def test_peers_reset_and_forget(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        assert shown(a, "peers") == [] and text(a, "rdsx peers") == ""
        with Program(a, TALKER, a.address, b.address) as talker:
            talker.says("talking")
            up = wait_until(lambda: peer(a, b.address),
                            lambda now: "rtt_us" in now)
            has(up, local=a.address, remote=b.address, state="up",
                kind="rdsx", device=a.rdma_device, frame_bytes=65536,
                sockets=2, send_bytes=0, congested_count=0, congested_ports=[],
                extensions=["large_frames", "packing", "invalidation",
                            "events", "incarnation", "flows", "calls",
                            "rails"])
            assert up["rtt_us"] > 0, up
            has(peer(a, b.address, tos=3), state="up", sockets=1)
            has(only(shown(a, "ports"), tos=3), local=a.address)
            has(peer(a, "localhost"), kind="loopback", state="up", error=None,
                reconnects=0, device=None)
            matches(text(a, "rdsx peers"),
                    f"peer {b.address} from {a.address} tos 3",
                    r"  state: up for \d.* s", "  kind: rdsx",
                    f"  device: {a.rdma_device}, frames of 64 KiB",
                    "  extensions: large_frames, packing, .*",
                    r"  round trip: \d+\.\d+ ms", "  queued: 0 B")
            head, *rows = (line.split(maxsplit=11) for line in
                           text(a, "rdsx peers --brief").splitlines())
            rows = [dict(zip(head, row, strict=True)) for row in rows]
            assert len(rows) == len(shown(a, "peers")), rows
            has(only(rows, PEER=b.address, TOS="0"), LOCAL=a.address,
                KIND="rdsx", SOCKETS="2", STATE="up", NOTE="-")

            before = peer(a, b.address)
            assert before["state_age_ms"] > up["state_age_ms"], (before, up)
            assert text(a, f"rdsx reset {b.address}") == ""
            again = wait_until(lambda: peer(a, b.address),
                               lambda now: now["state"] == "up")
            has(again, reconnects=before["reconnects"] + 1,
                error="reset by the operator", error_cause="other")
            assert again["state_age_ms"] <= again["error_age_ms"], again
            matches(text(a, "rdsx peers"),
                    r"  last error: reset by the operator, \d.* s ago")
            fails(a, f"rdsx forget {b.address}", "socket still uses it")

        wait_until(lambda: shown(a, "ports"), lambda ports: not ports)
        text(a, f"rdsx reset {b.address}")
        has(peer(a, b.address), state="down", sockets=0, device=None)
        assert text(a, f"rdsx forget --json '::FFFF:{b.address}\n'") == ""
        assert [each["remote"] for each in shown(a, "peers")] == ["127.0.0.1"]
        for verb in "reset", "forget":
            fails(a, f"rdsx {verb} {b.address}", "no association")


def test_peers_over_ipv6(a, b):
    for kind, scope in ("6", ""), ("_LL", "%eth0"):
        local, remote = (host.other_addresses[kind] + scope for host in (a, b))
        text(a, f"rdsx ping -c 1 -t 30 {remote}")
        has(peer(a, remote), local=local, remote=remote, state="up")
        wait_until(lambda: shown(a, "ports"), lambda ports: not ports)
        text(a, f"rdsx reset {remote} && rdsx forget '[{remote}]'")
        assert shown(a, f"peers {remote}") == []


def test_peer_that_runs_mainline(a, b):
    with modules(a, b, "rdsx", "mainline"):
        text(a, f"rdsx ping -c 1 -t 30 {b.address}")
        has(peer(a, b.address), kind="mainline", extensions=[],
            frame_bytes=4096)
        matches(text(a, "rdsx peers"), "  extensions: none")


MEMORY = """
import ctypes, mmap
memory = mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE)
base = ctypes.addressof(ctypes.c_char.from_buffer(memory))

def register(rds, offset, length, flags=0):
    RDSX_SO_REGISTER = 0x7801
    rds.setsockopt(SOL_RDS, RDSX_SO_REGISTER, struct.pack(
        "3QI20x", base + offset, length, base + len(memory) - 8, flags))
"""
BACKLOG = MEMORY + """
RDS_CMSG_RDMA_ARGS, RDS_RDMA_READWRITE = 1, 1
rds = bound(sys.argv[1], sys.argv[3])
rds.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 50000)
rds.connect((sys.argv[2], 4000))
rds.send(bytes(1000))
rds.send(bytes(234))
struct.pack_into("2Q", memory, 0, base + 4096, 8192)
rds.sendmsg([b""], [(SOL_RDS, RDS_CMSG_RDMA_ARGS, struct.pack(
    "7Q", 1, 0, 8192, base, 1, RDS_RDMA_READWRITE, 0))])
print("queued")
stay()
"""


def test_backlog_for_an_absent_peer(a, b):
    absent = "10.77.0.99"
    with Program(a, BACKLOG, a.address, absent, PORT) as program:
        program.says("queued")
        has(only(shown(a, "ports"), local_port=PORT), local=a.address,
            remote=absent, remote_port=4000, device=a.rdma_device,
            send_bytes=1234, send_limit=50000, send_messages=3,
            pinned_bytes=2 * PAGE, congested=False, held_up=False)
        matches(text(a, "rdsx ports"),
                f"{a.address}:{PORT} +{absent}:4000 +{a.rdma_device} +ok +"
                r"0/\d+ +1234/50000 +3 +0 +0 +python3\[\d+\]")
        seen = wait_until(lambda: peer(a, absent), lambda now:
                          "error" in now and now["state"] == "connecting")
        has(seen, kind="unknown", send_bytes=1234, error_cause="unresolved",
            reconnects=0, device=None, extensions=None, rtt_us=None)


CROWD = range(PORT + 100, PORT + 134)
SLEEPER = f"""
sockets = [bound(sys.argv[1], port) for port in {CROWD}]
for rds in sockets:
    rds.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 3000)
print("bound")
stay()
"""
PUSHER = f"""
import errno
rds = bound(sys.argv[1], {PORT + 1})
# Or the last datagram may fill the send buffer, whose EAGAIN would come first.
rds.setsockopt(socket.SOL_SOCKET, 32, 1 << 20)  # SO_SNDBUFFORCE
for port in {CROWD}:
    rds.sendto(bytes(4000), (sys.argv[2], port))
try:
    while True:
        rds.sendto(b"", socket.MSG_DONTWAIT, (sys.argv[2], port))
        time.sleep(0.1)
except OSError as error:
    assert error.errno == errno.ENOBUFS, error
print("held up")
stay()
"""


def test_congestion_shows_at_both_ends(a, b):
    with Program(b, SLEEPER, b.address) as sleeper:
        sleeper.says("bound")
        with Program(a, PUSHER, a.address, b.address) as pusher:
            pusher.says("held up")
            has(peer(a, b.address), congested_count=34,
                congested_ports=list(CROWD[:32]))
            has(only(shown(a, "ports"), local_port=PORT + 1), held_up=True,
                congested=False)
            matches(text(a, "rdsx peers; rdsx ports"),
                    f"  congested ports: {CROWD[0]}, .* and 2 more",
                    f"{a.address}:{PORT + 1} .* held-up .*")
            matches(text(a, f"rdsx peers --brief {b.address}"),
                    f"{b.address} +{a.address} +0 .* 34 congested ports")
            full, = shown(b, f"ports {CROWD[0]}")
            has(full, local_port=CROWD[0])
            has(only(shown(b, f"ports {b.address}:{CROWD[1]}")),
                local_port=CROWD[1])
            assert shown(b, f"ports 127.0.0.1:{CROWD[1]}") == []
            has(full, congested=True, held_up=False, recv_bytes=4000,
                recv_limit=3000)
            assert full["recv_memory"] >= 4000, full
            matches(text(b, "rdsx ports"),
                    f"{b.address}:{CROWD[0]} .* congested +4000/3000 .*")
            for host in a, b:
                status, output = call(
                    host, f"rdsx doctor {b.address}:{CROWD[0]}")
                assert status == 1, output
                matches(output, "failed +port .* does not read")
            sleeper.job.kill()
            wait_until(lambda: peer(a, b.address),
                       lambda now: not now["congested_count"])
            wait_until(lambda: only(shown(a, "ports"), local_port=PORT + 1),
                       lambda now: not now["held_up"])


NAME = b'\x1b[2J\n"\\\xff\xc2\x9b\xc3\xa9\xe2\x82'
HOSTILE = MEMORY + f"""
import resource
rds = bound(sys.argv[1], {PORT + 2})
unbound = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
twice = os.dup(rds.fileno())
if not os.fork():
    register(rds, 1 << 20, 4096)
    os._exit(0)
assert os.wait()[1] == 0
with open("/proc/self/comm", "wb") as comm:
    comm.write({NAME})
child = os.fork()
if not child:
    stay()
resource.setrlimit(resource.RLIMIT_MEMLOCK, (128 << 10, 1 << 20))
os.setuid(1234)
own = bound("127.0.0.1", {PORT + 3})
for number, flags in enumerate((0, 1, 2 | 8, 4)):
    register(rds, number * 8192 + 100, 4096, flags)
print(os.getpid(), child, os.fstat(twice).st_ino,
      os.fstat(unbound.fileno()).st_ino)
print("registered")
stay()
"""


def strictly(host, command):
    """The lab would mend bytes that are not UTF-8."""
    return base64.b64decode(text(host, f"{command} | base64")).decode()


def test_processes_and_their_regions(a, b):
    name = '\x1b[2J\n"\\\ufffd\x9b\xe9\ufffd\ufffd'
    escaped = r'\\x1b\[2J\\x0a"\\' + '\ufffd' + r"\\xc2\\x9b" + "\xe9\ufffd+"
    with Program(a, HOSTILE, a.address) as program:
        program.says("registered")
        pid, child, inode, unbound = map(int, program.lines()[0].split())

        line = strictly(a, "rdsx ports --json")
        assert line.rstrip("\n").isprintable(), line
        ports = json.loads(line)
        has(only(ports, inode=inode), uid=0, regions=5, processes=[
            {"pid": each, "name": name} for each in sorted((pid, child))])
        has(only(ports, inode=unbound), local=None, remote=None, device=None)
        has(only(ports, local_port=PORT + 3), uid=1234, device=None)
        table = strictly(a, "rdsx ports")
        assert len(table.splitlines()) == 1 + len(ports), table
        matches(table, rf"127.0.0.1:{PORT + 3} .* 1234 +{escaped}\[{pid}\]",
                "- +- +- +unbound .*")

        owners = shown(a, "regions")
        owner = only(owners, pid=pid)
        has(owner, name=name, pinned_bytes=8 * PAGE, charged_bytes=8 * PAGE,
            limit_bytes=128 << 10, exempt=False)
        for flags in [], ["read_only"], ["write_only", "events"], ["use_once"]:
            assert only(owner["regions"], flags=flags) == dict(
                inode=inode, local=a.address, local_port=PORT + 2, flags=flags,
                device=a.rdma_device, length=PAGE, pinned_bytes=2 * PAGE,
                first_part_bytes=PAGE, keys=1, atomics="adapter"
                if flags in ([], ["use_once"]) else "none")
        has(only(owners, pid=0), name=None, pinned_bytes=PAGE, exempt=None)
        matches(strictly(a, "rdsx regions"),
                f"{pid} +4 +32 KiB +32 KiB +128 KiB +25% +{escaped}",
                "- +1 +4 KiB +- +- +- +-")
        matches(strictly(a, "rdsx regions --all"),
                f"{pid} +{a.address}:{PORT + 2} +{a.rdma_device} +4096 +8 KiB "
                f"+4 KiB +1 +none +write_only,events +{escaped}")

        has(only(shown(a, "ports", NOBODY), inode=inode), processes=[])
        assert shown(a, "regions", NOBODY) == owners


def test_unprivileged_user_may_look_but_not_act(a, b):
    text(a, f"{NOBODY} rdsx ping -c 1 -t 30 {b.address}")
    before = only(shown(a, f"peers {b.address}", NOBODY), tos=0)
    assert shown(a, "stats", NOBODY)["counters"]["datagrams_sent"] > 0
    for verb in "reset", "forget":
        fails(a, f"{NOBODY} rdsx {verb} {b.address}", "CAP_NET_ADMIN")
    has(peer(a, b.address), state="up", reconnects=before["reconnects"])


MULTITUDE = MEMORY + f"""
sockets = [bound("127.0.0.1", {PORT + 1000} + n) for n in range({MANY})]
rds = bound(sys.argv[1])
for n in range({MANY}):
    sockets[0].sendto(b"", (f"127.1.{{n // 200}}.{{n % 200 + 1}}", 9))
    register(rds, 0, n + 1)
print("ready")
stay()
"""
# Asks what the tool never would, and leaves dumps unread.
RUDE = """
import errno
def attribute(kind, body):
    padding = bytes(-len(body) % 4)
    return struct.pack("HH", 4 + len(body), kind) + body + padding

def ask(family, command, flags, body=b""):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16) as netlink:
        netlink.send(struct.pack("IHHIIBBH", 20 + len(body), family, 1 | flags,
                                 7, 0, command, 1, 0) + body)
        return netlink.recv(8192)

def error_of(*request):
    return -struct.unpack_from("i", ask(*request), 16)[0]

ACK, DUMP, REMOTE = 4, 0x300, 3
reply = ask(16, 3, 0, attribute(2, b"rdsx\\0"))
family, = struct.unpack_from("H", reply, reply.index(b"\\6\\0\\1\\0", 20) + 4)
for command in 1, 2, 3, 4:
    kind, sequence = struct.unpack_from("4xH2xI", ask(family, command, DUMP))
    assert (kind, sequence) == (family, 7), (kind, sequence)
    assert error_of(family, command, ACK) == errno.EOPNOTSUPP
for command in 5, 6:
    assert error_of(family, command, ACK) == errno.EINVAL
    assert error_of(family, command, ACK,
                    attribute(REMOTE, bytes(2))) == errno.ERANGE
    for name in (struct.pack("H14x", socket.AF_INET),
                 struct.pack("H14x", socket.AF_INET6),
                 struct.pack("H26x", socket.AF_UNIX)):
        assert error_of(family, command, ACK,
                        attribute(REMOTE, name)) == errno.EINVAL, name
assert error_of(family, 7, ACK) == errno.EOPNOTSUPP
"""


def test_long_dumps_and_rude_requests(a, b):
    with (modules(a, b, "rdsx", "rdsx"),
          Program(a, MULTITUDE, a.address) as program):
        program.says("ready")
        run_script(a, RUDE)
        ports = [port["local_port"] for port in shown(a, "ports")
                 if port["local"] == "127.0.0.1" and port["processes"]]
        assert ports == [PORT + 1000 + n for n in range(MANY)], ports
        remotes = [each["remote"] for each in shown(a, "peers")
                   if each["remote"].startswith("127.1.")]
        assert remotes == [f"127.1.{n // 200}.{n % 200 + 1}"
                           for n in range(MANY)], remotes
        owner, = shown(a, "regions")
        has(owner, exempt=True, pinned_bytes=MANY * PAGE)
        lengths = sorted(region["length"] for region in owner["regions"])
        assert lengths == list(range(1, MANY + 1)), lengths


def test_stats(a, b):
    text(a, "rdsx ping -c 1 127.0.0.1")
    before, counters = a.counters(), shown(a, "stats")["counters"]
    after = a.counters()
    assert list(counters) == list(before)
    assert all(before[name] <= counters[name] <= after[name]
               for name in counters), (before, counters, after)
    table = text(a, "rdsx stats")
    matches(table, f"pings_received +{counters['pings_received']}")
    assert " 0\n" not in table, table
    assert len(text(a, "rdsx stats -a").splitlines()) == len(counters)

    pinger = start(a, "exec rdsx ping -i 0.05 127.0.0.1 > /dev/null")
    try:
        wait_until(a.counters, lambda now:
                   now["pings_received"] > after["pings_received"])
        one, two = documents(text(a, "rdsx stats 1 --count 2 --json"))
        matches(text(a, "rdsx stats -c 1 1"), r"  pings_received +[\d.]+/s")
    finally:
        pinger.kill()
    pings = (two["counters"]["pings_received"]
             - one["counters"]["pings_received"])
    assert pings > 0 and two["seconds"] >= 1, two
    assert round(two["rates"]["pings_received"] * two["seconds"]) == pings, two


class Monitor:
    """It has subscribed by the time that its context is entered."""

    def __init__(self, host, arguments, prefix=""):
        self.host = host
        self.log = f"/run/tmp/monitor-{next(files)}"
        self.job = start(host, f"echo $$ > {self.log}.pid; exec {prefix} "
                               f"rdsx monitor {arguments} > {self.log}")

    def __enter__(self):
        # The last group that it joins is the controller's, number 16.
        assert holds_soon(self.host, f"""
            read -r pid < {self.log}.pid &&
            grep -Eq " 16 +$pid +....[89a-f]" /proc/$pid/net/netlink""")
        return self

    def __exit__(self, *exception):
        self.job.kill()

    def output(self):
        return self.host.run(f"cat {self.log}")

    def signal(self, name):
        self.host.run(f'kill -{name} "$(cat {self.log}.pid)"')

    def sees(self, **wanted):
        def found():
            return [event for event in documents(self.output())
                    if wanted.items() <= event.items()]
        return wait_until(found, bool)[0]

    def ends(self):
        return self.job.wait(WAIT_SECONDS)


def test_monitor_sees_each_event(a, b):
    with (modules(a, b, "rdsx", "rdsx"), Namespace(a) as namespace,
          Monitor(a, "--json", NOBODY) as events,
          Monitor(a, b.address) as lines, Monitor(a, "-j -c 1") as first,
          Monitor(a, b.alias) as other,
          Monitor(a, "", namespace.enter) as apart):
        with keeper(a, b):
            up = events.sees(event="up")
            has(up, local=a.address, remote=b.address, tos=0, error=None)
            assert datetime.datetime.fromisoformat(up["time"]).tzinfo
            assert first.ends() == (0, "")
            assert len(documents(first.output())) == 1
            text(a, f"rdsx ping -c 1 {b.address}")
            b.use("none")
            has(events.sees(event="down"), error_cause="other")
            events.sees(event="unreached", error_cause="no_listener")
            b.use("rdsx")
            has(events.sees(event="restarted"), remote=b.address, error=None)
        a.use("none")
        for monitor in events, lines, other, apart:
            status, output = monitor.ends()
            assert status == 1 and "unloaded" in output, output
        key = f"peer {b.address} from {a.address} tos 0"
        matches(lines.output(), rf"\S+ up {key}", rf"\S+ down {key}: \w.*",
                rf"\S+ unreached {key}: nothing listens .*")
        assert other.output() == apart.output() == ""


@contextlib.contextmanager
def small_receive_buffers(host):
    setting = "/proc/sys/net/core/rmem_default"
    usual = host.run(f"cat {setting}; echo 8192 > {setting}").strip()
    try:
        yield
    finally:
        host.run(f"echo {usual} > {setting}")


def test_monitor_tells_of_lost_events(a, b):
    cycle = f"rdsx ping -c 1 -t 30 {b.address} && rdsx reset {b.address}"
    with contextlib.ExitStack() as stack:
        with small_receive_buffers(a):
            events = stack.enter_context(Monitor(a, "--json"))
        events.signal("STOP")
        text(a, " && ".join([cycle] * 8))
        events.signal("CONT")
        events.sees(event="overrun")
        events.sees(event="down")


INSIDE = f"""
rds = bound("127.0.9.1", {PORT + 4})
rds.sendto(b"", rds.getsockname())
print("talking")
stay()
"""
OUTSIDE = MEMORY + """
rds = bound(sys.argv[1])
register(rds, 0, 1)
print("registered")
stay()
"""


def test_each_namespace_sees_its_own(a, b):
    with (Namespace(a) as one, Program(a, INSIDE, prefix=one.enter) as inside,
          Program(a, OUTSIDE, a.address) as outside):
        inside.says("talking")
        outside.says("registered")
        port, = shown(a, "ports", one.enter)
        has(port, local="127.0.9.1", local_port=PORT + 4)
        association, = shown(a, "peers", one.enter)
        has(association, remote="127.0.9.1")
        assert shown(a, "regions") and not shown(a, "regions", one.enter)
        assert "127.0.9.1" not in text(a, "rdsx peers; rdsx ports")
        for verb in "reset", "forget":
            fails(a, f"rdsx {verb} 127.0.9.1", "no association")
        fails(a, f"{one.enter} rdsx forget 127.0.9.1", "still uses it")
