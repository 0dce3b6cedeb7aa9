# SPDX-License-Identifier: GPL-2.0-only
"""What needs no module: bad arguments, and that all name the same options."""

import json
import re
import subprocess
import tempfile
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
                ("PORTS 1", "usage: rdsx ports"),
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
                ("stats 1s", "bad interval"),
                ("stats --count 2", "needs an INTERVAL"),
                ("--json metrics", "--json does not apply"),
                ("metrics a b", "usage: rdsx metrics [FILE]"),
                ("doctor [::1]:65536", "bad port"),
                ("selftest ::1 ::2", "usage: rdsx selftest"),
                ("selftest --listen", "needs an address"),
                ("selftest -l --tos 4 192.0.2.1", "the caller chooses"),
                ("selftest -l -t 9 192.0.2.1", "the caller chooses"),
                ("selftest --tos 0", "bad --tos"),
                ("selftest --tos 256", "bad --tos"),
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
                ("perf -m read -s 524289 [::1]:4000", "bad --size for read"),
                ("perf --duration 61 [::1]:4000", "bad --duration"),
                ("perf --once [::1]:4000", "needs --listen"),
                ("perf --listen -s 64 [::1]:4000", "the caller chooses")):
            with self.subTest(line):
                done = rdsx(*line.split(" "))
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, r"\Ardsx: .*\n\Z")
                self.assertIn(cause, done.stderr)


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
