# SPDX-License-Identifier: GPL-2.0-only
"""Keeps a buffer where it is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Union

from ._memory import Exporter
from ._native import ffi

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

    Readable = Union[ReadableBuffer, Exporter]
    Writable = Union[WriteableBuffer, Exporter]


class Hold:
    """While this lives, the buffer is not freed, resized or unmapped."""

    def __init__(self, buffer: Any, writable: bool = False) -> None:
        # A view of our own, since the program may release its one.
        with memoryview(buffer) as view:
            if writable and view.readonly:
                raise TypeError("the buffer is read-only; give a writable "
                                "one, such as a bytearray")
            if not view.c_contiguous:
                raise TypeError("the buffer has gaps; give a contiguous one")
            self.view = view.cast("B")
        self.pointer = ffi.cast("void *", ffi.from_buffer(self.view))
        self.address = int(ffi.cast("uintptr_t", self.pointer))
