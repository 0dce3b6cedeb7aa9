// SPDX-License-Identifier: GPL-2.0-only
/* Conformance: regions, the control messages of operations, and statuses. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define MAINLINE_REGION_PAGES	257
#define FOUR_GIB		_BITULL(32)

struct part {
	int type;
	const void *body;
	size_t size;
};

/* @second may be left empty. */
static ssize_t try_parts(const struct link *link, struct part first, struct part second)
{
	struct message message;

	note_init(&message, link);
	message_add(&message, first.type, first.body, first.size);
	if (second.body)
		message_add(&message, second.type, second.body, second.size);
	return sendmsg(link->fd, &message.header, 0);
}

static ssize_t try_part(const struct link *link, int type, const void *body, size_t size)
{
	return try_parts(link, (struct part){ type, body, size }, (struct part){});
}

static int try_range(const struct link *link, __u64 address, __u64 bytes)
{
	struct rds_get_mr_args args = { .vec = { address, bytes } };

	return try_part(link, RDS_CMSG_RDMA_MAP, &args, sizeof(args)) < 0 ? -1 : 0;
}

/* On both sides at once. The other side's cookie is dropped. */
static struct region own_region(size_t length)
{
	struct region region = new_region(connected_link(), 0, length);

	CHECK(!try_map(&region, 0, &region.cookie, 0));
	take_note(&region.link);
	return region;
}

PAIR_TEST(options_have_exact_sizes)
{
	static const struct {
		int name;
		socklen_t size;
	} options[] = { { RDS_GET_MR, 32 }, { RDS_GET_MR_FOR_DEST, 160 }, { RDS_FREE_MR, 16 } };
	static const __u8 zeros[200];
	int fd = rds_socket();

	/* Unbound, so that a call of the right size fails in another way. */
	CHECK(!try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		int name = options[i].name;
		socklen_t size = options[i].size;

		CHECK_ERRNO(setsockopt(fd, SOL_RDS, name, zeros, size - 1), EINVAL);
		CHECK_ERRNO(setsockopt(fd, SOL_RDS, name, zeros, size + 1), EINVAL);
		CHECK_ERRNO(setsockopt(fd, SOL_RDS, name, forbidden_page(), size), EFAULT);
		if (name == RDS_FREE_MR)
			CHECK(!setsockopt(fd, SOL_RDS, name, zeros, size));
		else
			CHECK_ERRNO(setsockopt(fd, SOL_RDS, name, zeros, size), ENOTCONN);
	}
	CHECK_ERRNO(setsockopt(rds_socket(), SOL_RDS, RDS_FREE_MR, zeros, 16), EINVAL);
}

PAIR_TEST(bad_ranges)
{
	struct link link = connected_link();
	__u8 *page = new_pages(PAGE);

	CHECK_ERRNO(try_range(&link, -(__u64)PAGE, 2 * PAGE), EINVAL);
	CHECK_ERRNO(try_range(&link, (uintptr_t)page, 0), EINVAL);
	CHECK_ERRNO(try_range(&link, (uintptr_t)page, differs(region_pages) ?
			      link.device.max_region_bytes + 1 : FOUR_GIB - 1), EMSGSIZE);
	CHECK_ERRNO(try_range(&link, (uintptr_t)forbidden_page() - 1, 2), EFAULT);
	CHECK(!mprotect(page, PAGE, PROT_READ));
	CHECK_ERRNO(try_range(&link, (uintptr_t)page, PAGE), EFAULT);
	round_trip(&link);
}

PAIR_TEST(largest_region)
{
	struct region region = new_region(connected_link(), 1, MAINLINE_REGION_PAGES * PAGE);

	/* Being unaligned, it touches one page more than its length needs. */
	if (!differs(region_pages)) {
		CHECK_ERRNO(try_map(&region, 0, &region.cookie, 0), EMSGSIZE);
		region.length--;
	}
	CHECK(!try_map(&region, 0, &region.cookie, 0));
	take_note(&region.link);
	round_trip(&region.link);
	CHECK(!try_free(&region, RDS_RDMA_INVALIDATE));
}

PAIR_TEST(registering_by_option)
{
	struct region region = new_region(connected_link(), 0, PAGE);

	for (int how = BY_GET_MR; how <= BY_GET_MR_FOR_DEST; how++) {
		if (differs(get_mr)) {
			CHECK(!try_register(&region, how, 0, &region.cookie));
			CHECK(region.cookie && !try_free(&region, 0));
		} else {
			CHECK_ERRNO(try_register(&region, how, 0, &region.cookie), EOPNOTSUPP);
		}
	}
}

