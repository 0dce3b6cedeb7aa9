# SPDX-License-Identifier: GPL-2.0-only
"""rdsx metrics: what it counts, and that Prometheus can use it."""

import re
import shlex

from cli import NOBODY, keeper, text
from host import TREE
from namespace_cases import Namespace
from prometheus import RULES, alerts, check_metrics, series_in
from support import Program, modules, run_script, silenced, wait_until

PORT = 26400
STAMP = "rdsx_metrics_timestamp_seconds"


def scrape(host, arguments="", prefix=""):
    return text(host, f"{prefix} rdsx metrics {arguments}")


def values(metrics):
    return {name: float(value) for name, value in series_in(metrics).items()}


def of_peer(host, peer, kind="association"):
    """Without the common start and labels, as in 'resets_total other'."""
    labels = f'local="{host.address}",remote="{peer.address}",tos="0"'
    return {" ".join([found[1], *re.findall(r'"(.*?)"', found[2])]): value
            for name, value in values(scrape(host)).items()
            if (found := re.match(f"rdsx_{kind}_(\\w+){{{labels}(.*)", name))}


def comes_to(host, peer, expected):
    """The totals that are not named are 0."""
    def seen():
        return {name: value for name, value in of_peer(host, peer).items()
                if name in expected or value and "_total" in name}
    wait_until(seen, lambda now: now == expected)


OWNER = f"""
rds = bound(sys.argv[1], {PORT})
rds.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
memory, cookie = register(rds, 3 * 4096)
pause(f"cookie {{cookie}} at")
while True:
    receive(rds)
"""

WRITER = f"""
rds, owner = bound(sys.argv[1]), (sys.argv[2], {PORT})
cookie = int(sys.argv[3])
rds.sendto(bytes(100), owner)
kept = write(rds, owner, cookie, bytes(5000))
assert next_status(rds) == "success"
pause("written")
kept = write(rds, owner, cookie ^ 0xff00, bytes(5000))
assert next_status(rds) == "remote error"
pause("refused")
while True:
    rds.sendto(bytes(4096), owner)
"""


def test_totals_follow_the_traffic(a, b):
    with modules(a, b, "rdsx", "rdsx"), Program(b, OWNER, b.address) as owner:
        cookie = wait_until(owner.lines, bool)[0].split()[1]
        with Program(a, WRITER, a.address, b.address, cookie) as writer:
            writer.word_after("written")
            sent = {"sent_bytes_total": 107, "written_bytes_total": 5000,
                    "operations_total success": 1, "state up": 1,
                    "state down": 0, "sockets": 1, "needed": 0}
            comes_to(a, b, sent)
            comes_to(b, a, {"received_bytes_total": 107})
            assert 0 < of_peer(a, b)["round_trip_seconds"] < 60
            seen = values(scrape(b, prefix=NOBODY))
            assert seen['rdsx_pinned_bytes{use="regions"}'] == 3 * 4096, seen
            assert seen["rdsx_sockets_unread_bytes"] == 107, seen
            assert seen["rdsx_regions"] == seen["rdsx_sockets"] == 1, seen

            writer.go_on("written")
            writer.word_after("refused")
            sent |= {"operations_total remote_error": 1,
                     "resets_total our_bad_cookie": 1}
            comes_to(a, b, sent)
            text(a, f"rdsx reset {b.address}")
            comes_to(a, b, sent | {"resets_total on_request": 1})

            def congested():
                return of_peer(a, b)["congested_seconds_total"]

            writer.go_on("refused")
            first = wait_until(congested, bool)
            assert congested() > first
            assert values(scrape(b))["rdsx_sockets_congested"] == 1
        owner.go_on("cookie")
        wait_until(lambda: congested() - congested(), lambda gain: not gain)
        assert congested() > first
        for host in a, b:
            check_metrics(scrape(host))


FILLER = f"""
rds = bound(sys.argv[1])
rds.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
while True:
    rds.sendto(bytes(4096), (sys.argv[2], {PORT}))
"""


def test_congestion_that_nobody_waits_for_is_no_fault(a, b):
    """The map of a connection that is gone stays as it was."""
    with modules(a, b, "rdsx", "rdsx"), Program(b, OWNER, b.address) as owner:
        owner.word_after("cookie")
        with Program(a, FILLER, a.address, b.address):
            wait_until(lambda: of_peer(a, b).get("congested_seconds_total"),
                       bool)
        wait_until(lambda: of_peer(a, b)["sockets"], lambda open: not open)
        with silenced(b):
            text(a, f"rdsx reset {b.address}")
            first, second = of_peer(a, b), of_peer(a, b)
    assert first == second, (first, second)
    assert not first["state up"] and not first["needed"], first


