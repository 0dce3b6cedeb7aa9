# SPDX-License-Identifier: GPL-2.0-only
"""Each fault is provoked, and then mended by the command that is printed."""

import shlex

from cli import (NOBODY, PATIENT, call, diagnose, fails, failure_in, has,
                 healthy, keeper, matches, only, shown, start, text)
from namespace_cases import Namespace
from support import (TUNABLES, WAIT_SECONDS, Program, add_device, holds_soon,
                     modules, run_script, silenced, wait_until)

PORT = 26600


def load_by(host, cure):
    """modprobe is told where the lab keeps modules, and rdsx."""
    rule = f"install rdsx insmod {shlex.quote(host.module_file)}"
    host.loaded = None
    host.run(f"""
        echo {shlex.quote(rule)} > /run/tmp/rdsx.conf
        modprobe() {{ command {host.modprobe} -C /run/tmp/rdsx.conf "$@"; }}
        {cure}""")
    host.loaded = "rdsx"


def test_all_is_well(a, b):
    matches(text(a, f"{NOBODY} rdsx doctor"), "ok +module +rdsx is loaded",
            "ok +memlock +a process may pin 8 MiB",
            f"ok +device +{a.rdma_device} serves {a.address} of eth0")
    for peer in b.address, b.other_addresses["_LL"] + "%eth0", "localhost":
        findings = healthy(a, peer)
        assert [each["check"] for each in findings] == [
            "module", "memlock", "device", "peer"], findings
        assert all(each["status"] == "ok" for each in findings), findings


SPY = """
printf '#!/bin/sh\\necho "$@" >> /run/tmp/asked\\n' > /run/tmp/spy
chmod +x /run/tmp/spy
: > /run/tmp/asked
echo /run/tmp/spy > /proc/sys/kernel/modprobe
"""
OPEN_IN_VAIN = """
try:
    bound("127.0.0.1")
except OSError:
    pass
"""


def test_module_not_loaded(a, b):
    a.use("none")
    a.run(SPY)
    try:
        finding = diagnose(a, f"rdsx doctor {b.address}:{PORT}", "not_loaded")
        status, output = call(a, "rdsx doctor")
        assert status == 1, output
        matches(output, "failed +module .*", " +cure: modprobe rdsx")
        for command in ("peers", "monitor", f"ping {b.address}",
                        f"reset {b.address}", f"perf {b.address}:{PORT}"):
            fails(a, f"rdsx {command}", "not loaded")
        assert "net-pf-21" not in a.run("cat /run/tmp/asked")
        run_script(a, OPEN_IN_VAIN)
        assert "net-pf-21" in a.run("cat /run/tmp/asked"), "the spy is blind"
    finally:
        a.run("echo > /proc/sys/kernel/modprobe")
    load_by(a, finding["cure"])
    healthy(a, b.address)


def test_mainline_in_the_way(a, b):
    with modules(a, b, "mainline", "none"):
        load_by(a, diagnose(a, "rdsx doctor", "mainline_loaded")["cure"])
        healthy(a)


def with_staged(folder, setup, command):
    """For a fault that the lab has no module or adapter to cause."""
    script = f'mount -t tmpfs none {folder} && cd {folder} && {setup} && "$@"'
    return f"unshare --mount sh -c {shlex.quote(script)} sh {command}"


def test_module_too_old(a, b):
    with modules(a, b, "none", "rdsx"):
        doctor = with_staged("/sys/module", "mkdir rdsx", "rdsx doctor")
        has(diagnose(a, doctor, "too_old"),
            cure="modprobe -r rdsx && modprobe rdsx")


def test_device_that_rdsx_has_refused(a, b):
    setup = """mkdir -p hca/rdsx hca/ports/1/gid_attrs/ndevs &&
        echo mark > hca/ports/1/gid_attrs/ndevs/0 &&
        echo unusable: a reason > hca/rdsx/state"""
    with Namespace(a) as one:
        one.run("ip address add 10.99.9.1/24 dev mark")
        one.run("ip link set mark up")
        doctor = with_staged("/sys/class/infiniband", setup,
                             f"{one.enter} rdsx doctor")
        has(diagnose(a, doctor, "unusable_device"),
            detail="hca of mark is unusable: a reason")


def test_link_that_does_not_run(a, b):
    own = f"--from {a.address_on(1)}"
    a.run("ip link set eth1 state dormant")
    try:
        diagnose(a, f"rdsx doctor {own}", "no_carrier")
    finally:
        a.run("ip link set eth1 state up")
    healthy(a, own)


def test_low_soft_memlock(a, b):
    def as_user(script):
        return call(a, f"{NOBODY} sh -c "
                    + shlex.quote(f"ulimit -S -l 64; {script}"))

    cure = failure_in(as_user("rdsx -j doctor")[1], "low_memlock")["cure"]
    status, output = as_user(f"{cure} && rdsx doctor")
    assert status == 0, output
    text(a, "ulimit -l 64; rdsx doctor")


def test_low_hard_memlock(a, b):
    folder = a.run("mktemp -d").strip()
    a.run(f"chmod 777 {folder} && mkfifo -m 666 {folder}/mended")
    shell = start(a, f"cd {folder} && exec {NOBODY} sh -c 'ulimit -l 64; "
                     "rdsx -j doctor > report; cat mended; rdsx doctor'")
    try:
        assert holds_soon(a, f"[ -s {folder}/report ]")
        finding = failure_in(a.run(f"cat {folder}/report"), "low_memlock")
        a.run(f"{finding['cure']} && : > {folder}/mended")
        status, output = shell.wait(WAIT_SECONDS)
        assert status == 0, output
    finally:
        shell.kill()


