// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each limit at its edge: the last that fits is taken, the next is refused, and
 * the socket works afterwards. At the end, the limit on the time to close.
 */
#include <sched.h>

#include "child.h"
#include "fixture.h"
#include "pins.h"
#include "region.h"
#include "spec.h"

#define CLOSE_SECONDS	5

/* A socket's cap on unread memory: socket_recv_kib, and what SO_RCVBUF reads. */
#define RECV_KIB	2048
#define RECV_BUFFER	MIB
#define RECV_CAP	(RECV_KIB * KIB + 2 * RECV_BUFFER)
/* With its header, this payload is rounded up to that allocation. */
#define BALLAST_BYTES	1024
#define BALLAST_MEMORY	2048
/* A multiple of any allocation that an empty datagram could take. */
#define ROOM		(3 * BALLAST_MEMORY)
#define LEAST_MEMORY	64
#define MOST_MEMORY	512
/* All that one takes if it shares its allocation with others. */
#define RECORD_BYTES	12

static void begin(void)
{
	need_rdsx_pair();
	start_counting_pins();
}

/* The socket holds a region that it could free, and @pages are pinned in all. */
static void expect_no_more_regions(const struct region *region, long pages)
{
	rds_rdma_cookie_t cookie;

	for (int how = BY_MAP; how <= BY_REGISTER; how++) {
		CHECK_ERRNO(try_register(region, how, 0, &cookie), ENOMEM);
		expect_pinned(pages, 0);
	}
	CHECK_ERRNO(try_map(region, 0, &cookie, MSG_DONTWAIT), EAGAIN);
	expect_pinned(pages, 0);
}

static void expect_usable(struct region *region)
{
	publish(region, BY_MAP, 0);
	write_range(region, 0, region->length, WRITTEN, WRITE);
	target_sees(region, 0, region->length, WRITTEN);
}

/* It counts the pages that regions touch, over all sockets of the process. */
PAIR_TEST(locked_pages)
{
	const long most = 8;
	struct region held, straddling, last, byte;

	begin();
	limit_locked_memory(most * PAGE);
	held = offer((most - 1) * PAGE, BY_GET_MR, 0);
	straddling = new_region(held.link, PAGE - 1, 2);
	byte = new_region(held.link, 0, 1);
	last = new_region(open_link(), 0, PAGE);
	if (pair.b)
		expect_no_more_regions(&straddling, most - 1);
	expect_usable(&last);
	if (pair.b)
		expect_no_more_regions(&byte, most);
	release(&last);
	expect_usable(&byte);
	CHECK(!close(held.link.fd));
	expect_unpinned();
}

PAIR_TEST(regions_of_a_socket)
{
	const long most = 4;
	struct region region, elsewhere;

	begin();
	region = new_region(connected_link(), 0, PAGE);
	elsewhere = new_region(open_link(), 0, PAGE);
	if (pair.b) {
		set_tunable("socket_regions", most);
		/* A failure must not keep its place. */
		CHECK_ERRNO(try_register(&region, BY_GET_MR, 0, forbidden_page()), EFAULT);
		for (int i = 0; i < most; i++)
			CHECK(!try_register(&region, BY_GET_MR, 0, &region.cookie));
		expect_no_more_regions(&region, most);
	}
	release(&region);
	expect_usable(&region);
	if (pair.b)
		expect_no_more_regions(&region, most);
	expect_usable(&elsewhere);
}

static void expect_full(const struct link *link)
{
	CHECK_ERRNO(try_datagram(link, 0, 0, MSG_DONTWAIT), EAGAIN);
	CHECK_EQ(poll_link(link, POLLOUT, 0), 0);
}

static void fill_socket(const struct link *link, int count, size_t length)
{
	for (int i = 0; i < count; i++)
		CHECK_EQ(try_datagram(link, length, i, MSG_DONTWAIT), length);
	expect_full(link);
	CHECK_EQ(unacknowledged(link), count * length);
}

