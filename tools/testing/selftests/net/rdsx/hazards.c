// SPDX-License-Identifier: GPL-2.0-only
/* Kinds of fault that mainline has had: bad memory, lifetimes, stray bytes. */
#include <sys/mman.h>

#include "child.h"
#include "fixture.h"
#include "pins.h"
#include "region.h"
#include "spec.h"

#define PAGES	4
#define SIZE	(PAGES * PAGE)

static void begin(void)
{
	need_rdsx_pair();
	start_counting_pins();
}

/* No region, but a connection, and nothing unacknowledged. */
static struct region idle_buffer(void)
{
	struct region buffer;

	begin();
	buffer = new_region(connected_link(), 0, SIZE);
	settle(&buffer.link);
	return buffer;
}

static void expect_refusal(const struct link *link, long result, int error)
{
	CHECK_ERRNO(result, error);
	expect_unpinned();
	CHECK_EQ(unacknowledged(link), 0);
	expect_nothing(link);
}

static void *read_only_page(void)
{
	__u8 *page = new_pages(PAGE);

	fill(page, 0, PAGE, BLANK);
	CHECK(!mprotect(page, PAGE, PROT_READ));
	return page;
}

static void send_bad_payload(const struct region *buffer, size_t readable, size_t length)
{
	struct rds_iovec local = { (uintptr_t)buffer->data, SIZE };
	struct rds_rdma_args write = operation(buffer, 0, &local, 1, WRITE);
	const __u8 *payload = (__u8 *)forbidden_page() - readable;
	struct rds_get_mr_args map = { .vec = local };
	const struct link *link = &buffer->link;
	struct message message;

	message_init(&message, link, payload, length);
	expect_refusal(link, sendmsg(link->fd, &message.header, 0), EFAULT);
	message_add(&message, RDS_CMSG_RDMA_ARGS, &write, sizeof(write));
	expect_refusal(link, sendmsg(link->fd, &message.header, 0), EFAULT);
	message_init(&message, link, payload, length);
	message_add(&message, RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	expect_refusal(link, sendmsg(link->fd, &message.header, 0), EFAULT);
}

/* A payload within its message; a hole in a first page, at a second, within it. */
PAIR_TEST(payload_partly_unmapped)
{
	struct region buffer = idle_buffer();

	if (pair.a) {
		send_bad_payload(&buffer, 99, 100);
		send_bad_payload(&buffer, 99, PAGE);
		send_bad_payload(&buffer, PAGE, 2 * PAGE);
		send_bad_payload(&buffer, PAGE - 1, 2 * PAGE - 1);
	}
	round_trip(&buffer.link);
}

static void post_bad_vectors(const struct region *buffer, __u64 flags)
{
	const size_t count = 64;
	struct rds_iovec *end = forbidden_page(), *local = end - count;
	const struct link *link = &buffer->link;
	struct rds_rdma_args args;

	spread_iovecs(local, count);
	args = operation(buffer, 0, local, count, flags);
	args.nr_local++;
	expect_refusal(link, try_post(link, args, 0), EFAULT);

	/* All the others have been pinned by then, and half of the last. */
	end[-1] = (struct rds_iovec){ (uintptr_t)end - 1, 2 };
	args = operation(buffer, 0, local, count, flags);
	expect_refusal(link, try_post(link, args, 0), EFAULT);
}

/* First the list runs into a hole, then the last vector does. */
PAIR_TEST(vectors_partly_unmapped)
{
	struct region buffer = idle_buffer();

	if (pair.a) {
		post_bad_vectors(&buffer, WRITE);
		post_bad_vectors(&buffer, READ);
	}
	round_trip(&buffer.link);
}

/* The refusal comes after the Write's pages are pinned. */
PAIR_TEST(atomic_result_unwritable)
{
	struct region buffer = idle_buffer();
	const struct link *link = &buffer.link;
	void *results[] = { forbidden_page(), (__u8 *)forbidden_page() - 4, read_only_page() };

	for (size_t i = 0; pair.a && i < ARRAY_SIZE(results); i++) {
		struct rds_atomic_args add = atomic_on(&buffer, 0, results[i], 0);

		expect_refusal(link, try_atomic(link, RDS_CMSG_ATOMIC_FADD, &add), EFAULT);
		expect_refusal(link, try_write_and_add(&buffer, buffer.length, &add), EFAULT);
	}
	round_trip(link);
}

PAIR_TEST(cookie_address_unwritable)
{
	struct region buffer = idle_buffer();
	void *cookies[] = { forbidden_page(), (__u8 *)forbidden_page() - 4, read_only_page() };
	struct counters start;

	read_counters(&start);
	for (size_t i = 0; pair.b && i < ARRAY_SIZE(cookies); i++)
		for (int how = BY_MAP; how <= BY_REGISTER; how++)
			expect_refusal(&buffer.link, try_register(&buffer, how, 0, cookies[i]),
				       EFAULT);
	/* No key that nobody knows of has become valid. */
	CHECK_EQ(counted_since(&start, "registrations"), 0);
	round_trip(&buffer.link);
	publish(&buffer, BY_MAP, 0);
	write_range(&buffer, 0, SIZE, WRITTEN, WRITE);
	target_sees(&buffer, 0, SIZE, WRITTEN);
}

/* A device that answers no Read while it waits for its own would deadlock. */
PAIR_TEST(both_sides_read_at_once)
{
	const int silent = 200, fenced = 20, size = long_length() / 256;
	struct region source, region;

	begin();
	source = new_region(connected_link(), 0, (silent + fenced) * size);
	CHECK(!try_register(&source, BY_GET_MR, 0, &source.cookie));
	region = new_region(source.link, 0, source.length);
	region.cookie = swap_value(source.cookie);
	for (int i = 0; i < silent + fenced; i++)
		CHECK(!try_transfer(&region, i * size, size, i < silent ? SILENT_READ : READ,
				    MSG_MORE));
	/* Statuses come first, so all must be there before the first note is read. */
	WAIT_UNTIL(!unacknowledged(&region.link));
	meet();
	for (int i = 0; i < silent + fenced; i++)
		expect_status(&region.link, i * size, RDS_RDMA_SUCCESS);
	for (int i = 0; i < fenced; i++)
		take_note(&region.link);
}

/* The target acknowledges the repeated datagram with the number of what followed it. */
PAIR_TEST(atomic_whose_answer_is_lost)
{
	struct rds_rdma_notify notify;
	struct rds_atomic_args add;
	struct region region;

	begin();
	need_netem();
	region = offer(PAGE, BY_GET_MR, 0);
	need_atomics(&region.link);
	add = atomic_on(&region, 0, (__u64 *)region.data, 0);
	settle(&region.link);
	if (pair.b)
		cut_link();
	meet();
	if (pair.a) {
		send_datagram(&region.link, NOTE_SIZE, WRITTEN);
		CHECK(!try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &add));
	}
	meet();
	if (pair.b) {
		expect_datagram(&region.link, NOTE_SIZE, WRITTEN);
		restore_link();
	} else {
		notify = take(&region.link, STATUS).notify;
		/* A slow host may outlast the transport's retries. */
		if (notify.status == RDS_RDMA_SUCCESS)
			verify(region.data, 0, sizeof(__u64), ORIGINAL);
		else
			CHECK_EQ(notify.status, RDS_RDMA_DROPPED);
	}
	meet();
}

