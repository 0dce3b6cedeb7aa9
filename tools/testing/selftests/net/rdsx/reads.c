// SPDX-License-Identifier: GPL-2.0-only
/* Which way a Read goes on each device, and how many requests it takes. */
#include <fcntl.h>

#include "fixture.h"
#include "region.h"

#define HUGE_PAGE	(2 * MIB)
#define RXE_SEGMENTS	18	/* in one request */
#define CONTEXT_SEGMENTS 256
#define CONTEXT_REQUESTS 32

static __u64 frame_of(const __u8 *page)
{
	static int pagemap = -1;
	__u64 entry;

	if (pagemap < 0)
		pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	CHECK_EQ(pread(pagemap, &entry, sizeof(entry), (uintptr_t)page / PAGE * sizeof(entry)),
		 sizeof(entry));
	entry &= _BITULL(55) - 1;
	CHECK(entry);
	return entry;
}

/* No page follows its predecessor in physical memory. */
static struct rds_iovec scattered_pages(size_t count)
{
	__u8 *pages = new_pages(count * PAGE);

	for (__u8 *page = pages; page < pages + count * PAGE; page += PAGE) {
		*page = 1;
		if (page == pages || frame_of(page) != frame_of(page - PAGE) + 1)
			continue;
		/* While that frame lives on elsewhere, a fault gets another. */
		CHECK(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) !=
		      MAP_FAILED);
		*page = 1;
	}
	return (struct rds_iovec){ (uintptr_t)pages, count * PAGE };
}

/* NULL if the kernel has none to give. */
static __u8 *huge_page(void)
{
	__u8 *page = new_pages(2 * HUGE_PAGE);

	page += -(uintptr_t)page % HUGE_PAGE;
	if (madvise(page, HUGE_PAGE, MADV_HUGEPAGE))
		return NULL;
	memset(page, 1, HUGE_PAGE);
	for (size_t i = 1; i < HUGE_PAGE / PAGE; i++)
		if (frame_of(page + i * PAGE) != frame_of(page) + i)
			return NULL;
	return page;
}

static bool registers(const struct region *region, size_t segments)
{
	return flag_from("RDSX_FORCE_MR") || segments > region->link.device.max_direct_read;
}

/* The most segments in a context that is not registered. */
static size_t direct_context(void)
{
	const char *segments = getenv("RDSX_READ_SEGMENTS");
	size_t most = segments ? atoi(segments) * CONTEXT_REQUESTS : CONTEXT_SEGMENTS;

	return most < CONTEXT_SEGMENTS ? most : CONTEXT_SEGMENTS;
}

static bool never_registers(const struct region *region)
{
	return !registers(region, UINT32_MAX);
}

/* The other tests take their expectations from this number. */
PAIR_TEST(device_reports_its_threshold)
{
	struct link link;

	need_rdsx_pair();
	link = open_link();
	if (is_iwarp(&link))
		CHECK_EQ(link.device.max_direct_read, 0);
	else if (flag_from("RDSX_BOUNCE"))
		CHECK_EQ(link.device.max_direct_read, 4);
	else if (!strncmp(link.device.name, "rxe", 3))
		CHECK_EQ(link.device.max_direct_read, UINT32_MAX);
	else
		CHECK_GE(link.device.max_direct_read, 1);
}

static void read_into(const struct region *region, const struct rds_iovec *local,
		      size_t count, struct counters *start)
{
	read_counters(start);
	run(&region->link, operation(region, 0, local, count, READ));
	if (pair.a)
		verify_iovecs(local, count, ORIGINAL);
}

static void expect_contexts(const struct counters *start, int direct, int registered)
{
	if (pair.b)
		return;
	CHECK_EQ(counted_since(start, "reads_direct"), direct);
	CHECK_EQ(counted_since(start, "reads_registered"), registered);
}

static void expect_requests(const struct counters *start, int requests)
{
	if (pair.a)
		CHECK_EQ(counted_since(start, "read_requests"), requests);
}

/* Other devices take other numbers of segments in a request. */
static void expect_direct_requests(const struct region *region, const struct counters *start,
				   size_t contexts, size_t segments_each)
{
	if (!strncmp(region->link.device.name, "rxe", 3))
		expect_requests(start,
				contexts * ((segments_each + RXE_SEGMENTS - 1) / RXE_SEGMENTS));
	else if (pair.a)
		CHECK_LE(counted_since(start, "read_requests"), contexts * segments_each);
}

static void read_without_gaps(const struct region *region, struct rds_iovec local,
			      size_t segments)
{
	bool registered = registers(region, segments);
	struct counters start;

	read_into(region, &local, 1, &start);
	expect_contexts(&start, registered ? 0 : 1 + (segments - 1) / direct_context(), registered);
	/* An IOMMU has made one segment of them all. */
	if (registered || segments == 1 || flag_from("RDSX_IOMMU"))
		expect_requests(&start, 1);
	else
		expect_direct_requests(region, &start, 1, segments);
}

