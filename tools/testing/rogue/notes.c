// SPDX-License-Identifier: GPL-2.0-only
/* Notes of each type: true, false, and out of turn. */

#include "trial.h"

#define SMALL		40
#define LARGE		(256 * KIB)
#define RECV_KIB	2048
#define SINK_CAP	(RECV_KIB * KIB + SINK_RCVBUF)

static void refused_note(struct note note)
{
	refused(note_frame(note));
}

static void note_of_23_bytes(void)
{
	struct frame frame = note_frame((struct note) { .type = ACK_NOW });

	frame.size--;
	refused(frame);
}

static void note_of_type_0(void)
{
	refused_note((struct note) {});
}

static void note_of_an_unknown_type(void)
{
	refused_note((struct note) { .type = END_OF_NOTES });
}

static void ack_now_with_a_long_payload(void)
{
	struct frame datagram = conn_datagram(&rogue, SMALL);
	struct frame note = note_frame((struct note) { .type = ACK_NOW });

	datagram.flags = 0;
	expect_delivery(&datagram);
	conn_frame(&rogue, datagram);
	note.size = FRAGMENT_BYTES;
	conn_frame(&rogue, note);
	AWAIT(&rogue, rogue.heard.ack == datagram.seq);
}

static void reconnect_without_report(void)
{
	struct offer offer = conn_offer(&rogue);

	request(&offer);
	conn_greet(&rogue);
	conn_exchange_maps(&rogue);
}

static void check_next_report(__u64 taken, __u64 arrived, __u8 flags)
{
	const struct note *report = &rogue.heard.note[REPORT];

	reconnect();
	check(report->taken == taken && report->arrived == arrived && report->flags == flags,
	      "rdsx reports %llu taken, %llu arrived, flags %#x; not %llu, %llu, %#x",
	      report->taken, report->arrived, report->flags, taken, arrived, flags);
}

/* An unfinished datagram has not arrived, and an idle connection changes nothing. */
static void report_names_the_last_datagram(void)
{
	struct frame last = conn_datagram(&rogue, SMALL);

	deliver(last);
	conn_frame(&rogue, piece_of(conn_datagram(&rogue, LARGE), 0));
	check_next_report(last.seq, last.seq, 0);
	check_next_report(last.seq, last.seq, 0);
}

static void report_to_a_new_life(void)
{
	rogue.incarnation += 2;
	rogue.taken = 0;
	check_next_report(0, 0, 0);
}

static void report_says_whether_a_key_is_alive(void)
{
	__u64 cookie = add_region(SINK, 0), last = rogue.last_valid;

	rogue.refused_key = cookie;
	check_next_report(last, last, KEY_ALIVE);
	check_free(cookie, 0, 0);
	rogue.refused_key = cookie;
	check_next_report(last, last, 0);
}

/* Returns the pong's number. */
static __u64 unacknowledged_pong(void)
{
	/* For the earlier ones, unless those are withheld too. */
	conn_frame(&rogue, (struct frame) {});
	rogue.withholds_acks = true;
	ping();
	return rogue.heard.seq;
}

static void await_pong_anew(__u16 port, __u64 old_seq)
{
	AWAIT(&rogue, rogue.heard.seq > old_seq);
	check(rogue.heard.pong_port == port && !(rogue.heard.first.flags & RETRANSMITTED),
	      "rdsx sent a pong to port %u with the flags %#x, not a new one to %u",
	      rogue.heard.pong_port, rogue.heard.first.flags, port);
}

static void report_decides_what_comes_again(void)
{
	__u64 first = unacknowledged_pong(), second = unacknowledged_pong();
	__u16 port = rogue.heard.pong_port;

	reconnect_without_report();
	deliver(conn_datagram(&rogue, SMALL));
	check(!rogue.heard.pongs, "rdsx has not waited for the report");
	conn_report(&rogue, first);
	await_pong_anew(port, second);
	ping();
	check(rogue.heard.pongs == 2, "%u pongs, not one old and one new", rogue.heard.pongs);
}

static void second_report(void)
{
	refused_note((struct note) { .type = REPORT });
}

/* rdsx compares the numbers with its own later, so frames behind it may yet be taken. */
static void false_report(__u64 taken, __u64 arrived)
{
	reconnect_without_report();
	conn_note(&rogue, (struct note) { .type = REPORT, .taken = taken, .arrived = arrived });
	expect_count(PROTOCOL_ERRORS, 1);
	expect_end();
}

static void reports_more_taken_than_arrived(void)
{
	false_report(rogue.taken, rogue.taken - 1);
}

/* It has not counted for the pong either, so that comes again. */
static void reports_one_too_many_taken(void)
{
	__u64 seq = unacknowledged_pong();
	__u16 port = rogue.heard.pong_port;

	false_report(seq + 1, seq + 1);
	rogue.taken = seq - 1;
	reconnect();
	await_pong_anew(port, seq);
}

static void reports_one_too_many_arrived(void)
{
	false_report(rogue.taken, rogue.taken + 1);
}

