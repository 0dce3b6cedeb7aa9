// SPDX-License-Identifier: GPL-2.0-only
/* What becomes of the datagrams that close() leaves. Side a closes. */
#include "fixture.h"
#include "region.h"
#include "spec.h"

#define COUNT	20
#define LENGTH	3000

/* Side b's socket hears from two of side a's: @closer, and later @witness. */
struct links {
	struct link closer, witness;
	struct counters start;
};

static struct links open_links(void)
{
	struct links links;

	skip_unless(pair.rdsx || pair.b, "rdsx on side a");
	need_netem();
	links.closer = connected_link();
	links.witness = pair.a ? bound_link(pair.local) : links.closer;
	links.witness.peer.sin_port = value_of(pair.a, links.witness.self.sin_port);
	if (pair.a) {
		links.witness.peer = links.closer.peer;
		read_counters(&links.start);
	}
	return links;
}

/* On side a. Nothing that it sends from now on gets through by itself. */
static void lose_connection(void)
{
	cut_link();
	reset_connection();
}

/* Exactly the first @count arrive: the witness speaks when nothing is left. */
static void only_these_arrive(const struct links *links, int count)
{
	if (pair.a) {
		restore_link();
		WAIT_UNTIL(!association().queued);
		send_datagram(&links->witness, 10, 0);
	} else {
		expect_datagrams(&links->closer, count, LENGTH);
		expect_datagram(&links->witness, 10, 0);
	}
	meet();
}

PAIR_TEST(first_datagram_to_a_new_peer)
{
	struct link link;

	skip_unless(pair.rdsx || pair.b, "rdsx on side a");
	link = open_link();
	if (pair.a) {
		CHECK(!try_tos(link.fd, unused_tos()));
		send_datagram(&link, LENGTH, 0);
		CHECK(!close(link.fd));
	} else {
		expect_datagram(&link, LENGTH, 0);
	}
}

/* No other socket wants the connection, and close() returns with the link still cut. */
PAIR_TEST(datagrams_outlast_an_outage)
{
	struct links links = open_links();

	if (pair.a) {
		cut_link();
		send_batch(&links.closer, COUNT, LENGTH);
		CHECK(!close(links.closer.fd));
		reset_connection();
		restore_link();
	} else {
		expect_datagrams(&links.closer, COUNT, LENGTH);
	}
}

PAIR_TEST(linger_with_a_time_waits)
{
	struct links links = open_links();

	if (pair.a) {
		set_linger(&links.closer, WAIT_SECONDS);
		impair_link("delay 50ms");
		send_batch(&links.closer, COUNT, LENGTH);
		CHECK(!close(links.closer.fd));
		lose_connection();
	} else {
		expect_datagrams(&links.closer, COUNT, LENGTH);
	}
	meet();
	if (pair.a)
		CHECK_EQ(counted_since(&links.start, "datagrams_left"), 0);
	only_these_arrive(&links, 0);
}

PAIR_TEST(datagrams_stay_when_that_time_is_up)
{
	struct links links = open_links();

	if (pair.a) {
		set_linger(&links.closer, 1);
		lose_connection();
		send_batch(&links.closer, COUNT, LENGTH);
		CHECK(!close(links.closer.fd));
	}
	only_these_arrive(&links, COUNT);
}

PAIR_TEST(linger_of_0_discards)
{
	struct links links = open_links();

	if (pair.a) {
		set_linger(&links.closer, 0);
		lose_connection();
		send_batch(&links.closer, COUNT, LENGTH);
		CHECK(!close(links.closer.fd));
	}
	only_these_arrive(&links, 0);
}

PAIR_TEST(they_are_given_up_in_time)
{
	struct links links = open_links();

	if (pair.a) {
		set_tunable("linger_ms", 1);
		lose_connection();
		send_batch(&links.closer, COUNT, LENGTH);
		CHECK(!close(links.closer.fd));
		WAIT_UNTIL(counted_since(&links.start, "datagrams_abandoned") == COUNT);
	}
	only_these_arrive(&links, 0);
}

/* Each takes a page and a little more. */
PAIR_TEST(limit_cuts_off_the_tail)
{
	struct links links = open_links();

	if (pair.a) {
		set_tunable("linger_kib", 5 * PAGE / KIB);
		lose_connection();
		send_batch(&links.closer, COUNT, LENGTH);
		CHECK(!close(links.closer.fd));
		CHECK_EQ(counted_since(&links.start, "datagrams_abandoned"), COUNT - 5);
	}
	only_these_arrive(&links, 5);
}

PAIR_TEST(backlog_leaves_room_for_another_socket)
{
	struct links links = open_links();

	if (pair.a) {
		struct link hog = bound_link(pair.local);

		hog.peer = links.closer.peer;
		hog.peer.sin_port = htons(1);
		set_tunable("linger_kib", 1024);
		lose_connection();
		send_batch(&hog, 400, LENGTH);
		CHECK(!close(hog.fd));
		CHECK_GE(counted_since(&links.start, "datagrams_abandoned"), 1);
		send_batch(&links.closer, 2, LENGTH);
		CHECK(!close(links.closer.fd));
	}
	only_these_arrive(&links, 2);
}

PAIR_TEST(dead_cookie_is_not_delivered)
{
	struct links links = open_links();
	struct region region = new_region(links.closer, 0, PAGE);

	if (pair.a) {
		lose_connection();
		send_datagram(&links.closer, LENGTH, 0);
		CHECK(!try_map(&region, 0, &region.cookie, 0));
		CHECK(!try_hand_over(&region));
		send_datagram(&links.closer, LENGTH, 1);
		CHECK(!close(links.closer.fd));
	}
	only_these_arrive(&links, 2);
}

enum failure { CANCELLED, DROPPED_BEFORE, DROPPED_MEANWHILE };

static void close_behind(enum failure failure)
{
	struct links links = open_links();
	struct region region = new_region(links.closer, 0, PAGE);

	need_rdsx_pair();
	publish(&region, BY_GET_MR, 0);
	if (pair.a) {
		cut_link();
		if (failure == CANCELLED)
			reset_connection();
		send_datagram(&links.closer, LENGTH, 0);
		CHECK(!try_transfer(&region, 0, PAGE, SILENT_WRITE, 0));
		if (failure == DROPPED_BEFORE)
			reset_connection();
		send_datagram(&links.closer, LENGTH, 1);
		CHECK(!close(links.closer.fd));
	}
	only_these_arrive(&links, 1);
}

PAIR_TEST(nothing_follows_a_cancelled_operation)
{
	close_behind(CANCELLED);
}

PAIR_TEST(nothing_follows_a_dropped_operation)
{
	close_behind(DROPPED_BEFORE);
	close_behind(DROPPED_MEANWHILE);
}

/* Its status has been read, so what the program sends now is meant. */
PAIR_TEST(failure_that_was_heard_of_discards_nothing)
{
	struct links links = open_links();
	struct region region = new_region(links.closer, 0, PAGE);

	need_rdsx_pair();
	publish(&region, BY_GET_MR, 0);
	if (pair.a) {
		cut_link();
		CHECK(!try_transfer(&region, 0, PAGE, SILENT_WRITE, 0));
		reset_connection();
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
		send_batch(&links.closer, COUNT, LENGTH);
		CHECK(!close(links.closer.fd));
	}
	only_these_arrive(&links, COUNT);
}

TEST_HARNESS_MAIN
