# SPDX-License-Identifier: GPL-2.0-only
"""Judges a run of make chaos from its logs alone."""

import argparse
import math
import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import promises
from progress import RESUME_MS, Progress
from promises import Violation, Worker
from records import (HOSTS, LAYOUT, Event, Journal, Lane, Status, partner_of,
                     unpack)

END_MS = 5_000
MOST_SHOWN = 20
# A run so long between two of these modules must have opened further lanes.
LANES_SECONDS = 120
# Fewer may all have hit a link that was idle.
LEAST_CUTS = 4


class Verdict:
    def __init__(self, journal: Journal, logs: Mapping[str, bytes]) -> None:
        self.journal = journal
        self.violations: list[Violation] = []
        self.totals: Counter[int] = Counter()
        self.statuses: Counter[str] = Counter()
        self.lanes: Counter[str] = Counter()
        self.slowest_ms: Counter[str] = Counter()
        # By fault: both ends may have broken the same connection.
        self.resets: set[int] = set()
        self.sheltered = dict(journal.sheltered)
        self.neighbours: Counter[str] = Counter()
        self.survivors = 0

        progress = Progress(journal)
        # Kept packed: half an hour makes millions of records.
        pairs: defaultdict[int, dict[str, bytearray]] = defaultdict(
            lambda: {host: bytearray() for host in HOSTS})
        for host, log in logs.items():
            for record in unpack(log):
                progress.add(host, record)
                pairs[record.pair][host] += LAYOUT.pack(*record)
        # The foremen's records have no pair.
        self.foremen = {host: Worker(journal.module_of(host), unpack(log))
                        for host, log in pairs[0].items()}
        for pair in sorted(pairs.keys() - {0}):
            self.check_pair(pair, pairs[pair])
        for fault in range(len(journal.expected)):
            self.check_resumption(fault, progress.delays(fault))
        for ms in journal.rmmod_ms:
            self.check_time("rdsx", "rmmod", ms)
        if not self.resets and any("reset" in name for name in journal.faults):
            self.report("the run", [("harmless", "no reset broke anything")])
        for fault, lost in journal.floods:
            if lost:
                self.report(f"fault {fault}", [
                    ("neighbour", f"the flood cost {lost} connections")])
        if (journal.peer == "rdsx" and journal.seconds >= LANES_SECONDS
                and not journal.lanes_opened):
            self.report("the run", [("one lane", "no further lane opened")])
        if journal.seconds:
            self.check_coverage()

    def check_coverage(self) -> None:
        """A whole run must have tried what its faults are there to try."""
        if self.journal.cookies_follow and not self.survivors and any(
                foreman.events[Event.UNPLUGGED]
                for foreman in self.foremen.values()):
            self.report("the run", [
                ("harmless", "no cookie was used after its device had gone")])
        if self.journal.cuts >= LEAST_CUTS and not (
                self.journal.path_failures and self.journal.lanes_failed_over):
            self.report("the run", [("harmless", "no cut moved a lane")])

    def report(self, where: str, found: Iterable[Violation]) -> None:
        self.violations += [(kind, f"{where}: {text}") for kind, text in found]

    def check_pair(self, pair: int, logs: Mapping[str, bytearray]) -> None:
        workers = {host: Worker(self.journal.module_of(host), unpack(log))
                   for host, log in logs.items()}
        drained = pair in self.journal.drained
        # The driver has waited for what was sent before this mark.
        due = math.inf if drained else max(
            (fault for fault, pairs in enumerate(self.journal.expected)
             if pair in pairs), default=0)
        for host, worker in workers.items():
            here, partner = f"{host}{pair}", workers[partner_of(host)]
            way = f"{here} to {partner_of(host)}{pair}"
            self.report(way, promises.check_datagrams(worker, partner,
                                                      drained))
            self.report(way, promises.check_farewells(worker, partner, due))
            self.report(way, promises.check_twins(worker, partner, due))
            self.report(way, promises.check_operations(worker, partner,
                                                       drained))
            self.report(here, promises.check_released(worker))
            self.report(here, promises.check_spared(
                worker, self.foremen[host].events[Event.SPARED]))
            self.survivors += promises.count_survivors(
                partner, worker, self.foremen[host].events[Event.UNPLUGGED])
            self.check_shelter(here, host, worker)
            self.check_end(here, worker)
            self.count(worker)

    def check_shelter(self, where: str, host: str, worker: Worker) -> None:
        for status in worker.events[Event.STATUS]:
            if status.other not in self.sheltered:
                continue
            if status.value == Status.SUCCESS:
                self.neighbours["succeeded"] += 1
            elif (host == self.sheltered[status.other]
                  and promises.is_undecidable(worker, status)):
                self.neighbours["dropped at the refusing host"] += 1
            else:
                self.report(where, [("neighbour", (
                    f"operation {status.id} ({Lane.of(status.id).name}), "
                    f"posted after mark {status.other}, has status "
                    f"{status.value} at {status.ms} ms"))])

    def check_time(self, where: str, what: str, ms: int) -> None:
        self.slowest_ms[what] = max(self.slowest_ms[what], ms)
        if ms > END_MS:
            self.report(where, [(f"slow {what}", f"took {ms} ms")])

    def check_end(self, where: str, worker: Worker) -> None:
        killed = worker.events[Event.KILLED]
        begun = killed or worker.events[Event.CLOSING]
        exited = worker.events[Event.EXITED]
        what = "kill" if killed else "close"
        if exited and (not begun or exited[0].value != (
                signal.SIGKILL if killed else 0)):
            self.report(where, [("worker failed",
                                 f"wait status {exited[0].value:#x}")])
        elif begun and not exited:
            self.report(where, [(f"slow {what}", "never ended")])
        elif begun and worker.rdsx:
            self.check_time(where, what, exited[0].ms - begun[0].ms)

    def check_resumption(self, fault: int,
                         delays: Mapping[str, int | None]) -> None:
        self.slowest_ms["resumption"] = max(
            [self.slowest_ms["resumption"], *filter(None, delays.values())])
        late = [f"{stream} {'never' if ms is None else f'after {ms} ms'}"
                for stream, ms in delays.items()
                if ms is None or ms > RESUME_MS]
        if late:
            self.report(f"fault {fault} ({self.journal.faults[fault]})", [
                ("stall", f"{len(late)} of {len(delays)} streams: "
                          + ", ".join(late[:MOST_SHOWN]))])

    def count(self, worker: Worker) -> None:
        for event, records in worker.events.items():
            self.totals[event] += len(records)
        names = {status.value: status.name for status in Status}
        for record in worker.events[Event.STATUS]:
            self.statuses[names.get(record.value, "unknown").lower()] += 1
            self.lanes[Lane.of(record.id).name.lower()] += 1
        self.resets.update(record.id for record in worker.events[Event.RESET]
                           if record.value)

    def __str__(self) -> str:
        def listed(counts: Mapping[str, int], unit: str = "") -> str:
            return ", ".join(f"{name} {count}{unit}" for name, count
                             in sorted(counts.items())) or "none"

        kinds = Counter(kind for kind, _ in self.violations)
        faults = Counter(name for name in self.journal.faults[1:]
                         if not name.startswith("during "))
        return "\n".join([
            *(f"{kind.upper()}: {text}"
              for kind, text in self.violations[:MOST_SHOWN]),
            f"datagrams:     {self.totals[Event.RECEIVED]} received, and "
            f"{self.totals[Event.INHERITED]} from closed sockets",
            f"answers:       {self.totals[Event.ANSWERED]} checked against "
            "their status",
            f"order:         {self.totals[Event.TWIN_RECEIVED]} datagrams to "
            f"two ports, {self.totals[Event.TRAILER]} behind silent "
            "operations",
            f"operations:    {listed(self.lanes)}",
            f"statuses:      {listed(self.statuses)}",
            f"by bystanders: {listed(self.neighbours)}; "
            f"{self.journal.refusals} datagrams of floods refused",
            f"further lanes: {self.journal.lanes_opened} opened, "
            f"{self.journal.sockets_moved} sockets moved",
            *([f"rails:         {self.journal.cuts} cuts with a rail left, "
               f"{self.journal.path_failures} failures of paths, "
               f"{self.journal.lanes_failed_over} lanes failed over"]
              if self.journal.rails else []),
            f"cookies:       {self.survivors} operations on regions that had "
            "outlived a device",
            f"buffers:       {self.totals[Event.RECHECKED]} checked after "
            "their release",
            f"faults:        {listed(faults)}",
            f"forced resets: {len(self.resets)}; crossed requests seen: "
            f"{self.journal.crossings}",
            f"slowest:       {listed(self.slowest_ms, ' ms')}",
            f"violations:    {listed(kinds)}"])


def read_logs(folder: Path) -> dict[str, bytes]:
    return {host: (folder / f"{host}.log").read_bytes() for host in HOSTS}


def show_pair(logs: Mapping[str, bytes], pair: int) -> None:
    for host, log in logs.items():
        for record in unpack(log):
            if record.pair in (0, pair):
                print(f"{host} {record.ms} {Event(record.event).name} "
                      f"id={record.id} value={record.value} "
                      f"sum={record.sum:x} other={record.other:x}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that a failed run has kept")
    parser.add_argument("--pair", type=int, help="print this pair's records")
    options = parser.parse_args()
    try:
        journal, logs = Journal.load(options.folder), read_logs(options.folder)
    except OSError as error:
        sys.exit(f"checker: {error}: give a folder of build/chaos")
    if options.pair:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        show_pair(logs, options.pair)
        return 0
    verdict = Verdict(journal, logs)
    print(verdict)
    return bool(verdict.violations)


if __name__ == "__main__":
    sys.exit(main())
