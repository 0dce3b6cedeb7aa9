// SPDX-License-Identifier: GPL-2.0-only
/* Reads and Writes that are too long to be pinned at once. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "child.h"
#include "fixture.h"
#include "large_region.h"
#include "spec.h"

PAIR_TEST(one_operation_moves_16_mib)
{
	struct region region = offer_filled(LONG + 2 * PAGE, MIXED, 0);

	read_range(&region, LONG, 2 * PAGE, ORIGINAL, READ);
	read_range(&region, 77, LONG, ORIGINAL, READ);
	write_range(&region, PAGE + 1, LONG, WRITTEN, WRITE);
	target_sees(&region, 0, PAGE + 1, ORIGINAL);
	target_sees(&region, PAGE + 1, LONG, WRITTEN);
	target_sees(&region, PAGE + 1 + LONG, PAGE - 1, ORIGINAL);
	read_range(&region, PAGE + 1, LONG, WRITTEN, READ);
	expect_nothing(&region.link);
}

/* The first are huge pages, so a segment ends neither where a window nor a stretch does. */
PAIR_TEST(long_transfer_has_many_vectors)
{
	struct region region = offer_filled(MEDIUM, SMALL, 0);
	size_t total = 5 * MIB + 11;
	struct rds_iovec local[MAX_IOVECS];

	local[0] = (struct rds_iovec){ (uintptr_t)new_memory(6 * MIB, HUGE) + 5, total };
	total += spread_iovecs(local + 1, MAX_IOVECS - 1);
	run(&region.link, operation(&region, 0, local, MAX_IOVECS, READ));
	if (pair.a)
		verify_iovecs(local, MAX_IOVECS, ORIGINAL);
	run(&region.link, operation(&region, 6 * MIB + 1, local, MAX_IOVECS, WRITE));
	if (pair.b)
		verify(region.data + 6 * MIB + 1, 0, total, ORIGINAL);
}

static long most_pinned_until_status(const struct link *link)
{
	long most = 0;

	while (!poll_link(link, POLLIN, 20)) {
		long pins = pinned_pages();

		most = pins > most ? pins : most;
	}
	return most;
}

/* The whole region, in one operation that names the same local buffer again and again. */
static void transfer_repeatedly(const struct region *region, __u64 flags)
{
	struct rds_iovec local[GIB / LONG];
	size_t count = region->length / LONG;
	long pins = pinned_pages(), most;

	if (pair.b) {
		set_timeouts(region->link.fd, TEST_SECONDS * 1000);
		take_note(&region->link);
		return;
	}
	for (size_t i = 0; i < count; i++)
		local[i] = (struct rds_iovec){ (uintptr_t)region->data, LONG };
	CHECK(!try_post(&region->link, operation(region, 0, local, count, flags), 0));
	most = most_pinned_until_status(&region->link) - pins;
	CHECK_GE(most * PAGE, MIB);
	CHECK_LE(most * PAGE, 10 * MIB);
	expect_status(&region->link, 0, RDS_RDMA_SUCCESS);
	CHECK_EQ(pinned_pages(), pins);
}

static void write_repeatedly(size_t length)
{
	struct region region = offer_blank(length, HUGE, 0);

	if (pair.a)
		fill(region.data, 0, LONG, WRITTEN);
	transfer_repeatedly(&region, WRITE);
	for (size_t at = 0; pair.b && at < length; at += MIB)
		verify(region.data + at + MIB - PAGE, (at + MIB - PAGE) % LONG, PAGE, WRITTEN);
}

PAIR_TEST(little_is_pinned_at_once)
{
	write_repeatedly(4 * LONG);
}

PAIR_TEST(longest_write)
{
	write_repeatedly(GIB);
}

PAIR_TEST(longest_read)
{
	struct region region = blank_region(GIB, HUGE);

	if (pair.b)
		fill(region.data + GIB - LONG, 0, LONG, ORIGINAL);
	publish(&region, BY_REGISTER, 0);
	transfer_repeatedly(&region, READ);
	if (pair.a)
		verify(region.data, 0, LONG, ORIGINAL);
}

