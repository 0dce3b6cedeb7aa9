// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every DMA sync that must happen, and those that must not. A device that
 * works through bounce buffers shows both: a missing sync leaves stale bytes,
 * and a needless one undoes the application's or the peer's.
 */
#include "fixture.h"
#include "region.h"

/* Three parts, none of which starts or ends at a page boundary. */
#define PART	((size_t)5000)
#define SIZE	(3 * PART)
#define BEFORE	100

static struct region unregistered(void)
{
	need_rdsx_pair();
	return new_region(connected_link(), BEFORE, SIZE);
}

static struct region three_parts(unsigned int flags)
{
	struct region region = unregistered();

	publish(&region, BY_REGISTER, flags);
	return region;
}

static void target_sees_parts(const struct region *region, unsigned int first,
			      unsigned int middle, unsigned int last)
{
	target_sees(region, 0, PART, first);
	target_sees(region, PART, PART, middle);
	target_sees(region, 2 * PART, PART, last);
}

/* Enough of each size that send and receive buffers are used again. */
PAIR_TEST(datagram_buffers)
{
	static const size_t sizes[] = { 20, 600, 3000, 40000 };
	struct link link = connected_link();

	for (int i = 0; i < 600; i++)
		send_datagram(&link, sizes[i % 50 ? i % 3 : 3], i);
	for (int i = 0; i < 600; i++)
		expect_datagram(&link, sizes[i % 50 ? i % 3 : 3], i);
}

/* Mapping copies the bytes anyway, but the cookie is stored after that. */
PAIR_TEST(registration_syncs_for_device)
{
	for (int how = BY_MAP; how <= BY_REGISTER; how++) {
		struct region region = unregistered();
		rds_rdma_cookie_t *inside = (void *)(region.data + PART + 4);

		if (pair.b)
			CHECK(!try_register(&region, how, 0, inside));
		else if (how == BY_MAP)
			take_note(&region.link);
		region.cookie = value_of(pair.b, *inside);
		if (pair.a) {
			CHECK(!try_transfer(&region, 0, SIZE, SILENT_READ, 0));
			expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
			CHECK_EQ(*inside, region.cookie);
			verify(region.data, 0, PART, ORIGINAL);
		}
	}
}

PAIR_TEST(rdma_dest_syncs_for_device)
{
	struct region region = three_parts(0);

	target_edits(&region, 0, SIZE);
	hand_over(&region);
	read_range(&region, 0, SIZE, EDITED, SILENT_READ);
}

PAIR_TEST(sync_for_device_covers_its_range)
{
	struct region region = three_parts(0);

	write_range(&region, 0, SIZE, WRITTEN, SILENT_WRITE);
	target_edits(&region, PART, PART);
	sync_range(&region, PART, PART, RDSX_SYNC_FOR_DEVICE);
	read_range(&region, 0, PART, WRITTEN, SILENT_READ);
	read_range(&region, PART, PART, EDITED, SILENT_READ);
	read_range(&region, 2 * PART, PART, WRITTEN, SILENT_READ);
}

static void write_middle_beside_edits(const struct region *region, __u64 flags)
{
	target_edits(region, 0, PART);
	target_edits(region, 2 * PART, PART);
	write_range(region, PART, PART, WRITTEN, flags);
}

PAIR_TEST(sync_for_cpu_covers_its_range)
{
	struct region region = three_parts(0);

	write_middle_beside_edits(&region, SILENT_WRITE);
	sync_range(&region, PART, PART, RDSX_SYNC_FOR_CPU);
	target_sees_parts(&region, EDITED, WRITTEN, EDITED);
}

PAIR_TEST(message_syncs_the_written_range)
{
	struct region region = three_parts(0);

	write_middle_beside_edits(&region, WRITE);
	target_sees_parts(&region, EDITED, WRITTEN, EDITED);
}

PAIR_TEST(use_once_syncs_the_written_range)
{
	struct region region = three_parts(RDSX_REGION_USE_ONCE);

	write_middle_beside_edits(&region, WRITE);
	target_sees_parts(&region, EDITED, WRITTEN, EDITED);
}

