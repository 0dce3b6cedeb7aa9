// SPDX-License-Identifier: GPL-2.0-only
/* What programs built on the header of Oracle's RDS call. These need rdsx. */
#include <linux/capability.h>
#include <time.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define OTHER_TOS	7
#define TOKEN		0x1122334455667700ULL

/* The numbers of Oracle's header, where <linux/rds.h> and <linux/rdsx.h> have no name. */
#define ORACLE_TRANSPORT	9
#define INFO_PATHS		10020
#define INFO_PATHS6		10021
#define USER_RESET		1

struct oracle_atomic {
	__u64 cookie, local_addr, remote_addr, swap_add, compare, flags, user_token;
};

#pragma pack(push, 1)
struct paths {
	struct in6_addr local, remote;
	char transport[16];
	__u8 tos, count;
	struct {
		__s64 tried_at, up_at, lost_at;
		__u32 reason, attempts, index;
		__u8 flags;
	} path[8];
};

#pragma pack(pop)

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

PAIR_TEST(transport_has_a_second_number)
{
	int fd;

	need_rdsx_pair();
	fd = rds_socket();
	CHECK_EQ(get_option(fd, SOL_RDS, ORACLE_TRANSPORT), RDS_TRANS_NONE);
	CHECK_ERRNO(try_option(fd, ORACLE_TRANSPORT, RDS_TRANS_TCP), ENOPROTOOPT);
	CHECK(!try_option(fd, ORACLE_TRANSPORT, RDS_TRANS_IB));
	CHECK_EQ(get_option(fd, SOL_RDS, ORACLE_TRANSPORT), RDS_TRANS_IB);
	CHECK_ERRNO(try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB), EOPNOTSUPP);
}

static int constant(const char *path)
{
	FILE *file = fopen(path, "r");
	int value;

	CHECK(file && fscanf(file, "%d", &value) == 1);
	return value;
}

PAIR_TEST(family_and_level_can_be_looked_up)
{
	need_rdsx_pair();
	CHECK_EQ(constant("/proc/sys/net/rds/pf_rds"), PF_RDS);
	CHECK_EQ(constant("/proc/sys/net/rds/sol_rds"), SOL_RDS);
}

PAIR_TEST(tos_before_bind_counts)
{
	const int tos = OTHER_TOS + 1;
	struct rds_info_connection found;
	struct link link = {};

	need_rdsx_pair();
	link.fd = rds_socket();
	CHECK(!try_tos(link.fd, tos));
	link.self = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = pair.local };
	CHECK(!try_bind(link.fd, (union name){ .v4 = link.self }));
	link.self = own_name(link.fd).v4;
	exchange(&link.self, &link.peer, sizeof(link.self));
	round_trip(&link);
	CHECK(find_connection(pair.local, pair.peer, tos, &found));
}

static int unread_after(const struct link *link, int flags, size_t length)
{
	struct received got;
	int unread;

	CHECK_EQ(receive(link->fd, &got, flags), length);
	CHECK_EQ(count_cmsgs(&got), 1);
	copy_cmsg(&got, 0, SOL_RDS, RDSX_CMSG_INQ, &unread, sizeof(unread));
	return unread;
}

PAIR_TEST(each_datagram_tells_what_is_left)
{
	struct link link;

	need_rdsx_pair();
	link = connected_link();
	CHECK_EQ(get_option(link.fd, SOL_RDS, RDSX_SO_INQ), 0);
	set_option(&link, SOL_RDS, RDSX_SO_INQ, 5);
	CHECK_EQ(get_option(link.fd, SOL_RDS, RDSX_SO_INQ), 1);
	/* These share a frame, and stay together in the inbox. */
	send_batch(&link, 3, 100);
	send_datagram(&link, 200, 0);
	settle(&link);
	CHECK_EQ(unread_after(&link, MSG_PEEK, 100), 500);
	CHECK_EQ(unread_after(&link, 0, 100), 400);
	CHECK_EQ(unread_after(&link, 0, 100), 300);
	CHECK_EQ(unread_after(&link, 0, 100), 200);
	CHECK_EQ(unread_after(&link, 0, 200), 0);
}

