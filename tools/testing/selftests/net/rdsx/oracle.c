// SPDX-License-Identifier: GPL-2.0-only
/* The two calls of Oracle's RDS that its tools use. They need rdsx. */
#include <linux/capability.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define OTHER_TOS	7
#define TOKEN		0x1122334455667700ULL

static void tracked_init(struct message *message, const struct link *link,
			 __u64 token, __u64 flags)
{
	struct rdsx_send_args args = { token, flags };

	note_init(message, link);
	message_add(message, RDSX_CMSG_SEND_STATUS, &args, sizeof(args));
}

static void send_tracked(const struct link *link, __u64 token, __u64 flags)
{
	struct message message;

	tracked_init(&message, link, token, flags);
	CHECK_EQ(sendmsg(link->fd, &message.header, 0), NOTE_SIZE);
}

static int try_reset(const struct link *link, int tos, struct in_addr remote)
{
	struct rdsx_reset_args args = { tos, { 1, 2, 3 }, pair.local.s_addr, remote.s_addr };

	return setsockopt(link->fd, SOL_RDS, RDSX_SO_RESET, &args, sizeof(args));
}

PAIR_TEST(lone_send_has_a_status)
{
	struct link link;

	need_rdsx_pair();
	link = open_link();
	if (pair.a) {
		/* Unknown flags are ignored. */
		send_tracked(&link, TOKEN, RDSX_SEND_NOTIFY_ME | 1ULL << 40);
		CHECK_EQ(poll_link(&link, POLLIN, WAIT_SECONDS * 1000), POLLIN);
		expect_status(&link, TOKEN, RDS_RDMA_SUCCESS);
		CHECK_EQ(unacknowledged(&link), 0);
	}
	meet();
	if (pair.b)
		take_note(&link);
	round_trip(&link);
}

PAIR_TEST(success_is_told_only_on_request)
{
	struct link link;

	need_rdsx_pair();
	link = open_link();
	send_tracked(&link, 1, 0);
	set_option(&link, SOL_RDS, RDS_RECVERR, 1);
	send_tracked(&link, 2, 0);
	take_note(&link);
	take_note(&link);
	settle(&link);
	round_trip(&link);
}

PAIR_TEST(status_beside_other_cmsgs)
{
	struct rds_get_mr_args map = {};
	struct rds_atomic_args atomic;
	struct rds_rdma_args args;
	struct message message;
	struct region region;

	need_rdsx_pair();
	region = offer(PAGE, BY_MAP, 0);
	map.vec = (struct rds_iovec){ (uintptr_t)region.data, PAGE };
	args = operation(&region, 0, &map.vec, 1, WRITE);
	atomic = atomic_on(&region, 0, (__u64 *)region.data, 0);
	if (pair.b) {
		CHECK(take_note(&region.link).cookie);
		return;
	}

	tracked_init(&message, &region.link, TOKEN, RDSX_SEND_NOTIFY_ME);
	message_add(&message, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	CHECK_ERRNO(sendmsg(region.link.fd, &message.header, 0), EINVAL);
	tracked_init(&message, &region.link, TOKEN, RDSX_SEND_NOTIFY_ME);
	message_add(&message, RDS_CMSG_ATOMIC_FADD, &atomic, sizeof(atomic));
	CHECK_ERRNO(sendmsg(region.link.fd, &message.header, 0), EINVAL);
	note_init(&message, &region.link);
	message_add(&message, RDSX_CMSG_SEND_STATUS, &args, sizeof(struct rdsx_send_args) - 1);
	CHECK_ERRNO(sendmsg(region.link.fd, &message.header, 0), EINVAL);

	/* rds-stress --async -D sends this. */
	tracked_init(&message, &region.link, TOKEN, RDSX_SEND_NOTIFY_ME);
	message_add(&message, RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	CHECK_EQ(sendmsg(region.link.fd, &message.header, 0), NOTE_SIZE);
	expect_status(&region.link, TOKEN, RDS_RDMA_SUCCESS);
	expect_nothing(&region.link);
}

PAIR_TEST(one_status_each_across_resets)
{
	const int count = 300;
	struct link link;

	need_rdsx_pair();
	link = connected_link();
	for (int i = 0; i < count; i++) {
		if (pair.b) {
			take_note(&link);
			continue;
		}
		send_tracked(&link, i, RDSX_SEND_NOTIFY_ME);
		if (i % 100 == 50)
			CHECK(!try_reset(&link, 0, pair.peer));
	}
	for (int i = 0; pair.a && i < count; i++)
		expect_status(&link, i, RDS_RDMA_SUCCESS);
	round_trip(&link);
}

PAIR_TEST(reset_breaks_what_it_names)
{
	const struct in_addr everyone = {};
	struct link plain, marked;
	struct counters start;

	need_rdsx_pair();
	plain = connected_link();
	marked = tos_link(OTHER_TOS);
	start_counting(&start);
	if (pair.a) {
		CHECK(!try_reset(&plain, unused_tos(), pair.peer));
		CHECK_EQ(counted_since(&start, "connections_lost"), 0);
		CHECK(!try_reset(&plain, OTHER_TOS, pair.peer));
		CHECK_EQ(counted_since(&start, "connections_lost"), 1);
	}
	round_trip(&marked);

	start_counting(&start);
	if (pair.a) {
		CHECK(!try_reset(&plain, 0, everyone));
		CHECK_GE(counted_since(&start, "connections_lost"), 2);
	}
	round_trip(&plain);
	round_trip(&marked);
}

PAIR_TEST(reset_needs_net_admin)
{
	struct counters start;
	struct link link;

	need_rdsx_pair();
	link = connected_link();
	read_counters(&start);
	CHECK_ERRNO(setsockopt(link.fd, SOL_RDS, RDSX_SO_RESET, forbidden_page(),
			       sizeof(struct rdsx_reset_args)), EFAULT);
	drop_capability(CAP_NET_ADMIN);
	CHECK_ERRNO(try_reset(&link, 0, pair.peer), EPERM);
	round_trip(&link);
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
}

/* Last, as it cuts the link. */
PAIR_TEST(cancelled_send_has_a_status)
{
	struct link link;

	need_rdsx_pair();
	link = stalled_link();
	send_tracked(&link, 1, 0);
	send_tracked(&link, 2, RDSX_SEND_NOTIFY_ME);
	expect_nothing(&link);
	cancel_sent(&link);
	expect_status(&link, 2, RDS_RDMA_CANCELED);
	expect_nothing(&link);
	restore_link();
}

TEST_HARNESS_MAIN