PAIR_TEST(message_syncs_earlier_silent_writes)
{
	struct region region = three_parts(0);

	write_range(&region, 0, PART, WRITTEN, SILENT_WRITE);
	write_range(&region, PART, PART, REWRITTEN, WRITE);
	target_sees_parts(&region, WRITTEN, REWRITTEN, ORIGINAL);
}

/* The socket remembers one key, and must assume the worst of a second. */
PAIR_TEST(read_shows_earlier_silent_writes)
{
	struct link link = unregistered().link;

	for (int i = 0; i < 2; i++) {
		struct region region = new_region(link, BEFORE, SIZE);

		publish(&region, BY_REGISTER, RDSX_REGION_USE_ONCE);
		write_range(&region, 0, SIZE, WRITTEN, SILENT_WRITE);
		read_range(&region, 0, PART, WRITTEN, READ);
		target_sees(&region, 0, SIZE, WRITTEN);
	}
}

/* Until its first store, the application has only the shared page of zeroes. */
PAIR_TEST(read_only_region_of_untouched_memory)
{
	struct region region = unregistered();

	region.data = new_pages(SIZE);
	publish(&region, BY_REGISTER, RDSX_REGION_READ_ONLY);
	target_edits(&region, 0, SIZE);
	sync_range(&region, 0, SIZE, RDSX_SYNC_FOR_DEVICE);
	read_range(&region, 0, SIZE, EDITED, SILENT_READ);
}

static void edit_during_read(unsigned int flags)
{
	struct region region = three_parts(flags);
	struct rds_iovec local = { (uintptr_t)region.data, SIZE };

	target_edits(&region, 0, SIZE);
	run(&region.link, operation(&region, 0, &local, 1, READ));
	target_sees(&region, 0, SIZE, EDITED);
}

PAIR_TEST(read_never_syncs_for_cpu)
{
	edit_during_read(0);
	edit_during_read(RDSX_REGION_USE_ONCE);
}

PAIR_TEST(atomic_syncs_its_word)
{
	struct region region = unregistered();
	const size_t word = PART + 4, rest = word + sizeof(__u64);
	__u64 *old = (__u64 *)new_pages(PAGE), before;
	struct rds_atomic_args args;

	need_atomics(&region.link);
	publish(&region, BY_GET_MR, 0);
	before = value_of(pair.b, *(__u64 *)(region.data + word));
	target_edits(&region, 0, word);
	target_edits(&region, rest, SIZE - rest);
	meet();
	if (pair.a) {
		args = atomic_on(&region, word, old, 0);
		args.fadd.add = 0x0101010101010101;
		CHECK(!try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &args));
		expect_status(&region.link, word, RDS_RDMA_SUCCESS);
		CHECK_EQ(*old, before);
	} else {
		take_note(&region.link);
		CHECK_EQ(*(__u64 *)(region.data + word), before + 0x0101010101010101);
	}
	target_sees(&region, 0, word, EDITED);
	target_sees(&region, rest, SIZE - rest, EDITED);
}

PAIR_TEST(event_syncs_the_region)
{
	struct region region = three_parts(RDSX_REGION_EVENTS);

	write_range(&region, 0, SIZE, WRITTEN, SILENT_WRITE);
	write_range(&region, PART, PART, REWRITTEN, WRITE | IMMEDIATE);
	expect_event(&region);
	target_sees_parts(&region, WRITTEN, REWRITTEN, WRITTEN);
}

PAIR_TEST(free_mr_and_close_sync_for_cpu)
{
	struct region freed = three_parts(0), closed = three_parts(0);

	write_range(&freed, 0, SIZE, WRITTEN, SILENT_WRITE);
	release(&freed);
	target_sees(&freed, 0, SIZE, WRITTEN);
	write_range(&closed, 0, SIZE, WRITTEN, SILENT_WRITE);
	CHECK(!close(closed.link.fd));
	target_sees(&closed, 0, SIZE, WRITTEN);
}

PAIR_TEST(free_mr_keeps_edits_after_a_write)
{
	struct region region = three_parts(0);

	write_range(&region, PART, PART, WRITTEN, WRITE);
	target_edits(&region, PART, PART);
	write_range(&region, 0, PART, REWRITTEN, SILENT_WRITE);
	write_range(&region, 2 * PART, PART, REWRITTEN, SILENT_WRITE);
	release(&region);
	target_sees_parts(&region, REWRITTEN, EDITED, REWRITTEN);
}