/* An outage keeps them unacknowledged. */
PAIR_TEST(unacknowledged_datagrams)
{
	enum { MOST = 32, SEND_BUFFER = 8000 };
	static const struct {
		int count;
		size_t length;
	} loads[] = {
		{ MOST, 0 },
		{ MOST, 100 },
		{ 4, SEND_BUFFER / 4 },
		/* The first 19 leave room for a byte. */
		{ 20, (SEND_BUFFER - 1) / 19 },
	};
	struct link links[ARRAY_SIZE(loads)];

	need_rdsx_pair();
	need_netem();
	connected_link();
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		links[i] = open_link();
		set_option(&links[i], SOL_SOCKET, SO_SNDBUF, SEND_BUFFER);
	}
	if (pair.a) {
		set_tunable("socket_messages", MOST);
		cut_link();
		for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
			fill_socket(&links[i], loads[i].count, loads[i].length);
		restore_link();
	}
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		if (pair.b)
			expect_datagrams(&links[i], loads[i].count, loads[i].length);
		round_trip(&links[i]);
	}
}

PAIR_TEST(pages_of_operations)
{
	const long most = 16;
	struct region region;

	begin();
	need_netem();
	region = offer(most * PAGE, BY_GET_MR, 0);
	if (pair.a) {
		set_tunable("socket_pinned_kib", most * PAGE / KIB);
		cut_link();
		CHECK(!try_transfer(&region, PAGE, (most - 1) * PAGE, SILENT_WRITE, MSG_DONTWAIT));
		CHECK(!try_transfer(&region, 0, 1, SILENT_WRITE, MSG_DONTWAIT));
		CHECK_ERRNO(try_transfer(&region, 0, 1, SILENT_WRITE, MSG_DONTWAIT), EAGAIN);
		expect_full(&region.link);
		expect_pinned(0, most);
		restore_link();
		take(&region.link, STATUS);
		take(&region.link, STATUS);
		expect_unpinned();
	}
	write_range(&region, 0, most * PAGE, WRITTEN, WRITE);
	target_sees(&region, 0, most * PAGE, WRITTEN);
}

/* Operations end in order, so afterwards none of @region's socket is under way. */
static void await_operations(const struct region *region)
{
	struct region marker = *region;

	marker.link = sibling_link(&region->link);
	CHECK(!try_transfer(&marker, 0, 1, SILENT_WRITE, 0));
	expect_status(&marker.link, 0, RDS_RDMA_SUCCESS);
}

static void expect_full_of_statuses(const struct region *region)
{
	await_operations(region);
	CHECK_ERRNO(try_transfer(region, 0, 1, SILENT_WRITE, MSG_DONTWAIT), EAGAIN);
	expect_full(&region->link);
	expect_unpinned();
}

PAIR_TEST(unread_statuses)
{
	const int most = 16;
	struct region region;

	begin();
	region = offer(PAGE, BY_GET_MR, 0);
	settle(&region.link);
	if (pair.a) {
		set_tunable("socket_messages", most);
		/* These may wait: an operation under way counts beside its status. */
		for (int i = 0; i < most; i++)
			CHECK(!try_transfer(&region, i, 1, SILENT_WRITE, 0));
		expect_full_of_statuses(&region);
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		CHECK(!try_transfer(&region, most, 1, SILENT_WRITE, MSG_DONTWAIT));
		expect_full_of_statuses(&region);
		for (int i = 1; i <= most; i++)
			expect_status(&region.link, i, RDS_RDMA_SUCCESS);
	}
	round_trip(&region.link);
}

static int ballast_count(size_t memory)
{
	return (memory - ROOM) / BALLAST_MEMORY;
}

/* Fills @to until ROOM is left below @memory, then lowers its cap to RECV_CAP. */
static struct link add_ballast(const struct link *to, size_t memory)
{
	struct link from = memory_link("127.0.0.1");