PAIR_TEST(others_take_turns_beside_a_long_write)
{
	struct region region = offer_blank(4 * LONG, HUGE, 0);
	struct link other = region.link;

	if (pair.a) {
		other = bound_link(pair.local);
		other.peer = region.link.peer;
	}
	write_range(&region, 0, 16, WRITTEN, WRITE);
	if (pair.a) {
		CHECK(!try_transfer(&region, 0, region.length, WRITE, 0));
		send_datagram(&other, 100, WRITTEN);
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	} else {
		CHECK_EQ(take(&region.link, DATAGRAM).length, 100);
		take_note(&region.link);
	}
}

PAIR_TEST(hole_ends_a_long_transfer_and_nothing_else)
{
	struct region region = offer_filled(MEDIUM, SMALL, 0);
	long pins = pinned_pages();
	struct counters start;

	start_counting(&start);
	if (pair.a) {
		CHECK(!mprotect(region.data - LEAD + 10 * MIB, PAGE, PROT_NONE));
		CHECK(!try_transfer(&region, 0, MEDIUM, READ, 0));
		expect_status(&region.link, 0, RDS_RDMA_OTHER_ERROR);
		CHECK(!try_transfer(&region, 0, MEDIUM, WRITE, 0));
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
		CHECK_ERRNO(try_transfer(&region, 10 * MIB, 2 * MIB, WRITE, 0), EFAULT);
	}
	round_trip(&region.link);
	expect_no_break(&start);
	CHECK_EQ(pinned_pages(), pins);
}

/* The target hears nothing of it, so it must not matter to what that stores afterwards. */
PAIR_TEST(half_a_write_undoes_no_later_store)
{
	struct region region = offer_filled(4 * MIB, SMALL, 0);

	if (pair.a) {
		fill(region.data, 0, 2 * MIB, WRITTEN);
		CHECK(!mprotect(region.data - LEAD + 3 * MIB, PAGE, PROT_NONE));
		CHECK(!try_transfer(&region, 0, region.length, WRITE, 0));
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
	}
	meet();
	if (pair.b)
		fill(region.data, 0, region.length, ORIGINAL);
	hand_over(&region);
	read_range(&region, 0, 2 * MIB, ORIGINAL, READ);
}

