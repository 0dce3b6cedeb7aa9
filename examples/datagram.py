#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Requests, replies and peer events, with asyncio.

    python3 datagram.py serve 10.0.0.2 4000
    echo hello | python3 datagram.py ask 10.0.0.1 10.0.0.2 4000

The server answers each line in upper case.
"""

import argparse
import asyncio
import contextlib
import os
import signal
import sys

import rdsx

TAG_BYTES = 8
LINE_BYTES = 4096


async def send(sock: rdsx.AsyncSocket, data: bytes, to: rdsx.Address) -> None:
    """Drop what a congested port or a full socket refuses: clients retry."""
    with contextlib.suppress(TimeoutError):
        await sock.send(data, to, timeout=0)


async def serve(options: argparse.Namespace) -> None:
    async with rdsx.AsyncSocket(options.local, options.port) as sock:
        print(f"serving on {sock.address}", file=sys.stderr)
        while True:
            request = await sock.receive()
            tag, line = request.data[:TAG_BYTES], request.data[TAG_BYTES:]
            await send(sock, tag + line[:LINE_BYTES].upper(), request.sender)


async def report_events(sock: rdsx.AsyncSocket) -> None:
    while True:
        event = await sock.next_event()
        if isinstance(event, rdsx.PeerEvent):
            print(f"{event.host} is {event.state}", file=sys.stderr)


async def call(sock: rdsx.AsyncSocket, server: rdsx.Address, line: bytes,
               attempts: int) -> bytes:
    """Only a reply shows that a program, not just its host, got a request."""
    tag = os.urandom(TAG_BYTES)
    for _ in range(attempts):
        await send(sock, tag + line, server)
        with contextlib.suppress(TimeoutError):
            while True:
                reply = await sock.receive(timeout=1)
                # Any other is a second reply to an earlier line.
                if reply.data.startswith(tag):
                    return reply.data[TAG_BYTES:]
    sys.exit("datagram.py: no reply; start 'datagram.py serve'")


async def ask(options: argparse.Namespace) -> None:
    async with rdsx.AsyncSocket(options.local) as sock:
        server = sock.resolve((options.server, options.port))
        sock.connect_peer(server.host)
        reporter = asyncio.create_task(report_events(sock))
        try:
            while line := await asyncio.to_thread(sys.stdin.buffer.readline,
                                                  LINE_BYTES + 1):
                if len(line) > LINE_BYTES:
                    sys.exit("datagram.py: a line is too long; keep to "
                             f"{LINE_BYTES} bytes")
                sys.stdout.buffer.write(
                    await call(sock, server, line, options.attempts))
                sys.stdout.buffer.flush()
        finally:
            reporter.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    roles = parser.add_subparsers(dest="role", required=True)
    server, client = roles.add_parser("serve"), roles.add_parser("ask")
    for role in server, client:
        role.add_argument("local")
    client.add_argument("server")
    for role in server, client:
        role.add_argument("port", type=int)
    client.add_argument("--attempts", type=int, default=60,
                        help="for each line, a second apart (default: 60)")
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        asyncio.run((serve if options.role == "serve" else ask)(options))
    except ValueError as error:
        parser.exit(2, f"datagram.py: {error}\n")
    except OSError as error:
        sys.exit(f"datagram.py: {error.strerror}")


if __name__ == "__main__":
    main()
