// SPDX-License-Identifier: GPL-2.0-only
/* Requests and replies that are short, long, inconsistent or another's. */

#include <string.h>

#include "trial.h"

/* A good handshake with one field, or its length, changed. */
struct flaw {
	const char *name;
	void (*outcome)(void);
	enum fabric fabric;
	int at;
	int size;
	__u64 value;
	int len;	/* -1 for none at all */
};

static struct offer flawed;

static void rejected(void)
{
	check_rejected(&flawed);
}

static void served(void)
{
	request(&flawed);
	conn_greet(&rogue);
	conn_start(&rogue);
	deliver(conn_datagram(&rogue, 5000));
	ping();
	hang_up();
}

static void dropped(void)
{
	request(&flawed);
	conn_greet(&rogue);
	expect_end();
}

/* rdsx hangs up, tries again, and then sends all that it can, with no stray byte. */
static void bad_reply(void)
{
	struct offer good = conn_offer(&rogue);

	qp_listen(&rogue.qp);
	hang_up();
	ask(ASK_CALL, 0);
	conn_accept(&rogue, &flawed);
	expect_end();

	conn_accept(&rogue, &good);
	AWAIT(&rogue, rogue.heard.frames);
	conn_greet(&rogue);
	conn_start(&rogue);
	take_samples();
	/* Its ack follows ours, so close() finds no operation to wait for. */
	deliver(conn_datagram(&rogue, 1));
	ask(ASK_HANG_UP, 0);
}

/* Returns how many datagrams rdsx repeats when it has called again. */
static __u64 repeated_on_next_connection(void)
{
	struct offer offer = conn_offer(&rogue);

	hang_up();
	conn_accept(&rogue, &offer);
	rogue.withholds_acks = true;
	AWAIT(&rogue, rogue.heard.frames);
	conn_greet(&rogue);
	conn_start(&rogue);
	ping();
	return rogue.heard.tally.count;
}

/* The last sample announces a Write, which a new life has not had. */
static void restarts_before_it_acknowledges(void)
{
	__u64 samples;

	qp_listen(&rogue.qp);
	ask(ASK_CALL, 0);
	rogue.withholds_acks = true;
	samples = ask(ASK_SAMPLES, device.scratch_key).tally.count;
	AWAIT(&rogue, rogue.heard.tally.count == samples);
	ping();
	check(repeated_on_next_connection() == samples, "the same life has not got them all");

	rogue.incarnation += 2;
	check(repeated_on_next_connection() == samples - 1, "the new life has got %llu of %llu",
	      rogue.heard.tally.count, samples);
	rogue.withholds_acks = false;
	deliver(conn_datagram(&rogue, 1));
	ask(ASK_HANG_UP, 0);
}

/* Without its feature, the lane is one of them. */
static void junk_in_reserved_bytes(void)
{
	flawed = conn_offer(&rogue);
	memset(flawed.bytes + AT_LANE, 0xff, AT_SCRATCH_KEY - AT_LANE);
	memset(flawed.bytes + AT_FEATURES, 0xff, LONGEST_HANDSHAKE - AT_FEATURES);
	flawed.bytes[AT_FEATURES] &= ~FEATURE_FLOWS;
	flawed.len = LONGEST_HANDSHAKE;
	served();
}

static void is_mainline_with_a_stuck_queue(void)
{
	struct offer offer = conn_offer(&rogue);

	offer.bytes[AT_SIGNATURE] = 0;
	request(&offer);
	conn_start(&rogue);
	rogue.withholds_acks = true;
	expect_count(PINGS_ANSWERED, 1);
	conn_frame(&rogue, next_ping());
	expect_end();
}

static void never_speaks(void)
{
	struct offer offer = conn_offer(&rogue);

	request(&offer);
	hang_up();
}

static void more_credits_than_buffers(void)
{
	flawed = conn_offer(&rogue);
	put_be(flawed.bytes + AT_CREDITS, 4, UINT32_MAX);
	flawed.buffers = 1;
	request(&flawed);
	rogue.qp.deaf = true;
	conn_greet(&rogue);
	expect_end();
}

static void run_flaw(const struct flaw *flaw)
{
	flawed = conn_offer(&rogue);
	put_be(flawed.bytes + flaw->at, flaw->size, flaw->value);
	if (flaw->len)
		flawed.len = flaw->len < 0 ? 0 : flaw->len;
	run_case(flaw->name, flaw->fabric, flaw->outcome);
}

#define SET(offset, bytes, to)	.at = (offset), .size = (bytes), .value = (to)

void handshake_cases(void)
{
	__u32 target = ntohl(rogue.qp.remote.sin_addr.s_addr);
	__u32 other = ntohl(innocent.qp.local.sin_addr.s_addr);
	const struct flaw flaws[] = {
		{ "empty_request", rejected, .len = -1 },
		{ "request_of_4_bytes", rejected, .len = 4 },
		/* RoCE fills private data up with zeroes. */
		{ "request_of_27_bytes", rejected, IWARP_ONLY, .len = 27 },
		{ "request_of_8_bytes", served, ROCE_ONLY, .len = 8 },
		{ "version_3_0", rejected, SET(AT_VERSION, 2, 0x0300) },
		{ "version_3_2", rejected, SET(AT_VERSION, 2, 0x0302) },
		{ "version_5_0", rejected, SET(AT_VERSION, 2, 0x0500) },
		{ "version_4_without_minors", rejected, SET(AT_VERSION, 4, 0x04010000) },
		{ "frame_size_0", rejected, SET(AT_FRAME_UNITS, 1, 0) },
		{ "claims_the_innocents_address", rejected, SET(AT_SENDER, 4, other) },
		{ "claims_the_targets_address", rejected, SET(AT_SENDER, 4, target) },
		{ "claims_loopback", rejected, SET(AT_SENDER, 4, INADDR_LOOPBACK) },
		{ "names_another_recipient", rejected, SET(AT_RECIPIENT, 4, other) },
		{ "wrong_signature", served, ROCE_ONLY, SET(AT_SIGNATURE, 2, 0xd579) },
		{ "credits_on_roce", served, ROCE_ONLY, SET(AT_SCRATCH_KEY, 8, UINT64_MAX) },
		{ "mainline_on_iwarp", dropped, IWARP_ONLY, SET(AT_SIGNATURE, 2, 0) },
		{ "no_credits", dropped, IWARP_ONLY, SET(AT_CREDITS, 4, 0) },
		{ "no_scratch_key", dropped, IWARP_ONLY, SET(AT_SCRATCH_KEY, 4, 0) },
		{ "false_scratch_key", dropped, IWARP_ONLY,
		  SET(AT_SCRATCH_KEY, 4, device.scratch_key ^ 0x80000000) },
		{ "reply_of_version_3_0", bad_reply, SET(AT_VERSION, 2, 0x0300) },
		{ "reply_with_frame_size_0", bad_reply, SET(AT_FRAME_UNITS, 1, 0) },
		{ "reply_of_27_bytes", bad_reply, IWARP_ONLY, .len = 27 },
		{ "reply_without_credits", bad_reply, IWARP_ONLY, SET(AT_CREDITS, 4, 0) },
	};

	RUN(junk_in_reserved_bytes);
	RUN(restarts_before_it_acknowledges);
	RUN(never_speaks);
	RUN_ON(ROCE_ONLY, is_mainline_with_a_stuck_queue);
	RUN_ON(IWARP_ONLY, more_credits_than_buffers);
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++)
		run_flaw(&flaws[i]);
}
