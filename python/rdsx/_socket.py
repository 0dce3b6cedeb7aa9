# SPDX-License-Identifier: GPL-2.0-only
"""What the two kinds of socket share: all that does not wait."""

from __future__ import annotations

import errno
import os
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ._address import (Address, candidates, destination, from_native,
                       is_link_local)
from ._calls import Calls, Done, Word, flags_of
from ._channel import Channel
from ._errors import check, in_range
from ._job import Taking
from ._native import ffi, lib
from ._region import Region, Registration

if TYPE_CHECKING:
    from ._hold import Writable

Self = TypeVar("Self", bound="BaseSocket[Any, Any]")


class Device(NamedTuple):
    """The device that serves a socket. rdsx(7) explains the atomics."""

    name: str
    iwarp: bool
    atomics: bool
    masked_atomics: bool
    cpu_atomics: bool
    max_transfer_bytes: int
    max_region_bytes: int


def open_channel(host: str, port: int) -> Channel:
    """Bind to the first of the host's addresses that a device has."""
    for local in candidates(host, port):
        fd = lib.rdsx_socket(local)
        if fd != -errno.EADDRNOTAVAIL:
            break
    check(fd, f"bind to {from_native(local[0])}", EINVAL=(
        "name the interface, as in fe80::1%eth0"
        if is_link_local(local) and not local.v6.sin6_scope_id
        else "give the address of one host, and any port but 1"))
    try:
        return Channel(fd, local)
    except OSError:
        os.close(fd)
        raise


class BaseSocket(Calls[Done, Word]):
    def __init__(self, host: str, port: int = 0, *, tos: int = 0,
                 send_buffer: int | None = None,
                 receive_buffer: int | None = None, linger: int | None = None,
                 timestamps: bool = False) -> None:
        """Bind to an address of an RDMA device. Port 0 picks a free one."""
        self._channel = open_channel(host, port)
        self.address: Address = from_native(self._channel.local[0])
        try:
            # With the monitor, a congested port delays no send to another.
            self._set(ZEROCOPY=1, CONGESTION_MONITOR=1,
                      TOS=in_range("tos", tos, 0, 255) or None,
                      SEND_BUFFER=send_buffer, RECEIVE_BUFFER=receive_buffer,
                      LINGER_S=linger, TIMESTAMPS=timestamps or None)
        except BaseException:
            self.close()
            raise

    def _set(self, **options: int | None) -> None:
        for option, value in options.items():
            if value is not None:
                name = option.lower().removesuffix("_s")
                check(lib.rdsx_set_option(
                    self.fileno(), getattr(lib, f"RDSX_OPTION_{option}"),
                    in_range(name, value, 0, 2**31 - 1)), f"set {name}")

    def __repr__(self) -> str:
        state = ", closed" if self._channel.closed else ""
        return f"<rdsx.{type(self).__name__} {self.address}{state}>"

    def fileno(self) -> int:
        """Return the descriptor. Do not send or receive on it."""
        return self._channel.descriptor()

    def resolve(self, address: tuple[str, int]) -> Address:
        """Return the address as a datagram's sender would have it."""
        return from_native(destination(address, self._channel.local)[0])

    def device(self) -> Device:
        info = ffi.new("struct rdsx_device_info *")
        with self._channel.guard():
            check(lib.rdsx_get_device(self.fileno(), info), "find the device")
        return Device(
            name=ffi.string(info.name).decode(errors="replace"),
            iwarp=bool(info.flags & lib.RDSX_DEVICE_IWARP),
            atomics=bool(info.flags & lib.RDSX_DEVICE_ATOMICS),
            masked_atomics=bool(info.flags & lib.RDSX_DEVICE_MASKED_ATOMICS),
            cpu_atomics=bool(info.flags & lib.RDSX_DEVICE_CPU_ATOMICS),
            max_transfer_bytes=info.max_transfer_bytes,
            max_region_bytes=info.max_region_bytes)

    def connect_peer(self, host: str, *, events: bool = True) -> None:
        """Start to connect, and subscribe to the peer's events."""
        peer = destination((host, 0), self._channel.local)
        with self._channel.guard():
            check(lib.rdsx_connect_peer(self.fileno(), peer,
                                        flags_of(PEER_EVENTS=events)),
                  f"connect to {from_native(peer[0])}")

    def register(self, memory: int | Writable, *, read_only: bool = False,
                 write_only: bool = False, use_once: bool = False,
                 events: bool = False) -> Region:
        """Make a buffer, or so many fresh bytes, available to peers."""
        with self._channel.guard():
            self.fileno()
            registration = Registration(self._channel, memory)
            registration.begin(flags_of(
                REGION_READ_ONLY=read_only, REGION_WRITE_ONLY=write_only,
                REGION_USE_ONCE=use_once, REGION_EVENT_RANGES=events))
            region = Region(registration, 0, registration.length)
            if events:
                self._channel.inbox.watched[region.cookie] = region
            return region

    def _receiving(self) -> Taking:
        return Taking(self._channel, self._channel.inbox.take_datagram, True)

    def _awaiting_event(self) -> Taking:
        return Taking(self._channel, self._channel.inbox.take_event, False)

    def _cancel_target(self, peer: tuple[str, int]) -> Any:
        self.fileno()
        return destination(peer, self._channel.local)

    def close(self) -> None:
        """Take back what holds a buffer, end the regions, and close."""
        self._channel.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_channel") and not self._channel.closed:
            self.close()
