// SPDX-License-Identifier: GPL-2.0-only
/* Atomics that the target's kernel does: once, and in order. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define WORD		64
#define ADDERS		2	/* on each side */
#define ADDITIONS	10000
#define TOTAL		(2 * ADDERS * ADDITIONS)
#define SLOTS		64	/* of a lane */
/* More than that. */
#define MANY		300
/* It changes nothing for small numbers, but keeps the atomic from most adapters. */
#define TOP_BIT		_BITULL(63)

static __u64 *word_of(const struct region *region)
{
	return (__u64 *)(region->data + WORD);
}

static struct region zero_word(size_t length)
{
	struct region region;

	need_rdsx_pair();
	region = new_region(connected_link(), 0, length);
	skip_unless(!(region.link.device.flags & RDSX_DEVICE_MASKED_ATOMICS),
		    "an atomic that the adapter lacks");
	*word_of(&region) = 0;
	publish(&region, BY_GET_MR, 0);
	return region;
}

static void post_add(const struct region *region, __u64 *old, __u64 mask, __u64 flags)
{
	struct rds_atomic_args args = atomic_on(region, WORD, old, flags);

	args.m_fadd.add = 1;
	args.m_fadd.nocarry_mask = mask;
	CHECK(!try_atomic(&region->link, RDS_CMSG_MASKED_ATOMIC_FADD, &args));
}

static void expect_word(const struct region *region, __u64 value)
{
	meet();
	sync_range(region, WORD, sizeof(value), RDSX_SYNC_FOR_CPU);
	if (pair.b)
		CHECK_EQ(*word_of(region), value);
}

/* Counts in @seen how often each old value comes. */
static pid_t start_adder(const struct region *shared, int count, __u64 mask, __u8 *seen)
{
	struct region own;
	pid_t pid = fork();
	__u64 *old;

	CHECK_GE(pid, 0);
	if (pid)
		return pid;
	CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	own = new_region(bound_link(pair.local), 0, PAGE);
	own.link.peer = pair.a ? shared->link.peer : shared->link.self;
	own.cookie = shared->cookie;
	old = (__u64 *)own.data;
	while (count--) {
		post_add(&own, old, mask, RDS_RDMA_SILENT);
		expect_status(&own.link, WORD, RDS_RDMA_SUCCESS);
		CHECK(*old < TOTAL);
		__atomic_fetch_add(&seen[*old], 1, __ATOMIC_RELAXED);
	}
	_exit(0);
}

