# SPDX-License-Identifier: GPL-2.0-only
"""One datagram or operation, and the buffers that it holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._address import as_address, destination
from ._errors import failure, in_range, word
from ._hold import Hold
from ._native import ffi, lib
from ._region import Part

if TYPE_CHECKING:
    from ._channel import Channel

# A device writes an atomic's result, which so needs cache lines of its own.
CACHE_LINE = 256


def hold_pieces(buffers: Any, writable: bool) -> list[Hold]:
    pieces = buffers if isinstance(buffers, (list, tuple)) else [buffers]
    in_range("the number of buffers", len(pieces), 0, lib.IOV_MAX)
    # The kernel refuses an empty piece.
    return [hold for piece in pieces if (hold := Hold(piece, writable)).view]


class Request:
    """All that the kernel may touch is in self.held, until let_go()."""

    def __init__(self, verb: str, to: tuple[str, int], payload: Any,
                 **fields: int) -> None:
        self.verb = verb
        self.to = as_address(to)
        self.fields: dict[str, Any] = {
            name: word(name, number) for name, number in fields.items()}
        self.send_flags = lib.MSG_DONTWAIT
        self.awaits_status = bool(fields["flags"] & lib.RDSX_NOTIFY)
        self.awaits_completion = False
        self.ended = False
        self.error: OSError | None = None
        self.old_value: int | None = None
        self.part: Part | None = None
        self.held: list[object] = []
        self.add_vectors("data", "struct iovec[]", [
            (piece.pointer, len(piece.view))
            for piece in self.hold(payload, False)])

    def __str__(self) -> str:
        return f"{self.verb} {self.to}"

    def hold(self, buffers: Any, writable: bool) -> list[Hold]:
        pieces = hold_pieces(buffers, writable)
        self.held += pieces
        return pieces

    def add_vectors(self, field: str, kind: str, vectors: list[Any]) -> None:
        self.fields[f"{field}_vectors"] = ffi.new(kind, vectors)
        self.fields[f"{field}_count"] = len(vectors)

    def add_buffer(self, buffers: Any, writable: bool) -> None:
        self.add_vectors("local", "struct rds_iovec[]", [
            (piece.address, len(piece.view))
            for piece in self.hold(buffers, writable)])
        if not self.fields["local_count"]:
            raise ValueError("the buffer is empty; give at least one byte")
        if isinstance(buffers, Part):
            self.part = buffers

    def add_old_value(self) -> None:
        room, = self.hold(bytearray(2 * CACHE_LINE), True)
        self.fields["old_value"] = ffi.cast(
            "uint64_t *", room.address + -room.address % CACHE_LINE)

    def lend_payload(self) -> None:
        self.send_flags |= lib.MSG_ZEROCOPY
        self.awaits_completion = True

    @property
    def lends_memory(self) -> bool:
        return self.awaits_completion or (
            self.fields["kind"] != lib.RDSX_DATAGRAM)

    def aim(self, channel: Channel) -> None:
        """Fill in what depends on the socket."""
        self.fields["to"] = destination(self.to, channel.local)
        self.peer = bytes(ffi.buffer(self.fields["to"]))
        if self.part and self.part._registration.channel is channel:
            self.fields.update(
                local_count=0, local_length=len(self.part),
                local_cookie=self.part._registration.cookie[0],
                local_offset=self.part._offset)

    def note_status(self, status: int) -> None:
        if not self.awaits_status:
            return
        if status != lib.RDS_RDMA_SUCCESS:
            self.error = failure(status, str(self))
        elif "old_value" in self.fields:
            self.old_value = self.fields["old_value"][0]
        self.awaits_status = False

    def let_go(self) -> None:
        """The kernel has finished with the request, or never had it."""
        self.ended = True
        self.held.clear()

    def withdraw(self, error: OSError | None = None) -> None:
        """The kernel does not have the request, and will not get it."""
        self.error = error or failure(lib.RDS_RDMA_CANCELED, str(self))
        self.let_go()
