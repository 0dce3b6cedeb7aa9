# SPDX-License-Identifier: GPL-2.0-only
"""Many sockets or associations on one guest, for strains.py.

Arguments: its address, the commands that cut and mend its link, and the name
of one of the LOADS with that function's arguments.
"""

import fcntl
import os
import resource
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

DEBUGFS = "/sys/kernel/debug/rdsx"
SIOCRDSSETTOS = 0x89E0
SO_SNDBUFFORCE = 32
UNREAD_PORT, ECHO_PORT = 18641, 18642
STREAMED_BYTES = 1100
PATIENCE_SECONDS = 60
CROWD_PATIENCE_SECONDS = 300
LOSSES_PER_SURVIVOR = 32

local, cut, mend, load, *arguments = sys.argv[1:]


def bound(port: int = 0, tos: int = 0) -> socket.socket:
    rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    rds.bind((local, port))
    if tos:
        fcntl.ioctl(rds, SIOCRDSSETTOS, bytes([tos]))
    return rds


def shell(command: str) -> None:
    if os.system(command):
        sys.exit(f"{command} failed")


def read(name: str) -> list[str]:
    with open(f"{DEBUGFS}/{name}") as file:
        return file.read().split()


def connections_lost() -> int:
    words = read("counters")
    return int(words[words.index("connections_lost") + 1])


def reset(peer: str) -> None:
    with open(f"{DEBUGFS}/reset", "w") as file:
        file.write(peer)


@contextmanager
def outage() -> Iterator[None]:
    shell(cut)
    yield
    shell(mend)


@contextmanager
def patience(seconds: int, what: str) -> Iterator[None]:
    def give_up(*_: object) -> None:
        sys.exit(f"{what} within {seconds} s: {read('peers').count('up')} "
                 f"associations are up, {connections_lost()} connections "
                 "were lost")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    yield
    signal.alarm(0)


def send_pings(sockets: Sequence[socket.socket], peers: Sequence[str]) -> None:
    for rds in sockets:
        for peer in peers:
            rds.sendto(b"", (peer, 0))


def await_pongs(sockets: Sequence[socket.socket], peers: Sequence[str],
                seconds: int) -> None:
    with patience(seconds, "a ping was not answered"):
        for rds in sockets:
            for _ in peers:
                rds.recv(1)


def ping(rds: socket.socket, peer: str) -> None:
    send_pings([rds], [peer])
    await_pongs([rds], [peer], PATIENCE_SECONDS)


def neglect() -> None:
    """Has a port that it never reads. The echo tells that it is bound."""
    with bound(UNREAD_PORT):
        # Were it left open, this end too would reconnect after an outage.
        with bound(ECHO_PORT) as echo:
            echo.sendto(*echo.recvfrom(1))
        signal.pause()


def await_echo(peer: str) -> None:
    with bound() as rds, patience(PATIENCE_SECONDS, "no reader came"):
        while True:
            rds.sendto(b"", (peer, ECHO_PORT))
            select.select([rds], [], [], 0.2)
            with suppress(BlockingIOError):
                rds.recv(1, socket.MSG_DONTWAIT)
                return


def stream(peer: str, count: str, send_buffer: str, command: str) -> None:
    """Runs the command beside sockets that stream to neglect()."""
    def send(rds: socket.socket, flags: int) -> None:
        while True:
            rds.sendto(bytes(STREAMED_BYTES), flags, (peer, UNREAD_PORT))

    await_echo(peer)
    # Otherwise the backlog would be whatever beats the congestion map.
    with outage():
        reset(peer)
        for _ in range(int(count)):
            rds = bound()
            if int(send_buffer):
                rds.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE,
                               int(send_buffer))
            with suppress(BlockingIOError):
                send(rds, socket.MSG_DONTWAIT)
            threading.Thread(target=send, args=(rds, 0), daemon=True).start()
        before = connections_lost()
    ping(bound(), peer)
    shell(command)
    if resets := connections_lost() - before:
        sys.exit(f"the connection was reset {resets} times")
    if threading.active_count() <= int(count):
        sys.exit("a stream has ended")


def close(peer: str, count: str, datagrams: str, size: str) -> None:
    """Prints the seconds that closing takes."""
    files = int(count) + 64
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    descriptors = []
    with outage():
        reset(peer)
        for _ in range(int(count)):
            rds = bound()
            for _ in range(int(datagrams)):
                rds.sendto(bytes(int(size)), socket.MSG_DONTWAIT,
                           (peer, UNREAD_PORT))
            descriptors.append(rds.detach())
        start = time.monotonic()
        for descriptor in descriptors:
            os.close(descriptor)
        print(time.monotonic() - start)


def connect(tos_values: str, outage_seconds: str, *peers: str) -> None:
    """Prints the seconds until all answer: after the outage, if it has one."""
    sockets = [bound(tos=tos) for tos in range(int(tos_values))]
    start = time.monotonic()
    send_pings(sockets, peers)
    await_pongs(sockets, peers, CROWD_PATIENCE_SECONDS)
    if int(outage_seconds):
        with outage():
            end = time.monotonic() + int(outage_seconds)
            send_pings(sockets, peers)
            time.sleep(max(end - time.monotonic(), 0))
        start = time.monotonic()
        await_pongs(sockets, peers, CROWD_PATIENCE_SECONDS)
    print(time.monotonic() - start)


def lose(victim: str, survivor: str, losses: str) -> None:
    """Survivors of every age hold on to whatever the connections share."""
    rds = bound()
    ping(rds, victim)
    for number in range(int(losses)):
        if number % LOSSES_PER_SURVIVOR == 0:
            ping(bound(tos=number // LOSSES_PER_SURVIVOR), survivor)
        reset(victim)
        ping(rds, victim)
    if connections_lost() < int(losses):
        sys.exit(f"only {connections_lost()} connections were lost")


LOADS: dict[str, Callable[..., None]] = {
    "neglect": neglect, "stream": stream, "close": close, "connect": connect,
    "lose": lose}

if __name__ == "__main__":
    LOADS[load](*arguments)
