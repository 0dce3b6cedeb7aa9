# SPDX-License-Identifier: GPL-2.0-only
"""The snapshots of librdsx, which owns their memory."""

from __future__ import annotations

import errno
from typing import TYPE_CHECKING, Any, NamedTuple

from ._address import destination, from_native
from ._blocking import Socket
from ._errors import check, failure, in_range, word
from ._hold import Hold
from ._job import Deadline
from ._native import ffi, lib
from ._region import RAISE_THE_LIMIT

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._async import AsyncSocket
    from ._hold import Readable

# The library waits so long at a time, and holds up a close() for as long.
TURN_MS = 100
STATUS_OF_ERROR = {-errno.EREMOTEIO: lib.RDS_RDMA_REMOTE_ERROR,
                   -errno.ECANCELED: lib.RDS_RDMA_CANCELED,
                   -errno.ECONNRESET: lib.RDS_RDMA_DROPPED}


class Snapshot(NamedTuple):
    data: bytes
    sequence: int  # larger for every later value


def valid_capacity(capacity: int) -> int:
    return in_range("the capacity", capacity, 0,
                    lib.RDSX_SNAPSHOT_MAX_CAPACITY)


class SnapshotReader:
    """The side of a snapshot that owns the region."""

    def __init__(self, sock: Socket | AsyncSocket, capacity: int) -> None:
        self._channel = sock._channel
        opened = ffi.new("struct rdsx_reader **")
        with self._channel.guard():
            check(lib.rdsx_reader_open(sock.fileno(), valid_capacity(capacity),
                                       opened), "register the snapshot",
                  ENOMEM=RAISE_THE_LIMIT, EPERM=RAISE_THE_LIMIT)
            self._reader = opened[0]
            self._channel.dependents.add(self.close)
            self.cookie: int = lib.rdsx_reader_cookie(self._reader)

    def read(self) -> Snapshot | None:
        """Return the newest whole value, if one has come. It does not wait."""
        value = ffi.new("struct rdsx_snapshot *")
        with self._channel.guard():
            if not self._reader:
                raise ValueError("the reader is closed; open a new one")
            result = lib.rdsx_reader_read(self._reader, value)
            if result == -errno.ENODATA:
                return None
            check(result, "read the snapshot")
            return Snapshot(ffi.buffer(value.data, value.length)[:],
                            value.sequence)

    def close(self) -> None:
        if self._channel.is_ours():
            with self._channel.lock:
                reader, self._reader = self._reader, None
                self._channel.dependents.discard(self.close)
                if reader:
                    lib.rdsx_reader_close(reader)

    def __enter__(self) -> SnapshotReader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class SnapshotWriter:
    """The side that publishes. The library wants a socket to itself."""

    def __init__(self, host: str, reader: tuple[str, int], cookie: int,
                 capacity: int, *, after: int = 0) -> None:
        config = ffi.new("struct rdsx_writer_config *", {
            "cookie": word("cookie", cookie), "after": word("after", after),
            "capacity": valid_capacity(capacity), "timeout_ms": TURN_MS})
        self._capacity = capacity
        self._socket = Socket(host)
        self._socket._set(SEND_TIMEOUT_MS=TURN_MS)
        channel = self._socket._channel
        to = destination(reader, channel.local)
        self._what = f"publish to {from_native(to[0])}"
        opened = ffi.new("struct rdsx_writer **")
        check(lib.rdsx_writer_open_to(channel.fd, to, config, opened),
              self._what)
        self._writer = writer = opened[0]

        def free() -> None:
            """Cancel first, since this unmaps the buffers of the Writes."""
            channel.dependents.discard(free)
            check(lib.rdsx_cancel(channel.fd, to), "cancel")
            lib.rdsx_writer_close(writer)

        channel.dependents.add(free)

    def _repeat(self, call: Callable[..., int], timeout: float | None,
                *arguments: Any) -> None:
        deadline = Deadline(timeout)
        while True:
            with self._socket._channel.guard():
                self._socket.fileno()
                result = call(self._writer, *arguments)
            if result not in (-errno.ETIMEDOUT, -errno.EINTR):
                break
            deadline.seconds_left(self._what)
        if result in STATUS_OF_ERROR:
            raise failure(STATUS_OF_ERROR[result], self._what,
                          "start the reader, and then the writer again")
        check(result, self._what,
              EMSGSIZE=f"keep values to {self._capacity} bytes")

    def publish(self, data: Readable, *, timeout: float | None = None) -> None:
        """Copy the value and start its Write, which a break may lose."""
        hold = Hold(data)
        self._repeat(lib.rdsx_writer_publish, timeout, hold.pointer,
                     len(hold.view))

    def flush(self, *, timeout: float | None = None) -> None:
        """Wait until the last value is in the reader's memory."""
        self._repeat(lib.rdsx_writer_flush, timeout)

    def close(self) -> None:
        """Close without flushing."""
        self._socket.close()

    def __enter__(self) -> SnapshotWriter:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        with self._socket:
            if kind is None and not self._socket._channel.closed:
                self.flush()
