// SPDX-License-Identifier: GPL-2.0-only
/*
 * System calls that race with a completion. Each round waits a random share of
 * what an undisturbed one took, from none to one and a half, before it strikes.
 * RDSX_SEED chooses other shares.
 */
#include <sys/mman.h>

#include "child.h"
#include "fixture.h"
#include "pins.h"
#include "region.h"
#include "spec.h"

#define ROUNDS		16
/* Each of these may cost a connection. */
#define TARGET_ROUNDS	6
#define SIZE		(4 * PAGE)
/* Of the local buffer, so that it has a neighbour in its first page. */
#define PAGE_OFFSET	64

/* Offsets in the region and in the local buffer, and so the statuses' tokens. */
#define READ_AT		0
#define WRITE_AT	SIZE
#define WORD_AT		(2 * SIZE)
#define LENGTH		(WORD_AT + sizeof(__u64))

/* In shared memory, so that a child can keep it up to date. */
static struct {
	struct region remote;	/* on a socket that outlasts the rounds */
	unsigned int written;	/* the pattern that the target must have */
	__u64 word;		/* and the word */
	int round;
	double span;		/* seconds that an undisturbed round took */
} *race;

static __u64 *word_of(const struct region *region)
{
	return (__u64 *)(region->data + WORD_AT);
}

static unsigned int round_pattern(void)
{
	return EDITED + 1 + race->round;
}

static void seed_delays(void)
{
	const char *text = getenv("RDSX_SEED") ?: "1";
	char *end;

	srand48(strtol(text, &end, 0));
	if (!*text || *end)
		fail("RDSX_SEED is \"%s\": set it to a number", text);
}

/* Comes before the race, which printing would disturb. In microseconds. */
static unsigned int draw_delay(int round, double span)
{
	unsigned int delay = round ? drand48() * 1.5e6 * span : 0;

	fprintf(stderr, "# round %d strikes after %u us of %.0f\n", round, delay, span * 1e6);
	return delay;
}

/* A buffer and a socket for one round. */
static struct region new_local(void)
{
	struct region local = new_region(sibling_link(&race->remote.link), PAGE_OFFSET, LENGTH);

	local.cookie = race->remote.cookie;
	fill(local.data + WRITE_AT, 0, SIZE, round_pattern());
	return local;
}

/* A Read, a Write and an atomic if there are any, each with a datagram. */
static void post_all(const struct region *local, int send_flags)
{
	struct rds_atomic_args add = atomic_on(local, WORD_AT, word_of(local), 0);
	struct message message;

	CHECK(!try_transfer(local, READ_AT, SIZE, READ, send_flags));
	CHECK(!try_transfer(local, WRITE_AT, SIZE, WRITE, send_flags));
	add.fadd.add = 1;
	note_init(&message, &local->link);
	message_add(&message, RDS_CMSG_ATOMIC_FADD, &add, sizeof(add));
	CHECK_EQ(sendmsg(local->link.fd, &message.header, send_flags), NOTE_SIZE);
}

static void note_success(__u64 token)
{
	if (token == WRITE_AT)
		race->written = round_pattern();
	race->word += token == WORD_AT;
}

/* For when nobody can read the statuses. */
static void note_all_succeeded(void)
{
	note_success(WRITE_AT);
	note_success(WORD_AT);
}

/* The local buffer has an operation's result if, and only if, it has succeeded. */
static void check_result(const struct region *local, __u64 token, bool succeeded)
{
	if (token == READ_AT)
		verify(local->data, 0, SIZE, succeeded ? ORIGINAL : BLANK);
	else if (token == WORD_AT && succeeded)
		CHECK_EQ(*word_of(local), race->word);
	else if (token == WORD_AT)
		verify(local->data + WORD_AT, WORD_AT, sizeof(__u64), BLANK);
}

enum statuses { MAY_BE_CANCELED = 1, BUFFER_IS_GONE = 2 };

/* Each operation has one. */
static void take_statuses(const struct region *local, enum statuses flags)
{
	int count = 3, seen = 0;

	for (int i = 0; i < count; i++) {
		struct rds_rdma_notify notify = take(&local->link, STATUS).notify;
		bool succeeded = notify.status == RDS_RDMA_SUCCESS;

		if (!succeeded && !(flags & MAY_BE_CANCELED && notify.status == RDS_RDMA_CANCELED))
			fail("the operation at offset %llu has status %d",
			     (unsigned long long)notify.user_token, notify.status);
		seen |= 1 << notify.user_token / SIZE;
		if (!(flags & BUFFER_IS_GONE))
			check_result(local, notify.user_token, succeeded);
		if (succeeded)
			note_success(notify.user_token);
	}
	CHECK_EQ(seen, (1 << count) - 1);
	expect_nothing(&local->link);
}

/* This Read also follows whatever the round has left on the connection. */
static __u64 read_target(void)
{
	const struct region *remote = &race->remote;

	CHECK(!try_transfer(remote, 0, LENGTH, SILENT_READ, 0));
	expect_status(&remote->link, 0, RDS_RDMA_SUCCESS);
	return *word_of(remote);
}

static void check_target(void)
{
	CHECK_EQ(read_target(), race->word);
	verify(race->remote.data + WRITE_AT, 0, SIZE, race->written);
}

/* The memory is the application's again, so nothing may land in it any more. */
static void check_left_alone(const struct region *local)
{
	fill(local->data, 0, LENGTH, EDITED);
	check_target();
	verify(local->data, 0, LENGTH, EDITED);
}

