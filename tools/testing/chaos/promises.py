# SPDX-License-Identifier: GPL-2.0-only
"""Compares what one worker did with what its partner saw."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from records import Event, Lane, Record, Status

# Its kind, and the evidence.
Violation = tuple[str, str]
READS = (Lane.ONCE_READ, Lane.LASTING_READ, Lane.SILENT_READ)
WORD = 1 << 64


class Worker:
    """One process's records, sorted by what they are about."""

    def __init__(self, rdsx: bool, records: Iterable[Record]) -> None:
        self.rdsx = rdsx
        self.events: defaultdict[int, list[Record]] = defaultdict(list)
        # Operations that a cancel, or a close, may have cut short.
        self.cancelled: set[int] = set()
        self.late_notices: list[int] = []
        newest: dict[Lane, int] = {}
        self.late_statuses: list[int] = []
        settled, answered = set(), set()
        for record in records:
            self.events[record.event].append(record)
            if record.event == Event.POSTED:
                newest[Lane.of(record.id)] = record.id
            elif record.event == Event.CANCELLED:
                self.cancelled.update(newest.values())
            elif record.event == Event.SETTLED:
                settled.add(record.id)
            elif record.event == Event.NOTICE and record.id in settled:
                self.late_notices.append(record.id)
            elif record.event == Event.ANSWERED:
                answered.add(record.id)
            elif record.event == Event.STATUS and record.id in answered:
                self.late_statuses.append(record.id)
        self.cut_short = self.cancelled | set(newest.values())
        self.unfinished = set(newest.values())

    @property
    def was_killed(self) -> bool:
        """It may then have done one last thing without logging it."""
        return not self.events[Event.CLOSING]

    def by_id(self, event: Event) -> defaultdict[int, list[Record]]:
        found = defaultdict(list)
        for record in self.events[event]:
            found[record.id].append(record)
        return found


def without_dead_cookies(sent: list[Record],
                         got: list[tuple[int, int]]) -> list[Record]:
    """From some point on, a close has discarded those with a cookie."""
    at = next((i for i, (record, other) in enumerate(zip(sent, got))
               if (record.value, record.sum) != other), len(sent))
    return sent[:at] + [record for record in sent[at:] if not record.other]


def check_datagrams(sender: Worker, receiver: Worker, drained: bool,
                    stream: tuple[Event, Event]) -> Iterator[Violation]:
    """Unless the pair was drained, a closed socket may cut off the tail."""
    sends, receipts = sender.events[stream[0]], receiver.events[stream[1]]
    got = [(r.value, r.sum) for r in receipts]
    sent = [(r.value, r.sum) for r in
            (sends if drained else without_dead_cookies(sends, got))]
    if sender.was_killed and len(got) == len(sent) + 1 and (
            got[-1] not in sent or got[-1][0] < 8):
        got.pop()
    if got == sent[:len(got)]:
        if drained and len(got) < len(sent):
            yield "lost", f"the last {len(sent) - len(got)} of {len(sent)}"
        return

    at = next((i for i, (one, other) in enumerate(zip(sent, got))
               if one != other), len(sent))
    surplus = Counter(got) - Counter(sent)
    if not surplus.keys() <= set(sent):
        kind = "corrupt"
    elif surplus:
        kind = "doubled"
    elif got[at + 1:].count(sent[at]) >= sent[at:len(got)].count(sent[at]):
        kind = "reordered"
    else:
        kind = "lost"
    yield kind, (f"from datagram {at} on, {stream[1].name} at "
                 f"{receipts[at].ms} ms: lengths "
                 f"{[length for length, _ in sent[at:at + 5]]} were sent, "
                 f"{[length for length, _ in got[at:at + 5]]} came")


@dataclasses.dataclass
class Operation:
    """Both ends' records of one offer. Any may be missing after a kill."""

    lane: Lane
    offered: Record
    posted: Record | None
    status: Record | None
    notice: Record | None
    revoked: Record | None
    settled: Record | None

    @property
    def found(self) -> int | None:
        """The region's sum when its owner first had it back."""
        if self.notice and self.notice.value:
            return self.notice.sum
        look = self.revoked or self.settled
        return look.sum if look else None

    def after(self, runs: int) -> int:
        """The sum that the region should have after so many whole runs."""
        if not runs or not self.posted or self.lane in READS:
            return self.offered.sum
        if self.lane == Lane.LASTING_ADD:
            return (self.offered.sum + runs * self.posted.sum) % WORD
        return self.posted.sum


