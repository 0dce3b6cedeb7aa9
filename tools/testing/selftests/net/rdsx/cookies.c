// SPDX-License-Identifier: GPL-2.0-only
/* A cookie means one region, and nothing once that is released. */
#include <sys/mman.h>

#include "fixture.h"
#include "region.h"

#define ONE_BYTE	((__u64)1 << 32)

/* The key of @new with the offset of @old: @old's cookie, had its key come round. */
static struct region as_if_stale(const struct region *old, const struct region *new)
{
	struct region stale = *new;

	stale.cookie = (old->cookie >> 32 << 32) | (__u32)new->cookie;
	return stale;
}

/* Two of 2^18 offsets are equal too seldom to matter. */
static struct region successor(const struct region *old, __u64 flags)
{
	struct region new = new_region(old->link, 0, old->length);

	release(old);
	publish(&new, BY_REGISTER, flags);
	return new;
}

PAIR_TEST(stale_offset_is_refused)
{
	struct region old = rdsx_offer(PAGE, 0), new = successor(&old, 0);
	struct region stale = as_if_stale(&old, &new);

	expect_refused(&stale, 0, 16, SILENT_WRITE);
	expect_refused(&stale, 0, 16, SILENT_READ);
	read_range(&new, 0, PAGE, ORIGINAL, READ);
}

PAIR_TEST(stale_offset_names_no_region_of_ours)
{
	struct region old = rdsx_offer(PAGE, 0), new = successor(&old, 0);
	struct region stale = as_if_stale(&old, &new);

	if (pair.b) {
		CHECK_ERRNO(try_sync(&stale, 0, PAGE, RDSX_SYNC_FOR_CPU), EINVAL);
		CHECK_ERRNO(try_hand_over(&stale), EINVAL);
		CHECK_ERRNO(try_from_region(&new, stale.cookie, 0, 16, WRITE), EINVAL);
		CHECK_ERRNO(try_free(&stale, 0), EINVAL);
	}
	read_range(&new, 0, PAGE, ORIGINAL, READ);
}

PAIR_TEST(offset_may_move_within_its_region)
{
	struct region region = rdsx_offer(3 * PAGE, 0), moved = region;

	moved.cookie += (2 * PAGE + 100) * ONE_BYTE;
	hand_over(&moved);
	write_range(&moved, 0, 16, WRITTEN, WRITE);
	if (pair.b)
		verify(region.data + 2 * PAGE + 100, 0, 16, WRITTEN);
	sync_range(&moved, 0, PAGE, RDSX_SYNC_FOR_CPU);
	release(&moved);
	expect_dead(&region);
}

static void give_pages_to_another_region(const struct region *region)
{
	CHECK(!munmap(region->data, region->length));
	/* Several, so that one gets the MR if that is used again. */
	for (int i = 0; i < 8; i++) {
		struct region next = new_region(region->link, 0, region->length);

		fill(next.data, 0, next.length, EDITED);
		CHECK(!try_register(&next, BY_GET_MR, 0, &next.cookie));
	}
}

static void verify_nothing_but(const __u8 *data, size_t length, unsigned int seed)
{
	__u8 *wanted = new_pages(length), *blank = new_pages(length);

	fill(wanted, 0, length, seed);
	fill(blank, 0, length, BLANK);
	for (size_t i = 0; i < length; i++)
		if (data[i] != wanted[i] && data[i] != blank[i])
			fail("byte %zu is %#x, which its region never held", i, data[i]);
}

/* The answer to a Read is stuck at side b, whose region then goes. */
static void release_under_a_read(__u64 flags)
{
	struct region region = rdsx_offer(long_length(), flags), piece = region;

	skip_unless(is_iwarp(&region.link), "iWARP, where a Write can pass a stuck answer");
	skip_unless(has_quirk(region.link.device.name, "lazy_deregistration"),
		    "no model on siw, which has siw's defect and not its quirk");
	need_netem();
	/* A new TCP connection takes little of the answer. */
	break_connection(&region.link);
	if (pair.b)
		cut_link();
	meet();
	if (pair.a) {
		/* A Write of the same socket would wait for the Read. */
		piece.link = bound_link(pair.local);
		piece.link.peer = region.link.peer;
		piece.data = new_pages(PAGE);
		fill(piece.data, 0, 16, ORIGINAL);
		CHECK(!try_transfer(&region, 0, region.length, SILENT_READ, MSG_MORE));
		CHECK(!try_transfer(&piece, 0, 16, WRITE, 0));
		take(&piece.link, STATUS);
		take(&region.link, STATUS);
		verify_nothing_but(region.data, region.length, ORIGINAL);
	} else {
		take_note(&region.link);
		CHECK(flags || !try_free(&region, 0));
		give_pages_to_another_region(&region);
		restore_link();
	}
	round_trip(&region.link);
}

PAIR_TEST(read_under_way_reaches_no_other_memory)
{
	release_under_a_read(0);
}

PAIR_TEST(read_under_way_reaches_no_later_region)
{
	release_under_a_read(RDSX_REGION_USE_ONCE);
}

/* More than the quarantine of siw holds, so that it has to drain. */
PAIR_TEST(released_pages_are_not_kept)
{
	struct region region = rdsx_offer(long_length(), 0);

	for (size_t done = 0; pair.b && done < 80 * MIB; done += region.length) {
		CHECK(!try_free(&region, 0));
		CHECK(!try_register(&region, BY_GET_MR, 0, &region.cookie));
	}
	round_trip(&region.link);
}

TEST_HARNESS_MAIN
