# SPDX-License-Identifier: GPL-2.0-only
"""The peer comes back as another module, with datagrams unacknowledged."""

import shlex

PORT = 25100
# Each datagram is its number, repeated. The small ones share frames.
COMMON = f"""
import os, socket, sys, time
sizes = [40] * 200 + [50000] * 3 + [8] * 20
datagrams = [bytes([n]) * size for n, size in enumerate(sizes)]
rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
rds.setsockopt(socket.SOL_SOCKET, 32, 1 << 20)  # SO_SNDBUFFORCE
rds.setsockopt(socket.SOL_SOCKET, 33, 1 << 20)  # SO_RCVBUFFORCE
rds.bind((sys.argv[1], {PORT}))
peer = sys.argv[2], {PORT}
"""
SENDER = COMMON + """
rds.sendto(b"", (peer[0], 0))
rds.recv(1)
os.system("tc qdisc add dev eth0 root netem loss 100%")
for datagram in datagrams[:-1]:
    rds.sendto(datagram, socket.MSG_MORE, peer)
rds.sendto(datagrams[-1], peer)
open("/run/tmp/ready", "w")
assert rds.recv(9) == b"all here"
"""
RECEIVER = COMMON + """
open("/run/tmp/ready", "w")
for n, datagram in enumerate(datagrams):
    assert rds.recv(1 << 16) == datagram, n
rds.sendto(b"all here", peer)
time.sleep(600)
"""


def start_until_ready(host, peer, script):
    job = host.start(shlex.join(
        ["python3", "-S", "-c", script, host.address, peer.address]))
    host.run("until rm /run/tmp/ready 2>/dev/null; do sleep 0.1; done")
    return job


def test_frames_fall_back_for_mainline(a, b):
    start = a.counters()
    sender = start_until_ready(a, b, SENDER)
    try:
        posted = a.counters()
        assert posted["datagrams_packed"] - start["datagrams_packed"] >= 200
        # As fragments of 4096 bytes, the large ones alone would be 39.
        assert posted["send_requests"] - start["send_requests"] < 30
        b.use("mainline")
        receiver = start_until_ready(b, a, RECEIVER)
    finally:
        a.run("tc qdisc del dev eth0 root")

    status, output = sender.wait(60)
    receiver.kill()
    assert status == 0, output
    end = a.counters()
    assert end["datagrams_resent"] - posted["datagrams_resent"] >= 203
    assert end["packed_frames"] == posted["packed_frames"]
    assert " mainline " in a.run("cat /sys/kernel/debug/rdsx/peers")