/* One atomic is refused itself. The next is good, but follows a refused Write. */
PAIR_TEST(atomic_flushed_with_an_error)
{
	const size_t word = 64;
	struct rds_atomic_args add;
	struct region live, dead;

	begin();
	live = offer(PAGE, BY_GET_MR, 0);
	need_adapter_atomics(&live.link);
	dead = new_region(live.link, 0, PAGE);
	publish(&dead, BY_GET_MR, 0);
	release(&dead);
	add = atomic_on(&dead, word, (__u64 *)live.data, 0);
	add.fadd.add = 1;
	if (pair.a) {
		CHECK(!try_atomic(&live.link, RDS_CMSG_ATOMIC_FADD, &add));
		expect_status(&live.link, word, RDS_RDMA_REMOTE_ERROR);
		expect_unpinned();
	}
	round_trip(&live.link);
	if (pair.a) {
		add.cookie = live.cookie;
		CHECK_EQ(try_write_and_add(&dead, dead.length, &add), NOTE_SIZE);
		expect_status(&live.link, 0, RDS_RDMA_REMOTE_ERROR);
		expect_status(&live.link, word, RDS_RDMA_DROPPED);
		expect_unpinned();
		verify(live.data, 0, PAGE, BLANK);
	}
	round_trip(&live.link);
	release(&live);
	target_sees(&live, 0, PAGE, ORIGINAL);
	expect_unpinned();
}

