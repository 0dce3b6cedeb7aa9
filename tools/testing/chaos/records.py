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
    OFFERED = 5     # value: length; sum: of the region; other: its birth, ms
    # In the next, other says that a Write over the region bears its trailer.
    POSTED = 6      # value: length; sum: of the local buffer, or the addend
    STATUS = 7      # value; sum: of the local buffer; other: mark at posting
    NOTICE = 8      # its datagram came; sum: of the region, if value
    REVOKED = 9     # the region was freed under it; sum: of the region then
    SETTLED = 10    # value: it was synced; sum: found; other: last stored
    RECHECKED = 11  # a buffer has rested; sum: found; other: last stored
    CANCELLED = 12  # RDS_CANCEL_SENT_TO, for all operations
    DISTRUSTED = 13  # no operation uses a key older than generation id
    RESET = 14      # id: the last mark; value: connections that it broke
    QUIET = 15      # all offers are settled, and no more will be made
    CLOSING = 16
    KILLED = 17
    EXITED = 18     # value: the wait status
    ANSWERED = 19   # the target's answer to its datagram came
    LEFT = 20       # id: a socket that then closed; value; sum; other: mark
    INHERITED = 21  # such a datagram came; id, value and sum as above
    TRAILER = 22    # as NOTICE, of the datagram that follows a silent one
    TWIN_SENT = 23  # as LEFT, by one socket to port id of two
    TWIN_RECEIVED = 24  # as INHERITED; other: the kernel's time stamp
    PROVOKED = 25   # a bystander has met congestion, or a failure
    UNPLUGGED = 26  # a device of this host is about to go; id: the next mark
    SPARED = 27     # value: from now on a rail is left alone, or no longer
    PEER_DOWN = 28  # that peer event came; only with rails


# The two ends of each stream of plain datagrams. All but the first are split
# by id, and keep their order only within each part.
SPLIT_STREAMS = ((Event.LEFT, Event.INHERITED),
                 (Event.TWIN_SENT, Event.TWIN_RECEIVED))
STREAMS = (Event.SENT, Event.RECEIVED), *SPLIT_STREAMS


class Role(enum.IntEnum):
    """As in load/worker.h. All but the first are bystanders."""

    WORKER = 0
    SLEEPER = 1     # never reads
    FLOODER = 2
    LENDER = 3      # frees its region after some Writes
    WRITER = 4      # and goes on when they fail
    TRESPASSER = 5  # reads and writes past the region's end


class Lane(enum.IntEnum):
    """As in load/worker.h: a kind of operation, not the module's lane."""

    ONCE_WRITE = 0
    ONCE_READ = 1
    LASTING_WRITE = 2
    LASTING_READ = 3
    SILENT_READ = 4
    SILENT_WRITE = 5
    LASTING_ADD = 6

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

    # What b runs: "rdsx" as a does, the last "release", or "mainline".
    peer: str = "rdsx"
    rails: bool = False
    faults: list[str] = dataclasses.field(default_factory=list)
    # For each fault that has ended, the pairs that must then advance.
    expected: list[list[int]] = dataclasses.field(default_factory=list)
    # Pairs that were given time to finish all that they had begun.
    drained: list[int] = dataclasses.field(default_factory=list)
    rmmod_ms: list[int] = dataclasses.field(default_factory=list)
    crossings: int = 0
    # Marks after which no worker's operation may fail, until the next. With
    # each, the host that refuses a bystander's requests then, or "".
    sheltered: list[tuple[int, str]] = dataclasses.field(default_factory=list)
    # Each flood's number as a fault, and the connections lost during it.
    floods: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    # The module's own counts.
    refusals: int = 0
    lanes_opened: int = 0
    sockets_moved: int = 0
    path_failures: int = 0
    lanes_failed_over: int = 0
    # Links that were cut while the other was left alone.
    cuts: int = 0
    # For how long faults were dealt; 0 if the run broke off.
    seconds: int = 0

    @property
    def mainline(self) -> bool:
        return self.peer == "mainline"

    @property
    def cookies_follow(self) -> bool:
        """Towards an older peer a cookie dies with its device."""
        return self.peer == "rdsx"

    @property
    def lanes(self) -> list[Lane]:
        """Mainline ends a silent operation only on a later datagram's ack.

        The last release mishandles silent Reads and atomics under loss.
        """
        return list(Lane)[:Lane.SILENT_READ if self.peer != "rdsx" else None]

    def module_of(self, host: str) -> str:
        return "rdsx" if host == HOSTS[0] else self.peer

    def save(self, folder: Path) -> None:
        (folder / "journal.json").write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> "Journal":
        return cls(**json.loads((folder / "journal.json").read_text()))