	from.peer = to->self;
	for (int i = 0; i < ballast_count(memory); i++)
		send_datagram(&from, BALLAST_BYTES, i);
	set_option(to, SOL_SOCKET, SO_RCVBUFFORCE, RECV_BUFFER);
	set_tunable("socket_recv_kib", RECV_KIB);
	return from;
}

/* The kernel decides how much one takes, but one more or less would not divide. */
static void check_room_holds(long empty_datagrams)
{
	CHECK_GE(empty_datagrams, ROOM / MOST_MEMORY);
	CHECK_LE(empty_datagrams, ROOM / LEAST_MEMORY);
	if (ROOM % empty_datagrams)
		fail("%ld datagrams of one size cannot fill %d bytes exactly",
		     empty_datagrams, ROOM);
}

/* They have no payload to pass SO_RCVBUF, but their memory passes half the cap. */
PAIR_TEST(empty_datagrams_congest_a_port)
{
	struct link from, to;
	int taken = 0;

	need_rdsx_pair();
	if (pair.b)
		return;
	to = bound_link(pair.local);
	from = add_ballast(&to, RECV_CAP / 2);
	to.peer = from.self;
	while (!is_refused(&from))
		CHECK_LE(++taken, ROOM / LEAST_MEMORY + 1);
	check_room_holds(taken - 1);

	expect_datagrams(&to, ballast_count(RECV_CAP / 2), BALLAST_BYTES);
	CHECK(!is_refused(&from));
	expect_datagrams(&to, taken + 1, 0);
	expect_nothing(&to);
}

/* They are queued during an outage, so no congestion map can stop them. */
static void fill_with_empty_datagrams(bool packed)
{
	const int count = ROOM / (packed ? RECORD_BYTES : LEAST_MEMORY) * 2;
	struct link link, ballast;
	struct counters start;

	need_rdsx_pair();
	need_netem();
	set_tunable("packing", packed);
	link = connected_link();
	ballast = link;
	if (pair.b)
		ballast.peer = add_ballast(&link, RECV_CAP).self;
	start_counting(&start);
	if (pair.a) {
		cut_link();
		for (int i = 0; i < count; i++)
			CHECK_EQ(try_datagram(&link, 0, 0, MSG_DONTWAIT), 0);
		restore_link();
	} else {
		WAIT_UNTIL(counted_since(&start, "datagrams_refused"));
		if (!packed)
			check_room_holds(counted_since(&start, "datagrams_received"));
		expect_datagrams(&ballast, ballast_count(RECV_CAP), BALLAST_BYTES);
		expect_datagrams(&link, count, 0);
	}
	round_trip(&link);
}

PAIR_TEST(empty_datagrams_reach_the_cap)
{
	fill_with_empty_datagrams(false);
}

PAIR_TEST(packed_empty_datagrams_reach_the_cap)
{
	fill_with_empty_datagrams(true);
}

static int try_peer(const struct link *link)
{
	struct rdsx_peer_args args = {};

	memcpy(&args.addr, &link->peer, sizeof(link->peer));
	return setsockopt(link->fd, SOL_RDS, RDSX_SO_PEER, &args, sizeof(args));
}

static void expect_no_association(const struct link *link)
{
	CHECK_ERRNO(try_datagram(link, NOTE_SIZE, 0, 0), ENOSPC);
	CHECK_ERRNO(try_peer(link), ENOSPC);
}

static void send_in_memory(struct link *from, struct link *to)
{
	from->peer = to->self;
	to->peer = from->self;
	send_datagram(from, NOTE_SIZE, 0);
	expect_datagram(to, NOTE_SIZE, 0);
}

