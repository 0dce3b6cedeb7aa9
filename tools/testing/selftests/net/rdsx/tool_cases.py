# SPDX-License-Identifier: GPL-2.0-only
"""The rdsx tool, as a user runs it: host a sends, host b receives."""

import itertools
import re
import shlex

KIB = 1024
MIB = 1024 * KIB
MODES = ("--write", "--read")
PATIENCE = 120
# For the cases that are about silence, and a pause that outlasts it.
TIMEOUT = "--timeout 4"
PAUSE = "sleep 6"

ports = itertools.count(24000)


class Side:
    """A scratch folder on one host, and the jobs started in it."""

    def __init__(self, host):
        self.host = host
        self.folder = host.run("mktemp -d").strip()
        self.jobs = []

    def script(self, command):
        tools = shlex.quote(f"{self.host.tree}/tools/rdsx")
        return "sh -c " + shlex.quote(
            f'cd {self.folder} && PATH={tools}:"$PATH" LC_ALL=C '
            f"&& export PATH LC_ALL || exit; {command}")

    def run(self, command):
        return self.host.run(self.script(command), PATIENCE)

    def start(self, command):
        self.jobs.append(self.host.start(self.script(command)))
        return self.jobs[-1]

    def start_victim(self, command):
        """Start a single program, for signal() to aim at."""
        return self.start(f"echo $$ > pid; exec {command}")

    def signal(self, name):
        self.run(f'kill -{name} "$(cat pid)"')

    def finish(self, job):
        result = job.wait(PATIENCE)
        self.jobs.remove(job)
        return result

    def succeeds(self, job):
        status, output = self.finish(job)
        assert status == 0, f"{self.host.name}: exit {status}: {output!r}"
        return output

    def fails(self, job, pattern):
        """The job must fail with one line that matches."""
        status, output = self.finish(job)
        assert status != 0, f"{self.host.name}: succeeded: {output!r}"
        assert re.fullmatch(f"rdsx: .*({pattern}).*\n?", output), (
            f"{self.host.name}: expected {pattern!r}, got {output!r}")

    def clean(self):
        for job in self.jobs:
            job.kill()
        self.host.run(f"rm -r {self.folder}")


class Pair:
    """Both sides of one run, and a port that no earlier run has used."""

    def __init__(self, a, b):
        self.a, self.b = Side(a), Side(b)
        self.address = f"{b.address}:{next(ports)}"
        self.send = f"rdsx send {self.address}"
        self.recv = f"rdsx recv {self.address}"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.a.clean()
        self.b.clean()

    def transfer(self, size, send, recv):
        """Have the commands copy `size` random bytes from "in" to "out"."""
        sent = self.a.run(f"head -c {size} /dev/urandom > in; cksum < in")
        receiver = self.b.start(recv)
        outputs = (self.a.succeeds(self.a.start(send)),
                   self.b.succeeds(receiver))
        received = self.b.run("cksum < out")
        assert received == sent, f"sent {sent!r}, received {received!r}"
        for verb, output in zip(("sent", "received"), outputs):
            assert f"{verb} {size} bytes" in output, output
        return outputs

    def start_endless(self, mode):
        """Return the sender and the receiver once data is flowing."""
        self.b.run("mkfifo out flowing")
        self.b.start(f"{{ head -c {MIB}; echo > flowing; cat; }} "
                     "< out > /dev/null")
        receiver = self.b.start_victim(f"{self.recv} {TIMEOUT} out")
        sender = self.a.start_victim(f"{self.send} {TIMEOUT} {mode} /dev/zero")
        self.b.run("cat flowing")
        return sender, receiver


def each_mode(a, b, case):
    for mode in MODES:
        with Pair(a, b) as pair:
            case(pair, mode)


def growth(host, before, *names):
    after = host.counters()
    return sum(after[name] - before[name] for name in names)


def test_empty_file(a, b):
    def case(pair, mode):
        pair.b.run("echo stale > out")
        pair.transfer(0, f"{pair.send} {mode} in", f"{pair.recv} out")
    each_mode(a, b, case)


def test_odd_sizes(a, b):
    def case(pair, mode):
        for size in (1, 4097, 512 * KIB, 4 * MIB + 1):
            pair.transfer(size, f"{pair.send} {mode} in", f"{pair.recv} out")
    each_mode(a, b, case)


def test_mode_chooses_the_operation(a, b):
    for option, initiator, name in (("", a, "Write"), ("--read", b, "Read")):
        with Pair(a, b) as pair:
            before = initiator.counters()
            outputs = pair.transfer(
                MIB, f"{pair.send} --from {a.address} {option} in",
                f"{pair.recv} out")
            assert all(f"RDMA {name}" in text for text in outputs), outputs
            assert growth(initiator, before, f"{name.lower()}_requests") >= 2


