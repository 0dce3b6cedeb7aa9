# SPDX-License-Identifier: GPL-2.0-only
"""Compares what one worker did with what its partner saw."""

import bisect
import dataclasses
import errno
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from records import Event, Lane, Record, Status

# Its kind, and the evidence.
Violation = tuple[str, str]
READS = (Lane.ONCE_READ, Lane.LASTING_READ, Lane.SILENT_READ)
SILENT = (Lane.SILENT_READ, Lane.SILENT_WRITE)
UNREPEATABLE = (Lane.LASTING_WRITE, Lane.SILENT_WRITE, Lane.LASTING_ADD)
WORD = 1 << 64


class Worker:
    """One process's records, sorted by what they are about."""

    def __init__(self, module: str, records: Iterable[Record]) -> None:
        self.rdsx = module != "mainline"
        # Not the last release either.
        self.current = module == "rdsx"
        self.events: defaultdict[int, list[Record]] = defaultdict(list)
        # Operations that a cancel, or a close, may have cut short.
        self.cancelled: set[int] = set()
        self.late_notices: list[int] = []
        newest: dict[Lane, int] = {}
        self.late_statuses: list[int] = []
        settled, answered = set(), set()
        # Operations that were posted behind a silent Write which then failed.
        self.withheld: set[int] = set()
        behind: list[int] = []
        for record in records:
            self.events[record.event].append(record)
            if record.event == Event.POSTED:
                newest[Lane.of(record.id)] = record.id
                behind.append(record.id)
                if Lane.of(record.id) == Lane.SILENT_WRITE:
                    behind.clear()
            elif record.event == Event.CANCELLED:
                self.cancelled.update(newest.values())
            elif record.event == Event.SETTLED:
                settled.add(record.id)
            elif record.event in (Event.NOTICE, Event.TRAILER):
                if record.id in settled:
                    self.late_notices.append(record.id)
            elif record.event == Event.ANSWERED:
                answered.add(record.id)
            elif record.event == Event.STATUS:
                if record.id in answered:
                    self.late_statuses.append(record.id)
                if record.value and Lane.of(record.id) == Lane.SILENT_WRITE:
                    self.withheld.update(behind)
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


def contents(records: list[Record]) -> list[tuple[int, int]]:
    return [(record.value, record.sum) for record in records]


def without_dead_cookies(sent: list[Record],
                         got: list[tuple[int, int]]) -> list[Record]:
    """From some point on, a close has discarded those with a cookie."""
    at = next((i for i, (record, other) in enumerate(zip(sent, got))
               if (record.value, record.sum) != other), len(sent))
    return sent[:at] + [record for record in sent[at:] if not record.other]


def compare(sends: list[Record], receipts: list[Record], owed: int,
            killed: bool) -> Iterator[Violation]:
    """From one socket to one port. The first so many must have come."""
    sent, got = contents(sends), contents(receipts)
    if killed and len(got) == len(sent) + 1 and (
            got[-1] not in sent or got[-1][0] < 8):
        got.pop()
    if got == sent[:len(got)]:
        if len(got) < owed:
            first = sends[len(got)]
            yield "lost", (f"the last {len(sent) - len(got)} of {len(sent)}, "
                           f"{Event(first.event).name} from {first.ms} ms on")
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
    yield kind, (f"from datagram {at} on, {Event(receipts[at].event).name} "
                 f"at {receipts[at].ms} ms: lengths "
                 f"{[length for length, _ in sent[at:at + 5]]} were sent, "
                 f"{[length for length, _ in got[at:at + 5]]} came")


def check_datagrams(sender: Worker, receiver: Worker,
                    drained: bool) -> Iterator[Violation]:
    """Unless the pair was drained, a closed socket may cut off the tail."""
    sends = sender.events[Event.SENT]
    receipts = receiver.events[Event.RECEIVED]
    if not drained:
        sends = without_dead_cookies(sends, contents(receipts))
    return compare(sends, receipts, len(sends) if drained else 0,
                   sender.was_killed)


def check_farewells(sender: Worker, receiver: Worker,
                    due: float) -> Iterator[Violation]:
    """Each socket by itself. What was sent before mark due must have come."""
    sends, receipts = sender.by_id(Event.LEFT), receiver.by_id(Event.INHERITED)
    sockets = sorted(sends.keys() | receipts.keys())
    for socket in sockets:
        yield from compare(sends[socket], receipts[socket],
                           sum(record.other < due for record in sends[socket]),
                           sender.was_killed and socket == sockets[-1])


def check_twins(sender: Worker, receiver: Worker,
                due: float) -> Iterator[Violation]:
    """Of those not yet due, a close discards any behind a failed operation."""
    came = {record.sum: record.other
            for record in receiver.events[Event.TWIN_RECEIVED]}
    sends = sender.by_id(Event.TWIN_SENT)
    receipts = receiver.by_id(Event.TWIN_RECEIVED)
    for port in sorted(sends.keys() | receipts.keys()):
        owed = [record for record in sends[port]
                if record.other < due or record.sum in came]
        yield from compare(owed, receipts[port], len(owed), sender.was_killed)
    for first, second in itertools.pairwise(
            record for record in sender.events[Event.TWIN_SENT]
            if record.sum in came):
        if (early := came[first.sum] - came[second.sum]) > 0:
            yield "reordered", (
                f"what was sent to twin {second.id} at {second.ms} ms came "
                f"{early} us before the datagram before it, to {first.id}")


