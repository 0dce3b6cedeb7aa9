// SPDX-License-Identifier: GPL-2.0-only
/* Conformance: loopback, traffic within a host, IPv6 and types of service. */
#include <net/if.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define TRANSPORT_LOOPBACK	3

static const size_t sizes[] = { 0, 1, 5000, 100000 };

static void aim_at_each_other(struct link *one, struct link *other)
{
	one->peer = other->self;
	other->peer = one->self;
}

static void pass(int from, int to)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		CHECK_EQ(try_send_to(from, own_name(to), sizes[i]), sizes[i]);
		expect_from(to, own_name(from), sizes[i]);
	}
}

static void pass_both_ways(int one, int other)
{
	pass(one, other);
	pass(other, one);
}

PAIR_TEST(loopback_datagrams)
{
	int fd = memory_link("127.0.0.1").fd;

	pass(fd, fd);
	pass_both_ways(fd, memory_link("127.0.0.1").fd);
	pass_both_ways(fd, memory_link("127.1.2.3").fd);
	pass_both_ways(bound_socket(name_of("::1", 0)), bound_socket(name_of("::1", 0)));
}

PAIR_TEST(loopback_to_an_rdma_address)
{
	pass(memory_link("127.0.0.1").fd, bound_link(pair.local).fd);
}

PAIR_TEST(rdma_address_to_loopback)
{
	need_rdsx_for(rdma_to_loopback);
	pass(bound_link(pair.local).fd, memory_link("127.0.0.1").fd);
}

PAIR_TEST(loopback_stays_on_the_host)
{
	struct link link = open_link(), inner = memory_link("127.0.0.1");

	/* Each fills the send buffer, so the one before was acknowledged. */
	set_option(&inner, SOL_SOCKET, SO_SNDBUF, 10000);
	inner.peer = link.peer;
	for (int i = 0; i < 5; i++)
		send_datagram(&inner, 10000, i);
	round_trip(&link);
}

PAIR_TEST(loopback_has_no_rdma)
{
	struct region region = new_region(memory_link("127.0.0.1"), 0, PAGE);

	region.link.peer = region.link.self;
	CHECK_EQ(get_option(region.link.fd, SOL_RDS, SO_RDS_TRANSPORT), TRANSPORT_LOOPBACK);
	CHECK_ERRNO(try_option(region.link.fd, SO_RDS_TRANSPORT, RDS_TRANS_IB), EOPNOTSUPP);
	for (int how = BY_MAP; how <= BY_GET_MR_FOR_DEST; how++)
		CHECK_ERRNO(try_register(&region, how, 0, NULL), EOPNOTSUPP);
	CHECK_ERRNO(try_free(&region, 0), EINVAL);
	CHECK_ERRNO(try_transfer(&region, 0, PAGE, WRITE, 0), EOPNOTSUPP);
	expect_nothing(&region.link);
}

static void ping(int fd, union name name)
{
	CHECK_EQ(try_send_to(fd, name, 0), 0);
	expect_from(fd, name, 0);
}

PAIR_TEST(loopback_pings)
{
	struct link link = memory_link("127.0.0.1");

	if (differs(loopback_ping))
		ping(link.fd, name_of("127.0.0.2", 0));
	else
		CHECK_EQ(try_send_to(link.fd, name_of("127.0.0.2", 0), 0), 0);
	ping(link.fd, name_of("127.0.0.1", 0));
	ping(link.fd, name_of("127.0.0.1", 0));
	expect_nothing(&link);
	ping(bound_socket(name_of("::1", 0)), name_of("::1", 0));
}

