# SPDX-License-Identifier: GPL-2.0-only
"""The Python examples and the programs of python.rst, on the mock."""

import contextlib
import re
import textwrap
import unittest

from host import TREE
from mocked import finish, kernel, start

POOL, DATAGRAM, SNAPSHOT = (TREE / f"examples/{name}.py"
                            for name in ("pool", "datagram", "snapshot"))
MANUAL = (TREE / "Documentation/python.rst").read_text()


@contextlib.contextmanager
def serving(*command):
    with start(*command) as server:
        try:
            yield server, server.stdout.readline().decode()
        finally:
            server.kill()


class ExampleTest(unittest.TestCase):
    def test_pool_loses_no_update_when_operations_are_dropped(self):
        client = POOL, "fd00::1", "fd00::2", 4000
        kernel().drops_every = 3
        self.addCleanup(setattr, kernel(), "drops_every", 0)
        with serving(POOL, "serve", "fd00::2", 4000, 1) as (_, greeting):
            self.assertEqual(greeting, "pool.py: serving 127 pages\n")
            adders = [start(*client, "ADD", 20) for _ in range(2)]
            output = "".join(finish(adder)[1] for adder in adders)
            self.assertCountEqual(re.findall("^page .*", output, re.M), [
                f"page {page}: {value + 1}" for page in (0, 42, 84, 126)
                for value in range(10)])
            self.assertEqual(finish(start(*client, "put", 1), b"new")[0], 0)
            self.assertIn("new" + "\0" * 8189,
                          finish(start(*client, "get", 1))[1])

    def test_datagrams(self):
        with serving(DATAGRAM, "serve", "fd00::2", 4001):
            self.assertEqual(
                finish(start(DATAGRAM, "ask", "fd00::1", "fd00::2", 4001),
                       b"one\ntwo\n"), (0, "fd00::2 is up\nONE\nTWO\n"))

    def test_snapshots(self):
        with serving(SNAPSHOT, "watch", "fd00::2", 4002) as (watcher, _):
            for value in b"one\n", b"two\n":
                self.assertEqual(finish(start(
                    SNAPSHOT, "publish", "fd00::1", "fd00::2", 4002), value),
                    (0, ""))
                self.assertEqual(watcher.stdout.readline(), value)

    def test_bad_input_gets_one_line(self):
        here = "10.77.0.1"
        for status, cure, *command in (
                (2, "usage", POOL, "serve", here, 4003),
                (2, "bad MIB", POOL, "serve", here, 4003, 0),
                (2, "bad PAGE", POOL, here, here, 4003, "get", -1),
                (2, "is no host", POOL, "10.1", here, 4003, "get", 0),
                (1, "an RDMA device", POOL, "serve", "127.0.0.1", 4003, 1),
                (1, "one family", POOL, here, "fd00::2", 4003, "get", 0),
                (2, "0 to 65535", DATAGRAM, "serve", here, 65536),
                (1, "no reply", DATAGRAM, "ask", "--attempts=0", here, here,
                 4003),
                (2, "usage", SNAPSHOT, "watch", here, "port"),
                (1, "an RDMA device", SNAPSHOT, "watch", "10.77.128.9", 2)):
            with self.subTest(command=command):
                got, output = finish(start(*command), b"line\n")
                self.assertEqual(got, status, output)
                self.assertRegex(
                    output, rf"\A(.* is up\n)?\w+\.py: .*{cure}.*\n\Z")

    def test_programs_of_the_manual(self):
        server, *clients = map(textwrap.dedent, re.findall(
            r"^  import .*\n(?:  .*\n|\n)+", MANUAL, re.M))
        self.assertEqual(len(clients), 2)
        server = server.replace("while", "print('ready')\n    while")
        with serving("-u", "-c", server):
            for client in clients:
                self.assertEqual(finish(start("-c", client)), (0, "hello\n"))
