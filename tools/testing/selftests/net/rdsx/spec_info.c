// SPDX-License-Identifier: GPL-2.0-only
/* Conformance: the RDS_INFO tables. */
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define INFO_TOS	5

static const struct {
	int name, size;
} lists[] = {
	{ RDS_INFO_CONNECTIONS, 42 },		{ RDS6_INFO_CONNECTIONS, 65 },
	{ RDS_INFO_SEND_MESSAGES, 26 },		{ RDS6_INFO_SEND_MESSAGES, 50 },
	{ RDS_INFO_RETRANS_MESSAGES, 26 },	{ RDS6_INFO_RETRANS_MESSAGES, 50 },
	{ RDS_INFO_RECV_MESSAGES, 26 },		{ RDS6_INFO_RECV_MESSAGES, 50 },
	{ RDS_INFO_SOCKETS, 28 },		{ RDS6_INFO_SOCKETS, 52 },
	{ RDS_INFO_IB_CONNECTIONS, 68 },	{ RDS6_INFO_IB_CONNECTIONS, 92 },
};

static const char * const classic_counters[] = {
	"conn_reset", "recv_drop_bad_checksum", "recv_drop_old_seq", "recv_drop_no_sock",
	"recv_queued", "recv_delivered", "recv_ack_required", "recv_rdma_bytes", "recv_ping",
	"send_queued", "send_queue_full", "send_ack_required", "send_rdma", "send_rdma_bytes",
	"send_pong", "copy_to_user", "copy_from_user", "cong_update_queued",
	"cong_update_received", "cong_send_error", "cong_send_blocked", "ib_connect_raced",
	"ib_ack_sent", "ib_ack_received",
};

static int try_info(int fd, int name, void *buffer, socklen_t size)
{
	return getsockopt(fd, SOL_RDS, name, buffer, &size);
}

/* The last record that has @key at @offset goes to @found. Returns how many do. */
static int find_records(int name, void *found, size_t size, size_t offset,
			const void *key, size_t key_size)
{
	int count, matches = 0;

	for (__u8 *row = read_table(name, size, &count); count--; row += size) {
		if (!memcmp(row + offset, key, key_size)) {
			memcpy(found, row, size);
			matches++;
		}
	}
	return matches;
}

static struct in6_addr mapped(struct sockaddr_in address)
{
	return mapped_name(address).v6.sin6_addr;
}

static bool same_address(struct in6_addr one, struct in6_addr other)
{
	return !memcmp(&one, &other, sizeof(one));
}

PAIR_TEST(buffer_sizes)
{
	const int name = RDS_INFO_COUNTERS;
	socklen_t needed = 0, size;
	int fd = rds_socket();
	__u8 *buffer;

	CHECK_ERRNO(getsockopt(fd, SOL_RDS, name, NULL, &needed), ENOSPC);
	CHECK_GE(needed, 40 * ARRAY_SIZE(classic_counters));
	buffer = new_pages(needed + 100);
	size = needed - 1;
	CHECK_ERRNO(getsockopt(fd, SOL_RDS, name, buffer, &size), ENOSPC);
	CHECK_EQ(size, needed);
	CHECK_EQ(try_info(fd, name, buffer, needed), 40);
	size = needed + 100;
	CHECK_EQ(getsockopt(fd, SOL_RDS, name, buffer, &size), 40);
	CHECK_EQ(size, needed);

	CHECK_ERRNO(try_info(fd, name, buffer, -1), EINVAL);
	CHECK_ERRNO(try_info(fd, name, buffer, INT_MAX), EINVAL);
	CHECK_ERRNO(try_info(fd, name, (__u8 *)forbidden_page() - 8, needed),
		    differs(info_fault) ? EFAULT : EAGAIN);
}

