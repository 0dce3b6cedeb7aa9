# SPDX-License-Identifier: GPL-2.0-only
"""The socket whose calls block."""

from __future__ import annotations

import contextlib
import os
import select
from typing import TYPE_CHECKING, Any, cast

from ._job import Deadline, Job, Submitting
from ._socket import BaseSocket

if TYPE_CHECKING:
    from ._calls import Batch
    from ._inbox import Datagram, PeerEvent, RegionEvent
    from ._request import Request


def wait_for(job: Job, deadline: Deadline) -> None:
    """Another thread may get the news first, and then rings by a pipe."""
    channel, sources = job.channel, select.poll()
    bell, button = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def ring() -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(button, b"!")

    try:
        with channel.lock:
            channel.descriptor()
            sources.register(channel.edges, select.POLLIN)
            sources.register(bell, select.POLLIN)
        while True:
            with channel.lock:
                channel.listeners.discard(ring)
                if job.attempt():
                    return
                channel.listeners.add(ring)
            ready = sources.poll(1000 * deadline.seconds_left(job))
            if bell in dict(ready):
                os.read(bell, select.PIPE_BUF)
    finally:
        with channel.lock:
            channel.listeners.discard(ring)
        os.close(bell)
        os.close(button)


def run(job: Job, timeout: float | None) -> Any:
    try:
        deadline = Deadline(timeout)
        if not job.attempt():
            deadline.seconds_left(job)
            wait_for(job, deadline)
    finally:
        job.abandon()
    return job.result()


class Socket(BaseSocket[None, int]):
    """A socket whose calls block. Threads may share it."""

    def _start(self, request: Request, timeout: float | None) -> Any:
        return run(Submitting(self._channel, [request]), timeout)

    def submit(self, batch: Batch, *, timeout: float | None = None) -> None:
        """Wait for all of the requests, and raise the first failure."""
        run(Submitting(self._channel, batch._take()), timeout)

    def receive(self, *, timeout: float | None = None) -> Datagram:
        return cast("Datagram", run(self._receiving(), timeout))

    def next_event(self, *, timeout: float | None = None
                   ) -> PeerEvent | RegionEvent:
        return cast("PeerEvent | RegionEvent",
                    run(self._awaiting_event(), timeout))

    def cancel(self, peer: tuple[str, int]) -> None:
        """Take back all that is queued for that host and port."""
        channel = self._channel
        channel.settle(channel.take_back(self._cancel_target(peer)))
