# SPDX-License-Identifier: GPL-2.0-only
"""What needs no module: bad arguments, and that all name the same options."""

import contextlib
import json
import os
import pty
import re
import subprocess
import tempfile
import termios
import unittest
from pathlib import Path

TREE = Path(__file__).resolve().parents[5]
TOOL = TREE / "tools/rdsx"
MANUAL = (TREE / "Documentation/man/rdsx.8.rst").read_text()
COMMON = {"--json", "--help"}
# Stands in for bash-completion. The arguments are the words that were typed.
COMPLETE = """
_init_completion() {
    words=("${typed[@]}") cword=$((${#typed[@]} - 1))
    cur=${words[cword]} prev=${words[cword - 1]}
}
__ltrim_colon_completions() { :; }
_filedir() { COMPREPLY=(FILES); }
ip() { echo "2: eth0 inet 192.0.2.1/24 scope global eth0"; }
typed=(rdsx "$@")
. ./rdsx.bash && _rdsx ./rdsx
echo "${COMPREPLY[@]}"
"""


def setUpModule():
    subprocess.run(["make", "-s", "-C", TOOL], check=True)


def rdsx(*arguments):
    return subprocess.run([TOOL / "rdsx", *arguments], text=True,
                          capture_output=True, timeout=60)


def options_in(text):
    return set(re.findall(r"--[a-z]+", text))


def commands():
    return re.findall(r"^  ([a-z]+) ", rdsx("--help").stdout, re.M)


def options_of(*command):
    return options_in(rdsx(*command, "--help").stdout)


def completions(*words):
    return set(subprocess.check_output(
        ["bash", "-c", COMPLETE, "bash", *words], cwd=TOOL, text=True).split())


class Names(unittest.TestCase):
    def test_manual_has_each_command_with_its_options(self):
        usages = re.findall(r"^``rdsx ([a-z]+)(.*)``$", MANUAL, re.M)
        self.assertIn("doctor", commands())
        self.assertEqual({name for name, _ in usages}, set(commands()))
        for command in commands():
            text = " ".join(rest for name, rest in usages if name == command)
            self.assertEqual(options_in(text), options_of(command) - COMMON,
                             command)
        self.assertLessEqual(options_of(), options_in(MANUAL))

    def test_manual_has_each_key_and_problem(self):
        record = (TOOL / "system/record.c").read_text()
        names = set(re.findall(r'(?:\{|[A-Z],) "(\w+)"', record))
        for source in TOOL.glob("*/*.c"):
            names.update(re.findall(
                r'(?:put_\w+\(\w+|found\("\w+"|refer\(visit|ask_for\(port'
                r'|failed\(trial)'
                r', "(\w+)"',
                source.read_text()))
        self.assertLess({"rtt_us", "p99_us", "no_answer"}, names)
        # Only rdsx metrics reads it, and that prints no JSON.
        names.remove("namespace_value")
        self.assertEqual(names - set(re.findall(r"``(\w+)``", MANUAL)), set())

    def test_manual_has_each_check_and_fact_of_selftest(self):
        names = set(re.findall(r'^\t\{ "(\w+)"', "".join(
            (TOOL / "selftest" / name).read_text()
            for name in ("plan.c", "facts.c")), re.M))
        self.assertLess({"freed_key", "firmware"}, names)
        self.assertEqual(names - set(re.findall(r"``(\w+)``", MANUAL)), set())

    def test_completion_has_each_command_with_its_options(self):
        self.assertEqual(completions(""), set(commands()))
        self.assertEqual(completions("--json", "pe"), {"peers", "perf"})
        self.assertEqual(completions("-"), options_of())
        for command in commands():
            self.assertEqual(completions(command, "-"), options_of(command),
                             command)
        self.assertEqual(completions("perf", "--mode", "r"), {"rate", "read"})

    def test_completion_follows_the_action_of_rail(self):
        for line, offered in (("", {"add", "del", "list", "restore"}),
                              ("add ", {"192.0.2.1"}),
                              ("del --json 192.0.2.2 ", {"192.0.2.1"}),
                              ("add 192.0.2.1 192.0.2.2 ", set()),
                              ("list ", set()),
                              ("restore ", {"FILES"}),
                              ("restore file ", set())):
            self.assertEqual(completions("rail", *line.split(" ")), offered,
                             line)

    def test_commands_take_the_options_of_their_help(self):
        everything = set().union(options_of(), *map(options_of, commands()))
        for command in commands():
            for option in everything:
                # A value, and then too many operands for any command.
                error = rdsx(command, option, *"1234").stderr
                self.assertEqual("does not apply" not in error,
                                 option in options_of(command),
                                 (command, option))


