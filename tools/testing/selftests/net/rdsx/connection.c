// SPDX-License-Identifier: GPL-2.0-only
/* Connections that come, break and return. One side may run mainline's module. */
#include <pthread.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define STREAM_LENGTH	640
#define RESET_INTERVAL	40

static void need_rdsx_side(void)
{
	skip_unless(pair.rdsx || pair.peer_rdsx, "rdsx on one host, for its reset switch");
}

static bool in_state(const char *state)
{
	return !strcmp(association().state, state);
}

/* With no socket open that has sent, rdsx does not reconnect; mainline does. */
static void disconnect(struct counters *start)
{
	struct link link = connected_link();

	if (pair.rdsx && pair.peer_rdsx)
		settle(&link);
	CHECK(!close(link.fd));
	if (pair.rdsx)
		read_counters(start);
	meet();
	if (leading_rdsx_side())
		reset_connection();
	if (pair.rdsx && pair.peer_rdsx)
		WAIT_UNTIL(in_state("down"));
	meet();
}

static void connect_from(bool first)
{
	struct counters start;
	struct link link;

	need_rdsx_side();
	disconnect(&start);
	link = open_link();
	if (first)
		send_datagram(&link, 100, 0);
	else
		expect_datagram(&link, 100, 0);
	round_trip(&link);
	if (!pair.rdsx)
		return;
	CHECK(in_state("up"));
	CHECK(!strcmp(association().kind, pair.peer_rdsx ? "rdsx" : "mainline"));
	CHECK_GE(counted_since(&start, "connections_lost"), 1);
	if (pair.peer_rdsx)
		CHECK_EQ(counted_since(&start, "connections_accepted"), !first);
	if (pair.peer_rdsx && first)
		CHECK_GE(counted_since(&start, "connections_made"), 1);
}

PAIR_TEST(a_connects)
{
	connect_from(pair.a);
}

PAIR_TEST(b_connects)
{
	connect_from(pair.b);
}

/* With a slow link, each side's request leaves before the other's arrives. */
PAIR_TEST(crossed_requests)
{
	struct counters start;
	struct link link;

	need_rdsx_pair();
	need_netem();
	disconnect(&start);
	link = open_link();
	impair_link("delay 200ms");
	meet();
	send_datagram(&link, 100, 0);
	expect_datagram(&link, 100, 0);
	CHECK_GE(sum_of_both(counted_since(&start, "connections_crossed")), 1);
	round_trip(&link);
}

/*
 * Side a has the lower address. Its reset comes after TCP's handshake, and before the requests
 * arrive. If it kept side b's waiting, each side would wait for the other's answer.
 */
PAIR_TEST(request_is_answered_during_a_withdrawal)
{
	struct counters start;
	struct link link = open_link();

	need_rdsx_pair();
	need_netem();
	skip_unless(is_iwarp(&link), "iWARP");
	/* The last release has this fault, and leaves that field 0. */
	skip_unless(pair.b || link.device.max_region_bytes, "this release on side a");
	disconnect(&start);
	impair_link("delay 1000ms");
	meet();
	send_datagram(&link, 100, 0);
	if (pair.a) {
		usleep(2800 * 1000);
		reset_connection();
		CHECK_GE(counted_since(&start, "connections_crossed"), 1);
	}
	meet();
	restore_link();
	expect_datagram(&link, 100, 0);
	round_trip(&link);
}

PAIR_TEST(both_reconnect_at_once)
{
	struct link link = connected_link();

	need_rdsx_side();
	for (int i = 0; i < 10; i++) {
		meet();
		if (pair.rdsx)
			reset_connection();
		send_datagram(&link, 100, i);
		expect_datagram(&link, 100, i);
	}
	round_trip(&link);
}

PAIR_TEST(reconnects_unasked)
{
	struct link link = connected_link();

	need_rdsx_side();
	if (leading_rdsx_side()) {
		reset_connection();
		WAIT_UNTIL(in_state("up"));
	}
	round_trip(&link);
}

/* Empty, inline, packed, one frame and many frames, the last before a reset. */
static size_t stream_size(int index)
{
	static const size_t sizes[] = { 0, 17, 1024, 200, 4097, 1025, 3, 9000 };

	if (index % RESET_INTERVAL == RESET_INTERVAL - 1)
		return 70000;
	return sizes[index % ARRAY_SIZE(sizes)];
}

static void *receive_stream(void *link)
{
	for (int i = 0; i < STREAM_LENGTH; i++)
		expect_datagram(link, stream_size(i), i);
	return NULL;
}

PAIR_TEST(resets_under_load)
{
	struct link link = connected_link();
	struct counters start;
	pthread_t receiver;

	need_rdsx_side();
	/* Less than goes between two resets, so each finds a new connection. */
	set_option(&link, SOL_SOCKET, SO_SNDBUFFORCE, 96 * KIB);
	if (pair.rdsx)
		read_counters(&start);
	CHECK(!pthread_create(&receiver, NULL, receive_stream, &link));
	for (int i = 1; i <= STREAM_LENGTH; i++) {
		bool my_turn = !pair.peer_rdsx || i / RESET_INTERVAL % 2 == pair.a;

		send_datagram(&link, stream_size(i - 1), i - 1);
		if (i % RESET_INTERVAL == 0 && pair.rdsx && my_turn)
			reset_connection();
	}
	CHECK(!pthread_join(receiver, NULL));
	round_trip(&link);
	if (pair.rdsx) {
		CHECK_GE(counted_since(&start, "connections_lost"), 4);
		CHECK_GE(counted_since(&start, "datagrams_resent"), 1);
	}
}

