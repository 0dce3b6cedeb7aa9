# SPDX-License-Identifier: GPL-2.0-only
"""Workloads that are timed once: those of load/crowd.py, and registration.

The former need the lab, booted with netem. Each leaves associations or
datagrams behind, so the next gets fresh modules.
"""

import math
import shlex
from contextlib import suppress
from dataclasses import dataclass

from bed import Testbed
from host import Host, LabError
from lab import impairment
from results import KIB, MICROSECONDS, MILLISECONDS, Sample
from workloads import growth_kib, own_sample

CROWD = "tools/testing/bench/load/crowd.py"
REGISTER = "tools/testing/bench/rdsx-register"
# Longer than all the waits of one of its runs.
TIMEOUT = 900


def _command(host: Host, *words: object) -> str:
    return shlex.join(["python3", "-S", f"{host.tree}/{CROWD}", host.address,
                       impairment("loss 100%"), impairment(""),
                       *map(str, words)])


def _run(bed: Testbed, *words: object) -> str:
    bed.spoil()
    try:
        return bed.on_client(_command(bed.client, *words), TIMEOUT)
    except LabError:
        # It may have ended in the middle of an outage.
        with suppress(LabError):
            bed.client.run(impairment(""))
        raise


def _time(output: str) -> Sample:
    try:
        return Sample(1000 * float(output))
    except ValueError:
        raise LabError(f"expected seconds in: {output.strip()}")


@dataclass(frozen=True)
class StoppedReader:
    """A round trip beside sockets that stream to a port that nobody reads."""
    sockets: int
    send_buffer: int = 0
    size: int = 64
    unit: str = MICROSECONDS

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        ping = bed.load_command(f"workload=pingpong size={self.size} "
                                f"ms={math.ceil(seconds * 1000)}")
        reader = bed.server.start(f"exec {_command(bed.server, 'neglect')}")
        try:
            return own_sample(self, _run(bed, "stream", bed.server.address,
                                         self.sockets, self.send_buffer, ping))
        finally:
            reader.kill()


@dataclass(frozen=True)
class Closing:
    """The time to close sockets that have datagrams for a dead host."""
    sockets: int
    datagrams: int = 20
    size: int = 64
    unit: str = MILLISECONDS

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        return _time(_run(bed, "close", bed.server.address, self.sockets,
                          self.datagrams, self.size))


@dataclass(frozen=True)
class Connecting:
    """The time until all associations answer: at first, or after an outage."""
    addresses: int
    tos_values: int
    outage_seconds: int = 0
    size: int = 0
    unit: str = MILLISECONDS

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        first = bed.spare_addresses()
        return _time(_run(bed, "connect", self.tos_values, self.outage_seconds,
                          *(first + i for i in range(self.addresses))))


@dataclass(frozen=True)
class Registering:
    """The time to register 1 GiB of huge pages, as so many regions."""
    regions: int
    size: int = 0
    unit: str = MILLISECONDS

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        return _time(bed.on_client(shlex.join(
            [f"{bed.client.tree}/{REGISTER}", bed.client.address,
             str(self.regions)]), TIMEOUT))


@dataclass(frozen=True)
class MemoryAfterLosses:
    """What each new association costs, on the dearer host."""
    losses: int
    peers: int = 64
    size: int = 0
    unit: str = KIB

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        first = bed.spare_addresses()
        # Also without losses: the first run fills the client's caches.
        _run(bed, "lose", first, first + 1, self.losses)
        return Sample(growth_kib(bed, lambda: _run(
            bed, "connect", self.peers, 0, first + 2)) / self.peers)
