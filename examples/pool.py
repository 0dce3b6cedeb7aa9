#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""A shared buffer pool, whose pages of 8 KiB clients use under locks.

    python3 pool.py serve fd00::2 4000 1024               # MiB
    python3 pool.py fd00::1 fd00::2 4000 put 7 < page     # zeros fill it up
    python3 pool.py fd00::1 fd00::2 4000 get 7 > copy
    python3 pool.py fd00::1 fd00::2 4000 add 100

It takes IPv4 addresses too. This is pool.c in Python, and either client works
with either server. That file explains the protocol, and what it leaves out.
"""

import contextlib
import functools
import os
import signal
import struct
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import rdsx

PAGE_BYTES = 8192
LOCK_BYTES = 8
MAX_MIB = 1 << 24
COUNTERS = 4

TIMEOUT_SECONDS = 60
ASK_AGAIN_SECONDS = 0.5
MAX_ATTEMPTS = 20  # a bad cookie can look like a broken connection
MIN_PAUSE_SECONDS = 0.0001
MAX_PAUSE_SECONDS = 0.02

# A request is the client's id. The offer is that id, the cookie, the number of
# pages, and the offset of the first lock word.
WORD = struct.Struct("<Q")
OFFER = struct.Struct("<4Q")

Result = TypeVar("Result")


def warn(text: object) -> None:
    print(f"pool.py: {text}", file=sys.stderr)


def serve(host: str, port: int, mib: int) -> None:
    pages = (mib << 20) // (PAGE_BYTES + LOCK_BYTES)
    # Fresh memory is zero, so every lock is free.
    with rdsx.Socket(host, port) as sock, sock.register(mib << 20) as pool:
        warn(f"serving {pages} pages")
        while True:
            request = sock.receive()
            if len(request.data) != WORD.size:
                warn("ignored a datagram that is not a request")
                continue
            # As payload: region= would sync the whole pool for each client.
            offer = OFFER.pack(*WORD.unpack(request.data), pool.cookie, pages,
                               pages * PAGE_BYTES)
            try:
                # A client that does not read must not stop the others.
                sock.send(offer, request.sender, timeout=0)
            except OSError as error:
                warn(error.strerror)


def repeated(operation: Callable[[], Result]) -> Result:
    """Each operation of a client is safe to repeat, once it has ended."""
    for _ in range(MAX_ATTEMPTS - 1):
        with contextlib.suppress(rdsx.Dropped):
            return operation()
    return operation()


class Client:
    def __init__(self, sock: rdsx.Socket, server: rdsx.Address) -> None:
        self.sock, self.server = sock, server
        self.id = int.from_bytes(os.urandom(WORD.size), "little") | 1
        _, self.cookie, self.pages, self.locks = OFFER.unpack(self.join())

    def join(self) -> bytes:
        request = WORD.pack(self.id)
        for attempt in range(int(TIMEOUT_SECONDS / ASK_AGAIN_SECONDS)):
            if attempt == 1:
                warn("no reply yet; asking again")
            with contextlib.suppress(TimeoutError):
                self.sock.send(request, self.server, timeout=ASK_AGAIN_SECONDS)
                while True:
                    offer = self.sock.receive(timeout=ASK_AGAIN_SECONDS).data
                    if len(offer) == OFFER.size and offer.startswith(request):
                        return offer
        sys.exit(f"pool.py: no reply in {TIMEOUT_SECONDS} s; start "
                 "'pool.py serve'")

    def swap_lock(self, page: int, old: int, new: int) -> int:
        return repeated(functools.partial(
            self.sock.compare_swap, self.server, self.cookie, old, new,
            offset=self.locks + page * LOCK_BYTES, timeout=TIMEOUT_SECONDS))

    @contextlib.contextmanager
    def locked(self, page: int) -> Iterator[None]:
        """After a failure the page stays locked: a Write may still land."""
        # The kernel checks only the region's end, and the locks lie before it.
        if page >= self.pages:
            sys.exit(f"pool.py: page {page} is past the end; give a PAGE from "
                     f"0 to {self.pages - 1}")
        give_up, pause = time.monotonic() + TIMEOUT_SECONDS, MIN_PAUSE_SECONDS
        # Our own id shows that a dropped attempt has run.
        while self.swap_lock(page, 0, self.id) not in (0, self.id):
            if time.monotonic() >= give_up:
                sys.exit(f"pool.py: page {page} stays locked; if its holder "
                         "has died, restart the server")
            time.sleep(pause)
            pause = min(2 * pause, MAX_PAUSE_SECONDS)
        yield
        # A second attempt finds 0 or another client's id, and changes nothing.
        self.swap_lock(page, self.id, 0)

    def read(self, page: int) -> bytearray:
        data = bytearray(PAGE_BYTES)
        repeated(lambda: self.sock.read(
            self.server, self.cookie, data, offset=page * PAGE_BYTES,
            timeout=TIMEOUT_SECONDS))
        return data

    def write(self, page: int, data: bytearray) -> None:
        repeated(lambda: self.sock.write(
            self.server, self.cookie, data, offset=page * PAGE_BYTES,
            repeatable=True, timeout=TIMEOUT_SECONDS))

    # Input and output can block or fail, so no lock is held for them.

    def put(self, page: int) -> None:
        data = bytearray(sys.stdin.buffer.read(PAGE_BYTES + 1))
        if len(data) > PAGE_BYTES:
            sys.exit("pool.py: the input exceeds a page; give at most "
                     f"{PAGE_BYTES} bytes")
        with self.locked(page):
            self.write(page, data.ljust(PAGE_BYTES, b"\0"))

    def get(self, page: int) -> None:
        with self.locked(page):
            data = self.read(page)
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(data)

    def add(self, count: int) -> None:
        for turn in range(count):
            page = (self.pages - 1) * (turn % COUNTERS) // (COUNTERS - 1)
            with self.locked(page):
                data = self.read(page)
                counter = (WORD.unpack_from(data)[0] + 1) % 2**64
                WORD.pack_into(data, 0, counter)
                self.write(page, data)
            print(f"page {page}: {counter}", flush=True)


def number(name: str, text: str, least: int, most: int) -> int:
    if not (text.strip().isdecimal() and least <= int(text) <= most):
        raise ValueError(f"bad {name}; give a number from {least} to {most}")
    return int(text)


def main(words: list[str]) -> None:
    if words in (["-h"], ["--help"]):
        return print(__doc__, end="")
    verbs = {"put": Client.put, "get": Client.get, "add": Client.add}
    serves = len(words) == 4 and words[0].lower() == "serve"
    if not serves and (len(words) != 5 or words[3].lower() not in verbs):
        raise ValueError("usage: pool.py serve ADDRESS PORT MIB, or pool.py "
                         "LOCAL SERVER PORT {put PAGE | get PAGE | add COUNT}")
    port = number("PORT", words[2], 2, 65535)
    if serves:
        return serve(words[1], port, number("MIB", words[3], 1, MAX_MIB))
    verb = words[3].lower()
    argument = number("COUNT" if verb == "add" else "PAGE", words[4], 0,
                      2**32 - 1)
    with rdsx.Socket(words[0]) as sock:
        verbs[verb](Client(sock, sock.resolve((words[1], port))), argument)


if __name__ == "__main__":
    for ending in signal.SIGINT, signal.SIGPIPE:
        signal.signal(ending, signal.SIG_DFL)
    try:
        main(sys.argv[1:])
    except rdsx.RemoteError:
        sys.exit("pool.py: the pool is gone; start 'pool.py serve' again")
    except (OSError, ValueError) as error:
        warn(getattr(error, "strerror", error))
        sys.exit(1 if isinstance(error, OSError) else 2)
