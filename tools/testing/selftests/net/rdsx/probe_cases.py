# SPDX-License-Identifier: GPL-2.0-only
"""ping and perf, and the transfers in JSON and over IPv6."""

import contextlib
import re

from cli import (call, documents, fails, has, matches, only, shown, start,
                 text)
from support import (TUNABLES, WAIT_SECONDS, Program, holds_soon, modules,
                     run_script, wait_until)

PORT = 26500


@contextlib.contextmanager
def serving(host, script):
    job = start(host, script)
    try:
        yield job
    finally:
        job.kill()


def output_of(job):
    status, output = job.wait(WAIT_SECONDS)
    assert status == 0, output
    return output


def test_ping(a, b):
    before = b.counters()["pings_received"]
    *replies, summary = documents(text(
        a, f"rdsx ping -j -c 3 -i 0.01 -t 30 --from {a.alias} {b.address}"))
    assert b.counters()["pings_received"] == before + 3
    assert [reply["seq"] for reply in replies] == [1, 2, 3], replies
    times = [reply["rtt_us"] for reply in replies]
    has(summary, local=a.alias, remote=b.address, sent=3, received=3,
        min_us=min(times), max_us=max(times))

    with serving(a, "echo $$ > /run/tmp/ping.pid; "
                    "exec rdsx ping -i 600 localhost > /run/tmp/ping") as job:
        assert holds_soon(a, "grep -qs reply /run/tmp/ping")
        a.run('kill -INT "$(cat /run/tmp/ping.pid)"')
        output_of(job)
    matches(a.run("cat /run/tmp/ping; rm /run/tmp/ping"),
            r"reply from 127.0.0.1: seq 1 time [\d.]+ ms",
            r"1 sent, 1 received, min/avg/max [\d./]+ ms")


def ping_with_payload(a, b, options, size):
    before = a.counters()["bytes_from_user"]
    summary = documents(text(
        a, f"rdsx ping -j -c 2 -i 10ms -t 30s {options} {b.address}"))[-1]
    has(summary, received=2, size=size)
    assert a.counters()["bytes_from_user"] == before + 2 * size


def test_ping_with_size_and_tos(a, b):
    most = "/proc/sys/net/core/wmem_max"
    usual = a.run(f"cat {most}").strip()
    with modules(a, b, "rdsx", "rdsx"):
        for tos in 0, 4:
            ping_with_payload(a, b, f"--size 8k --tos {tos}", 8192)
            has(only(shown(b, f"peers {a.address}"), tos=tos), state="up")
        try:
            # One ping fills the socket.
            a.run(f"echo 65536 > {most}")
            ping_with_payload(a, b, "-s 64KiB", 65536)
            fails(a, f"rdsx ping -c 1 -s 1M {b.address}", "net.core.wmem_max")
            a.run(f"echo {4 << 20} > {most}")
            ping_with_payload(a, b, "-s 1M", 1 << 20)
        finally:
            a.run(f"echo {usual} > {most}")


def test_mainline_answers_a_ping_with_payload(a, b):
    with modules(a, b, "rdsx", "mainline"):
        ping_with_payload(a, b, "--size 100kB", 100000)


def test_peer_that_ignores_pings(a, b):
    text(a, f"rdsx ping -c 1 -t 30 {b.address}")
    b.run(f"echo 0 > {TUNABLES}/answer_pings")
    try:
        status, output = call(a, f"rdsx ping -c 2 -i 0.01 -t 1 {b.address}")
        assert status == 1, output
        matches(output, f"no reply from {b.address}: seq 2",
                "2 sent, 0 received", f"rdsx: .*'rdsx doctor {b.address}'.*")
        matches(text(a, f"rdsx doctor -t 3 {b.address}"),
                "ok +peer .* ignores pings")
    finally:
        b.run(f"echo 1 > {TUNABLES}/answer_pings")


