# SPDX-License-Identifier: GPL-2.0-only
"""
Network namespaces, all on host a. The cases named rdma_* need a kernel whose
rxe works inside a namespace; the others use loopback sockets.
"""

import contextlib
import hashlib
import itertools

from leaks import pinned_pages
from support import (DEBUGFS, WAIT_SECONDS, Program, holds_soon, modules,
                     run_script, running, tool, wait_until)

PORT = 25300

numbers = itertools.count()


class Namespace:
    """One end of a veth pair stays outside, and vanishes when this is gone."""

    def __init__(self, host):
        self.host = host
        self.name = f"rdsx{next(numbers)}"
        self.path = f"/run/netns/{self.name}"
        # `ip netns exec` would mount another /sys, without debugfs.
        self.enter = f"nsenter --net={self.path}"

    def __enter__(self):
        self.host.run(f"""set -e
            {self.host.modprobe} veth
            ip netns add {self.name}
            ip link add {self.name} type veth peer name mark netns {self.name}
            {self.enter} ip link set lo up""")
        return self

    def __exit__(self, *exception):
        self.delete()

    def run(self, command):
        return self.host.run(f"{self.enter} {command}")

    def delete(self):
        self.host.run(f"[ ! -e {self.path} ] || ip netns del {self.name}")

    def vanishes(self):
        assert holds_soon(self.host, f"[ ! -e /sys/class/net/{self.name} ]"), (
            "something still holds the namespace")

    def peers(self):
        """The local and the remote address of each association."""
        rows = self.run(f"cat {DEBUGFS}/peers").splitlines()[1:]
        return {tuple(row.split()[:2]) for row in rows}


def associations(host):
    counters = host.counters()
    return counters["associations_created"] - counters["associations_freed"]


# The arguments are two namespaces.
IN_BOTH = f"""
import ctypes
PORT = {PORT}
one, two = sys.argv[1:]

def enter(path):
    with open(path) as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
"""
PORTS = IN_BOTH + """
import errno
here, lonely = ("127.0.0.1", PORT), ("127.0.0.1", PORT + 1)
sockets = {"initial": bound(*here)}
for path in one, two:
    enter(path)
    sockets[path] = bound(*here)
only_in_two = bound(*lonely)
try:
    bound(*here)
except OSError as error:
    assert error.errno == errno.EADDRINUSE, error
else:
    assert False, "bound twice in one namespace"

# A socket stays in its namespace, wherever its process has gone. Order is
# kept: the datagram to itself shows that the one before has been dealt with.
for name, rds in sockets.items():
    rds.sendto(name.encode(), lonely)
    rds.sendto(name.encode(), here)
for name, rds in sockets.items():
    assert receive(rds) == name.encode(), name
assert receive(only_in_two) == two.encode()
for rds in only_in_two, *sockets.values():
    assert not readable(rds, 0), rds.recv(99)
"""
TABLES = IN_BOTH + """
RDS_INFO_CONNECTIONS, RDS_INFO_SOCKETS = 10001, 10006

def table(rds, option, layout):
    records = rds.getsockopt(SOL_RDS, option, 1024)
    return list(struct.iter_unpack(layout, records))

def talking(address):
    rds = bound(address, PORT)
    rds.sendto(b"hello", (address, PORT))
    receive(rds)
    return rds

initial = talking("127.0.0.1")
sockets = {}
for path, address in (one, "127.0.1.1"), (two, "127.0.2.1"):
    enter(path)
    sockets[path] = talking(address)
for path, rds in sockets.items():
    enter(path)
    address = socket.inet_aton(rds.getsockname()[0])
    seen = table(rds, RDS_INFO_SOCKETS, "!4x4s4xH14x")
    assert seen == [(address, PORT)], seen
    seen = table(rds, RDS_INFO_CONNECTIONS, "!16x4s4s18x")
    assert seen == [(address, address)], seen
"""
ECHO_FOR_EVER = """
rds = bound(sys.argv[1])
for count in range(sys.maxsize):
    rds.sendto(b"hello", rds.getsockname())
    receive(rds)
    if count == 0:
        print("talking")
"""
BIND = """
rds = bound(sys.argv[1])
print("bound")
stay()
"""


def test_ports_are_each_namespaces_own(a, b):
    with Namespace(a) as one, Namespace(a) as two:
        run_script(a, PORTS, one.path, two.path)


def test_info_tables_are_each_namespaces_own(a, b):
    with Namespace(a) as one, Namespace(a) as two:
        run_script(a, TABLES, one.path, two.path)


def test_deletion_frees_its_associations(a, b):
    with (modules(a, b, "rdsx", "none"),
          Namespace(a) as one, Namespace(a) as two):
        with Program(a, ECHO_FOR_EVER, "127.0.1.1", prefix=one.enter) as first:
            first.says("talking")
            of_first = associations(a)
            with Program(a, ECHO_FOR_EVER, "127.0.2.1",
                         prefix=two.enter) as second:
                second.says("talking")
                assert associations(a) > of_first > 0
                assert one.peers() == {("127.0.1.1", "127.0.1.1")}
                assert two.peers() == {("127.0.2.1", "127.0.2.1")}
                assert "127.0." not in a.run(f"cat {DEBUGFS}/peers")
                two.delete()
            two.vanishes()
            wait_until(lambda: associations(a), lambda now: now == of_first)
            assert one.peers() == {("127.0.1.1", "127.0.1.1")}
            assert first.lines() == ["talking"]
            one.delete()
        one.vanishes()
        wait_until(lambda: associations(a), lambda now: now == 0)


