// SPDX-License-Identifier: GPL-2.0-only
/* Regions that one key cannot cover. */
#include <sys/mman.h>

#include "child.h"
#include "fixture.h"
#include "large_region.h"
#include "pins.h"
#include "spec.h"

/* A probe has so many bytes, half of them on each side of a boundary. */
#define PROBE		64

/*
 * Moves *@at on from 0, or from the last probe, to the next. Windows end where a key is
 * full, or where the size of the pages changes.
 */
static bool next_probe(const struct region *region, size_t *at)
{
	size_t window = region->link.device.max_region_pages * PAGE, from = LEAD + *at + PROBE;
	size_t full = from - from % window + window, huge = from - from % HUGE_PAGE + HUGE_PAGE;

	*at = (full < huge ? full : huge) - LEAD - PROBE / 2;
	return *at + PROBE <= region->length;
}

static void probe_boundaries(const struct region *region, __u64 flags)
{
	__u8 *bytes = new_pages(region->length / (64 * KIB) * PROBE), *next = bytes;

	for (size_t at = 0; next_probe(region, &at);) {
		struct rds_iovec local = { (uintptr_t)next, PROBE };

		fill(next, at, PROBE, flags & WRITE ? WRITTEN : BLANK);
		CHECK(!try_post(&region->link, operation(region, at, &local, 1, flags), 0));
		next += PROBE;
	}
	for (size_t at = 0; next_probe(region, &at);) {
		expect_status(&region->link, at, RDS_RDMA_SUCCESS);
		verify(bytes, at, PROBE, WRITTEN);
		bytes += PROBE;
	}
}

static void cross_every_boundary(enum pages pages)
{
	size_t length = flag_from("RDSX_BOUNCE") ? 192 * MIB : 512 * MIB, last = length - 1;
	struct region region;

	start_counting_pins();
	region = offer_blank(length, pages, 0);
	if (pair.a) {
		probe_boundaries(&region, SILENT_WRITE);
		probe_boundaries(&region, SILENT_READ);
	}
	write_range(&region, last - PROBE / 2 + 1, PROBE / 2, WRITTEN, WRITE);
	write_range(&region, last, 1, WRITTEN, WRITE);
	read_range(&region, last, 1, WRITTEN, READ);
	if (pair.b) {
		for (size_t at = 0; next_probe(&region, &at);) {
			verify(region.data + at, at, PROBE, WRITTEN);
			CHECK(!region.data[at - 1] && !region.data[at + PROBE]);
		}
		expect_pinned(length / PAGE + 1, 0);
	}

	expect_denied(&region, last - 15, 17, WRITE);
	expect_denied(&region, length, 1, WRITE);
	expect_denied(&region, length - LONG, LONG + 1, WRITE);
	expect_denied(&region, last, 2, READ);
	expect_denied(&region, -8, 16, WRITE);
	release(&region);
	target_sees(&region, last - 15, 16, WRITTEN);
	CHECK(pair.a || (!region.data[length] && !region.data[length - LONG]));
	expect_unpinned();
}

PAIR_TEST(small_pages_across_every_boundary)
{
	cross_every_boundary(SMALL);
}

PAIR_TEST(huge_pages_across_every_boundary)
{
	cross_every_boundary(HUGE);
}

PAIR_TEST(large_region_is_the_local_side)
{
	struct region region = offer_filled(MEDIUM, HUGE, 0), local = region;

	if (pair.a) {
		local.data = new_memory(MEDIUM + PAGE, MIXED) + 3000;
		CHECK(!try_register(&local, BY_GET_MR, 0, &local.cookie));
		CHECK(!try_from_region(&region, local.cookie, 9, MEDIUM - 9, READ));
		expect_status(&region.link, 9, RDS_RDMA_SUCCESS);
		verify(local.data + 9, 9, MEDIUM - 9, ORIGINAL);
		fill(local.data, 0, MEDIUM, WRITTEN);
		CHECK(!try_from_region(&region, local.cookie, 0, MEDIUM, WRITE));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		CHECK(!try_free(&local, 0));
	} else {
		take_note(&region.link);
		take_note(&region.link);
	}
	target_sees(&region, 0, MEDIUM, WRITTEN);
}

