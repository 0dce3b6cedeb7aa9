# SPDX-License-Identifier: GPL-2.0-only
"""Removes each sync and each invalidation in turn; a test has to notice.

It also takes out rules of the lanes, and breaks those of an adapter, which the
lab's models have to notice.

TEST in the environment chooses mutants by a part of their name, or of their
test's.
"""

import dataclasses
import os
import re
import sys
from pathlib import Path

import build
import kernel
import lab
import suite
from guest import Guest
from host import TREE, LabError, run_main, use_modules
from local import make
from run_tests import steps_for

# Every call like these has to be removed by some mutant.
WATCHED = re.compile(
    r"(?m)^\t\s*(?:.*[ (])?((?:ib_)?dma_sync_\w+|"
    r"opening_sync_piece|region_(?:sync|relay)_piece|region_sync_range|"
    r"rdsx_keys_kill|retire_more_mrs|rdsx_op_sync_landed|"
    r"rdsx_calls_post_sync|"
    r"rdsx_region_(?:sync\w*|relay|collect|announce|invalidated)|"
    r"rdsx_stand_in_sync|rdsx_recv_sync|rdsx_registrar_invalidate\w*|"
    r"rdsx_device_retire_mrs)\(")


@dataclasses.dataclass(frozen=True)
class Mutant:
    what: str
    file: str
    old: str  # how the call starts
    program: str = "dma_sync"  # or PROGRAM/TEST
    hidden: str = ""  # why this lab cannot expose it
    new: str = "0"
    device: str = "bounce"
    complaint: str = ""  # if a model has to make one
    within: str = ""  # the function, if the file has several such calls
    aid: "Mutant | None" = None  # harmless itself, it widens a race

    def __str__(self) -> str:
        return f"{self.file}: without {self.what}"

    @property
    def boot(self) -> tuple[str, bool]:
        """The device, and whether the guests need rails."""
        return self.device, self.program.startswith("rail_")

    def scope(self, text: str) -> tuple[int, int]:
        if not self.within:
            return 0, len(text)
        body = re.search(rf"(?ms)^\w[^\n(]*\b{self.within}\(.*?^}}", text)
        return body.span() if body else (0, 0)

    def span(self, text: str) -> tuple[int, int]:
        scope = self.scope(text)
        if (count := text.count(self.old, *scope)) != 1:
            raise LabError(f"{self.within or self.file} has {count} of "
                           f"{self.old!r}: bring mutate.py up to date")
        start = text.index(self.old, *scope)
        end = start + len(self.old)
        while text.count("(", start, end) != text.count(")", start, end):
            end += 1
        return start, end

    def apply(self, text: str) -> str:
        start, end = self.span(text)
        return text[:start] + self.new + text[end:]


