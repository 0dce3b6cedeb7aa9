// SPDX-License-Identifier: GPL-2.0-only
/* Long-lived regions, their rights, and the four ways to announce a Write. */
#include "fixture.h"
#include "region.h"

PAIR_TEST(registers_without_a_connection)
{
	struct region regions[BY_REGISTER + 1];
	struct link link;

	need_rdsx_pair();
	reset_connection();
	link = open_link();
	for (int how = BY_REGISTER; how >= BY_MAP; how--) {
		if (how == BY_REGISTER) {
			struct region unsent = new_region(link, 0, PAGE);

			CHECK(!try_register(&unsent, BY_GET_MR, 0, &unsent.cookie));
			CHECK(strcmp(association().state, "up"));
			meet();
		}
		regions[how] = new_region(link, 10, 9000);
		publish(&regions[how], how, 0);
	}
	for (int how = BY_MAP; how <= BY_REGISTER; how++) {
		write_range(&regions[how], 0, 9000, WRITTEN, WRITE);
		target_sees(&regions[how], 0, 9000, WRITTEN);
	}
}

PAIR_TEST(region_outlives_connections)
{
	need_rdsx_pair();
	for (int how = BY_MAP; how <= BY_GET_MR; how++) {
		struct region region = offer(PAGE, how, 0);

		for (int seed = 10; seed < 13; seed++) {
			break_connection(&region.link);
			write_range(&region, 0, PAGE, seed, WRITE);
			target_sees(&region, 0, PAGE, seed);
		}
	}
}

/* The second peer is the target's own address. */
PAIR_TEST(region_serves_two_peers)
{
	struct region region = rdsx_offer(2 * PAGE, 0), own;

	write_range(&region, 0, PAGE, WRITTEN, WRITE);
	if (pair.b) {
		own = new_region(bound_link(pair.local), 0, 2 * PAGE);
		own.link.peer = region.link.self;
		own.cookie = region.cookie;
		fill(own.data, 0, 2 * PAGE, REWRITTEN);
		CHECK(!try_transfer(&own, PAGE, PAGE, WRITE, 0));
		expect_status(&own.link, PAGE, RDS_RDMA_SUCCESS);
		take_note(&region.link);
	}
	target_sees(&region, 0, PAGE, WRITTEN);
	target_sees(&region, PAGE, PAGE, REWRITTEN);
	read_range(&region, PAGE, PAGE, REWRITTEN, READ);
}

PAIR_TEST(read_only)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_READ_ONLY);

	expect_refused(&region, 0, PAGE, WRITE);
	read_range(&region, 0, PAGE, ORIGINAL, READ);
}

PAIR_TEST(write_only)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_WRITE_ONLY);

	expect_refused(&region, 0, PAGE, READ);
	write_range(&region, 0, PAGE, WRITTEN, WRITE);
	target_sees(&region, 0, PAGE, WRITTEN);
}

/* Hands a structure to the kernel, as an option or as a control message. */
typedef int submit_fn(const struct region *region, const void *body, size_t size);

static int submit_register(const struct region *region, const void *body, size_t size)
{
	return setsockopt(region->link.fd, SOL_RDS, RDSX_SO_REGISTER, body, size);
}

static int submit_sync(const struct region *region, const void *body, size_t size)
{
	return setsockopt(region->link.fd, SOL_RDS, RDSX_SO_SYNC, body, size);
}

