// SPDX-License-Identifier: GPL-2.0-only
/* Fetch-and-add and compare-and-swap on a word of side b. */
#include <signal.h>
#include <sys/prctl.h>

#include "fixture.h"
#include "region.h"

#define WORD		64	/* its offset in the region */
#define ADDITIONS	1000

static struct region word_holding(__u64 value, enum registration how, __u64 flags)
{
	struct region region;

	need_rdsx_pair();
	region = new_region(connected_link(), 0, PAGE);
	if (pair.b)
		*(__u64 *)(region.data + WORD) = value;
	publish(&region, how, flags);
	return region;
}

/* The old value goes to the start of side a's buffer. */
static struct rds_atomic_args on_word(const struct region *region, __u64 flags)
{
	return atomic_on(region, WORD, (__u64 *)region->data, flags);
}

static void expect_change(const struct region *region, int type,
			  struct rds_atomic_args args, __u64 from, __u64 to)
{
	if (pair.a) {
		*(__u64 *)region->data = ~from;
		CHECK(!try_atomic(&region->link, type, &args));
		expect_status(&region->link, WORD, RDS_RDMA_SUCCESS);
		CHECK_EQ(*(__u64 *)region->data, from);
	} else {
		take_note(&region->link);
		CHECK_EQ(*(__u64 *)(region->data + WORD), to);
	}
	meet();
}

PAIR_TEST(fetch_and_add)
{
	for (int how = BY_MAP; how <= BY_REGISTER; how++) {
		struct region region = word_holding(0xffffffff, how, 0);
		struct rds_atomic_args args = on_word(&region, 0);

		need_atomics(&region.link);
		args.fadd.add = 2;
		expect_change(&region, RDS_CMSG_ATOMIC_FADD, args, 0xffffffff, 0x100000001);
		args.fadd.add = -3;
		expect_change(&region, RDS_CMSG_ATOMIC_FADD, args, 0x100000001, 0xfffffffe);
	}
}

PAIR_TEST(compare_and_swap)
{
	struct region region = word_holding(5, BY_MAP, 0);
	struct rds_atomic_args args = on_word(&region, 0);

	need_atomics(&region.link);
	args.cswp.compare = 4;
	args.cswp.swap = 0x1122334455667788;
	expect_change(&region, RDS_CMSG_ATOMIC_CSWP, args, 5, 5);
	args.cswp.compare = 5;
	expect_change(&region, RDS_CMSG_ATOMIC_CSWP, args, 5, args.cswp.swap);
}

/* An adapter asks again. rxe takes the ack for the answer, and reports success. */
PAIR_TEST(plain_ack_is_no_answer)
{
	struct region region = word_holding(5, BY_MAP, 0);
	const char *lose_answer = getenv("RDSX_LOSE_ANSWER");
	__u64 *old = (__u64 *)region.data;
	struct rds_atomic_args args;
	bool is_fooled;

	need_adapter_atomics(&region.link);
	skip_unless(lose_answer, "a way to lose an atomic's answer, named in RDSX_LOSE_ANSWER");
	is_fooled = has_quirk(region.link.device.name, "acks_end_atomics");
	for (int silent = 0; silent <= 1; silent++) {
		args = on_word(&region, silent ? RDS_RDMA_SILENT : 0);
		args.fadd.add = 1;
		if (pair.b)
			store_number(lose_answer, 1);
		meet();
		if (pair.a) {
			*old = 99;
			CHECK(!try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &args));
			expect_status(&region.link, WORD,
				      is_fooled ? RDS_RDMA_DROPPED : RDS_RDMA_SUCCESS);
			CHECK_EQ(*old, is_fooled ? 99 : 5 + silent);
		} else if (!silent) {
			take_note(&region.link);
		}
		meet();
	}
	args = on_word(&region, 0);
	args.fadd.add = 1;
	expect_change(&region, RDS_CMSG_ATOMIC_FADD, args, 7, 8);
}

PAIR_TEST(trivial_masks_need_no_masked_opcode)
{
	struct region region = word_holding(5, BY_MAP, 0);
	struct rds_atomic_args args = on_word(&region, 0);

	need_atomics(&region.link);
	args.m_fadd.add = 1;
	expect_change(&region, RDS_CMSG_MASKED_ATOMIC_FADD, args, 5, 6);
	args.m_cswp.compare = 6;
	args.m_cswp.swap = 9;
	args.m_cswp.compare_mask = UINT64_MAX;
	args.m_cswp.swap_mask = UINT64_MAX;
	expect_change(&region, RDS_CMSG_MASKED_ATOMIC_CSWP, args, 6, 9);
}

PAIR_TEST(sendmsg_refuses_what_neither_end_can_do)
{
	struct region region = word_holding(0x1ff, BY_MAP, 0);
	struct rds_atomic_args args = on_word(&region, 0);
	__u32 able = value_of(pair.a, region.link.device.flags);

	if (able & value_of(pair.b, region.link.device.flags) & RDSX_DEVICE_PEER_ATOMICS)
		able |= RDSX_DEVICE_ATOMICS | RDSX_DEVICE_MASKED_ATOMICS;
	args.m_fadd.add = 1;
	args.m_fadd.nocarry_mask = 0x80;
	if (able & RDSX_DEVICE_MASKED_ATOMICS)
		expect_change(&region, RDS_CMSG_MASKED_ATOMIC_FADD, args, 0x1ff, 0x100);
	else if (pair.a)
		CHECK_ERRNO(try_atomic(&region.link, RDS_CMSG_MASKED_ATOMIC_FADD, &args),
			    EOPNOTSUPP);
	if (pair.a && !(able & RDSX_DEVICE_ATOMICS)) {
		CHECK_ERRNO(try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &args), EOPNOTSUPP);
		CHECK_ERRNO(try_atomic(&region.link, RDS_CMSG_ATOMIC_CSWP, &args), EOPNOTSUPP);
	}
	round_trip(&region.link);
}