static void limit_memlock(rlim_t bytes)
{
	struct rlimit limit = { bytes, bytes };

	CHECK(!setrlimit(RLIMIT_MEMLOCK, &limit));
}

PAIR_TEST(locked_memory)
{
	struct region region = new_region(connected_link(), 0, 4 * PAGE);

	drop_capability(CAP_IPC_LOCK);
	limit_memlock(PAGE);
	if (differs(memlock)) {
		CHECK_ERRNO(try_map(&region, 0, &region.cookie, 0), ENOMEM);
	} else {
		CHECK(!try_map(&region, 0, &region.cookie, 0));
		CHECK_EQ(charged_kib(), 0);
	}
	limit_memlock(0);
	CHECK_ERRNO(try_map(&region, 0, NULL, 0), EPERM);
	if (!pair.peer_rdsx)
		take_note(&region.link);
	round_trip(&region.link);
}

PAIR_TEST(only_the_key_is_checked)
{
	struct region region = own_region(PAGE), stranger = region;
	/* The offset is the upper half. A longer body is accepted. */
	rds_rdma_cookie_t moved[] = { region.cookie + (100ULL << 32), ~0ULL };

	stranger.link = sibling_link(&region.link);
	CHECK_ERRNO(try_hand_over(&stranger), EINVAL);
	CHECK_ERRNO(try_free(&stranger, 0), EINVAL);

	CHECK_EQ(try_part(&region.link, RDS_CMSG_RDMA_DEST, moved, sizeof(moved)), NOTE_SIZE);
	CHECK(take_note(&region.link).cookie == swap_value(moved[0]));
	round_trip(&region.link);
	region.cookie = moved[0];
	CHECK(!try_free(&region, RDS_RDMA_INVALIDATE));
	CHECK_ERRNO(try_free(&region, 0), EINVAL);
	CHECK_ERRNO(try_hand_over(&region), EINVAL);
}

/* Each is refused before anything is sent. */
PAIR_TEST(short_and_clashing_cmsgs)
{
	struct region region = own_region(PAGE);
	const struct link *link = &region.link;
	struct rds_iovec local = { (uintptr_t)region.data, PAGE };
	struct rds_rdma_args args = operation(&region, 0, &local, 1, WRITE);
	struct rds_get_mr_args range = { .vec = local };
	struct rds_atomic_args add = atomic_on(&region, 0, (__u64 *)region.data, 0);
	const struct part dest = { RDS_CMSG_RDMA_DEST, &region.cookie, sizeof(region.cookie) };
	const struct part transfer = { RDS_CMSG_RDMA_ARGS, &args, sizeof(args) };
	const struct part map = { RDS_CMSG_RDMA_MAP, &range, sizeof(range) };
	const struct part atomic = { RDS_CMSG_ATOMIC_FADD, &add, sizeof(add) };
	const struct part parts[] = { dest, transfer, map, atomic };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		CHECK_ERRNO(try_part(link, parts[i].type, parts[i].body, parts[i].size - 1),
			    EINVAL);
		CHECK_ERRNO(try_parts(link, dest, parts[i]), EINVAL);
	}
	CHECK_ERRNO(try_parts(link, transfer, transfer), EINVAL);
	CHECK_ERRNO(try_parts(link, transfer, map), EINVAL);
	CHECK_ERRNO(try_parts(link, atomic, map), EINVAL);
	CHECK_ERRNO(try_part(link, RDS_CMSG_RDMA_STATUS, &args, sizeof(args)), EINVAL);
	if (pair.rdsx)
		CHECK_ERRNO(try_parts(link, atomic, atomic), EINVAL);
	round_trip(link);
	CHECK(!try_free(&region, RDS_RDMA_INVALIDATE));
}

static int try_vector(const struct region *region, __u64 address, __u64 bytes, __u64 flags)
{
	struct rds_iovec local = { address, bytes };
	struct rds_rdma_args args = operation(region, 0, &local, 1, flags);

	args.remote_vec.bytes = PAGE;
	return try_post(&region->link, args, 0);
}