/* Side a still has the keys, so it is side b's device that has to refuse. */
PAIR_TEST(release_kills_every_key)
{
	const size_t offsets[] = { 0, MEDIUM / 2, MEDIUM - 16 };

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		struct region region = offer_filled(MEDIUM, MIXED, 0);
		struct counters start;

		write_range(&region, offsets[i], 16, WRITTEN, SILENT_WRITE);
		release(&region);
		target_sees(&region, offsets[i], 16, WRITTEN);
		start_counting(&start);
		if (pair.a) {
			fill(region.data + offsets[i], offsets[i], 16, REWRITTEN);
			CHECK(!try_transfer(&region, offsets[i], 16, SILENT_WRITE, 0));
			expect_access_error(&region.link);
			CHECK_EQ(counted_since(&start, "write_requests"), 1);
		}
		round_trip(&region.link);
		target_sees(&region, offsets[i], 16, WRITTEN);
		expect_denied(&region, offsets[i], 16, SILENT_READ);
	}
}

PAIR_TEST(idle_windows_leave_room_for_small_keys)
{
	struct region small[64], large = offer_blank(512 * MIB, SMALL, 0);
	struct counters start;

	skip_unless(!has_quirk(large.link.device.name, "lazy_invalidation"),
		    "a device whose MRs are recycled");
	release(&large);
	for (size_t i = 0; i < ARRAY_SIZE(small); i++) {
		small[i] = new_region(large.link, 0, 20 * PAGE);
		publish(&small[i], BY_GET_MR, 0);
	}
	start_counting(&start);
	for (size_t i = 0; i < ARRAY_SIZE(small); i++)
		release(&small[i]);
	/* An MR is also given up when its key has come round. */
	CHECK_LE(counted_since(&start, "deregistrations"), 4);
}

/* Each of these would lie within the region, if its offset were only held against that. */
PAIR_TEST(whole_cookie_is_checked)
{
	struct region region = offer_filled(MEDIUM, SMALL, 0), wrong = region;

	read_range(&region, 0, PAGE, ORIGINAL, READ);
	for (size_t by = 8; by < MEDIUM; by *= 16) {
		wrong.cookie = region.cookie + ((__u64)by << 32);
		expect_denied(&wrong, 0, 16, WRITE);
		if (pair.b)
			CHECK_ERRNO(try_free(&wrong, 0), EINVAL);
	}
	release(&region);
	target_sees(&region, 0, MEDIUM, ORIGINAL);
}

/* Their answers come to lie everywhere in the target's ring of frames. */
PAIR_TEST(many_lookups_break_nothing)
{
	struct region region = offer_filled(3 * MIB, SMALL, 0);
	struct rds_iovec local = { (uintptr_t)region.data, 1 };
	struct rds_rdma_args beyond = operation(&region, region.length, &local, 1, SILENT_READ);
	struct counters start;

	start_counting(&start);
	for (int i = 0; i < 300 && pair.a; i++) {
		CHECK(!try_post(&region.link, beyond, 0));
		expect_status(&region.link, region.length, RDS_RDMA_REMOTE_ERROR);
	}
	read_range(&region, 0, PAGE, ORIGINAL, READ);
	read_range(&region, 2 * MIB, PAGE, ORIGINAL, READ);
	CHECK_EQ(counted_since(&start, pair.a ? "lookups_sent" : "lookups_served"), 301);
	expect_no_break(&start);
}

PAIR_TEST(rights_are_checked)
{
	struct region readable = offer_filled(3 * MIB, SMALL, RDSX_REGION_READ_ONLY);
	struct region writable = offer_filled(3 * MIB, SMALL, RDSX_REGION_WRITE_ONLY);

	expect_denied(&readable, 2 * MIB, MIB, WRITE);
	read_range(&readable, 2 * MIB, MIB, ORIGINAL, READ);
	expect_denied(&writable, 2 * MIB, MIB, READ);
	write_range(&writable, 2 * MIB, MIB, WRITTEN, WRITE);
	target_sees(&writable, 2 * MIB, MIB, WRITTEN);
}

PAIR_TEST(message_uses_it_up)
{
	struct region region = blank_region(MEDIUM, MIXED);

	start_counting_pins();
	publish(&region, BY_MAP, RDS_RDMA_USE_ONCE);
	write_range(&region, MEDIUM - 3 * MIB, 3 * MIB, WRITTEN, WRITE);
	target_sees(&region, MEDIUM - 3 * MIB, 3 * MIB, WRITTEN);
	expect_unpinned();
	expect_refused(&region, MEDIUM - 16, 16, SILENT_WRITE);
}

