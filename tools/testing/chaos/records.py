# SPDX-License-Identifier: GPL-2.0-only
"""What a run leaves: a binary log for each guest, and the driver's journal."""

import dataclasses
import enum
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HOSTS = ("a", "b")
LAYOUT = struct.Struct("<IHHIIQQ")


class Event(enum.IntEnum):
    """As in load/log.h. Where an operation is concerned, id names it."""

    MARK = 0        # fault number id has ended
    OPENED = 1      # value: the pid
    SENT = 2        # value: length; sum; other: it carries a cookie
    RECEIVED = 3    # value: length; sum; other: the sender's last mark
    REFUSED = 4     # value: the errno of a send
    OFFERED = 5     # value: length; sum: of the region
    POSTED = 6      # value: length; sum: of the local buffer, or the addend
    STATUS = 7      # value; sum: of the local buffer; other: mark at posting
    NOTICE = 8      # its datagram came; sum: of the region, if value
    REVOKED = 9     # the region was freed under it; sum: of the region then
    SETTLED = 10    # value: the key lives; sum: found; other: last stored
    RECHECKED = 11  # a buffer has rested; sum: found; other: last stored
    CANCELLED = 12  # RDS_CANCEL_SENT_TO, for all operations
    DISTRUSTED = 13  # no operation uses a key older than generation id
    RESET = 14      # id: the last mark; value: connections that it broke
    QUIET = 15      # all offers are settled, and no more will be made
    CLOSING = 16
    KILLED = 17
    EXITED = 18     # value: the wait status
    ANSWERED = 19   # the target's answer to its datagram came
    LEFT = 20       # as SENT, by a socket that then closed
    INHERITED = 21  # as RECEIVED, of such a datagram


# The two ends of each stream of plain datagrams.
STREAMS = (Event.SENT, Event.RECEIVED), (Event.LEFT, Event.INHERITED)


class Lane(enum.IntEnum):
    """As in load/worker.h."""

    ONCE_WRITE = 0
    ONCE_READ = 1
    LASTING_WRITE = 2
    LASTING_READ = 3
    SILENT_READ = 4
    LASTING_ADD = 5

    @classmethod
    def of(cls, operation: int) -> "Lane":
        return cls(operation % len(cls))


class Status(enum.IntEnum):
    SUCCESS = 0
    REMOTE_ERROR = 1
    CANCELED = 2
    DROPPED = 3
    OTHER_ERROR = 4


class Record(NamedTuple):
    ms: int
    pair: int
    event: int
    id: int = 0
    value: int = 0
    sum: int = 0
    other: int = 0


def unpack(log: bytes | bytearray) -> Iterator[Record]:
    return map(Record._make, LAYOUT.iter_unpack(log))


def partner_of(host: str) -> str:
    return HOSTS[1 - HOSTS.index(host)]


@dataclasses.dataclass
class Journal:
    """What the driver did. Fault 0 is the start."""

    mainline: bool = False
    atomics: bool = False
    faults: list[str] = dataclasses.field(default_factory=list)
    # For each fault that has ended, the pairs that must then advance.
    expected: list[list[int]] = dataclasses.field(default_factory=list)
    # Pairs that were given time to finish all that they had begun.
    drained: list[int] = dataclasses.field(default_factory=list)
    rmmod_ms: list[int] = dataclasses.field(default_factory=list)
    crossings: int = 0

    @property
    def lanes(self) -> list[Lane]:
        """Mainline ends a silent operation only on a later datagram's ack."""
        return list(Lane)[:Lane.SILENT_READ if self.mainline else
                          None if self.atomics else Lane.LASTING_ADD]

    def runs_rdsx(self, host: str) -> bool:
        return host == HOSTS[0] or not self.mainline

    def save(self, folder: Path) -> None:
        (folder / "journal.json").write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> "Journal":
        return cls(**json.loads((folder / "journal.json").read_text()))