/*
 * MADV_FREE makes the pages clean, and MADV_PAGEOUT drops them if they still
 * are. A use-once region's release begins in softirq, where dirtying may not.
 */
static void write_to_clean_pages(__u64 flags)
{
	struct region region = offer(SIZE, BY_GET_MR, flags);

	if (pair.b)
		CHECK(!madvise(region.data, SIZE, MADV_FREE));
	write_range(&region, 0, SIZE, WRITTEN, WRITE);
	if (!(flags & RDS_RDMA_USE_ONCE))
		release(&region);
	expect_unpinned();
	if (pair.b)
		CHECK(!madvise(region.data, SIZE, MADV_PAGEOUT));
	target_sees(&region, 0, SIZE, WRITTEN);
}

PAIR_TEST(release_dirties_the_pages)
{
	begin();
	write_to_clean_pages(0);
	write_to_clean_pages(RDS_RDMA_USE_ONCE);
}

/* The device still reads the first one's pages, and the inbox shares the second's. */
PAIR_TEST(datagram_outlives_its_socket)
{
	const size_t length = 80 * KIB;
	struct link link, from, to;

	need_rdsx_pair();
	link = connected_link();
	if (pair.b) {
		expect_datagram(&link, length, WRITTEN);
		return;
	}
	from = memory_link("127.0.0.1");
	to = memory_link("127.0.0.1");
	from.peer = to.self;
	to.peer = from.self;
	send_datagram(&from, length, ORIGINAL);
	CHECK(!close(from.fd));
	send_datagram(&link, length, WRITTEN);
	CHECK(!close(link.fd));
	/* This takes any page that has been freed too early. */
	fill(new_pages(MIB), 0, MIB, EDITED);
	expect_datagram(&to, length, ORIGINAL);
}

/* The socket is shared. The region keeps its pages, though their process is gone. */
PAIR_TEST(region_outlives_its_process)
{
	struct region region = idle_buffer();
	long pins = pinned_pages();

	if (pair.b) {
		pid_t child = start_child();

		if (!child) {
			CHECK(!try_map(&region, 0, NULL, 0));
			await_kill();
		}
		kill_child(child);
		CHECK_EQ(pinned_pages() - pins, PAGES);
	} else {
		region.cookie = take_note(&region.link).cookie;
	}
	write_range(&region, 0, SIZE, WRITTEN, WRITE);
	read_range(&region, 0, SIZE, WRITTEN, READ);
	target_sees(&region, 0, SIZE, ORIGINAL);
	CHECK(!close(region.link.fd));
	expect_unpinned();
}

/* A message that names a key syncs and spends it only at the owner's port. */
PAIR_TEST(message_to_another_socket_spares_the_region)
{
	struct region region, stranger;
	struct counters start;

	begin();
	region = offer(SIZE, BY_REGISTER, RDSX_REGION_USE_ONCE);
	stranger = region;
	stranger.link = open_link();
	read_counters(&start);
	write_range(&stranger, 0, SIZE, WRITTEN, WRITE);
	if (pair.b) {
		CHECK_EQ(counted_since(&start, "syncs_for_cpu"), 0);
		expect_pinned(PAGES, 0);
	}
	release(&region);
	expect_unpinned();
	target_sees(&region, 0, SIZE, WRITTEN);
}