PAIR_TEST(loopback_receiver_fills_up)
{
	struct link sender = memory_link("127.0.0.1"), receiver = memory_link("127.0.0.1");

	aim_at_each_other(&sender, &receiver);
	set_option(&receiver, SOL_SOCKET, SO_RCVBUF, PORT_LIMIT);
	if (differs(loopback_congestion)) {
		set_option(&sender, SOL_RDS, RDS_CONG_MONITOR, 1);
		fill_port(&sender);
		drain_port(&receiver);
		CHECK_EQ(take(&sender, CONGESTION_UPDATE).uncongested,
			 RDS_CONG_MONITOR_MASK(ntohs(receiver.self.sin_port)));
	} else {
		send_datagram(&sender, 2 * PORT_LIMIT, 0);
		await_datagram(&receiver);
	}
	CHECK(!is_refused(&sender));
}

static void write_within_host(struct link initiator, struct link target)
{
	struct region local = new_region(initiator, 0, 3 * PAGE);
	struct region remote = new_region(target, 0, local.length);

	CHECK(!try_map(&remote, 0, &remote.cookie, 0));
	local.cookie = take_note(&initiator).cookie;
	fill(local.data, 0, local.length, WRITTEN);
	CHECK(!try_transfer(&local, 0, local.length, WRITE, 0));
	expect_status(&initiator, 0, RDS_RDMA_SUCCESS);
	take_note(&target);
	verify(remote.data, 0, remote.length, WRITTEN);
	CHECK(!try_free(&remote, RDS_RDMA_INVALIDATE));
}

static void talk_within_host(struct in_addr second)
{
	struct link one = bound_link(pair.local), other = bound_link(second);
	union name port_zero = { .v4 = { .sin_family = AF_INET, .sin_addr = second } };

	aim_at_each_other(&one, &other);
	pass_both_ways(one.fd, other.fd);
	if (second.s_addr != pair.local.s_addr)
		ping(one.fd, port_zero);
	write_within_host(one, other);
}

PAIR_TEST(one_rdma_address)
{
	talk_within_host(pair.local);
}

PAIR_TEST(two_rdma_addresses)
{
	need_variable("RDSX_ALIAS");
	talk_within_host(address_from("RDSX_ALIAS"));
}

PAIR_TEST(congestion_within_a_host)
{
	struct link sender, receiver, one, other;

	loopback_links(&sender, &receiver);
	loopback_links(&one, &other);
	set_option(&receiver, SOL_SOCKET, SO_RCVBUF, PORT_LIMIT);
	fill_port(&sender);
	/* On mainline a map still on its way would undo the clearing. */
	pass_both_ways(one.fd, other.fd);
	drain_port(&receiver);
	WAIT_UNTIL(!is_refused(&sender));
}

/* A socket on @local that is connected to the other side's, on @remote. */
static int ipv6_socket(const char *local, const char *remote, int scope, union name *peer)
{
	int fd = bound_socket(scoped_name(local, 0, scope));

	*peer = scoped_name(remote, swap_value(ntohs(own_name(fd).v6.sin6_port)), scope);
	CHECK(!try_connect(fd, *peer));
	/* One side first, which spares mainline crossed requests. */
	if (pair.a)
		CHECK_EQ(send(fd, "", 0, 0), 0);
	expect_from(fd, *peer, 0);
	if (pair.b)
		CHECK_EQ(send(fd, "", 0, 0), 0);
	return fd;
}

static void talk_over_ipv6(const char *local, const char *remote, int scope)
{
	union name peer;
	int fd = ipv6_socket(local, remote, scope, &peer);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		CHECK_EQ(try_send_to(fd, peer, sizes[i]), sizes[i]);
		expect_from(fd, peer, sizes[i]);
	}
	meet();
	ping(fd, scoped_name(remote, 0, scope));
}

PAIR_TEST(ipv6_global)
{
	const char *local = need_variable("RDSX_LOCAL6");

	talk_over_ipv6(local, need_variable("RDSX_PEER6"), 0);
}

PAIR_TEST(ipv6_link_local)
{
	const char *local = need_variable("RDSX_LOCAL_LL");
	const char *remote = need_variable("RDSX_PEER_LL");

	talk_over_ipv6(local, remote, if_nametoindex(need_variable("RDSX_NETDEV")));
}

