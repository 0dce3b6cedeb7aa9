# SPDX-License-Identifier: GPL-2.0-only
"""Reliable datagrams and RDMA over the AF_RDS sockets of rdsx.

Begin with Socket, or with AsyncSocket under asyncio. The manual's page
python.rst is the guide.
"""

from ._address import Address
from ._async import AsyncSocket
from ._blocking import Socket
from ._calls import Batch, Outcome
from ._errors import (Cancelled, DeviceError, Dropped, OperationError,
                      RemoteError)
from ._inbox import Datagram, PeerEvent, RegionEvent
from ._region import Part, Region
from ._snapshot import Snapshot, SnapshotReader, SnapshotWriter
from ._socket import Device

__all__ = [
    "Address", "AsyncSocket", "Batch", "Cancelled", "Datagram", "Device",
    "DeviceError", "Dropped", "OperationError", "Outcome", "Part", "PeerEvent",
    "Region", "RegionEvent", "RemoteError", "Snapshot", "SnapshotReader",
    "SnapshotWriter", "Socket",
]
