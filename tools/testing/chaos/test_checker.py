# SPDX-License-Identifier: GPL-2.0-only
"""The checker, on an invented run that each test spoils in one way."""

import errno
import re
import unittest
from pathlib import Path

from checker import Verdict
from progress import Progress
from records import HOSTS, LAYOUT, Event, Journal, Lane, Record, Role, Status

FIRST = {lane: len(Lane) + lane for lane in Lane}
WRITE, READ, ADD = (FIRST[lane] for lane in (
    Lane.LASTING_WRITE, Lane.LASTING_READ, Lane.LASTING_ADD))
SILENT_READ, SILENT_WRITE = FIRST[Lane.SILENT_READ], FIRST[Lane.SILENT_WRITE]
OFFERED, LOCAL, REFILLED, JUNK = 1000, 7, 2000, 666


def clean_log():
    """Both hosts do the same: a few datagrams, and two rounds of each lane."""
    def add(event, *fields, ms=100, pair=1):
        log.append(Record(ms, pair, event, *fields))

    log = []
    add(Event.MARK, 0, ms=50, pair=0)
    for number in range(4):
        add(Event.SENT, 0, 64, number)
        add(Event.LEFT, number // 2, 64, number)
        add(Event.TWIN_SENT, number % 2, 64, 10 + number)
    for number in range(4):
        add(Event.RECEIVED, 0, 64, number)
    for number in range(4):
        add(Event.INHERITED, number // 2, 64, number)
    for number in 1, 3, 0, 2:
        add(Event.TWIN_RECEIVED, number % 2, 64, 10 + number, 500 + number)
    for number in range(len(Lane), 3 * len(Lane)):
        name = Lane.of(number).name
        result = (LOCAL if "WRITE" in name else OFFERED if "READ" in name
                  else OFFERED + LOCAL)
        add(Event.OFFERED, number, 8, OFFERED)
        add(Event.POSTED, number, 8, LOCAL)
        add(Event.STATUS, number, Status.SUCCESS,
            LOCAL if "WRITE" in name else OFFERED)
        if "SILENT" in name:
            add(Event.TRAILER, number, 1, result)
        else:
            add(Event.NOTICE, number, 1, result)
            add(Event.ANSWERED, number)
        add(Event.SETTLED, number, 1, REFILLED, REFILLED)
        add(Event.RECHECKED, number, 8, REFILLED, REFILLED)
    add(Event.CLOSING, ms=200)
    add(Event.EXITED, ms=230)
    return log


class Run(unittest.TestCase):
    """In the tests a is the sender and the initiator."""

    def setUp(self):
        self.journal = Journal(faults=["start"], expected=[[1]],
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


class ClosedSockets(Run):
    def inherit(self, *sums):
        at = self.index(self.b, Event.INHERITED)
        self.b[at:at + 4] = [self.b[at]._replace(id=sum // 2, sum=sum)
                             for sum in sums]

    def test_order_holds_for_each_socket_only(self):
        self.inherit(2, 0, 3, 1)
        self.finds()
        self.setUp()
        self.inherit(0, 1, 3, 2)
        self.finds("reordered")

    def test_doubled(self):
        self.inherit(0, 1, 2, 3, 1)
        self.finds("doubled")

    def test_a_whole_socket_is_lost(self):
        self.inherit(2, 3)
        self.finds("lost")

    def test_a_kill_excuses_only_what_the_driver_did_not_await(self):
        self.kill(self.a)
        self.inherit(2, 3)
        self.finds()
        self.journal.faults.append("outage")
        self.journal.expected.append([1])
        self.finds("lost", "stall")

    def test_a_kill_excuses_an_unlogged_send_of_the_last_socket(self):
        self.kill(self.a)
        self.b.append(Record(100, 1, Event.INHERITED, 2, 64, JUNK))
        self.finds()
        self.b.append(Record(100, 1, Event.INHERITED, 0, 64, JUNK))
        self.finds("corrupt")

    def test_the_driver_awaits_those_from_before_the_mark(self):
        self.journal.expected.append([1])
        progress = Progress(self.journal)
        progress.delays = lambda fault: {}
        for event, number, mark, resumed in ((Event.LEFT, 1, 1, True),
                                             (Event.LEFT, 2, 0, False),
                                             (Event.INHERITED, 2, 0, True),
                                             (Event.INHERITED, 3, 0, True),
                                             (Event.LEFT, 3, 0, True)):
            progress.add("a", Record(100, 1, event, 0, 64, number, mark))
            self.assertEqual(progress.has_resumed(1), resumed)


class Order(Run):
    def test_one_port_overtakes_the_other(self):
        self.change(self.b, Event.TWIN_RECEIVED, 1, other=500)
        self.finds()
        self.change(self.b, Event.TWIN_RECEIVED, 1, other=499)
        self.finds("reordered")

    def test_reordered_at_one_port(self):
        self.b.append(self.remove(self.b, Event.TWIN_RECEIVED, 1))
        self.finds("reordered")

    def test_lost_at_one_port(self):
        self.remove(self.b, Event.TWIN_RECEIVED, 1)
        self.finds("lost")
        self.kill(self.a)
        self.finds()

    def test_a_datagram_overtakes_a_silent_write(self):
        self.change(self.b, Event.TRAILER, SILENT_WRITE, sum=OFFERED)
        self.finds("false status")

    def test_a_dropped_write_may_be_partial_but_not_late(self):
        self.change(self.a, Event.STATUS, SILENT_WRITE, value=Status.DROPPED)
        self.change(self.b, Event.TRAILER, SILENT_WRITE, sum=JUNK)
        self.finds()
        self.change(self.b, Event.SETTLED, SILENT_WRITE, sum=LOCAL)
        self.finds("reordered")

    def test_a_silent_write_needs_a_device_to_be_seen(self):
        self.remove(self.b, Event.TRAILER, SILENT_WRITE)
        self.finds("false status")
        self.change(self.b, Event.SETTLED, SILENT_WRITE, value=0)
        self.finds()

    def test_a_datagram_overtakes_a_silent_read(self):
        self.change(self.a, Event.STATUS, SILENT_READ, sum=REFILLED)
        self.finds("false status")

    def test_a_write_overtakes_a_silent_read(self):
        self.change(self.b, Event.TRAILER, SILENT_READ, sum=0)
        self.finds("corrupt")
        self.change(self.a, Event.POSTED, SILENT_READ, other=1)
        self.finds()
        self.change(self.a, Event.STATUS, SILENT_READ, sum=0)
        self.finds("false status")

    def test_trailer_doubled(self):
        self.repeat(self.b, Event.TRAILER, SILENT_READ)
        self.finds("doubled")

    def test_trailer_late(self):
        self.b.append(self.remove(self.b, Event.TRAILER, SILENT_READ))
        self.finds("reordered")


class Neighbours(Run):
    def drop(self, number):
        self.change(self.a, Event.STATUS, number, value=Status.DROPPED)

    def test_an_innocent_operation_fails(self):
        self.drop(WRITE)
        self.journal.sheltered = [(1, "b")]
        self.finds()
        for refuser in "b", "":
            self.journal.sheltered = [(0, refuser)]
            self.finds("neighbour")

    def test_the_refusing_host_may_drop_only_what_cannot_be_repeated(self):
        self.journal.sheltered = [(0, "a")]
        self.drop(WRITE)
        self.drop(ADD)
        self.finds()
        self.assertIn("refusing host 2", str(self.verdict()))
        self.drop(READ)
        self.finds("neighbour")

    def test_it_may_not_fail_otherwise(self):
        self.journal.sheltered = [(0, "a")]
        self.end_unannounced(WRITE, Status.OTHER_ERROR, OFFERED)
        self.finds("neighbour")

    def test_it_withholds_what_follows_a_lost_silent_write(self):
        self.journal.sheltered = [(0, "a")]
        self.drop(SILENT_WRITE)
        self.drop(READ)
        self.finds("neighbour")
        posted = self.remove(self.a, Event.POSTED, READ)
        self.a.insert(self.index(self.a, Event.STATUS, SILENT_WRITE), posted)
        self.finds()

    def test_a_flood_costs_a_connection(self):
        self.journal.floods = [(3, 0)]
        self.finds()
        self.journal.floods.append((50, 1))
        self.finds("neighbour")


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

    def test_the_last_release_promised_true_statuses_but_not_early_ones(self):
        answer = self.remove(self.b, Event.ANSWERED, READ)
        self.b.insert(self.index(self.b, Event.STATUS, READ), answer)
        self.finds("late status")
        self.journal.peer = "release"
        self.finds()
        self.change(self.b, Event.STATUS, WRITE, value=Status.REMOTE_ERROR)
        self.finds("false status")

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
        self.b.append(Record(100, 1, Event.REVOKED, WRITE, 0, OFFERED))
        self.finds()


class Cookies(Run):
    def unplug(self, log, ms):
        """Mark 0 follows it, so every operation was posted after it."""
        self.journal.seconds = 60
        log.insert(0, Record(ms, 0, Event.UNPLUGGED, 0))

    def test_a_lost_device_excuses_one_only_towards_an_older_peer(self):
        self.end_unannounced(WRITE, Status.REMOTE_ERROR, OFFERED)
        self.change(self.b, Event.SETTLED, WRITE, value=0)
        self.finds("dead cookie")
        for self.journal.peer in "release", "mainline":
            self.finds()

    def test_one_must_be_used_that_is_older_than_the_loss(self):
        self.unplug(self.b, 20)
        self.b = [record._replace(other=30) if record.event == Event.OFFERED
                  else record for record in self.b]
        self.finds("harmless")
        self.change(self.b, Event.OFFERED, READ, other=10)
        self.finds()
        self.assertIn(" 1 operations on regions", str(self.verdict()))
        self.change(self.a, Event.STATUS, READ, value=Status.DROPPED)
        self.finds("harmless")

    def test_it_must_be_used_after_the_loss(self):
        self.unplug(self.b, 20)
        self.finds()
        self.change(self.b, Event.UNPLUGGED, id=1)
        self.finds("harmless")
        self.journal.peer = "release"
        self.finds()


class Rails(Run):
    def setUp(self):
        super().setUp()
        self.journal.rails = True
        self.a += [Record(110, 0, Event.SPARED, 0, 1),
                   Record(150, 0, Event.SPARED, 0, 0)]

    def test_the_peer_is_down_only_when_no_rail_is_left(self):
        self.a += [Record(ms, 1, Event.PEER_DOWN) for ms in (100, 160)]
        self.b.append(Record(120, 1, Event.PEER_DOWN))
        self.finds()
        self.a.append(Record(120, 1, Event.PEER_DOWN))
        self.finds("false alarm")

    def test_a_run_that_broke_off_has_spared_one_to_its_end(self):
        self.a[-1] = Record(160, 1, Event.PEER_DOWN)
        self.finds("false alarm")

    def test_a_send_needs_only_one_device(self):
        self.a += [Record(160, 1, Event.REFUSED, 0, errno.ENODEV),
                   Record(120, 1, Event.REFUSED, 0, errno.EAGAIN)]
        self.finds()
        self.a.append(Record(120, 1, Event.REFUSED, 0, errno.ENODEV))
        self.finds("refused")

    def test_advance_after_the_mending_is_none_during_the_cut(self):
        self.journal.faults = ["during rail_cut", "rail_cut"]
        self.journal.expected.append([1])
        for log in self.a, self.b:
            log[:] = [record._replace(other=1) if record.event in (
                Event.RECEIVED, Event.STATUS) else record for record in log]
            log.insert(1, Record(60, 0, Event.MARK, 1))
        self.finds("stall")
        self.assertIn("(during rail_cut): 16 of 16", str(self.verdict()))

    def test_cuts_must_move_a_lane(self):
        self.journal.seconds, self.journal.cuts = 60, 3
        self.finds()
        self.journal.cuts, self.journal.path_failures = 4, 4
        self.finds("harmless")
        self.journal.lanes_failed_over = 2
        self.finds()
        self.assertIn("2 lanes failed over", str(self.verdict()))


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
        self.assertIn("fault 1 (outage): 16 of 16", str(self.verdict()))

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
        for text in ("8 received", "success 28", "close 30 ms",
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

    def test_a_long_run_must_open_further_lanes(self):
        self.journal.seconds = 119
        self.finds()
        self.journal.seconds = 120
        self.finds("one lane")
        self.journal.peer = "release"
        self.finds()
        self.journal.peer, self.journal.lanes_opened = "rdsx", 3
        self.finds()
        self.assertIn("further lanes: 3 opened", str(self.verdict()))

    def test_numbers_are_the_workloads(self):
        load = Path(__file__).parent / "load"
        self.assertEqual(
            re.findall(r"\tLOG_(\w+),", (load / "log.h").read_text()),
            [event.name for event in Event])
        header = " ".join((load / "worker.h").read_text().split())
        self.assertIn(", ".join(lane.name for lane in Lane) + ", LANES",
                      header)
        self.assertIn(", ".join(role.name for role in Role), header)