static int try_short_atomic(const struct region *region, int type, __u64 swap_add, __u64 compare,
			    __u64 *old)
{
	struct oracle_atomic args = {
		region->cookie, (uintptr_t)old, 8, swap_add, compare, RDS_RDMA_NOTIFY_ME, TOKEN,
	};
	struct message message;

	note_init(&message, &region->link);
	message_add(&message, type, &args, sizeof(args));
	if (sendmsg(region->link.fd, &message.header, 0) < 0)
		return -1;
	expect_status(&region->link, TOKEN, RDS_RDMA_SUCCESS);
	return 0;
}

PAIR_TEST(atomics_in_oracles_layout)
{
	struct region region;
	__u64 first, old;

	need_rdsx_pair();
	region = offer(PAGE, BY_MAP, 0);
	if (pair.a) {
		CHECK(!try_short_atomic(&region, RDS_CMSG_ATOMIC_FADD, 5, 0, &first));
		CHECK_ERRNO(try_short_atomic(&region, RDS_CMSG_ATOMIC_FADD, 5, 1, &old), EINVAL);
		CHECK_ERRNO(try_short_atomic(&region, RDS_CMSG_MASKED_ATOMIC_FADD, 5, 0, &old),
			    EINVAL);
		CHECK_ERRNO(try_short_atomic(&region, RDS_CMSG_MASKED_ATOMIC_CSWP, 5, 0, &old),
			    EINVAL);
		CHECK(!try_short_atomic(&region, RDS_CMSG_ATOMIC_CSWP, 77, first + 5, &old));
		CHECK_EQ(old, first + 5);
		CHECK(!try_short_atomic(&region, RDS_CMSG_ATOMIC_CSWP, 88, 76, &old));
		CHECK_EQ(old, 77);
		return;
	}
	for (int i = 0; i < 3; i++)
		take_note(&region.link);
	CHECK_EQ(((__u64 *)region.data)[1], 77);
}

PAIR_TEST(remote_completion_waits_for_the_ack)
{
	struct rds_rdma_args args;
	struct region region;
	struct rds_iovec all;

	need_rdsx_pair();
	region = offer(PAGE, BY_MAP, 0);
	all = (struct rds_iovec){ (uintptr_t)region.data, PAGE };
	for (int i = 0; i < 20; i++) {
		if (pair.b) {
			take_note(&region.link);
			continue;
		}
		args = operation(&region, 0, &all, 1,
				 (i % 2 ? READ : WRITE) | RDSX_RDMA_REMOTE_COMPLETE);
		CHECK(!try_post(&region.link, args, 0));
		expect_status(&region.link, args.user_token, RDS_RDMA_SUCCESS);
		CHECK_EQ(unacknowledged(&region.link), 0);
	}
	/* No datagram, and so no ack to wait for. */
	if (pair.a) {
		args = operation(&region, 0, &all, 1, SILENT_WRITE | RDSX_RDMA_REMOTE_COMPLETE);
		CHECK(!try_post(&region.link, args, 0));
		expect_status(&region.link, args.user_token, RDS_RDMA_SUCCESS);
	}
	round_trip(&region.link);
}

PAIR_TEST(longest_datagram_has_a_page_more)
{
	struct link links[2];

	need_rdsx_pair();
	links[0] = connected_link();
	links[1] = memory_link("127.0.0.1");
	links[1].peer = links[1].self;
	for (int i = 0; i < 2; i++) {
		set_option(&links[i], SOL_SOCKET, SO_SNDBUFFORCE, 4 * MIB);
		set_option(&links[i], SOL_SOCKET, SO_RCVBUFFORCE, 4 * MIB);
		meet();
		CHECK_ERRNO(try_datagram(&links[i], MIB + PAGE + 1, 0, 0), EMSGSIZE);
		/* The second takes over the buffers of the first. */
		for (size_t length = MIB; length <= MIB + PAGE; length += PAGE) {
			send_datagram(&links[i], length, i);
			expect_datagram(&links[i], length, i);
			settle(&links[i]);
		}
	}
}

static bool find_paths(int table, struct in6_addr remote, int tos, struct paths *found)
{
	int count;

	for (struct paths *row = read_table(table, sizeof(*row), &count); count--; row++) {
		*found = *row;
		if (!memcmp(&row->remote, &remote, sizeof(remote)) && row->tos == tos)
			return true;
	}
	return false;
}