static void expect_range(const struct region *region, size_t offset, size_t length)
{
	struct rdsx_region_event event;

	if (pair.b) {
		event = take(&region->link, REGION_EVENT).event;
		CHECK_EQ(event.cookie, region->cookie);
		CHECK_EQ(event.flags, RDSX_EVENT_RANGE);
		CHECK_EQ(event.offset, offset);
		CHECK_EQ(event.length, length);
	}
	target_sees(region, offset, length, WRITTEN);
}

/* On return side b has the event of every Write so far. */
static void await_events(void)
{
	struct link link = open_link();

	round_trip(&link);
	CHECK(!close(link.fd));
}

PAIR_TEST(events_tell_the_range)
{
	const size_t lengths[] = { 8 * PAGE, MEDIUM };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct region region = offer_blank(lengths[i], SMALL, RDSX_REGION_EVENT_RANGES);
		size_t end = region.length - 300;

		write_range(&region, end, 300, WRITTEN, WRITE | IMMEDIATE);
		write_range(&region, 10, 20, WRITTEN, WRITE | IMMEDIATE);
		write_range(&region, 30, PAGE, WRITTEN, WRITE | IMMEDIATE);
		await_events();
		expect_range(&region, end, 300);
		expect_range(&region, 10, 20 + PAGE);
		expect_nothing(&region.link);
	}
}

PAIR_TEST(ranges_merge_but_miss_nothing)
{
	struct region region = offer_blank(MEDIUM, SMALL, RDSX_REGION_EVENT_RANGES);
	bool told[100] = {};

	for (size_t i = 0; i < ARRAY_SIZE(told); i++)
		write_range(&region, i * 37 % 100 * 100 * KIB, 8, WRITTEN, WRITE | IMMEDIATE);
	await_events();
	for (int count = 0; pair.b && poll_link(&region.link, POLLIN, 0); count++) {
		struct rdsx_region_event event = take(&region.link, REGION_EVENT).event;

		CHECK_LE(count, 31);
		for (size_t i = 0, at = 0; i < ARRAY_SIZE(told); i++, at += 100 * KIB)
			told[i] |= at >= event.offset && at + 8 <= event.offset + event.length;
	}
	for (size_t i = 0; pair.b && i < ARRAY_SIZE(told); i++) {
		CHECK(told[i]);
		target_sees(&region, i * 100 * KIB, 8, WRITTEN);
	}
}

PAIR_TEST(event_without_a_range_covers_it_all)
{
	struct region region = offer_blank(MEDIUM, SMALL, RDSX_REGION_EVENTS);

	write_range(&region, MEDIUM / 2, 100, WRITTEN, SILENT_WRITE);
	write_range(&region, MEDIUM - 100, 100, WRITTEN, WRITE | IMMEDIATE);
	expect_event(&region);
	target_sees(&region, MEDIUM / 2, 100, WRITTEN);
	target_sees(&region, MEDIUM - 100, 100, WRITTEN);
}

PAIR_TEST(sync_costs_what_was_touched)
{
	struct region region = offer_blank(MEDIUM, HUGE, RDSX_REGION_EVENT_RANGES);
	const size_t at = 4 * HUGE_PAGE - LEAD - 500;
	struct counters start;

	read_counters(&start);
	write_range(&region, at, 1000, REWRITTEN, WRITE);
	target_sees(&region, at, 1000, REWRITTEN);
	target_edits(&region, at, 1000);
	sync_range(&region, at, 1000, RDSX_SYNC_FOR_DEVICE);
	read_range(&region, at, 1000, EDITED, READ);
	write_range(&region, at, 1000, WRITTEN, WRITE | IMMEDIATE);
	expect_range(&region, at, 1000);
	CHECK_EQ(counted_since(&start, "bytes_synced"),
		 pair.b && flag_from("RDSX_BOUNCE") ? 3000 : 0);
}

