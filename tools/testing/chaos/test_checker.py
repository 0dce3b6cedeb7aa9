# SPDX-License-Identifier: GPL-2.0-only
"""The checker, on an invented run that each test spoils in one way."""

import re
import unittest
from pathlib import Path

from checker import Verdict
from records import HOSTS, LAYOUT, Event, Journal, Lane, Record, Status

FIRST = {lane: len(Lane) + lane for lane in Lane}
WRITE, READ, ADD = (FIRST[lane] for lane in (
    Lane.LASTING_WRITE, Lane.LASTING_READ, Lane.LASTING_ADD))
OFFERED, LOCAL, REFILLED, JUNK = 1000, 7, 2000, 666


def clean_log():
    """Both hosts do the same: four datagrams, and two rounds of each lane."""
    def add(event, *fields, ms=100, pair=1):
        log.append(Record(ms, pair, event, *fields))

    log = []
    add(Event.MARK, 0, ms=50, pair=0)
    for event in Event.SENT, Event.RECEIVED, Event.LEFT, Event.INHERITED:
        for number in range(4):
            add(event, 0, 64, number)
    for number in range(len(Lane), 3 * len(Lane)):
        name = Lane.of(number).name
        result = (LOCAL if "WRITE" in name else OFFERED if "READ" in name
                  else OFFERED + LOCAL)
        add(Event.OFFERED, number, 8, OFFERED)
        add(Event.POSTED, number, 8, LOCAL)
        add(Event.STATUS, number, Status.SUCCESS,
            LOCAL if "WRITE" in name else OFFERED)
        if name != "SILENT_READ":
            add(Event.NOTICE, number, 1, result)
            add(Event.ANSWERED, number)
        last = OFFERED if name == "SILENT_READ" else REFILLED
        add(Event.SETTLED, number, 1, last, last)
        add(Event.RECHECKED, number, 8, REFILLED, REFILLED)
    add(Event.CLOSING, ms=200)
    add(Event.EXITED, ms=230)
    return log


class Run(unittest.TestCase):
    """In the tests a is the sender and the initiator."""

    def setUp(self):
        self.journal = Journal(atomics=True, faults=["start"], expected=[[1]],
                               drained=[1], rmmod_ms=[300])
        self.a, self.b = clean_log(), clean_log()

    def verdict(self):
        return Verdict(self.journal, {
            host: b"".join(LAYOUT.pack(*record) for record in log)
            for host, log in zip(HOSTS, (self.a, self.b))})

    def finds(self, *kinds):
        verdict = self.verdict()
        self.assertEqual([kind for kind, _ in verdict.violations],
                         list(kinds), str(verdict))

    def index(self, log, event, number=0):
        return [(r.event, r.id) for r in log].index((event, number))

    def change(self, log, which, number=0, **fields):
        at = self.index(log, which, number)
        log[at] = log[at]._replace(**fields)

    def remove(self, log, event, number=0):
        return log.pop(self.index(log, event, number))

    def repeat(self, log, event, number=0):
        at = self.index(log, event, number)
        log.insert(at, log[at])

    def kill(self, log):
        self.journal.drained = []
        self.change(log, Event.CLOSING, event=Event.KILLED)
        self.change(log, Event.EXITED, value=9)

    def end_unannounced(self, number, status, found):
        self.change(self.a, Event.STATUS, number, value=status)
        self.remove(self.b, Event.NOTICE, number)
        self.change(self.b, Event.SETTLED, number, sum=found, other=OFFERED)


