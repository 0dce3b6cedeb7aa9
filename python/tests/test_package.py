# SPDX-License-Identifier: GPL-2.0-only
"""The package on the mock: the scenarios, and what a guest is too slow for."""

import contextlib
import shutil
import tempfile
import unittest
from pathlib import Path

from mocked import HOST, LINK_LOCAL, SCENARIOS, finish, start
from python_package import installed

# Each takes a safeguard out of a file, and the scenarios named must notice.
DAMAGE = (
    ("_request.py", "self.held += pieces", "pass", """
     hold_outlasts_a_time_out hold_outlasts_all_references
     hold_outlasts_its_task hold_outlasts_an_interrupt
     close_ends_all_access"""),
    ("_hold.py", 'view.cast("B")', 'buffer if type(buffer) is memoryview else '
     'view.cast("B")', "hold_outlasts_a_time_out"),
    ("_job.py", "while self.unsent:\n            self.unsent.",
     "while self.unfinished:\n            self.unfinished.", """
     hold_outlasts_a_time_out hold_outlasts_its_task
     hold_outlasts_an_interrupt"""),
    ("_region.py", "self.channel.registrations.add(self)", "pass", """
     hold_outlasts_all_references garbage_socket_ends_all_access"""),
    ("_region.py", "0, -errno.EINVAL", "0, -errno.EINVAL, -errno.EBUSY",
     "region_ends_after_its_operations"),
    ("_region.py", "self.hold = None", "self.hold.view.obj.close()",
     "views_outlive_their_region"),
    ("_channel.py", "self.settle(self.take_back(to))",
     "self.settle(list(self.in_flight))", "close_ends_all_access"),
    ("_channel.py", "list(self.registrations):\n            registration.end",
     "list(self.registrations):\n            registration.let_go",
     "close_ends_all_access garbage_socket_ends_all_access"),
    ("_channel.py", "self.pid == os.getpid()", "True",
     "child_disturbs_nothing"),
    ("_channel.py", " | select.EPOLLET", "", """
     unread_datagrams_stay_in_the_kernel congestion_holds_a_sender_back"""),
)

PRELUDE = f"""
import gc, os, sys, rdsx
from rdsx._native import ffi, lib
HOST, DEAD = "{HOST}", ("10.77.128.9", 4000)

def is_held(buffer):
    try:
        buffer.append(0)
    except BufferError:
        return True

def leave(call, *arguments, **options):
    try:
        call(*arguments, timeout=0, **options)
    except TimeoutError:
        pass

def statuses_on(fd, flags=0):
    arrival = ffi.new("struct rdsx_arrival *")
    lib.rdsx_collect_vectors(fd, ffi.NULL, 0, flags, arrival, 0)
    return arrival.count
"""

# Runs a signal handler before each instruction of a call, in turn. The status
# that cancelling brings shows whether the kernel was left with the Read.
HANDLER_ANYWHERE = """
def run_handler_at(step, handler, call):
    def trace(frame, event, _):
        nonlocal step
        frame.f_trace_opcodes = True
        if event == "opcode" and (step := step - 1) == -1:
            handler()
        return trace if "/rdsx/" in frame.f_code.co_filename else None
    sys.settrace(trace)
    try:
        call()
    except (KeyboardInterrupt, rdsx.OperationError):
        pass
    sys.settrace(None)
    return step < 0

def each_step(prepare, call, handler):
    step = in_flight = 0
    while True:
        sock, page = rdsx.Socket(HOST), bytearray(64)
        copy = os.dup(sock.fileno())
        to = rdsx._address.destination(DEAD, sock._channel.local)
        prepare(sock, page)
        goes_on = run_handler_at(step, lambda: handler(sock),
                                 lambda: call(sock, page))
        statuses_on(copy)
        lib.rdsx_cancel(copy, to)
        if statuses_on(copy, lib.MSG_PEEK):
            in_flight += 1
            assert is_held(page), step
        sock.close()
        assert not is_held(page) and not rdsx._channel.channels, step
        os.close(copy)
        if not goes_on:
            assert 10 < in_flight < step - 10, "both outcomes are to occur"
            return
        step += 1

def read(sock, page):
    leave(sock.read, DEAD, 1, page)

def interrupt(_):
    raise KeyboardInterrupt
"""
INTERRUPTED_READ = HANDLER_ANYWHERE + """
each_step(lambda *_: None, read, interrupt)
"""
INTERRUPTED_CLOSE = HANDLER_ANYWHERE + """
each_step(read, lambda sock, _: sock.close(), interrupt)
"""
HANDLER_CANCELS = HANDLER_ANYWHERE + """
each_step(lambda *_: None, read, lambda sock: sock.cancel(DEAD))
"""