PAIR_TEST(missing_tables)
{
	int fd = rds_socket();

	CHECK_ERRNO(try_info(fd, 10002, NULL, 0), ENOPROTOOPT);
	CHECK_ERRNO(try_info(fd, RDS_INFO_CONNECTION_STATS, NULL, 0), ENOPROTOOPT);
	CHECK_ERRNO(try_info(fd, RDS_INFO_IWARP_CONNECTIONS, NULL, 0), ENOPROTOOPT);
	CHECK_ERRNO(try_info(fd, RDS6_INFO_IB_CONNECTIONS + 1, NULL, 0), ENOPROTOOPT);
	if (differs(info_paths))
		CHECK_EQ(try_info(fd, 10020, new_pages(MIB), MIB), 346);
	else
		CHECK_ERRNO(try_info(fd, 10020, NULL, 0), ENOPROTOOPT);
	if (differs(tcp_transport) || access("/sys/module/rds_tcp", F_OK)) {
		CHECK_ERRNO(try_info(fd, RDS_INFO_TCP_SOCKETS, NULL, 0), ENOPROTOOPT);
		CHECK_ERRNO(try_info(fd, RDS6_INFO_TCP_SOCKETS, NULL, 0), ENOPROTOOPT);
	} else {
		CHECK_EQ(try_info(fd, RDS_INFO_TCP_SOCKETS, new_pages(MIB), MIB), 41);
	}
}

PAIR_TEST(new_namespace_has_empty_lists)
{
	struct link link = connected_link();
	int count;

	send_datagram(&link, 10, 0);
	await_datagram(&link);
	CHECK(!unshare(CLONE_NEWNET));
	/* But for the unbound socket that asks. */
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		read_table(lists[i].name, lists[i].size, &count);
		CHECK_EQ(count, lists[i].name == RDS6_INFO_SOCKETS);
	}
}

/* The index of a counter among @count records, or -1. */
static int counter_index(const struct rds_info_counter *rows, int count, const char *name)
{
	for (int i = 0; i < count; i++) {
		CHECK(memchr(rows[i].name, 0, sizeof(rows[i].name)));
		if (!strcmp((const char *)rows[i].name, name))
			return i;
	}
	return -1;
}

PAIR_TEST(counter_names)
{
	int count, classic = ARRAY_SIZE(classic_counters);
	struct rds_info_counter *rows = read_table(RDS_INFO_COUNTERS, 40, &count);

	for (int i = 0; i < classic; i++)
		if (counter_index(rows, pair.rdsx ? classic : count, classic_counters[i]) < 0)
			fail("no counter named %s", classic_counters[i]);
	for (int i = 0; i < count; i++)
		CHECK_EQ(counter_index(rows, count, (const char *)rows[i].name), i);
	CHECK_EQ(counter_index(rows, count, "send_doorbells") >= 0, differs(info_counters));
	CHECK_EQ(counter_index(rows, count, "send_lock_contention") < 0, differs(info_counters));
}

static struct rds_info_counter *first_counts;
static int nr_counters;

static void note_counters(void)
{
	void *rows = read_table(RDS_INFO_COUNTERS, 40, &nr_counters);

	first_counts = memcpy(new_pages(40 * nr_counters), rows, 40 * nr_counters);
	meet();
}

static long long counted(const char *name)
{
	int count, index = counter_index(first_counts, nr_counters, name);
	struct rds_info_counter *rows = read_table(RDS_INFO_COUNTERS, 40, &count);

	CHECK_EQ(count, nr_counters);
	CHECK_GE(index, 0);
	return rows[index].value - first_counts[index].value;
}

PAIR_TEST(counters_of_datagrams)
{
	struct link link = connected_link(), closed = open_link(), port_zero = link;

	CHECK(!close(closed.fd));
	closed.fd = link.fd;
	port_zero.peer.sin_port = 0;
	note_counters();
	send_datagram(&closed, 0, 0);
	for (int i = 0; i < 20; i++)
		send_datagram(&link, 1000, i);
	expect_datagrams(&link, 20, 1000);
	CHECK_GE(counted("send_queued"), 21);
	CHECK_EQ(counted("recv_delivered"), 20);
	CHECK_EQ(counted("copy_from_user"), 20000);
	CHECK_EQ(counted("copy_to_user"), 20000);
	WAIT_UNTIL(counted("recv_queued") == 20);
	CHECK_GE(counted("recv_drop_no_sock"), 1);
	CHECK_EQ(counted("recv_drop_bad_checksum"), 0);

	meet();
	send_datagram(&port_zero, 0, 0);
	expect_datagram(&port_zero, 0, 0);
	WAIT_UNTIL(counted("recv_ping") && counted("send_pong"));
}

PAIR_TEST(counters_of_a_write)
{
	struct region region = offer(PAGE, BY_MAP, 0);

	note_counters();
	write_range(&region, 0, 1000, WRITTEN, WRITE);
	CHECK_EQ(counted("send_rdma"), pair.a);
	if (pair.a)
		WAIT_UNTIL(counted("send_rdma_bytes") == 1000);
	release(&region);
}

