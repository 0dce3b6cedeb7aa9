// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests for further lanes. Only lane 1 is ever accepted, since rdsx remembers it.
 * Its end does not count as a lost connection there.
 */

#include "trial.h"

#define MAX_LANES	2

static struct conn lane;

static struct offer offer_for(__u8 number)
{
	struct offer offer = conn_offer(&rogue);

	offer.bytes[AT_LANE] = number;
	return offer;
}

static void open_lane(void)
{
	struct offer offer = offer_for(1);

	check(conn_request(&lane, &offer), "rdsx has rejected the lane");
	conn_greet(&lane);
	conn_start(&lane);
}

/* On lane 0 its first number would be that of a duplicate. */
static void lane_has_its_own_numbers(void)
{
	struct frame frame = conn_datagram(&lane, 100);

	tune("max_lanes", MAX_LANES);
	open_lane();
	check(!lane.heard.note[REPORT].arrived, "a new lane's report names datagram %llu",
	      lane.heard.note[REPORT].arrived);
	frame.flags |= RETRANSMITTED;
	deliver_from(&lane, frame);

	frame = conn_datagram(&lane, 0);
	frame.dport = 0;
	expect_count(PINGS_RECEIVED, 1);
	expect_count(PINGS_ANSWERED, 1);
	conn_frame(&lane, frame);
	AWAIT(&lane, lane.heard.pongs);
	deliver_from(&lane, conn_datagram(&lane, 100));
	qp_close(&lane.qp);
}

static void malformed_frame_ends_only_its_lane(void)
{
	open_lane();
	conn_frame(&lane, (struct frame) { .cut = 1 });
	expect_count(PROTOCOL_ERRORS, 1);
	check(!conn_lasts(&lane, WAIT_MS), "rdsx has kept the lane");
	qp_close(&lane.qp);
}

static void lane_outlives_a_lower_limit(void)
{
	struct frame frame = conn_datagram(&lane, 100);

	open_lane();
	deliver_from(&lane, frame);
	tune("max_lanes", 1);
	open_lane();
	check(lane.heard.note[REPORT].taken == frame.seq, "the lane's report has %llu, not %llu",
	      lane.heard.note[REPORT].taken, frame.seq);
	qp_close(&lane.qp);
}

static void rejected(__u8 number)
{
	struct offer offer = offer_for(number);

	check_rejected(&offer);
}

static void lane_at_the_limit(void)
{
	tune("max_lanes", MAX_LANES);
	rejected(MAX_LANES);
}

static void lanes_beyond_any_limit(void)
{
	tune("max_lanes", 32);
	rejected(32);
	rejected(33);
	rejected(UINT8_MAX);
}

/* rdsx notices the end of lane 0 in its own time. */
static void lane_while_lane_0_is_down(void)
{
	int64_t deadline = rdsx_now_ms() + WAIT_MS;
	struct offer offer = offer_for(1);

	hang_up();
	while (conn_request(&lane, &offer))
		check(rdsx_now_ms() < deadline, "rdsx still accepts the lane");
	qp_close(&lane.qp);
}

/* Nor does the request make one. */
static void lane_of_no_association(void)
{
	struct offer offer = offer_for(2);

	offer.bytes[AT_TOS] = 1;
	check_rejected(&offer);
}

static void lane_while_lane_0_lacks_the_feature(void)
{
	struct offer offer = offer_for(0);

	offer.bytes[AT_FEATURES] &= ~FEATURE_FLOWS;
	request(&offer);
	conn_greet(&rogue);
	conn_start(&rogue);
	rejected(2);
	hang_up();
}

void lane_cases(void)
{
	conn_init(&lane, "lane", rogue.qp.local, rogue.qp.remote);
	lane.incarnation = rogue.incarnation;

	RUN(lane_has_its_own_numbers);
	RUN(malformed_frame_ends_only_its_lane);
	RUN(lane_outlives_a_lower_limit);
	RUN(lane_at_the_limit);
	RUN(lanes_beyond_any_limit);
	RUN(lane_while_lane_0_is_down);
	RUN(lane_of_no_association);
	RUN(lane_while_lane_0_lacks_the_feature);
}
