# SPDX-License-Identifier: GPL-2.0-only
"""The calls that make requests, which both sockets and a batch have."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from ._errors import in_range
from ._native import lib
from ._request import Request

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._hold import Readable, Writable
    from ._region import Region

Value = TypeVar("Value")
# What a call returns in place of None, and in place of an atomic's old value.
Done = TypeVar("Done")
Word = TypeVar("Word")

ALL_BITS = 2**64 - 1


def flags_of(**chosen: bool) -> int:
    """Each keyword is the name of a flag of librdsx, less its RDSX_."""
    return sum(getattr(lib, f"RDSX_{name}")
               for name, is_chosen in chosen.items() if is_chosen)


def operation(verb: str, peer: tuple[str, int], message: Readable | None,
              flags: int = 0, **fields: int) -> Request:
    flags |= flags_of(NOTIFY=True, SILENT=message is None)
    return Request(verb, peer, [] if message is None else message,
                   flags=flags, **fields)


class Calls(abc.ABC, Generic[Done, Word]):
    @abc.abstractmethod
    def _start(self, request: Request, timeout: float | None) -> Any:
        """Return the request's result, or something that will give it."""

    def send(self, data: Readable | Sequence[Readable], to: tuple[str, int],
             *, region: Region | None = None, confirm: bool = False,
             zero_copy: bool = False, timeout: float | None = None) -> Done:
        """Queue a datagram, which may carry the cookie of a region.

        With confirm or zero_copy, wait until the peer has acknowledged it.
        """
        request = Request("send to", to, data, kind=lib.RDSX_DATAGRAM,
                          flags=flags_of(NOTIFY=confirm or zero_copy),
                          cookie=0 if region is None else region.cookie)
        if zero_copy:
            request.lend_payload()
        return cast(Done, self._start(request, timeout))

    def read(self, peer: tuple[str, int], cookie: int,
             buffer: Writable | Sequence[Writable], *, offset: int = 0,
             message: Readable | None = None, confirm: bool = False,
             timeout: float | None = None) -> Done:
        """Fill the buffer from the peer's region."""
        request = operation(
            "read from", peer, message, flags_of(REMOTE_COMPLETE=confirm),
            kind=lib.RDSX_READ, cookie=cookie, offset=offset)
        request.add_buffer(buffer, writable=True)
        return cast(Done, self._start(request, timeout))

    def write(self, peer: tuple[str, int], cookie: int,
              buffer: Readable | Sequence[Readable], *, offset: int = 0,
              message: Readable | None = None, confirm: bool = False,
              immediate: bool = False, repeatable: bool = False,
              timeout: float | None = None) -> Done:
        """Copy the buffer into the peer's region."""
        if immediate and message is not None:
            raise ValueError("an immediate Write has no message; give one of "
                             "the two")
        request = operation(
            "write to", peer, message,
            flags_of(REMOTE_COMPLETE=confirm, IMMEDIATE=immediate,
                     REPEATABLE=repeatable),
            kind=lib.RDSX_WRITE, cookie=cookie, offset=offset)
        request.add_buffer(buffer, writable=False)
        return cast(Done, self._start(request, timeout))

    def fetch_add(self, peer: tuple[str, int], cookie: int, add: int, *,
                  offset: int = 0, nocarry_mask: int | None = None,
                  message: Readable | None = None,
                  timeout: float | None = None) -> Word:
        """Add to a word of 64 bits, and return its old value."""
        return self._start_atomic(operation(
            "add at", peer, message, cookie=cookie, offset=offset,
            kind=(lib.RDSX_FETCH_ADD if nocarry_mask is None
                  else lib.RDSX_MASKED_FETCH_ADD),
            add=in_range("add", add, -2**63, ALL_BITS) & ALL_BITS,
            nocarry_mask=nocarry_mask or 0), timeout)

    def compare_swap(self, peer: tuple[str, int], cookie: int, compare: int,
                     swap: int, *, offset: int = 0,
                     compare_mask: int | None = None,
                     swap_mask: int | None = None,
                     message: Readable | None = None,
                     timeout: float | None = None) -> Word:
        """Replace a word if it equals compare, and return its old value."""
        fields = {"kind": lib.RDSX_COMPARE_SWAP}
        if compare_mask is not None or swap_mask is not None:
            fields = {
                "kind": lib.RDSX_MASKED_COMPARE_SWAP,
                "compare_mask":
                    ALL_BITS if compare_mask is None else compare_mask,
                "swap_mask": ALL_BITS if swap_mask is None else swap_mask}
        return self._start_atomic(operation(
            "swap at", peer, message, cookie=cookie, offset=offset,
            compare=compare, swap=swap, **fields), timeout)

    def _start_atomic(self, request: Request, timeout: float | None) -> Word:
        request.add_old_value()
        return cast(Word, self._start(request, timeout))


class Outcome(Generic[Value]):
    """What has become of one request of a batch."""

    def __init__(self, request: Request) -> None:
        self._request = request

    def result(self) -> Value:
        """Return or raise as the socket's own call would have."""
        if not self._request.ended:
            raise RuntimeError("the request has not ended; submit its batch, "
                               "or after a time-out cancel it")
        if self._request.error:
            raise self._request.error
        return cast(Value, self._request.old_value)


class Batch(Calls[Outcome[None], Outcome[int]]):
    """Notes requests, for a socket's submit()."""

    def __init__(self) -> None:
        self._requests: list[Request] | None = []

    def _noted(self) -> list[Request]:
        if self._requests is None:
            raise RuntimeError("the batch has been submitted; make a new one")
        return self._requests

    def _start(self, request: Request, timeout: float | None) -> Any:
        if timeout is not None:
            raise ValueError("a batch has one time-out; give it to submit()")
        self._noted().append(request)
        return Outcome(request)

    def _take(self) -> list[Request]:
        requests, self._requests = self._noted(), None
        return requests