class Arguments(unittest.TestCase):
    def test_version(self):
        version = json.loads(rdsx("--version", "--json").stdout)["version"]
        self.assertEqual(rdsx("-V").stdout, f"rdsx {version}\n")

    def test_bad_ones_get_one_line(self):
        for line, cause in (
                ("--json", "no command"),
                ("--all peers", "'--all' cannot come before"),
                ("-jx peers", "'-jx' cannot come before"),
                ("fl\033[2J\ny", r"command 'fl\x1b[2J\x0ay'"),
                ("PORTS 2 3", "usage: rdsx ports"),
                ("ports 1", "bad port '1'"),
                ("ports :65536", "bad port '65536'"),
                ("ports 192.0.2.1:x", "bad port 'x'"),
                ("ports 2001:db8::1", "[HOST]:PORT"),
                ("send --write --read [::1]:4000", "exclude each other"),
                ("send -rw [::1]:4000 missing", "exclude each other"),
                ("send -t 999ms [::1]:4000", "bad --timeout"),
                ("ping --size 1048577 ::1", "at most 1 MiB"),
                ("ping --tos 256 ::1", "bad --tos"),
                ("ping -s 0 -Q 0 -t 1ms ::", "no wildcard"),
                ("ping -Q 0xB8 -t 2secs ::", "no wildcard"),
                ("ping -Q 0x100 ::1", "bad --tos"),
                ("peers 127.0.0.1:4000", "without a port"),
                ("reset", "usage: rdsx reset"),
                ("reset ::", "no wildcard"),
                ("forget 224.0.0.1", "not one host"),
                ("forget []", "give a host"),
                ("rail", "usage: rdsx rail add"),
                ("rail show", "unknown action 'show'"),
                ("rail add 192.0.2.1", "usage: rdsx rail add ADDRESS OTHER"),
                ("rail DEL", "usage: rdsx rail del ADDRESS OTHER"),
                ("rail list 192.0.2.1", "usage: rdsx rail list"),
                ("rail restore a b", "usage: rdsx rail restore [FILE]"),
                ("rail add 192.0.2.1 eth1", "bad address 'eth1'"),
                ("rail add 192.0.2.1 -", "bad address '-'"),
                ("rail add 192.0.2.1/24 192.0.2.2", "a prefix length"),
                ("rail del 192.0.2.1 192.0.2.2:4000", "without a port"),
                ("rail add 0.0.0.0 192.0.2.2", "no wildcard"),
                ("rail add 2001:db8::1 ff02::1", "not one host"),
                ("monitor --count 0", "bad --count"),
                ("ping fe80::1", "add its interface"),
                ("ping --from ::1 127.0.0.1", "two IPv4 or two IPv6"),
                ("ping --interval nan ::1", "bad --interval"),
                ("stats 0", "bad interval"),
                ("stats 1k", "bad interval"),
                ("stats --count 2", "needs an INTERVAL"),
                ("--json metrics", "--json does not apply"),
                ("metrics a b", "usage: rdsx metrics"),
                ("doctor [::1]:65536", "bad port"),
                ("selftest ::1 ::2", "usage: rdsx selftest"),
                ("selftest --listen", "needs an address"),
                ("selftest -l --tos 4 192.0.2.1", "the caller chooses"),
                ("selftest -l -t 9 192.0.2.1", "the caller chooses"),
                ("selftest --tos 0", "bad --tos"),
                ("selftest --tos 256", "bad --tos"),
                ("selftest --size 0", "bad --size"),
                ("selftest --size 4096", "bad --size"),
                ("selftest --size 1073741825", "bad --size"),
                ("selftest 127.0.0.1", "served in memory"),
                ("selftest --listen [::1]:4000", "served in memory"),
                ("selftest --from ::1", "served in memory"),
                ("selftest --from 192.0.2.1:4000", "without a port"),
                ("selftest --from 192.0.2.1 ::1", "two IPv4 or two IPv6"),
                ("selftest 192.0.2.1:1", "bad port"),
                ("perf ::1", "[HOST]:PORT"),
                ("perf --mode fast [::1]:4000", "bad --mode"),
                ("perf --size 31 [::1]:4000", "bad --size for latency"),
                ("perf -m read -s 1048577 [::1]:4000", "bad --size for read"),
                ("perf --size 0 [::1]:4000", "bad --size for latency"),
                ("perf -m ADD -s 64 [::1]:4000", "an atomic has 8 bytes"),
                ("perf --sockets 0 [::1]:4000", "bad --sockets"),
                ("perf --sockets 65 [::1]:4000", "bad --sockets"),
                ("perf --listen -n 2 [::1]:4000", "the caller chooses"),
                ("perf --duration 61 [::1]:4000", "bad --duration"),
                ("perf --once [::1]:4000", "needs --listen"),
                ("perf --listen -s 64 [::1]:4000", "the caller chooses")):
            with self.subTest(line):
                done = rdsx(*line.split(" "))
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, r"\Ardsx: .*\n\Z")
                self.assertIn(cause, done.stderr)


