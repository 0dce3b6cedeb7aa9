# SPDX-License-Identifier: GPL-2.0-only
"""When each stream first advanced after each fault."""

import math
from collections import defaultdict

from records import (HOSTS, SPLIT_STREAMS, Event, Journal, Lane, Record,
                     Status)

RESUME_MS = 10_000
DATAGRAMS = "DATAGRAMS"
SENDS, RECEIPTS = zip(*SPLIT_STREAMS)


class Progress:
    """Only what was sent or posted after a fault's end counts as advance."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.marks: dict[tuple[int, str], int] = {}
        self.first: dict[tuple[int, str, int, str], int] = {}
        # By pair and sum, the datagrams of split streams that only one end has
        # logged so far, with the sender's mark.
        self.unmatched: defaultdict[int, dict[int, float]] = defaultdict(dict)

    def add(self, host: str, record: Record) -> None:
        if record.event in SENDS or record.event in RECEIPTS:
            unmatched = self.unmatched[record.pair]
            if unmatched.pop(record.sum, None) is None:
                unmatched[record.sum] = (record.other if record.event in SENDS
                                         else math.inf)
            return
        if record.event == Event.MARK:
            self.marks[record.id, host] = record.ms
            return
        if record.event == Event.RECEIVED:
            stream = DATAGRAMS
        elif record.event == Event.STATUS and record.value == Status.SUCCESS:
            stream = Lane.of(record.id).name
        else:
            return
        self.first.setdefault((record.other, host, record.pair, stream),
                              record.ms)

    def delays(self, fault: int) -> dict[str, int | None]:
        """Milliseconds by stream, or None for one that has not advanced."""
        streams = [DATAGRAMS] + [lane.name for lane in self.journal.lanes]
        delays: dict[str, int | None] = {}
        for host in HOSTS:
            mark = self.marks.get((fault, host))
            for pair in self.journal.expected[fault]:
                for stream in streams:
                    first = self.first.get((fault, host, pair, stream))
                    delays[f"{host}{pair}:{stream}"] = (
                        None if first is None or mark is None
                        else max(first - mark, 0))
        return delays

    def has_resumed(self, fault: int) -> bool:
        """Those of the split streams that were sent before have come, too."""
        return None not in self.delays(fault).values() and all(
            mark >= fault for pair in self.journal.expected[fault]
            for mark in self.unmatched[pair].values())
