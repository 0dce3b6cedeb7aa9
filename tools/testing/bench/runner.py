# SPDX-License-Identifier: GPL-2.0-only
"""Lets the contenders of a section take turns, in rounds."""

import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Callable, ContextManager

from bed import Setup, Testbed
from host import LabError
from results import Outcome, Sample, Series, Table
from rows import Contender, Machine, Row, Section
from workloads import Workload

Opener = Callable[[Machine], ContextManager[Testbed]]


@dataclass
class Trial:
    """One measurement per round, shared by all the rows that need it."""
    name: str
    workload: Workload
    setup: Setup | None
    samples: list[Sample] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


Trials = dict[tuple[Workload, Setup | None], Trial]


def _plan(rows: list[Row]) -> Trials:
    trials: Trials = {}
    for row in rows:
        for who in (row.subject, *row.baselines):
            trials.setdefault((who.workload, who.setup), Trial(
                f"{row.name}, {who.label}", who.workload, who.setup))
    return trials


def _outcome(section: Section, row: Row, trials: Trials) -> Outcome:
    def series(who: Contender) -> Series:
        trial = trials[who.workload, who.setup]
        return Series(who.label, trial.samples, trial.failures, who.target)

    workload = row.subject.workload
    return Outcome(f"{section.name}/{row.name}", row.title, workload.unit,
                   workload.size, series(row.subject),
                   [series(who) for who in row.baselines], row.any_target,
                   row.limit, row.worst)


def _setup_order(trial: Trial) -> tuple[str, ...]:
    """Keeps equal modules together; raw verbs go between the two kinds."""
    if trial.setup is None:
        return ("raw",)
    return (trial.setup.client, trial.setup.server, str(trial.setup.tunable))


class Runner:
    """Keeps a testbed open for as long as the sections want the same one."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._stack = ExitStack()
        self._open: tuple[Machine, Testbed] | None = None
        self._start = time.monotonic()

    def close(self) -> None:
        self._open = None
        self._stack.close()

    def _say(self, text: str) -> None:
        print(f"[{time.monotonic() - self._start:4.0f} s] {text}",
              file=sys.stderr, flush=True)

    def _testbed(self, machine: Machine) -> Testbed:
        if not self._open or self._open[0] != machine:
            self.close()
            self._open = (machine,
                          self._stack.enter_context(self._opener(machine)))
        return self._open[1]

    def _measure(self, bed: Testbed, trial: Trial, seconds: float) -> str:
        try:
            if trial.setup:
                bed.arrange(trial.setup)
            sample = trial.workload.measure(bed, seconds)
        except LabError as error:
            # A wedged association must not fail the next row too.
            bed.spoil()
            trial.failures.append(" ".join(str(error).split()))
            return f"FAILED: {trial.failures[-1]}"
        trial.samples.append(sample)
        return f"{sample.value:.1f} {trial.workload.unit}"

    def _take_turns(self, section: Section, bed: Testbed,
                    trials: list[Trial]) -> None:
        order = sorted(trials, key=_setup_order)
        try:
            for number in range(1, section.rounds + 1):
                for trial in order:
                    result = self._measure(bed, trial, section.seconds)
                    self._say(f"{number}/{section.rounds} {section.name}/"
                              f"{trial.name}: {result}")
                # Cancels steady drift, and saves a change of modules.
                order.reverse()
        finally:
            bed.drop_spare_addresses()

    def run(self, section: Section) -> Table:
        table = Table(section.name, section.title, section.note, [], [])
        for machine in dict.fromkeys(row.machine for row in section.rows):
            rows = [row for row in section.rows if row.machine == machine]
            trials = _plan(rows)
            try:
                bed = self._testbed(machine)
                table.conditions.append(
                    f"{bed.describe()}{machine.remarks}, "
                    f"{section.rounds} rounds of {section.seconds:g} s")
                self._take_turns(section, bed, list(trials.values()))
            except LabError as error:
                self._say(f"{section.name}: FAILED: {error}")
                for trial in trials.values():
                    trial.failures.append(" ".join(str(error).split()))
                self.close()
            table.outcomes += [_outcome(section, row, trials) for row in rows]
        return table