def test_pipes(a, b):
    each_mode(a, b, lambda pair, mode: pair.transfer(
        5 * MIB + 3, f"dd if=in bs=9999 status=none | {pair.send} {mode}",
        f"{pair.recv} | cat > out"))


def test_quiet_pipe_is_not_a_dead_peer(a, b):
    with Pair(a, b) as pair:
        pair.transfer(
            MIB, f"{{ head -c 5; {PAUSE}; cat; }} < in | "
            f"{pair.send} {TIMEOUT}", f"{pair.recv} {TIMEOUT} out")


def test_slow_consumer_is_not_a_dead_peer(a, b):
    with Pair(a, b) as pair:
        pair.transfer(
            5 * MIB, f"{pair.send} --read {TIMEOUT} in",
            f"{pair.recv} {TIMEOUT} | {{ head -c 5; {PAUSE}; cat; }} > out")


def test_stream_larger_than_memory(a, b):
    limits = "ulimit -s 1024 && ulimit -v 16384"
    each_mode(a, b, lambda pair, mode: pair.transfer(
        20 * MIB, f"cat in | {{ {limits} && {pair.send} {mode}; }}",
        f"{limits} && {pair.recv} out"))


def test_progress_only_on_a_terminal(a, b):
    with Pair(a, b) as pair:
        on_terminal, on_pipe = pair.transfer(
            MIB, f"SHELL=/bin/sh script -qec '{pair.send} in' /dev/null "
            "< /dev/null", f"{pair.recv} out")
        assert re.search(r"B of 1\.0 MB \(\d+%\)", on_terminal), on_terminal
        assert "%" not in on_pipe and "\033" not in on_pipe, on_pipe


def test_sender_may_start_first(a, b):
    with Pair(a, b) as pair:
        before = b.counters()
        sender = pair.a.start(f"echo early | {pair.send}")
        pair.b.run(
            "until awk '$1 == \"datagrams_no_port\" { exit $2 == "
            f"{before['datagrams_no_port']} }}' "
            "/sys/kernel/debug/rdsx/counters; do sleep 0.1; done")
        pair.b.succeeds(pair.b.start(f"{pair.recv} out"))
        pair.a.succeeds(sender)
        assert pair.b.run("cat out").strip() == "early"


def test_resets_in_mid_transfer(a, b):
    # Each reset comes as the buffers just emptied are being filled again.
    consumer = (f"for i in 1 2 3 4 5; do head -c {2 * MIB}; "
                f"echo {a.address} > /sys/kernel/debug/rdsx/reset; done; cat")

    def case(pair, mode):
        before = b.counters()
        pair.transfer(16 * MIB + 1, f"{pair.send} {mode} in",
                      f"{pair.recv} | {{ {consumer}; }} > out")
        assert growth(b, before, "connections_made",
                      "connections_accepted") >= 2
    each_mode(a, b, case)


def test_receiver_killed(a, b):
    with Pair(a, b) as pair:
        sender, _ = pair.start_endless("--write")
        pair.b.signal("KILL")
        pair.a.fails(sender, "has been silent|RDMA with .* failed")


def test_sender_killed(a, b):
    with Pair(a, b) as pair:
        _, receiver = pair.start_endless("--write")
        pair.a.signal("KILL")
        pair.b.fails(receiver, "has been silent")


def test_signal_is_reported_at_both_ends(a, b):
    def case(pair, mode):
        sender, receiver = pair.start_endless(mode)
        pair.a.signal("TERM")
        pair.a.fails(sender, "stopped by a signal")
        pair.b.fails(receiver, "gave up: stopped by a signal")
    each_mode(a, b, case)


def fails_at_both_ends(pair, send, recv, cause):
    receiver = pair.b.start(recv)
    pair.a.fails(pair.a.start(send), cause)
    pair.b.fails(receiver, cause)


def test_full_disk_is_reported_at_both_ends(a, b):
    def case(pair, mode):
        # After one byte the sender only waits for the confirmation.
        for source in ("echo", "cat /dev/zero 2> /dev/null"):
            fails_at_both_ends(pair, f"{source} | {pair.send} {mode}",
                               f"{pair.recv} /dev/full", "No space left")
    each_mode(a, b, case)


def test_read_error_is_reported_at_both_ends(a, b):
    with Pair(a, b) as pair:
        fails_at_both_ends(pair, f"{pair.send} .", f"{pair.recv} out",
                           "cannot read .*Is a directory")