static int send_options(const struct region *region, const void *body, size_t size,
			size_t payload)
{
	struct rds_iovec local = { (uintptr_t)region->data, 8 };
	struct rds_rdma_args args = operation(region, 0, &local, 1, WRITE);
	struct message message;

	message_init(&message, &region->link, region->data, payload);
	message_add(&message, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	message_add(&message, RDSX_CMSG_RDMA_OPTIONS, body, size);
	return sendmsg(region->link.fd, &message.header, 0);
}

static int submit_options(const struct region *region, const void *body, size_t size)
{
	return send_options(region, body, size, 0);
}

/* Spoils a valid structure in each way, and in the end submits it, grown. */
static void check_growth_rules(const struct region *region, submit_fn *submit,
			       const void *valid, size_t size, size_t flags_offset)
{
	__u32 words[32] = {};
	const size_t flags = flags_offset / sizeof(*words);

	memcpy(words, valid, size);
	CHECK_ERRNO(submit(region, words, size - 1), EINVAL);
	/* The flags, then the reserved words, then two words of excess. */
	for (size_t i = flags; i < size / sizeof(*words) + 2; i++) {
		words[i] ^= 0x100;
		CHECK_ERRNO(submit(region, words, size + 8), EINVAL);
		words[i] ^= 0x100;
	}
	CHECK_EQ(submit(region, words, size + 8), 0);
}

PAIR_TEST(region_args_are_strict)
{
	struct region region = rdsx_offer(PAGE, 0);
	struct rdsx_region_args args = {
		(uintptr_t)region.data, PAGE, (uintptr_t)&region.cookie, 0, {},
	};

	check_growth_rules(&region, submit_register, &args, sizeof(args),
			   offsetof(struct rdsx_region_args, flags));
	args.flags = RDSX_REGION_READ_ONLY | RDSX_REGION_WRITE_ONLY;
	CHECK_ERRNO(submit_register(&region, &args, sizeof(args)), EINVAL);
	args.flags = RDSX_REGION_READ_ONLY | RDSX_REGION_EVENTS;
	CHECK_ERRNO(submit_register(&region, &args, sizeof(args)), EINVAL);
}

PAIR_TEST(sync_args_are_strict)
{
	struct region region = rdsx_offer(1000, 0);
	struct rdsx_sync_args args = { region.cookie, 0, 1000, RDSX_SYNC_FOR_CPU, {} };

	if (pair.a)
		return;
	check_growth_rules(&region, submit_sync, &args, sizeof(args),
			   offsetof(struct rdsx_sync_args, flags));
	CHECK_ERRNO(try_sync(&region, 0, 1, 0), EINVAL);
	CHECK_ERRNO(try_sync(&region, 0, 1, RDSX_SYNC_FOR_CPU | RDSX_SYNC_FOR_DEVICE), EINVAL);
	CHECK_ERRNO(try_sync(&region, 1, 1000, RDSX_SYNC_FOR_CPU), EINVAL);
	CHECK_ERRNO(try_sync(&region, SIZE_MAX, 2, RDSX_SYNC_FOR_CPU), EINVAL);
	CHECK_ERRNO(try_sync(&region, 2, SIZE_MAX, RDSX_SYNC_FOR_DEVICE), EINVAL);
}

PAIR_TEST(rdma_options_are_strict)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_EVENTS);
	struct rdsx_rdma_options options = { .flags = RDSX_RDMA_IMMEDIATE };

	if (pair.a) {
		CHECK_ERRNO(send_options(&region, &options, sizeof(options), 1), EINVAL);
		CHECK_ERRNO(try_transfer(&region, 0, 8, READ | IMMEDIATE, 0), EINVAL);
		check_growth_rules(&region, submit_options, &options, sizeof(options),
				   offsetof(struct rdsx_rdma_options, flags));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	}
	expect_event(&region);
}

/* rxe's word for the last Read is not enough, so an empty one follows. */
static bool guards_reads(const struct link *link)
{
	return !strncmp(link->device.name, "rxe", 3);
}

/* Runs one small operation on a quiet connection. Returns the requests that guard it. */
static int measure(struct counters *start, unsigned int region_flags, __u64 flags)
{
	struct region region = rdsx_offer(PAGE, region_flags);

	skip_unless(!is_iwarp(&region.link), "InfiniBand or RoCE: iWARP adds requests");
	settle(&region.link);
	write_range(&region, 0, 64, WRITTEN, SILENT_WRITE);
	read_counters(start);
	if (flags & WRITE)
		write_range(&region, 0, 64, REWRITTEN, flags);
	else
		read_range(&region, 0, 64, WRITTEN, flags);
	if (flags & IMMEDIATE)
		expect_event(&region);
	expect_nothing(&region.link);
	return !(flags & WRITE) && guards_reads(&region.link);
}

static void expect_cost(const struct counters *start, int requests, int at_target)
{
	if (pair.b) {
		CHECK_EQ(counted_since(start, "recv_completions"), at_target);
		return;
	}
	/* force_mr surrounds each transfer with requests for its registration. */
	if (!flag_from("RDSX_FORCE_MR"))
		CHECK_EQ(counted_since(start, "send_requests"), requests);
	CHECK_EQ(counted_since(start, "write_requests") +
		 counted_since(start, "read_requests"), 1);
	CHECK_EQ(counted_since(start, "send_doorbells"), 1);
}

PAIR_TEST(cost_with_message)
{
	struct counters start;

	measure(&start, 0, WRITE);
	expect_cost(&start, 2, 1);
}

PAIR_TEST(cost_of_immediate)
{
	struct counters start;

	measure(&start, RDSX_REGION_EVENTS, WRITE | IMMEDIATE);
	expect_cost(&start, 1, 1);
}

/* The heartbeat takes a queue that has no completions for stuck. */
PAIR_TEST(run_of_reads_completes_on_the_way)
{
	const int count = 100;
	struct region region = rdsx_offer(count * PAGE, 0);
	struct counters start;

	skip_unless(!is_iwarp(&region.link), "InfiniBand or RoCE: iWARP adds requests");
	settle(&region.link);
	start_counting(&start);
	for (int i = 0; pair.a && i < count; i++)
		CHECK(!try_transfer(&region, i * PAGE, 1, SILENT_READ,
				    i < count - 1 ? MSG_MORE : 0));
	for (int i = 0; pair.a && i < count; i++)
		expect_status(&region.link, i * PAGE, RDS_RDMA_SUCCESS);
	if (pair.a) {
		CHECK_GE(counted_since(&start, "send_completions"),
			 count / tunable("signal_interval"));
		CHECK_EQ(counted_since(&start, "guard_requests") > 0, guards_reads(&region.link));
	}
	meet();
}

