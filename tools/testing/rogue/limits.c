// SPDX-License-Identifier: GPL-2.0-only
/* A peer that tries to make rdsx hold more, or for longer, than it allows. */

#include "trial.h"

#define REASSEMBLY_MS	500
#define RECV_KIB	2048
#define SINK_CAP	(RECV_KIB * KIB + SINK_RCVBUF)
#define ONE_SENDERS_CAP	(SINK_CAP / 4 * 3)
#define LARGE		(256 * KIB)
/* No datagram takes less of the kernel's memory. */
#define LEAST_FOOTPRINT	64
#define RECORDS		(PACKED_BYTES / RECORD_BYTES)
#define MAX_PONGS	256
#define PING_FRAMES	6

static struct frame start_of_1_mib(void)
{
	struct frame frame = conn_datagram(&rogue, MIB);

	frame.size = FRAGMENT_BYTES;
	return frame;
}

/* With @chatter the connection is busy, though the datagram does not advance. */
static void stall(struct frame fragment, bool chatter)
{
	int64_t start, took;

	tune("reassembly_ms", REASSEMBLY_MS);
	start = rdsx_now_ms();
	conn_frame(&rogue, fragment);
	while (conn_lasts(&rogue, REASSEMBLY_MS / 5)) {
		check(rdsx_now_ms() - start < WAIT_MS, "rdsx still waits for the rest");
		if (chatter)
			conn_try_frame(&rogue, (struct frame) {});
	}
	took = rdsx_now_ms() - start;
	/* The margin is for the two hosts' clocks and ticks. */
	check(took > REASSEMBLY_MS * 9 / 10, "rdsx has waited only %lld ms", (long long)took);
	expect_any_count(PROTOCOL_ERRORS);
	expect_end();
}

static void never_finishes_a_datagram(void)
{
	stall(start_of_1_mib(), false);
}

static void never_finishes_but_chatters(void)
{
	stall(start_of_1_mib(), true);
}

static void never_finishes_a_map(void)
{
	stall(start_of_map(MAP_BYTES), false);
}

/* The limit is on a pause, not on the whole. */
static void finishes_slowly(void)
{
	struct frame frame = conn_datagram(&rogue, 12 * FRAGMENT_BYTES);

	tune("reassembly_ms", 2 * REASSEMBLY_MS);
	expect_delivery(&frame);
	frame.size = FRAGMENT_BYTES;
	for (__u32 at = 0; at < frame.len; at += FRAGMENT_BYTES) {
		frame.payload = pattern(frame.seq) + at;
		check(conn_lasts(&rogue, REASSEMBLY_MS * 2 / 5),
		      "rdsx has given up after %u bytes (%s)", at, rogue.qp.ended);
		conn_frame(&rogue, frame);
	}
}

static void leaves_in_mid_datagram(void)
{
	conn_frame(&rogue, start_of_1_mib());
	hang_up();
}

/* A packed frame that is full of empty datagrams. */
static struct frame full_frame(struct frame (*next_record)(void))
{
	static __u8 records[PACKED_BYTES];
	struct frame frame = { .kind = PACKED, .seq = rogue.next_seq, .payload = records };

	for (int i = 0; i < RECORDS; i++) {
		struct frame record = next_record();

		frame.size += record_encode(records + frame.size, &record, frame.seq, 0);
	}
	frame.len = frame.size;
	return frame;
}

/* Marked as a repeat from the start, so that its frame can be sent again as it is. */
static struct frame empty_datagram(void)
{
	struct frame record = conn_datagram(&rogue, 0);

	record.flags |= RETRANSMITTED;
	expect_delivery(&record);
	return record;
}

static struct frame empty_datagrams(void)
{
	return full_frame(empty_datagram);
}

static struct frame large_datagram(void)
{
	struct frame frame = conn_datagram(&rogue, LARGE);

	frame.flags |= RETRANSMITTED;
	expect_delivery(&frame);
	return frame;
}

static bool is_taken(struct frame frame)
{
	conn_send(&rogue, frame);
	AWAIT(&rogue, rogue.heard.ack == rogue.last_valid || rogue.qp.ended);
	return rogue.heard.ack == rogue.last_valid;
}

/*
 * Sends to the unread sink until rdsx hangs up, and returns how often that went
 * well. What was refused is sent again later, and all must then have come once.
 */