def test_perf_reports_what_the_kernel_moved(a, b):
    address = f"{b.address}:{PORT}"
    with serving(b, f"exec rdsx perf --listen --once {address}") as listener:
        here, there = a.counters(), b.counters()
        results = documents(text(a, f"rdsx perf -j -d 0.3 -s 5000 {address}"))
        assert output_of(listener) == ""
    assert [each["mode"] for each in results] == [
        "latency", "rate", "write", "read"], results
    latency, rate, write, read = results
    assert all(each["count"] and each["size"] == 5000 and
               each["seconds"] >= 0.3 for each in results), results
    assert (0 < latency["min_us"] <= latency["median_us"]
            <= latency["p99_us"] <= latency["max_us"]), latency
    now = a.counters()
    for result, name in (write, "bytes_written"), (read, "bytes_read"):
        assert now[name] - here[name] == 5000 * result["count"], (result, now)
    taken = b.counters()["bytes_to_user"] - there["bytes_to_user"]
    assert taken >= 5000 * (latency["count"] + rate["count"]), results


def test_perf_on_several_sockets(a, b):
    address = f"{b.address}:{PORT}"
    with serving(b, f"exec rdsx perf --listen {address}"):
        before = a.counters()
        results = documents(text(a, f"rdsx perf -j -n 3 -d 200ms -s 5k "
                                    f"{address}"))
        now = a.counters()
        assert [each["sockets"] for each in results] == [3] * 4, results
        write, read = results[2:]
        has(read, checked=True)
        for result, name in (write, "bytes_written"), (read, "bytes_read"):
            assert now[name] - before[name] == 5120 * result["count"], result

        # The next caller gets the same sockets and threads.
        has(shown(a, f"perf -n 2 -m rate -d 0.1 {address}"), sockets=2)
        process, = only(shown(b, f"ports {PORT}"))["processes"]
        assert sum(process in port["processes"]
                   for port in shown(b, "ports")) == 3
        assert len(b.run(f"ls /proc/{process['pid']}/task").split()) == 3


def test_perf_with_atomics(a, b):
    def atomics():
        counters = a.counters()
        return counters["atomic_requests"] + counters["atomics_sent"]

    address = f"{b.address}:{PORT}"
    with serving(b, f"exec rdsx perf --listen {address}"):
        for mode, sockets in ("add", 2), ("swap", 1), ("swap", 2):
            before = atomics()
            result = shown(a, f"perf -m {mode} -n {sockets} -d 0.2 {address}")
            has(result, mode=mode, size=8, sockets=sockets, checked=True)
            assert atomics() - before >= result["count"] > 0, result
            # Two swaps cannot both find the word as it was at first.
            contended = (mode, sockets) == ("swap", 2)
            assert (result["increments"] < result["count"]) == contended, (
                result)


MEDDLER = """
HELLO, PERF = 1, 4
rds, listener = bound(sys.argv[1]), (sys.argv[2], int(sys.argv[3]))
rds.sendto(struct.pack("<4sHHQQQ", b"RDXT", 1, HELLO, 1, PERF, 0), listener)
cookie, = struct.unpack_from("<Q", receive(rds), 24)
print("meddling")
while True:
    local = write(rds, listener, cookie, bytes(8))
    assert next_status(rds) == "success"
"""


def test_perf_notices_a_word_that_goes_wrong(a, b):
    address = f"{b.address}:{PORT}"
    with serving(b, f"exec rdsx perf --listen {address}"):
        wait_until(lambda: shown(b, f"ports {PORT}"), bool)
        with Program(a, MEDDLER, a.address, b.address, PORT) as meddler:
            meddler.says("meddling")
            fails(a, f"rdsx perf --mode add {address}", "run 'rdsx selftest'")


def perf_against_an_earlier_listener(a, b):
    address = f"{b.address}:{PORT}"
    with serving(b, f"exec rdsx perf --listen {address}"):
        fails(a, f"rdsx perf --sockets 2 {address}", "serves one socket")
        fails(a, f"rdsx perf -m read -s 1MiB {address}", "lends only 512 KiB")
        has(shown(a, f"perf --mode add -d 0.2 {address}"), checked=True)