REGION = "memory/registration.c"
PORT, POOL = "port/regions.c", "verbs/recv_pool.c"
STAND_IN = "memory/stand_in.c"
SYNC, OPENING = "memory/sync.c", "memory/opening.c"
SERVICE, OPERATIONS = "memory/service.c", "lane/operations.c"
CHANGES = "rdsx_region_sync_changes(region, "
STAND_INS = "bounce_cases/cpu_does_atomics_beside_stand_ins"
RELEASE = "large/release_kills_every_key"
SHARED = "rail_cases/both_rails_share_a_region"
JOINS = "rogue_cases/rails"
TO_RECEIVE = "swiotlb copies nothing towards a buffer that only receives"
MUTANTS = (
    Mutant("every region sync for the CPU", STAND_IN,
           "dma_sync_single_for_cpu("),
    Mutant("every region sync for the device", STAND_IN,
           "dma_sync_single_for_device("),
    Mutant("every region sync", SYNC, "rdsx_stand_in_sync("),
    Mutant("every sync of the primary opening", SYNC,
           "opening_sync_piece(region->primary"),
    Mutant("the same, one call up", SYNC,
           "region_sync_piece(region, offset, part"),
    Mutant("every sync of a range", SYNC, "region_sync_range(",
           within="rdsx_region_sync"),
    Mutant("every sync of changes", SYNC, "region_sync_range(",
           within="rdsx_region_sync_changes"),
    Mutant("every sync of a local buffer", SYNC, "region_sync_range(",
           within="rdsx_region_sync_local"),
    Mutant("the care for bytes that have not changed", SYNC,
           "RDSX_CHANGES |", new="", within="rdsx_region_sync_changes"),
    Mutant("sync at registration", SYNC, "opening_sync_piece(opening, at,"),
    Mutant("sync of a large region beyond its start", SYNC, "at += part",
           "transfers/one_operation_moves_16_mib", new="at = area->len"),
    Mutant("sync when a cookie is passed on", PORT,
           CHANGES + "0, region->area.len, false"),
    Mutant("the sync call", PORT, "rdsx_region_sync(region, offset,"),
    Mutant("sync before an event", PORT, CHANGES + "range->"),
    Mutant("the range of an event", OPERATIONS, "access->len = op->len",
           "large/events_tell_the_range"),
    Mutant("sync at a break", PORT, "rdsx_region_collect("),
    Mutant("sync before a message", SYNC, "rdsx_region_sync(region, offset,"),
    Mutant("a message's address in a large region", OPERATIONS,
           "access->addr = op->remote_addr",
           "large/sync_costs_what_was_touched"),
    Mutant("sync of silent Writes", SYNC, CHANGES + "0, reach"),
    Mutant("a message's handover", "port/inbox.c", "rdsx_region_announce("),
    Mutant("sync at release", SYNC, "rdsx_region_collect(region, 0,"),
    Mutant("collecting without a relay", SYNC, CHANGES + "offset,"),
    Mutant("sync of half a Write", SERVICE, "rdsx_region_collect(",
           "transfers/half_a_write_undoes_no_later_store"),
    Mutant("asking for that", OPERATIONS, "rdsx_calls_post_sync(",
           "transfers/half_a_write_undoes_no_later_store",
           new="(rdsx_retire_unfinished(message, attachment, "
           "attachment->op->verdict), -EBUSY)", within="give_up_op"),
    Mutant("the break, if it cannot be asked for", "lane/retire.c",
           "transfer->left_unsynced",
           "transfers/half_a_write_that_is_taken_back_undoes_no_store"),
    Mutant("discarding the datagram behind it, at close", "lane/retire.c",
           "rdsx_retire_behind_failure(sender)",
           "transfers/close_does_not_wait_for_a_page_fault"),
    Mutant("sync before the CPU's atomic", SYNC,
           "region_sync_piece(region, offset, sizeof(old), RDSX_FOR_CPU",
           STAND_INS),
    Mutant("sync after it", SYNC,
           "region_sync_piece(region, offset, sizeof(old), RDSX_CHANGES",
           STAND_INS),
    Mutant("sparing its word the message's sync", SYNC,
           "access->kind == RDSX_ACCESS_ATOMIC", STAND_INS),
    Mutant("sync before a region is a local buffer", "memory/transfer.c",
           "rdsx_region_sync_local("),
    Mutant("sync after a Read into a region", "memory/operation.c",
           "rdsx_region_sync_local("),
    Mutant("the same, at its end", "memory/operation.c",
           "rdsx_op_sync_landed(op, max"),
    Mutant("the same, as a long one goes on", "memory/transfer.c",
           "rdsx_op_sync_landed(", "large/large_region_is_the_local_side",
           new="op->synced = op->done"),
    Mutant("the quarantine of a dead key's pages", OPENING,
           "opening->device->quarantine.needed", "cookies", device="siw"),
    Mutant("the wait for siw's Write", "verbs/device.c",
           "synchronize_rcu_expedited(", "ownership", device="siw"),
    Mutant("invalidation and deregistration", OPENING, "rdsx_keys_kill(",
           "ownership"),
    Mutant("the same, one call down", "memory/keys.c",
           "rdsx_device_retire_mrs(", "ownership"),
    Mutant("local invalidation", "verbs/device.c",
           "rdsx_registrar_invalidate(", "ownership"),
    Mutant("killing the keys of windows", "verbs/device.c",
           "retire_more_mrs(device, more", RELEASE),
    Mutant("killing the last of them", "memory/keys.c",
           "i < keys->nr_windows && keys->windows[i].mr", RELEASE,
           new="i + 1 < keys->nr_windows"),
    Mutant("invalidating them, where MRs are recycled", "verbs/device.c",
           "rdsx_registrar_invalidate_many(", RELEASE, device="mlx4"),
    Mutant("room for idle MRs of each size", "verbs/mr_pool.c",
           "pool->nr_idle[mr->class] <",
           "large/idle_windows_leave_room_for_small_keys",
           new="pool->nr_idle[9] << 9 >> mr->class <", device="mlx4"),
    Mutant("comparing a large region's cookie whole", "memory/region.h",
           "len <= RDSX_SMALL_REGION ?", "large/whole_cookie_is_checked",
           new="true ?"),
    Mutant("judging a whole operation first", "lane/charts.c",
           "op->len <= chart->region_end - op->offset",
           "large/small_pages_across_every_boundary", new="true"),
    Mutant("the record of an atomic's answer", "lane/desk.c",
           "record->valid &&", "calls/lost_answer_is_given_again",
           new="false &&"),
    Mutant("the care that the peer still has that", "lane/calls.c",
           "slot->incarnation != lane->rx.incarnation",
           "calls/atomic_is_not_repeated_to_a_peer_that_has_forgotten"),
    Mutant("the wait for the kernel's atomic", "lane/flow.c",
           "sender->nr_calls > 0", "calls/reads_and_writes_keep_their_order"),
    Mutant("giving way to unanswered atomics after a break", "lane/flow.c",
           "sender->nr_unanswered > sender->nr_calls",
           "calls/overtaken_atomic_gets_a_slot_after_a_break"),
    Mutant("an unlock's wait for a repeatable Write", "socket/cmsg.c",
           "READ_ONCE(rs->repeats_writes)",
           "calls/unlock_waits_for_a_repeatable_write"),
    Mutant("withholding an unlock behind a lost Write", OPERATIONS,
           "message->position < message->sender->atomics_doomed_until",
           "calls/unlock_does_not_pass_a_lost_write"),
    Mutant("withholding the adapter's atomic right", OPENING,
           "opening->device->atomics ?",
           "model_cases/atomic_right_is_withheld",
           new="true ?", device="mlx4"),
    Mutant("remote invalidation", "lane/tx.c",
           "tx_invalidates(channel, message) ?", "silent", new="false ?"),
    Mutant("taking note of a remote invalidation", "lane/rx.c",
           "rdsx_region_invalidated(", "silent"),
    Mutant("the unmapping that syncs an atomic's result", "memory/atomic.c",
           "ib_dma_unmap_page(", "atomic"),
    Mutant("the unmapping that syncs a Read's bytes", "memory/transfer.c",
           "rdma_rw_ctx_destroy(", "rdma"),
    Mutant("sync of staged bytes", "verbs/send_queue.c",
           "ib_dma_sync_single_for_device(", "datagram"),
    Mutant("sync of a received frame", POOL, "ib_dma_sync_single_for_cpu(",
           "datagram"),
    Mutant("the same, one call up", "verbs/queue.c",
           "rdsx_recv_sync(pool, buffer, len, true", "datagram"),
    Mutant("sync of a buffer before it is posted again", POOL,
           "ib_dma_sync_single_for_device(", "datagram", hidden=TO_RECEIVE),
    Mutant("the same, one call up", "verbs/queue.c",
           "rdsx_recv_sync(pool, buffer, len, false", "datagram",
           hidden=TO_RECEIVE),
    Mutant("sync of blocks that have stayed mapped", "message/message.c",
           "ib_dma_sync_single_for_device(", "datagram",
           hidden="only a device that is not coherent keeps and syncs them"),
    Mutant("ending a copy with its datagram", "message/payload.c",
           "part = min_t(u32, len, RDSX_BLOCK_BYTES);",
           "buffers/no_byte_shows_in_another_sockets_datagram",
           new="part = min_t(u32, len, RDSX_BLOCK_BYTES); if (part < "
           "RDSX_BLOCK_BYTES) return _copy_to_iter(block->bytes, part + 1, "
           "to) < part ? -EFAULT : 0;"),
    Mutant("failing a send that has faulted", "message/payload.c",
           "_copy_from_iter(block->bytes, part, from) != part",
           "buffers/failed_send_shows_nowhere",
           new="_copy_from_iter(block->bytes, part, from) > part"),
    Mutant("holding a completion until the ack", "socket/sendmsg.c",
           "lent = receipt && message->loan;",
           "zerocopy/completion_waits_for_the_acknowledgment",
           new="lent = false;"),
    Mutant("holding a cancelled send's completion", "lane/retire.c",
           "(status == RDS_RDMA_SUCCESS)",
           "zerocopy/cancelled_send_lets_go_of_its_pages_first",
           new="(true)", device="rxe", within="retire_from_sender"),
    Mutant("rewinding a send that io_uring repeats", "socket/sendmsg.c",
           "iov_iter_revert(",
           "async/send_that_is_tried_again_has_its_payload", device="rxe"),
    Mutant("ending a busy poller's hold", "verbs/poller.c",
           "hrtimer_start(",
           "busy_poll/others_receive_after_the_poller_has_stopped"),
    Mutant("polling the lane of the answers", "lane/tx.c",
           "READ_ONCE(port->heard_from)",
           "lanes/busy_poller_polls_the_lane_of_the_answers",
           new="0UL"),
    Mutant("sparing a buffer that the program has set", "port/port.c",
           "port->sk.sk_userlocks & set_by_user",
           "buffers/send_buffer_grows_unless_set"),
    Mutant("the wait for a socket's Reads", "lane/flow.c",
           "sender->running[RDSX_OP_READ];",
           "breaks/read_does_not_see_the_write_that_follows_it",
           new="false;", device="siw"),
    Mutant("the care not to repeat a Write", "lane/recovery.c",
           "may_run_twice(message)",
           "breaks/write_that_nothing_vouches_for_lands_once", new="true"),
    Mutant("the success of what ran before a refusal", "lane/recovery.c",
           "rdsx_op_confirmed(op)",
           "breaks/write_before_its_refused_atomic_has_succeeded",
           new="false"),
    Mutant("holding back answers across a break", "lane/recovery.c",
           "message->attached[i].notice->after = 0",
           "breaks/status_from_the_report_comes_before_the_answer"),
    Mutant("finishing a cancelled datagram", "lane/retire.c",
           "(message == lane->framing)",
           "slices/half_sent_datagram_arrives_whole_if_cancelled",
           new="(message == lane->framing && (lane->framing = NULL))"),
    Mutant("the order within a flow", "lane/flow.c",
           "(rdsx_message_next_op(message) && (",
           "breaks/message_of_a_repeated_write_keeps_its_place",
           new="rdsx_message_is_touched(message)"),
    Mutant("setting a congested port's backlog aside", "lane/flow.c",
           "flow_set_aside(sender, message)",
           "neighbours/only_a_congested_port_is_overtaken"),
    Mutant("starting slices afresh", "verbs/send_queue.c",
           "jiffies - sq->restarted_at >= after",
           "slices/slices_shrink_after_a_slow_start", new="false"),
    Mutant("probation", "lane/operations.c", "rdsx_probation_clear(",
           "neighbours/ever_new_bad_cookies_stop_breaking_the_connection"),
    Mutant("waiting for a late refusal", "link/conn.c",
           "jiffies + DISCONNECT_PATIENCE",
           "neighbours/write_whose_refusal_is_late_fails_alone",
           new="jiffies + HZ / 4", device="rxe"),
    Mutant("answering a request during a withdrawal", "link/keeper.c",
           "link_must_refuse(link, conn)",
           "connection/request_is_answered_during_a_withdrawal", new="false",
           device="siw"),
    Mutant("the same vector for a CPU everywhere", "lane/spread.c",
           "association->id % count",
           "lanes/each_cpu_has_its_own_vector_in_every_association"),
    Mutant("sparing idle peers the map", "lane/life.c",
           "READ_ONCE(lane->map_awaited)",
           "scale_cases/slow_reader_costs_idle_peers_nothing", new="true",
           device="rxe"),
    Mutant("writing off a dead peer's load", "verbs/throttle.c",
           "overtaken || (stalled",
           "scale_cases/bulk_data_for_a_dead_peer_does_not_hold_up_a_live_one",
           new="false", device="rxe"),
    Mutant("telling a slow link from a dead peer", "verbs/throttle.c",
           "overtaken || (stalled",
           "neighbours/slow_link_is_not_taken_for_a_dead_peer",
           new="time_is_before_jiffies(user->moved_at + PATIENCE)",
           device="rxe"),
    Mutant("killing a key before the unmap", OPENING, "rdsx_keys_kill(",
           "ownership", device="iommu", complaint="which is not mapped"),
    Mutant("unmapping buffers with their device", "verbs/client.c",
           "rdsx_buffers_unmap_all(",
           "iommu_cases/no_mapping_outlasts_its_device", device="iommu"),
    Mutant("the last slots of a send queue", "verbs/queue.c",
           "depth + 1 - RW_MRS", "ownership", new="depth - 8 - RW_MRS",
           device="mlx4", complaint="requests is full"),
    Mutant("room in a CQ for a flush", "verbs/queue.c",
           "depth + 1 + rdsx_recv_pool_room(pool)", "ownership", new="16",
           device="mlx4", complaint="has overrun"),
    Mutant("the check of a join's ticket", "peer/request.c",
           "remote->ticket == rdsx_ticket_for(", JOINS, new="true",
           device="rxe"),
    Mutant("the check of a join's rail", "peer/request.c",
           "!rdsx_route_admit(", JOINS, device="rxe",
           new="(rdsx_route_admit(&peer->association, route), false)"),
    Mutant("the order of editions", "lane/paths.c",
           "(s32)(news->edition - paths->their_edition) > 0", JOINS,
           new="true", device="rxe"),
    Mutant("every relay", SYNC, "region_relay_piece(region,", SHARED),
    Mutant("the same, one call up", SYNC, "region_sync_range(", SHARED,
           within="rdsx_region_relay"),
    Mutant("a relay's syncs for the CPU", SYNC,
           "opening_sync_piece(opening, offset, len, RDSX_FOR_CPU", SHARED),
    Mutant("a relay's syncs for the devices", SYNC,
           "opening_sync_piece(opening, offset, len, RDSX_CHANGES", SHARED),
    Mutant("the relay before an operation", SERVICE, "rdsx_region_relay(",
           SHARED),
    Mutant("the relay after a Write", SYNC, "rdsx_region_relay(", SHARED,
           within="rdsx_region_collect"),
    Mutant("asking for the relay after a Write", OPERATIONS,
           "rdsx_calls_post_sync(", SHARED, within="finish_relayed_write",
           new="(op->peer_has_synced = true, "
           "finish_relayed_write(channel, message))"),
    Mutant("the relay before an opening becomes the primary", SYNC,
           "rdsx_region_relay(",
           "rail_cases/cookie_outlasts_its_device_without_rails",
           within="region_promote",
           hidden="it carries only what is stored as openings come and go"),
    Mutant("the home adapter for another rail's atomics", "memory/arbiter.c",
           "atomic_from_afar(task)", SHARED, new="atomic_by_cpu(task, true)",
           aid=Mutant("haste", SYNC, "change_word(",
                      within="rdsx_region_do_atomic",
                      new="(schedule_timeout_uninterruptible(HZ / 50), "
                      "change_word(region, offset, operands))")),
    Mutant("sparing a busy link", "link/vigil.c", "ripe && link_is_busy(",
           "rail_cases/busy_link_is_not_given_up", device="rxe"),
    Mutant("taking over another TOS's later news", "lane/paths.c",
           "latest.told_at > paths->told_at",
           "rail_cases/idle_tos_learns_of_a_reloaded_peer",
           new="!paths->told_at", device="rxe"),
    Mutant("sparing the slot of a deleted rail", "verbs/rails.c",
           "set->busy_until[slot] < set->busy_until[best]",
           "rail_cases/rail_is_exchanged_under_load", new="false",
           device="rxe"),
    Mutant("the rest after a flap", "lane/paths.h",
           "path->hold && time_is_after_jiffies64(",
           "rail_cases/flapping_rail_rests_and_is_a_reserve", device="rxe"),
    # It leaks MRs, so it is the last of its boot. An opening that stayed open
    # altogether would outlive its region's pages, and take the guest down.
    Mutant("killing the keys of further openings at release", OPENING,
           "(has_keys)\n",
           "rail_cases/release_kills_a_large_regions_keys_on_each_device",
           new="(has_keys && opening_is_home(opening))\n", device="rxe"),
)


