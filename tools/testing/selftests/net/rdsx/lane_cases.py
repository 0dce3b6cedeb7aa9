# SPDX-License-Identifier: GPL-2.0-only
"""Host b comes back as a peer with one lane, while data waits on another."""

import contextlib

import release
from lab import impairment
from support import DEBUGFS, TUNABLES, WAIT_SECONDS, Program, modules, table

PORT = 25950
# The sockets of host a have the next two ports, and CPUs 0 and 1. The small
# datagrams share frames, and the large ones go in pieces while they can.
COMMON = """
sizes = [40] * 50 + [200000] * 2 + [3000] * 200 + [8] * 4
datagrams = [bytes([n]) * size for n, size in enumerate(sizes)]

def roomy(port):
    rds = bound(sys.argv[1], port)
    rds.setsockopt(socket.SOL_SOCKET, 32, 4 << 20)  # SO_SNDBUFFORCE
    rds.setsockopt(socket.SOL_SOCKET, 33, 4 << 20)  # SO_RCVBUFFORCE
    return rds
"""
ECHO = COMMON + f"""
rds = roomy({PORT})
print("ready")
while True:
    rds.sendto(*rds.recvfrom(9))
"""
SENDER = COMMON + f"""
import fcntl, termios
sockets = [roomy({PORT} + 1), roomy({PORT} + 2)]
peer = sys.argv[2], {PORT}
end = time.monotonic() + {WAIT_SECONDS}

def each_on_its_cpu():
    for cpu, rds in enumerate(sockets):
        os.sched_setaffinity(0, [cpu])
        yield rds

def posted_on_further_lane():
    head, *rows = map(str.split, open("{DEBUGFS}/queues"))
    return sum(int(row[head.index("posted_seq")]) for row in rows
               if row[head.index("lane")] == "1")

def take_turns():
    assert time.monotonic() < end, "no socket uses a further lane"
    before = posted_on_further_lane()
    for rds in each_on_its_cpu():
        rds.sendto(b"turn", peer)
        assert receive(rds) == b"turn"
    return 0 < before < posted_on_further_lane()

while not take_turns():
    pass
while any(any(fcntl.ioctl(rds, termios.TIOCOUTQ, bytes(4)))
          for rds in sockets):
    assert time.monotonic() < end, "the turns are not acknowledged"
    time.sleep(0.01)

before = posted_on_further_lane()
os.system("{impairment("loss 100%")}")
for rds in each_on_its_cpu():
    for datagram in datagrams[:-1]:
        rds.sendto(datagram, peer)
assert posted_on_further_lane() > before
print("queued")

for rds in each_on_its_cpu():
    assert receive(rds) == b"one more"
    rds.sendto(datagrams[-1], peer)
print("went on")
stay()
"""
RECEIVER = COMMON + f"""
rds = roomy({PORT})
counts = {{{PORT} + 1: 0, {PORT} + 2: 0}}
print("ready")
for _ in range(2 * len(datagrams)):
    datagram, sender = rds.recvfrom(1 << 20)
    port = sender[1]
    assert datagram == datagrams[counts[port]], (counts, port, datagram[:1])
    counts[port] += 1
    if counts[port] == len(datagrams) - 1:
        rds.sendto(b"one more", sender)
print("has all")
stay()
"""


def replace_peer(a, b, successor):
    with modules(a, b, "rdsx", "rdsx"), contextlib.ExitStack() as programs:
        a.run(f"echo 1 > {TUNABLES}/lane_load")
        try:
            with Program(b, ECHO, b.address) as echo:
                echo.says("ready")
                sender = programs.enter_context(
                    Program(a, SENDER, a.address, b.address))
                sender.says("queued")
            b.use("none")
            b.use(successor)
            if successor == "rdsx":
                b.run(f"echo 1 > {TUNABLES}/max_lanes")
            receiver = programs.enter_context(Program(b, RECEIVER, b.address))
            receiver.says("ready")
        finally:
            a.run(impairment(""))
        sender.says("went on")
        receiver.says("has all")
        assert [row["lane"] for row in table(a, "queues")] == ["0"]


def test_queued_data_falls_back_for_mainline(a, b):
    replace_peer(a, b, "mainline")


def test_queued_data_falls_back_for_a_peer_that_allows_one_lane(a, b):
    replace_peer(a, b, "rdsx")
    b.use("none")
    b.use("rdsx")


def test_queued_data_falls_back_for_the_release(a, b):
    b.release_file = str(release.module())
    replace_peer(a, b, "release")
