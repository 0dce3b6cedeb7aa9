# SPDX-License-Identifier: GPL-2.0-only
"""The socket for asyncio, which is slow to import and so is imported late."""

from __future__ import annotations

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, cast

from ._job import Deadline, Job, Submitting
from ._socket import BaseSocket

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

    from ._calls import Batch
    from ._channel import Channel
    from ._inbox import Datagram, PeerEvent, RegionEvent
    from ._request import Request


def wake(alarm: Future[None]) -> None:
    if not alarm.done():
        alarm.set_result(None)


class Watcher:
    """Has a loop collect a channel's statuses, even if no task awaits them."""

    def __init__(self, channel: Channel, loop: AbstractEventLoop) -> None:
        self.channel = channel
        self.loop = loop
        self.alarms: dict[Job, Future[None]] = {}
        with channel.guard():
            channel.descriptor()
            loop.add_reader(channel.edges, self.pump)
            channel.listeners.add(self.wake_those_due)

    def stop(self) -> None:
        self.channel.listeners.discard(self.wake_those_due)
        self.loop.remove_reader(self.channel.edges)

    def pump(self) -> None:
        with self.channel.guard():
            self.channel.pump()
            self.channel.announce()

    def wake_those_due(self) -> None:
        if self.channel.closed or self.loop.is_closed():
            self.stop()
        if self.loop.is_closed():
            return
        refusing: set[bytes] = set()
        for job, alarm in list(self.alarms.items()):
            if not alarm.done() and (self.channel.closed
                                     or job.is_due(refusing)):
                wake(alarm)

    async def sleep(self, job: Job, seconds: float) -> None:
        alarm = self.alarms[job] = self.loop.create_future()
        timer = self.loop.call_later(seconds, wake, alarm)
        try:
            await alarm
        finally:
            timer.cancel()
            del self.alarms[job]


class AsyncSocket(BaseSocket[Coroutine[Any, Any, None],
                             Coroutine[Any, Any, int]]):
    """A socket whose waits are awaited. Tasks of one loop may share it."""

    _watcher: Watcher | None = None

    def _watch(self) -> Watcher:
        import asyncio

        loop = asyncio.get_running_loop()
        if not self._watcher or self._watcher.loop is not loop:
            if self._watcher:
                self._channel.guard()
                self.fileno()
                self._watcher.stop()
            self._watcher = Watcher(self._channel, loop)
        return self._watcher

    async def _run(self, job: Job, timeout: float | None) -> Any:
        try:
            deadline, watcher = Deadline(timeout), self._watch()
            while not job.attempt():
                await watcher.sleep(job, deadline.seconds_left(job))
        finally:
            job.abandon()
        return job.result()

    def _start(self, request: Request, timeout: float | None) -> Any:
        return self._run(Submitting(self._channel, [request]), timeout)

    async def submit(self, batch: Batch, *,
                     timeout: float | None = None) -> None:
        """Wait for all of the requests, and raise the first failure."""
        await self._run(Submitting(self._channel, batch._take()), timeout)

    async def receive(self, *, timeout: float | None = None) -> Datagram:
        return cast("Datagram", await self._run(self._receiving(), timeout))

    async def next_event(self, *, timeout: float | None = None
                         ) -> PeerEvent | RegionEvent:
        return cast("PeerEvent | RegionEvent",
                    await self._run(self._awaiting_event(), timeout))

    async def cancel(self, peer: tuple[str, int]) -> None:
        """Take back all that is queued for that host and port."""
        await self._cancel(self._cancel_target(peer))

    async def _cancel(self, to: Any) -> None:
        import asyncio

        channel = self._channel
        channel.settle(await asyncio.to_thread(channel.take_back, to))

    async def aclose(self) -> None:
        """As close(), but other tasks run while requests are taken back."""
        try:
            if not self._channel.closed and self._channel.is_ours():
                for to in self._channel.busy_peers():
                    await self._cancel(to)
        finally:
            self.close()

    async def __aenter__(self) -> AsyncSocket:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
