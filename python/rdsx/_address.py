# SPDX-License-Identifier: GPL-2.0-only
"""Addresses, between (host, port) and union rdsx_address."""

from __future__ import annotations

import errno
from typing import Any, NamedTuple

from ._errors import in_range
from ._native import ffi, lib


class Address(NamedTuple):
    """A numeric host and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else self.host


def as_address(pair: tuple[str, int]) -> Address:
    is_pair = isinstance(pair, (tuple, list)) and len(pair) == 2
    if not (is_pair and isinstance(pair[0], str) and isinstance(pair[1], int)):
        raise TypeError(f"{pair!r} is no host and port; give a string and a "
                        "number, such as '10.0.0.2' and 4000")
    return Address(*pair)


def from_native(native: Any) -> Address:
    bare = ffi.new("union rdsx_address[]", [native])
    lib.rdsx_address_set_port(bare, 0)
    text = ffi.new("char[]", lib.RDSX_ADDRESS_TEXT)
    return Address(ffi.string(lib.rdsx_address_format(bare, text)).decode(),
                   lib.rdsx_address_port(ffi.addressof(native)))


def parse(host: str, port: int) -> Any:
    """Return None unless the host is numeric."""
    native = ffi.new("union rdsx_address *")
    failed = lib.rdsx_address_parse(host.encode(), port, native)
    return None if failed else native


def look_up(name: str) -> list[str]:
    import socket  # Slow to import, and numeric hosts do without it.

    try:
        return [socket.getnameinfo(found[4], socket.NI_NUMERICHOST)[0] for
                found in socket.getaddrinfo(name, 0, type=socket.SOCK_DGRAM)]
    except socket.gaierror as error:
        raise socket.gaierror(error.errno, f"cannot find the host {name!r}: "
                              f"{error.strerror}; give its address") from None


def candidates(host: str, port: int) -> list[Any]:
    """Return each address that the host stands for."""
    as_address((host, port))
    in_range("the port", port, 0, 65535)
    if "\0" not in host and (native := parse(host, port)):
        return [native]
    name = host.strip()
    labels = name.rstrip(".").split(".")
    # The resolver would take "4000" and "10.1" for addresses.
    if labels[-1].isdigit() or not all(
            label.replace("-", "").replace("_", "").isalnum()
            for label in labels):
        raise ValueError(f"{host!r} is no host; give a name, or an address "
                         "such as 10.0.0.1, fd00::1 or fe80::1%eth0")
    return [parse(found, port) for found in look_up(name)]


def is_link_local(native: Any) -> bool:
    first, second = native.v6.sin6_addr.s6_addr[0:2]
    return bool(native.v6.sin6_family == lib.AF_INET6
                and first == 0xfe and second & 0xc0 == 0x80)


def destination(address: tuple[str, int], local: Any) -> Any:
    """Return the address as a socket that is bound to local can reach it."""
    host, port = as_address(address)
    for native in candidates(host, port):
        if native.v6.sin6_family == local.v6.sin6_family:
            if is_link_local(native) and not native.v6.sin6_scope_id:
                native.v6.sin6_scope_id = local.v6.sin6_scope_id
            return native
    family = "IPv6" if local.v6.sin6_family == lib.AF_INET6 else "IPv4"
    raise OSError(errno.EOPNOTSUPP, f"cannot reach {host!r} from an {family} "
                  "socket; use addresses of one family")
