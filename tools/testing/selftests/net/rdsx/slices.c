// SPDX-License-Identifier: GPL-2.0-only
/*
 * A large transfer is posted a slice at a time. Between two slices another socket
 * may take a turn, the connection may break, or the sender may cancel.
 */
#include "fixture.h"
#include "region.h"
#include "spec.h"

#define BACKLOG		8

static struct counters start;

/* A new connection has the smallest slices. This one also outlasts a cut link. */
static void renew_connection(const struct link *link)
{
	need_netem();
	set_tunable("heartbeat_ms", 2 * WAIT_SECONDS * 1000);
	if (pair.a)
		reset_connection();
	round_trip(link);
}

static void queue_large(const struct region *region, bool writes)
{
	struct message message;

	if (writes) {
		CHECK(!try_transfer(region, 0, region->length, WRITE, 0));
		return;
	}
	message_init(&message, &region->link, region->data, region->length);
	CHECK_EQ(sendmsg(region->link.fd, &message.header, 0), region->length);
}

/* The cut keeps the backlog from draining. */
static void overtake_backlog(bool writes, bool newcomer)
{
	struct region region = rdsx_offer(long_length(), 0);
	struct link small = sibling_link(&region.link);
	const size_t small_length = 20;
	int ahead = -1;

	set_option(&region.link, SOL_SOCKET, SO_SNDBUFFORCE, 2 * BACKLOG * MIB);
	set_option(&region.link, SOL_SOCKET, SO_RCVBUFFORCE, 2 * BACKLOG * MIB);
	renew_connection(&region.link);
	if (pair.a && !newcomer) {
		send_datagram(&small, NOTE_SIZE, 0);
		WAIT_UNTIL(!unacknowledged(&small));
	} else if (!newcomer) {
		take_note(&region.link);
	}
	settle(&region.link);
	if (pair.a) {
		cut_link();
		for (int i = 0; i < BACKLOG; i++)
			queue_large(&region, writes);
		send_datagram(&small, small_length, 0);
		restore_link();
		for (int i = 0; writes && i < BACKLOG; i++)
			expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	} else {
		for (int i = 0; i <= BACKLOG; i++) {
			struct arrival arrival = take(&region.link, DATAGRAM);

			if (arrival.length == small_length) {
				ahead = i;
				continue;
			}
			CHECK_EQ(arrival.length, writes ? NOTE_SIZE : region.length);
			if (!writes)
				verify(arrival.data, 0, arrival.length, BLANK);
		}
		CHECK_GE(ahead, 0);
		/* A socket that has had the lane to itself is 2 MiB ahead. */
		CHECK_LE(ahead, newcomer ? 2 * MIB / region.length : 0);
	}
	round_trip(&region.link);
}

PAIR_TEST(small_datagram_overtakes_large_ones)
{
	overtake_backlog(false, false);
}

PAIR_TEST(small_datagram_overtakes_large_writes)
{
	overtake_backlog(true, false);
}

PAIR_TEST(first_datagram_of_a_socket_overtakes_large_writes)
{
	overtake_backlog(true, true);
}

/*
 * Side a cuts its link, and sends a long datagram. Only its first frames are posted:
 * a lane that is shared posts two slices.
 */
static struct link send_half(void)
{
	struct link link, neighbour;

	need_rdsx_pair();
	link = connected_link();
	neighbour = open_link();
	renew_connection(&neighbour);
	round_trip(&link);
	settle(&link);
	start_counting(&start);
	if (pair.a) {
		cut_link();
		send_datagram(&link, MIB, 0);
	}
	return link;
}

static void break_and_restore(void)
{
	reset_both();
	if (pair.a)
		restore_link();
}

PAIR_TEST(half_sent_datagram_outlives_a_break)
{
	struct link link = send_half();

	if (pair.a)
		send_datagram(&link, 20, 1);
	break_and_restore();
	if (pair.b) {
		expect_datagram(&link, MIB, 0);
		expect_datagram(&link, 20, 1);
	}
	round_trip(&link);
}

/* The peer expects the rest of it, and the next datagram must not pass it. */
PAIR_TEST(half_sent_datagram_arrives_whole_if_cancelled)
{
	struct link link = send_half();

	if (pair.a) {
		cancel_sent(&link);
		CHECK_EQ(unacknowledged(&link), 0);
		send_datagram(&link, 20, 1);
		restore_link();
	} else {
		expect_datagram(&link, MIB, 0);
		expect_datagram(&link, 20, 1);
	}
	round_trip(&link);
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
}

PAIR_TEST(half_sent_datagram_is_not_sent_again_if_cancelled)
{
	struct link link = send_half();

	if (pair.a) {
		cancel_sent(&link);
		send_datagram(&link, 20, 1);
	}
	break_and_restore();
	if (pair.b)
		expect_datagram(&link, 20, 1);
	round_trip(&link);
}

/* Returns the size of a slice after one more Write. */
static size_t slice_after_write(const struct region *region)
{
	struct queue_row row;

	CHECK(!try_transfer(region, 0, region->length, SILENT_WRITE, 0));
	expect_status(&region->link, 0, RDS_RDMA_SUCCESS);
	CHECK(find_queue(&row, 0, 0));
	return queue_number(&row, "slice");
}

/* Only small slices show that the round trip is shorter than it seemed at first. */
PAIR_TEST(slices_shrink_after_a_slow_start)
{
	struct region region = rdsx_offer(long_length(), 0);

	renew_connection(&region.link);
	if (pair.a) {
		struct link company = sibling_link(&region.link);

		impair_link("delay 100ms");
		reset_connection();
		company.peer.sin_port = 0;
		send_datagram(&company, 0, 0);
		WAIT_UNTIL(slice_after_write(&region) >= MIB / 2);
		restore_link();
		WAIT_UNTIL(slice_after_write(&region) < MIB / 2);
	}
	round_trip(&region.link);
}

TEST_HARNESS_MAIN
