// SPDX-License-Identifier: GPL-2.0-only
/* The library's snapshots stay whole under a writer that tears a plain buffer. */
#include <librdsx.h>
#include <time.h>

#include "fixture.h"
#include "region.h"

#define READS		20000
#define DISTINCT	1000
/* A value takes two packets, so there is a moment when half of it has come. */
#define VALUE_WORDS	(4608 / sizeof(__u64))
#define VALUE_SIZE	(VALUE_WORDS * sizeof(__u64))

static void make_value(__u64 *words, __u64 number)
{
	for (size_t i = 0; i < VALUE_WORDS; i++)
		words[i] = number;
}

static bool is_whole(const void *value)
{
	return !memcmp(value, (const __u64 *)value + 1, VALUE_SIZE - sizeof(__u64));
}

/* The reader's datagram on @stop tells the writer that it has seen enough. */
static bool must_stop(const struct link *stop)
{
	return poll_link(stop, POLLIN, 0);
}

static void rewrite_plainly(const struct region *region, const struct link *stop)
{
	for (__u64 number = 1; !must_stop(stop); number++) {
		make_value((__u64 *)region->data, number);
		CHECK(!try_transfer(region, 0, VALUE_SIZE, SILENT_WRITE, 0));
		expect_status(&region->link, 0, RDS_RDMA_SUCCESS);
	}
}

static void read_until_torn(const struct region *region)
{
	static __u64 copy[VALUE_WORDS];
	time_t end = time(NULL) + WAIT_SECONDS;

	do {
		if (time(NULL) > end)
			fail("a plain read never tore, so whole snapshots prove nothing");
		CHECK(!try_sync(region, 0, VALUE_SIZE, RDSX_SYNC_FOR_CPU));
		memcpy(copy, region->data, VALUE_SIZE);
	} while (is_whole(copy));
}

static void show_that_plain_reads_tear(void)
{
	struct region region = new_region(connected_link(), 0, VALUE_SIZE);
	struct link stop = open_link();

	make_value((__u64 *)region.data, 0);
	publish(&region, BY_REGISTER, 0);
	if (pair.a) {
		rewrite_plainly(&region, &stop);
	} else {
		read_until_torn(&region);
		send_datagram(&stop, 1, 0);
	}
	meet();
}

static void run_writer(const struct link *link, const struct link *stop)
{
	struct rdsx_writer_config config = {
		.to = link->peer,
		.cookie = swap_value(0),
		.capacity = VALUE_SIZE,
		.timeout_ms = WAIT_SECONDS * 1000,
	};
	static __u64 value[VALUE_WORDS];
	struct rdsx_writer *writer;
	__u64 number = 0;

	CHECK_EQ(rdsx_writer_open(link->fd, &config, &writer), 0);
	while (!must_stop(stop)) {
		make_value(value, ++number);
		CHECK_EQ(rdsx_writer_publish(writer, value, VALUE_SIZE), 0);
	}
	CHECK_EQ(rdsx_writer_flush(writer), 0);
	swap_value(number);
	swap_value(rdsx_writer_sequence(writer));
	rdsx_writer_close(writer);
}

struct newest {
	__u64 sequence;
	__u64 number;
};

/* Returns as rdsx_reader_read(), having checked the value against the last. */
static int read_checked(struct rdsx_reader *reader, struct newest *newest)
{
	struct rdsx_snapshot snapshot;
	int fresh = rdsx_reader_read(reader, &snapshot);
	__u64 number;

	if (fresh == -ENODATA && !newest->sequence)
		return fresh;
	CHECK_GE(fresh, 0);
	CHECK_EQ(snapshot.length, VALUE_SIZE);
	CHECK(is_whole(snapshot.data));
	memcpy(&number, snapshot.data, sizeof(number));
	CHECK_GE(number, newest->number);
	CHECK_GE(snapshot.sequence, newest->sequence);
	CHECK_EQ(number > newest->number, fresh);
	CHECK_EQ(snapshot.sequence > newest->sequence, fresh);
	*newest = (struct newest){ snapshot.sequence, number };
	return fresh;
}

static void run_reader(const struct link *link, const struct link *stop)
{
	struct rdsx_reader *reader;
	struct newest newest = {}, last;
	long distinct = 0;

	CHECK_EQ(rdsx_reader_open(link->fd, VALUE_SIZE, &reader), 0);
	CHECK_EQ(read_checked(reader, &newest), -ENODATA);
	swap_value(rdsx_reader_cookie(reader));
	WAIT_UNTIL(read_checked(reader, &newest) > 0);
	/* However fast reads are, they go on until enough values have passed. */
	for (long reads = 0; reads < READS || distinct < DISTINCT; reads++)
		distinct += read_checked(reader, &newest);
	send_datagram(stop, 1, 0);

	last.number = swap_value(0);
	last.sequence = swap_value(0);
	read_checked(reader, &newest);
	CHECK_EQ(newest.number, last.number);
	CHECK_EQ(newest.sequence, last.sequence);
	expect_nothing(link);
	rdsx_reader_close(reader);
}

PAIR_TEST(snapshots_never_tear)
{
	struct link link, stop;

	need_rdsx_pair();
	skip_unless(sysconf(_SC_NPROCESSORS_ONLN) > 1, "two CPUs on each host");
	show_that_plain_reads_tear();
	link = open_link();
	stop = open_link();
	if (pair.a)
		run_writer(&link, &stop);
	else
		run_reader(&link, &stop);
}

TEST_HARNESS_MAIN