static int flood(struct frame (*next)(void), int most)
{
	struct frame frame;
	int taken = 0;

	tune("socket_recv_kib", RECV_KIB);
	while (is_taken(frame = next()))
		check(++taken <= most, "rdsx has taken %d, beyond the sink's cap", taken);
	check(rogue.heard.sink_congested, "the end came after %d, with no warning", taken);
	expect_count(DATAGRAMS_REFUSED, 1);
	expect_end();

	drain_sink();
	reconnect();
	check(!rogue.heard.sink_congested, "the empty sink is still congested");
	check(is_taken(frame), "the empty sink takes nothing (%s)", rogue.qp.ended);
	return taken;
}

static void ignores_congestion(void)
{
	/* The last one that is taken crosses the cap. */
	int room = ONE_SENDERS_CAP / LARGE + 1;
	int taken = flood(large_datagram, room);

	check(taken == room, "rdsx has taken %d datagrams, not %d", taken, room);
}

static void ignores_congestion_with_empty_datagrams(void)
{
	/* The records before the refused one come twice. */
	expect_any_count(DATAGRAMS_DUPLICATE);
	flood(empty_datagrams, ONE_SENDERS_CAP / LEAST_FOOTPRINT / RECORDS);
}

/* The innocent's datagram could have left before the sink was congested. */
static void floods_a_socket_that_others_use(void)
{
	tune("socket_recv_kib", RECV_KIB);
	for (int taken = 0; ; taken++) {
		struct frame frame = conn_datagram(&rogue, LARGE);

		check(taken <= SINK_CAP / LARGE + 1, "rdsx has taken %d", taken);
		rogue.last_valid = frame.seq;
		if (!is_taken(frame))
			break;
		expect_delivery(&frame);
	}
	expect_count(DATAGRAMS_REFUSED, 1);
	expect_end();
	deliver_from_innocent();
	drain_sink();
}

/* Whatever rdsx has answered, it holds; and it sends that again on a new QP. */
static void never_acknowledges_pongs(void)
{
	int64_t deadline = rdsx_now_ms() + WAIT_MS;

	rogue.withholds_acks = true;
	for (int i = 0; i < PING_FRAMES; i++)
		conn_frame(&rogue, full_frame(next_ping));
	while (counted(PINGS_RECEIVED) < PING_FRAMES * RECORDS)
		check(rdsx_now_ms() < deadline, "rdsx has stopped taking pings");

	reconnect();
	AWAIT(&rogue, rogue.heard.pongs >= MAX_PONGS / 2);
	check(counted(PINGS_ANSWERED) <= MAX_PONGS, "rdsx has queued more pongs than it sent");
	/* Its ack makes room for its pong, which follows the others. */
	ping();
	check(rogue.heard.pongs <= MAX_PONGS + 1, "rdsx has held %u pongs; its limit is %d",
	      rogue.heard.pongs - 1, MAX_PONGS);
	expect_any_count(PINGS_ANSWERED);
}

/* With buffers for the greeting and the map, and one more. No credit is granted. */
static void never_reads_pongs(void)
{
	connect_deaf(4);
	conn_start(&rogue);
	never_acknowledges_pongs();
}

/* On RoCE they mean nothing. On iWARP they do no harm while buffers last. */
static void grants_false_credits(void)
{
	for (int i = 0; i < 300; i++)
		conn_frame(&rogue, (struct frame) { .credits = UINT8_MAX });
	ping();
	hang_up();
}

/* Whether the burst outruns rdsx's buffers, and so ends the connection, is chance. */
static void sends_without_credits(void)
{
	struct frame empty = {};
	__u32 size = frame_encode(rogue.qp.send, &empty);

	for (int i = 0; i < 4; i++)
		qp_post(&rogue.qp, (struct ibv_send_wr) { .opcode = IBV_WR_SEND }, size, MAX_BURST);
	ask(ASK_COUNTERS, 0);
	hang_up();
}

void limit_cases(void)
{
	RUN(leaves_in_mid_datagram);
	RUN(ignores_congestion);
	RUN(ignores_congestion_with_empty_datagrams);
	RUN(floods_a_socket_that_others_use);
	RUN(never_acknowledges_pongs);
	RUN(never_reads_pongs);
	RUN(grants_false_credits);
	RUN_ON(IWARP_ONLY, sends_without_credits);
	RUN(finishes_slowly);
	RUN(never_finishes_a_datagram);
	RUN(never_finishes_but_chatters);
	RUN(never_finishes_a_map);
}
