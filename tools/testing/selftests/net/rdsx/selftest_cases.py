# SPDX-License-Identifier: GPL-2.0-only
"""rdsx selftest: on sound devices, beside others, and on broken models."""

import contextlib
import json
import re
import time
from dataclasses import replace

import rails
from cli import NOBODY, fails, has, matches, only, shown, start, text
from host import Skip
from model_cases import NO_SELF_LINK, devices
from models import DEVICES, MLX5, RAIL_LINK
from rail_support import railed
from support import Program, facts, ping, run_script, silenced, wait_until

PORT = 7357
# A debug kernel under emulation is far slower than any adapter.
SECONDS = 240
# Before 5.16 the default was 64 KiB.
USER = f"prlimit --memlock={8 << 20} {NOBODY}"
ATOMICS = {"atomic_add", "atomic_swap", "atomic_masked"}
REFUSALS = {"freed_key", "spent_key", "rights", "bounds"}
CHECKS = {*ATOMICS, *REFUSALS, *"""self_connection connection datagrams
    registration write_message write_list write_silent write_event write_range
    write_once read read_short_list read_long_list read_page_list local_region
    large_region huge_pages rails""".split()}
# The only numbers of a report that are as long as a key.
LONG_FACTS = "max_region_bytes", "max_transfer_bytes", "kernel", "tool", \
    "module", "firmware"


def run(host, arguments, prefix="", seconds=SECONDS):
    return start(host, f"{prefix} rdsx selftest --timeout {seconds} "
                 f"{arguments}").wait(seconds + 60)


def report_of(host, arguments="", status=0, **how):
    seen, output = run(host, f"--json {arguments}", **how)
    assert seen == status, f"exit {seen}: {output}"
    report = json.loads(output)
    has(report, healthy=not status)
    for verdict in "ok", "failed", "skipped":
        has(report, **{verdict: sum(len(named(device, verdict))
                                    for device in report["devices"])})
    return report


def device_in(host, arguments, **how):
    device, = report_of(host, arguments, **how)["devices"]
    return device


def named(device, status):
    return {each["check"] for each in device["checks"]
            if each["status"] == status}


def check(device, name):
    return only(device["checks"], check=name)


def association(host, tos=0):
    return only(shown(host, "peers"), local=host.address,
                remote=host.partner.address, tos=tos)


def ports_with_tos(host):
    return [port for port in shown(host, "ports") if port["tos"]]


@contextlib.contextmanager
def listening(host, address=None):
    text(host, "true")  # installs the tool, before two commands race to
    job = start(host, f"exec {USER} rdsx selftest --listen "
                f"{address or host.address}")
    try:
        wait_until(lambda: shown(host, "ports"), lambda ports: any(
            port.get("local_port") == PORT for port in ports))
        yield job
        assert job.status(0) is None, f"the listener ended: {job.output()}"
    finally:
        job.kill()


def has_no_key(value):
    """A cookie, or a key in any usual notation, is a long run of digits."""
    if isinstance(value, dict):
        for name, each in value.items():
            assert not re.search("key|cookie$", name), name
            if name not in LONG_FACTS:
                has_no_key(each)
    elif isinstance(value, list):
        for each in value:
            has_no_key(each)
    else:
        assert not re.search(r"0x|[0-9a-f]{7}", str(value)), value


def must_skip(model):
    """What no adapter does there must not be called ok."""
    if not model.has_atomics:
        return ATOMICS | {"rails"}
    return {"rails"} | (set() if model.has_masked_atomics
                        else {"atomic_masked"})


def is_sound(device, model, may_skip=()):
    """A guest need not have a huge page to spare."""
    must = must_skip(model)
    if "takes_large_pages" not in device["quirks"]:
        must.add("huge_pages")
    skipped = named(device, "skipped")
    assert must <= skipped <= {*must, "huge_pages", *may_skip}, device
    assert named(device, "ok") == CHECKS - skipped, device


def took_the_models_ways(device, model):
    def counters(name):
        return check(device, name)["counters"]

    force_mr = "writes_registered" in counters("write_message")
    registers = model.is_iwarp or force_mr
    assert ("reads_registered" in counters("read_short_list")) == registers, (
        device)
    if model.name != "bounce":
        assert ("reads_registered" in counters("read_page_list")) == bool(
            registers or model.max_sgl_rd), device
    assert ("atomic_requests" in counters("atomic_add")) == model.has_atomics