static int try_reset6(int fd, union name local, struct in6_addr remote, int tos)
{
	struct rdsx_reset6_args args = { .tos = tos };

	memcpy(args.local, &local.v6.sin6_addr, sizeof(args.local));
	memcpy(args.remote, &remote, sizeof(args.remote));
	return setsockopt(fd, SOL_RDS, RDSX_SO_RESET6, &args, sizeof(args));
}

static void ping6(int fd, union name peer)
{
	CHECK_EQ(try_send_to(fd, peer, 0), 0);
	expect_from(fd, peer, 0);
}

PAIR_TEST(reset_over_ipv6)
{
	union name local, peer;
	struct counters start;
	struct paths found;
	int fd;

	need_rdsx_pair();
	local = name_of(need_variable("RDSX_LOCAL6"), 0);
	peer = name_of(need_variable("RDSX_PEER6"), 0);
	fd = bound_socket(local);
	meet();
	if (pair.b)
		return;
	ping6(fd, peer);
	CHECK(find_paths(INFO_PATHS6, peer.v6.sin6_addr, 0, &found));
	CHECK(!find_paths(INFO_PATHS, peer.v6.sin6_addr, 0, &found));

	read_counters(&start);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDSX_SO_RESET6, &found, 40), EINVAL);
	CHECK(!try_reset6(fd, local, peer.v6.sin6_addr, OTHER_TOS));
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
	CHECK(!try_reset6(fd, local, peer.v6.sin6_addr, 0));
	CHECK_EQ(counted_since(&start, "connections_lost"), 1);
	ping6(fd, peer);
	read_counters(&start);
	CHECK(!try_reset6(fd, local, in6addr_any, OTHER_TOS));
	CHECK_GE(counted_since(&start, "connections_lost"), 1);
	ping6(fd, peer);
	drop_capability(CAP_NET_ADMIN);
	CHECK_ERRNO(try_reset6(fd, local, peer.v6.sin6_addr, 0), EACCES);
}

static struct paths paths_once_up(struct in6_addr remote, int tos)
{
	struct paths found;

	WAIT_UNTIL(find_paths(INFO_PATHS, remote, tos, &found) &&
		   found.path[0].flags == RDS_INFO_CONNECTION_FLAG_CONNECTED);
	return found;
}

PAIR_TEST(table_of_paths_tells_of_a_reset)
{
	const int tos = OTHER_TOS + 2;
	struct in6_addr local, remote;
	struct paths before, after;
	struct link link;
	time_t start;

	need_rdsx_pair();
	link = tos_link(tos);
	if (pair.b)
		return;
	local = mapped_name(link.self).v6.sin6_addr;
	remote = mapped_name(link.peer).v6.sin6_addr;
	before = paths_once_up(remote, tos);
	CHECK(!memcmp(&before.local, &local, sizeof(local)));
	CHECK(!strcmp(before.transport, "infiniband"));
	CHECK_EQ(before.count, 1);

	/* Jiffies and the wall clock are rounded apart. */
	start = time(NULL) - 1;
	CHECK(!try_reset(&link, tos, pair.peer));
	after = paths_once_up(remote, tos);
	CHECK_GE(after.path[0].attempts, before.path[0].attempts + 1);
	CHECK_GE(after.path[0].lost_at, start);
	CHECK_GE(after.path[0].tried_at, start);
	CHECK_GE(after.path[0].up_at, start);
	CHECK_GE(time(NULL) + 1, after.path[0].up_at);
	CHECK_EQ(after.path[0].reason, USER_RESET);
}

PAIR_TEST(cancelled_remote_completion_is_no_success)
{
	struct rds_rdma_args args;
	struct region region;
	struct rds_iovec all;
	struct arrival status = {};

	need_rdsx_pair();
	region = offer(PAGE, BY_MAP, 0);
	all = (struct rds_iovec){ (uintptr_t)region.data, PAGE };
	args = operation(&region, 0, &all, 1, READ | RDSX_RDMA_REMOTE_COMPLETE);
	if (pair.a) {
		CHECK(!try_post(&region.link, args, 0));
		cancel_sent(&region.link);
		status = take(&region.link, STATUS);
	}
	/* The cancel may come too late, but then the datagram has arrived. */
	if (value_of(pair.a, pair.a && status.notify.status == RDS_RDMA_SUCCESS) && pair.b)
		take_note(&region.link);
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