def check_coverage() -> None:
    """Each mutant still fits the source, and each watched call has one."""
    source = TREE / "net/rdsx"
    texts = {str(path.relative_to(source)): path.read_text()
             for path in source.rglob("*.[ch]")}
    starts = {(edit.file, edit.span(texts.get(edit.file, ""))[0])
              for mutant in MUTANTS for edit in (mutant, mutant.aid) if edit}
    for name, text in texts.items():
        for call in WATCHED.finditer(text):
            if (name, call.start(1)) not in starts:
                line = text.count("\n", 0, call.start(1)) + 1
                raise LabError(f"{name}:{line}: no mutant removes {call[1]}")


def choose(part: str) -> list[Mutant]:
    chosen = [mutant for mutant in MUTANTS
              if part in str(mutant) or part in mutant.program]
    if not chosen:
        raise LabError(f"no mutant has {part!r} in its name or its test's: "
                       "give a file, a test or some words of mutate.py")
    return chosen


def build_mutants(linux: kernel.Kernel,
                  mutants: list[Mutant]) -> dict[Mutant, Path]:
    """All before the boot, since the guests cache the host's files."""
    folder = build.output(linux) / "mutants"
    modules = {}
    for number, mutant in enumerate(mutants):
        build.copy_module(folder)
        for edit in filter(None, (mutant, mutant.aid)):
            path = folder / "net/rdsx" / edit.file
            path.write_text(edit.apply(path.read_text()))
        build.kbuild(linux, folder, "KCFLAGS=-w -g0")
        modules[mutant] = build.stripped(folder / "net/rdsx/rdsx.ko",
                                         folder / f"{number}.ko")
    return modules