static void send_connected(const struct link *link, int type, const void *body, size_t size)
{
	struct message message;

	note_init(&message, link);
	message.header.msg_name = NULL;
	message.header.msg_namelen = 0;
	message_add(&message, type, body, size);
	CHECK_EQ(sendmsg(link->fd, &message.header, 0), NOTE_SIZE);
}

PAIR_TEST(ipv6_write)
{
	const char *local = need_variable("RDSX_LOCAL6");
	union name peer;
	struct link link = { .fd = ipv6_socket(local, need_variable("RDSX_PEER6"), 0, &peer) };
	struct region region = new_region(link, 0, 3 * PAGE);
	struct rds_iovec all = { (uintptr_t)region.data, region.length };
	struct rds_get_mr_args map = { all, (uintptr_t)&region.cookie, 0 };
	struct rds_rdma_args args;

	if (pair.b) {
		send_connected(&link, RDS_CMSG_RDMA_MAP, &map, sizeof(map));
		take_note(&link);
	} else {
		region.cookie = take_note(&link).cookie;
		fill(region.data, 0, region.length, WRITTEN);
		args = operation(&region, 0, &all, 1, WRITE);
		send_connected(&link, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
		expect_status(&link, 0, RDS_RDMA_SUCCESS);
	}
	target_sees(&region, 0, region.length, WRITTEN);
	release(&region);
}

static __u64 next_sequence(int tos)
{
	struct rds_info_connection row;

	WAIT_UNTIL(find_connection(pair.local, pair.peer, tos, &row) &&
		   row.flags & RDS_INFO_CONNECTION_FLAG_CONNECTED);
	return row.next_tx_seq;
}

PAIR_TEST(each_tos_has_its_association)
{
	struct link low = tos_link(1), high = tos_link(255);
	__u64 low_start = next_sequence(1), high_start = next_sequence(255);

	for (int i = 0; i < 10; i++)
		send_datagram(&high, 100, i);
	send_datagram(&low, 200, 0);
	expect_datagrams(&high, 10, 100);
	expect_datagram(&low, 200, 0);
	meet();
	CHECK_EQ(next_sequence(1) - low_start, 1);
	CHECK_EQ(next_sequence(255) - high_start, 10);
}

PAIR_TEST(a_port_hears_every_tos)
{
	struct link link = open_link();

	if (pair.a)
		CHECK(!try_tos(link.fd, 2));
	round_trip(&link);
	next_sequence(2);
}

PAIR_TEST(congestion_holds_for_every_tos)
{
	struct link other = tos_link(1), link = congested_link();

	other.peer = link.peer;
	if (pair.a)
		WAIT_UNTIL(is_refused(&other));
	/* Mainline keeps one map a peer, so an older one could undo a newer. */
	connected_link();
	tos_link(1);
	if (pair.b)
		drain_port(&link);
	else
		WAIT_UNTIL(!is_refused(&other));
}

PAIR_TEST(loopback_cannot_use_up_the_associations)
{
	struct link hog = memory_link("127.0.0.1");
	int sent = 0;

	need_rdsx_pair();
	set_tunable("max_peers", 300);
	hog.peer = name_of("127.9.0.0", 9).v4;
	while (!try_datagram(&hog, 0, 0, 0)) {
		CHECK_LE(++sent, 300);
		hog.peer.sin_addr.s_addr = htonl(ntohl(hog.peer.sin_addr.s_addr) + 1);
	}
	CHECK_EQ(errno, ENOSPC);
	tos_link(value_of(pair.a, unused_tos()));
}

PAIR_TEST(loopback_receiver_over_a_lowered_cap)
{
	struct link from = memory_link("127.0.0.1"), to = memory_link("127.0.0.1");

	need_rdsx_pair();
	from.peer = to.self;
	/* Each takes more than 128 bytes. */
	for (int i = 0; i < 3 * MIB / 128; i++)
		CHECK(!is_refused(&from));
	set_tunable("socket_recv_kib", 2048);
	CHECK(is_refused(&from));
}

TEST_HARNESS_MAIN
