# SPDX-License-Identifier: GPL-2.0-only
"""Two guests, joined by two links. Each link has its own kind of device.

A boot with rails has a third link, with a device of the same kind as the
first.
"""

import argparse
import contextlib
import os
import shlex
import socket
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import build
import drivers
import kernel
import leaks
import lines_run
from guest import BOOT_TIMEOUT, Guest, accelerator
from host import LabError, on_each
from models import DEVICES, MASKED_ATOMICS, RAIL_LINK, Model

# Leaves room for RoCE's headers around 4096 bytes.
MTU = 4200


def add_device_option(parser: argparse.ArgumentParser,
                      default: str | None,
                      choices: Sequence[str] = tuple(DEVICES)) -> None:
    parser.add_argument("--device", default=default, choices=choices,
                        type=lambda text: text.strip().lower())


def model_for(linux: kernel.Kernel, device: str) -> Model:
    """drivers.py has fewer edits for the rxe of 5.10 and 6.1."""
    model = DEVICES[device]
    if linux.is_old and model.iommu:
        raise LabError("the device iommu needs a KERNEL later than 6.1")
    if linux.is_old and model.has_masked_atomics:
        return replace(model, atomics=1, refused_opcodes=MASKED_ATOMICS)
    return model


def impairment(how: str, link: int = 0) -> str:
    """The command that changes what becomes of the packets that a guest sends.

    The qdisc stays from boot on, and has room for any backlog: a packet that
    is refused, as during a swap of qdiscs, kills rxe's management QP for good.
    It forgets a loss or delay that is not named again, but would keep a rate.
    """
    return (f"tc qdisc replace dev eth{link} root netem limit 100000 "
            f"rate 0bit {how}")


def driver_script(linux: kernel.Kernel, model: Model, force_mr: bool) -> str:
    modprobe = shlex.join(build.modprobe(linux))
    ours = shlex.quote(str(drivers.folder(linux)))
    if model.is_lab_rxe:
        rxe = f"insmod {ours}/rdma_rxe.ko"
    elif drivers.is_5_10(linux) and "STOCK_RXE" not in os.environ:
        rxe = f"insmod {shlex.quote(str(drivers.mended_rxe(linux)))}"
    else:
        rxe = f"{modprobe} rdma_rxe"
    return f"""
        {modprobe} ib_core force_mr={int(force_mr)}
        {modprobe} -a rdma_ucm sch_netem udp_tunnel ip6_udp_tunnel
        # What the drivers need for checksums differs between kernels.
        {modprobe} -qa crc32_generic crc32c_generic libcrc32c || true
        insmod {ours}/rdma_model.ko
        insmod {ours}/siw.ko
        {rxe}"""


def device_script(model: Model) -> str:
    return f"{model.add_command(0)}\n{model.second.add_command(1)}"


def network_script(guest: Guest, netem: bool) -> str:
    steps = ["link set lo up"]
    for link in range(RAIL_LINK):
        steps += [f"link set eth{link} mtu {MTU} up",
                  f"address add {guest.address_on(link)}/16 dev eth{link}"]
    steps += [f"address add {guest.alias}/16 dev eth0",
              f"address add {guest.other_addresses['6']}/64 dev eth0"]
    return f"""
        echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore
        echo 0 > /proc/sys/net/ipv6/conf/eth0/accept_dad
        {impairment("") if netem else ""}
        printf '%s\\n' {shlex.join(steps)} | ip -batch -
        {device_script(guest.model)}
        {rail_script(guest, netem) if guest.has_rail_link else ""}"""


def rail_script(guest: Guest, netem: bool) -> str:
    netdev = f"eth{RAIL_LINK}"
    steps = [f"link set {netdev} mtu {MTU} up",
             f"address add {guest.address_on(RAIL_LINK)}/16 dev {netdev}",
             f"address add {guest.address6_on(RAIL_LINK)}/64 dev {netdev}"]
    return f"""
        echo 0 > /proc/sys/net/ipv6/conf/{netdev}/accept_dad
        {impairment("", RAIL_LINK) if netem else ""}
        printf '%s\\n' {shlex.join(steps)} | ip -batch -
        {guest.model.add_command(RAIL_LINK)}"""


