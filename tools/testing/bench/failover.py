# SPDX-License-Identifier: GPL-2.0-only
"""Workloads for two links: the pause when one fails, and the rate of both.

They need the lab, booted with rails and netem.
"""

import random
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import paths
import rails
from bed import Testbed
from guest import Guest
from host import LabError
from results import MILLISECONDS, Sample
from workloads import MEGABYTES, Own, ends_of, own_sample

FIFO = "/run/tmp/bench.end"
BEGUN = "timing"
# The load runs for as long as this does.
COMMAND = shlex.join(["sh", "-c", f"exec 3<>{FIFO}; echo {BEGUN}; read _ <&3"])
PATIENCE_SECONDS = 60
POLL_SECONDS = 0.02
# In the order of rdsx-bench's tasks.
KINDS = ("datagrams", "reads", "writes", "atomics")
CALIBRATIONS = 3


@contextmanager
def removal(guest: Guest, link: int) -> Iterator[None]:
    """Unshielded, or the pause would begin before the device goes."""
    rails.remove_device(guest, link, shielded=False)
    try:
        yield
    finally:
        rails.add_device(guest, link)


def _count(ends: list[dict[str, Any]], counter: str) -> int:
    """Its growth on both hosts in the timed window."""
    if not all(counter in end["counters"] for end in ends):
        raise LabError(f"the modules do not count {counter}")
    return sum(end["counters"][counter] for end in ends)


def pause_sample(ends: list[dict[str, Any]], has_failure: bool) -> Sample:
    """Each task's pause is known to the end that counts its operations."""
    if has_failure and not _count(ends, "lanes_failed_over"):
        raise LabError("no lane has failed over: the cut hit no traffic, or "
                       "the traffic waited for its link to return")
    if not has_failure:
        _check_none_given_up(ends)
    pauses: dict[str, float] = {
        kind: max(end["pauses"][task] for end in ends)
        for task, kind in enumerate(KINDS)}
    return Sample(max(pauses.values()),
                  {**pauses, "dropped": sum(end["dropped"] for end in ends)})


def _check_none_given_up(ends: list[dict[str, Any]]) -> None:
    if failures := _count(ends, "path_failures"):
        raise LabError(f"a link that was only busy has failed {failures} "
                       "times")


@dataclass(frozen=True)
class Pause:
    """The longest that a socket waits, while a link fails and returns."""
    cut: rails.Cut | None
    # The cut outlasts this, so that no mending can end a pause within it.
    limit_ms: float = 0
    size: int = 16 << 10
    unit: str = MILLISECONDS

    def _disturb(self, guests: tuple[Guest, Guest], seconds: float) -> None:
        paths.await_both(guests)
        if not self.cut:
            time.sleep(seconds)
            return
        with self.cut(random.choice(guests), paths.busiest(guests[0])):
            time.sleep(self.limit_ms / 1000 + seconds)
        paths.await_both(guests)

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        client = bed.guests[0]
        load = bed.load_command(f"workload=mixed size={self.size} depth=4")
        job = client.start(f"[ -p {FIFO} ] || mkfifo {FIFO}; "
                           f"exec {load} {COMMAND}")
        try:
            end = time.monotonic() + PATIENCE_SECONDS
            while BEGUN not in job.output().split():
                if (job.status(POLL_SECONDS) is not None or client.gone
                        or time.monotonic() > end):
                    raise LabError(f"the load has not begun: {job.output()}")
            self._disturb(bed.guests, seconds)
            client.tell(f"write {FIFO} end")
            status, output = job.wait(PATIENCE_SECONDS)
        except LabError as error:
            raise LabError(f"{error} {job.output()}") from error
        finally:
            job.kill()
        if status:
            raise LabError(output or f"exit status {status}")
        return pause_sample(ends_of(output), bool(self.cut))


@dataclass(frozen=True)
class Limited:
    """A load's rate, with each link held to a share of the load's full one."""
    load: Own
    share: float
    unit: str = MEGABYTES

    @property
    def size(self) -> int:
        return self.load.size

    def _full_rate(self, bed: Testbed, seconds: float) -> float:
        """Measured once in a boot, so that all contenders have one limit."""
        if bed.full_rate is None:
            setup = bed.setup
            assert setup
            bed.arrange(replace(setup, rails=False))
            bed.full_rate = median(self.load.measure(bed, seconds).value
                                   for _ in range(CALIBRATIONS))
            bed.arrange(setup)
        return bed.full_rate

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        client, full = bed.guests[0], self._full_rate(bed, seconds)
        limit = self.share * full
        with ExitStack() as stack:
            for link in rails.LINKS:
                stack.enter_context(rails.limited(client, link, 8 * limit))
            before = paths.carried(client)
            output = self.load.run(bed, seconds)
            counts = paths.carried_since(client, before)
        _check_none_given_up(ends_of(output))
        return Sample(own_sample(self, output).value, {
            "unlimited": full, "limit": limit,
            "second link": counts[rails.SECOND] / sum(counts.values())})