@dataclasses.dataclass
class Operation:
    """Both ends' records of one offer. Any may be missing after a kill."""

    lane: Lane
    offered: Record
    posted: Record | None
    status: Record | None
    notice: Record | None
    trailer: Record | None
    revoked: Record | None
    settled: Record | None

    @property
    def look(self) -> Record | None:
        """The datagram on which the owner looked, and then stored anew."""
        datagram = self.notice or self.trailer
        return datagram if datagram and datagram.value else None

    @property
    def found(self) -> int | None:
        """The region's sum when its owner first had it back, if that tells."""
        if self.posted and self.posted.other:
            return None
        if look := self.look or self.revoked:
            return look.sum
        # Nothing has synced a silent Write to a region that lost its device.
        if self.settled and (self.settled.value
                             or self.lane != Lane.SILENT_WRITE):
            return self.settled.sum
        return None

    def after(self, runs: int) -> int:
        """The sum that the region should have after so many whole runs."""
        if not runs or not self.posted or self.lane in READS:
            return self.offered.sum
        if self.lane == Lane.LASTING_ADD:
            return (self.offered.sum + runs * self.posted.sum) % WORD
        return self.posted.sum


def check_region(op: Operation) -> Iterator[Violation]:
    """What must hold whatever the status."""
    if op.look and op.settled and op.settled.sum != op.settled.other:
        yield (("run twice", "the region changed again after its datagram")
               if op.notice else
               ("reordered", "the region changed after its trailer"))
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
                and op.lane not in SILENT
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


def has_dead_cookie(op: Operation) -> bool:
    """Where cookies follow, only a release kills one, and no lost device."""
    return bool(op.status and op.status.value == Status.REMOTE_ERROR
                and op.settled and not op.revoked)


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
    for number in initiator.late_statuses if initiator.current else ():
        yield "late status", f"the answer to operation {number} came first"
    notices, trailers = target.by_id(Event.NOTICE), target.by_id(Event.TRAILER)
    for number, seen in (*notices.items(), *trailers.items()):
        if len(seen) > 1:
            yield "doubled", f"the datagram of operation {number}"
    for number in target.late_notices:
        yield "reordered", (f"the datagram of operation {number} came after "
                            "one that was sent once it had ended")

    tables = (initiator.by_id(Event.POSTED), initiator.by_id(Event.STATUS),
              notices, trailers, target.by_id(Event.REVOKED),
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
        if (not found and initiator.current and target.current
                and has_dead_cookie(op)):
            found = [("dead cookie", "refused, though nobody had freed it")]
        for kind, text in found:
            yield kind, (f"operation {offer.id} ({op.lane.name}, "
                         f"{offer.value} bytes, offered at {offer.ms} ms): "
                         f"{text}")


def count_survivors(initiator: Worker, target: Worker,
                    unplugged: list[Record]) -> int:
    """Successes after a device's loss, on a region from before it."""
    births = {offer.id: offer.other for offer in target.events[Event.OFFERED]}
    return sum(any(births[status.id] < loss.ms and status.other >= loss.id
                   for loss in unplugged)
               for status in initiator.events[Event.STATUS]
               if status.value == Status.SUCCESS and status.id in births)


def check_spared(worker: Worker, spared: list[Record]) -> Iterator[Violation]:
    """While a rail is left, a program is told of no loss of peer or device."""
    def is_spared(record: Record) -> bool:
        before = bisect.bisect_left(spared, record.ms, key=lambda r: r.ms)
        return bool(before and spared[before - 1].value)

    for record in filter(is_spared, worker.events[Event.PEER_DOWN]):
        yield "false alarm", (f"the peer was called down at {record.ms} ms, "
                              "while a rail was left")
    for record in filter(is_spared, worker.events[Event.REFUSED]):
        if record.value == errno.ENODEV:
            yield "refused", (f"a send gave ENODEV at {record.ms} ms, while "
                              "a rail was left")


def is_undecidable(worker: Worker, status: Record) -> bool:
    """For a worker whose host has refused a request.

    That ends the QP, and so cuts off the host's own requests. Nobody can tell
    whether they have run, and these must not run twice.
    """
    return status.value == Status.DROPPED and (
        Lane.of(status.id) in UNREPEATABLE or status.id in worker.withheld)


def check_released(worker: Worker) -> Iterator[Violation]:
    """Covers the local buffers of operations too."""
    for record in worker.events[Event.RECHECKED]:
        if record.sum != record.other:
            yield "changed after release", (
                f"the {record.value} bytes last used by operation {record.id} "
                f"({Lane.of(record.id).name}), seen at {record.ms} ms")
