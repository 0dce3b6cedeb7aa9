# SPDX-License-Identifier: GPL-2.0-only
"""The habits of single drivers, each on a model that has just that habit."""

import contextlib
from dataclasses import replace

import lab
import oracle_peer_cases
import suite
from cli import diagnose, has, healthy, text
from host import on_each, use_modules
from models import (DEVICES, IRDMA, IWARP, KIB, LOCAL_INV, MASKED_ATOMICS, MIB,
                    MLX5, Model)
from support import (DEBUGFS, Program, add_device, facts, holds_soon, ping,
                     run_script, table)

NO_IPV6 = replace(IWARP, refuses_ipv6=True)
ERDMA = replace(NO_IPV6, name="erdma", recv_sges=1)
HFI1 = Model("hfi1", lazy_invalidation=True, lkey_ignores_iova=True)
HNS = Model("hns", refused_opcodes=LOCAL_INV | MASKED_ATOMICS,
            refuses_high_sl=True)
PVRDMA = Model("vmw_pvrdma", atomics=2, refuses_shared=True)
QEDR = Model("qedr", pages=16384, sound_pages=8192, no_last_wqe=True)
NO_SELF_LINK = replace(IWARP, name="awkward", refuses_self=True)
# The guests' pages are 4 KiB, so it is the device's that have to be smaller.
SMALL_PAGES = KIB | 2 * MIB


@contextlib.contextmanager
def devices(model, *hosts):
    """They come under whatever module is loaded, and go without it."""
    before = hosts[0].model
    on_each(hosts, lambda host: lab.replace_devices(host, model))
    try:
        yield
    finally:
        use_modules(hosts, ("none", "none"))
        on_each(hosts, lambda host: lab.replace_devices(host, before))


def passes(a, b, program, *tests):
    for result in suite.run_program(a, b, suite.Setup("mlx5"), program,
                                    list(tests)):
        assert not result.failed and result.skipped is None, result.log


def growth(host, counter, action):
    before = host.counters()[counter]
    action()
    return host.counters()[counter] - before


def test_adapter_recycles_an_ordinary_region(a, b):
    assert growth(b, "deregistrations",
                  lambda: passes(a, b, "ownership", "free_mr_kills")) == 0


def test_few_segments_still_fill_oracles_fragments(a, b):
    with devices(DEVICES["bnxt_re"], a), devices(DEVICES["rxe"], b):
        oracle_peer_cases.passes(a, b, "zero_copy")


def test_atomic_right_is_withheld(a, b):
    """This model fails a registration that asks for it."""
    with devices(replace(MLX5, refuses_atomic_right=True), a, b):
        passes(a, b, "rdma", "unaligned")


def test_adapter_with_atomics_asks_one_without(a, b):
    with devices(DEVICES["mlx4"], a):
        assert growth(b, "atomics_served", lambda: passes(
            a, b, "atomic", "compare_and_swap", "masked_operations")) == 5
        assert a.counters()["atomic_requests"] == 0
        b.use("none")


def test_masks_go_only_to_an_adapter_that_has_them(a, b):
    with devices(DEVICES["mlx4"], a), devices(DEVICES["bnxt_re"], b):
        assert growth(b, "atomics_served", lambda: passes(
            a, b, "atomic", "compare_and_swap", "masked_operations")) == 3


def test_huge_pages_take_few_keys(a, b):
    """One for the cookie, one for the huge pages, one for the small last."""
    with devices(DEVICES["mlx4"], a, b):
        assert growth(b, "local_invalidations", lambda: passes(
            a, b, "large", "sync_costs_what_was_touched")) == 3


def test_device_pages_smaller_than_the_kernels(a, b):
    with devices(replace(IRDMA, page_sizes=SMALL_PAGES), a, b):
        passes(a, b, "rdma", "aligned", "unaligned", "offsets_in_region")
        passes(a, b, "ownership", "largest_region_is_sound",
               "region_covers_its_bytes_only")
        has(facts(a), max_region_pages="128")


def is_refused(a, reason):
    """On a's first link. The second one still works."""
    finding = diagnose(a, f"rdsx doctor --from {a.address}", "unusable_device")
    has(finding, detail=f"{a.rdma_device} of eth0 is unusable: {reason}")
    has(facts(a), state=f"unusable: {reason}")
    healthy(a, f"--from {a.address_on(1)} {a.address_on(1)}")


