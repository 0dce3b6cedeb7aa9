# SPDX-License-Identifier: GPL-2.0-only
"""Plays rdsx(7) for programs that have mock_shim.c, as far as the tests go.

It loads and stores in their memory as a device would: after sendmsg() has
returned. Hosts in 10.77.128.0/24 are dead, and every other is this one.
"""

import contextlib
import dataclasses
import errno
import ipaddress
import itertools
import os
import selectors
import socket
import struct
import subprocess
import threading
import time
import weakref
from pathlib import Path

DEAD = ipaddress.ip_network("10.77.128.0/24")
SOL_RDS = 276
SUCCESS, REMOTE_ERROR, CANCELED, DROPPED = range(4)
# Control messages, and flags of an operation, of its options and of a region.
ARGS, DEST, STATUS, CONG_UPDATE, SEND_STATUS = 1, 2, 4, 5, 10
FADD, CSWP, MASKED_FADD, MASKED_CSWP, ZCOPY_COOKIE, COMPLETION = (
    6, 7, 8, 9, 12, 13)
OPTIONS, REGION_EVENT, PEER_EVENT = 0x7801, 0x7802, 0x7803
WRITE, NOTIFY, SILENT = 0x1, 0x20, 0x40
IMMEDIATE, LOCAL_REGION = 0x1, 0x2
READ_ONLY, WRITE_ONLY, USE_ONCE, EVENT_RANGES = 0x1, 0x2, 0x4, 0x10
MSG_ZEROCOPY, SO_TIMESTAMPNS = 0x4000000, 35
MSGHDR, CMSGHDR = struct.Struct("PIPNPNi"), struct.Struct("Nii")


def refuse_if(condition: object, number: int) -> None:
    if condition:
        raise OSError(number, os.strerror(number))


class Memory:
    def __init__(self, pid: int) -> None:
        self.fd = os.open(f"/proc/{pid}/mem", os.O_RDWR)
        weakref.finalize(self, os.close, self.fd)

    def load(self, address: int, size: int) -> bytes:
        return os.pread(self.fd, size, address) if size else b""

    def store(self, address: int, data: bytes) -> None:
        os.pwrite(self.fd, data, address)

    def numbers(self, address: int, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout,
                             self.load(address, struct.calcsize(layout)))

    def vectors(self, address: int, count: int) -> list[tuple[int, int]]:
        words = self.numbers(address, f"{2 * count}Q")
        return list(zip(words[::2], words[1::2]))

    def gather(self, vectors: list[tuple[int, int]]) -> bytes:
        return b"".join(self.load(*vector) for vector in vectors)

    def scatter(self, vectors: list[tuple[int, int]], data: bytes) -> None:
        for address, size in vectors:
            self.store(address, data[:size])
            data = data[size:]


def host_of(name: bytes) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(name[4:8] if len(name) == 16 else name[8:24])


def name_at(memory: Memory, address: int) -> bytes:
    family, = memory.numbers(address, "H")
    return memory.load(address, 16 if family == socket.AF_INET else 28)


@dataclasses.dataclass(eq=False)
class Port:
    line: socket.socket
    name: bytes = b""
    options: dict[int, int] = dataclasses.field(default_factory=dict)
    datagrams: list[tuple[bytes, bytes, int]] = dataclasses.field(
        default_factory=list)
    notes: list[tuple[int, bytes]] = dataclasses.field(default_factory=list)
    refused: set["Port"] = dataclasses.field(default_factory=set)

    def wake(self) -> None:
        with contextlib.suppress(OSError):
            self.line.send(b"!", socket.MSG_DONTWAIT)

    def notify(self, kind: int, body: bytes) -> None:
        self.notes.append((kind, body))
        self.notes.sort(key=lambda note: note[0] != STATUS)
        self.wake()

    def is_congested(self) -> bool:
        return sum(len(data) for data, _, _ in self.datagrams) > (
            self.options.get(socket.SO_RCVBUF, 1 << 22))


@dataclasses.dataclass
class Region:
    owner: Port
    memory: Memory
    address: int
    length: int
    flags: int