class Quantities(unittest.TestCase):
    def test_sizes(self):
        """selftest takes none of these, and says what it has understood."""
        for typed, size in (
                ("0", 0), ("4096", 4096), ("512B", 512), ("12 bytes", 12),
                ("8k", 8192), ("8K", 8192), ("8Ki", 8192), ("8 KiB", 8192),
                ("8kB", 8000), ("8KB", 8000), ("1MiB", 1 << 20),
                (" 1 mib\r\n", 1 << 20), ("1.5M", 3 << 19), ("2mb", 2000000),
                (".5k", 512), ("0.1k", 102), ("2G", 2 << 30), ("5g", 5 << 30),
                ("2GB", 2 * 10 ** 9), ("1T", 1 << 40), ("0x2000", 8192)):
            with self.subTest(typed):
                self.assertIn(f"bad --size of {size} bytes",
                              rdsx("selftest", "--size", typed).stderr)

    def test_bad_sizes(self):
        for cause, each in (
                ("give whole bytes", ("", " ", "k", "8x", "8kk", "8k 8", "1.5",
                                      "1,5M", "-8k", "nan", "8 Kbit", "8s")),
                ("too large", ("18446744073709555712", "16777216T", "1e400",
                               "inf", "9" * 5000))):
            for typed in each:
                with self.subTest(typed[:30]):
                    done = rdsx("selftest", "--size", typed)
                    self.assertEqual(done.returncode, 2)
                    self.assertRegex(done.stderr, rf"\Ardsx: .*{cause}.*\n\Z")

    def test_times(self):
        """The bounds of --duration, 1 ms and 60 s, show each unit's worth."""
        for cause, each in (
                ("needs --listen", ("60", "0.001", "1ms", "60000 MS", "60s\n",
                                    "1m", "1 min", "0.016h")),
                ("bad --duration", ("", "s", "0.9ms", "60001ms", "61s", "nan",
                                    "1.01m", "0.017h", "1m30s", "-1s", "1k"))):
            for typed in each:
                with self.subTest(typed):
                    self.assertIn(cause, rdsx("perf", "--duration", typed,
                                              "--once", "[::1]:4000").stderr)


