# SPDX-License-Identifier: GPL-2.0-only
"""What a socket has collected for its program. None of it grows far."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ._address import Address, from_native
from ._native import lib

if TYPE_CHECKING:
    from ._region import Region

PeerState = Literal["up", "down", "restarted"]
STATES: dict[int, PeerState] = {
    lib.RDSX_PEER_UP: "up", lib.RDSX_PEER_DOWN: "down",
    lib.RDSX_PEER_RESTARTED: "restarted"}
# Of one region's unread events. More are merged into one.
MAX_RANGES = 32


class Datagram(NamedTuple):
    data: bytes
    sender: Address
    cookie: int  # 0 if it carried none
    time_ns: int  # since the Epoch; 0 unless the socket has timestamps


class PeerEvent(NamedTuple):
    host: str
    state: PeerState


class RegionEvent(NamedTuple):
    """Immediate Writes may have changed these bytes, which are synced."""

    region: Region
    offset: int
    length: int


class Inbox:
    def __init__(self) -> None:
        # Only those that a receive has asked for: the kernel has the rest.
        self.datagrams: list[Datagram] = []
        # As in the kernel, the newest of each kind. The oldest comes first.
        self.peer_events: dict[PeerEvent, None] = {}
        # By cookie: the regions that take events, and their (start, end)s.
        self.watched: dict[int, Region] = {}
        self.changed: dict[int, list[tuple[int, int]]] = {}

    def note_peer(self, news: Any) -> None:
        if state := STATES.get(news.event):
            event = PeerEvent(from_native(news.address).host, state)
            self.peer_events.pop(event, None)
            self.peer_events[event] = None

    def note_write(self, event: Any) -> None:
        if event.cookie in self.watched:
            ranges = [*self.changed.get(event.cookie, ()),
                      (event.offset, event.offset + event.length)]
            if len(ranges) > MAX_RANGES:
                ranges = [(min(ranges)[0], max(end for _, end in ranges))]
            self.changed[event.cookie] = ranges

    def take_datagram(self) -> Datagram | None:
        return self.datagrams.pop(0) if self.datagrams else None

    def take_event(self) -> PeerEvent | RegionEvent | None:
        for event in self.peer_events:
            del self.peer_events[event]
            return event
        for cookie in self.changed:
            # The region goes to the back, so that a busy one starves no other.
            (start, end), *rest = self.changed.pop(cookie)
            if rest:
                self.changed[cookie] = rest
            return RegionEvent(self.watched[cookie], start, end - start)
        return None
