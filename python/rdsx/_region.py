# SPDX-License-Identifier: GPL-2.0-only
"""Regions, and parts of them."""

from __future__ import annotations

import errno
import mmap
from typing import TYPE_CHECKING, Any, overload

from ._errors import check, in_range
from ._hold import Hold
from ._memory import Exporter
from ._native import ffi, lib

if TYPE_CHECKING:
    from ._channel import Channel
    from ._hold import Readable, Writable

MAX_REGION_BYTES = 16 << 40
RAISE_THE_LIMIT = "raise 'ulimit -l', or register less"


class Registration:
    """A region as its socket keeps it: memory that is held until its end."""

    def __init__(self, channel: Channel, memory: int | Writable) -> None:
        if isinstance(memory, int):
            size = in_range("the size", memory, 1, MAX_REGION_BYTES)
            memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        self.channel = channel
        self.hold: Hold | None = Hold(memory, writable=True)
        self.length = in_range("the size", len(self.hold.view), 1,
                               MAX_REGION_BYTES)
        self.closed = False
        # The kernel stores here, so no exception can lose the cookie.
        self.cookie = ffi.new("rds_rdma_cookie_t *")

    def begin(self, flags: int) -> None:
        assert self.hold
        self.channel.registrations.add(self)
        result = lib.rdsx_register(self.channel.fd, self.hold.pointer,
                                   self.length, flags, self.cookie)
        if result:
            self.let_go()
        check(result, f"register {self.length} bytes", ENOMEM=RAISE_THE_LIMIT,
              EPERM=RAISE_THE_LIMIT,
              EINVAL="read_only excludes write_only and events")

    def end(self) -> None:
        """While an operation uses the region, the channel tries again."""
        self.closed = True
        if self.hold:
            self.channel.ending.add(self)
            # EINVAL: it was use-once, and has ended by itself.
            if lib.rdsx_free(self.channel.fd, self.cookie[0]) in (
                    0, -errno.EINVAL):
                self.let_go()

    def let_go(self) -> None:
        self.hold = None
        self.channel.registrations.discard(self)
        self.channel.ending.discard(self)

    def view(self) -> memoryview:
        hold = self.hold
        if self.closed or not hold:
            raise ValueError("the region is closed; register a new one")
        return hold.view


class Part(Exporter):
    """Some bytes of a region. It is a buffer."""

    def __init__(self, registration: Registration, offset: int,
                 length: int) -> None:
        self._registration = registration
        self._offset = offset
        self._length = length

    @property
    def memory(self) -> memoryview:
        """A view of the bytes, which stays valid after the region's end."""
        return self._registration.view()[self._offset:][:self._length]

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> int: ...

    @overload
    def __getitem__(self, index: slice) -> memoryview: ...

    def __getitem__(self, index: int | slice) -> int | memoryview:
        return self.memory[index]

    @overload
    def __setitem__(self, index: int, value: int) -> None: ...

    @overload
    def __setitem__(self, index: slice, value: Readable) -> None: ...

    def __setitem__(self, index: Any, value: Any) -> None:
        self.memory[index] = value

    def part(self, offset: int, length: int) -> Part:
        in_range("the offset", offset, 0, self._length)
        in_range("the length", length, 0, self._length - offset)
        return Part(self._registration, self._offset + offset, length)

    def sync_for_cpu(self) -> None:
        """Let this program see what peers have written with no message."""
        self._sync(lib.RDSX_SYNC_FOR_CPU)

    def sync_for_device(self) -> None:
        """Let peers see what this program has stored."""
        self._sync(lib.RDSX_SYNC_FOR_DEVICE)

    def _sync(self, direction: int) -> None:
        registration = self._registration
        with registration.channel.guard():
            registration.view()
            check(lib.rdsx_sync(registration.channel.descriptor(),
                                registration.cookie[0], self._offset,
                                self._length, direction),
                  "sync the region", EINVAL="it was use-once, and has ended")


class Region(Part):
    """Memory that peers may use by RDMA. A socket's register() makes one."""

    @property
    def cookie(self) -> int:
        return int(self._registration.cookie[0])

    def close(self) -> None:
        """End the region, once it is the local buffer of no operation."""
        channel = self._registration.channel
        if channel.is_ours():
            with channel.lock:
                channel.inbox.watched.pop(self.cookie, None)
                channel.inbox.changed.pop(self.cookie, None)
                self._registration.end()

    def __enter__(self) -> Region:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