PAIR_TEST(masked_operations)
{
	struct region region = word_holding(0x01ff00ff, BY_MAP, 0);
	struct rds_atomic_args args = on_word(&region, 0);

	skip_unless(region.link.device.flags & (RDSX_DEVICE_MASKED_ATOMICS |
						RDSX_DEVICE_PEER_ATOMICS),
		    "a device with masked atomics, or this module at both ends");
	/* The lowest byte's carry is dropped, and the third one's is not. */
	args.m_fadd.add = 0x00010001;
	args.m_fadd.nocarry_mask = 0x80;
	expect_change(&region, RDS_CMSG_MASKED_ATOMIC_FADD, args, 0x01ff00ff, 0x02000000);

	args.m_cswp.compare = 0x0300ffff;
	args.m_cswp.compare_mask = 0xff000000;
	args.m_cswp.swap = 0x77777777;
	args.m_cswp.swap_mask = 0x0000ff00;
	expect_change(&region, RDS_CMSG_MASKED_ATOMIC_CSWP, args, 0x02000000, 0x02000000);
	args.m_cswp.compare = 0x0200ffff;
	expect_change(&region, RDS_CMSG_MASKED_ATOMIC_CSWP, args, 0x02000000, 0x02007700);
}

PAIR_TEST(bad_addresses)
{
	struct region region = word_holding(0, BY_MAP, 0);
	struct rds_atomic_args args = on_word(&region, 0);
	long pins = pinned_pages();

	need_atomics(&region.link);
	args.remote_addr += 4;
	CHECK_ERRNO(try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &args), EINVAL);
	args.remote_addr -= 4;
	args.local_addr += 4;
	CHECK_ERRNO(try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &args), EFAULT);
	args.local_addr = 0;
	CHECK_ERRNO(try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &args), EFAULT);
	CHECK_EQ(pinned_pages(), pins);
	round_trip(&region.link);
}

static void add_without_the_right(unsigned int flags)
{
	struct region region = word_holding(5, BY_REGISTER, flags);
	struct rds_atomic_args args = on_word(&region, 0);

	need_atomics(&region.link);
	args.fadd.add = 1;
	if (pair.a) {
		CHECK(!try_atomic(&region.link, RDS_CMSG_ATOMIC_FADD, &args));
		if (region.link.device.flags & RDSX_DEVICE_ATOMICS)
			expect_access_error(&region.link);
		else
			expect_status(&region.link, WORD, RDS_RDMA_REMOTE_ERROR);
	}
	round_trip(&region.link);
	release(&region);
	if (pair.b)
		CHECK_EQ(*(__u64 *)(region.data + WORD), 5);
}

PAIR_TEST(narrow_rights_exclude_atomics)
{
	add_without_the_right(RDSX_REGION_READ_ONLY);
	add_without_the_right(RDSX_REGION_WRITE_ONLY);
}

/* Counts in @seen how often each old value comes. */
static pid_t start_adder(const struct region *shared, int *seen)
{
	struct rds_atomic_args args;
	struct region own;
	pid_t pid = fork();

	CHECK_GE(pid, 0);
	if (pid)
		return pid;
	CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	own = new_region(bound_link(pair.local), 0, PAGE);
	own.link.peer = shared->link.peer;
	own.cookie = shared->cookie;
	args = on_word(&own, RDS_RDMA_SILENT);
	args.fadd.add = 1;
	for (int i = 0; i < ADDITIONS; i++) {
		CHECK(!try_atomic(&own.link, RDS_CMSG_ATOMIC_FADD, &args));
		expect_status(&own.link, WORD, RDS_RDMA_SUCCESS);
		CHECK(*(__u64 *)own.data < 2 * ADDITIONS);
		__atomic_fetch_add(&seen[*(__u64 *)own.data], 1, __ATOMIC_RELAXED);
	}
	_exit(0);
}

static void add_from_two_processes(const struct region *region)
{
	int *seen = mmap(NULL, 2 * ADDITIONS * sizeof(*seen), PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t adders[2];
	int status;

	CHECK(seen != MAP_FAILED);
	for (int i = 0; i < 2; i++)
		adders[i] = start_adder(region, seen);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(waitpid(adders[i], &status, 0), adders[i]);
		CHECK_EQ(status, 0);
	}
	for (int old = 0; old < 2 * ADDITIONS; old++)
		CHECK_EQ(seen[old], 1);
}

PAIR_TEST(two_processes_add)
{
	struct region region = word_holding(0, BY_GET_MR, 0);

	need_atomics(&region.link);
	if (pair.a)
		add_from_two_processes(&region);
	round_trip(&region.link);
	sync_range(&region, WORD, sizeof(__u64), RDSX_SYNC_FOR_CPU);
	if (pair.b)
		CHECK_EQ(*(__u64 *)(region.data + WORD), 2 * ADDITIONS);
}

TEST_HARNESS_MAIN