def test_iwarp_without_the_kernels_pages_is_refused(a, b):
    with devices(replace(DEVICES["irdma_iwarp"], page_sizes=SMALL_PAGES), a):
        is_refused(a, "it cannot register pages of this kernel's size")


def test_erdma_is_refused(a, b):
    with devices(ERDMA, a):
        is_refused(a, "fewer than two segments in a request")


def test_iwarp_without_a_self_connection_is_refused(a, b):
    with devices(NO_SELF_LINK, a):
        is_refused(a, "it cannot connect to its own address")


def test_binds_share_a_failing_self_connection(a, b):
    """Or each would sit out the time-outs of all those before it."""
    def attempts():
        return int(a.run("cat /sys/module/rdma_model/parameters/self_calls"))

    with devices(NO_SELF_LINK, a):
        before = attempts()
        run_script(a, """
import errno
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(16) as pool:
    for bind in [pool.submit(bound, sys.argv[1]) for _ in range(16)]:
        assert bind.exception().errno == errno.EADDRNOTAVAIL""", a.address)
        assert 0 < attempts() - before < 8


def test_link_that_is_down_does_not_condemn_a_device(a, b):
    with devices(NO_SELF_LINK, a):
        a.run("""set -e
            echo 1 > /proc/sys/net/ipv6/conf/eth0/keep_addr_on_down
            ip link set eth0 down""")
        try:
            run_script(a, "bound(sys.argv[1])", a.address)
            has(facts(a), state="usable")
        finally:
            a.run("ip link set eth0 up")


def test_signal_does_not_condemn_a_device(a, b):
    """The first bind makes siw connect, which a pending signal interrupts."""
    with devices(IWARP, a):
        run_script(a, """
import signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
bound(sys.argv[1])
# A signal that is discarded would not start the timer again.
signal.pause()
signal.setitimer(signal.ITIMER_REAL, 0)""", a.address)
        has(facts(a), state="usable")


def test_unload_meets_a_failing_attempt(a, b):
    """Refusals arrive while rmmod waits for one association after another."""
    b.use("none")
    with devices(IWARP, a):
        b.run(lab.impairment("delay 900ms"))
        try:
            for _ in range(5):
                a.use("rdsx")
                run_script(a, """
import fcntl
for tos in range(40):
    rds = bound(sys.argv[1])
    fcntl.ioctl(rds, 0x89e0, bytes([tos]))  # SIOCRDSSETTOS
    rds.sendto(b"", (sys.argv[2], 0))
    time.sleep(0.01)""", a.address, b.address)
                a.use("none")
                assert "cm_id 0" in a.run("rdma resource show iwarp_0")
        finally:
            b.run(lab.impairment(""))


def test_hfi1_release_waits_for_a_write(a, b):
    with devices(HFI1, a, b):
        passes(a, b, "ownership", "release_outlasts_a_running_write")


def test_hfi1_takes_a_local_region(a, b):
    with devices(HFI1, a, b):
        passes(a, b, "dma_sync", "local_region")


def test_qedr_largest_region(a, b):
    with devices(QEDR, a, b):
        passes(a, b, "ownership", "largest_region_is_sound")
        has(facts(a), max_region_pages="8192")


def test_qedr_wears_out_no_pool(a, b):
    """Another association shows what a teardown has done to its pool."""
    with devices(QEDR, a, b):
        ping(a, b.address)
        ping(a, b.alias)
        a.run(f"echo {b.address} > {DEBUGFS}/reset")
        pools = table(a, "pools")
        assert pools and all(pool["losses"] == "0" for pool in pools), pools


def test_shared_queue_is_refused(a, b):
    with devices(PVRDMA, a, b):
        has(facts(a), recv_queue="own")
        ping(a, b.address)


def test_masked_atomics_that_cannot_be_posted(a, b):
    for model in (PVRDMA, Model("ionic", atomics=2),
                  replace(IRDMA, atomics=2, refused_opcodes=MASKED_ATOMICS)):
        with devices(replace(model, refuses_shared=False), a, b):
            use_modules((a, b), ("rdsx", "rdsx"))
            passes(a, b, "atomic", "fetch_and_add", "masked_operations")


def test_hns_releases_without_invalidating(a, b):
    with devices(HNS, a, b):
        passes(a, b, "ownership", "free_mr_kills", "close_kills")


def test_ocrdma_takes_no_regions(a, b):
    with devices(Model("ocrdma"), a, b):
        has(facts(a), max_region_pages="0", max_region_bytes="0")
        ping(a, b.address)