/* Nobody answers the faults of its pages from 2 MiB on. No datagram may follow half a Write. */
PAIR_TEST(close_does_not_wait_for_a_page_fault)
{
	struct region region = offer_blank(4 * MIB, SMALL, 0), own = region;
	struct uffdio_register stuck = {
		.range = { (uintptr_t)region.data - LEAD + 2 * MIB, 2 * MIB },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct pollfd fault = { syscall(SYS_userfaultfd, O_NONBLOCK), POLLIN, 0 };
	struct counters start;

	skip_unless(fault.fd >= 0, "userfaultfd");
	start_counting(&start);
	if (pair.a) {
		own.link = bound_link(pair.local);
		own.link.peer = region.link.peer;
		CHECK(!ioctl(fault.fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
		CHECK(!ioctl(fault.fd, UFFDIO_REGISTER, &stuck));
		CHECK(!try_transfer(&own, 0, own.length, WRITE, 0));
		send_datagram(&own.link, 100, WRITTEN);
		CHECK_EQ(poll(&fault, 1, WAIT_SECONDS * 1000), 1);
	}
	round_trip(&region.link);
	CHECK(pair.b || !close(own.link.fd));
	round_trip(&region.link);
	expect_no_break(&start);
}

/* On a link that would take longer for all of it than any test waits. */
static struct region offer_slowly(void)
{
	struct region region = offer_blank(8 * LONG, HUGE, 0);

	need_netem();
	if (pair.a)
		impair_link("rate 25mbit");
	write_range(&region, 0, 16, WRITTEN, WRITE);
	return region;
}

PAIR_TEST(cancel_stops_a_long_write)
{
	struct region region = offer_slowly();
	long pins = pinned_pages();

	if (pair.a) {
		CHECK(!try_transfer(&region, 0, region.length, WRITE, 0));
		cancel_sent(&region.link);
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
		WAIT_UNTIL(pinned_pages() == pins);
	}
	round_trip(&region.link);
}

/* A refused datagram takes the Write back, and it then waits for its congested port. */
PAIR_TEST(half_a_write_that_is_taken_back_undoes_no_store)
{
	struct region region = offer_slowly();
	struct link other = region.link, ballast;
	struct counters start;

	start_counting(&start);
	if (pair.a) {
		other = bound_link(pair.local);
		other.peer = region.link.peer;
		fill(region.data, 0, PAGE, WRITTEN);
		CHECK(!try_transfer(&region, 0, region.length, WRITE, 0));
		WAIT_UNTIL(counted_since(&start, "write_requests"));
	}
	meet();
	if (pair.b) {
		cut_link();
		ballast = overfill(&region.link);
	}
	meet();
	if (pair.a)
		send_datagram(&other, 100, WRITTEN);
	meet();
	if (pair.a) {
		WAIT_UNTIL(counted_since(&start, "refusals_received"));
		cancel_sent(&region.link);
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
	} else {
		restore_link();
	}
	meet();
	if (pair.b) {
		read_ballast(region.link, &ballast);
		CHECK_EQ(take(&region.link, DATAGRAM).length, 100);
		fill(region.data, 0, PAGE, ORIGINAL);
	}
	hand_over(&region);
	read_range(&region, 0, PAGE, ORIGINAL, READ);
}

static void kill_a_long_write(bool as_region)
{
	struct region region = offer_slowly(), own = region;
	rds_rdma_cookie_t local = 0;
	long pins = pinned_pages();
	pid_t child;

	if (pair.a) {
		child = start_child();
		if (!child) {
			own.link = bound_link(pair.local);
			own.link.peer = region.link.peer;
			CHECK(!as_region || !try_register(&own, BY_GET_MR, 0, &local));
			CHECK(as_region ? !try_from_region(&own, local, 0, own.length, WRITE) :
					  !try_transfer(&own, 0, own.length, WRITE, 0));
			await_kill();
		}
		kill_child(child);
		WAIT_UNTIL(pinned_pages() == pins);
	}
	round_trip(&region.link);
}

/* Its message would come before that of the round trip. */
PAIR_TEST(long_write_ends_with_its_process)
{
	kill_a_long_write(false);
}

PAIR_TEST(so_does_one_from_a_region)
{
	kill_a_long_write(true);
}

PAIR_TEST(long_read_goes_on_after_a_break)
{
	struct region region = offer_filled(2 * LONG, MIXED, 0);
	struct counters start;

	need_netem();
	if (pair.b)
		impair_link("rate 100mbit");
	start_counting(&start);
	if (pair.a) {
		CHECK(!try_transfer(&region, 0, region.length, SILENT_READ, 0));
		WAIT_UNTIL(counted_since(&start, "read_requests") >= 64 ||
			   counted_since(&start, "reads_registered") >= 10);
		reset_connection();
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		verify(region.data, 0, region.length, ORIGINAL);
		CHECK_GE(counted_since(&start, "operations_repeated"), 1);
	}
	round_trip(&region.link);
}

/* Such a region has one key on rxe, which the last release's has too. */
PAIR_TEST(long_transfer_needs_no_chart)
{
	struct region region = rdsx_offer(2 * MIB, 0);

	read_range(&region, 0, 2 * MIB, ORIGINAL, READ);
	write_range(&region, 0, 2 * MIB, WRITTEN, WRITE);
	target_sees(&region, 0, 2 * MIB, WRITTEN);
}

PAIR_TEST(long_write_past_a_small_region_changes_nothing)
{
	struct region region = rdsx_offer(2 * MIB, 0);

	expect_denied(&region, 0, 2 * MIB + 1, WRITE);
	release(&region);
	target_sees(&region, 0, 2 * MIB, ORIGINAL);
}

TEST_HARNESS_MAIN
