// SPDX-License-Identifier: GPL-2.0-only
/* What a status or a message says of the operations before it. */
#include <pthread.h>
#include <sys/resource.h>

#include "fixture.h"
#include "region.h"

#define ROUNDS	60
#define SLOT	((size_t)104)

enum question { ASK_READ, ASK_WRITE, ASK_SILENTLY, ASK_ACKED_READ, ASK_ACKED_WRITE, ASK_ATOMIC };

static void ask(const struct region *region, enum question question)
{
	static const __u64 flags[] = {
		READ, WRITE, SILENT_WRITE,
		READ | RDSX_RDMA_REMOTE_COMPLETE, WRITE | RDSX_RDMA_REMOTE_COMPLETE,
	};
	struct rds_atomic_args args = atomic_on(region, 0, (__u64 *)region->data, 0);

	if (question == ASK_ATOMIC)
		CHECK(!try_atomic(&region->link, RDS_CMSG_ATOMIC_FADD, &args));
	else
		CHECK(!try_transfer(region, 0, 100, flags[question], 0));
	if (question == ASK_SILENTLY)
		send_datagram(&region->link, NOTE_SIZE, 0);
}

/* Leaves the module's work items as little of this CPU as a program can. */
static void spin_until_readable(const struct link *link)
{
	double end = deadline();

	while (recv(link->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) < 0)
		CHECK(errno == EAGAIN && seconds_now() < end);
}

static void ask_each(const struct region *region, enum question question)
{
	CHECK(!setpriority(PRIO_PROCESS, 0, -10));
	for (int i = 0; i < ROUNDS; i++) {
		ask(region, question);
		spin_until_readable(&region->link);
		expect_status(&region->link, 0, RDS_RDMA_SUCCESS);
		expect_datagram(&region->link, 20, i);
	}
}

static void *answer_each(void *link)
{
	for (int i = 0; i < ROUNDS; i++) {
		take_note(link);
		send_datagram(link, 20, i);
	}
	return NULL;
}

static void status_comes_first(struct region *region, enum question question)
{
	if (pair.a)
		ask_each(region, question);
	else
		answer_each(&region->link);
	meet();
	release(region);
}

static struct region for_rdsx_to_ask(void)
{
	skip_unless(pair.rdsx || pair.b, "rdsx on side a");
	return offer(PAGE, BY_MAP, 0);
}

PAIR_TEST(status_of_a_transfer_comes_before_the_answer)
{
	for (int question = ASK_READ; question <= ASK_ACKED_WRITE; question++) {
		struct region region = for_rdsx_to_ask();

		status_comes_first(&region, question);
	}
}

PAIR_TEST(status_of_an_atomic_comes_before_the_answer)
{
	struct region region = rdsx_offer(PAGE, 0);

	need_atomics(&region.link);
	status_comes_first(&region, ASK_ATOMIC);
}

/* There the question and the answer go by two associations. */
PAIR_TEST(status_comes_first_within_one_address)
{
	struct region region, lent;
	struct link asker, owner;
	pthread_t thread;

	need_rdsx_pair();
	if (pair.b)
		return;
	loopback_links(&asker, &owner);
	region = new_region(asker, 0, PAGE);
	lent = new_region(owner, 0, PAGE);
	CHECK(!try_register(&lent, BY_GET_MR, 0, &region.cookie));
	CHECK(!pthread_create(&thread, NULL, answer_each, &owner));
	ask_each(&region, ASK_READ);
	CHECK(!pthread_join(thread, NULL));
}

/* Side a's Write cannot end, so whatever b sends might be an answer to it. */
PAIR_TEST(waiting_answer_holds_up_no_other_sender)
{
	struct region region = rdsx_offer(PAGE, 0);
	struct link neighbour = bound_link(pair.local);
	struct counters start;

	need_netem();
	neighbour.peer = region.link.self;
	start_counting(&start);
	if (pair.a) {
		cut_link();
		CHECK(!try_transfer(&region, 0, SLOT, SILENT_WRITE, 0));
	}
	meet();
	if (pair.b) {
		send_datagram(&region.link, 20, 1);
	} else {
		WAIT_UNTIL(counted_since(&start, "datagrams_received"));
		send_datagram(&neighbour, 30, 2);
		CHECK_EQ(take(&region.link, DATAGRAM).length, 30);
		restore_link();
		take(&region.link, STATUS);
		expect_datagram(&region.link, 20, 1);
	}
}