@dataclasses.dataclass(eq=False)
class Message:
    port: Port
    memory: Memory
    to: bytes
    payload: bytes
    controls: dict[int, bytes]
    vectors: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    kind: int = 0
    cookie: int = 0
    offset: int = 0
    flags: int = 0
    token: int = 0
    options: int = 0
    local_cookie: int = 0

    def end(self, status: int) -> None:
        if self.flags & NOTIFY:
            self.port.notify(STATUS, struct.pack("Qi4x", self.token, status))
        if cookie := self.controls.get(ZCOPY_COOKIE):
            self.port.notify(COMPLETION, struct.pack("I4s28x", 1, cookie))
        self.port.wake()


def atomic_result(kind: int, old: int, operands: tuple[int, ...]) -> int:
    first, second, compare_mask, swap_mask = operands
    if kind in (FADD, MASKED_FADD):
        tops = (second if kind == MASKED_FADD else 0) | 1 << 63
        return (old & ~tops) + (first & ~tops) ^ (old ^ first) & tops
    if kind == CSWP:
        compare_mask = swap_mask = 2**64 - 1
    if (old ^ first) & compare_mask:
        return old
    return old & ~swap_mask | second & swap_mask


class Kernel:
    def __init__(self, folder: Path) -> None:
        shim, path = folder / "shim.so", str(folder / "mock")
        subprocess.run(["cc", "-D_GNU_SOURCE", "-Wall", "-shared", "-fPIC",
                        "-o", shim, Path(__file__).with_name("mock_shim.c")],
                       check=True)
        self.environment = {"LD_PRELOAD": str(shim), "RDSX_MOCK": path}
        # One in so many operations runs, but is said to be dropped.
        self.drops_every = 0
        self.operations = itertools.count(1)
        self.numbers = itertools.count(40000)
        self.ports: dict[int, Port] = {}
        self.regions: dict[int, Region] = {}
        self.queue: list[Message] = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(path)
        self.listener.listen()
        self.lines = selectors.DefaultSelector()
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        calls = (self.bind, self.getsockname, self.setsockopt, self.getsockopt,
                 self.ioctl, self.sendmsg, self.recvmsg)
        while True:
            line = self.listener.accept()[0]
            for key, _ in self.lines.select(0):
                self.release(key.data)
            # The caller may have been killed.
            with contextlib.suppress(OSError, KeyError, struct.error):
                call, pid, inode, *rest = struct.unpack("7q", line.recv(56))
                if call == 0:
                    self.ports[inode] = Port(line)
                    self.lines.register(line, selectors.EVENT_READ, inode)
                try:
                    result = call and calls[call - 1](self.ports[inode],
                                                      Memory(pid), *rest)
                except OSError as error:
                    result = -error.errno
                line.send(struct.pack("q", result))
            if line not in self.lines.get_map():
                line.close()
            for message in list(self.queue):
                if host_of(message.to) not in DEAD:
                    self.queue.remove(message)
                    with contextlib.suppress(OSError, struct.error):
                        message.end(self.run(message))

    def release(self, inode: int) -> None:
        port = self.ports.pop(inode)
        self.lines.unregister(port.line)
        port.line.close()
        self.queue = [each for each in self.queue if each.port is not port]
        self.regions = {cookie: region for cookie, region
                        in self.regions.items() if region.owner is not port}

    def port_named(self, name: bytes) -> Port | None:
        return next((port for port in self.ports.values()
                     if port.name == name), None)

    def bind(self, port: Port, memory: Memory, address: int, *_: int) -> int:
        name = name_at(memory, address)
        host = host_of(name)
        refuse_if(host.is_unspecified or name[2:4] == b"\0\1"
                  or host.is_link_local and not any(name[24:]), errno.EINVAL)
        refuse_if(host in DEAD, errno.EADDRNOTAVAIL)
        refuse_if(self.port_named(name), errno.EADDRINUSE)
        number = name[2:4] if any(name[2:4]) else struct.pack(
            "!H", next(self.numbers))
        port.name = name[:2] + number + name[4:]
        return 0

    def getsockname(self, port: Port, memory: Memory, address: int,
                    *_: int) -> int:
        memory.store(address, port.name)
        return 0

    def ioctl(self, *_: object) -> int:
        return 0

    def getsockopt(self, port: Port, memory: Memory, level: int, name: int,
                   value: int, _: int) -> int:
        if level == SOL_RDS:  # RDSX_SO_DEVICE
            refuse_if(host_of(port.name).is_loopback, errno.EOPNOTSUPP)
            memory.store(value, struct.pack("64s4IQ", b"mock0", 0x18, 0, 0,
                                            1 << 30, 16 << 40))
        return 0

    def own_region(self, port: Port, cookie: int) -> Region:
        refuse_if(cookie not in self.regions
                  or self.regions[cookie].owner is not port, errno.EINVAL)
        return self.regions[cookie]

    def setsockopt(self, port: Port, memory: Memory, level: int, name: int,
                   value: int, _: int) -> int:
        if level != SOL_RDS:
            port.options[name], = memory.numbers(value, "i")
        elif name == 1:  # RDS_CANCEL_SENT_TO
            to = name_at(memory, value)
            for message in list(self.queue):
                if message.port is port and message.to == to:
                    self.queue.remove(message)
                    message.end(CANCELED)
        elif name == 3:  # RDS_FREE_MR
            cookie, = memory.numbers(value, "Q")
            self.own_region(port, cookie)
            refuse_if(any(message.local_cookie == cookie
                          for message in self.queue), errno.EBUSY)
            del self.regions[cookie]
        elif name == 0x7801:  # RDSX_SO_REGISTER
            address, length, result, flags = memory.numbers(value, "3QI")
            refuse_if(host_of(port.name).is_loopback, errno.EOPNOTSUPP)
            refuse_if(flags & READ_ONLY and flags & ~(READ_ONLY | USE_ONCE),
                      errno.EINVAL)
            cookie = 1 << 63 | next(self.numbers)
            self.regions[cookie] = Region(port, memory, address, length, flags)
            memory.store(result, struct.pack("Q", cookie))
        elif name == 0x7802:  # RDSX_SO_SYNC
            cookie, offset, length = memory.numbers(value, "3Q")
            refuse_if(offset + length > self.own_region(port, cookie).length,
                      errno.EINVAL)
        elif name == 0x7804 and memory.numbers(value + 128, "I")[0]:
            peer = name_at(memory, value)
            port.notify(PEER_EVENT, struct.pack(
                "128sI28x", peer, 2 if host_of(peer) in DEAD else 1))
        return 0

    def sendmsg(self, port: Port, memory: Memory, header: int, flags: int,
                *_: int) -> int:
        name, iov, count, control, size = memory.numbers(header, "P8xPNPN")
        message = Message(port, memory, name_at(memory, name),
                          memory.gather(memory.vectors(iov, count)), {})
        rest = memory.load(control, size)
        while rest:
            length, _, kind = CMSGHDR.unpack_from(rest)
            message.controls[kind] = rest[CMSGHDR.size:length]
            rest = rest[length + -length % 8:]
        room = port.options.get(socket.SO_SNDBUF, 212992 // 2)
        refuse_if(len(message.payload) > room, errno.EMSGSIZE)
        refuse_if(flags & MSG_ZEROCOPY and not port.options.get(60),
                  errno.EINVAL)
        if (target := self.port_named(message.to)) and target.is_congested():
            target.refused.add(port)
            refuse_if(True, errno.ENOBUFS)
        refuse_if(sum(len(each.payload) for each in self.queue
                      if each.port is port) >= room, errno.EAGAIN)
        self.parse(message)
        self.queue.append(message)
        return len(message.payload)

    def parse(self, message: Message) -> None:
        for kind, body in message.controls.items():
            if kind == SEND_STATUS:
                message.token, = struct.unpack("Q8x", body)
                message.flags = NOTIFY
            elif kind == OPTIONS:
                message.local_cookie, message.options = struct.unpack_from(
                    "QI", body)
            elif kind == ARGS or FADD <= kind <= MASKED_CSWP:
                message.kind = kind
                message.cookie, second, third, *rest, message.flags, (
                    message.token) = memoryview(body).cast("Q")
                message.offset = second if kind == ARGS else third
                message.vectors = (message.memory.vectors(*rest)
                                   if kind == ARGS else [(second, 8)])
                refuse_if(kind != ARGS and (second | third) % 8, errno.EINVAL)
        refuse_if(message.kind and host_of(message.to).is_loopback,
                  errno.EOPNOTSUPP)
        refuse_if(not all(size for _, size in message.vectors), errno.EINVAL)
        if message.options & LOCAL_REGION:
            region = self.own_region(message.port, message.local_cookie)
            (offset, size), = message.vectors
            refuse_if(offset + size > region.length, errno.EINVAL)
            message.vectors = [(region.address + offset, size)]

    def run(self, message: Message) -> int:
        if message.kind and (status := self.operate(message)):
            return status
        target = self.port_named(message.to)
        if target and (message.payload or not message.flags & SILENT):
            cookie = int.from_bytes(message.controls.get(DEST, b""), "little")
            target.datagrams.append((message.payload, message.port.name,
                                     cookie))
            target.wake()
        return SUCCESS

    def operate(self, message: Message) -> int:
        region = self.regions.get(message.cookie)
        size = sum(size for _, size in message.vectors)
        reads = message.kind != ARGS or not message.flags & WRITE
        writes = message.kind != ARGS or message.flags & WRITE
        if (not region or message.offset + size > region.length
                or region.flags & (reads * WRITE_ONLY | writes * READ_ONLY)):
            return REMOTE_ERROR
        at = region.address + message.offset
        old = region.memory.load(at, size)
        if reads:
            message.memory.scatter(message.vectors, old)
        if message.kind != ARGS:
            region.memory.store(at, struct.pack("Q", atomic_result(
                message.kind, struct.unpack("Q", old)[0],
                struct.unpack_from("4Q", message.controls[message.kind], 24))))
        elif writes:
            region.memory.store(at, message.memory.gather(message.vectors))
        if message.options & IMMEDIATE and region.flags & EVENT_RANGES:
            region.owner.notify(REGION_EVENT, struct.pack(
                "QI4xQQ", message.cookie, 1, message.offset, size))
        if region.flags & USE_ONCE and not message.flags & SILENT:
            del self.regions[message.cookie]
        is_dropped = self.drops_every and not (
            next(self.operations) % self.drops_every)
        return DROPPED if is_dropped else SUCCESS

    def recvmsg(self, port: Port, memory: Memory, header: int, flags: int,
                *_: int) -> int:
        name, iov, count, control, size = memory.numbers(header, "P8xPNPN")
        refuse_if(not port.notes and not port.datagrams, errno.EAGAIN)
        data, sender, cookie = b"", b"", 0
        if port.notes:
            notes = list(itertools.takewhile(
                lambda note: note[0] == STATUS, port.notes[:32])
            ) or port.notes[:1]
            controls = [(SOL_RDS, *note) for note in notes]
            if not flags & socket.MSG_PEEK:
                del port.notes[:len(notes)]
        else:
            data, sender, cookie = port.datagrams[0]
            controls = [(SOL_RDS, DEST, struct.pack("Q", cookie))] * bool(
                cookie)
            if port.options.get(SO_TIMESTAMPNS):
                now = struct.pack("qq", *divmod(time.time_ns(), 10**9))
                controls.append((socket.SOL_SOCKET, SO_TIMESTAMPNS, now))
            if not flags & socket.MSG_PEEK:
                del port.datagrams[0]
            while port.refused and not port.is_congested():
                port.refused.pop().notify(CONG_UPDATE, bytes([255] * 8))
        packed = b"".join(
            CMSGHDR.pack(CMSGHDR.size + len(body), level, kind) + body
            + bytes(-len(body) % 8) for level, kind, body in controls)
        memory.scatter([(name, 28)], sender)
        memory.scatter([(control, size)], packed)
        memory.scatter(memory.vectors(iov, count), data)
        memory.store(header, MSGHDR.pack(name, len(sender), iov, count,
                                         control, len(packed), 0))
        return len(data)