/* What is cancelled while there is no connection has never left. */
static void cancel_unsent(const struct link *link)
{
	struct region nowhere = new_region(*link, 0, PAGE);
	long pins = pinned_pages();

	send_datagram(link, 100, 0);
	CHECK(!try_transfer(&nowhere, 0, PAGE, WRITE, 0));
	cancel_sent(link);
	expect_status(link, 0, RDS_RDMA_CANCELED);
	CHECK_EQ(unacknowledged(link), 0);
	CHECK_EQ(pinned_pages(), pins);
}

PAIR_TEST(outage)
{
	struct link link, cancelled;
	bool cutter = leading_rdsx_side();

	need_rdsx_side();
	need_netem();
	link = connected_link();
	cancelled = open_link();
	if (cutter)
		cut_link();
	for (int i = 0; i < 40; i++) {
		send_datagram(&link, 3000, i);
		if (cutter && i == 20)
			reset_connection();
	}
	if (cutter) {
		cancel_unsent(&cancelled);
		CHECK_GE(unacknowledged(&link), 40 * 3000);
		restore_link();
	}
	expect_datagrams(&link, 40, 3000);
	round_trip(&link);
	round_trip(&cancelled);
}

PAIR_TEST(receive_cap_loses_nothing)
{
	bool receiver = leading_rdsx_side();
	struct link link, ballast;
	struct counters start;
	const int count = 56;

	need_rdsx_side();
	link = connected_link();
	if (receiver) {
		ballast = overfill(&link);
		read_counters(&start);
	}
	meet();
	if (receiver) {
		WAIT_UNTIL(counted_since(&start, "datagrams_refused"));
		CHECK_EQ(counted_since(&start, "datagrams_received"), 0);
		read_ballast(link, &ballast);
		expect_datagrams(&link, count, 64 * KIB);
	} else {
		for (int i = 0; i < count; i++)
			send_datagram(&link, 64 * KIB, i);
	}
	round_trip(&link);
}

/* It asks several times, while the cut keeps the first ack from completing. */
PAIR_TEST(mainline_has_one_ack_in_flight)
{
	const int count = 64;
	struct counters start;
	struct link link;

	need_rdsx_side();
	skip_unless(value_of(pair.a, pair.rdsx) != value_of(pair.b, pair.rdsx),
		    "a mainline peer");
	need_netem();
	link = connected_link();
	if (pair.rdsx) {
		cut_link();
		read_counters(&start);
	}
	meet();
	if (pair.rdsx) {
		expect_datagrams(&link, count, NOTE_SIZE);
		CHECK_GE(counted_since(&start, "ack_requests_received"), 3);
		CHECK_LE(counted_since(&start, "ack_frames_sent"), 1);
		restore_link();
	} else {
		for (int i = 0; i < count; i++)
			send_datagram(&link, NOTE_SIZE, i);
	}
	round_trip(&link);
}

/* Side b's word that it has dropped the connection is lost, and its ack too. */
PAIR_TEST(unheard_disconnect)
{
	struct counters start;
	struct link link;

	need_rdsx_pair();
	need_netem();
	/* Side b must never send, or it would reconnect by itself. */
	link = open_link();
	if (pair.b) {
		set_option(&link, SOL_SOCKET, SO_RCVBUF, 4 * KIB);
		meet();
		WAIT_UNTIL(poll_link(&link, POLLIN, 0));
		meet();
		cut_link();
		reset_connection();
		restore_link();
		expect_datagram(&link, 16 * KIB, 0);
		meet();
		expect_datagram(&link, 100, 1);
		return;
	}

	start_counting(&start);
	send_datagram(&link, 16 * KIB, 0);
	WAIT_UNTIL(!unacknowledged(&link));
	/* The ack can take effect before the map does. */
	WAIT_UNTIL(knows_of_congestion(&link));
	meet();
	meet();
	send_datagram(&link, 100, 1);
	WAIT_UNTIL(!unacknowledged(&link));
	if (!is_iwarp(&link))
		CHECK_GE(counted_since(&start, "probes"), 1);
}

static int send_to_nobody(struct link *link, int host)
{
	link->peer.sin_addr.s_addr = pair.peer.s_addr ^ htonl(0x8000 | host);
	return try_datagram(link, 1, 0, MSG_DONTWAIT) < 0 ? -1 : 0;
}

/* Associations that never came up make room once their sockets are closed. */
PAIR_TEST(association_limit)
{
	const int limit = 12;
	struct link link;
	int count = 0;

	need_rdsx_pair();
	/* The addresses lie in the lab's own /16, where nobody has them. */
	skip_unless(flag_from("RDSX_SPARE_SUBNET"), "unused addresses on the link");
	set_tunable("max_peers", limit);
	link = bound_link(pair.local);
	link.peer = link.self;
	while (count <= limit && !send_to_nobody(&link, count))
		count++;
	CHECK_ERRNO(send_to_nobody(&link, count), ENOSPC);
	CHECK_GE(count, 1);
	set_linger(&link, 0);
	CHECK(!close(link.fd));

	link = bound_link(pair.local);
	link.peer = link.self;
	WAIT_UNTIL(!send_to_nobody(&link, limit + 1));
}

TEST_HARNESS_MAIN