class Datagrams(Run):
    def receive(self, *sums):
        at = self.index(self.b, Event.RECEIVED)
        self.b[at:at + 4] = [self.b[at]._replace(sum=sum) for sum in sums]

    def test_lost(self):
        self.receive(0, 2, 3)
        self.finds("lost")

    def test_lost_tail(self):
        self.receive(0, 1, 2)
        self.finds("lost")

    def test_a_kill_excuses_the_tail_but_no_gap(self):
        self.kill(self.a)
        self.receive(0, 1, 2)
        self.finds()
        del self.b[self.index(self.b, Event.RECEIVED) + 1]
        self.finds("lost")

    def test_lost_by_a_close(self):
        self.remove(self.b, Event.INHERITED)
        self.finds("lost")

    def test_a_close_excuses_a_cookie_but_no_other_datagram(self):
        self.journal.drained = []
        self.receive(1, 2, 3)
        self.finds("lost")
        self.change(self.a, Event.SENT, other=1)
        self.finds()

    def test_doubled(self):
        self.receive(0, 1, 1, 2, 3)
        self.finds("doubled")

    def test_a_kill_excuses_one_unlogged_send(self):
        self.receive(0, 1, 2, 3, 4)
        self.finds("corrupt")
        self.kill(self.a)
        self.finds()

    def test_a_kill_excuses_no_double(self):
        self.kill(self.a)
        self.receive(0, 1, 2, 3, 3)
        self.finds("doubled")

    def test_reordered(self):
        self.receive(0, 2, 1, 3)
        self.finds("reordered")

    def test_corrupt(self):
        self.receive(0, JUNK, 2, 3)
        self.finds("corrupt")

    def test_truncated(self):
        self.change(self.b, Event.RECEIVED, value=63)
        self.finds("corrupt")


class Operations(Run):
    def test_atomic_run_twice(self):
        self.change(self.b, Event.NOTICE, ADD, sum=OFFERED + 2 * LOCAL)
        self.finds("run twice")

    def test_dropped_atomic_run_twice(self):
        self.end_unannounced(ADD, Status.DROPPED, OFFERED + 2 * LOCAL)
        self.finds("run twice")

    def test_write_run_twice(self):
        self.change(self.b, Event.SETTLED, WRITE, sum=LOCAL)
        self.finds("run twice")

    def test_answer_before_the_status(self):
        answer = self.remove(self.a, Event.ANSWERED, READ)
        self.a.insert(self.index(self.a, Event.STATUS, READ), answer)
        self.finds("late status")

    def test_datagram_doubled(self):
        self.repeat(self.b, Event.NOTICE, WRITE)
        self.finds("doubled")

    def test_datagram_late(self):
        self.b.append(self.remove(self.b, Event.NOTICE, WRITE))
        self.finds("reordered")

    def test_datagram_ahead_of_its_write(self):
        self.change(self.b, Event.NOTICE, WRITE, sum=OFFERED)
        self.finds("corrupt")

    def test_dropped_write_may_be_partial(self):
        self.end_unannounced(WRITE, Status.DROPPED, JUNK)
        self.finds()

    def test_dropped_read_may_change_nothing(self):
        self.end_unannounced(READ, Status.DROPPED, JUNK)
        self.finds("corrupt")

    def test_changed_after_release(self):
        self.change(self.b, Event.RECHECKED, WRITE, sum=LOCAL)
        self.finds("changed after release")