class Progress(unittest.TestCase):
    """Plays a transfer on a clock of its own."""

    # The arguments are the total, and then MILLISECONDS:BYTES or "fail".
    PLAYER = r"""
    #include <stdlib.h>
    #include "cli/progress.h"
    #include "cli/report.h"

    static long long now, bytes;

    int64_t __wrap_rdsx_now_ms(void) { return 1000000 + now; }

    int main(int argc, char **argv)
    {
        progress_start(atoll(argv[1]), 0);
        for (int i = 2; i < argc; i++) {
            if (sscanf(argv[i], "%lld:%lld", &now, &bytes) != 2)
                die("failed");
            progress_update(bytes);
        }
        progress_finish("sent", bytes, "Write", stdout);
    }
    """
    ERASE = "\r\033[K"

    @classmethod
    def setUpClass(cls):
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.player = Path(folder) / "player"
        parts = "progress report output text address quantity".split()
        subprocess.run(
            ["cc", "-D_GNU_SOURCE", "-I.", "-o", cls.player, "-xc", "-",
             "-xnone", *(f"cli/{part}.o" for part in parts), "librdsx.a",
             "-Wl,--wrap=rdsx_now_ms", "-ljson-c", "-lm"],
            input=cls.PLAYER, text=True, cwd=TOOL, check=True)

    def play(self, script, columns=80, data_on_terminal=False):
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (24, columns))
        subprocess.run(
            [self.player, *script.split()], stderr=terminal, timeout=60,
            stdin=terminal if data_on_terminal else subprocess.DEVNULL)
        os.close(terminal)
        shown = b""
        # The end of a terminal's output is EIO.
        with contextlib.suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        return shown.decode()

    def lines(self, script, **settings):
        return re.findall(r"\r([^\r\n]+)\033\[K",
                          self.play(script, **settings))

    def test_known_size(self):
        self.assertEqual(
            self.lines("2000000000 0:0 1000:10000000 1100:11000000 "
                       "199900:1999000000 200100:2000000000"),
            ["0.0 kB of 2.0 GB (0%), 0.0 kB/s",
             "10.0 MB of 2.0 GB (0%), 10.0 MB/s, 3 min 19 s left",
             "2.0 GB of 2.0 GB (99%), 10.0 MB/s, 0.1 s left",
             "2.0 GB of 2.0 GB (100%), 10.0 MB/s"])

    def test_size_that_is_unknown_or_outgrown(self):
        for total in 0, 4000:
            self.assertEqual(self.lines(f"{total} 2000:5000"),
                             ["5.0 kB so far, 2.5 kB/s"])

    def test_stall_shows(self):
        self.assertEqual(
            self.lines("20000000 1000:10000000 90000:10000000")[-1],
            "10.0 MB of 20.0 MB (50%), 0.0 kB/s")

    def test_line_does_not_wrap(self):
        self.assertEqual(self.lines("0 2000:5000", columns=7), ["5.0 kB"])
        self.assertEqual(self.lines("0 2000:5000", columns=0),
                         ["5.0 kB so far, 2.5 kB/s"])

    def test_line_is_erased_before_the_last_word(self):
        self.assertIn(f"{self.ERASE}player: failed\r\n",
                      self.play("0 1000:5 fail"))
        self.assertIn(f"{self.ERASE}sent 5 bytes", self.play("0 1000:5"))

    def test_only_the_summary_where_a_line_would_disturb(self):
        summary = "sent 5 bytes by RDMA Write in 1.00 s (0.0 MB/s)"
        self.assertEqual(self.play("0 1000:5", data_on_terminal=True),
                         f"{summary}\r\n")
        self.assertEqual(subprocess.run(
            [self.player, "0", "1000:5"], stdin=subprocess.DEVNULL,
            capture_output=True).stderr.decode(), f"{summary}\n")


class RailFile(unittest.TestCase):
    """No file here has a good line, so none reaches a module that is loaded.

    A complaint about the last word of a line shows that the rest was read.
    """

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "rails.conf"

    def check(self, content, *complaints):
        self.file.write_bytes(content)
        done = rdsx("rail", "restore", self.file)
        self.assertEqual((done.returncode, done.stdout),
                         (1 if complaints else 0, ""))
        self.assertEqual(
            [line.partition(";")[0] for line in done.stderr.splitlines()],
            [f"rdsx: {self.file}:{each}" for each in complaints])

    def test_comments_and_blank_lines_are_no_rails(self):
        for content in (b"", b"\n \t\n", b"\xef\xbb\xbf", b"#\xff\r\n\r\n # a",
                        b"\xef\xbb\xbf# 192.0.2.1 192.0.2.2\n"):
            with self.subTest(content):
                self.check(content)

    def test_each_way_to_write_a_line(self):
        for content in (b"192.0.2.1 x\n", b"192.0.2.1 x", b"192.0.2.1 x\r\n",
                        b"\xef\xbb\xbf192.0.2.1 x\n", b"\t192.0.2.1 \t x \n",
                        b"192.0.2.1 x # a b\n", b"2001:db8::1 x#a\n",
                        b"192.0.2.1" + b" " * 100000 + b"x\n"):
            with self.subTest(content[:40]):
                self.check(content, "1: bad address 'x'")

    def test_each_bad_line_is_named(self):
        two = "give two addresses on a line: ADDRESS OTHER"
        self.check(b"# rails\n192.0.2.1\n\n192.0.2.1 192.0.2.2 192.0.2.3\n"
                   b"192.0.2.1 # 192.0.2.2\n192.0.2.256 192.0.2.2\n"
                   b"192.0.2.1 224.0.0.1\n192.0.2.1 \033[2J\n"
                   b"192.0.2.1 192.0.2.2\0 x\n",
                   f"2: {two}", f"4: {two}", f"5: {two}",
                   "6: bad address '192.0.2.256'",
                   "7: '224.0.0.1' is not one host",
                   r"8: bad address '\x1b[2J'", "9: the line has a NUL byte")

    def test_unreadable_file_gets_one_line(self):
        for path, cause in ((self.file, "No such file or directory"),
                            (self.folder, "Is a directory")):
            done = rdsx("rail", "restore", path)
            self.assertEqual((done.returncode, done.stderr),
                             (1, f"rdsx: cannot read {path}: {cause}\n"))


if __name__ == "__main__":
    unittest.main()