PAIR_TEST(failure_half_way_leaves_nothing_pinned)
{
	struct region region = blank_region(MEDIUM, MIXED);

	start_counting_pins();
	CHECK_ERRNO(try_register(&region, BY_GET_MR, 0, (void *)PAGE), EFAULT);
	expect_unpinned();
	CHECK(!munmap(region.data - LEAD + MEDIUM - HUGE_PAGE, PAGE));
	CHECK_ERRNO(try_register(&region, BY_GET_MR, 0, &region.cookie), EFAULT);
	expect_unpinned();
	if (flag_from("RDSX_BOUNCE")) {
		struct region excess = { region.link, new_memory(288 * MIB, HUGE), 288 * MIB, 0 };

		CHECK_ERRNO(try_register(&excess, BY_GET_MR, 0, &excess.cookie), EBUSY);
		expect_unpinned();
	}
	region.length = 8 * MIB;
	limit_locked_memory(8 * MIB);
	CHECK_ERRNO(try_register(&region, BY_GET_MR, 0, &region.cookie), ENOMEM);
	expect_unpinned();
	region.length -= LEAD;
	CHECK(!try_register(&region, BY_GET_MR, 0, &region.cookie));
}

/* The same pages again and again, but for the last LONG bytes. */
static __u8 *new_aliases(size_t length)
{
	__u8 *data = new_memory(length, SMALL);
	int fd = memfd_create("aliases", 0);

	CHECK(fd >= 0 && !ftruncate(fd, LONG));
	for (size_t at = 0; at < length - LONG; at += LONG)
		CHECK(mmap(data + at, LONG, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			   fd, 0) != MAP_FAILED);
	return data;
}

static struct region region_beyond_4_gib(void)
{
	need_rdsx_pair();
	return (struct region){ connected_link(), new_aliases(4 * GIB + LONG), 4 * GIB + LONG, 0 };
}

PAIR_TEST(registering_can_be_killed)
{
	struct region region = region_beyond_4_gib();
	long pins = pinned_pages();
	struct counters start;
	pid_t child;

	if (pair.a)
		return;
	read_counters(&start);
	child = start_child();
	if (!child) {
		report_ready();
		try_register(&region, BY_GET_MR, 0, &region.cookie);
		_exit(1);
	}
	WAIT_UNTIL(pinned_pages() > pins);
	kill_child(child);
	CHECK_EQ(pinned_pages(), pins);
	CHECK_EQ(counted_since(&start, "registrations"), 0);
}

/* The message has to name the place, or the region would not be used up. */
PAIR_TEST(offsets_beyond_4_gib)
{
	struct region region = region_beyond_4_gib();
	const size_t at = 4 * GIB + MIB;

	start_counting_pins();
	publish(&region, BY_REGISTER, RDSX_REGION_USE_ONCE);
	write_range(&region, at, 100, WRITTEN, SILENT_WRITE);
	read_range(&region, at, 100, WRITTEN, SILENT_READ);
	write_range(&region, at + 100, 100, WRITTEN, WRITE);
	target_sees(&region, at, 200, WRITTEN);
	CHECK(pair.a || !region.data[MIB]);
	expect_unpinned();
}

PAIR_TEST(older_initiator_reaches_the_first_part)
{
	struct link link = connected_link();
	size_t first = value_of(pair.b, link.device.max_region_pages) * PAGE - LEAD;
	struct region region = new_region(link, LEAD, first + 2 * MIB);
	const size_t beyond[] = { first - 8, first, 4 * GIB };
	struct rds_iovec local = { (uintptr_t)region.data + first, 16 };

	skip_unless(pair.a == !link.device.max_region_bytes, "an older initiator");
	publish(&region, BY_GET_MR, 0);
	write_range(&region, first - PAGE, PAGE, WRITTEN, WRITE);
	target_sees(&region, first - PAGE, PAGE, WRITTEN);
	read_range(&region, 0, PAGE, ORIGINAL, READ);
	if (pair.a) {
		CHECK(!try_transfer(&region, first, 16, READ, 0));
		CHECK(take(&link, STATUS).notify.status != RDS_RDMA_SUCCESS);
		verify(region.data + first, first, 16, BLANK);
		for (size_t i = 0; i < ARRAY_SIZE(beyond); i++) {
			CHECK(!try_post(&link, operation(&region, beyond[i], &local, 1, WRITE), 0));
			CHECK(take(&link, STATUS).notify.status != RDS_RDMA_SUCCESS);
		}
	}
	meet();
	release(&region);
	target_sees(&region, 0, first - PAGE, ORIGINAL);
	target_sees(&region, first, 2 * MIB, ORIGINAL);
}

TEST_HARNESS_MAIN
