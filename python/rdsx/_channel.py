# SPDX-License-Identifier: GPL-2.0-only
"""A descriptor, and the owner of all memory that the kernel has through it.

A request or region is recorded here before the kernel hears of it, and is
forgotten only when the kernel is known to have finished. So an exception at
any point can make a hold last longer, but never shorter.

Datagrams stay in the kernel until they are asked for, where they congest the
port. That leaves the descriptor readable, so waits are for an edge-triggered
epoll of it, which reports each wake-up of the kernel once.
"""

from __future__ import annotations

import atexit
import errno
import mmap
import os
import select
import time
from threading import RLock
from typing import TYPE_CHECKING, Any

from ._address import from_native
from ._errors import check
from ._inbox import Datagram, Inbox
from ._memory import keep_for_ever
from ._native import ffi, lib

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._region import Registration
    from ._request import Request

EDGES = select.EPOLLIN | select.EPOLLOUT | select.EPOLLET
# 1 MiB and one of the sender's pages, which may be larger than ours.
LONGEST_DATAGRAM = (1 << 20) + (64 << 10)
# Peers can raise events faster than they are read. So many, and others go on.
EVENTS_AT_ONCE = 16
# How long closing waits for the completions of zero copy.
PATIENCE_SECONDS = 5

# Those that are open, or hold memory. Neither the collector of garbage nor the
# end of the interpreter may free them.
channels: set[Channel] = set()
keep_for_ever(channels)


@atexit.register
def close_all() -> None:
    for channel in list(channels):
        channel.close()


