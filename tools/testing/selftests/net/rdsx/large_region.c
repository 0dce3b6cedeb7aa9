// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>

#include "large_region.h"
#include "pair.h"

/* Not touched, and aligned as a huge page is. MIXED has small pages in every third of those. */
__u8 *new_memory(size_t length, enum pages pages)
{
	__u8 *data = new_pages(length + 2 * HUGE_PAGE);

	data += HUGE_PAGE - (uintptr_t)data % HUGE_PAGE;
	for (size_t at = 0; pages != SMALL && at < length; at += HUGE_PAGE)
		if (pages == HUGE || at / HUGE_PAGE % 3 != 1)
			CHECK(!madvise(data + at, HUGE_PAGE, MADV_HUGEPAGE));
	return data;
}

/* It holds zeroes. */
struct region blank_region(size_t length, enum pages pages)
{
	__u8 *data = new_memory(LEAD + length, pair.b ? pages : SMALL);

	need_rdsx_pair();
	return (struct region){ connected_link(), data + LEAD, length, 0 };
}

struct region offer_blank(size_t length, enum pages pages, __u64 flags)
{
	struct region region = blank_region(length, pages);

	publish(&region, BY_REGISTER, flags);
	return region;
}

struct region offer_filled(size_t length, enum pages pages, __u64 flags)
{
	struct region region = blank_region(length, pages);

	if (pair.b)
		fill(region.data, 0, length, ORIGINAL);
	publish(&region, BY_REGISTER, flags);
	return region;
}

void expect_no_break(const struct counters *start)
{
	CHECK_EQ(counted_since(start, "connections_lost"), 0);
}

/* The target's kernel says no: nothing reaches a device, and no message follows. */
void expect_denied(const struct region *region, size_t offset, size_t length, __u64 flags)
{
	struct rds_iovec local = { (uintptr_t)region->data, length };
	struct counters start;

	start_counting(&start);
	if (pair.a) {
		fill(region->data, offset, length < PAGE ? length : PAGE, REWRITTEN);
		CHECK(!try_post(&region->link, operation(region, offset, &local, 1, flags), 0));
		expect_status(&region->link, offset, RDS_RDMA_REMOTE_ERROR);
	}
	round_trip(&region->link);
	expect_no_break(&start);
}
