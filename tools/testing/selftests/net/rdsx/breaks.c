// SPDX-License-Identifier: GPL-2.0-only
/*
 * What becomes of an operation whose connection breaks. A cut on side a loses
 * the request; one on side b lets it run, and loses the answer. Operations for
 * an earlier life of the peer need a reload: see upgrade_cases.py.
 */
#include "fixture.h"
#include "librdsx.h"
#include "region.h"
#include "spec.h"

/* One packet, so that it arrives even if nothing is acknowledged. */
#define SLOT		((size_t)512)
#define WORD		(4 * SLOT)

enum loss { REQUEST, ANSWER };

static struct counters start;

static bool cuts(enum loss loss)
{
	return loss == REQUEST ? pair.a : pair.b;
}

/* Side a's buffer holds the WRITTEN pattern. */
static struct region begin_outage(enum loss loss, __u64 region_flags)
{
	struct region region = rdsx_offer(PAGE, region_flags);

	need_netem();
	if (pair.a) {
		/* A lost request to connect takes almost as long as the default. */
		set_tunable("heartbeat_ms", 2 * WAIT_SECONDS * 1000);
		fill(region.data, 0, region.length, WRITTEN);
	}
	settle(&region.link);
	read_counters(&start);
	if (cuts(loss))
		cut_link();
	meet();
	return region;
}

static void end_outage(enum loss loss)
{
	reset_both();
	if (cuts(loss))
		restore_link();
}

/* Also shows that no further message or status has come. */
static void expect_repeats(const struct region *region, bool some)
{
	round_trip(&region->link);
	if (pair.a)
		CHECK_EQ(counted_since(&start, "operations_repeated") > 0, some);
}

static void target_finds(const struct region *region, size_t offset, unsigned int seed)
{
	sync_range(region, offset, SLOT, RDSX_SYNC_FOR_CPU);
	target_sees(region, offset, SLOT, seed);
}

static bool has_come(const struct region *region, size_t offset, const void *wanted,
		     size_t length)
{
	CHECK(!try_sync(region, offset, length, RDSX_SYNC_FOR_CPU));
	return !memcmp(region->data + offset, wanted, length);
}

/* On side b. Waits for a Write to the first slot, and edits that: a repeat would show. */
static void edit_after_write(const struct region *region)
{
	__u8 written[SLOT];

	fill(written, 0, SLOT, WRITTEN);
	WAIT_UNTIL(has_come(region, 0, written, SLOT));
	target_edits(region, 0, SLOT);
	CHECK(!try_sync(region, 0, SLOT, RDSX_SYNC_FOR_DEVICE));
}