/* There a status needs a Read to confirm it, but one does for a whole batch. */
PAIR_TEST(iwarp_confirms_once_per_batch)
{
	struct region region = rdsx_offer(PAGE, 0);
	struct counters start;
	const int count = 8;

	skip_unless(is_iwarp(&region.link), "iWARP");
	settle(&region.link);
	write_range(&region, 0, 64, WRITTEN, SILENT_WRITE);
	start_counting(&start);
	for (int i = 0; pair.a && i < count; i++)
		CHECK(!try_transfer(&region, i, 1, SILENT_WRITE, i < count - 1 ? MSG_MORE : 0));
	for (int i = 0; pair.a && i < count; i++)
		expect_status(&region.link, i, RDS_RDMA_SUCCESS);
	meet();
	if (pair.b) {
		CHECK_EQ(counted_since(&start, "recv_completions"), 0);
		return;
	}
	CHECK_EQ(counted_since(&start, "write_requests"), count);
	CHECK_EQ(counted_since(&start, "confirm_requests"),
		 counted_since(&start, "send_doorbells"));
	CHECK_LE(counted_since(&start, "confirm_requests"), count / 2);
}

static void expect_silence(__u64 flags)
{
	struct counters start;
	int guards = measure(&start, RDSX_REGION_EVENTS, flags);

	expect_cost(&start, 1 + guards, 0);
	if (pair.b) {
		CHECK_EQ(counted_since(&start, "send_completions"), 0);
		CHECK_EQ(counted_since(&start, "syncs_for_cpu"), 0);
	}
}

PAIR_TEST(cost_of_silent_write)
{
	expect_silence(SILENT_WRITE);
}

PAIR_TEST(cost_of_silent_read)
{
	expect_silence(SILENT_READ);
}

PAIR_TEST(cost_of_use_once)
{
	struct counters start;

	measure(&start, RDSX_REGION_USE_ONCE, WRITE);
	expect_cost(&start, 2, 1);
	CHECK_EQ(counted_since(&start, "local_invalidations"), 0);
	CHECK_EQ(counted_since(&start, "remote_invalidations"), pair.b);
}

PAIR_TEST(silent_operations_leave_no_trace)
{
	struct region region = rdsx_offer(long_length(), RDSX_REGION_EVENTS);

	write_range(&region, 0, region.length, WRITTEN, SILENT_WRITE);
	read_range(&region, 1, 70000, WRITTEN, SILENT_READ);
	CHECK_EQ(poll_link(&region.link, POLLIN, 0), 0);
	round_trip(&region.link);
	sync_range(&region, 0, region.length, RDSX_SYNC_FOR_CPU);
	target_sees(&region, 0, region.length, WRITTEN);
}

PAIR_TEST(events_coalesce)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_EVENTS), other = region;
	struct link marker = open_link();

	other.data = new_region(region.link, 0, PAGE).data;
	publish(&other, BY_REGISTER, RDSX_REGION_EVENTS);
	for (int seed = 10; seed <= 20; seed++)
		write_range(&region, 0, PAGE, seed, WRITE | IMMEDIATE);
	/* Once this is through, the target has seen every one of those Writes. */
	round_trip(&marker);
	expect_event(&region);
	target_sees(&region, 0, PAGE, 20);
	expect_nothing(&region.link);

	write_range(&other, 0, PAGE, WRITTEN, WRITE | IMMEDIATE);
	expect_event(&other);
	write_range(&region, 0, PAGE, REWRITTEN, WRITE | IMMEDIATE);
	expect_event(&region);
	target_sees(&region, 0, PAGE, REWRITTEN);
}

/* A Write may have landed whose announcement was lost with the connection. */
PAIR_TEST(event_after_reconnect)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_EVENTS);
	struct link other = open_link();

	write_range(&region, 0, PAGE, WRITTEN, SILENT_WRITE);
	break_connection(&other);
	expect_event(&region);
	target_sees(&region, 0, PAGE, WRITTEN);
	write_range(&region, 0, PAGE, REWRITTEN, WRITE | IMMEDIATE);
	expect_event(&region);
	target_sees(&region, 0, PAGE, REWRITTEN);
}

/* Each lost answer makes the target give it again. */
PAIR_TEST(reads_outlast_lost_answers)
{
	struct region region = rdsx_offer(8 * KIB, 0);
	struct counters start;

	need_netem();
	read_counters(&start);
	if (pair.b)
		impair_link("loss 1%");
	meet();
	for (int i = 0; pair.a && i < 300; i++) {
		fill(region.data, 0, region.length, BLANK);
		CHECK(!try_transfer(&region, 0, region.length, SILENT_READ, 0));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		verify(region.data, 0, region.length, ORIGINAL);
	}
	meet();
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
}

TEST_HARNESS_MAIN