def test_passes_alone_and_with_a_peer(a, b):
    models = {a.model.device_name(0): a.model,
              a.model.second.device_name(1): a.model.second}
    if a.has_rail_link:
        models[a.model.device_name(RAIL_LINK)] = a.model
    alone = report_of(a)
    has(alone, kernel=a.run("uname -r").strip(),
        tool=shown(a, "--version")["version"],
        module=a.run("cat /sys/module/rdsx/version").strip())
    assert {each["device"] for each in alone["devices"]} == set(models), alone
    for device in alone["devices"]:
        is_sound(device, models[device["device"]])
        for name, value in facts(a, device["device"]).items():
            assert str(device[name]) == value, (name, value, device)

    with listening(b):
        across = report_of(a, b.address, prefix=USER)
        wait_until(lambda: ports_with_tos(b), lambda ports: not ports)
        assert shown(b, "regions") == []
    device, = across["devices"]
    is_sound(device, a.model)
    took_the_models_ways(device, a.model)
    has(device, device=a.rdma_device, local=a.address, remote=b.address)
    has(device["peer"], device=b.rdma_device, kernel=alone["kernel"])
    has_no_key([alone, across])
    assert ports_with_tos(a) == [] and shown(a, "regions") == []


def test_text_over_ipv6_with_a_chosen_tos(a, b):
    peer = b.other_addresses["6"]
    with listening(b, peer):
        status, output = run(a, f"--tos 104 {peer}")
    assert status == 0, output
    matches(output, f"Peer at {peer}", r"  tool: .* kernel: .*",
            f"  device: {a.rdma_device}, .*",
            f"  ok +connection +to {peer}, with TOS 104",
            "  skipped rails +neither address has rails",
            r"\d+ ok, 0 failed, \d+ skipped")
    has_no_key(output[output.index("  ok "):])


def test_own_address_reconnects_from_one_end(a, b):
    """On iWARP, either end can be the first to notice a refusal."""
    crossed = a.counters()["connections_crossed"]
    for _ in range(10):
        report_of(a, f"--from {a.address_on(1 - a.model.is_iwarp)}")
    assert a.counters()["connections_crossed"] == crossed


def test_root_leaves_no_association(a, b):
    text(a, f"rdsx forget {a.alias} || true")
    device = device_in(a, f"--from {a.alias}")
    assert "freed_key" in named(device, "ok"), device
    assert shown(a, f"peers {a.alias}") == []


def test_no_listener_takes_one_line(a, b):
    fails(a, f"rdsx selftest {b.address}",
          f"no selftest listens at {b.address}:{PORT}; "
          f'run "rdsx selftest --listen {b.address}:{PORT}" there')


def test_silent_peer_ends_in_time(a, b):
    with silenced(b):
        began = time.monotonic()
        device = device_in(a, f"--tos 108 {b.address}", status=1, seconds=30)
        assert time.monotonic() - began < 30
    has(check(device, "connection"), problem="cannot_connect")
    assert named(device, "ok") == {"self_connection"}, device


def test_low_memlock_is_a_skip(a, b):
    device = device_in(a, f"--from {a.address}",
                       prefix=f"prlimit --memlock={1 << 20} {NOBODY}")
    is_sound(device, a.model, may_skip={"large_region"})
    assert "ulimit -l" in check(device, "large_region")["detail"], device


def test_no_region_at_all_is_no_pass(a, b):
    device = device_in(a, f"--from {a.address}", status=1,
                       prefix=f"prlimit --memlock=0 {NOBODY}")
    assert "registration" in named(device, "skipped"), device