PAIR_TEST(counters_of_congestion)
{
	note_counters();
	congested_link();
	if (pair.a) {
		CHECK_EQ(counted("cong_send_error"), 1);
		WAIT_UNTIL(counted("cong_update_received"));
	} else {
		WAIT_UNTIL(counted("cong_update_queued"));
	}
}

static bool find_socket(int fd, struct rds_info_socket *v4, struct rds6_info_socket *v6)
{
	struct stat status;
	__u64 inode;

	CHECK(!fstat(fd, &status));
	inode = status.st_ino;
	CHECK_EQ(find_records(RDS6_INFO_SOCKETS, v6, sizeof(*v6), offsetof(typeof(*v6), inum),
			      &inode, sizeof(inode)), 1);
	return find_records(RDS_INFO_SOCKETS, v4, sizeof(*v4), offsetof(typeof(*v4), inum),
			    &inode, sizeof(inode));
}

PAIR_TEST(sockets)
{
	struct link link = open_link();
	int fd = bound_socket(name_of("::1", 0));
	struct rds6_info_socket v6;
	struct rds_info_socket v4;

	set_option(&link, SOL_SOCKET, SO_SNDBUF, 20000);
	set_option(&link, SOL_SOCKET, SO_RCVBUF, 30000);
	CHECK(!try_connect(link.fd, (union name){ .v4 = link.peer }));
	CHECK(find_socket(link.fd, &v4, &v6));
	CHECK(v4.sndbuf == 20000 && v4.rcvbuf == 30000);
	CHECK(v4.bound_addr == pair.local.s_addr && v4.bound_port == link.self.sin_port);
	CHECK(v4.connected_addr == pair.peer.s_addr && v4.connected_port == link.peer.sin_port);
	CHECK(v6.sndbuf == 20000 && v6.rcvbuf == 30000);
	CHECK(same_address(v6.bound_addr, mapped(link.self)));
	CHECK(same_address(v6.connected_addr, mapped(link.peer)));
	CHECK(v6.bound_port == link.self.sin_port && v6.connected_port == link.peer.sin_port);

	CHECK(!find_socket(fd, &v4, &v6));
	CHECK(same_address(v6.bound_addr, in6addr_loopback));
	CHECK(same_address(v6.connected_addr, in6addr_any));
	CHECK_EQ(v6.bound_port, own_name(fd).v6.sin6_port);
	CHECK(!find_socket(rds_socket(), &v4, &v6));
	CHECK(same_address(v6.bound_addr, in6addr_any) && !v6.bound_port);
}

static void check_transport(const __u8 *field, const char *name)
{
	CHECK_EQ(field[TRANSNAMSIZ - 1], 0);
	CHECK(!strcmp((const char *)field, name));
}

PAIR_TEST(connections)
{
	struct link link = tos_link(INFO_TOS);
	struct rds_info_connection before, v4;
	struct rds6_info_connection v6, key;

	CHECK(find_connection(pair.local, pair.peer, INFO_TOS, &before));
	round_trip(&link);
	CHECK(find_connection(pair.local, pair.peer, INFO_TOS, &v4));
	check_transport(v4.transport, "infiniband");
	CHECK_EQ(v4.flags & ~RDS_INFO_CONNECTION_FLAG_SENDING, RDS_INFO_CONNECTION_FLAG_CONNECTED);
	CHECK_EQ(v4.next_tx_seq - before.next_tx_seq, 1);
	CHECK(v4.next_rx_seq == swap_value(v4.next_tx_seq));

	/* This form has no TOS, so the sequence numbers must tell. */
	key = (struct rds6_info_connection){
		.next_tx_seq = v4.next_tx_seq, .next_rx_seq = v4.next_rx_seq,
		.laddr = mapped(link.self), .faddr = mapped(link.peer),
	};
	CHECK(find_records(RDS6_INFO_CONNECTIONS, &v6, sizeof(v6), 0, &key,
			   offsetof(typeof(key), transport)));
	check_transport(v6.transport, "infiniband");
	CHECK(v6.flags & RDS_INFO_CONNECTION_FLAG_CONNECTED);
}

