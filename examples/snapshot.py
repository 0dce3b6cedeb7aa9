#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""The newest value of one host, kept in another's memory by silent Writes.

    python3 snapshot.py watch 10.0.0.2 4001
    vmstat 1 | python3 snapshot.py publish 10.0.0.1 10.0.0.2 4001

It calls librdsx through ctypes; librdsx.h documents the calls.
"""

import argparse
import contextlib
import ctypes
import errno
import os
import signal
import socket
import struct
import sys
from ctypes import byref, c_int, c_size_t, c_uint8, c_uint16, c_uint64
from ctypes import c_void_p

CAPACITY = 4096
LOOK_SECONDS = 0.05
PATIENCE_SECONDS = 30
# The only datagrams. The offer is the cookie and the newest sequence number.
HELLO = b"snapshot?"
OFFER = struct.Struct("<QQ")
CURES = {errno.EAFNOSUPPORT: "run 'modprobe rdsx'",
         errno.EADDRNOTAVAIL: "give the address of an RDMA device",
         errno.EOPNOTSUPP: "give the address of an RDMA device",
         errno.EADDRINUSE: "choose another port",
         errno.EMSGSIZE: f"keep lines to {CAPACITY} bytes",
         errno.EREMOTEIO: "the watcher has gone, so start both again",
         errno.ECONNRESET: "the watcher has gone, so start both again",
         None: "install librdsx, or set LD_LIBRARY_PATH"}


class Snapshot(ctypes.Structure):
    _fields_ = [("sequence", c_uint64), ("data", c_void_p),
                ("length", c_size_t)]


class WriterConfig(ctypes.Structure):
    # The first four make a struct sockaddr_in.
    _fields_ = [("family", c_uint16), ("port", c_uint16),
                ("address", c_uint8 * 4), ("zero", c_uint8 * 8),
                ("cookie", c_uint64), ("capacity", c_size_t),
                ("after", c_uint64), ("timeout_ms", c_int)]


def check(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def watch(lib: ctypes.CDLL, rds: socket.socket) -> None:
    reader, value = c_void_p(), Snapshot()
    check(lib.rdsx_reader_open(rds.fileno(), c_size_t(CAPACITY),
                               byref(reader)))
    lib.rdsx_reader_cookie.restype = c_uint64
    cookie = lib.rdsx_reader_cookie(reader)
    # Nothing announces a silent Write, so the watcher has to look.
    rds.settimeout(LOOK_SECONDS)
    print("watching", file=sys.stderr)
    while True:
        try:
            message, publisher = rds.recvfrom(len(HELLO))
        except TimeoutError:
            message = b""
        changed = lib.rdsx_reader_read(reader, byref(value))
        if changed != -errno.ENODATA and check(changed):
            sys.stdout.buffer.write(
                ctypes.string_at(value.data, value.length) + b"\n")
            sys.stdout.buffer.flush()
        if message == HELLO:
            # If this send is refused, the publisher asks again.
            with contextlib.suppress(OSError):
                rds.sendto(OFFER.pack(cookie, value.sequence), publisher)


def fetch_offer(rds: socket.socket, watcher: tuple[str, int]) -> bytes:
    rds.settimeout(1)
    for _ in range(PATIENCE_SECONDS):
        with contextlib.suppress(TimeoutError):
            rds.sendto(HELLO, watcher)
            offer, sender = rds.recvfrom(OFFER.size)
            if sender == watcher and len(offer) == OFFER.size:
                # The library expects a blocking socket.
                rds.settimeout(None)
                return offer
    sys.exit("snapshot.py: no reply; start 'snapshot.py watch'")


def publish(lib: ctypes.CDLL, rds: socket.socket, host: str,
            port: int) -> None:
    cookie, after = OFFER.unpack(fetch_offer(rds, (host, port)))
    config = WriterConfig(
        family=socket.AF_INET, port=socket.htons(port),
        address=tuple(socket.inet_aton(host)), cookie=cookie,
        capacity=CAPACITY, after=after, timeout_ms=PATIENCE_SECONDS * 1000)
    writer = c_void_p()
    check(lib.rdsx_writer_open(rds.fileno(), byref(config), byref(writer)))
    while line := sys.stdin.buffer.readline(CAPACITY + 1):
        value = line.removesuffix(b"\n")
        check(lib.rdsx_writer_publish(writer, value, c_size_t(len(value))))
        # A broken connection can lose a value, and the next may be far off.
        check(lib.rdsx_writer_flush(writer))
    lib.rdsx_writer_close(writer)


def ipv4(text: str) -> str:
    with contextlib.suppress(OSError):
        if any(socket.inet_pton(socket.AF_INET, text)):
            return text
    raise argparse.ArgumentTypeError("give the IPv4 address of one host")


def port(text: str) -> int:
    if text.isdecimal() and 2 <= int(text) <= 65535:
        return int(text)
    raise argparse.ArgumentTypeError("give a number from 2 to 65535")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    roles = parser.add_subparsers(dest="role", required=True)
    watcher, publisher = roles.add_parser("watch"), roles.add_parser("publish")
    watcher.add_argument("local", type=ipv4)
    watcher.add_argument("port", type=port)
    publisher.add_argument("local", type=ipv4)
    publisher.add_argument("watcher", type=ipv4)
    publisher.add_argument("port", type=port)
    options = parser.parse_args()

    lib = ctypes.CDLL("librdsx.so.1")
    with socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as rds:
        if options.role == "watch":
            rds.bind((options.local, options.port))
            watch(lib, rds)
        else:
            rds.bind((options.local, 0))
            publish(lib, rds, options.watcher, options.port)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        main()
    except OSError as error:
        cure = CURES.get(error.errno, "see rdsx(7)")
        sys.exit(f"snapshot.py: {error}; {cure}")
