#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""The newest value of one host, kept in another's memory by silent Writes.

    python3 snapshot.py watch 10.0.0.2 4001
    vmstat 1 | python3 snapshot.py publish 10.0.0.1 10.0.0.2 4001
"""

import contextlib
import signal
import struct
import sys

import rdsx

CAPACITY = 4096
LOOK_SECONDS = 0.05
PATIENCE_SECONDS = 30
# The only datagrams. The offer is the cookie and the newest sequence number.
HELLO = b"snapshot?"
OFFER = struct.Struct("<QQ")


def watch(local: str, port: int) -> None:
    with rdsx.Socket(local, port) as sock:
        reader, newest = rdsx.SnapshotReader(sock, CAPACITY), 0
        print(f"watching on {sock.address}", file=sys.stderr)
        while True:
            # Nothing announces a silent Write, so the watcher has to look.
            try:
                request = sock.receive(timeout=LOOK_SECONDS)
            except TimeoutError:
                request = None
            if (value := reader.read()) and value.sequence > newest:
                newest = value.sequence
                sys.stdout.buffer.write(value.data + b"\n")
                sys.stdout.buffer.flush()
            if request and request.data == HELLO:
                # If this send is refused, the publisher asks again.
                with contextlib.suppress(OSError):
                    sock.send(OFFER.pack(reader.cookie, newest),
                              request.sender, timeout=0)


def fetch_offer(sock: rdsx.Socket, watcher: rdsx.Address) -> bytes:
    for _ in range(PATIENCE_SECONDS):
        with contextlib.suppress(TimeoutError):
            sock.send(HELLO, watcher, timeout=1)
            offer = sock.receive(timeout=1)
            if offer.sender == watcher and len(offer.data) == OFFER.size:
                return offer.data
    sys.exit("snapshot.py: no reply; start 'snapshot.py watch'")


def publish(local: str, host: str, port: int) -> None:
    with rdsx.Socket(local) as sock:
        watcher = sock.resolve((host, port))
        cookie, newest = OFFER.unpack(fetch_offer(sock, watcher))
    with rdsx.SnapshotWriter(local, watcher, cookie, CAPACITY,
                             after=newest) as writer:
        while line := sys.stdin.buffer.readline(CAPACITY + 1):
            writer.publish(line.removesuffix(b"\n"), timeout=PATIENCE_SECONDS)
            # A break can lose a value, and the next may be far off.
            writer.flush(timeout=PATIENCE_SECONDS)


def main(words: list[str]) -> None:
    role = words[0].lower() if words and words[-1].isdecimal() else ""
    if role == "watch" and len(words) == 3:
        watch(words[1], int(words[2]))
    elif role == "publish" and len(words) == 4:
        publish(words[1], words[2], int(words[3]))
    elif {"-h", "--help"} & set(words):
        print(__doc__, end="")
    else:
        raise ValueError("usage: snapshot.py watch LOCAL PORT, or snapshot.py "
                         "publish LOCAL WATCHER PORT")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        main(sys.argv[1:])
    except OSError as error:
        sys.exit(f"snapshot.py: {error.strerror}")
    except ValueError as error:
        print(f"snapshot.py: {error}", file=sys.stderr)
        sys.exit(2)