static void measure_span(void)
{
	struct region local = new_local();
	double start;

	race->word = read_target();
	start = seconds_now();
	post_all(&local, 0);
	take_statuses(&local, 0);
	race->span = seconds_now() - start;
	check_target();
	CHECK(!close(local.link.fd));
}

/* Side a runs the rounds. Side b only holds the region. */
static void run_rounds(void (*run_round)(struct region *local, unsigned int delay))
{
	race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		    -1, 0);
	CHECK(race != MAP_FAILED);
	race->remote = rdsx_offer(LENGTH, 0);
	if (pair.b)
		return;
	seed_delays();
	start_counting_pins();
	measure_span();
	for (int round = 0; round < ROUNDS; round++) {
		struct region local;

		race->round++;
		local = new_local();
		run_round(&local, draw_delay(round, race->span));
		expect_unpinned();
	}
}

/* Operations that are under way are waited for. */
static void close_round(struct region *local, unsigned int delay)
{
	post_all(local, 0);
	usleep(delay);
	CHECK(!close(local->link.fd));
	check_result(local, READ_AT, true);
	check_result(local, WORD_AT, true);
	expect_unpinned();
	note_all_succeeded();
	check_left_alone(local);
}

PAIR_TEST(close_against_completion)
{
	run_rounds(close_round);
}

/* In every other round the operations wait for a doorbell, and may never begin. */
static void cancel_round(struct region *local, unsigned int delay)
{
	post_all(local, race->round % 2 ? 0 : MSG_MORE);
	usleep(delay);
	cancel_sent(&local->link);
	CHECK_EQ(unacknowledged(&local->link), 0);
	expect_unpinned();
	take_statuses(local, MAY_BE_CANCELED);
	check_left_alone(local);
	CHECK(!close(local->link.fd));
}

PAIR_TEST(cancel_against_completion)
{
	run_rounds(cancel_round);
}

/* The store must not move the parent to a copy that the Read never reaches. */
static void fork_round(struct region *local, unsigned int delay)
{
	pid_t child;

	post_all(local, 0);
	usleep(delay);
	child = start_child();
	if (!child)
		await_kill();
	local->data[-1]++;
	take_statuses(local, 0);
	CHECK(!close(local->link.fd));
	kill_child(child);
	check_target();
}

PAIR_TEST(fork_against_completion)
{
	run_rounds(fork_round);
}

/* The operations keep the old pages, and never touch those that replace them. */
static void munmap_round(struct region *local, unsigned int delay)
{
	const size_t length = PAGE_OFFSET + LENGTH;
	__u8 *pages = local->data - PAGE_OFFSET;

	post_all(local, 0);
	usleep(delay);
	CHECK(!munmap(pages, length));
	CHECK(mmap(pages, length, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == pages);
	fill(pages, 0, length, EDITED);
	take_statuses(local, BUFFER_IS_GONE);
	check_target();
	verify(pages, 0, length, EDITED);
	CHECK(!close(local->link.fd));
}

PAIR_TEST(munmap_against_completion)
{
	run_rounds(munmap_round);
}

/* The child posts without end, so the kill can also find it within sendmsg(). */
static void kill_round(struct region *local, unsigned int delay)
{
	pid_t child = start_child();
	__u64 word;

	if (!child) {
		post_all(local, 0);
		take_statuses(local, 0);
		report_ready();
		for (;;) {
			post_all(local, 0);
			take_statuses(local, 0);
		}
	}
	CHECK(!close(local->link.fd));
	usleep(delay);
	kill_child(child);
	expect_unpinned();

	/* One atomic may have run without the child hearing of it. */
	word = read_target();
	CHECK(word == race->word || word == race->word + 1);
	race->word = word;
	verify(race->remote.data + WRITE_AT, 0, SIZE, round_pattern());
}

PAIR_TEST(kill_with_operations_in_flight)
{
	run_rounds(kill_round);
}

static struct region use_once_region(void)
{
	struct region region = new_region(open_link(), 0, SIZE);

	publish(&region, BY_GET_MR, RDS_RDMA_USE_ONCE);
	return region;
}

/* The Write's message and close() both want to release the region. */
static void target_close_round(const struct link *bystander, unsigned int delay)
{
	struct region region = use_once_region();

	if (pair.a) {
		CHECK(!try_transfer(&region, 0, SIZE, WRITE, 0));
		take(&region.link, STATUS);
		expect_nothing(&region.link);
	} else {
		usleep(delay);
	}
	CHECK(!close(region.link.fd));
	target_edits(&region, 0, SIZE);
	expect_unpinned();
	round_trip(bystander);
	/* siw can finish copying a piece after its key has died. */
	if (!is_iwarp(bystander))
		target_sees(&region, 0, SIZE, EDITED);
}

PAIR_TEST(target_closes_against_a_write)
{
	struct region first;
	struct link link;
	double span;

	need_rdsx_pair();
	seed_delays();
	start_counting_pins();
	link = connected_link();
	first = use_once_region();
	span = seconds_now();
	write_range(&first, 0, SIZE, WRITTEN, WRITE);
	span = seconds_now() - span;
	for (int round = 0; round < TARGET_ROUNDS; round++)
		target_close_round(&link, pair.b ? draw_delay(round, span) : 0);
}

TEST_HARNESS_MAIN
