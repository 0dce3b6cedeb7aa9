# SPDX-License-Identifier: GPL-2.0-only
"""The exceptions for statuses, and for the errors of librdsx."""

from __future__ import annotations

import errno
import os

from ._native import ffi, lib


class OperationError(OSError):
    """A request has ended in a status other than success."""


class Dropped(OperationError):
    """The connection broke: all, some or none of the operation happened."""


class RemoteError(OperationError):
    """The cookie is dead, or the range or the rights are wrong."""


class Cancelled(OperationError):
    """The request was taken back."""


class DeviceError(OperationError):
    """A device or the peer's kernel could not do the operation."""


FAILURES: dict[int, tuple[type[OperationError], int, str]] = {
    lib.RDS_RDMA_DROPPED: (
        Dropped, errno.ECONNRESET, "repeat it if twice does no harm"),
    lib.RDS_RDMA_REMOTE_ERROR: (
        RemoteError, errno.EREMOTEIO, "check the cookie, range and rights"),
    lib.RDS_RDMA_CANCELED: (
        Cancelled, errno.ECANCELED, "submit it again if it is still wanted"),
}
OTHER_FAILURE = (DeviceError, errno.EIO, "run 'rdsx doctor' on both hosts")

CURES = {
    errno.EAFNOSUPPORT: "run 'modprobe rdsx'",
    errno.EADDRNOTAVAIL: "give the address of an RDMA device",
    errno.EOPNOTSUPP: "use rdsx and the address of an RDMA device at each end",
    errno.EADDRINUSE: "choose another port",
    errno.EBADF: "open a new one",
}


def failure(status: int, what: str, cure: str = "") -> OperationError:
    kind, number, usual_cure = FAILURES.get(status, OTHER_FAILURE)
    name = ffi.string(lib.rdsx_status_name(status)).decode()
    return kind(number, f"cannot {what}: {name}; {cure or usual_cure}")


def refusal(number: int, what: str, **cures: str) -> OSError:
    """Each of the cures has the name of the errno that it is for."""
    cure = cures.get(errno.errorcode.get(number, ""),
                     CURES.get(number, "see rdsx(7)"))
    return OSError(number, f"cannot {what}: {os.strerror(number)}; {cure}")


def check(result: int, what: str, **cures: str) -> int:
    if result < 0:
        raise refusal(-result, what, **cures)
    return result


def in_range(name: str, number: int, least: int, most: int) -> int:
    if not least <= number <= most:
        raise ValueError(f"{name} is {number}; give a number from {least} to "
                         f"{most}")
    return number


def word(name: str, number: int) -> int:
    return in_range(name, number, 0, 2**64 - 1)