def first_failure(a: Guest, b: Guest, module: Path, program: str,
                  complaint: str = "") -> str:
    use_modules((a, b), ("none", "none"))
    a.module_file = b.module_file = str(module)
    use_modules((a, b), ("rdsx", "rdsx"))
    program, _, only = program.partition("/")
    tests = [only] if only else suite.list_tests(build.SELFTESTS / program)
    for test in tests:
        step, = steps_for(suite.Setup(a.model.name), program, [test])
        results = step(a, b)
        trouble = a.new_trouble() + b.new_trouble()
        if (complaint in trouble if complaint
                else any(result.failed for result in results)):
            return f"{program}/{test}"
    return ""


def try_mutants(device: str, rails: bool, modules: dict[Mutant, Path]) -> int:
    """Returns how many did not end as expected."""
    mutants = [mutant for mutant in modules if mutant.boot == (device, rails)]
    wrong = 0
    with lab.boot(device, cpus=2, rails=rails) as (a, b):
        whole = Path(a.module_file)
        for program, complaint in {(mutant.program, mutant.complaint and "BUG")
                                   for mutant in mutants}:
            if failure := first_failure(a, b, whole, program, complaint):
                raise LabError(f"{failure} fails with nothing removed")

        for mutant in mutants:
            failure = first_failure(a, b, modules[mutant], mutant.program,
                                    mutant.complaint)
            wrong += bool(failure) == bool(mutant.hidden)
            verdict = (f"caught by {failure} on {device}" if failure
                       else f"cannot be seen here: {mutant.hidden}"
                       if mutant.hidden else "NOT CAUGHT")
            print(f"{mutant}: {verdict}")
    return wrong


def main() -> int:
    check_coverage()
    mutants = choose(os.environ.get("TEST", "").strip())
    sys.path.append(str(build.SELFTESTS))
    linux = kernel.prepare()
    build.test_programs(linux, build.SELFTESTS)
    print(make(TREE / "tools/testing/rogue"), end="")
    modules = build_mutants(linux, mutants)
    wrong = sum(try_mutants(device, rails, modules) for device, rails
                in dict.fromkeys(mutant.boot for mutant in mutants))
    print(f"{len(mutants)} mutants, {wrong} not as expected")
    return bool(wrong)


if __name__ == "__main__":
    run_main("mutate", main)