static void post_unheeded(const struct region *region, size_t offset, __u64 flags)
{
	struct rds_iovec local = { (uintptr_t)region->data + offset, SLOT };
	struct rds_rdma_args args = operation(region, offset, &local, 1, flags);

	args.flags &= ~RDS_RDMA_NOTIFY_ME;
	CHECK(!try_post(&region->link, args, 0));
}

/* On side a: a silent Write to the first slot is posted, and goes with its connection. */
static void lose_silent_write(const struct region *region, bool with_status)
{
	fill(region->data, 0, 2 * SLOT, WRITTEN);
	cut_link();
	if (with_status)
		CHECK(!try_transfer(region, 0, SLOT, SILENT_WRITE, 0));
	else
		post_unheeded(region, 0, SILENT_WRITE);
	reset_connection();
}

static void write_both_again(const struct region *region)
{
	round_trip(&region->link);
	write_range(region, 0, SLOT, REWRITTEN, SILENT_WRITE);
	write_range(region, SLOT, SLOT, REWRITTEN, WRITE);
	target_sees(region, 0, 2 * SLOT, REWRITTEN);
}

static void announce_lost_write(bool with_status)
{
	struct region region = rdsx_offer(PAGE, 0);

	need_netem();
	if (pair.a) {
		lose_silent_write(&region, with_status);
		CHECK(!try_transfer(&region, SLOT, SLOT, WRITE, 0));
		restore_link();
		WAIT_UNTIL(!unacknowledged(&region.link));
		if (with_status)
			expect_status(&region.link, 0, RDS_RDMA_DROPPED);
		expect_status(&region.link, SLOT, RDS_RDMA_DROPPED);
	}
	write_both_again(&region);
}

PAIR_TEST(message_does_not_announce_a_lost_write)
{
	announce_lost_write(true);
	announce_lost_write(false);
}

PAIR_TEST(program_that_has_heard_of_the_loss_goes_on)
{
	struct region region = rdsx_offer(PAGE, 0);

	need_netem();
	if (pair.a) {
		lose_silent_write(&region, true);
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
		restore_link();
	}
	write_both_again(&region);
}

/* It repeats each as it reads the status, so some failure is always unread. */
PAIR_TEST(pipeline_recovers_from_a_lost_write)
{
	struct region region = rdsx_offer(PAGE, 0);

	need_netem();
	if (pair.a) {
		lose_silent_write(&region, false);
		for (int slot = 1; slot <= 3; slot++)
			CHECK(!try_transfer(&region, slot * SLOT, SLOT, WRITE, 0));
		restore_link();
		for (int i = 0; i < 6; i++) {
			struct rds_rdma_notify notify = take(&region.link, STATUS).notify;

			CHECK_EQ(notify.status, i < 3 ? RDS_RDMA_DROPPED : RDS_RDMA_SUCCESS);
			if (notify.status)
				CHECK(!try_transfer(&region, notify.user_token, SLOT, WRITE, 0));
		}
	}
	for (int i = 0; pair.b && i < 3; i++)
		take_note(&region.link);
}

PAIR_TEST(program_without_statuses_loses_one_message)
{
	struct region region = rdsx_offer(PAGE, 0);

	need_netem();
	if (pair.a) {
		lose_silent_write(&region, false);
		post_unheeded(&region, SLOT, WRITE);
		restore_link();
	}
	write_both_again(&region);
}

PAIR_TEST(refused_write_is_not_announced)
{
	struct region region = rdsx_offer(PAGE, 0);
	struct rds_iovec local = { (uintptr_t)region.data, SLOT };
	struct rds_rdma_args past_end = operation(&region, PAGE, &local, 1, SILENT_WRITE);
	struct counters start;

	read_counters(&start);
	if (pair.a) {
		CHECK(!try_post(&region.link, past_end, 0));
		WAIT_UNTIL(counted_since(&start, "connections_lost"));
		CHECK(!try_transfer(&region, SLOT, SLOT, WRITE, 0));
		WAIT_UNTIL(!unacknowledged(&region.link));
		expect_access_error(&region.link);
		expect_status(&region.link, SLOT, RDS_RDMA_DROPPED);
	}
	write_both_again(&region);
}

TEST_HARNESS_MAIN
