// SPDX-License-Identifier: GPL-2.0-only
/* The classic RDMA calls. Either side may run mainline's module. */
#include "fixture.h"
#include "region.h"

static void write_and_read(size_t page_offset, size_t length)
{
	struct region region = new_region(connected_link(), page_offset, length);

	publish(&region, BY_MAP, 0);
	CHECK_EQ((region.cookie >> 32) % PAGE, page_offset);
	read_range(&region, 0, length, ORIGINAL, READ);
	write_range(&region, 0, length, WRITTEN, WRITE);
	target_sees(&region, 0, length, WRITTEN);
	release(&region);
	verify(region.data - page_offset, 0, page_offset, BLANK);
	verify(region.data + length, 0, PAGE, BLANK);
}

PAIR_TEST(aligned)
{
	write_and_read(0, 1);
	write_and_read(0, PAGE);
	write_and_read(0, long_length());
}

PAIR_TEST(unaligned)
{
	write_and_read(PAGE - 1, 1);
	write_and_read(PAGE - 1, 2);
	write_and_read(1, PAGE);
	write_and_read(1234, 300001);
}

/* Here the two buffers differ in their alignment too. */
PAIR_TEST(offsets_in_region)
{
	struct region region = new_region(connected_link(), pair.a ? 3001 : 77, 40000);

	publish(&region, BY_MAP, 0);
	write_range(&region, 5001, 20000, WRITTEN, WRITE);
	write_range(&region, 39999, 1, REWRITTEN, WRITE);
	target_sees(&region, 0, 5001, ORIGINAL);
	target_sees(&region, 5001, 20000, WRITTEN);
	target_sees(&region, 25001, 14998, ORIGINAL);
	target_sees(&region, 39999, 1, REWRITTEN);
	read_range(&region, 6000, 9999, WRITTEN, READ);
	release(&region);
}

static void transfer_iovecs(size_t count, __u64 flags)
{
	static struct rds_iovec local[MAX_IOVECS];
	size_t length = spread_iovecs(local, count);
	struct region region = offer(length, BY_MAP, 0);

	run(&region.link, operation(&region, 0, local, count, flags));
	if (flags == WRITE)
		target_sees(&region, 0, length, WRITTEN);
	else if (pair.a)
		verify_iovecs(local, count, ORIGINAL);
	release(&region);
}

PAIR_TEST(write_iovecs)
{
	transfer_iovecs(17, WRITE);
	transfer_iovecs(MAX_IOVECS, WRITE);
}

PAIR_TEST(read_iovecs)
{
	transfer_iovecs(17, READ);
	transfer_iovecs(200, READ);
}

/* Mainline gives the statuses of one batch newest first. */
static void expect_any_success(const struct link *link, bool *seen, size_t count, size_t size)
{
	struct rds_rdma_notify notify = take(link, STATUS).notify;
	size_t index = notify.user_token / size;

	CHECK_EQ(notify.status, RDS_RDMA_SUCCESS);
	CHECK(index < count && !seen[index]);
	seen[index] = true;
}

PAIR_TEST(many_in_flight)
{
	const size_t count = 100, size = 3000;
	struct region region = offer(count * size, BY_MAP, 0);
	bool seen[100] = {};

	if (pair.a) {
		fill(region.data, 0, region.length, WRITTEN);
		for (size_t i = 0; i < count; i++)
			CHECK(!try_transfer(&region, i * size, size, WRITE, 0));
	}
	for (size_t i = 0; i < count; i++) {
		if (pair.b)
			take_note(&region.link);
		else if (pair.rdsx)
			expect_status(&region.link, i * size, RDS_RDMA_SUCCESS);
		else
			expect_any_success(&region.link, seen, count, size);
		target_sees(&region, i * size, size, WRITTEN);
	}
	release(&region);
}

/* The target overwrites the region's end as soon as it has the message. */
PAIR_TEST(fence)
{
	struct region region = offer(long_length(), BY_MAP, 0);

	if (pair.a) {
		CHECK(!try_transfer(&region, 0, region.length, RDS_RDMA_FENCE, 0));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		verify(region.data, 0, region.length, ORIGINAL);
	} else {
		take_note(&region.link);
		target_edits(&region, region.length - PAGE, PAGE);
	}
	meet();
	release(&region);
}

