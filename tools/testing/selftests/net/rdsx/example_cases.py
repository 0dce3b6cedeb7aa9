# SPDX-License-Identifier: GPL-2.0-only
"""The C programs of examples/: clients on host a, servers on host b."""

import contextlib
import functools
import itertools
import re
import shlex
from pathlib import Path

import build
from local import make
from support import DEBUGFS, PRELUDE, wait_until
from tool_cases import MIB, Side, growth

BLOCK = 64 * 1024
BLOCKS = 8
SIZE = BLOCKS * BLOCK
# Copies its input, and half way waits for a line from the fifo "resume".
GATE = f"{{ head -c {SIZE // 2}; echo > paused; read -r _ < resume; cat; }}"

POOL_MIB = 64
PAGE = 8192
# Each page has a lock word.
PAGES = POOL_MIB * MIB // (PAGE + 8)
LAST = PAGES - 1
# The pages that "add" goes round.
COUNTERS = (0, LAST // 3, 2 * LAST // 3, LAST)
ADDITIONS = 100

ports = itertools.count(29000)


@functools.cache
def compiled(tree):
    folder = Path(tree) / "build/examples"
    build.copy_source(Path(tree) / "examples", folder)
    make(folder, f"RDSX_TREE={tree}", "CFLAGS=-O2 -Wall -Wextra -Werror")
    return folder


def example(host, name):
    return shlex.quote(str(compiled(host.tree) / name))


def says(job, text, times=1):
    wait_until(job.output, lambda output: output.count(text) >= times)


def fails(side, command, pattern, status=1):
    """The last line must name the cause."""
    got, output = side.finish(side.start(command))
    assert got == status and "Traceback" not in output, (command, got, output)
    assert re.search(f"{pattern}.*\n\\Z", output), (command, output)


class Service:
    """One server on b, and the start of its client's command line on a."""

    def __init__(self, a, b, server, client, greeting,
                 address=lambda host: host.address):
        self.a, self.b = Side(a), Side(b)
        self.port = port = next(ports)
        self.server = server.replace("WHERE", f"{address(b)} {port}")
        self.client = f"{client} {address(a)} {address(b)} {port}"
        self.greeting = greeting

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.a.clean()
        self.b.clean()

    def start(self):
        self.job = self.b.start_victim(self.server)
        says(self.job, self.greeting)

    def stop(self):
        self.b.signal("STOP")
        self.b.run('until grep -q "^State:.T" "/proc/$(cat pid)/status"; '
                   "do :; done")

    def wake(self):
        self.b.signal("CONT")

    def restart(self, reload=False):
        self.b.signal("KILL")
        self.b.finish(self.job)
        if reload:
            self.b.host.use("none")
            self.b.host.use("rdsx")
        self.start()


@contextlib.contextmanager
def block_service(a, b):
    with Service(a, b, f"{example(a, 'block-server')} WHERE disk",
                 example(a, "block-client"), "serving") as service:
        service.b.run(f"truncate -s {SIZE} disk")
        service.start()
        yield service


def copy_through(service, command, ends, recover):
    """Half way, the server stops until the client has had to ask again."""
    a = service.a
    client = a.start(f"exec {service.client} {command}")
    gate = a.start(f"{GATE} {ends}")
    a.run("cat paused")
    service.stop()
    retries = client.output().count("asking again")
    a.run("echo > resume")
    says(client, "asking again", retries + 1)
    recover(service)
    a.succeeds(client)
    a.succeeds(gate)


def put_and_get(a, b, recover_put, recover_get):
    with block_service(a, b) as service:
        sent = service.a.run("mkfifo pipe paused resume; "
                             f"head -c {SIZE} /dev/urandom > in; cksum < in")
        copy_through(service, "put 0 < pipe", "< in > pipe", recover_put)
        assert service.b.run("cksum < disk") == sent
        copy_through(service, f"get 0 {BLOCKS} > pipe", "< pipe > out",
                     recover_get)
        assert service.a.run("cksum < out") == sent


def test_blocks_outlast_restarts(a, b):
    put_and_get(a, b, lambda service: service.restart(reload=True),
                Service.restart)


def test_blocks_outlast_repeated_requests(a, b):
    put_and_get(a, b, Service.wake, Service.wake)


def test_request_of_a_dead_client(a, b):
    with block_service(a, b) as service:
        # The second put is short, and must leave the rest of its block. The
        # third leaves bytes in the server that a failed Read must not store.
        service.a.run(f"head -c {BLOCK} /dev/urandom > in && "
                      f"{service.client} put 3 < in && "
                      f"printf new | {service.client} put 3 && "
                      f"printf other | {service.client} put 4")
        service.stop()
        fails(service.a, f"echo late | {service.client} -t 1 put 3",
              "no reply in 1 s")
        service.wake()
        says(service.job, "block 3: RDMA failed")
        service.a.run(f"{service.client} get 3 1 > out && "
                      "{ printf new; tail -c +4 in; } | cmp - out")


# A datagram that is no request, then a put of block 0 with the checksum 0.
WRONG_REQUESTS = """
import ctypes
RDSX_SO_REGISTER, RDS_CMSG_RDMA_DEST, BLOCK_PUT = 0x7801, 2, 2
rds, server = bound(sys.argv[1]), (sys.argv[2], int(sys.argv[3]))
data, cookie = ctypes.create_string_buffer(b"wrong"), ctypes.c_uint64()
rds.setsockopt(SOL_RDS, RDSX_SO_REGISTER, struct.pack(
    "3Q24x", ctypes.addressof(data), 5, ctypes.addressof(cookie)))
rds.sendto(b"hello", server)
rds.sendmsg([struct.pack("<3Q2I", 1, 0, 0, 5, BLOCK_PUT)],
            [(SOL_RDS, RDS_CMSG_RDMA_DEST, bytes(cookie))], 0, server)
stay()
"""


def test_wrong_requests_change_nothing(a, b):
    with block_service(a, b) as service:
        service.a.start(shlex.join([
            "python3", "-S", "-c", PRELUDE + WRONG_REQUESTS, a.address,
            b.address, str(service.port)]))
        says(service.job, "not a request")
        says(service.job, "block 0: not stored: wrong checksum")
        service.a.run(f"{service.client} get 0 1 > out && "
                      f"head -c {BLOCK} /dev/zero | cmp - out")


def test_block_errors(a, b):
    server, client = example(a, "block-server"), example(a, "block-client")
    with block_service(a, b) as service:
        for command, cause, status in (
                (server, "usage", 2),
                (f"{server} {a.address} 1 disk", "bad PORT", 2),
                (f"{server} {a.address} 2 missing", "No such file", 1),
                (f"{server} {a.address} 2 /dev/null", "whole blocks", 1),
                (f"{service.client} get 0", "usage", 2),
                (f"{service.client} get 0 1x", "bad COUNT", 2),
                (f"{client} 0.0.0.0 {b.address} 2 put 0", "bad LOCAL", 2),
                (f"{client} {b.address} {b.address} 2 put 0", "no RDMA", 1),
                (f"{service.client} GET {BLOCKS} 1", "past the end", 1),
                (f"{service.client} get 0 1 > /dev/full", "No space", 1)):
            fails(service.a, command, cause, status)
        fails(service.b, service.server, "already in use")
        service.b.run(": > disk")
        fails(service.a, f"{service.client} get 0 1", "server's messages")


@contextlib.contextmanager
def pool_service(a, b):
    pool = example(a, "pool")
    with Service(a, b, f"{pool} serve WHERE {POOL_MIB}", pool,
                 f"serving {PAGES} pages") as service:
        service.start()
        yield service


def start_adder(service, side, resets):
    """After each 20 additions it resets its connection, so many times."""
    server = service.b.host.address
    twenty = ('for i in $(seq 20); do read -r line && echo "$line"; done; '
              f"echo {server} > {DEBUGFS}/reset || exit; ")
    return side.start(
        f"mkfifo pipe$$; {{ {twenty * resets}cat; }} < pipe$$ & "
        f"{example(side.host, 'pool')} {side.host.address} {server} "
        f"{service.port} add {ADDITIONS} > pipe$$ && wait $!")


def test_pool_loses_no_update(a, b):
    with pool_service(a, b) as service:
        before = a.counters()
        # The clients wait for the cookie, and so begin together.
        service.stop()
        adders = [(side, start_adder(service, side, resets)) for side, resets
                  in ((service.a, 3), (service.a, 0), (service.b, 1))]
        for _, job in adders:
            says(job, "asking again")
        service.wake()
        output = "".join(side.succeeds(job) for side, job in adders)
        assert growth(a, before, "connections_lost") >= 1

        # Each value was reached once, and the last is in the pool.
        each = len(adders) * ADDITIONS // len(COUNTERS)
        seen = sorted((int(page), int(value)) for page, value
                      in re.findall(r"page (\d+): (\d+)", output))
        assert seen == [(page, value + 1) for page in COUNTERS
                        for value in range(each)], output
        stored = service.a.run(" && ".join(
            f"{service.client} get {page} > out && od -An -tu8 -N8 out"
            for page in COUNTERS))
        assert re.findall(r"^ *(\d+)$", stored, re.MULTILINE) == (
            [str(each)] * len(COUNTERS)), stored


def test_pool_ends_at_its_last_page(a, b):
    with pool_service(a, b) as service:
        client = service.client
        service.a.run(f"head -c {PAGE} /dev/urandom > in && "
                      f"{client} put {LAST} < in")
        for verb in "put", "get":
            fails(service.a, f"{client} {verb} {PAGES} < in",
                  f"page {PAGES} is past the end; .* 0 to {LAST}")
        fails(service.a, f"{client} put {LAST} < /dev/zero",
              f"at most {PAGE} bytes")
        service.a.run(f"{client} get {LAST} > out && cmp in out")
        # The lock of page 0 lies right behind the last page, and is free.
        service.a.run(f"printf new | {client} put 0 && {client} get 0 > out "
                      f"&& {{ printf new; head -c {PAGE - 3} /dev/zero; }} "
                      "| cmp - out")


def test_pool_errors(a, b):
    pool, port = example(a, "pool"), next(ports)
    server = f"{pool} serve {a.address} {port}"
    client = f"{pool} {a.address} {b.address} {port}"
    side = Side(a)
    try:
        for command, cause, status in (
                (server, "usage", 2),
                (f"{server} 0", "bad MIB", 2),
                (f"{client} take 0", "usage", 2),
                (f"{client} get -1", "bad PAGE", 2),
                (f"{client} add 1x", "bad COUNT", 2),
                (f"{pool} serve 127.0.0.1 {port} 1", "loopback has no", 1),
                ("ulimit -l 64; setpriv --bounding-set=-ipc_lock "
                 f"{server} 1", "raise 'ulimit -l' to 1024", 1)):
            fails(side, command, cause, status)
    finally:
        side.clean()