# Another reader of the descriptor takes the completion of a zero-copy send.
LOST_COMPLETION = """
import functools
# With no method in Python, it does not lead back to the package.
Payload = type("Payload", (bytearray,), {
    "__del__": staticmethod(functools.partial(os.write, 1, b"freed"))})

rdsx._channel.PATIENCE_SECONDS = 0.01
with rdsx.Socket(HOST) as sock:
    leave(sock.send, Payload(1 << 16), sock.address, zero_copy=True)
    assert statuses_on(sock.fileno()) and statuses_on(sock.fileno())
del sock
gc.collect()
"""

OPEN_AT_EXIT = """
def report(copy):
    print(lib.rdsx_sync(copy, cookie, 0, 1, lib.RDSX_SYNC_FOR_CPU),
          is_held(page))

import atexit
sock, page = rdsx.Socket(HOST), bytearray(64)
cookie = sock.register(64).cookie
leave(sock.read, DEAD, 1, page)
copy = os.dup(sock.fileno())
report(copy)
atexit._run_exitfuncs()
report(copy)
"""

# As from a peer with pages of 64 KiB.
LONGEST_DATAGRAM = """
with rdsx.Socket(HOST, send_buffer=2 << 20) as sock:
    data = os.urandom((1 << 20) + (64 << 10))
    sock.send(data, sock.address)
    assert sock.receive().data == data
"""

TWO_LOOPS = """
import asyncio
with rdsx.AsyncSocket(HOST) as sock:
    for data in b"one", b"two":
        asyncio.run(sock.send(data, sock.address, confirm=True))
        assert asyncio.run(sock.receive()).data == data
"""


@contextlib.contextmanager
def damaged(file, old, new):
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder) / "package"
        shutil.copytree(installed(), package, symlinks=True,
                        ignore=shutil.ignore_patterns("mock"))
        source = package / "rdsx" / file
        assert source.read_text().count(old) == 1, old
        source.write_text(source.read_text().replace(old, new))
        yield package


class PackageTest(unittest.TestCase):
    def prints(self, script, expected=""):
        self.assertEqual(finish(start("-c", PRELUDE + script)), (0, expected))

    def notices(self, script, old, new, complaint):
        with damaged("_channel.py", old, new) as package:
            self.assertRegex(finish(start("-c", PRELUDE + script,
                                          package=package))[1], complaint)

    def test_scenarios(self):
        status, output = finish(start(SCENARIOS, HOST, LINK_LOCAL))
        self.assertEqual(status, 0, output)
        self.assertRegex(output, r"\A(\w+\n)+all passed\n\Z")

    def test_scenarios_notice_damage(self):
        for file, old, new, scenarios in DAMAGE:
            with damaged(file, old, new) as package:
                for name in scenarios.split():
                    status, output = finish(start(
                        SCENARIOS, HOST, LINK_LOCAL, name, package=package))
                    self.assertEqual(status, 1, (old, output))
                    self.assertIn(f"in check_{name}", output)

    def test_interrupt_at_any_instruction(self):
        self.prints(INTERRUPTED_READ)
        self.prints(INTERRUPTED_CLOSE)
        self.notices(INTERRUPTED_READ, "finally:\n            self.on_offer",
                     "except BaseException:\n            self.in_flight = {}"
                     "\n            raise\n        else:"
                     "\n            self.on_offer", r"AssertionError: \d+")

    def test_handler_cancels_at_any_instruction(self):
        self.prints(HANDLER_CANCELS)
        self.notices(HANDLER_CANCELS, " and token not in self.on_offer", "",
                     r"AssertionError: \d+")

    def test_payload_without_a_completion_is_never_freed(self):
        self.prints(LOST_COMPLETION)
        self.notices(LOST_COMPLETION, "keep_for_ever(channels)", "", "freed")

    def test_exit_closes_sockets(self):
        self.prints(OPEN_AT_EXIT, "0 True\n-22 None\n")

    def test_longest_datagram_is_whole(self):
        self.prints(LONGEST_DATAGRAM)

    def test_socket_outlives_its_loop(self):
        self.prints(TWO_LOOPS)

    def test_blocking_program_imports_little(self):
        self.prints("rdsx.Socket(HOST).close()\n"
                    "print({'asyncio', 'socket'} & set(sys.modules))",
                    "set()\n")