PAIR_TEST(loopback_connections)
{
	const struct in6_addr ends[] = { in6addr_loopback, in6addr_loopback };
	const struct in_addr last_word = { htonl(1) };
	struct link link = memory_link("127.0.0.1");
	int fd = bound_socket(name_of("::1", 0));
	struct rds6_info_rdma_connection rdma;
	struct rds6_info_connection v6;
	struct rds_info_connection v4;

	CHECK_EQ(try_send_to(link.fd, own_name(link.fd), 1), 1);
	expect_from(link.fd, own_name(link.fd), 1);
	CHECK(find_connection(link.self.sin_addr, link.self.sin_addr, 0, &v4));
	check_transport(v4.transport, "loopback");
	CHECK(v4.flags & RDS_INFO_CONNECTION_FLAG_CONNECTED);

	CHECK_EQ(try_send_to(fd, own_name(fd), 1), 1);
	expect_from(fd, own_name(fd), 1);
	CHECK_EQ(find_records(RDS6_INFO_CONNECTIONS, &v6, sizeof(v6),
			      offsetof(typeof(v6), laddr), ends, sizeof(ends)), 1);
	check_transport(v6.transport, "loopback");
	CHECK(!find_connection(last_word, last_word, 0, &v4));
	CHECK(!find_records(RDS6_INFO_IB_CONNECTIONS, &rdma, sizeof(rdma), 0, ends, sizeof(ends)));
}

static struct rds_info_rdma_connection rdma_connection(int tos)
{
	struct rds_info_rdma_connection *row;
	int count;

	for (row = read_table(RDS_INFO_IB_CONNECTIONS, sizeof(*row), &count); count--; row++)
		if (row->src_addr == pair.local.s_addr && row->dst_addr == pair.peer.s_addr &&
		    row->tos == tos)
			return *row;
	fail("no RDMA connection with TOS %d", tos);
}

static struct rds6_info_rdma_connection rdma6_connection(const struct link *link, int tos)
{
	struct rds6_info_rdma_connection *row;
	int count;

	for (row = read_table(RDS6_INFO_IB_CONNECTIONS, sizeof(*row), &count); count--; row++)
		if (same_address(row->src_addr, mapped(link->self)) &&
		    same_address(row->dst_addr, mapped(link->peer)) && row->tos == tos)
			return *row;
	fail("no RDMA connection with TOS %d", tos);
}

PAIR_TEST(rdma_connections)
{
	static const __u8 no_gid[RDS_IB_GID_LEN];
	struct link link = tos_link(INFO_TOS);
	struct rds_info_rdma_connection v4 = rdma_connection(INFO_TOS), theirs;
	struct rds6_info_rdma_connection v6 = rdma6_connection(&link, INFO_TOS);

	exchange(&v4, &theirs, sizeof(v4));
	if (!is_iwarp(&link)) {
		CHECK(memcmp(v4.src_gid, no_gid, sizeof(no_gid)));
		CHECK(!memcmp(v4.src_gid, theirs.dst_gid, sizeof(no_gid)));
	}
	CHECK(v4.max_send_wr && v4.max_recv_wr && v4.max_send_sge && v4.rdma_mr_max);
	CHECK_EQ(v4.rdma_mr_size, differs(region_pages) ? link.device.max_region_pages : 257);
	CHECK(!memcmp(v4.src_gid, v6.src_gid, offsetof(typeof(v4), tos) -
					      offsetof(typeof(v4), src_gid)));
}

/* How many messages between the link's two ports a table lists in both forms. */
static int find_messages(int name, int name6, const struct link *link,
			 struct rds_info_message *v4)
{
	bool named = name == RDS_INFO_RECV_MESSAGES || differs(info_addresses);
	const struct rds_info_message key = {
		.laddr = named ? link->self.sin_addr.s_addr : 0, .lport = link->self.sin_port,
		.faddr = named ? link->peer.sin_addr.s_addr : 0, .fport = link->peer.sin_port,
	};
	const struct rds6_info_message key6 = {
		.laddr = mapped(link->self), .lport = key.lport,
		.faddr = mapped(link->peer), .fport = key.fport,
	};
	const size_t start = offsetof(typeof(key), laddr);
	struct rds6_info_message v6 = {};
	int count;

	count = find_records(name, v4, sizeof(*v4), start, (const __u8 *)&key + start,
			     offsetof(typeof(key), flags) - start);
	if (count != find_records(name6, &v6, sizeof(v6), start, (const __u8 *)&key6 + start,
				  offsetof(typeof(key6), flags) - start))
		return -1;
	if (count)
		CHECK(v6.seq == v4->seq && v6.len == v4->len && !v6.flags && !v4->flags);
	return count;
}