PAIR_TEST(bad_vectors)
{
	struct region region = offer(PAGE, BY_MAP, 0);
	uintptr_t start = (uintptr_t)new_pages(2 * PAGE);
	struct rds_iovec local = { start, PAGE };
	struct rds_rdma_args args = operation(&region, 0, &local, 1, WRITE);

	args.nr_local = 0;
	CHECK_ERRNO(try_post(&region.link, args, 0), EINVAL);
	args.nr_local = MAX_IOVECS + 1;
	CHECK_ERRNO(try_post(&region.link, args, 0), EMSGSIZE);
	args.nr_local = 1;
	args.remote_vec.bytes = (differs(transfer_bytes) ? 1024 * MIB : MIB) + 1;
	CHECK_ERRNO(try_post(&region.link, args, 0), EMSGSIZE);

	CHECK_ERRNO(try_vector(&region, start, 0, WRITE), EINVAL);
	CHECK_ERRNO(try_vector(&region, -8ULL, 16, WRITE), EINVAL);
	CHECK_ERRNO(try_vector(&region, start, FOUR_GIB, WRITE), EINVAL);
	CHECK_ERRNO(try_vector(&region, start, PAGE + 1, WRITE), EINVAL);
	CHECK_ERRNO(try_vector(&region, (uintptr_t)forbidden_page(), 8, WRITE), EFAULT);
	CHECK(!mprotect((void *)start, PAGE, PROT_READ));
	CHECK_ERRNO(try_vector(&region, start, PAGE, READ), EFAULT);
	round_trip(&region.link);
	release(&region);
}

PAIR_TEST(write_moves_the_local_sum)
{
	struct region region = offer(PAGE, BY_MAP, 0);
	struct rds_iovec local = { (uintptr_t)region.data, 100 };
	struct rds_rdma_args args = operation(&region, 0, &local, 1, WRITE);

	/* A Write's source need not be writable. */
	if (pair.a) {
		fill(region.data, 0, PAGE, WRITTEN);
		CHECK(!mprotect(region.data, PAGE, PROT_READ));
	}
	args.remote_vec.bytes = PAGE;
	run(&region.link, args);
	release(&region);
	target_sees(&region, 0, 100, WRITTEN);
	target_sees(&region, 100, PAGE - 100, ORIGINAL);
}

PAIR_TEST(release_unpins)
{
	const long pages = 32;
	struct region region = own_region(pages * PAGE), all = { .link = region.link };
	long held;

	round_trip(&region.link);
	held = pinned_pages();
	CHECK(!try_free(&region, 0));
	if (differs(region_release))
		CHECK_LE(pinned_pages(), held - pages);
	else
		CHECK_GE(pinned_pages(), held - pages + 1);
	round_trip(&region.link);
	WAIT_UNTIL(!try_free(&all, 0) && pinned_pages() <= held - pages);
}

PAIR_TEST(rest_of_the_page)
{
	struct region region;

	skip_unless(pair.rdsx == pair.peer_rdsx, "the same module on both hosts");
	region = offer(100, BY_MAP, 0);
	if (differs(region_bytes))
		expect_refused(&region, 200, 16, WRITE);
	else
		write_range(&region, 200, 16, WRITTEN, WRITE);
	release(&region);
}

PAIR_TEST(silent_status_needs_no_traffic)
{
	struct region region;

	need_rdsx_for(silent_status);
	region = offer(PAGE, BY_MAP, 0);
	write_range(&region, 0, PAGE, WRITTEN, SILENT_WRITE);
	read_range(&region, 0, PAGE, WRITTEN, SILENT_READ);
}

PAIR_TEST(atomic_on_an_ordinary_region)
{
	__u64 *old = (__u64 *)new_pages(PAGE), before;
	struct rds_atomic_args add;
	struct region region;

	need_rdsx_for(atomics);
	region = offer(PAGE, BY_MAP, 0);
	need_atomics(&region.link);
	before = value_of(pair.b, *(__u64 *)region.data);
	add = atomic_on(&region, 0, old, 0);
	add.fadd.add = 5;
	if (pair.a) {
		CHECK(!try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &add));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		CHECK(*old == before);
	} else {
		take_note(&region.link);
		CHECK(*(__u64 *)region.data == before + 5);
	}
}

PAIR_TEST(region_across_a_reconnect)
{
	struct region region;

	need_rdsx_for(region_reconnect);
	region = offer(PAGE, BY_MAP, 0);
	break_connection(&region.link);
	write_range(&region, 0, PAGE, WRITTEN, WRITE);
	target_sees(&region, 0, PAGE, WRITTEN);
}

PAIR_TEST(map_and_cancel_with_no_connection)
{
	struct region region;

	need_rdsx_for(unconnected_map);
	region = new_region(stalled_link(), 0, PAGE);
	CHECK(!try_map(&region, 0, &region.cookie, 0));
	CHECK(!try_transfer(&region, 8, 16, WRITE, 0));
	expect_nothing(&region.link);
	cancel_sent(&region.link);
	expect_status(&region.link, 8, RDS_RDMA_CANCELED);
	expect_nothing(&region.link);
	restore_link();
}

TEST_HARNESS_MAIN