/* Sends to the unread sink until rdsx refuses, and returns that datagram. */
static struct frame fill_sink(void)
{
	const struct heard *heard = &rogue.heard;
	__u32 refusals = heard->notes[REFUSAL];
	struct frame frame;

	tune("socket_recv_kib", RECV_KIB);
	for (int taken = 0; ; taken++) {
		check(taken <= SINK_CAP / LARGE + 1, "rdsx has taken %d", taken);
		frame = conn_datagram(&rogue, LARGE);
		conn_send(&rogue, frame);
		AWAIT(&rogue, heard->ack == frame.seq || heard->notes[REFUSAL] > refusals);
		if (heard->notes[REFUSAL] > refusals)
			break;
		expect_delivery(&frame);
	}
	check(heard->note[REFUSAL].port == SINK_PORT, "the refusal names port %u",
	      heard->note[REFUSAL].port);
	expect_count(DATAGRAMS_REFUSED, 1);
	AWAIT(&rogue, heard->sink_congested);
	return frame;
}

static bool is_allowed(__u64 cookie, __u64 at, __u64 len, __u8 flags)
{
	struct note note = { .type = CHECK, .flags = flags, .key = cookie, .len = len };
	__u32 verdicts = rogue.heard.notes[VERDICT];

	note.addr = (cookie >> 32) + at;
	conn_note(&rogue, note);
	AWAIT(&rogue, rogue.heard.notes[VERDICT] > verdicts);
	return rogue.heard.note[VERDICT].flags & ALLOWED;
}

/* On return rdsx has dealt with all earlier frames, though it takes no datagram. */
static void round_trip(void)
{
	is_allowed(0, 0, 1, READS);
}

/* Until the resume nothing counts, though there is room again, or it needs none. */
static void full_socket_is_refused_until_resumed(void)
{
	struct frame again = fill_sink(), dropped = conn_datagram(&rogue, SMALL);
	__u32 refusals = rogue.heard.notes[REFUSAL];

	deliver_from_innocent();
	await_deliveries();
	AWAIT(&rogue, !rogue.heard.sink_congested);
	conn_frame(&rogue, dropped);
	dropped = conn_datagram(&rogue, 0);
	dropped.dport = 0;
	conn_frame(&rogue, dropped);
	round_trip();
	check(rogue.heard.ack == again.seq - 1, "rdsx has acknowledged %llu, and refused %llu",
	      rogue.heard.ack, again.seq);
	check(rogue.heard.notes[REFUSAL] == refusals, "rdsx has refused twice");

	conn_note(&rogue, (struct note) { .type = RESUME });
	again.seq = rogue.next_seq++;
	deliver(again);
	drain_sink();
}

/* A new connection needs no resume. */
static void report_after_a_refusal(void)
{
	struct frame first = fill_sink(), last = conn_datagram(&rogue, SMALL);

	conn_frame(&rogue, last);
	round_trip();
	drain_sink();
	check_next_report(first.seq - 1, last.seq, 0);
}

static void resume_without_a_refusal(void)
{
	refused_note((struct note) { .type = RESUME });
}

static void resume_between_pieces(void)
{
	fill_sink();
	drain_sink();
	conn_frame(&rogue, piece_of(conn_datagram(&rogue, LARGE), 0));
	refused_note((struct note) { .type = RESUME });
}

static void resume_between_fragments(void)
{
	struct frame frame;

	fill_sink();
	drain_sink();
	frame = conn_datagram(&rogue, LARGE);
	frame.size = FRAGMENT_BYTES;
	conn_frame(&rogue, frame);
	refused_note((struct note) { .type = RESUME });
}

static void refuse(__u16 port)
{
	__u32 resumes = rogue.heard.notes[RESUME];

	conn_note(&rogue, (struct note) { .type = REFUSAL, .port = port });
	expect_count(REFUSALS_RECEIVED, 1);
	AWAIT(&rogue, rogue.heard.notes[RESUME] > resumes);
}

static void refuses_for_lack_of_memory(void)
{
	__u64 seq = unacknowledged_pong();
	__u16 port = rogue.heard.pong_port;

	refuse(0);
	await_pong_anew(port, seq);
}

/* The port is then congested, and a pong for such a port is given up. */
static void refuses_for_a_full_port(void)
{
	__u32 pongs;

	unacknowledged_pong();
	pongs = rogue.heard.pongs;
	refuse(rogue.heard.pong_port);
	ping();
	check(rogue.heard.pongs == pongs + 1, "rdsx has sent to the port that is full");
	conn_send_map(&rogue, MAP_BYTES, 0);
}

static void repeat_unanswered(struct note note, int most)
{
	connect_unanswerable();
	refused_when_repeated(note_frame(note), most);
}

static void second_refusal_before_the_resume(void)
{
	expect_any_count(REFUSALS_RECEIVED);
	repeat_unanswered((struct note) { .type = REFUSAL }, 2);
}

