# SPDX-License-Identifier: GPL-2.0-only
"""Loading and unloading, of the module and of the device under it."""

import contextlib
import hashlib
import re
import shlex
import time

import kernel
from host import Skip
from leaks import check, holdings, pinned_pages
from support import (DEBUGFS, Program, add_device, ping, run_script, silenced,
                     tool, wait_until)

# RDS_GET_MR, which stalls as it stores the cookie in a page of userfaultfd's.
STALLED_REGISTRATION = """
import ctypes, fcntl, mmap
libc = ctypes.CDLL(None)
NR_USERFAULTFD, UFFDIO_API, UFFDIO_REGISTER = 323, 0xc018aa3f, 0xc020aa00
RDS_GET_MR = 2
memory = mmap.mmap(-1, 8192, mmap.MAP_PRIVATE)
region = ctypes.addressof(ctypes.c_char.from_buffer(memory))
cookie = region + 4096
faults = libc.syscall(NR_USERFAULTFD, 0)
fcntl.ioctl(faults, UFFDIO_API, struct.pack("3Q", 0xaa, 0, 0))
fcntl.ioctl(faults, UFFDIO_REGISTER, struct.pack("4Q", cookie, 4096, 1, 0))
if not os.fork():
    os.read(faults, 32)
    print("stalled")
    stay()
bound(sys.argv[1]).setsockopt(SOL_RDS, RDS_GET_MR,
                              struct.pack("4Q", region, 4096, cookie, 0))
"""


def move_bytes(a, b, port):
    """By Write to an even port, by Read to an odd one."""
    data = "seq 100000"
    text = "".join(f"{number + 1}\n" for number in range(100000))
    mode = "--read" if port % 2 else "--write"
    receiver = b.start(f"{tool(b)} recv {b.address}:{port} | sha256sum")
    a.run(f"{data} | {tool(a)} send {mode} {b.address}:{port}")
    status, output = receiver.wait(60)
    assert status == 0, output
    assert hashlib.sha256(text.encode()).hexdigest() in output, output


def test_unload_leaves_nothing(a, b):
    move_bytes(a, b, 25000)
    held = set(holdings(b).splitlines()) - set(b.holdings_at_boot.splitlines())
    assert any(" qp " in line for line in held), f"the probe sees only {held}"
    for host in a, b:
        host.use("none")
        check(host, scan=False)


PINGER = """
rds = bound(sys.argv[1])
rds.sendto(b"", (sys.argv[2], 0))
receive(rds)
print("answered")
stay()
"""


def seconds_to_unload(host):
    start = time.monotonic()
    host.use("none")
    return time.monotonic() - start


def test_unload_does_not_wait_for_a_silent_peer(a, b):
    limit = 5
    # Its checkers alone take most of that, with no association at all.
    if kernel.prepare().is_debug:
        limit += seconds_to_unload(a)
        a.use("rdsx")
    with Program(a, PINGER, a.address, b.address) as pinger:
        pinger.says("answered")
        with silenced(b):
            a.run(f"echo {b.address} > {DEBUGFS}/reset")
            wait_until(lambda: a.run("rdma resource show cm_id"),
                       lambda ids: f"dst-addr {b.address}:" in ids)
            pinger.job.kill()
            seconds = seconds_to_unload(a)
            assert seconds < limit, f"{seconds:.1f} s"


def test_refuses_to_load_beside_mainline(a, b):
    a.use("mainline")
    a.run("dmesg -C")
    status, output = a.start(f"insmod {shlex.quote(a.module_file)}").wait(60)
    assert status != 0, "it loaded"
    lines = [line for line in a.run("dmesg -t").splitlines()
             if "rdsx" in line and "taint" not in line]
    assert len(lines) == 1 and "modprobe -r" in lines[0], lines

    a.use("rdsx")
    move_bytes(a, b, 25001)


def test_socket_call_cannot_load_it(a, b):
    info = a.run(f"modinfo {shlex.quote(a.module_file)}")
    assert re.search(r"^name: +rdsx$", info, re.M), info
    assert not re.search(r"^alias:", info, re.M), info