static void use_once(__u64 flags)
{
	long pins = pinned_pages();
	struct region region = offer(5 * PAGE, BY_MAP, RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE);

	if (flags == WRITE)
		write_range(&region, 0, region.length, WRITTEN, flags);
	else
		read_range(&region, 0, region.length, ORIGINAL, flags);
	target_sees(&region, 0, region.length, flags == WRITE ? WRITTEN : ORIGINAL);
	if (pair.rdsx)
		CHECK_LE(pinned_pages(), pins);
	if (pair.b)
		CHECK_ERRNO(try_free(&region, 0), EINVAL);
}

PAIR_TEST(use_once_write)
{
	use_once(WRITE);
}

PAIR_TEST(use_once_read)
{
	use_once(READ);
}

PAIR_TEST(cookie_passed_again)
{
	struct region region = offer(3 * PAGE, BY_MAP, 0);

	target_edits(&region, 0, region.length);
	hand_over(&region);
	read_range(&region, 0, region.length, EDITED, READ);
	release(&region);
	if (pair.b)
		CHECK_ERRNO(try_hand_over(&region), EINVAL);
}

PAIR_TEST(success_is_reported_only_on_request)
{
	struct region region = offer(PAGE, BY_MAP, 0);
	struct rds_iovec local = { (uintptr_t)region.data, 100 };
	struct rds_rdma_args args = operation(&region, 1, &local, 1, WRITE);

	set_option(&region.link, SOL_RDS, RDS_RECVERR, 1);
	args.flags &= ~RDS_RDMA_NOTIFY_ME;
	if (pair.a)
		CHECK(!try_post(&region.link, args, 0));
	else
		take_note(&region.link);
	args.flags |= RDS_RDMA_NOTIFY_ME;
	args.user_token = 0xfedcba9876543210;
	run(&region.link, args);
	round_trip(&region.link);
	release(&region);
}

PAIR_TEST(classic_structures_ignore_unknown_flags)
{
	const __u64 unknown = 1ULL << 40 | 1 << 14;
	struct region region = offer(PAGE, BY_MAP, unknown);

	write_range(&region, 0, PAGE, WRITTEN, WRITE | unknown);
	target_sees(&region, 0, PAGE, WRITTEN);
	if (pair.b)
		CHECK(!try_free(&region, RDS_RDMA_INVALIDATE | unknown));
}

PAIR_TEST(free_mr_cookies)
{
	struct region region = { .link = open_link() };

	CHECK(!try_free(&region, 0));
	region.cookie = 0x12345;
	CHECK_ERRNO(try_free(&region, 0), EINVAL);
}

/* Mainline reports a silent Write only once later traffic is acknowledged. */
PAIR_TEST(silent_write)
{
	struct region region = offer(3 * PAGE, BY_MAP, 0);

	if (pair.a) {
		fill(region.data, 0, region.length, WRITTEN);
		CHECK(!try_transfer(&region, 0, region.length, SILENT_WRITE, 0));
		for (int i = 0; i < 20; i++)
			send_datagram(&region.link, 30, i);
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	} else {
		expect_datagrams(&region.link, 20, 30);
	}
	meet();
	release(&region);
	target_sees(&region, 0, region.length, WRITTEN);
}

PAIR_TEST(immediate_needs_an_rdsx_peer)
{
	struct region region = offer(PAGE, BY_MAP, 0);

	if (pair.a && pair.rdsx && pair.peer_rdsx) {
		CHECK(!try_transfer(&region, 0, PAGE, WRITE | IMMEDIATE, 0));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	} else if (pair.a) {
		CHECK_ERRNO(try_transfer(&region, 0, PAGE, WRITE | IMMEDIATE, 0),
			    pair.rdsx ? EOPNOTSUPP : EINVAL);
	}
	/* This region has not asked for events. */
	round_trip(&region.link);
	release(&region);
}

PAIR_TEST(after_reconnect)
{
	struct link link = connected_link();

	for (int i = 0; i < 2; i++) {
		write_and_read(5, 10000);
		/* Acknowledges the operations, which mainline would report dropped. */
		round_trip(&link);
		break_connection(&link);
	}
}

/* Three pages, of which the middle one is inaccessible. */
static struct region region_with_hole(struct link link)
{
	struct region region = new_region(link, 0, 3 * PAGE);

	CHECK(!mprotect(region.data + PAGE, PAGE, PROT_NONE));
	return region;
}