static void checks_without_awaiting_verdicts(void)
{
	repeat_unanswered((struct note) { .type = CHECK, .flags = READS, .len = 1 }, MANY_FRAMES);
}

static void verdict_that_nobody_asked_for(void)
{
	refused_note((struct note) { .type = VERDICT, .flags = ALLOWED });
}

static void give_verdict_on_a_write(__u32 key, __u8 flags)
{
	const struct note *asked = &rogue.heard.note[CHECK];
	__u32 checks = rogue.heard.notes[CHECK];

	ask(ASK_WRITE, key);
	AWAIT(&rogue, rogue.heard.notes[CHECK] > checks);
	check(asked->key == key && !asked->addr && asked->len == WRITE_BYTES &&
	      asked->flags == WRITES, "rdsx asks about %llu bytes at %#llx of %#x, flags %#x",
	      asked->len, asked->addr, asked->key, asked->flags);
	conn_note(&rogue, (struct note) { .type = VERDICT, .flags = flags });
}

/* Each Write that is posted ends the connection. On iWARP rdsx cannot tell which it was. */
static void verdict_decides_on_a_refused_key(void)
{
	__u32 key = device.scratch_key ^ 0x80000000;

	ask(ASK_CALL, 0);
	ask(ASK_WRITE, key);
	expect_end();
	reconnect();
	give_verdict_on_a_write(key, 0);
	give_verdict_on_a_write(key, ALLOWED);
	expect_end();
	ask(ASK_HANG_UP, 0);
}

/* A check does not use it up. */
static void checks_a_live_key(void)
{
	__u64 cookie = add_region(SINK, RDSX_REGION_USE_ONCE);

	check(is_allowed(cookie, 0, REGION_BYTES, READS), "no Read of the whole region");
	check(is_allowed(cookie, REGION_BYTES - 1, 1, WRITES), "no Write of the last byte");
	check(is_allowed(cookie, 8, 8, READS | WRITES), "no atomic");
	conn_write(&innocent, cookie, NULL);
	check_free(cookie, 0, WRITE_BYTES);
}

static void checks_a_dead_key(void)
{
	__u64 cookie = add_region(SINK, 0);

	check(!is_allowed(cookie ^ 1, 0, 1, READS), "a wrong key byte is allowed");
	check_free(cookie, 0, 0);
	check(!is_allowed(cookie, 0, 1, READS), "a freed key is allowed");
}

static void checks_bytes_outside_the_region(void)
{
	static const __u64 ranges[][2] = {
		{ -1ULL, 1 }, { -1ULL, 2 }, { REGION_BYTES, 1 }, { 0, REGION_BYTES + 1 },
		{ 1, UINT64_MAX }, { 1ULL << 32, 1 }, { 0, (1ULL << 32) + 1 },
	};
	__u64 cookie = add_region(SINK, 0);

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		check(!is_allowed(cookie, ranges[i][0], ranges[i][1], READS),
		      "%#llx bytes at %#llx are allowed", ranges[i][1], ranges[i][0]);
	check_free(cookie, 0, 0);
}

static void check_rights(__u32 region_flags, __u8 allowed)
{
	__u64 cookie = add_region(SINK, region_flags);

	for (__u8 flags = READS; flags <= (READS | WRITES); flags++)
		check(is_allowed(cookie, 0, 8, flags) == (flags == allowed),
		      "the verdict on the flags %#x is wrong", flags);
	check_free(cookie, 0, 0);
}

static void checks_a_read_only_key(void)
{
	check_rights(RDSX_REGION_READ_ONLY, READS);
}

static void checks_a_write_only_key(void)
{
	check_rights(RDSX_REGION_WRITE_ONLY, WRITES);
}

void note_cases(void)
{
	RUN(note_of_23_bytes);
	RUN(note_of_type_0);
	RUN(note_of_an_unknown_type);
	RUN(ack_now_with_a_long_payload);

	RUN(report_names_the_last_datagram);
	RUN(report_to_a_new_life);
	RUN(report_says_whether_a_key_is_alive);
	RUN(report_decides_what_comes_again);
	RUN(second_report);
	RUN(reports_more_taken_than_arrived);
	RUN(reports_one_too_many_taken);
	RUN(reports_one_too_many_arrived);

	RUN(full_socket_is_refused_until_resumed);
	RUN(report_after_a_refusal);
	RUN(resume_without_a_refusal);
	RUN(resume_between_pieces);
	RUN(resume_between_fragments);
	RUN(refuses_for_lack_of_memory);
	RUN(refuses_for_a_full_port);
	RUN(second_refusal_before_the_resume);

	RUN(checks_a_live_key);
	RUN(checks_a_dead_key);
	RUN(checks_bytes_outside_the_region);
	RUN(checks_a_read_only_key);
	RUN(checks_a_write_only_key);
	RUN(checks_without_awaiting_verdicts);
	RUN(verdict_that_nobody_asked_for);
	RUN_ON(ROCE_ONLY, verdict_decides_on_a_refused_key);
}