def test_peer_is_reloaded(a, b):
    move_bytes(a, b, 25002)
    for port, host in (25003, a), (25004, b):
        host.use("none")
        host.use("rdsx")
        move_bytes(a, b, port)


def test_device_removal_does_not_wait_for_programs(a, b):
    before = pinned_pages(b)
    registered = b.counters()["registrations"]
    receiver = b.start(f"exec {tool(b)} recv {b.address}:25005")
    sender = a.start(f"sleep 600 | {tool(a)} send {b.address}:25005")
    try:
        b.run("while grep -qx 'registrations %d' "
              "/sys/kernel/debug/rdsx/counters; do sleep 0.05; done"
              % registered)
        assert pinned_pages(b) > before
        b.run(f"rdma link delete {b.rdma_device}")
    finally:
        sender.kill()
        receiver.kill()

    # A region outlasts its device, and needs none to be released.
    try:
        wait_until(lambda: pinned_pages(b), lambda now: now == before)
    finally:
        add_device(b)
    move_bytes(a, b, 25006)


def test_device_removal_does_not_wait_for_a_page_fault(a, b):
    if "userfaultfd" not in b.run("ls /proc/sys/vm"):
        raise Skip("needs a kernel with userfaultfd")
    before = pinned_pages(b)
    with Program(b, STALLED_REGISTRATION, b.address) as program:
        program.says("stalled")
        assert pinned_pages(b) > before
        b.run(f"rdma link delete {b.rdma_device}")

    try:
        wait_until(lambda: pinned_pages(b), lambda now: now == before)
    finally:
        add_device(b)
    move_bytes(a, b, 25007)


POLLER = """
SO_BUSY_POLL = 46
rds = bound(sys.argv[1], 25008)
rds.setsockopt(socket.SOL_SOCKET, SO_BUSY_POLL, 1000 * 1000000)
rds.sendto(b"", (sys.argv[2], 0))
rds.recv(1)
print("polling")
assert rds.recv(16) == b"still there"
"""


def test_device_removal_does_not_wait_for_a_poller(a, b):
    with Program(b, POLLER, b.address, a.address) as poller:
        poller.says("polling")
        b.run(f"rdma link delete {b.rdma_device}")
        add_device(b)
        run_script(a, """
bound(sys.argv[1]).sendto(b"still there", (sys.argv[2], 25008))""",
                   a.address, b.address)
        poller.succeeds()


# To its own address, which is through the device: it holds both ends' buffers.
HOLDER = """
import fcntl
SIOCOUTQ, SO_RCVBUFFORCE = 0x5411, 33
rds = bound(sys.argv[1])
rds.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 20)
datagrams = [os.urandom(length) for length in (65536, 4097, 100000, 20000)]

def send_all():
    for datagram in datagrams:
        rds.sendto(datagram, rds.getsockname())
    while fcntl.ioctl(rds, SIOCOUTQ, bytes(4)) != bytes(4):
        time.sleep(0.01)

def read_all():
    for datagram in datagrams:
        assert rds.recv(1 << 20) == datagram

send_all()
pause("holding")
read_all()
pause("emptied")
send_all()
read_all()
"""


def read_after_removal(host, around_reading):
    """Returns what that context has given."""
    with Program(host, HOLDER, host.address) as holder:
        holder.word_after("holding")
        host.run(f"rdma link delete {host.rdma_device}")
        try:
            with around_reading as given:
                holder.go_on("holding")
                holder.word_after("emptied")
        finally:
            add_device(host)
        holder.go_on("emptied")
        holder.succeeds()
    return given


def test_unread_datagrams_outlast_their_device(a, b):
    """Nor may the next device be given what was mapped for the last."""
    read_after_removal(b, contextlib.nullcontext())


def test_packet_that_meets_the_reset_of_its_qp(a, b):
    """It must not stay in the QP, or rxe waits 50 s to destroy that."""
    if not b.model.is_lab_rxe:
        raise Skip("needs the lab's rxe, which can hold a packet")
    switch = "/sys/module/rdma_model/parameters/late_packet"
    ping(a, b.address)
    b.run(f"echo 1 > {switch}")
    ping(a, b.address)
    b.run(f"echo {a.address} > {DEBUGFS}/reset", timeout=120)
    assert b.run(f"cat {switch}") == "0\n"