class Channel:
    def __init__(self, fd: int, local: Any) -> None:
        self.fd = fd
        self.local = local
        self.pid = os.getpid()
        self.closed = False
        self.lock = RLock()
        self.in_flight: dict[int, Request] = {}
        # A signal handler that cancels may run before the kernel has these.
        self.on_offer: list[int] = []
        self.last_token = 0
        self.registrations: set[Registration] = set()
        self.ending: set[Registration] = set()
        self.inbox = Inbox()
        # Called when the channel closes, while its descriptor is still open.
        self.dependents: set[Callable[[], None]] = set()
        # Called with the lock held, when something may have changed.
        self.listeners: set[Callable[[], None]] = set()
        self.has_news = False
        self.arrival = ffi.new("struct rdsx_arrival *")
        self.preview = ffi.new("struct rdsx_arrival *")
        self.payload = ffi.from_buffer(
            mmap.mmap(-1, LONGEST_DATAGRAM, mmap.MAP_PRIVATE))
        self.edges = select.epoll()
        self.edges.register(fd, EDGES)
        channels.add(self)

    def is_ours(self) -> bool:
        return self.pid == os.getpid()

    def guard(self) -> RLock:
        """Return the lock. A child of fork() would steal the statuses."""
        if not self.is_ours():
            raise RuntimeError(f"the socket belongs to process {self.pid}; "
                               "open a new one after fork()")
        return self.lock

    def descriptor(self) -> int:
        if self.closed:
            raise OSError(errno.EBADF, "the socket is closed; open a new one")
        return self.fd

    def submit(self, requests: list[Request]) -> int:
        """As rdsx_submit_batch(), for requests with the same send_flags."""
        tokens = [self.new_token() for _ in requests]
        for token, request in zip(tokens, requests):
            request.fields.update(token=token, completion=token)
        batch = ffi.new("struct rdsx_request[]",
                        [request.fields for request in requests])
        try:
            self.on_offer = tokens
            self.in_flight.update(zip(tokens, requests))
            result: int = lib.rdsx_submit_batch(self.fd, batch, len(requests),
                                                requests[0].send_flags)
        finally:
            self.on_offer = []
        for index, token in enumerate(tokens):
            if index < result:
                self.retire(token)
            else:
                self.in_flight.pop(token, None)
        return result

    def new_token(self) -> int:
        """It serves for the completion too, which has 32 bits."""
        while True:
            self.last_token = (self.last_token + 1) % 2**32
            if self.last_token not in self.in_flight:
                return self.last_token

    def retire(self, token: int) -> None:
        """Let go of a request if nothing more is to come for it."""
        request = self.in_flight.get(token)
        if request and not (request.awaits_status
                            or request.awaits_completion):
            request.let_go()
            self.in_flight.pop(token, None)

    def pump(self, for_datagram: bool = False) -> None:
        """Collect the notifications, and if asked one datagram behind them."""
        if self.edges.poll(0, 1):
            self.has_news = True
        self.note_arrival()
        events = 0
        while (for_datagram or self.notification_is_next()) and self.collect():
            if self.arrival.kind == lib.RDSX_ITEM_DATAGRAM:
                self.note_datagram()
                break
            self.note_arrival()
            events += self.arrival.kind != lib.RDSX_ITEM_STATUSES
            if events == EVENTS_AT_ONCE:
                self.edges.modify(self.fd, EDGES)  # reports the rest anew
                break
        for registration in list(self.ending):
            registration.end()

    def notification_is_next(self) -> bool:
        return has_come(lib.rdsx_collect_vectors(
            self.fd, ffi.NULL, 0, lib.MSG_PEEK, self.preview, 0)) and (
                self.preview.kind != lib.RDSX_ITEM_DATAGRAM)

    def collect(self) -> bool:
        return has_come(lib.rdsx_collect(self.fd, self.payload,
                                         len(self.payload), self.arrival, 0))

    def note_datagram(self) -> None:
        arrival = self.arrival
        self.inbox.datagrams.append(Datagram(
            ffi.buffer(self.payload)[:arrival.length],
            from_native(getattr(arrival, "from")), arrival.cookie,
            arrival.time_ns))

    def note_arrival(self) -> None:
        """If an exception cuts this short, the next pump() does it again."""
        arrival = self.arrival
        for index in range(arrival.count):
            self.has_news = True
            if arrival.kind == lib.RDSX_ITEM_STATUSES:
                self.note_status(arrival.statuses[index].user_token,
                                 arrival.statuses[index].status)
            elif arrival.kind == lib.RDSX_ITEM_COMPLETIONS:
                self.note_completion(arrival.completions[index])
            elif arrival.kind == lib.RDSX_ITEM_EVENTS:
                self.inbox.note_write(arrival.events[index])
            elif arrival.kind == lib.RDSX_ITEM_PEERS:
                self.inbox.note_peer(arrival.peers[index])
        if arrival.kind == lib.RDSX_ITEM_CONGESTION:
            self.has_news = True
        arrival.count = 0

    def note_status(self, token: int, status: int) -> None:
        if request := self.in_flight.get(token):
            request.note_status(status)
            self.retire(token)

    def note_completion(self, token: int) -> None:
        if request := self.in_flight.get(token):
            request.awaits_completion = False
            self.retire(token)

    def announce(self) -> None:
        if self.has_news:
            for listener in list(self.listeners):
                listener()
            self.has_news = False

    def take_back(self, to: Any) -> list[int]:
        """Cancel, and return the tokens for settle(). Any thread may."""
        peer = bytes(ffi.buffer(to))
        with self.guard():
            tokens = [token for token, request in self.in_flight.items()
                      if request.peer == peer and token not in self.on_offer]
            # This can take seconds, in which another thread may close ours.
            copy = os.dup(self.fd)
        try:
            check(lib.rdsx_cancel(copy, to), "cancel")
        finally:
            os.close(copy)
        return tokens

    def settle(self, tokens: list[int]) -> None:
        """Cancelling waits for the device, and queues the statuses.

        One that is missing will never come: another holder of the descriptor
        has read it, or an exception has kept the request from the kernel.
        """
        with self.lock:
            if self.fd >= 0:
                self.pump()
                for token in tokens:
                    self.note_status(token, lib.RDS_RDMA_DROPPED)
                self.has_news = True
                self.announce()

    def busy_peers(self) -> list[Any]:
        """The destinations of the requests whose memory the kernel has."""
        with self.guard():
            return list({request.peer: request.fields["to"]
                         for request in self.in_flight.values()
                         if request.lends_memory}.values())

    def await_completions(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (left := deadline - time.monotonic()) > 0 and any(
                each.awaits_completion for each in self.in_flight.values()):
            self.edges.poll(left, 1)
            self.pump()

    def reclaim(self) -> None:
        """close(2) would do this only for the last copy of the descriptor."""
        self.closed = self.has_news = True
        self.announce()
        for close in list(self.dependents):
            close()
        self.pump()
        for to in self.busy_peers():
            self.settle(self.take_back(to))
        self.await_completions()
        for registration in list(self.registrations):
            registration.end()
        for token, request in list(self.in_flight.items()):
            if not request.lends_memory:
                self.note_status(token, lib.RDS_RDMA_CANCELED)

    def close_descriptors(self) -> None:
        self.closed = True
        fd, self.fd = self.fd, -1
        self.edges.close()
        self.payload = None
        if fd >= 0:
            os.close(fd)

    def close(self) -> None:
        """After an exception it can be called again, as it is at exit."""
        if not self.is_ours():
            self.close_descriptors()
            return
        with self.lock:
            if self.fd >= 0:
                self.reclaim()
                self.close_descriptors()
            if not self.in_flight and not self.registrations:
                channels.discard(self)


def has_come(result: int) -> bool:
    return result != -errno.ETIMEDOUT and not check(result, "receive")