def test_old_file_stays_until_the_new_one_is_whole(a, b):
    def is_untouched():
        return pair.b.run("cat out; ls -A | grep -v pid") == "old\nout\n"

    def start_and_stall():
        pair.a.run("rm -f in; mkfifo in")
        pair.a.start(f"{{ head -c {MIB} /dev/zero; sleep {PATIENCE}; }} > in")
        jobs = (pair.b.start_victim(f"{pair.recv} out"),
                pair.a.start_victim(f"{pair.send} in"))
        pair.b.run("until find -L /proc/$(cat pid)/fd -type f -size +99 "
                   "| grep -q .; do :; done 2>&-")
        return jobs

    with Pair(a, b) as pair:
        pair.b.run("echo old > out; chmod 640 out; chown 65534:65534 out")
        pair.b.fails(pair.b.start(f"{pair.recv} -t 1 out"), "no sender")
        assert is_untouched()

        receiver, sender = start_and_stall()
        pair.a.signal("TERM")
        pair.a.fails(sender, "signal")
        pair.b.fails(receiver, "gave up")
        assert is_untouched()

        receiver, sender = start_and_stall()
        pair.b.signal("KILL")
        pair.b.finish(receiver)
        assert is_untouched()
        pair.a.signal("KILL")

        pair.a.run("rm in")
        pair.b.run("rm pid; ln -s out link")
        pair.transfer(5000, f"{pair.send} in", f"{pair.recv} link")
        assert pair.b.run("stat -c '%a %u %g' out; readlink link; ls -A") == (
            "640 65534 65534\nout\nlink\nout\n")


def test_nobody_there(a, b):
    with Pair(a, b) as pair:
        pair.a.fails(pair.a.start(f"{pair.send} --timeout 1 /dev/null"),
                     "no answer .* start 'rdsx recv'")
        pair.b.fails(pair.b.start(f"{pair.recv} --timeout 1"), "no sender")


def test_bad_arguments(a, b):
    with Pair(a, b) as pair:
        for command, cause in (
                ("rdsx", "no command"),
                ("rdsx fly", "unknown command"),
                ("rdsx send", "usage"),
                (f"{pair.send} one two", "usage"),
                (f"{pair.send} --fast", "unknown option '--fast'"),
                (f"{pair.send} --timeout", "needs a value"),
                (f"{pair.send} --timeout -3", "bad --timeout"),
                (f"{pair.send} missing", "cannot open missing"),
                (f"{pair.recv} --read", "does not apply"),
                (f"rdsx send {b.address}", "give HOST:PORT"),
                (f"rdsx send {b.address}:65536", "bad port"),
                ("rdsx recv 0.0.0.0:4000", "no wildcard"),
                (pair.recv, "no RDMA device has that address")):
            pair.a.fails(pair.a.start(command), cause)
        assert "Usage: rdsx send" in pair.a.run("rdsx send --help")


def watched_values(output):
    """Check the order of what `rdsx watch` printed, and return the values."""
    lines = [line.split(" ", 1) for line in output.splitlines()]
    numbers = [int(number) for number, _ in lines]
    assert numbers == sorted(set(numbers)), output
    return [value for _, value in lines]


def test_publish_counter(a, b):
    with Pair(a, b) as pair:
        before = b.counters()
        watcher = pair.b.start(f"rdsx watch --once {pair.address}")
        pair.a.run(f"rdsx publish --count 1000 {pair.address}")
        values = [int(v) for v in watched_values(pair.b.succeeds(watcher))]
        assert values == sorted(set(values)) and values[-1] == 1000, values
        # Greeting and farewell cost some; one for each Write would be 1000.
        completions = growth(b, before, "recv_completions")
        assert completions < 100, f"{completions} completions at the watcher"


def test_watcher_sees_a_restarted_publisher(a, b):
    with Pair(a, b) as pair:
        pair.b.start(f"exec rdsx watch {pair.address} > out")
        pair.a.run(f"seq 20 | rdsx publish {pair.address}")
        pair.a.run(f"printf 'no newline' | rdsx publish {pair.address}")
        values = watched_values(pair.b.run("cat out"))
        assert values[-2:] == ["20", "no newline"], values


def test_watcher_killed(a, b):
    with Pair(a, b) as pair:
        pair.b.run("mkfifo out")
        pair.b.start_victim(f"rdsx watch {pair.address} 1<> out")
        publisher = pair.a.start(
            f"rdsx publish {TIMEOUT} --count {10 ** 15} {pair.address}")
        pair.b.run("head -n 1 out")
        pair.b.signal("KILL")
        pair.a.fails(publisher, "cannot publish")


def test_watcher_turns_bad_callers_away(a, b):
    with Pair(a, b) as pair:
        pair.b.start(f"exec rdsx watch {pair.address}")
        pair.a.fails(pair.a.start(f"{pair.send} /dev/null"),
                     "use 'rdsx publish'")
        pair.a.fails(pair.a.start(
            f"head -c 4065 /dev/zero | rdsx publish {pair.address}"),
            "line 1 is too long")