# Speaks the protocol of tool.rst, as a caller with mistakes would.
CLUMSY_CALLER = f"""
HELLO, LEND, COMPARE, WORD, FREE, BYE = 1, 3, 4, 5, 7, 9
DONE, BAD_REQUEST, BUSY, TOO_LARGE = 0, 1, 2, 4
rds, door = bound(sys.argv[1]), (sys.argv[2], {PORT})

def packet(kind, session=7, flags=0, offset=0, length=0, value=0):
    return struct.pack("<4sI8Q48x", b"RDXC", 1, kind, session, 0, 0, flags,
                       offset, length, value)

def ask(to, kind, **fields):
    rds.sendto(packet(kind, **fields), to)
    assert readable(rds), (kind, fields)
    answer, sender = rds.recvfrom(4096)
    return struct.unpack_from("<Q", answer, 32)[0], sender

for junk in (b"", b"RDXC", bytes(70000), packet(LEND, length=4096),
             packet(HELLO), packet(HELLO, value=256)):
    rds.sendto(junk, door)
outcome, session = ask(door, HELLO, value=112)
assert outcome == DONE
assert ask(door, HELLO, session=8, value=116)[0] == BUSY
for wanted, kind, fields in (
        (BAD_REQUEST, WORD, {{}}), (BAD_REQUEST, FREE, {{}}),
        (BAD_REQUEST, 99, {{}}), (BAD_REQUEST, LEND, {{}}),
        (TOO_LARGE, LEND, dict(length=2**64 - 1)),
        (TOO_LARGE, LEND, dict(length=(5 << 20) + 1)),
        (BAD_REQUEST, LEND, dict(length=1, flags=1 << 40)),
        (DONE, LEND, dict(length=4096)),
        (BAD_REQUEST, WORD, dict(offset=4089)),
        (BAD_REQUEST, COMPARE, dict(offset=8, length=2**64 - 8))):
    assert ask(session, kind, **fields)[0] == wanted, (kind, fields)
rds.sendto(packet(BYE), session)
"""


def test_listener_outlives_bad_requests(a, b):
    with listening(b):
        run_script(a, CLUMSY_CALLER, a.address, b.address)
        wait_until(lambda: ports_with_tos(b), lambda ports: not ports)
        is_sound(device_in(a, b.address), a.model)


# Pings with each TOS until it is told to stop. Any peer event fails it.
NEIGHBOUR = """
import fcntl, signal
SIOCRDSSETTOS = 0x89e0
sockets = []
for tos in map(int, sys.argv[3:]):
    rds = bound(sys.argv[1])
    fcntl.ioctl(rds, SIOCRDSSETTOS, bytes([tos]))
    subscribe(rds, sys.argv[2])
    assert next_event(rds) == "up"
    sockets.append(rds)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("pinging", os.getpid())
while not signal.sigtimedwait([signal.SIGUSR1], 0.05):
    for rds in sockets:
        rds.sendto(b"", (sys.argv[2], 0))
        assert readable(rds), "no pong"
        _, events, _, sender = rds.recvmsg(0, socket.CMSG_SPACE(160))
        assert sender and not events, events
"""


def test_neighbour_is_undisturbed(a, b):
    """It has the default TOS, and the one that the selftest would take."""
    def reconnects():
        return [association(host, tos=tos)["reconnects"]
                for host in (a, b) for tos in (0, 2)]

    with Program(a, NEIGHBOUR, a.address, b.address, 0, 2) as neighbour, \
            listening(b):
        neighbour.word_after("pinging")
        before = reconnects()
        device = device_in(a, b.address)
        has(device, tos=1)
        is_sound(device, a.model)
        assert association(a, tos=1)["reconnects"] >= len(REFUSALS)
        is_sound(device_in(a, f"--from {a.address}"), a.model)
        refused = device_in(a, f"--tos 2 {b.address}", status=1)
        has(check(refused, "connection"), problem="tos_taken")
        assert reconnects() == before
        neighbour.go_on("pinging")
        neighbour.succeeds()


# Has a region that takes events, and the TOS that the selftest would take.
WATCHER = """
import ctypes, fcntl, mmap
SIOCRDSSETTOS, RDSX_SO_REGISTER, RDSX_REGION_EVENTS = 0x89e0, 0x7801, 8
rds = bound(sys.argv[1])
memory, cookie = mmap.mmap(-1, 4096), ctypes.c_uint64()
fcntl.ioctl(rds, SIOCRDSSETTOS, bytes([2]))
rds.setsockopt(SOL_RDS, RDSX_SO_REGISTER, struct.pack(
    "3QI20x", ctypes.addressof(ctypes.c_char.from_buffer(memory)), 4096,
    ctypes.addressof(cookie), RDSX_REGION_EVENTS))
pause("watching")
assert not readable(rds, 0), "an event has come"
"""