def test_unload_while_a_namespace_lives(a, b):
    with Namespace(a) as one:
        for _ in range(2):
            a.use("rdsx")
            with Program(a, ECHO_FOR_EVER, "127.0.0.1",
                         prefix=one.enter) as program:
                program.says("talking")
            a.use("none")
    one.vanishes()


@contextlib.contextmanager
def joined_namespaces(host):
    """Two, with an address and an rxe device each. These go when they go."""
    with Namespace(host) as one, Namespace(host) as two:
        one.run("ip link add wire mtu 4200 type veth "
                f"peer name wire mtu 4200 netns {two.name}")
        for number, end in enumerate((one, two), 1):
            end.address = f"10.99.0.{number}"
            end.run(f"ip address add {end.address}/24 dev wire")
            end.run("ip link set wire up")
        for end in one, two:
            # A transmit that fails kills rxe's connection manager for good.
            assert holds_soon(
                host, f"{end.enter} ip link show wire | grep -q 'state UP'")
            end.run(f"rdma link add rxe_{end.name} type rxe netdev wire")
        yield one, two
    for end in one, two:
        end.vanishes()
    assert holds_soon(host, "! rdma link | grep -q rxe_rdsx")


def receiving(end, file="/dev/null"):
    return running(end.host, f"{end.enter} {tool(end.host)} recv "
                             f"{end.address}:{PORT} {file}")


def transfer(source, target, mode):
    host = source.host
    text = "".join(f"{number + 1}\n" for number in range(100000))
    with receiving(target, "/run/tmp/received") as receiver:
        host.run(f"seq 100000 | {source.enter} {tool(host)} send {mode} "
                 f"{target.address}:{PORT}")
        status, output = receiver.wait(WAIT_SECONDS)
    assert status == 0, output
    output = host.run("sha256sum /run/tmp/received; rm /run/tmp/received")
    assert hashlib.sha256(text.encode()).hexdigest() in output, output


def listeners(host):
    """A listener shows once for each device, whichever namespace asks."""
    return host.run("rdma resource show cm_id").count("LISTEN")


def holdings(host):
    objects = {kind: len(host.run(f"rdma resource show {kind}").splitlines())
               for kind in ("qp", "cm_id")}
    return dict(objects, associations=associations(host),
                pins=pinned_pages(host))


def test_rdma_between_namespaces(a, b):
    with modules(a, b, "rdsx", "none"), joined_namespaces(a) as (one, two):
        transfer(one, two, "--write")
        transfer(two, one, "--read")
        counters = a.counters()
        assert counters["write_requests"] and counters["read_requests"]


def test_rdma_listener_lasts_while_a_socket_is_bound(a, b):
    with modules(a, b, "rdsx", "none"), joined_namespaces(a) as (one, two):
        idle = listeners(a)
        with Program(a, BIND, one.address, prefix=one.enter) as first:
            first.says("bound")
            each = listeners(a) - idle
            assert each > 0
            with Program(a, BIND, two.address, prefix=two.enter) as second:
                second.says("bound")
                assert listeners(a) == idle + 2 * each
            wait_until(lambda: listeners(a), lambda now: now == idle + each)
        wait_until(lambda: listeners(a), lambda now: now == idle)
        transfer(one, two, "--write")


def test_rdma_deletion_under_traffic_frees_all(a, b):
    with modules(a, b, "rdsx", "none"):
        before = holdings(a)
        with (joined_namespaces(a) as (one, two), receiving(two),
              running(a, f"{one.enter} {tool(a)} send {two.address}:{PORT} "
                         "/dev/zero")):
            wait_until(a.counters, lambda now: now["write_requests"] >= 10)
            during = holdings(a)
            assert all(during[name] > before[name] for name in before), (
                before, during)
            assert one.peers() == {(one.address, two.address)}
            assert two.peers() == {(two.address, one.address)}
            assert one.address not in a.run(f"cat {DEBUGFS}/peers")
            one.delete()
            two.delete()
        wait_until(lambda: holdings(a), lambda now: now == before)


LAST_WORD = f"""
bound(sys.argv[1]).sendto(b"bye", (sys.argv[2], {PORT}))
"""
LISTENER = f"""
rds = bound(sys.argv[1], {PORT})
print("bound")
assert receive(rds) == b"bye"
"""


def leave_datagram(source, address):
    with Program(source.host, LAST_WORD, source.address, address,
                 prefix=source.enter) as program:
        program.succeeds()


def test_rdma_datagram_outlasts_the_last_socket(a, b):
    """Nobody answers until the namespace has stopped listening once."""
    with modules(a, b, "rdsx", "none"), joined_namespaces(a) as (one, two):
        idle = listeners(a)
        leave_datagram(one, two.address)
        wait_until(lambda: listeners(a), lambda now: now == idle)
        with Program(a, LISTENER, two.address, prefix=two.enter) as listener:
            listener.succeeds()


def test_rdma_lingering_datagram_lets_its_namespace_end(a, b):
    with modules(a, b, "rdsx", "none"):
        a.run("echo 3600000 > /sys/module/rdsx/parameters/linger_ms")
        with joined_namespaces(a) as (one, two):
            leave_datagram(one, two.address)
        wait_until(a.counters, lambda now: now["datagrams_abandoned"] == 1)