static __u8 *new_tally(void)
{
	__u8 *seen = mmap(NULL, TOTAL, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(seen != MAP_FAILED);
	return seen;
}

static bool has_ended(pid_t *adder)
{
	int status;

	if (*adder && waitpid(*adder, &status, WNOHANG)) {
		CHECK_EQ(status, 0);
		*adder = 0;
	}
	return !*adder;
}

static void expect_each_value_once(const __u8 *seen, int total)
{
	static __u8 theirs[TOTAL];

	exchange(seen, theirs, TOTAL);
	for (int old = 0; old < total; old++)
		CHECK_EQ(seen[old] + theirs[old], 1);
}

static int sum_of(const __u8 *seen)
{
	int sum = 0;

	for (int i = 0; i < TOTAL; i++)
		sum += __atomic_load_n(&seen[i], __ATOMIC_RELAXED);
	return sum;
}

/* Side b's processes reach the word by its own address, and reset that connection too. */
PAIR_TEST(four_processes_add_through_resets)
{
	struct region region = zero_word(PAGE);
	__u64 mask = region.link.device.flags & RDSX_DEVICE_ATOMICS ? TOP_BIT : 0;
	struct rdsx_reset_args reset = { .local = pair.local.s_addr };
	__u8 *seen = new_tally();
	struct counters start;
	pid_t adders[ADDERS];
	int next_reset = 0;

	start_counting(&start);
	for (int i = 0; i < ADDERS; i++)
		adders[i] = start_adder(&region, ADDITIONS, mask, seen);
	while (!has_ended(&adders[0]) || !has_ended(&adders[1])) {
		if (sum_of(seen) > next_reset) {
			CHECK(!setsockopt(region.link.fd, SOL_RDS, RDSX_SO_RESET, &reset,
					  sizeof(reset)));
			next_reset = sum_of(seen) + 2000;
		}
		usleep(20000);
	}
	expect_each_value_once(seen, TOTAL);
	expect_word(&region, TOTAL);
	CHECK_GE(counted_since(&start, "connections_lost"), 5);
	CHECK_EQ(sum_of_both(counted_since(&start, "atomics_served")), TOTAL);
}

/* Plain atomics go by the adapter, if there is one, and so must the kernel's. */
PAIR_TEST(both_kinds_share_a_word)
{
	struct region region = zero_word(PAGE);
	__u8 *seen = new_tally();
	pid_t adder = start_adder(&region, 1000, pair.a ? 0 : TOP_BIT, seen);

	WAIT_UNTIL(has_ended(&adder));
	expect_each_value_once(seen, 2000);
	expect_word(&region, 2000);
}

PAIR_TEST(own_program_shares_a_word_with_the_cpu)
{
	struct region region = zero_word(PAGE);
	__u64 *old = (__u64 *)region.data, own = 0;

	skip_unless(region.link.device.flags & RDSX_DEVICE_CPU_ATOMICS, "atomics by the CPU");
	for (int i = 0; i < MANY && pair.a; i++) {
		post_add(&region, old, 0, 0);
		expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
	}
	for (int notes = 0; notes < MANY && pair.b;) {
		for (int i = 0; i < 1000; i++, own++)
			__atomic_fetch_add(word_of(&region), 1, __ATOMIC_SEQ_CST);
		if (poll_link(&region.link, POLLIN, 0)) {
			take_note(&region.link);
			notes++;
		}
	}
	release(&region);
	if (pair.b)
		CHECK_EQ(*word_of(&region), own + MANY);
}

/* On return the atomic has run, and side a has not heard of that. */
static void add_and_lose_the_answer(const struct region *region, __u64 *old,
				    struct counters *start)
{
	need_netem();
	settle(&region->link);
	read_counters(start);
	if (pair.b)
		cut_link();
	meet();
	if (pair.a)
		post_add(region, old, TOP_BIT, RDS_RDMA_SILENT);
	else
		WAIT_UNTIL(counted_since(start, "atomics_served"));
	meet();
}

PAIR_TEST(lost_answer_is_given_again)
{
	struct region region = zero_word(PAGE);
	__u64 *old = (__u64 *)region.data;
	struct counters start;

	add_and_lose_the_answer(&region, old, &start);
	reset_both();
	if (pair.b)
		restore_link();
	if (pair.a) {
		expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
		CHECK_EQ(*old, 0);
	}
	expect_word(&region, 1);
	CHECK_EQ(counted_since(&start, "atomics_replayed"), pair.b);
}

/* The region is still there, but the record of what has run is not. */
PAIR_TEST(atomic_is_not_repeated_to_a_peer_that_has_forgotten)
{
	struct region first = zero_word(PAGE), region = first;
	struct rdsx_peer_args args = {};
	struct counters start;

	region.link = open_link();
	publish(&region, BY_GET_MR, 0);
	first.cookie = region.cookie;
	add_and_lose_the_answer(&first, (__u64 *)region.data, &start);
	if (pair.a)
		reset_connection();
	meet();
	if (pair.b) {
		set_linger(&first.link, 0);
		CHECK(!close(first.link.fd));
		memcpy(&args.addr, &region.link.peer, sizeof(region.link.peer));
		CHECK(!setsockopt(region.link.fd, SOL_RDS, RDSX_SO_FORGET, &args, sizeof(args)));
		restore_link();
	} else {
		expect_status(&first.link, WORD, RDS_RDMA_DROPPED);
	}
	expect_word(&region, 1);
}

PAIR_TEST(many_keep_their_order)
{
	struct region region = zero_word(PAGE);
	__u64 *old = (__u64 *)new_pages(MANY * sizeof(*old));

	for (int i = 0; i < MANY && pair.a; i++) {
		post_add(&region, &old[i], TOP_BIT, RDS_RDMA_SILENT);
		if (i == MANY / 2)
			reset_connection();
	}
	for (int i = 0; i < MANY && pair.a; i++) {
		expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
		CHECK_EQ(old[i], i);
	}
	expect_word(&region, MANY);
}

/* Side b has made a port congested, or cleared it. Side a hears even if its own link is cut. */
static void pass_map_on(const struct link *link, const struct counters *before)
{
	struct link nowhere = *link;

	/* An idle peer gets the map only with a frame. No socket has port 1. */
	nowhere.peer.sin_port = htons(1);
	if (pair.b)
		send_datagram(&nowhere, 0, 0);
	else
		WAIT_UNTIL(counted_since(before, "congestion_maps_received"));
	meet();
}

/* It waits for a congested port while later ones take every slot, and those outlast the break. */
PAIR_TEST(overtaken_atomic_gets_a_slot_after_a_break)
{
	struct region region = zero_word(PAGE), crowded = region;
	__u64 *old = (__u64 *)new_pages(PAGE);
	struct link reader = open_link(), filler = memory_link("127.0.0.1");
	struct counters start;

	need_netem();
	settle(&region.link);
	crowded.link.peer = reader.peer;
	filler.peer = reader.self;
	set_option(&reader, SOL_SOCKET, SO_RCVBUF, PAGE);
	if (pair.a) {
		cut_link();
		/* The Read holds the atomic back until the map has come. */
		CHECK(!try_transfer(&region, 0, 8, SILENT_READ, 0));
		post_add(&crowded, &old[SLOTS], TOP_BIT, 0);
	}
	start_counting(&start);
	if (pair.b)
		send_datagram(&filler, 64 * KIB, 0);
	pass_map_on(&region.link, &start);
	if (pair.a) {
		restore_link();
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		WAIT_UNTIL(counted_since(&start, "flows_parked"));
		cut_link();
		for (int i = 0; i < SLOTS; i++)
			post_add(&region, &old[i], TOP_BIT, RDS_RDMA_SILENT);
		WAIT_UNTIL(counted_since(&start, "atomics_sent") >= SLOTS);
	}
	start_counting(&start);
	reader.peer = filler.self;
	if (pair.b)
		expect_datagram(&reader, 64 * KIB, 0);
	pass_map_on(&region.link, &start);
	reset_both();
	if (pair.a) {
		restore_link();
		for (int i = 0; i <= SLOTS; i++) {
			expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
			CHECK_EQ(old[i], i);
		}
	} else {
		reader.peer = region.link.peer;
		take_note(&reader);
	}
	expect_word(&region, SLOTS + 1);
}

/* A Write of the word, an addition and a Read, with no wait between. Each sees the one before. */
PAIR_TEST(reads_and_writes_keep_their_order)
{
	struct region region = zero_word(4 * MIB), copy = region;
	__u64 *old = (__u64 *)new_pages(PAGE);

	copy.data = new_pages(PAGE);
	for (__u64 round = 1; round <= 100 && pair.a; round++) {
		*word_of(&region) = round * 1000;
		CHECK(!try_transfer(&region, WORD, 8, SILENT_WRITE, MSG_MORE));
		post_add(&region, &old[0], TOP_BIT, RDS_RDMA_SILENT);
		CHECK(!try_transfer(&copy, WORD, 8, SILENT_READ, MSG_MORE));
		post_add(&region, &old[1], TOP_BIT, RDS_RDMA_SILENT);
		for (int i = 0; i < 4; i++)
			expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
		CHECK_EQ(old[0], round * 1000);
		CHECK_EQ(*word_of(&copy), round * 1000 + 1);
		CHECK_EQ(old[1], round * 1000 + 1);
	}
	expect_word(&region, 100002);
}

static void unlock_behind_a_lost_write(__u64 mask)
{
	struct region region = zero_word(2 * PAGE);
	__u64 *old = (__u64 *)region.data;

	need_netem();
	settle(&region.link);
	if (pair.a) {
		cut_link();
		CHECK(!try_transfer(&region, PAGE, PAGE, SILENT_WRITE, 0));
		post_add(&region, old, mask, RDS_RDMA_SILENT);
	}
	reset_both();
	if (pair.a) {
		restore_link();
		/* This one is sent too early to know. */
		CHECK_EQ(poll_link(&region.link, POLLIN, WAIT_SECONDS * 1000), POLLIN);
		post_add(&region, old, mask, RDS_RDMA_SILENT);
		expect_status(&region.link, PAGE, RDS_RDMA_DROPPED);
		expect_status(&region.link, WORD, RDS_RDMA_DROPPED);
		expect_status(&region.link, WORD, RDS_RDMA_DROPPED);
	}
	expect_word(&region, 0);
	if (pair.a) {
		post_add(&region, old, mask, RDS_RDMA_SILENT);
		expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
	}
	expect_word(&region, 1);
}

PAIR_TEST(unlock_does_not_pass_a_lost_write)
{
	unlock_behind_a_lost_write(TOP_BIT);
	unlock_behind_a_lost_write(0);
}

/* Had the unlock run, a Write that is repeated would land after it. */
PAIR_TEST(unlock_waits_for_a_repeatable_write)
{
	struct rdsx_rdma_options options = { .flags = RDSX_RDMA_REPEATABLE };
	struct region region = zero_word(2 * PAGE);
	struct rds_iovec local = { (uintptr_t)region.data + PAGE, PAGE };
	struct rds_rdma_args write = operation(&region, PAGE, &local, 1, SILENT_WRITE);
	struct message message;

	need_netem();
	settle(&region.link);
	if (pair.b)
		cut_link();
	meet();
	if (pair.a) {
		message_init(&message, &region.link, "", 0);
		message_add(&message, RDSX_CMSG_RDMA_OPTIONS, &options, sizeof(options));
		message_add(&message, RDS_CMSG_RDMA_ARGS, &write, sizeof(write));
		CHECK(!sendmsg(region.link.fd, &message.header, 0));
		post_add(&region, (__u64 *)region.data, 0, RDS_RDMA_SILENT);
	}
	reset_both();
	expect_word(&region, 0);
	if (pair.b) {
		restore_link();
	} else {
		expect_status(&region.link, PAGE, RDS_RDMA_SUCCESS);
		expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
	}
	expect_word(&region, 1);
}

PAIR_TEST(refusal_breaks_nothing)
{
	struct region region = zero_word(PAGE), wrong = region;
	__u64 *old = (__u64 *)region.data;
	struct counters start;

	start_counting(&start);
	wrong.cookie += (__u64)(PAGE - WORD) << 32;
	for (int released = 0; released <= 1; released++) {
		if (pair.a) {
			*old = 99;
			post_add(released ? &region : &wrong, old, TOP_BIT, 0);
			expect_status(&region.link, WORD, RDS_RDMA_REMOTE_ERROR);
			CHECK_EQ(*old, 99);
		}
		round_trip(&region.link);
		if (!released)
			release(&region);
	}
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
	CHECK_EQ(counted_since(&start, "atomics_served"), 0);
}

PAIR_TEST(last_word_of_a_large_region)
{
	struct region region = zero_word(6 * MIB);
	const size_t at = region.length - sizeof(__u64);
	struct rds_atomic_args args = atomic_on(&region, at, (__u64 *)region.data, 0);
	__u64 *last = (__u64 *)(region.data + at), before = value_of(pair.b, *last);

	args.m_fadd.add = 1;
	for (int masked = 0; masked <= 1; masked++) {
		args.m_fadd.nocarry_mask = masked ? TOP_BIT : 0;
		if (pair.a) {
			CHECK(!try_atomic(&region.link, RDS_CMSG_MASKED_ATOMIC_FADD, &args));
			expect_status(&region.link, at, RDS_RDMA_SUCCESS);
			CHECK_EQ(*(__u64 *)region.data, before + masked);
		} else {
			take_note(&region.link);
			CHECK_EQ(*last, before + masked + 1);
		}
		meet();
	}
}

TEST_HARNESS_MAIN