PAIR_TEST(free_mr_keeps_edits_after_a_read)
{
	struct region region = three_parts(0);

	read_range(&region, 0, SIZE, ORIGINAL, READ);
	target_edits(&region, 0, SIZE);
	release(&region);
	target_sees(&region, 0, SIZE, EDITED);
}

/* RDMA_DEST gives the bytes back to the device, so the release owes a sync. */
PAIR_TEST(free_mr_syncs_what_was_handed_back)
{
	struct region region = three_parts(0);

	write_range(&region, 0, SIZE, WRITTEN, WRITE);
	hand_over(&region);
	write_range(&region, 0, SIZE, REWRITTEN, SILENT_WRITE);
	release(&region);
	target_sees(&region, 0, SIZE, REWRITTEN);
}

PAIR_TEST(free_mr_keeps_edits_beside_what_was_handed_back)
{
	struct region region = three_parts(0);

	write_range(&region, 0, SIZE, WRITTEN, WRITE);
	target_edits(&region, PART, 2 * PART);
	sync_range(&region, 0, PART, RDSX_SYNC_FOR_DEVICE);
	write_range(&region, 0, PART, REWRITTEN, SILENT_WRITE);
	release(&region);
	target_sees_parts(&region, REWRITTEN, EDITED, EDITED);
}

#define SLOTS	16
#define SLOT	(SIZE / SLOTS)

/* No two in a row touch. */
static size_t scattered(int round)
{
	return round * 5 % SLOTS * SLOT;
}

static void edit_each_slot_after(__u64 flags, bool with_cookie)
{
	struct region region = three_parts(0);

	for (int i = 0; i < SLOTS; i++) {
		if (with_cookie)
			hand_over(&region);
		if (flags == READ)
			read_range(&region, scattered(i), SLOT, ORIGINAL, READ);
		else
			write_range(&region, scattered(i), SLOT, WRITTEN, WRITE);
		target_sees(&region, scattered(i), SLOT, flags == READ ? ORIGINAL : WRITTEN);
		target_edits(&region, scattered(i), SLOT);
	}
	release(&region);
	target_sees(&region, 0, SLOTS * SLOT, EDITED);
}

PAIR_TEST(free_mr_keeps_edits_of_scattered_slots)
{
	edit_each_slot_after(WRITE, false);
	edit_each_slot_after(READ, false);
}

PAIR_TEST(free_mr_keeps_them_when_each_request_has_the_cookie)
{
	edit_each_slot_after(WRITE, true);
	edit_each_slot_after(READ, true);
}

/* As when requests overlap: one is answered while the next is sent. */
PAIR_TEST(cookie_carries_edits_and_undoes_no_write)
{
	struct region region = three_parts(0);

	write_range(&region, 0, PART, WRITTEN, SILENT_WRITE);
	target_edits(&region, PART, PART);
	hand_over(&region);
	read_range(&region, 0, PART, WRITTEN, SILENT_READ);
	read_range(&region, PART, PART, EDITED, SILENT_READ);
	release(&region);
	target_sees_parts(&region, WRITTEN, EDITED, ORIGINAL);
}

PAIR_TEST(sync_of_unknown_bytes_keeps_edits)
{
	struct region region = three_parts(RDSX_REGION_EVENTS);

	write_middle_beside_edits(&region, WRITE | IMMEDIATE);
	expect_event(&region);
	target_sees_parts(&region, EDITED, WRITTEN, EDITED);
	/* This message is about silent Writes too, anywhere in the region. */
	write_range(&region, PART, PART, REWRITTEN, WRITE);
	target_sees_parts(&region, EDITED, REWRITTEN, EDITED);
}

/* The peer writes the same again, over edits that were never handed over. */
PAIR_TEST(message_brings_all_of_its_range)
{
	struct region region = three_parts(0);

	write_range(&region, 0, SIZE, WRITTEN, WRITE);
	target_edits(&region, 0, SIZE);
	write_range(&region, PART, PART, WRITTEN, WRITE);
	target_sees_parts(&region, EDITED, WRITTEN, EDITED);
	write_range(&region, PART, PART, REWRITTEN, SILENT_WRITE);
	write_range(&region, 0, PART, WRITTEN, WRITE);
	target_sees_parts(&region, WRITTEN, REWRITTEN, EDITED);
}