def serves_what_it_can(a, b):
    """The model has the first link, and rxe the second."""
    ping(a, b.address)
    second = f"fe80::5054:ff:fe00:10{1 + b.index}%eth1"
    text(a, f"rdsx ping -c 1 -t 30 {second}")
    finding = diagnose(a, f"rdsx doctor --from {a.other_addresses['6']}",
                       "cannot_bind")
    assert "has no IPv6" in finding["detail"], finding


def test_ipv6_is_refused_by_a_device_that_comes_later(a, b):
    with devices(NO_IPV6, a, b):
        serves_what_it_can(a, b)


def test_ipv6_is_refused_by_a_device_that_is_there(a, b):
    use_modules((a, b), ("none", "none"))
    with devices(NO_IPV6, a, b):
        use_modules((a, b), ("rdsx", "rdsx"))
        serves_what_it_can(a, b)


def test_ipv6_listeners_follow_addresses_and_devices(a, b):
    """b has no socket. Its second link checks a new address for duplicates."""
    def listens(address, device=""):
        return ("rdma resource show cm_id | "
                f"grep -q '{device}.*LISTEN.*{address}]*:'")

    try:
        for link, device in (1, "siw0"), (0, b.rdma_device):
            # Added at its new place before it goes from the old one.
            for host in a, b:
                address = f"fd78::{1 + host.index}/64"
                check = "" if host is b else "nodad"
                host.run(f"ip address add {address} dev eth{link} {check}")
                if not link:
                    host.run(f"ip address delete {address} dev eth1")
            assert holds_soon(b, listens("fd78::2", device))
            text(a, "rdsx reset fd78::2; rdsx ping -c 1 -t 30 fd78::2")
    finally:
        for host in a, b:
            host.run("ip address flush to fd78::/64")
    assert holds_soon(b, f"! {listens('fd78::2')}")

    b.run(f"rdma link delete {b.rdma_device}")
    add_device(b)
    assert holds_soon(b, listens(b.other_addresses["6"]))
    text(a, f"rdsx ping -c 1 -t 30 {b.other_addresses['6']}")


def test_devices_go_under_their_listeners(a, b):
    """A worker destroys those ids while the CM waits for them."""
    def replace_often(host):
        for _ in range(15):
            lab.replace_devices(host, host.model)

    on_each((a, b), replace_often)
    ping(a, b.address)


# Prints the TOS of the packets that carry a ping and its answer.
MARKED_PING = """
import fcntl
SIOCRDSSETTOS, ETH_P_ALL, ROCE_PORT, RC_SEND_ONLY = 0x89e0, 3, 4791, 4
tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
tap.bind(("eth0", ETH_P_ALL))
rds = bound(sys.argv[1])
fcntl.ioctl(rds, SIOCRDSSETTOS, bytes([int(sys.argv[3])]))
rds.sendto(b"", (sys.argv[2], 0))
receive(rds)
while select.select([tap], [], [], 0)[0]:
    packet = tap.recv(64)
    if packet[0] == 0x45 and packet[22:24] == ROCE_PORT.to_bytes(2, "big") \\
            and packet[28] == RC_SEND_ONLY:
        print(socket.inet_ntoa(packet[12:16]), packet[1] & 0xfc)
"""


def marks(a, b, tos):
    with Program(a, MARKED_PING, a.address, b.address, tos) as program:
        program.succeeds()
        return set(program.lines())


def test_tos_0_is_the_administrators(a, b):
    use_modules((a, b), ("none", "none"))
    folder = f"/sys/kernel/config/rdma_cm/{a.rdma_device}"
    a.run(f"""set -e; mount -t configfs none /sys/kernel/config
        mkdir {folder}; echo 104 > {folder}/ports/1/default_roce_tos""")
    try:
        use_modules((a, b), ("rdsx", "rdsx"))
        assert marks(a, b, 0) == {f"{a.address} 104", f"{b.address} 104"}
        assert marks(a, b, 32) == {f"{a.address} 32", f"{b.address} 32"}
    finally:
        a.run(f"""echo 0 > {folder}/ports/1/default_roce_tos
            rmdir {folder}; umount /sys/kernel/config""")


def test_tos_leaves_the_priority_to_the_cm(a, b):
    with devices(HNS, a, b):
        assert marks(a, b, 104) == {f"{a.address} 104", f"{b.address} 104"}