static void post_bad_counts(const struct region *region)
{
	struct rds_iovec local = { (uintptr_t)region->data, PAGE };
	struct rds_rdma_args args = operation(region, 0, &local, 1, WRITE);

	args.nr_local = 0;
	CHECK_ERRNO(try_post(&region->link, args, 0), EINVAL);
	args.nr_local = MAX_IOVECS + 1;
	CHECK_ERRNO(try_post(&region->link, args, 0), EMSGSIZE);
	args.nr_local = 1ULL << 60;
	CHECK_ERRNO(try_post(&region->link, args, 0), EMSGSIZE);
	args.nr_local = 1;
	args.remote_vec.bytes = (region->link.device.max_transfer_bytes ?: MIB) + 1;
	CHECK_ERRNO(try_post(&region->link, args, 0), EMSGSIZE);
	args.remote_vec.bytes = PAGE - 1;
	CHECK_ERRNO(try_post(&region->link, args, 0), EINVAL);
	args.local_vec_addr = 0;
	CHECK_ERRNO(try_post(&region->link, args, 0), EFAULT);
}

/* Only an rdsx side is given bad arguments: they are not to test mainline. */
PAIR_TEST(bad_operations_pin_nothing)
{
	struct region region = region_with_hole(connected_link());
	uintptr_t start = (uintptr_t)region.data;
	struct rds_iovec local[] = { { start, PAGE }, { start + 1, 2 * PAGE } };
	long pins = pinned_pages();

	if (pair.rdsx) {
		post_bad_counts(&region);
		CHECK_ERRNO(try_post(&region.link, operation(&region, 0, local, 2, WRITE), 0),
			    EFAULT);
		CHECK_ERRNO(try_transfer(&region, 0, 0, WRITE, 0), EINVAL);
		CHECK(!munmap(region.data + PAGE, PAGE));
		CHECK_ERRNO(try_transfer(&region, 0, region.length, READ, 0), EFAULT);
		CHECK(!mprotect(region.data, PAGE, PROT_READ));
		CHECK_ERRNO(try_transfer(&region, 0, PAGE, READ, 0), EFAULT);
		CHECK_EQ(pinned_pages(), pins);
	}
	round_trip(&region.link);
}

static void register_badly(struct link link, enum registration how)
{
	struct region region = region_with_hole(link);
	rds_rdma_cookie_t cookie;

	CHECK_ERRNO(try_register(&region, how, 0, &cookie), EFAULT);
	region.length = PAGE;
	CHECK_ERRNO(try_register(&region, how, 0, (void *)(region.data + PAGE)), EFAULT);
	region.length = 0;
	CHECK_ERRNO(try_register(&region, how, 0, &cookie), EINVAL);
	region.length = (link.device.max_region_bytes ?: link.device.max_region_pages * PAGE) + 1;
	CHECK_ERRNO(try_register(&region, how, 0, &cookie), EMSGSIZE);
	region.length = PAGE;
	region.link.fd = rds_socket();
	CHECK_ERRNO(try_register(&region, how, 0, &cookie), ENOTCONN);
}

PAIR_TEST(bad_registrations_pin_nothing)
{
	struct link link = connected_link();
	long pins = pinned_pages();

	if (pair.rdsx) {
		for (int how = BY_MAP; how <= BY_REGISTER; how++)
			register_badly(link, how);
		CHECK_EQ(pinned_pages(), pins);
		CHECK_EQ(charged_kib(), 0);
	}
	round_trip(&link);
}

PAIR_TEST(failed_sendmsg_releases_its_region)
{
	struct region region = new_region(connected_link(), 0, PAGE);
	struct rds_get_mr_args args = { .vec = { (uintptr_t)region.data, PAGE } };
	long pins = pinned_pages();
	struct message message;

	note_init(&message, &region.link);
	message_add(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	if (pair.rdsx) {
		message.payload.iov_base = NULL;
		CHECK_ERRNO(sendmsg(region.link.fd, &message.header, 0), EFAULT);
		message.payload.iov_base = region.data;
		message_add(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
		CHECK_ERRNO(sendmsg(region.link.fd, &message.header, 0), EINVAL);
		CHECK_EQ(pinned_pages(), pins);
		CHECK_EQ(charged_kib(), 0);
	}
	round_trip(&region.link);
}

/* Last, since a failed Write can wedge a mainline initiator's association. */
PAIR_TEST(freed_key_is_dead_to_any_initiator)
{
	struct region region;

	skip_unless(pair.a ? pair.peer_rdsx : pair.rdsx, "rdsx on the target");
	region = offer(PAGE, BY_MAP, 0);
	write_range(&region, 0, PAGE, WRITTEN, WRITE);
	release(&region);
	if (pair.a) {
		CHECK(!try_transfer(&region, 0, PAGE, WRITE, 0));
		CHECK(take(&region.link, STATUS).notify.status != RDS_RDMA_SUCCESS);
	}
	meet();
}

TEST_HARNESS_MAIN
