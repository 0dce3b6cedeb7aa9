// SPDX-License-Identifier: GPL-2.0-only
/* The work that datagrams cost, as the counters show it, and the tunables. */
#include <dirent.h>

#include "fixture.h"
#include "region.h"

#define BATCH 64

/* A new connection made with this setting, on which nothing is under way. */
static struct link link_with(const char *name, long value)
{
	struct link link;

	need_rdsx_pair();
	set_tunable(name, value);
	link = connected_link();
	break_connection(&link);
	settle(&link);
	return link;
}

/* Sends from a to b; counters taken since @start cover exactly this. */
static void measure(const struct link *link, struct counters *start, int count,
		    size_t length)
{
	start_counting(start);
	for (; count > 0; count -= BATCH) {
		if (pair.a)
			send_batch(link, count < BATCH ? count : BATCH, length);
		else
			expect_datagrams(link, count < BATCH ? count : BATCH, length);
	}
	settle(link);
}

/* Credits and iWARP's confirming Reads. */
static long overhead(const struct counters *start)
{
	return counted_since(start, "control_frames") +
	       counted_since(start, "confirm_requests");
}

static long data_requests(const struct counters *start)
{
	return counted_since(start, "send_requests") - overhead(start);
}

PAIR_TEST(small_frames_go_inline)
{
	struct link link = link_with("packing", 0);
	struct counters start;

	measure(&link, &start, 16, 32);
	if (pair.a)
		CHECK_GE(counted_since(&start, "send_inline"), 16);
	measure(&link, &start, 16, 209);
	if (pair.a)
		CHECK_LE(counted_since(&start, "send_inline"), overhead(&start));
}

PAIR_TEST(inline_can_be_turned_off)
{
	struct link link = link_with("inline_bytes", 0);
	struct counters start;

	measure(&link, &start, 1, 8);
	CHECK_EQ(counted_since(&start, "send_inline"), 0);
}

PAIR_TEST(one_doorbell_per_sendmmsg)
{
	struct link link = link_with("packing", 0);
	struct counters start;

	/* A cold first call might outlast the time that a doorbell can wait. */
	measure(&link, &start, 12, 64);
	measure(&link, &start, 12, 64);
	if (pair.b)
		return;
	CHECK_EQ(data_requests(&start), 12);
	CHECK_GE(counted_since(&start, "send_doorbells"), 1);
	CHECK_LE(counted_since(&start, "send_doorbells"),
		 1 + counted_since(&start, "control_frames"));
}

PAIR_TEST(few_requests_are_signalled)
{
	struct link link = link_with("packing", 0);
	struct counters start;

	measure(&link, &start, 512, 64);
	if (pair.b)
		return;
	CHECK_EQ(data_requests(&start), 512);
	CHECK_GE(counted_since(&start, "send_signalled"), 1);
	CHECK_LE(counted_since(&start, "send_signalled"), 512 / 8);
	CHECK_LE(counted_since(&start, "send_completions"), 512 / 8);
}

PAIR_TEST(receive_queue_refills_in_batches)
{
	struct link link = link_with("packing", 0);
	struct counters start;

	measure(&link, &start, 1024, 64);
	if (pair.a)
		return;
	CHECK_GE(counted_since(&start, "recv_completions"), 1024);
	CHECK_GE(counted_since(&start, "recv_requests"), 512);
	CHECK_LE(counted_since(&start, "recv_doorbells"), 1024 / 4);
}

PAIR_TEST(receive_queue_is_shared)
{
	struct link link = link_with("shared_recv", 1), one, other;
	struct counters start;

	skip_unless(!is_iwarp(&link), "a shared receive queue, which iWARP does not use");
	CHECK(!strcmp(association().recv, "shared"));
	/* A further peer brings no buffers of its own. */
	read_counters(&start);
	loopback_links(&one, &other);
	send_datagram(&one, 10, 0);
	expect_datagram(&other, 10, 0);
	CHECK_EQ(counted_since(&start, "recv_pools_created"), 0);
}

/* Several times as many frames as the queue has buffers. */
PAIR_TEST(own_receive_queue)
{
	struct link link = link_with("shared_recv", 0);
	struct counters start;

	CHECK(!strcmp(association().recv, "own"));
	measure(&link, &start, 4 * tunable("recv_depth"), 1100);
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
}

PAIR_TEST(backlog_is_packed)
{
	struct link link = link_with("packing", 1);
	struct counters start;

	measure(&link, &start, 1024, 64);
	if (pair.a) {
		CHECK_EQ(counted_since(&start, "datagrams_sent"), 1024);
		CHECK_GE(counted_since(&start, "datagrams_packed"), 512);
		CHECK_GE(counted_since(&start, "packed_frames"), 1);
		CHECK_LE(data_requests(&start), 512);
	}
	measure(&link, &start, 32, 1025);
	CHECK_EQ(counted_since(&start, "datagrams_packed"), 0);
}

/* The outage keeps the Read from completing. */
PAIR_TEST(datagram_does_not_wait_for_another_sockets_read)
{
	struct region region = new_region(link_with("packing", 1), 0, PAGE);
	struct link other = open_link();
	struct counters start;

	need_netem();
	publish(&region, BY_REGISTER, 0);
	if (pair.a) {
		cut_link();
		read_counters(&start);
		CHECK(!try_transfer(&region, 0, PAGE, SILENT_READ, 0));
		send_datagram(&other, 64, 0);
		CHECK_EQ(counted_since(&start, "datagrams_sent"), 1);
		restore_link();
		take(&region.link, STATUS);
	} else {
		expect_datagram(&other, 64, 0);
	}
	round_trip(&region.link);
}

static void count_frames(int frame_kib)
{
	struct link link = link_with("frame_kib", frame_kib);
	struct counters start;

	measure(&link, &start, 1, 64 * KIB);
	/* Buffers that are not shared are smaller. */
	if (is_iwarp(&link) && frame_kib > 16)
		frame_kib = 16;
	if (pair.a)
		CHECK_EQ(data_requests(&start), 64 / frame_kib);
}

PAIR_TEST(large_frames)
{
	count_frames(32);
}

PAIR_TEST(small_frames)
{
	count_frames(4);
}

static void expect_rejected(const char *name, const char *text)
{
	long old = tunable(name);

	if (!try_tunable(name, text))
		fail("%s accepted %s", name, text);
	CHECK(errno == EINVAL || errno == ERANGE);
	CHECK_EQ(tunable(name), old);
}

PAIR_TEST(tunables_reject_nonsense)
{
	struct dirent *entry;
	int seen = 0;
	DIR *folder;

	need_rdsx_pair();
	folder = opendir(TUNABLES_DIR);
	CHECK(folder);
	while ((entry = readdir(folder))) {
		if (entry->d_name[0] == '.')
			continue;
		expect_rejected(entry->d_name, "4294967295");
		expect_rejected(entry->d_name, "-1");
		expect_rejected(entry->d_name, "many");
		seen++;
	}
	closedir(folder);
	CHECK_GE(seen, 1);
}

PAIR_TEST(tunables_have_exact_bounds)
{
	need_rdsx_pair();
	CHECK_ERRNO(try_tunable("send_depth", "95"), EINVAL);
	CHECK_ERRNO(try_tunable("send_depth", "4097"), EINVAL);
	CHECK_ERRNO(try_tunable("packing", "2"), EINVAL);
	set_tunable("send_depth", 4096);
	CHECK_EQ(tunable("send_depth"), 4096);
	set_tunable("send_depth", 96);
	CHECK_EQ(tunable("send_depth"), 96);
}

TEST_HARNESS_MAIN
