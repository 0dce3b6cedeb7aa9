# SPDX-License-Identifier: GPL-2.0-only
"""Two hosts and their state: servers, modules, tunables, addresses."""

import re
import shlex
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from typing import Iterator

import rails
from guest import Guest
from host import Host, LabError

PROGRAM = "tools/testing/bench/rdsx-bench"
DEBUGFS = "/sys/kernel/debug/rdsx"
PARAMETERS = "/sys/module/rdsx/parameters"
MAX_BUFFER = 4 << 20
# Each serves two idle associations.
SPARE_ADDRESSES = 128


@dataclass(frozen=True)
class Setup:
    """The modules on client and server, one tunable of rdsx, and rails."""
    client: str
    server: str
    tunable: tuple[str, int] | None = None
    rails: bool = False


@contextmanager
def _changed(host: Host, path: str, value: int) -> Iterator[None]:
    before = host.run(f"old=$(cat {path}) && echo {value} >{path} && "
                      "echo $old").strip()
    try:
        yield
    finally:
        # A dead host has already failed a measurement, with a better message.
        with suppress(LabError):
            host.run(f"echo {before} >{path}")


class Testbed:
    """Leaving the context undoes all but the choice of module."""

    def __init__(self, client: Host, server: Host,
                 first_spare: IPv4Address | None) -> None:
        self.client = client
        self.server = server
        self.hosts = (client, server)
        self.setup: Setup | None = None
        # In MB/s, once a load on limited links has measured it.
        self.full_rate: float | None = None
        self._first_spare = first_spare
        self._has_spares = False
        self._spoiled = False
        self._cleanup = ExitStack()
        self._tuning = ExitStack()

    def __enter__(self) -> "Testbed":
        with ExitStack() as stack:
            for command in (f"{self._program(self.server)} serve "
                            f"{self.server.address}", "qperf"):
                stack.callback(self.server.start(f"exec {command}").kill)
            for host in self.hosts:
                for name in ("rmem_max", "wmem_max"):
                    stack.enter_context(_changed(
                        host, f"/proc/sys/net/core/{name}", MAX_BUFFER))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._tuning.close()
        self._cleanup.close()

    @property
    def guests(self) -> tuple[Guest, Guest]:
        if isinstance(self.client, Guest) and isinstance(self.server, Guest):
            return self.client, self.server
        raise LabError("this needs the lab")

    @staticmethod
    def _program(host: Host) -> str:
        return shlex.quote(f"{host.tree}/{PROGRAM}")

    def load_command(self, words: str) -> str:
        """The client's rdsx-bench."""
        return (f"{self._program(self.client)} run {self.server.address} "
                f"{shlex.quote(words)}")

    def run(self, words: str, command: str = "", timeout: float = 60) -> str:
        return self.on_client(f"{self.load_command(words)} {command}", timeout)

    def on_client(self, command: str, timeout: float) -> str:
        """A failure keeps all its output."""
        job = self.client.start(f"exec {command}")
        status, output = job.wait_or_kill(timeout)
        if status:
            raise LabError(" ".join(output.split()) or f"exit status {status}")
        return output

    def rdma_mtu(self) -> int:
        """The path MTU that rdma_cm gives raw verbs and both modules."""
        mtus = []
        for host in self.hosts:
            found = re.search(r"active_mtu:\s*(\d+)",
                              host.run(f"ibv_devinfo -d {host.rdma_device}"))
            if not found:
                raise LabError(f"{host.name}: ibv_devinfo shows no MTU for "
                               f"{host.rdma_device}; is its port up?")
            mtus.append(int(found[1]))
        return min(mtus)

    def describe(self) -> str:
        # The user-space driver of that name cannot open a model.
        is_model = isinstance(self.client, Guest) and self.client.model.adapter
        return (f"Linux {self.client.run('uname -r').strip()}, "
                + (f"the model {self.client.rdma_device}" if is_model else
                   f"{self.client.rdma_device} at MTU {self.rdma_mtu()}"))

    def spoil(self) -> None:
        """Makes the next arrange() start from freshly loaded modules."""
        self._spoiled = True

    def arrange(self, setup: Setup) -> None:
        """Afterwards the two hosts are connected under these settings."""
        if setup == self.setup and not self._spoiled:
            return
        before, self.setup = self.setup, None
        self._tuning.close()
        kept = (before is not None and not self._spoiled and
                replace(before, tunable=setup.tunable) == setup)
        if not kept:
            self._load(setup)
        if setup.tunable:
            name, value = setup.tunable
            for host in self.hosts:
                self._tuning.enter_context(
                    _changed(host, f"{PARAMETERS}/{name}", value))
        if kept:
            self.client.run(f"echo all >{DEBUGFS}/reset")
        self.run("workload=pingpong warmup_ms=0 ms=1")
        self.setup = setup

    def unload(self) -> None:
        self.spoil()
        for host in self.hosts:
            host.use("none")

    def _load(self, setup: Setup) -> None:
        # Both go first: a mainline survivor would remember sequence numbers.
        self.unload()
        self.client.use(setup.client)
        self.server.use(setup.server)
        if setup.rails:
            rails.add(self.guests)
        self._spoiled = False

    def spare_addresses(self) -> IPv4Address:
        """The first of SPARE_ADDRESSES more addresses of the server."""
        if self._first_spare is None:
            raise LabError(f"this needs {SPARE_ADDRESSES} unused addresses on "
                           "the server's subnet; give --spare-addresses")
        if not self._has_spares:
            self._change_addresses("add", self._first_spare)
            self._has_spares = True
        return self._first_spare

    def drop_spare_addresses(self) -> None:
        """No other section should run beside them."""
        if self._has_spares and self._first_spare:
            self._has_spares = False
            self.spoil()
            self._change_addresses("del", self._first_spare)

    def _change_addresses(self, verb: str, first: IPv4Address) -> None:
        netdev = self.server.run(
            f"ip -o address show to {self.server.address}").split()[1]
        addresses = " ".join(str(first + i) for i in range(SPARE_ADDRESSES))
        self.server.run(f"printf 'address {verb} %s/32 dev {netdev}\\n' "
                        f"{addresses} | ip -batch -", 120)
