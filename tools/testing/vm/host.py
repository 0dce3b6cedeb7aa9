# SPDX-License-Identifier: GPL-2.0-only
"""A machine that runs commands: a guest of the lab, or a real host."""

import abc
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

TREE = Path(__file__).resolve().parents[3]
MAINLINE_MODULES = "rds_rdma rds"


class LabError(Exception):
    """Something that the user is told, without a traceback."""


class Skip(Exception):
    """Ends a test that cannot run here, with the reason."""


def run_main(name: str, main: Callable[[], int | None]) -> None:
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"{name}: {error}")


class Job(abc.ABC):
    """A command that runs in the background."""

    @abc.abstractmethod
    def wait(self, timeout: float) -> tuple[int, str]:
        """Return its exit status and output, or raise LabError."""

    @abc.abstractmethod
    def kill(self) -> None:
        """End it and its children, unless it has ended."""

    def wait_or_kill(self, timeout: float) -> tuple[int, str]:
        try:
            return self.wait(timeout)
        except LabError:
            self.kill()
            raise


class Host(abc.ABC):
    name: str
    address: str
    tree = str(TREE)
    module_file = f"{TREE}/net/rdsx/rdsx.ko"
    release_file = ""  # the last release's module
    modprobe = "modprobe"
    loaded: str | None = None
    # Its rmmod leaves a connection behind, which crashes the kernel later.
    mainline_leaks = False

    @property
    @abc.abstractmethod
    def rdma_device(self) -> str:
        """The name of the one that has the address."""

    @abc.abstractmethod
    def start(self, command: str) -> Job:
        """Start a shell command as root."""

    def run(self, command: str, timeout: float = 60) -> str:
        status, output = self.start(command).wait_or_kill(timeout)
        if status:
            raise LabError(f"{self.name}: {command}: exit {status}: "
                           f"{output.strip()}")
        return output

    def use(self, module: str) -> None:
        """Have "rdsx", "release", "mainline" or "none" hold AF_RDS."""
        if module == self.loaded:
            return
        load = {
            "rdsx": f"insmod {shlex.quote(self.module_file)}",
            "release": f"insmod {shlex.quote(self.release_file)}",
            "mainline": f"{self.modprobe} rds_rdma",
            "none": "true",
        }[module]
        self.loaded = None
        # A killed program takes a moment to close its sockets.
        self.run(f"""
            for module in rdsx {MAINLINE_MODULES}; do
                [ -d /sys/module/$module ] || continue
                while read -r users < /sys/module/$module/refcnt &&
                      [ "$users" != 0 ]; do sleep 0.02; done
                rmmod $module || exit
            done
            {load}""")
        self.loaded = module

    @property
    def is_stuck_with_mainline(self) -> bool:
        return self.mainline_leaks and self.loaded == "mainline"

    def counters(self) -> dict[str, int]:
        text = self.run("cat /sys/kernel/debug/rdsx/counters")
        return {name: int(value)
                for name, value in map(str.split, text.splitlines())}


SomeHost = TypeVar("SomeHost", bound=Host)
Result = TypeVar("Result")


def on_each(hosts: Sequence[SomeHost],
            action: Callable[[SomeHost], Result]) -> list[Result]:
    """Side by side."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(action, hosts))


def use_modules(hosts: Sequence[Host], modules: Sequence[str]) -> None:
    """Unload first: mainline's rmmod can hang while a peer connects to it."""
    wanted = dict(zip(hosts, modules))
    going = [host for host in hosts if host.loaded != wanted[host]]
    for host in going:
        if host.loaded == "mainline":
            host.use("none")
    on_each(going, lambda host: host.use("none"))
    on_each(hosts, lambda host: host.use(wanted[host]))


class SshJob(Job):
    def __init__(self, destination: str, command: str) -> None:
        self.what = f"{destination}: {command}"
        self.output = tempfile.TemporaryFile("w+", errors="replace")
        # The end of its input tells the far side to kill the command.
        script = ("exec 3<&0; "
                  f"setsid sh -c {shlex.quote(command)} </dev/null & job=$!; "
                  "{ cat <&3; kill -KILL -$job; } >/dev/null 2>&1 & wait $job")
        self.process = subprocess.Popen(
            ["ssh", "-o", "BatchMode=yes", "--", destination,
             f"sh -c {shlex.quote(script)}"],
            stdin=subprocess.PIPE, stdout=self.output,
            stderr=subprocess.STDOUT)

    def wait(self, timeout: float) -> tuple[int, str]:
        try:
            status = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise LabError(f"{self.what}: still runs after {timeout:g} s")
        self.output.seek(0)
        return status, self.output.read()

    def kill(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()


class SshHost(Host):
    """A real machine, reached as root, with the built tree at our path."""

    def __init__(self, destination: str, address: str) -> None:
        self.name = destination
        self.address = address
        self.device = self.run(f"""
            netdev=$(ip -o address show to {shlex.quote(address)} |
                     awk '{{ print $2 }}')
            rdma link | awk -v n="$netdev" '$NF == n {{ print $2 }}'
            ls "/sys/class/net/$netdev/device/infiniband" 2>/dev/null
            true""").partition("\n")[0].partition("/")[0]
        if not self.device:
            raise LabError(f"{destination}: no RDMA device has {address}: "
                           "see 'rdma link'")

    @property
    def rdma_device(self) -> str:
        return self.device

    def start(self, command: str) -> Job:
        return SshJob(self.name, command)