def replace_devices(guest: Guest, model: Model) -> None:
    """On a guest that was booted with a model of rxe."""
    old, guest.model = guest.model, model
    guest.run(f"""set -e
        rdma link delete {old.device_name(0)}
        rdma link delete {old.second.device_name(1)}
        {device_script(model)}""")


def consoles(guests: tuple[Guest, Guest]) -> str:
    return "".join(f"\n--- console of guest {guest.name} ---\n"
                   + guest.console.read_text(errors="replace")
                   for guest in guests)


def blocked_tasks(guest: Guest) -> str:
    try:
        return guest.run("""
            for task in /proc/[0-9]*; do
                read -r _ name state _ < $task/stat
                [ "$state" = D ] && echo "blocked: $name" && cat $task/stack
            done; true""", timeout=20)
    except LabError as error:
        return str(error)


def set_up(guests: tuple[Guest, Guest], scripts: list[str]) -> None:
    jobs = [guest.start(f"set -e\n{script}")
            for guest, script in zip(guests, scripts)]
    try:
        for job in jobs:
            status, output = job.wait(BOOT_TIMEOUT)
            if status:
                raise LabError(output)
    except LabError as error:
        raise LabError(f"the guests did not come up: {error}"
                       + consoles(guests))


@contextlib.contextmanager
def boot(device: str = "rxe", cpus: int = 1, force_mr: bool = False,
         netem: bool = True, processor: Sequence[str] = (),
         arguments: str = "", rails: bool = False,
         single_port: bool = False) -> Iterator[tuple[Guest, Guest]]:
    """Build all that is needed, and boot. No RDS module is loaded yet.

    With rails there is a third link, which rails.py works on. With
    single_port as well, both rails of guest a lead to the eth0 of guest b.
    """
    linux = kernel.prepare()
    model = model_for(linux, device)
    if rails and model.iommu:
        raise LabError("the device iommu cannot have rails: its model knows "
                       "only one IOMMU domain")
    module = build.module(linux)
    build.tools()
    script = driver_script(linux, model, force_mr)
    arguments += {
        "bounce": " swiotlb=131072,force",
        "iommu": " intel_iommu=on iommu.strict=1"}.get(model.name, "")
    if linux.is_debug:
        # A known report must not use up the only one.
        arguments += " kasan_multi_shot"
        # It reads the clock at every lock. The sysctl turns it back on.
        arguments += " lockdep.lock_stat=0"
        script += "\necho 1 > /sys/kernel/debug/dma-api/all_errors"

    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(
            tempfile.TemporaryDirectory(prefix="rdsx-lab-")))
        initramfs = build.initramfs(linux, scratch)
        links = [socket.socketpair() for _ in range(3 if rails else 2)]
        guests = Guest("a", 0, scratch, model), Guest("b", 1, scratch, model)
        for guest in guests:
            ends = [stack.enter_context(link[guest.index]) for link in links]
            guest.partner = guests[1 - guest.index]
            guest.module_file = str(module)
            guest.loaded = "none"
            guest.has_hub = rails and single_port and guest.name == "b"
            guest.has_rail_link = rails and not guest.has_hub
            guest.mainline_leaks = linux.name == "newest"
            guest.launch(linux, initramfs, cpus, arguments, ends,
                         processor or accelerator())
            stack.callback(guest.stop)
        set_up(guests, [f"{script}\n{network_script(guest, netem)}"
                        for guest in guests])
        for guest, held in zip(guests, on_each(guests, leaks.holdings)):
            guest.holdings_at_boot = held
        yield guests
        if linux.is_debug:
            on_each([guest for guest in guests if not guest.gone],
                    lines_run.collect)