def test_perf_listener_outlives_its_callers(a, b):
    address = f"'[{b.other_addresses['6']}]:{PORT}'"
    with serving(b, f"exec rdsx perf --listen {address}"):
        fails(a, f"rdsx send {address} /dev/null", "use 'rdsx perf'")
        before = a.counters()["bytes_written"]
        with serving(a, f"exec rdsx perf -m write -s 4096 -d 60 {address}"):
            wait_until(a.counters, lambda now: now["bytes_written"] > before)
        matches(text(a, f"rdsx perf --duration 0.1 {address}"),
                r"latency +64 bytes: round trip \S+ [\d./]+ us",
                r"rate +64 bytes: \d+/s, [\d.]+ MB/s",
                r"write +524288 bytes: \d+/s, [\d.]+ MB/s")
        has(shown(a, f"perf -m read -s 1MiB -d 0.1 {address}"), size=1 << 20)


CONGESTED_CALLER = """
HELLO, ECHO, TRANSFER, PERF = 1, 11, 1, 4
caller, stranger = bound(sys.argv[1]), bound(sys.argv[1])
caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)

def send(rds, kind, index, size=32):
    frame = struct.pack("<4sHHQQQ", b"RDXT", 1, kind, id(rds), index, 0)
    rds.sendto(frame.ljust(size, b"\\0"), (sys.argv[2], int(sys.argv[3])))

send(caller, HELLO, PERF)
receive(caller)
send(caller, ECHO, 1, 16384)
assert readable(caller)
send(caller, ECHO, 2, 16384)
# The refusal shows that the listener has come past the second echo.
send(stranger, HELLO, TRANSFER)
receive(stranger)
for index in 1, 2:
    assert struct.unpack_from("<6xH8xQ", receive(caller)) == (ECHO, index)
"""


def test_perf_keeps_an_echo_for_a_congested_caller(a, b):
    with serving(b, f"exec rdsx perf --listen {b.address}:{PORT}"):
        wait_until(lambda: text(b, "rdsx ports"), lambda now: str(PORT) in now)
        before = b.counters()["congested_sends_failed"]
        run_script(a, CONGESTED_CALLER, a.address, b.address, PORT)
        assert b.counters()["congested_sends_failed"] > before


def test_perf_over_loopback(a, b):
    address = f"localhost:{PORT}"
    fails(a, f"rdsx perf -t 1 {address}", "start 'rdsx perf --listen'")
    with serving(a, f"exec rdsx perf --listen {address}"):
        output = text(a, f"rdsx perf -d 0.1 -s 65536 {address}")
        assert re.findall(r"^\w+", output, re.M) == ["latency", "rate"], output
        fails(a, f"rdsx perf --mode Read {address}", "cannot do RDMA")


def test_transfer_in_json_over_ipv6(a, b):
    address = f"'[{b.other_addresses['_LL']}%eth0]:{PORT + 1}'"
    for option, name, target in ("-w", "Write", ""), ("-r", "Read", ">"):
        with serving(b, f"exec rdsx --json recv {address} "
                        f"{target} /run/tmp/copy") as receiver:
            has(shown(a, f"send {option} {address}", "echo hello |"),
                sent=6, operation=name)
            summary, = documents(output_of(receiver))
        has(summary, received=6, operation=name)
        assert b.run("cat /run/tmp/copy; rm /run/tmp/copy") == "hello\n"


def test_snapshots_in_json(a, b):
    address = f"{b.address}:{PORT + 2}"
    with serving(b, f"exec rdsx watch --once {address} --json") as watcher:
        has(shown(a, f"publish {address}", r"""printf 'a"\0\377\n' |"""),
            published=1)
        value, = documents(output_of(watcher))
    has(value, value='a"\0\ufffd', hex="612200ff")


def test_snapshots_over_ipv6(a, b):
    for kind, scope in ("6", ""), ("_LL", "%eth0"):
        address = f"'[{b.other_addresses[kind]}{scope}]:{PORT + 4}'"
        with serving(b, f"exec rdsx watch -j --once {address}") as watcher:
            has(shown(a, f"publish --count 100 {address}"), published=100)
            has(documents(output_of(watcher))[-1], value="100")


def test_transfer_on_mainline(a, b):
    address = f"{b.address}:{PORT + 3}"
    with modules(a, b, "mainline", "mainline"):
        with serving(b, f"exec rdsx recv {address} /run/tmp/copy") as receiver:
            text(a, f"echo hello | rdsx send {address}")
            output_of(receiver)
        assert b.run("cat /run/tmp/copy; rm /run/tmp/copy") == "hello\n"