static int unread(const struct link *link, struct rds_info_message *last)
{
	return find_messages(RDS_INFO_RECV_MESSAGES, RDS6_INFO_RECV_MESSAGES, link, last);
}

static int unsent(const struct link *link, struct rds_info_message *last)
{
	return find_messages(RDS_INFO_SEND_MESSAGES, RDS6_INFO_SEND_MESSAGES, link, last);
}

static int in_flight(const struct link *link, struct rds_info_message *last)
{
	return find_messages(RDS_INFO_RETRANS_MESSAGES, RDS6_INFO_RETRANS_MESSAGES, link, last);
}

PAIR_TEST(unread_messages)
{
	struct link link = tos_link(INFO_TOS), bystander = tos_link(INFO_TOS);
	struct rds_info_connection connection;
	struct rds_info_message last;

	send_datagram(&link, 100, 0);
	send_datagram(&link, 200, 0);
	round_trip(&bystander);
	CHECK(find_connection(pair.local, pair.peer, INFO_TOS, &connection));
	CHECK_EQ(unread(&link, &last), 2);
	CHECK(last.len == 200 && last.tos == INFO_TOS);
	CHECK(last.seq + 2 == swap_value(connection.next_tx_seq));
	expect_datagram(&link, 100, 0);
	CHECK_EQ(unread(&link, &last), 1);
	CHECK(!close(link.fd));
	CHECK_EQ(unread(&link, &last), 0);
}

PAIR_TEST(unread_ipv6_messages)
{
	int fd = bound_socket(name_of("::1", 0));
	const __be16 ports[] = { own_name(fd).v6.sin6_port, own_name(fd).v6.sin6_port };
	struct rds6_info_message v6;
	struct rds_info_message v4;

	CHECK_EQ(try_send_to(fd, own_name(fd), 30), 30);
	WAIT_UNTIL(find_records(RDS6_INFO_RECV_MESSAGES, &v6, sizeof(v6),
				offsetof(typeof(v6), lport), ports, sizeof(ports)));
	CHECK(same_address(v6.laddr, in6addr_loopback) && v6.len == 30);
	CHECK(!find_records(RDS_INFO_RECV_MESSAGES, &v4, sizeof(v4),
			    offsetof(typeof(v4), lport), ports, sizeof(ports)));
}

/* These come last, as they cut the link. */
PAIR_TEST(unsent_messages)
{
	struct rds_info_connection connection;
	struct rds_info_message last;
	struct link link;

	note_counters();
	link = stalled_link();
	set_option(&link, SOL_SOCKET, SO_SNDBUF, 10000);
	send_datagram(&link, 4000, 0);
	send_datagram(&link, 6000, 0);
	CHECK_ERRNO(try_datagram(&link, 1, 0, MSG_DONTWAIT), EAGAIN);
	CHECK_EQ(counted("send_queue_full"), 1);
	CHECK_EQ(in_flight(&link, &last), 0);
	CHECK_EQ(unsent(&link, &last), 2);
	CHECK_EQ(last.len, 6000);

	CHECK(find_connection(pair.local, pair.peer, last.tos, &connection));
	CHECK(!(connection.flags & RDS_INFO_CONNECTION_FLAG_CONNECTED));
	CHECK_EQ(rdma_connection(last.tos).max_send_wr, 0);
	if (differs(first_sequence))
		CHECK(connection.next_tx_seq > 1000000000);
	else
		CHECK_EQ(connection.next_tx_seq, 3);

	if (differs(closing))
		set_linger(&link, 0);
	CHECK(!close(link.fd));
	CHECK_EQ(unsent(&link, &last), 0);
	restore_link();
}

PAIR_TEST(unacknowledged_messages)
{
	struct rds_info_message last;
	struct link link;

	need_netem();
	link = tos_link(INFO_TOS + 1);
	/* What that socket has sent may be unacknowledged too. */
	link = sibling_link(&link);
	CHECK(!try_tos(link.fd, INFO_TOS + 1));
	cut_link();
	send_datagram(&link, 700, 0);
	WAIT_UNTIL(in_flight(&link, &last) == 1);
	CHECK(last.len == 700 && last.tos == INFO_TOS + 1);
	restore_link();
}

TEST_HARNESS_MAIN