PAIR_TEST(one_byte)
{
	struct region region = rdsx_offer(PAGE, 0);

	read_without_gaps(&region, (struct rds_iovec){ (uintptr_t)new_pages(PAGE) + 7, 1 }, 1);
}

PAIR_TEST(one_page)
{
	struct region region = rdsx_offer(PAGE, 0);

	read_without_gaps(&region, scattered_pages(1), 1);
}

PAIR_TEST(scattered_mib)
{
	struct region region = rdsx_offer(long_length(), 0);

	read_without_gaps(&region, scattered_pages(region.length / PAGE), region.length / PAGE);
}

PAIR_TEST(both_sides_of_max_direct_read)
{
	struct region region = rdsx_offer(long_length(), 0);
	size_t most = region.link.device.max_direct_read;

	skip_unless(!registers(&region, 1) && most < MIB / PAGE,
		    "a device that sets max_sgl_rd, without force_mr");
	read_without_gaps(&region, scattered_pages(most), most);
	read_without_gaps(&region, scattered_pages(most + 1), most + 1);
}

/* It touches 257 pages, one more than a registration holds. */
PAIR_TEST(unaligned_mib_of_a_huge_page)
{
	struct region region = rdsx_offer(long_length(), 0);
	__u8 *page = huge_page();
	struct rds_iovec local = { (uintptr_t)page + 100, MIB };
	bool all_register = registers(&region, 1);
	struct counters start;

	skip_unless(region.length == MIB, "regions of 1 MiB");
	skip_unless(page && PAGE == 4 * KIB, "a transparent huge page of 4 KiB pages");
	read_into(&region, &local, 1, &start);
	if (flag_from("RDSX_BOUNCE")) {
		/*
		 * A partial segment, 15 whole ones, and the last 100 bytes. The
		 * first run is too short to be registered, unless all are.
		 */
		expect_contexts(&start, all_register ? 0 : 2, all_register ? 3 : 1);
		expect_requests(&start, 3);
	} else if (!all_register) {
		expect_contexts(&start, 1, 0);
		expect_requests(&start, 1);
	} else {
		expect_contexts(&start, 0, 2);
		expect_requests(&start, 2);
	}
}

PAIR_TEST(odd_iovecs)
{
	static struct rds_iovec local[MAX_IOVECS];
	struct region region = rdsx_offer(spread_iovecs(local, MAX_IOVECS), 0);
	size_t run = region.link.device.max_direct_read;
	struct counters start;

	read_into(&region, local, MAX_IOVECS, &start);
	if (never_registers(&region)) {
		run = direct_context();
		expect_contexts(&start, (MAX_IOVECS + run - 1) / run, 0);
		expect_direct_requests(&region, &start, (MAX_IOVECS + run - 1) / run, run);
	} else if (!registers(&region, 1)) {
		/* No registration spans a gap, so the runs stay too short for one. */
		expect_contexts(&start, (MAX_IOVECS + run - 1) / run, 0);
		expect_direct_requests(&region, &start, (MAX_IOVECS + run - 1) / run, run);
	} else {
		expect_contexts(&start, 0, MAX_IOVECS);
		expect_requests(&start, MAX_IOVECS);
		if (pair.a)
			CHECK_GE(counted_since(&start, "mr_pool_waits"), 1);
	}
}

/* Three times as many Reads at once as the connection has MRs. */
PAIR_TEST(empty_mr_pool_is_back_pressure)
{
	const size_t count = 96, pages = 6;
	struct region region = rdsx_offer(pages * PAGE, 0);
	struct rds_iovec local[96];
	struct counters start;

	if (pair.b)
		return;
	for (size_t i = 0; i < count; i++)
		local[i] = scattered_pages(pages);
	read_counters(&start);
	for (size_t i = 0; i < count; i++)
		CHECK(!try_post(&region.link, operation(&region, 0, &local[i], 1, SILENT_READ),
				i + 1 < count ? MSG_MORE : 0));
	for (size_t i = 0; i < count; i++) {
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		verify_iovecs(&local[i], 1, ORIGINAL);
	}
	CHECK_EQ(counted_since(&start, "reads_direct") +
		 counted_since(&start, "reads_registered"), count);
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
}

PAIR_TEST(writes_are_counted_too)
{
	struct region region = rdsx_offer(PAGE, 0);
	bool forced = flag_from("RDSX_FORCE_MR");
	struct counters start;

	read_counters(&start);
	write_range(&region, 0, PAGE, WRITTEN, WRITE);
	CHECK_EQ(counted_since(&start, "writes_direct"), pair.a && !forced);
	CHECK_EQ(counted_since(&start, "writes_registered"), pair.a && forced);
}

TEST_HARNESS_MAIN
