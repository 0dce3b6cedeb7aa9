# SPDX-License-Identifier: GPL-2.0-only
"""The Python package and its examples: clients on a, and servers on b."""

import re
import shlex

from example_cases import (COUNTERS, LAST, PAGE, PAGES, POOL_MIB, Service,
                           example, fails, says)
from python_package import python_command
from support import DEBUGFS
from tool_cases import PATIENCE, growth

ADDITIONS = 40


def script(host, path):
    return f"{python_command()} {shlex.quote(f'{host.tree}/{path}')}"


def ipv6(host):
    return host.address6_on(0)


def link_local(host):
    return host.other_addresses["_LL"] + "%eth0"


def pool_service(a, b, server, client, **options):
    return Service(a, b, f"{server} serve WHERE {POOL_MIB}", client,
                   f"serving {PAGES} pages", **options)


def test_scenarios(a, b):
    """If one hangs, the output ends with its name."""
    status, output = a.start(
        f"timeout {PATIENCE} {script(a, 'python/tests/scenarios.py')} "
        f"{a.address} {link_local(a)}").wait(2 * PATIENCE)
    assert status == 0 and re.fullmatch(r"(\w+\n)+all passed\n", output), (
        f"exit {status}:\n{output}")


def test_pool_over_ipv6(a, b):
    pool = script(a, "examples/pool.py")
    with pool_service(a, b, pool, pool, address=ipv6) as service:
        # The two start side by side, and the client asks until it is served.
        client = service.a.start(f"{service.client} add 5")
        service.start()
        output = service.a.succeeds(client)
        assert re.findall(r"page (\d+): (\d+)", output) == [
            *((str(page), "1") for page in COUNTERS), ("0", "2")], output


def test_pools_in_c_and_python_are_one(a, b):
    in_c, in_python = example(a, "pool"), script(a, "examples/pool.py")
    for server, options in ((in_c, {"address": ipv6}), (in_python, {})):
        with pool_service(a, b, server, "", **options) as service:
            service.start()
            c, python = in_c + service.client, in_python + service.client
            service.a.run(
                f"head -c {PAGE} /dev/urandom > in && {c} put {LAST} < in && "
                f"{python} get {LAST} > out && cmp in out && "
                f"printf new | {python} put {LAST} && {c} get {LAST} > out && "
                f"{{ printf new; head -c {PAGE - 3} /dev/zero; }} | cmp - out")
            fails(service.a, f"{python} get {PAGES}", f"0 to {LAST}")


def test_pool_clients_outlast_a_reset(a, b):
    in_c, in_python = example(a, "pool"), script(a, "examples/pool.py")
    with pool_service(a, b, in_python, "") as service:
        service.start()
        before, add = a.counters(), f"{service.client} add {ADDITIONS}"
        # The clients wait for the cookie, and so begin together.
        service.stop()
        adders = [service.a.start(in_c + add), service.a.start(
            'mkfifo pipe; { read -r line; echo "$line"; '
            f"echo {b.address} > {DEBUGFS}/reset && cat; }} < pipe & "
            f"{in_python}{add} > pipe && wait $!")]
        for job in adders:
            says(job, "asking again")
        service.wake()
        output = "".join(service.a.succeeds(job) for job in adders)
        assert growth(a, before, "connections_lost") >= 1
        assert sorted(re.findall(r"page \d+: \d+", output)) == sorted(
            f"page {page}: {value + 1}" for page in COUNTERS
            for value in range(2 * ADDITIONS // len(COUNTERS))), output


def datagram_service(a, b, **options):
    datagram = script(a, "examples/datagram.py")
    return Service(a, b, f"{datagram} serve WHERE", f"{datagram} ask",
                   "serving", **options)


def test_datagrams_between_link_local_addresses(a, b):
    with datagram_service(a, b, address=link_local) as service:
        client = service.a.start(f"echo one | {service.client}")
        service.start()
        lines = service.a.succeeds(client).splitlines()
        assert {"ONE", f"{link_local(b)} is up"} <= set(lines), lines


def test_datagrams_outlast_a_reload(a, b):
    with datagram_service(a, b) as service:
        service.a.run("mkfifo resume")
        client = service.a.start("{ echo one; cat resume; } | "
                                 + service.client)
        service.start()
        says(client, "ONE")
        service.restart(reload=True)
        service.a.run("echo two > resume")
        lines = service.a.succeeds(client).splitlines()
        event = f"{b.address} is "
        assert [line for line in lines
                if not line.startswith(event)] == ["ONE", "TWO"], lines
        assert event + "up" in lines, lines
        assert event + "restarted" in lines[lines.index("ONE"):], lines


def test_snapshots_reach_the_watcher(a, b):
    snapshot = script(a, "examples/snapshot.py")
    with Service(a, b, f"{snapshot} watch WHERE", f"{snapshot} publish",
                 "watching") as service:
        publisher = service.a.start(f"seq 20 | {service.client}")
        service.start()
        service.a.succeeds(publisher)
        says(service.job, "\n20\n")
        # A second publisher takes over, until its line is too long.
        fails(service.a, "{ echo 21; head -c 4097 /dev/zero; } | "
              + service.client, r"keep \w+ to 4096 bytes")
        says(service.job, "\n21\n")
        values = [int(line) for line in service.job.output().splitlines()[1:]]
        assert values == sorted(set(values)), values


def test_errors(a, b):
    with datagram_service(a, b) as service:
        fails(service.a, f"echo | {service.client} --attempts 1", "no reply")
        fails(service.a, service.server, "the address of an RDMA device")
        fails(service.a, "ulimit -l 64; setpriv --bounding-set=-ipc_lock "
              f"{script(a, 'examples/pool.py')} serve {a.address} "
              f"{service.port} 1", "raise 'ulimit -l'")