def test_table_of_peers_is_full(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        a.run(f"echo 1 > {TUNABLES}/max_peers")
        healthy(a, b.address)
        finding = diagnose(a, f"rdsx doctor {b.alias}", "cannot_send")
        assert "max_peers" in finding["detail"], finding
        text(a, f"rdsx forget {b.address}")
        healthy(a, b.alias)


def test_table_is_full_at_the_peer(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        b.run(f"echo 1 > {TUNABLES}/max_peers")
        healthy(a, b.address)
        second = f"--from {a.alias} {b.address}"
        has(diagnose(a, f"rdsx doctor -t 3 {second}", "cannot_connect"),
            where="peer")
        b.run(f"echo 2 > {TUNABLES}/max_peers")
        healthy(a, second)


def test_no_rds_at_the_peer(a, b):
    with modules(a, b, "rdsx", "none"):
        finding = diagnose(a, f"rdsx doctor {PATIENT} {b.address}",
                           "no_listener")
        has(finding, where="peer")
        load_by(b, finding["cure"])
        healthy(a, b.address)


def test_no_device_at_the_peer(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        b.run(f"rdma link delete {b.rdma_device}")
        try:
            with keeper(a, b):
                finding = diagnose(a, f"rdsx doctor -t 2 {b.address}",
                                   "no_answer")
                has(finding, where="peer")
                cure = diagnose(b, finding["next"], "no_device")["cure"]
                wait_until(lambda: shown(a, "peers"), lambda peers: any(
                    each.get("error_cause") == "no_answer" for each in peers))
                b.run(cure)
                healthy(a, b.address)
        finally:
            b.run("[ ! -e /sys/class/infiniband/rxe_eth0 ] || "
                  "rdma link delete rxe_eth0")
            add_device(b)


def test_link_down_at_the_peer(a, b):
    """On the second link: rxe does not survive a transmit that fails."""
    address = b.address_on(1)
    b.run("ip link set eth1 down")
    try:
        a.run("ip neighbour flush dev eth1")
        finding = diagnose(a, f"rdsx doctor -t 8 {address}", "unresolved")
        b.run(diagnose(b, finding["next"], "link_down")["cure"])
        healthy(a, address)
    finally:
        b.run("ip link set eth1 up")


def test_dead_peer_is_not_healthy_while_its_connection_lasts(a, b):
    healthy(a, b.address)
    with silenced(b):
        status, output = call(a, f"rdsx doctor -t 1 {b.address}")
    assert status == 1, output
    matches(output, "failed +peer .*", " +next, on the peer: rdsx doctor .*")


def test_address_and_route_missing(a, b):
    diagnose(a, f"rdsx doctor --from {b.address}", "no_address")
    diagnose(a, "rdsx doctor 10.99.9.9", "no_route")
    with Namespace(a) as one:
        doctor = f"{one.enter} rdsx doctor"
        diagnose(a, doctor, "no_address")
        one.run("ip link set mark name \"a';b\"")
        one.run("ip address add 10.99.9.1/24 dev \"a';b\"")
        one.run(diagnose(a, doctor, "link_down")["cure"])
        cure = diagnose(a, doctor, "no_device")["cure"]
        assert shlex.split(cure)[-2:] == ["netdev", "a';b"], cure


LISTENER = """
rds = bound(*sys.argv[1:])
print("bound")
stay()
"""


def test_nobody_on_the_port(a, b):
    finding = only(healthy(a, f"{b.address}:{PORT}"), check="port")
    has(finding, status="unknown", where="peer")
    diagnose(b, f"{finding['next']} {PATIENT}", "not_bound")
    with Program(b, LISTENER, b.address, PORT) as listener:
        listener.says("bound")
        matches(text(b, finding["next"]), "ok +port .* is bound")


def test_own_port_is_taken(a, b):
    own = f"--from {a.address}:{PORT}"
    with Program(a, LISTENER, a.address, PORT) as listener:
        listener.says("bound")
        finding = diagnose(a, f"rdsx doctor {own}", "cannot_bind")
        assert str(PORT) in text(a, finding["next"])
    healthy(a, own)


# Binds a CM id to the RDMA port of RDS, at an IPv6 address.
SQUATTER = """
import ctypes
cm, cm_id = ctypes.CDLL("librdmacm.so.1"), ctypes.c_void_p()
RDMA_PS_TCP = 0x106
name = struct.pack("H2s4x16s4x", socket.AF_INET6, (16385).to_bytes(2, "big"),
                   socket.inet_pton(socket.AF_INET6, sys.argv[1]))
assert cm.rdma_create_id(None, ctypes.byref(cm_id), None, RDMA_PS_TCP) == 0
assert cm.rdma_bind_addr(cm_id, name) == 0
print("bound")
stay()
"""


def test_another_program_has_the_rdma_port(a, b):
    """Only that address suffers, and only while the other program lasts."""
    own, peer = a.other_addresses["6"], b.other_addresses["6"]
    a.use("none")
    with Program(a, SQUATTER, own) as squatter:
        squatter.says("bound")
        a.use("rdsx")
        assert "cannot listen on RDMA port 16385" in a.run("dmesg | tail")
        healthy(a, f"--from {a.address} {b.address}")
        for source in own, f"[{own}]:{PORT}":
            finding = diagnose(a, f"rdsx doctor --from {source}",
                               "cannot_bind")
            assert "python3" in text(a, finding["next"]), finding
    text(b, f"rdsx ping -c 1 -t 30 {own}")
    healthy(a, f"--from {own} {peer}")