PAIR_TEST(coherent_device_gets_the_programs_own_pages)
{
	struct region region = three_parts(0);

	skip_unless(!flag_from("RDSX_BOUNCE"), "a device without bounce buffers");
	write_range(&region, 0, SIZE, WRITTEN, SILENT_WRITE);
	target_sees(&region, 0, SIZE, WRITTEN);
}

/* A Write lands and its message is lost. The program stores what was there before. */
PAIR_TEST(store_over_an_unannounced_write_reaches_the_peer)
{
	struct region region = three_parts(0);

	write_range(&region, 0, SIZE, WRITTEN, SILENT_WRITE);
	break_connection(&region.link);
	if (pair.b)
		fill(region.data, 0, SIZE, ORIGINAL);
	hand_over(&region);
	read_range(&region, 0, SIZE, ORIGINAL, SILENT_READ);
}

static void fill_neighbours(const struct region *region, unsigned int seed)
{
	fill(region->data - BEFORE, 0, BEFORE, seed);
	fill(region->data + SIZE, 0, PAGE, seed);
}

static void verify_neighbours(const struct region *region, unsigned int seed)
{
	verify(region->data - BEFORE, 0, BEFORE, seed);
	verify(region->data + SIZE, 0, PAGE, seed);
}

PAIR_TEST(neighbours_survive)
{
	struct region region = three_parts(RDSX_REGION_EVENTS);
	struct region once = three_parts(RDSX_REGION_USE_ONCE);

	fill_neighbours(&region, 10);
	write_range(&region, 0, SIZE, WRITTEN, WRITE);
	read_range(&region, 0, SIZE, WRITTEN, READ);
	sync_range(&region, 0, SIZE, RDSX_SYNC_FOR_CPU);
	write_range(&region, 0, SIZE, WRITTEN, WRITE | IMMEDIATE);
	expect_event(&region);
	verify_neighbours(&region, 10);
	hand_over(&region);
	fill_neighbours(&region, 11);
	release(&region);
	verify_neighbours(&region, 11);

	fill_neighbours(&once, 12);
	write_range(&once, 0, SIZE, WRITTEN, WRITE);
	verify_neighbours(&once, 12);
}

/* Whatever might set off a late unmapping happens before the check. */
PAIR_TEST(buffer_reused_after_release)
{
	struct region freed = three_parts(0), once = three_parts(RDSX_REGION_USE_ONCE);

	write_range(&freed, 0, SIZE, WRITTEN, SILENT_WRITE);
	if (pair.b)
		CHECK(!try_free(&freed, 0));
	fill(freed.data, 0, SIZE, EDITED);
	if (pair.a) {
		CHECK(!try_transfer(&once, 0, SIZE, READ, 0));
		expect_status(&once.link, 0, RDS_RDMA_SUCCESS);
	} else {
		take_note(&once.link);
	}
	fill(once.data, 0, SIZE, EDITED);

	break_connection(&freed.link);
	CHECK(!close(freed.link.fd));
	CHECK(!close(once.link.fd));
	verify(freed.data, 0, SIZE, EDITED);
	verify(once.data, 0, SIZE, EDITED);
}

/* The initiator's buffer is a region as well, and so needs both syncs. */
PAIR_TEST(local_region)
{
	struct region region = three_parts(0), local = region;

	if (pair.a) {
		CHECK(!try_register(&local, BY_GET_MR, 0, &local.cookie));
		fill(local.data, 0, SIZE, WRITTEN);
		CHECK(!try_from_region(&region, local.cookie, 0, SIZE, WRITE));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	} else {
		take_note(&region.link);
	}
	target_sees(&region, 0, SIZE, WRITTEN);

	if (pair.a) {
		fill(local.data, 0, SIZE, BLANK);
		CHECK(!try_from_region(&region, local.cookie, 100, SIZE - 100, READ));
		expect_status(&region.link, 100, RDS_RDMA_SUCCESS);
		verify(local.data, 0, 100, BLANK);
		verify(local.data + 100, 100, SIZE - 100, WRITTEN);
	} else {
		take_note(&region.link);
	}
}

TEST_HARNESS_MAIN