PAIR_TEST(another_socket_cannot_borrow_the_region)
{
	struct region owner = idle_buffer(), stranger = owner;

	stranger.link = open_link();
	CHECK(!try_register(&owner, BY_GET_MR, 0, &owner.cookie));
	CHECK_ERRNO(try_from_region(&stranger, owner.cookie, 0, SIZE, WRITE), EINVAL);
	CHECK_ERRNO(try_from_region(&stranger, owner.cookie, 0, SIZE, READ), EINVAL);
	expect_pinned(PAGES, 0);
	CHECK(!try_free(&owner, 0));
	expect_unpinned();
	round_trip(&stranger.link);
}

static void check_zero(const void *start, const void *end, const char *what)
{
	for (const __u8 *at = start; at < (const __u8 *)end; at++)
		if (*at)
			fail("unused byte %td of %s is %#x", at - (const __u8 *)start,
			     what, *at);
}

static void check_text(const void *text, size_t size)
{
	const char *end = memchr(text, 0, size);

	CHECK(end);
	check_zero(end, (const char *)text + size, text);
}

/* Every record of a table has a text field at @offset. */
static void check_texts(int name, size_t record_size, size_t offset, size_t size)
{
	int count;
	__u8 *row = read_table(name, record_size, &count);

	CHECK_GE(count, 1);
	for (; count--; row += record_size)
		check_text(row + offset, size);
}

/* Both forms end alike: two bytes of padding, and a count that rdsx has not. */
static void check_rdma_records(int name, size_t record_size, size_t service_level)
{
	int count;
	__u8 *row = read_table(name, record_size, &count);

	CHECK_GE(count, 1);
	for (; count--; row += record_size)
		check_zero(row + service_level + 1, row + record_size, "an RDMA connection");
}

/* The other tables' records are packed, and have no text. */
PAIR_TEST(info_records_have_no_stray_bytes)
{
	struct rds6_info_rdma_connection rdma6;
	struct rds_info_rdma_connection rdma;
	struct rds6_info_connection v6;
	struct rds_info_counter counter;
	struct rds_info_connection v4;

	need_rdsx_pair();
	connected_link();
	check_texts(RDS_INFO_COUNTERS, sizeof(counter), offsetof(typeof(counter), name),
		    sizeof(counter.name));
	check_texts(RDS_INFO_CONNECTIONS, sizeof(v4), offsetof(typeof(v4), transport),
		    sizeof(v4.transport));
	check_texts(RDS6_INFO_CONNECTIONS, sizeof(v6), offsetof(typeof(v6), transport),
		    sizeof(v6.transport));
	check_rdma_records(RDS_INFO_IB_CONNECTIONS, sizeof(rdma), offsetof(typeof(rdma), sl));
	check_rdma_records(RDS6_INFO_IB_CONNECTIONS, sizeof(rdma6), offsetof(typeof(rdma6), sl));
}

PAIR_TEST(notifications_have_no_stray_bytes)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_EVENTS);
	const struct rdsx_device_info *device = &region.link.device;
	struct arrival arrival;

	check_text(device->name, sizeof(device->name));
	check_zero(device->reserved, device + 1, "the device's record");
	if (pair.a) {
		CHECK(!try_transfer(&region, 0, PAGE, WRITE | IMMEDIATE, 0));
		arrival = take(&region.link, STATUS);
		check_zero(&arrival.notify.status + 1, &arrival.notify + 1, "a status");
	} else {
		arrival = take(&region.link, REGION_EVENT);
		check_zero(&arrival.event.flags, &arrival.event + 1, "a region event");
	}
	meet();
	send_datagram(&region.link, NOTE_SIZE, 0);
	arrival = take_note(&region.link);
	check_zero(arrival.from.sin_zero, &arrival.from + 1, "a sender's address");
}

/* Last, as it leaves an attempt to connect behind. */
PAIR_TEST(close_before_the_connection_exists)
{
	struct region region;

	begin();
	region = new_region(stalled_link(), 0, SIZE);
	CHECK(!try_map(&region, 0, &region.cookie, 0));
	CHECK(!try_from_region(&region, region.cookie, 0, SIZE, READ));
	CHECK(!try_transfer(&region, 0, SIZE, WRITE, 0));
	send_datagram(&region.link, SIZE, 0);
	expect_pinned(PAGES, PAGES);
	CHECK(!close(region.link.fd));
	expect_unpinned();
	restore_link();
}

TEST_HARNESS_MAIN