def check_region(op: Operation) -> Iterator[Violation]:
    """What must hold whatever the status."""
    if (op.notice and op.notice.value and op.settled
            and op.settled.sum != op.settled.other):
        yield "run twice", "the region changed again after its datagram"
    if op.found is None or op.found == op.after(1):
        return
    if op.found == op.after(2):
        yield "run twice", "the addend was added twice"
    elif op.notice:
        yield "corrupt", "its datagram came, but the region has other bytes"
    elif op.found != op.after(0) and (
            not op.posted or op.lane in (*READS, Lane.LASTING_ADD)):
        yield "corrupt", "the region has bytes that nobody sent"


def falsehood(op: Operation, status: Record, initiator: Worker,
              target: Worker) -> str | None:
    """Why the status is not true. DROPPED claims nothing."""
    if status.value == Status.SUCCESS:
        if op.found not in (None, op.after(1)):
            return "but the region does not have its result"
        if (op.lane in (*READS, Lane.LASTING_ADD)
                and status.sum != op.offered.sum):
            return "but it fetched other bytes than the region had"
        # Mainline never sends an operation's datagram again.
        if (initiator.rdsx and op.settled and not op.notice
                and op.lane != Lane.SILENT_READ
                and status.id not in initiator.cut_short):
            return "but its datagram never came"
    elif not initiator.rdsx:
        # Mainline gives one request's error to those before it too.
        return None
    elif status.value == Status.CANCELED:
        if status.id not in initiator.cancelled:
            return "but nobody cancelled it"
        if op.notice or op.found not in (None, op.after(0)):
            return "but it ran"
    elif status.value in (Status.REMOTE_ERROR, Status.OTHER_ERROR):
        if op.notice:
            return "but its datagram came"
        if (status.value == Status.REMOTE_ERROR and target.rdsx
                and op.settled and op.settled.value):
            return "but its key was alive"
    return None


def check_statuses(initiator: Worker, drained: bool) -> Iterator[Violation]:
    posted = initiator.by_id(Event.POSTED)
    statuses = initiator.by_id(Event.STATUS)
    for number, seen in statuses.items():
        values = [record.value for record in seen]
        if number not in posted or max(values) > max(Status):
            yield "false status", (f"operation {number} has {values}: it was "
                                   "never posted, or that is no status")
        elif len(seen) > 1:
            yield "double status", f"operation {number} has {values}"
    for number in sorted(posted.keys() - statuses.keys()):
        if drained or number not in initiator.unfinished:
            yield "missing status", (f"operation {number}, posted at "
                                     f"{posted[number][0].ms} ms")


def check_operations(initiator: Worker, target: Worker,
                     drained: bool) -> Iterator[Violation]:
    yield from check_statuses(initiator, drained)
    for number in initiator.late_statuses if initiator.rdsx else ():
        yield "late status", f"the answer to operation {number} came first"
    notices = target.by_id(Event.NOTICE)
    for number, seen in notices.items():
        if len(seen) > 1:
            yield "doubled", f"the datagram of operation {number}"
    for number in target.late_notices:
        yield "reordered", (f"the datagram of operation {number} came after "
                            "one that was sent once it had ended")

    tables = (initiator.by_id(Event.POSTED), initiator.by_id(Event.STATUS),
              notices, target.by_id(Event.REVOKED),
              target.by_id(Event.SETTLED))
    for offer in target.events[Event.OFFERED]:
        op = Operation(Lane.of(offer.id), offer, *(
            next(iter(table.get(offer.id, ())), None) for table in tables))
        if not op.posted and not op.settled and initiator.was_killed:
            continue
        found = list(check_region(op))
        if op.status and not found and (
                why := falsehood(op, op.status, initiator, target)):
            found = [("false status",
                      f"{Status(op.status.value).name}, {why}")]
        for kind, text in found:
            yield kind, (f"operation {offer.id} ({op.lane.name}, "
                         f"{offer.value} bytes, offered at {offer.ms} ms): "
                         f"{text}")


def check_released(worker: Worker) -> Iterator[Violation]:
    """Covers the local buffers of operations too."""
    for record in worker.events[Event.RECHECKED]:
        if record.sum != record.other:
            yield "changed after release", (
                f"the {record.value} bytes last used by operation {record.id} "
                f"({Lane.of(record.id).name}), seen at {record.ms} ms")
