# SPDX-License-Identifier: GPL-2.0-only
"""What a call waits for. How it waits is up to the kind of socket."""

from __future__ import annotations

import abc
import errno
import time
from collections import deque
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from ._errors import refusal

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._channel import Channel
    from ._request import Request

# So many requests are offered to the kernel at a time.
AT_ONCE = 32
# poll() takes no more than 24 days.
LONGEST_WAIT_SECONDS = 86400.0


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and timeout != timeout:
            raise ValueError("the time-out is NaN; give seconds, or None")
        self.timeout = timeout
        self.start = time.monotonic()

    def seconds_left(self, what: object) -> float:
        """Return how long to wait now, or raise TimeoutError."""
        if self.timeout is None:
            return LONGEST_WAIT_SECONDS
        left = self.start + self.timeout - time.monotonic()
        if left <= 0:
            raise TimeoutError(errno.ETIMEDOUT, f"cannot {what} within "
                               f"{self.timeout:g} s; see 'rdsx peers'")
        return min(left, LONGEST_WAIT_SECONDS)


class Job(abc.ABC):
    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    def attempt(self) -> bool:
        """Do what can be done without waiting. Return whether that was all."""
        with self.channel.guard():
            self.channel.descriptor()
            try:
                return self.advance()
            finally:
                self.channel.announce()

    @abc.abstractmethod
    def advance(self) -> bool:
        """The work of attempt()."""

    @abc.abstractmethod
    def result(self) -> Any:
        """Return or raise what the call does."""

    def is_due(self, refusing: set[bytes]) -> bool:
        """After news: whether its task should be woken for an attempt."""
        return True

    def abandon(self) -> None:
        """Nobody waits for it any more."""


class Taking(Job):
    """Gets a datagram or event, in its caller's own task so none is lost."""

    def __init__(self, channel: Channel, take: Callable[[], object],
                 is_datagram: bool) -> None:
        super().__init__(channel)
        self.take = take
        self.is_datagram = is_datagram
        self.taken: object = None

    def __str__(self) -> str:
        return "receive a datagram" if self.is_datagram else "get an event"

    def advance(self) -> bool:
        self.channel.pump(self.is_datagram
                          and not self.channel.inbox.datagrams)
        self.taken = self.take()
        return self.taken is not None

    def result(self) -> Any:
        return self.taken


class Submitting(Job):
    """Gives requests to the kernel in order, and sees them end."""

    def __init__(self, channel: Channel, requests: list[Request]) -> None:
        super().__init__(channel)
        self.requests = requests
        self.unsent = deque(requests)
        self.unfinished = deque(requests)
        try:
            for request in requests:
                request.aim(channel)
        except BaseException:
            # Or the traceback would hold the buffers.
            self.abandon()
            raise

    def __str__(self) -> str:
        return str(self.unfinished[0])

    def advance(self) -> bool:
        self.channel.pump()
        return self.is_due(set())

    def is_due(self, refusing: set[bytes]) -> bool:
        """Refusing are the peers for which other jobs have just failed."""
        while self.unsent and self.unsent[0].peer not in refusing:
            if not self.offer():
                refusing.add(self.unsent[0].peer)
        while self.unfinished and self.unfinished[0].ended:
            self.unfinished.popleft()
        return not self.unfinished

    def offer(self) -> bool:
        """Return False if the next request has to wait."""
        flags = self.unsent[0].send_flags
        offered = list(takewhile(lambda request: request.send_flags == flags,
                                 islice(self.unsent, AT_ONCE)))
        # Off the queue first: after an exception, the kernel may have them.
        for _ in offered:
            self.unsent.popleft()
        result = self.channel.submit(offered)
        self.unsent.extendleft(reversed(offered[max(result, 0):]))
        if result in (-errno.EAGAIN, -errno.ENOBUFS):
            return False
        if result < 0:
            request = self.unsent.popleft()
            request.withdraw(refusal(
                -result, str(request),
                EMSGSIZE="send less at once, or raise send_buffer"))
            self.abandon()
        return True

    def result(self) -> Any:
        for request in self.requests:
            if request.error:
                raise request.error
        return self.requests[0].old_value if self.requests else None

    def abandon(self) -> None:
        while self.unsent:
            self.unsent.popleft().withdraw()