class Statuses(Run):
    def test_missing(self):
        self.remove(self.a, Event.STATUS, WRITE)
        self.finds("missing status")

    def test_a_kill_excuses_the_last(self):
        self.remove(self.a, Event.STATUS, WRITE + len(Lane))
        self.finds("missing status")
        self.kill(self.a)
        self.finds()

    def test_double(self):
        self.repeat(self.a, Event.STATUS, WRITE)
        self.finds("double status")

    def test_never_posted(self):
        self.a.append(Record(100, 1, Event.STATUS, 99))
        self.finds("false status")

    def test_unknown(self):
        self.change(self.a, Event.STATUS, WRITE, value=9)
        self.finds("false status")

    def test_success_without_the_bytes(self):
        self.end_unannounced(WRITE, Status.SUCCESS, OFFERED)
        self.finds("false status")

    def test_success_after_the_release(self):
        self.change(self.b, Event.NOTICE, WRITE, event=Event.REVOKED,
                    sum=OFFERED)
        self.finds("false status")
        self.assertIn("its result", str(self.verdict()))

    def test_success_without_the_datagram(self):
        self.end_unannounced(WRITE, Status.SUCCESS, LOCAL)
        self.finds("false status")
        self.a.insert(self.index(self.a, Event.STATUS, WRITE),
                      Record(100, 1, Event.CANCELLED))
        self.finds()

    def test_success_with_other_bytes_read(self):
        self.change(self.a, Event.STATUS, READ, sum=JUNK)
        self.finds("false status")

    def test_cancelled_by_nobody(self):
        self.end_unannounced(WRITE, Status.CANCELED, OFFERED)
        self.finds("false status")

    def test_cancelled_but_run(self):
        self.a.insert(self.index(self.a, Event.STATUS, WRITE),
                      Record(100, 1, Event.CANCELLED))
        self.end_unannounced(WRITE, Status.CANCELED, OFFERED)
        self.finds()
        self.change(self.b, Event.SETTLED, WRITE, sum=LOCAL)
        self.finds("false status")

    def test_refused_but_delivered(self):
        for status in Status.REMOTE_ERROR, Status.OTHER_ERROR:
            self.change(self.a, Event.STATUS, WRITE, value=status)
            self.finds("false status")

    def test_refused_needs_a_dead_key(self):
        self.end_unannounced(WRITE, Status.REMOTE_ERROR, OFFERED)
        self.finds("false status")
        self.change(self.b, Event.SETTLED, WRITE, value=0)
        self.finds()


class Times(Run):
    def test_slow_stream(self):
        self.change(self.a, Event.STATUS, READ, ms=10_050)
        self.finds()
        self.change(self.a, Event.STATUS, READ, ms=10_051)
        self.finds("stall")

    def test_failures_are_no_advance(self):
        for number in READ, READ + len(Lane):
            self.change(self.a, Event.STATUS, number, value=Status.DROPPED)
        self.finds("stall")

    def test_older_traffic_is_no_advance(self):
        self.journal.faults.append("outage")
        self.journal.expected.append([1])
        for log in self.a, self.b:
            log.insert(1, Record(60, 0, Event.MARK, 1))
        self.finds("stall")
        self.assertIn("fault 1 (outage): 14 of 14", str(self.verdict()))

    def test_slow_close(self):
        self.change(self.a, Event.EXITED, ms=5201)
        self.finds("slow close")

    def test_slow_kill(self):
        self.kill(self.a)
        self.change(self.a, Event.EXITED, ms=5201)
        self.finds("slow kill")

    def test_endless_close(self):
        self.remove(self.a, Event.EXITED)
        self.finds("slow close")

    def test_slow_rmmod(self):
        self.journal.rmmod_ms.append(5001)
        self.finds("slow rmmod")

    def test_worker_fails(self):
        self.change(self.a, Event.EXITED, value=0x100)
        self.finds("worker failed")


class Summary(Run):
    def test_clean_run(self):
        self.finds()
        for text in ("8 received", "success 24", "close 30 ms",
                     "resumption 50 ms", "rmmod 300 ms"):
            self.assertIn(text, str(self.verdict()))

    def test_a_reset_counts_once_and_only_if_it_broke_something(self):
        self.a += [Record(100, 1, Event.RESET, 1, 1),
                   Record(100, 1, Event.RESET, 2, 0)]
        self.b.append(Record(100, 1, Event.RESET, 1, 1))
        self.assertIn("forced resets: 1;", str(self.verdict()))

    def test_resets_must_break_something(self):
        self.journal.faults.append("reset_in_read")
        self.a.append(Record(100, 1, Event.RESET, 1, 0))
        self.finds("harmless")
        self.b.append(Record(100, 1, Event.RESET, 1, 1))
        self.finds()

    def test_numbers_are_the_workloads(self):
        load = Path(__file__).parent / "load"
        self.assertEqual(
            re.findall(r"\tLOG_(\w+),", (load / "log.h").read_text()),
            [event.name for event in Event])
        self.assertIn(", ".join(lane.name for lane in Lane) + ", LANES",
                      (load / "worker.h").read_text())