/* A new namespace has none yet. */
PAIR_TEST(loopback_associations)
{
	enum { MOST = 4 };
	struct link from, to[MOST + 1];
	char address[16];

	need_rdsx_pair();
	if (pair.b)
		return;
	set_tunable("max_peers", MOST);
	CHECK(!unshare(CLONE_NEWNET));
	for (int i = 0; i <= MOST; i++) {
		snprintf(address, sizeof(address), "127.0.1.%d", i + 1);
		to[i] = memory_link(address);
	}
	from = memory_link("127.0.0.1");
	for (int i = 0; i < MOST; i++)
		send_in_memory(&from, &to[i]);
	from.peer = to[MOST].self;
	expect_no_association(&from);
	send_in_memory(&from, &to[0]);

	CHECK(!close(from.fd));
	from = memory_link("127.0.0.1");
	send_in_memory(&from, &to[MOST]);
}

static int rdma_associations(void)
{
	int count;

	read_table(RDS6_INFO_IB_CONNECTIONS, sizeof(struct rds6_info_rdma_connection), &count);
	return count;
}

static struct link link_of_new_tos(const struct link *link)
{
	struct link sibling = sibling_link(link);

	CHECK(!try_tos(sibling.fd, unused_tos()));
	return sibling;
}

/* Returns how many it has made, each with one note. */
static int exhaust_associations(const struct link *link)
{
	struct link next = link_of_new_tos(link);
	int most, made = 0;

	/* A refusal also clears the table of those that can be forgotten. */
	set_tunable("max_peers", 1);
	expect_no_association(&next);
	most = rdma_associations() + 1;
	set_tunable("max_peers", most);
	for (; try_datagram(&next, NOTE_SIZE, 0, 0) == NOTE_SIZE; next = link_of_new_tos(link))
		CHECK_LE(++made, most);
	CHECK_EQ(errno, ENOSPC);
	CHECK_EQ(rdma_associations(), most);
	CHECK_GE(made, 1);
	return made;
}

PAIR_TEST(associations_of_a_namespace)
{
	struct link link;
	int made;

	need_rdsx_pair();
	link = connected_link();
	made = value_of(pair.a, pair.a ? exhaust_associations(&link) : 0);
	while (pair.b && made--)
		take_note(&link);
	round_trip(&link);
}

/*
 * On an association of its own, which no later test has to wait for. These come
 * last all the same, as they leave an attempt to connect behind.
 */
static struct region doomed_region(void)
{
	struct region region;

	begin();
	need_netem();
	region = new_region(tos_link(value_of(pair.a, unused_tos())), 0, 2 * PAGE);
	publish(&region, BY_GET_MR, 0);
	return region;
}

/* Leaves the socket with all that close() could have to wait for. */
static void lose_the_peer(const struct region *region)
{
	struct region own = new_region(region->link, 0, PAGE);

	CHECK(!try_register(&own, BY_GET_MR, 0, &own.cookie));
	cut_link();
	CHECK(!try_transfer(region, 0, PAGE, WRITE, 0));
	CHECK(!try_transfer(region, PAGE, PAGE, READ, 0));
	CHECK(!try_from_region(region, own.cookie, 0, PAGE, READ));
	send_datagram(&region->link, 4 * PAGE, 0);
	expect_pinned(1, 2);
}

static void check_ended_in_time(double start)
{
	double seconds = seconds_now() - start;

	if (seconds > CLOSE_SECONDS)
		fail("it took %.1f s, expected at most %d", seconds, CLOSE_SECONDS);
	expect_unpinned();
	restore_link();
}

PAIR_TEST(close_with_the_peer_gone)
{
	struct region region = doomed_region();
	double start;

	if (pair.b)
		return;
	lose_the_peer(&region);
	start = seconds_now();
	CHECK(!close(region.link.fd));
	check_ended_in_time(start);
}

PAIR_TEST(kill_with_the_peer_gone)
{
	struct region region = doomed_region();
	double start;
	pid_t child;

	if (pair.b)
		return;
	child = start_child();
	if (!child) {
		lose_the_peer(&region);
		await_kill();
	}
	CHECK(!close(region.link.fd));
	start = seconds_now();
	kill_child(child);
	check_ended_in_time(start);
}

TEST_HARNESS_MAIN
