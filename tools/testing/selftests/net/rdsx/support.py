# SPDX-License-Identifier: GPL-2.0-only
"""What the cases share: programs on the hosts, waits, outages and modules."""

import contextlib
import shlex
import time

from host import LabError, Skip, on_each, use_modules
from lab import impairment

DEBUGFS = "/sys/kernel/debug/rdsx"
TRACING = "/sys/kernel/tracing"
TUNABLES = "/sys/module/rdsx/parameters"
# The bound on any one wait. Generous: a lost connection request takes 4 s.
WAIT_SECONDS = 60

# Comes before the script of every Program.
PRELUDE = f"""
import os, select, socket, struct, sys, time
SOL_RDS = 276

def bound(address, port=0):
    rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    rds.bind((address, int(port)))
    return rds

# A congestion map ends a select() too.
def readable(rds, seconds={WAIT_SECONDS}):
    end = time.monotonic() + seconds
    while select.select([rds], [], [], max(end - time.monotonic(), 0))[0]:
        try:
            rds.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
            return True
        except BlockingIOError:
            pass
    return False

def receive(rds):
    assert readable(rds), "nothing has arrived"
    return rds.recv(1024)

def subscribe(rds, address):
    RDSX_SO_PEER, RDSX_PEER_EVENTS = 0x7804, 1
    rds.setsockopt(SOL_RDS, RDSX_SO_PEER, struct.pack(
        "H2x4s120xI28x", socket.AF_INET, socket.inet_aton(address),
        RDSX_PEER_EVENTS))

def next_event(rds):
    (_, kind, event), = rds.recvmsg(0, socket.CMSG_SPACE(160))[1]
    assert kind == 0x7803, kind  # RDSX_CMSG_PEER_EVENT
    number, = struct.unpack_from("I", event, 128)
    return ("up", "down", "restarted")[number - 1]

def register(rds, length=4096):
    import ctypes, mmap
    RDS_GET_MR = 2
    memory, cookie = mmap.mmap(-1, length), ctypes.c_uint64()
    rds.setsockopt(SOL_RDS, RDS_GET_MR, struct.pack(
        "4Q", ctypes.addressof(ctypes.c_char.from_buffer(memory)), length,
        ctypes.addressof(cookie), 0))
    return memory, cookie.value

def write(rds, peer, cookie, data, offset=0):
    import array
    RDS_CMSG_RDMA_ARGS, READWRITE_AND_NOTIFY_ME = 1, 0x21
    local = array.array("B", data)
    vector = array.array("Q", local.buffer_info())
    rds.sendmsg([b"written"], [(SOL_RDS, RDS_CMSG_RDMA_ARGS, struct.pack(
        "7Q", cookie, offset, len(data), vector.buffer_info()[0], 1,
        READWRITE_AND_NOTIFY_ME, 0))], 0, peer)
    return local

def next_status(rds):
    (_, _, status), = rds.recvmsg(0, socket.CMSG_SPACE(16))[1]
    number, = struct.unpack_from("i", status, 8)
    return ("success", "remote error", "cancelled", "dropped", "other")[number]

# Says so, and waits for Program.go_on().
def pause(line):
    import signal
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    print(line, os.getpid())
    signal.sigwait([signal.SIGUSR1])

def stay():
    select.select([], [], [])
"""


def tool(host):
    return shlex.quote(f"{host.tree}/tools/rdsx/rdsx")


def holds_soon(host, condition):
    """Whether a shell command comes to succeed."""
    loop = shlex.quote(f"until {condition}; do sleep 0.1; done")
    job = host.start(f"timeout {WAIT_SECONDS} sh -c {loop}")
    return job.wait(2 * WAIT_SECONDS)[0] == 0


def wait_until(probe, accept):
    """Return the first result of probe() that is accepted."""
    end = time.monotonic() + WAIT_SECONDS
    while not accept(seen := probe()):
        assert time.monotonic() < end, f"still {seen!r}"
        time.sleep(0.03)
    return seen


@contextlib.contextmanager
def running(host, command):
    job = host.start(f"exec {command}")
    try:
        yield job
    finally:
        job.kill()


class Program:
    """A Python script on a host. It is killed at the end of its context."""

    def __init__(self, host, script, *arguments, prefix=""):
        self.host = host
        command = shlex.join(["python3", "-S", "-u", "-c", PRELUDE + script,
                              *map(str, arguments)])
        self.job = host.start(f"exec {prefix} {command}")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.job.kill()

    def lines(self):
        text = self.job.output()
        if "Traceback" in text:
            self.job.status(WAIT_SECONDS)
            raise AssertionError(f"{self.host.name}: {self.job.output()}")
        if self.host.gone:
            raise LabError(f"{self.host.name}: a guest has died")
        # The last one may be half written.
        return text.split("\n")[:-1]

    def says(self, line):
        """Wait until it has printed that line."""
        wait_until(self.lines, lambda lines: line in lines)

    def word_after(self, start):
        """Wait for a line that starts so, and return its last word."""
        return wait_until(lambda: [line.split()[-1] for line in self.lines()
                                   if line.startswith(f"{start} ")], bool)[0]

    def go_on(self, line):
        """Wait until it is in pause(line), and end that."""
        self.host.run(f"kill -USR1 {self.word_after(line)}")

    def succeeds(self):
        status, _ = self.job.wait(2 * WAIT_SECONDS)
        lines = self.lines()
        assert status == 0, f"{self.host.name}: exit {status}: {lines}"


def run_script(host, script, *arguments):
    with Program(host, script, *arguments) as program:
        program.succeeds()


def ping(host, address, source=None):
    run_script(host, """
rds = bound(sys.argv[1])
rds.sendto(b"", (sys.argv[2], 0))
receive(rds)""", source or host.address, address)


def facts(host, device=None):
    """A device's files in sysfs."""
    folder = f"/sys/class/infiniband/{device or host.rdma_device}/rdsx"
    lines = host.run(f"cd {folder} || exit; grep -s '' *; true").splitlines()
    return dict(line.split(":", 1) for line in lines)


def table(host, name):
    """The rows of a file in debugfs."""
    head, *rows = host.run(f"cat {DEBUGFS}/{name}").splitlines()
    return [dict(zip(head.split(), row.split())) for row in rows]


def add_device(host):
    host.run(host.model.add_command(0))


@contextlib.contextmanager
def silenced(*hosts):
    """The link loses all that these hosts send."""
    on_each(hosts, lambda host: host.run(impairment("loss 100%")))
    try:
        yield
    finally:
        on_each(hosts, lambda host: host.run(impairment("")))


def unload(host, peer):
    """Mainline's rmmod can hang if the peer's requests reach it meanwhile."""
    if host.is_stuck_with_mainline:
        raise Skip("needs a mainline that can be unloaded while connected")
    with (silenced(peer) if host.loaded == "mainline"
          else contextlib.nullcontext()):
        host.use("none")


@contextlib.contextmanager
def modules(a, b, *names):
    """Load these afresh. Afterwards they are gone, and their settings."""
    use_modules((a, b), ("none", "none"))
    use_modules((a, b), names)
    try:
        yield
    finally:
        # Neither hears the other go, so neither begins to reconnect.
        going = [host for host in (a, b) if not host.is_stuck_with_mainline]
        with silenced(a, b):
            use_modules(going, ("none", "none"))