static int try_repeatable(const struct region *region, __u64 flags)
{
	struct rdsx_rdma_options options = { .flags = RDSX_RDMA_REPEATABLE };
	struct rds_iovec local = { (uintptr_t)region->data, SLOT };
	struct rds_rdma_args args = operation(region, 0, &local, 1, flags);
	struct message message;

	note_init(&message, &region->link);
	if (flags & RDS_RDMA_SILENT)
		message.payload.iov_len = 0;
	message_add(&message, RDSX_CMSG_RDMA_OPTIONS, &options, sizeof(options));
	message_add(&message, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	return sendmsg(region->link.fd, &message.header, 0) < 0 ? -1 : 0;
}

static void need_named_refusals(void)
{
	struct link link;

	need_rdsx_pair();
	link = bound_link(pair.local);
	skip_unless(names_refused_request(&link), "a device that names the refused request");
}

/* On side a: another socket posts an operation that the target will refuse. */
static struct link post_bad(struct region region, __u64 flags)
{
	region.link = sibling_link(&region.link);
	CHECK(!try_transfer(&region, region.length, 16, flags, 0));
	return region.link;
}

static void expect_failure(const struct link *link)
{
	CHECK(take(link, STATUS).notify.status != RDS_RDMA_SUCCESS);
}

/* The cut only holds all back until all are posted. It is the refusal that breaks. */
static void run_behind_refused(__u64 bad_flags)
{
	struct region region = begin_outage(REQUEST, 0);

	if (pair.a) {
		struct link bad = post_bad(region, bad_flags);

		CHECK(!try_transfer(&region, 0, SLOT, SILENT_WRITE, 0));
		CHECK(!try_transfer(&region, SLOT, SLOT, WRITE, 0));
		CHECK(!try_transfer(&region, 2 * SLOT, SLOT, READ, 0));
		restore_link();
		expect_failure(&bad);
		for (int slot = 0; slot < 3; slot++)
			expect_status(&region.link, slot * SLOT, RDS_RDMA_SUCCESS);
		verify(region.data + 2 * SLOT, 2 * SLOT, SLOT, ORIGINAL);
	} else {
		take_note(&region.link);
		take_note(&region.link);
		target_sees(&region, 0, 2 * SLOT, WRITTEN);
	}
	expect_repeats(&region, true);
}

PAIR_TEST(operations_behind_a_refused_write_run)
{
	need_named_refusals();
	run_behind_refused(SILENT_WRITE);
}

PAIR_TEST(operations_behind_a_refused_read_run)
{
	need_named_refusals();
	run_behind_refused(SILENT_READ);
}

/* On any device: the target has refused something, and lacks that message. */
PAIR_TEST(operations_behind_a_refused_write_and_its_message_run)
{
	run_behind_refused(WRITE);
}

static void need_device_atomics(void)
{
	struct link link;

	need_rdsx_pair();
	link = bound_link(pair.local);
	need_adapter_atomics(&link);
}

static __u64 original_word(void)
{
	__u64 word;

	fill((__u8 *)&word, WORD, sizeof(word), ORIGINAL);
	return word;
}

/* The old value goes to the start of side a's buffer. */
static void post_increment(const struct region *region, __u64 flags)
{
	struct rds_atomic_args args = atomic_on(region, WORD, (__u64 *)region->data, flags);

	args.fadd.add = 1;
	CHECK(!try_atomic(&region->link, RDS_CMSG_ATOMIC_FADD, &args));
}

static bool is_incremented_once(const struct region *region)
{
	__u64 wanted = original_word() + 1;

	return has_come(region, WORD, &wanted, sizeof(wanted));
}

static struct region begin_outage_with_atomics(void)
{
	need_named_refusals();
	need_device_atomics();
	return begin_outage(REQUEST, 0);
}

/* The increment was posted again. Its message has come, and it has counted once. */
static void expect_repeated_increment(const struct region *region)
{
	if (pair.b)
		take_note(&region->link);
	expect_repeats(region, true);
	if (pair.b)
		CHECK(is_incremented_once(region));
}

PAIR_TEST(atomic_behind_a_refused_write_counts_once)
{
	struct region region = begin_outage_with_atomics();

	if (pair.a) {
		struct link bad = post_bad(region, SILENT_WRITE);

		post_increment(&region, 0);
		restore_link();
		expect_access_error(&bad);
		expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
		CHECK_EQ(*(__u64 *)region.data, original_word());
	}
	expect_repeated_increment(&region);
}

/* The Write is to the first slot, and the old value goes to the second of side a's buffer. */
static void post_write_and_increment(const struct region *region, size_t word)
{
	struct rds_atomic_args add = atomic_on(region, word, (__u64 *)(region->data + SLOT), 0);

	add.fadd.add = 1;
	CHECK_EQ(try_write_and_add(region, SLOT, &add), NOTE_SIZE);
}

PAIR_TEST(both_operations_of_a_message_run_behind_a_refused_write)
{
	struct region region = begin_outage_with_atomics();

	if (pair.a) {
		struct link bad = post_bad(region, SILENT_WRITE);

		post_write_and_increment(&region, WORD);
		restore_link();
		expect_access_error(&bad);
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		expect_status(&region.link, WORD, RDS_RDMA_SUCCESS);
		CHECK_EQ(*(__u64 *)(region.data + SLOT), original_word());
	}
	expect_repeated_increment(&region);
	target_finds(&region, 0, WRITTEN);
}

/* The refusal falls between the two operations of one message, and drops its datagram. */
PAIR_TEST(write_before_its_refused_atomic_has_succeeded)
{
	struct region region = begin_outage_with_atomics();

	if (pair.a) {
		post_write_and_increment(&region, region.length);
		restore_link();
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		expect_status(&region.link, region.length, RDS_RDMA_REMOTE_ERROR);
	}
	expect_repeats(&region, false);
	target_finds(&region, 0, WRITTEN);
}

PAIR_TEST(atomic_without_an_answer_is_dropped)
{
	struct region region;

	need_device_atomics();
	region = begin_outage(ANSWER, 0);
	if (pair.a)
		post_increment(&region, RDS_RDMA_SILENT);
	else
		WAIT_UNTIL(is_incremented_once(&region));
	end_outage(ANSWER);
	if (pair.a)
		expect_status(&region.link, WORD, RDS_RDMA_DROPPED);
	expect_repeats(&region, false);
	if (pair.b)
		CHECK(is_incremented_once(&region));
}

/* The datagram that vouches for a silent Write is another socket's. */
static void write_before_a_datagram(__u64 flags)
{
	struct region region = begin_outage(ANSWER, 0);
	struct link other = sibling_link(&region.link);

	if (pair.a) {
		CHECK(!try_transfer(&region, 0, SLOT, flags, 0));
		if (flags == SILENT_WRITE)
			send_datagram(&other, NOTE_SIZE, 0);
	} else {
		take_note(&region.link);
		edit_after_write(&region);
	}
	end_outage(ANSWER);
	if (pair.a) {
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		WAIT_UNTIL(!unacknowledged(&other));
	}
	expect_repeats(&region, false);
	target_finds(&region, 0, EDITED);
}

PAIR_TEST(write_whose_message_arrived_has_succeeded)
{
	write_before_a_datagram(WRITE);
}

PAIR_TEST(write_before_a_datagram_that_arrived_has_succeeded)
{
	write_before_a_datagram(SILENT_WRITE);
}

static void read_across_a_break(enum loss loss)
{
	struct region region = begin_outage(loss, 0);

	if (pair.a) {
		CHECK(!try_transfer(&region, 0, SLOT, SILENT_READ, 0));
		CHECK(!try_transfer(&region, SLOT, SLOT, READ, 0));
	}
	end_outage(loss);
	if (pair.a) {
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		expect_status(&region.link, SLOT, RDS_RDMA_SUCCESS);
		verify(region.data, 0, 2 * SLOT, ORIGINAL);
	} else {
		take_note(&region.link);
	}
	expect_repeats(&region, true);
}

PAIR_TEST(lost_read_is_repeated)
{
	read_across_a_break(REQUEST);
}

PAIR_TEST(read_without_an_answer_is_repeated)
{
	read_across_a_break(ANSWER);
}

PAIR_TEST(lost_read_of_a_region_that_has_gone_fails_its_check)
{
	struct region region = begin_outage(REQUEST, 0);

	if (pair.a)
		CHECK(!try_transfer(&region, 0, SLOT, READ, 0));
	release(&region);
	end_outage(REQUEST);
	if (pair.a)
		expect_status(&region.link, 0, RDS_RDMA_REMOTE_ERROR);
	round_trip(&region.link);
	CHECK_GE(sum_of_both(counted_since(&start, "cookies_checked")), 1);
}

/* If the message has arrived the key is dead, and a repeat would be refused. */
static void use_once_across_a_break(enum loss loss)
{
	struct region region = begin_outage(loss, RDSX_REGION_USE_ONCE);

	if (pair.a)
		CHECK(!try_transfer(&region, 0, SLOT, WRITE, 0));
	else if (loss == ANSWER)
		take_note(&region.link);
	end_outage(loss);
	if (pair.a)
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	else if (loss == REQUEST)
		take_note(&region.link);
	expect_repeats(&region, loss == REQUEST);
	target_sees(&region, 0, SLOT, WRITTEN);
	if (pair.b)
		CHECK_ERRNO(try_free(&region, 0), EINVAL);
}

PAIR_TEST(lost_write_to_a_use_once_region_is_repeated)
{
	use_once_across_a_break(REQUEST);
}

PAIR_TEST(write_that_used_up_its_region_has_succeeded)
{
	use_once_across_a_break(ANSWER);
}

PAIR_TEST(lost_write_is_dropped_with_its_message)
{
	struct region region = begin_outage(REQUEST, 0);

	if (pair.a)
		CHECK(!try_transfer(&region, 0, SLOT, WRITE, 0));
	end_outage(REQUEST);
	if (pair.a)
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
	expect_repeats(&region, false);
	target_finds(&region, 0, ORIGINAL);
}

static void land_silently_before_a_break(bool repeatable)
{
	struct region region = begin_outage(ANSWER, 0);

	if (pair.b)
		edit_after_write(&region);
	else if (repeatable)
		CHECK(!try_repeatable(&region, SILENT_WRITE));
	else
		CHECK(!try_transfer(&region, 0, SLOT, SILENT_WRITE, 0));
	end_outage(ANSWER);
	if (pair.a)
		expect_status(&region.link, 0, repeatable ? RDS_RDMA_SUCCESS : RDS_RDMA_DROPPED);
	expect_repeats(&region, repeatable);
	target_finds(&region, 0, repeatable ? WRITTEN : EDITED);
}

PAIR_TEST(write_that_nothing_vouches_for_lands_once)
{
	land_silently_before_a_break(false);
}

PAIR_TEST(repeatable_write_may_land_twice)
{
	land_silently_before_a_break(true);
}

/* Through the library. */
PAIR_TEST(lost_repeatable_write_is_repeated)
{
	struct region region = begin_outage(REQUEST, 0);
	const __u8 note[NOTE_SIZE] = {};
	struct rdsx_message message = {
		.to = &region.link.peer, .data = note, .length = sizeof(note),
	};
	struct rdsx_operation write = {
		.cookie = region.cookie, .local = region.data, .length = SLOT,
		.flags = WRITE | RDS_RDMA_NOTIFY_ME | RDSX_POST_REPEATABLE,
	};

	if (pair.a)
		CHECK_GE(rdsx_post(region.link.fd, &message, &write), 0);
	end_outage(REQUEST);
	if (pair.a)
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	else
		take_note(&region.link);
	target_sees(&region, 0, SLOT, WRITTEN);
	expect_repeats(&region, true);
}

/* The Write need not wait for the congested port, but its message must. */
PAIR_TEST(message_of_a_repeated_write_keeps_its_place)
{
	struct region region = begin_outage(REQUEST, 0);
	const size_t ballast = 64 * KIB;

	if (pair.a) {
		send_datagram(&region.link, 20, 1);
		CHECK(!try_repeatable(&region, WRITE));
	}
	meet();
	if (pair.a) {
		WAIT_UNTIL(counted_since(&start, "congestion_maps_received"));
	} else {
		struct link neighbour = bound_link(pair.local);

		set_option(&region.link, SOL_SOCKET, SO_RCVBUFFORCE, ballast / 2);
		neighbour.peer = region.link.self;
		send_datagram(&neighbour, ballast, 0);
		CHECK_EQ(poll_link(&region.link, POLLIN, WAIT_SECONDS * 1000), POLLIN);
		/* An idle peer gets the map only with a frame. No socket has port 1. */
		neighbour.peer = region.link.peer;
		neighbour.peer.sin_port = htons(1);
		send_datagram(&neighbour, 0, 0);
	}
	end_outage(REQUEST);
	if (pair.a) {
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		CHECK_GE(counted_since(&start, "flows_parked"), 1);
	}
	meet();
	if (pair.b) {
		CHECK_EQ(take(&region.link, DATAGRAM).length, ballast);
		expect_datagram(&region.link, 20, 1);
		take_note(&region.link);
	}
	settle(&region.link);
}

/* The answer is the first thing on the new connection, and the report comes after it. */
PAIR_TEST(status_from_the_report_comes_before_the_answer)
{
	struct region region = begin_outage(ANSWER, 0);

	if (pair.a)
		CHECK(!try_transfer(&region, 0, SLOT, WRITE, 0));
	else
		take_note(&region.link);
	reset_both();
	if (pair.b) {
		send_datagram(&region.link, 20, 1);
		meet();
		restore_link();
	} else {
		/* The report answers our greeting, and so is late. */
		impair_link("delay 100ms");
		meet();
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
		expect_datagram(&region.link, 20, 1);
		restore_link();
	}
}

PAIR_TEST(only_a_write_can_be_repeatable)
{
	struct region region = rdsx_offer(PAGE, 0);

	if (pair.a) {
		CHECK_ERRNO(try_repeatable(&region, READ), EINVAL);
		CHECK_ERRNO(try_repeatable(&region, SILENT_READ), EINVAL);
		CHECK(!try_repeatable(&region, SILENT_WRITE));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	}
	round_trip(&region.link);
}

/* Both would be repeated, if a connection came in time. */
PAIR_TEST(operations_are_dropped_if_no_connection_comes)
{
	struct region region = begin_outage(REQUEST, 0);

	if (pair.a) {
		CHECK(!try_repeatable(&region, WRITE));
		CHECK(!try_transfer(&region, SLOT, SLOT, SILENT_READ, 0));
		set_tunable("heartbeat_ms", 1000);
	}
	reset_both();
	if (pair.a) {
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
		expect_status(&region.link, SLOT, RDS_RDMA_DROPPED);
		restore_link();
	}
	expect_repeats(&region, false);
	target_finds(&region, 0, ORIGINAL);
}

/* The Write aims at what a long Read fetches last. Neither asks for a fence. */
PAIR_TEST(read_does_not_see_the_write_that_follows_it)
{
	struct region region = rdsx_offer(long_length(), 0), source = region;
	size_t tail = region.length - SLOT;

	source.data = new_pages(region.length);
	for (unsigned int seed = ORIGINAL; seed < ORIGINAL + 8; seed++) {
		bool silent = seed % 2;

		if (pair.a) {
			fill(source.data + tail, tail, SLOT, seed + 1);
			CHECK(!try_transfer(&region, 0, region.length,
					    silent ? SILENT_READ : 0, MSG_MORE));
			CHECK(!try_transfer(&source, tail, SLOT, WRITE, 0));
			expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
			expect_status(&region.link, tail, RDS_RDMA_SUCCESS);
			verify(region.data + tail, tail, SLOT, seed);
		} else {
			if (!silent)
				take_note(&region.link);
			take_note(&region.link);
			target_sees(&region, tail, SLOT, seed + 1);
		}
		meet();
	}
}

TEST_HARNESS_MAIN