def test_loopback_has_totals_too(a, b):
    def total(name, local):
        return values(scrape(a))[
            f'rdsx_association_{name}_total{{local="{local}",'
            'remote="127.0.9.1",tos="0"}']

    with Program(a, """
reader, late = bound("127.0.9.1"), bound("127.0.9.2")
reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
reader.sendto(bytes(5000), reader.getsockname())
late.sendto(b"", ("127.0.9.1", 9))
pause("congested")
reader.recv(1)
pause("cleared")
""") as program:
        program.word_after("congested")
        assert total("received_bytes", "127.0.9.1") == 5000
        program.go_on("congested")
        program.word_after("cleared")
        for local in "127.0.9.1", "127.0.9.2":
            time = total("congested_seconds", local)
            assert 0 < time == total("congested_seconds", local)


def without_time(metrics):
    """promtool's clock starts at 0, which is long before any real stamp."""
    return re.sub(f"(?m)^{STAMP} .*\n", "", metrics)


def test_alert_fires_when_a_peer_goes_down(a, b):
    def scrape_when(state):
        wait_until(lambda: of_peer(a, b).get("state up"),
                   lambda up: up == (state == "up"))
        return without_time(scrape(a))

    with keeper(a, b):
        well = scrape_when("up")
        b.use("none")
        down = scrape_when("down")
        absent = without_time(scrape(b))
        b.use("rdsx")
        back = scrape_when("up")
    assert alerts([well] * 3) == set()
    assert alerts([well, down, down]) == {"RdsxPeerDown"}
    assert alerts([well, down, down, back]) == set()
    assert alerts([absent] * 6) == {"RdsxModuleNotLoaded"}


MANY_PEERS = """
rds = bound("127.0.0.1")
for number in range(1, int(sys.argv[1]) + 1):
    rds.sendto(b"abc", (f"127.0.1.{number}", 9))
"""


def test_series_are_bounded_and_counters_are_the_namespaces(a, b):
    def in_namespace(arguments=""):
        return values(scrape(a, arguments, namespace.enter))

    before = values(scrape(a))
    with Namespace(a) as namespace:
        with Program(a, MANY_PEERS, 30, prefix=namespace.enter) as program:
            program.succeeds()
        whole, cut = in_namespace(), in_namespace("--count 4")
    after = values(scrape(a))

    for seen, listed in (whole, 30), (cut, 4):
        sent = [value for name, value in seen.items()
                if name.startswith("rdsx_association_sent_bytes_total")]
        assert sent == [3] * listed, seen
        assert seen["rdsx_unlisted"] == 30 - listed, seen
        assert seen['rdsx_associations{state="up"}'] == 30, seen
    assert cut.keys() < whole.keys()

    own = "rdsx_bytes_from_user_total"
    hosts = "rdsx_host_bytes_from_user_total"
    assert whole[own] == 90 and after[own] == before[own], (whole, after)
    assert whole[hosts] == after[hosts] == before[hosts] + 90
    assert "rdsx_host_send_requests_total" in whole
    assert "rdsx_send_requests_total" not in whole


def test_file_is_replaced_whole(a, b):
    """Whoever has the old one open goes on reading that."""
    output = text(a, """set -e
        mkdir /run/tmp/textfile; cd /run/tmp/textfile
        echo old > rdsx.prom; exec 3< rdsx.prom
        rdsx metrics rdsx.prom
        cat <&3; ls -A; cat rdsx.prom; rm -r "$PWD" """)
    old, name, metrics = output.split("\n", 2)
    assert (old, name) == ("old", "rdsx.prom"), output
    assert values(metrics)["rdsx_module_loaded"] == 1


def test_name_of_an_interface_stays_text(a, b):
    """It is the scope of a link-local address. Linux allows nearly any."""
    name = shlex.quote('q"\\{\udcff}')
    a.run(f"""set -e
        {a.modprobe} veth
        ip link add {name} type veth peer name plain0
        ip link set {name} up; ip link set plain0 up
        ip address add fe80::1/64 dev {name} nodad
        rdma link add odd0 type rxe netdev {name}""")
    try:
        run_script(a, """
import ctypes
rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
def name(host):
    return struct.pack("H6x16sI", socket.AF_INET6,
                       socket.inet_pton(socket.AF_INET6, host),
                       socket.if_nametoindex(sys.argv[1]))
assert not ctypes.CDLL(None).bind(rds.fileno(), name("fe80::1"), 28)
rds.setsockopt(SOL_RDS, 0x7804, name("fe80::2").ljust(160, b"\\0"))
""", shlex.split(name)[0])
        metrics = scrape(a)
    finally:
        a.run("rdma link delete odd0; ip link delete plain0")
    check_metrics(metrics)
    assert 'remote="fe80::2%q\\"\\\\{\ufffd}"' in metrics, metrics


def test_manual_and_rules_name_the_real_metrics(a, b):
    families = set(re.findall(r"# TYPE (\w+)", scrape(a)))
    counters = {f"rdsx_{scope}{name}_total" for name in a.counters()
                for scope in ("", "host_")}
    page = (TREE / "Documentation/monitoring.rst").read_text()
    documented = {name.replace("KIND", kind)
                  for name in re.findall(r"``(rdsx_\w+)", page)
                  for kind in ("association", "path") if "NAME" not in name}
    assert documented - counters == families - counters, documented ^ families
    assert set(re.findall(r"rdsx_\w+", RULES.read_text())) <= families
