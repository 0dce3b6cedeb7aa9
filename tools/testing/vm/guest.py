# SPDX-License-Identifier: GPL-2.0-only
"""One QEMU guest. Its commands go to agent.py on a virtio serial port."""

import contextlib
import functools
import itertools
import json
import os
import re
import shlex
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import build
import reports
from host import Host, Job, LabError
from kernel import Kernel
from models import RAIL_LINK, Model

BOOT_TIMEOUT = 180
MEMORY_MIB = 1536
# The checkers take about so much of it.
DEBUG_MIB = 1024
# About right for 3 GHz. Each guest would take 2 s to measure it.
LOOPS_PER_JIFFY = 12000000
# For the kernel to print a report to its end.
REPORT_SECONDS = 2
MONITOR_TIMEOUT = 60


@functools.cache
def accelerator() -> list[str]:
    """A /dev/kvm without the CPU's extensions cannot boot a stock kernel."""
    if os.path.exists("/dev/kvm") and re.search(
            r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        if os.access("/dev/kvm", os.R_OK | os.W_OK):
            return ["-accel", "kvm", "-cpu", "host"]
        print("# Emulating the guests: join the group kvm to speed them up.")
    # QEMU 7.2's cmpxchg16b can fill EFLAGS with garbage: a double fault.
    return ["-accel", "tcg", "-cpu", "qemu64,-cx16"]


class GuestJob(Job):
    def __init__(self, guest: "Guest", number: int, command: str) -> None:
        self.guest = guest
        self.number = number
        self.command = command

    def status(self, timeout: float) -> int | None:
        """None if it has not ended by then."""
        guest = self.guest
        with guest.news:
            guest.news.wait_for(
                lambda: self.number in guest.statuses or guest.gone, timeout)
            return guest.statuses.get(self.number)

    def output(self) -> str:
        path = self.guest.share / f"{self.number}.out"
        return path.read_text(errors="replace") if path.exists() else ""

    def wait(self, timeout: float) -> tuple[int, str]:
        status = self.status(timeout)
        if status is None:
            why = ("a guest has died" if self.guest.gone
                   else f"no end after {timeout:g} s")
            raise LabError(f"{self.guest.name}: {self.command}: {why}\n"
                           f"{self.output()}".rstrip())
        return status, self.output()

    def kill(self) -> None:
        if not self.guest.gone and self.status(0) is None:
            self.guest.tell(f"kill {self.number}")
            self.status(10)


class Guest(Host):
    def __init__(self, name: str, index: int, scratch: Path,
                 model: Model) -> None:
        self.name = name
        self.model = model
        self.index = index
        self.address = self.address_on(0)
        self.scratch = scratch
        self.share = scratch / name
        self.console = scratch / f"{name}.console"
        self.terminal = scratch / f"{name}.terminal"
        self.console_read = 0
        self.numbers = itertools.count()
        self.statuses: dict[int, int] = {}
        self.news = threading.Condition()
        self.gone = False
        self.partner = self
        self.holdings_at_boot = ""
        self.has_rail_link = False
        # Then the rail's link ends at its eth0 too, as through a switch.
        self.has_hub = False
        self.monitor_lock = threading.Lock()

    @property
    def rdma_device(self) -> str:
        return self.model.device_name(0)

    def address_on(self, link: int) -> str:
        return f"10.{77 + link}.0.{1 + self.index}"

    def address6_on(self, link: int) -> str:
        """Link 1 has none."""
        return f"fd{77 + link}::{1 + self.index}"

    @property
    def other_addresses(self) -> dict[str, str]:
        """Of the first link, by the suffix that the tests know them by."""
        return {"6": self.address6_on(0),
                "_LL": f"fe80::5054:ff:fe00:{1 + self.index}"}

    @property
    def alias(self) -> str:
        return f"10.77.0.{11 + self.index}"

    def devices(self, kernel: Kernel, links: list[socket.socket],
                port: int, monitor: int) -> list[str]:
        # Keeps virtio_net off the page pool, with which rxe can deadlock.
        extra = ",mrg_rxbuf=off" if kernel.name == "newest" else ""
        options = []
        if self.model.iommu:
            # Without iommu_platform the NIC's own packets go past it, so all
            # that is mapped in the NIC's domain is for rxe.
            options += ["-device", "intel-iommu"]
            extra += ",disable-legacy=on"
        options += [
            "-serial", f"file:{self.console}",
            "-serial", f"unix:{self.terminal},server=on,wait=off",
            "-chardev", f"socket,id=lab,fd={port}",
            "-chardev", f"socket,id=monitor,fd={monitor}",
            "-mon", "chardev=monitor,mode=control",
            "-device", "virtio-serial-pci",
            "-device", "virtserialport,chardev=lab",
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,"
                       "readonly=on,multidevs=remap",
            "-virtfs", f"local,path={self.share},mount_tag=share,"
                       "security_model=none",
        ]
        for number, link in enumerate(links):
            netdev = f"link{number}"
            options += ["-netdev", f"stream,id={netdev},server=off,"
                                   f"addr.type=fd,addr.str={link.fileno()}"]
            if self.has_hub and number in (0, RAIL_LINK):
                options += ["-netdev", f"hubport,id=hub{number},hubid=0,"
                                       f"netdev={netdev}"]
                if number == RAIL_LINK:
                    continue
                netdev = "uplink"
                options += ["-netdev", f"hubport,id={netdev},hubid=0"]
            options += [
                "-device", f"virtio-net-pci,netdev={netdev},romfile=,"
                           f"id=eth{number},"
                           f"mac=52:54:00:00:0{number}:0{1 + self.index},"
                           f"host_mtu=9000{extra}",
            ]
        return options

    def launch(self, kernel: Kernel, initramfs: Path, cpus: int,
               arguments: str, links: list[socket.socket],
               processor: Sequence[str]) -> None:
        """Start QEMU. Its only networks are the unix sockets in links."""
        self.share.mkdir()
        self.console.touch()
        self.modprobe = shlex.join(build.modprobe(kernel))
        self.port, far = socket.socketpair()
        self.monitor, far_monitor = socket.socketpair()
        self.monitor.settimeout(MONITOR_TIMEOUT)
        self.monitor_lines = self.monitor.makefile()
        self.monitor_is_ready = False
        memory = MEMORY_MIB + (DEBUG_MIB if kernel.is_debug else 0)
        with far, far_monitor, self.console.open("a") as errors:
            self.qemu = subprocess.Popen(
                ["qemu-system-x86_64", *processor, "-M", "q35",
                 "-smp", str(cpus), "-m", str(memory), "-nodefaults",
                 "-display", "none", "-no-reboot", "-kernel", kernel.image,
                 "-initrd", initramfs, "-append",
                 "console=ttyS0 loglevel=5 panic=-1 mitigations=off "
                 "no_timer_check tsc=reliable cryptomgr.notests maxcpus=1 "
                 # Emulation translates a program anew at each new address.
                 f"norandmaps lpj={LOOPS_PER_JIFFY} {arguments}",
                 *self.devices(kernel, links, far.fileno(),
                               far_monitor.fileno())],
                stdin=subprocess.DEVNULL, stdout=errors, stderr=errors,
                pass_fds=[end.fileno() for end in (far, far_monitor, *links)])
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        try:
            for line in self.port.makefile():
                number, status = map(int, line.split())
                with self.news:
                    self.statuses[number] = status
                    self.news.notify_all()
        except ConnectionError:
            pass
        # Nobody should wait for the other one's jobs to time out.
        for guest in self, self.partner:
            with guest.news:
                guest.gone = True
                guest.news.notify_all()

    def tell(self, line: str) -> None:
        try:
            self.port.sendall(f"{line}\n".encode())
        except ConnectionError:
            raise LabError(f"{self.name}: the guest has died")

    def ask_qemu(self, command: str, **arguments: object) -> None:
        """The caller holds monitor_lock. Greetings and events are skipped."""
        request = {"execute": command, "arguments": arguments}
        try:
            self.monitor.sendall(f"{json.dumps(request)}\n".encode())
            for answer in map(json.loads, self.monitor_lines):
                if "error" in answer:
                    raise LabError(f"{self.name}: {command}: {answer}")
                if "return" in answer:
                    return
        except OSError as error:
            raise LabError(f"{self.name}: {command}: {error}")
        raise LabError(f"{self.name}: the guest has died")

    def tell_qemu(self, command: str, **arguments: object) -> None:
        with self.monitor_lock:
            if not self.monitor_is_ready:
                self.ask_qemu("qmp_capabilities")
                self.monitor_is_ready = True
            self.ask_qemu(command, **arguments)

    def set_carrier(self, link: int, present: bool) -> None:
        """Without a carrier the NIC neither sends nor receives."""
        self.tell_qemu("set_link", name=f"eth{link}", up=present)

    @contextlib.contextmanager
    def capture(self, link: int, pcap: Path) -> Iterator[None]:
        """Write the link's packets, in both directions, to a file here."""
        name = f"capture{link}"
        self.tell_qemu("object-add", id=name, netdev=f"link{link}",
                       file=str(pcap), **{"qom-type": "filter-dump"})
        try:
            yield
        finally:
            self.tell_qemu("object-del", id=name)

    def start(self, command: str) -> GuestJob:
        number = next(self.numbers)
        (self.share / f"{number}.sh").write_text(command,
                                                 errors="surrogateescape")
        self.tell(f"start {number}")
        return GuestJob(self, number, command)

    def unexplained(self, complaints: list[str]) -> str:
        unknown = ""
        for report in filter(reports.is_trouble, complaints):
            if owner := reports.owner(report):
                print(f"# {self.name}: a known report of {owner}")
            else:
                unknown += report
        return unknown

    def new_trouble(self) -> str:
        """What the console has said since last time, if any of it is bad."""
        text = self.console.read_text(errors="replace")
        # Half a report would not be recognised.
        if reports.is_trouble(text[self.console_read:]):
            time.sleep(REPORT_SECONDS)
            text = self.console.read_text(errors="replace")
        news, self.console_read = text[self.console_read:], len(text)
        return news if self.unexplained(reports.split(news)) else ""

    def stop(self) -> None:
        self.qemu.kill()
        self.qemu.wait()
        self.monitor_lines.close()
        self.monitor.close()