def test_neighbours_region_gets_no_event(a, b):
    for host in a, b:
        with Program(host, WATCHER, host.address) as watcher, listening(b):
            watcher.word_after("watching")
            device = device_in(a, b.address)
            has(device, tos=1)
            is_sound(device, a.model, may_skip=REFUSALS)
            assert REFUSALS <= named(device, "skipped"), device
            watcher.go_on("watching")
            watcher.succeeds()


def needs_rails(a):
    if not a.has_rail_link:
        raise Skip("needs a boot with rails")


def test_rails_carry_operations(a, b):
    """On a further rail the kernel refuses, and no Send invalidates."""
    needs_rails(a)
    with railed(a, b), listening(b):
        ping(a, b.address)
        before = [shown(host, "rail list") for host in (a, b)]
        device = device_in(a, b.address)
        assert named(device, "ok") >= CHECKS - REFUSALS - ATOMICS - {
            "write_once", "huge_pages"}, device
        paths = association(a, tos=device["tos"])["paths"]
        assert len(paths) == 2 and all(each["bytes"] for each in paths), paths
        assert [shown(host, "rail list") for host in (a, b)] == before
        has(association(a), reconnects=0)
        report_of(a)


def test_dead_rail_is_named(a, b):
    needs_rails(a)
    with railed(a, b), listening(b), rails.silence(a, rails.SECOND):
        device = device_in(a, b.address, status=1, seconds=90)
    assert named(device, "failed") == {"rails"}, device
    verdict = check(device, "rails")
    has(verdict, problem="path_down")
    assert any(host.address_on(RAIL_LINK) in verdict["seen"]
               for host in (a, b)), verdict


@contextlib.contextmanager
def broken(model, a, b):
    if not a.model.is_lab_rxe or a.model.iommu or a.has_rail_link:
        raise Skip("needs a boot with a model of rxe, and no rails")
    with devices(model, a, b):
        yield


def faults_of(model, a, b):
    """Of a device that talks to itself, and of two across the wire."""
    with broken(model, a, b), listening(b):
        return [device_in(a, arguments, status=1)
                for arguments in (f"--from {a.address}", b.address)]


def names(device, name, problem, quirk):
    verdict = check(device, name)
    has(verdict, status="failed", problem=problem)
    assert verdict["expected"] != verdict["seen"], verdict
    assert quirk in verdict["try"], verdict


def test_swapped_atomics_are_named(a, b):
    model = replace(DEVICES["bnxt_re"], swaps_operands=True)
    for device in faults_of(model, a, b):
        assert named(device, "failed") == ATOMICS, device
        for name in "atomic_add", "atomic_swap":
            names(device, name, "byte_order", "cannot_post_atomics")


def test_idle_invalidation_is_named(a, b):
    model = replace(DEVICES["bnxt_re"], ignores_invalidation=True)
    for device in faults_of(model, a, b):
        assert named(device, "failed") == {"freed_key"}, device
        names(device, "freed_key", "key_alive", "cannot_invalidate")
        has_no_key(device)


def test_tangled_page_list_is_named(a, b):
    for device in faults_of(replace(MLX5, tangled_entry=513), a, b):
        assert named(device, "failed") - {"huge_pages"} == {"large_region"}, (
            device)
        names(device, "large_region", "wrong_data", "max_mr_pages")


def test_misplaced_local_key_is_named(a, b):
    """The habit of hfi1, under a driver that has no quirk for it."""
    model = replace(DEVICES["bnxt_re"], lkey_ignores_iova=True)
    with broken(model, a, b):
        status, output = run(a, f"--from {a.address}")
    assert status == 1, output
    matches(output, "  FAILED +local_region +bad_status",
            " +expected: the Read to succeed", " +seen: .*",
            " +try: the quirk lkey_ignores_iova .*")


def test_device_that_cannot_reach_itself_is_named(a, b):
    with broken(NO_SELF_LINK, a, b):
        report = report_of(a, status=1)
        first = only(report["devices"], device=a.rdma_device)
        second = only(report["devices"], local=a.address_on(1))
        is_sound(second, a.model.second)
        chosen = device_in(a, f"--from {a.address}", status=1)
    for device in first, chosen:
        has(check(device, "device"), problem="unusable_device",
            seen="unusable: it cannot connect to its own address")
