# SPDX-License-Identifier: GPL-2.0-only
"""Two guests, joined by two links. Each link has its own kind of device."""

import argparse
import contextlib
import shlex
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

import build
import kernel
import leaks
import lines_run
from guest import BOOT_TIMEOUT, LINKS, Guest
from host import LabError

DEVICES = ("rxe", "bounce", "siw")
# Leaves room for RoCE's headers around 4096 bytes.
MTU = 4200


def add_device_option(parser: argparse.ArgumentParser,
                      default: str | None) -> None:
    parser.add_argument("--device", default=default, choices=DEVICES,
                        type=lambda text: text.strip().lower())


def link_types(device: str) -> tuple[str, str]:
    return ("siw", "rxe") if device == "siw" else ("rxe", "siw")


def impairment(how: str) -> str:
    """The command that changes what becomes of the packets that a guest sends.

    The qdisc stays from boot on, and has room for any backlog: a packet that
    is refused, as during a swap of qdiscs, kills rxe's management QP for good.
    """
    return f"tc qdisc replace dev eth0 root netem limit 100000 {how}"


def driver_script(linux: kernel.Kernel, device: str, force_mr: bool) -> str:
    modprobe = shlex.join(linux.modprobe)
    rxe = (f"insmod {shlex.quote(str(build.bounce_rxe(linux)))}"
           if device == "bounce" else f"{modprobe} rdma_rxe")
    return f"""
        {modprobe} ib_core force_mr={int(force_mr)}
        {modprobe} -a rdma_ucm sch_netem udp_tunnel ip6_udp_tunnel
        # What the drivers need for checksums differs between kernels.
        {modprobe} -qa crc32_generic crc32c_generic libcrc32c || true
        {rxe}
        insmod {shlex.quote(str(build.siw(linux)))}"""


def network_script(guest: Guest, device: str, netem: bool) -> str:
    lines = ["ip link set lo up",
             "echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore",
             "echo 0 > /proc/sys/net/ipv6/conf/eth0/accept_dad"]
    if netem:
        lines.append(impairment(""))
    for link, kind in enumerate(link_types(device)):
        lines += [f"ip link set eth{link} mtu {MTU} up",
                  f"ip address add {guest.address_on(link)}/16 dev eth{link}",
                  f"rdma link add {kind}0 type {kind} netdev eth{link}"]
    lines += [f"ip address add {guest.alias}/16 dev eth0",
              f"ip address add {guest.other_addresses['6']}/64 dev eth0"]
    return "\n".join(lines)


def consoles(guests: tuple[Guest, Guest]) -> str:
    return "".join(f"\n--- console of guest {guest.name} ---\n"
                   + guest.console.read_text(errors="replace")
                   for guest in guests)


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
         netem: bool = True) -> Iterator[tuple[Guest, Guest]]:
    """Build all that is needed, and boot. No RDS module is loaded yet."""
    linux = kernel.prepare()
    module = build.module(linux)
    build.tools()
    drivers = driver_script(linux, device, force_mr)
    arguments = "swiotlb=131072,force" if device == "bounce" else ""
    if linux.is_debug:
        # A known report must not use up the only one.
        arguments += " kasan_multi_shot"
        drivers += "\necho 1 > /sys/kernel/debug/dma-api/all_errors"

    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(
            tempfile.TemporaryDirectory(prefix="rdsx-lab-")))
        initramfs = build.initramfs(linux, scratch)
        links = [socket.socketpair() for _ in range(LINKS)]
        guests = Guest("a", 0, scratch), Guest("b", 1, scratch)
        for guest in guests:
            ends = [stack.enter_context(link[guest.index]) for link in links]
            guest.partner = guests[1 - guest.index]
            guest.module_file = str(module)
            guest.rdma_device = f"{link_types(device)[0]}0"
            guest.loaded = "none"
            guest.mainline_leaks = linux.name == "newest"
            guest.launch(linux, initramfs, cpus, arguments, ends)
            stack.callback(guest.stop)
        set_up(guests, [f"{drivers}\n{network_script(guest, device, netem)}"
                        for guest in guests])
        for guest in guests:
            guest.holdings_at_boot = leaks.holdings(guest)
        yield guests
        for guest in guests:
            if linux.is_debug and not guest.gone:
                lines_run.collect(guest)
