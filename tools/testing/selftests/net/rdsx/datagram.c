// SPDX-License-Identifier: GPL-2.0-only
/* Sockets and datagrams. Either side may run mainline's module. */
#include <arpa/inet.h>
#include <sys/ioctl.h>

#include "fixture.h"

static struct sockaddr_in endpoint(in_addr_t address, int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { address }, {} };
}

static int bind_to(int fd, struct sockaddr_in address)
{
	return bind(fd, (struct sockaddr *)&address, sizeof(address));
}

static int connect_to(int fd, struct sockaddr_in address)
{
	return connect(fd, (struct sockaddr *)&address, sizeof(address));
}

PAIR_TEST(socket_errors)
{
	int fd = rds_socket();

	CHECK_ERRNO(socket(AF_RDS, SOCK_DGRAM, 0), ESOCKTNOSUPPORT);
	CHECK_ERRNO(socket(AF_RDS, SOCK_SEQPACKET, 1), ESOCKTNOSUPPORT);
	CHECK_ERRNO(listen(fd, 1), EOPNOTSUPP);
	CHECK_ERRNO(accept(fd, NULL, NULL), EOPNOTSUPP);
	CHECK_ERRNO(shutdown(fd, SHUT_RDWR), EOPNOTSUPP);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, 999, &fd, sizeof(fd)), ENOPROTOOPT);
}

PAIR_TEST(bind_errors)
{
	struct link taken = bound_link(pair.local);
	int fd = rds_socket();

	CHECK_GE(ntohs(taken.self.sin_port), 2);
	CHECK_ERRNO(bind(fd, (struct sockaddr *)&taken.self, 8), EINVAL);
	CHECK_ERRNO(bind_to(fd, endpoint(INADDR_ANY, 0)), EINVAL);
	CHECK_ERRNO(bind_to(fd, endpoint(INADDR_BROADCAST, 0)), EINVAL);
	CHECK_ERRNO(bind_to(fd, endpoint(inet_addr("224.0.0.1"), 0)), EINVAL);
	CHECK_ERRNO(bind_to(fd, endpoint(pair.peer.s_addr, 0)), EADDRNOTAVAIL);
	CHECK_ERRNO(bind_to(fd, endpoint(pair.local.s_addr, 1)), EINVAL);
	CHECK_ERRNO(bind_to(fd, taken.self), EADDRINUSE);
	CHECK_ERRNO(bind_to(taken.fd, endpoint(pair.local.s_addr, 0)), EINVAL);
	CHECK(!close(taken.fd));
	CHECK(!bind_to(fd, taken.self));
}

PAIR_TEST(connect_sets_destination)
{
	struct link link = open_link();
	struct sockaddr_in name = { .sin_family = AF_UNSPEC };
	socklen_t size = sizeof(name);

	CHECK_ERRNO(connect_to(link.fd, name), EAFNOSUPPORT);
	CHECK_ERRNO(connect_to(link.fd, endpoint(INADDR_ANY, 9)), EDESTADDRREQ);
	CHECK_ERRNO(connect_to(link.fd, endpoint(INADDR_BROADCAST, 9)), EINVAL);
	CHECK_ERRNO(connect(link.fd, (struct sockaddr *)&link.peer, 8), EINVAL);
	CHECK_ERRNO(getpeername(link.fd, (struct sockaddr *)&name, &size), ENOTCONN);
	CHECK_ERRNO(send(link.fd, "", 0, 0), ENOTCONN);

	CHECK(!connect_to(link.fd, link.peer));
	CHECK(!getpeername(link.fd, (struct sockaddr *)&name, &size));
	CHECK_EQ(name.sin_addr.s_addr, pair.peer.s_addr);
	CHECK_EQ(name.sin_port, link.peer.sin_port);
	CHECK_EQ(send(link.fd, "", 0, 0), 0);
	expect_datagram(&link, 0, 0);
}

PAIR_TEST(transport_option)
{
	struct link link = { .fd = rds_socket() };
	socklen_t size = sizeof(int);
	int transport;

	CHECK(!getsockopt(link.fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, &size));
	CHECK_EQ(transport, RDS_TRANS_NONE);
	set_option(&link, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB);
	CHECK(!bind_to(link.fd, endpoint(pair.local.s_addr, 0)));
	CHECK(!getsockopt(link.fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, &size));
	CHECK_EQ(transport, RDS_TRANS_IB);
	CHECK_ERRNO(setsockopt(link.fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, size),
		    EOPNOTSUPP);
}

PAIR_TEST(send_errors)
{
	struct link link = open_link();
	struct link unbound = { .fd = rds_socket(), .peer = link.peer };
	struct message message;

	CHECK_ERRNO(try_datagram(&unbound, 1, 0, 0), ENOTCONN);
	CHECK_ERRNO(try_datagram(&link, 1, 0, MSG_OOB), EOPNOTSUPP);
	CHECK_ERRNO(try_datagram(&link, MIB + PAGE + 1, 0, 0), EMSGSIZE);
	message_init(&message, &link, NULL, 100);
	CHECK_ERRNO(sendmsg(link.fd, &message.header, 0), EFAULT);
	note_init(&message, &link);
	message_add(&message, 999, "12345678", 8);
	CHECK_ERRNO(sendmsg(link.fd, &message.header, 0), EINVAL);
	note_init(&message, &link);
	message.header.msg_namelen = 8;
	CHECK_ERRNO(sendmsg(link.fd, &message.header, 0), EINVAL);
	set_option(&link, SOL_SOCKET, SO_SNDBUF, 16 * KIB);
	CHECK_ERRNO(try_datagram(&link, 16 * KIB + 1, 0, 0), EMSGSIZE);
	round_trip(&link);
}

/* Around the limits of inline data, packing, and small and large frames. */
PAIR_TEST(sizes)
{
	static const size_t edges[] = {
		1, 32, 208, 1024, 4096, 8192, 32768, 65536, MIB - 1,
	};
	struct link link = open_link();

	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		for (size_t size = edges[i] - 1; size <= edges[i] + 1; size++)
			send_datagram(&link, size, size);
		for (size_t size = edges[i] - 1; size <= edges[i] + 1; size++)
			expect_datagram(&link, size, size);
	}
	round_trip(&link);
}

PAIR_TEST(order)
{
	struct link link = open_link();
	const int count = 600;

	for (int i = 0; i < count; i++)
		send_datagram(&link, i * 37 % 1500, i);
	for (int i = 0; i < count; i++)
		expect_datagram(&link, i * 37 % 1500, i);
	round_trip(&link);
}

PAIR_TEST(ports_are_separate)
{
	struct link first = open_link(), second = open_link();

	for (int i = 0; i < 50; i++) {
		send_datagram(&first, 100, i);
		send_datagram(&second, 200, i);
	}
	expect_datagrams(&second, 50, 200);
	expect_datagrams(&first, 50, 100);
}

PAIR_TEST(gather_and_scatter)
{
	struct link link = open_link();
	__u8 *data = new_pages(9000);
	struct iovec parts[] = {
		{ data, 1 }, { data, 0 }, { data + 1, 5000 }, { data + 5001, 3999 },
	};
	struct message message;

	fill(data, 0, 9000, pair.a);
	message_init(&message, &link, NULL, 0);
	message.header.msg_iov = parts;
	message.header.msg_iovlen = ARRAY_SIZE(parts);
	CHECK_EQ(sendmsg(link.fd, &message.header, 0), 9000);
	CHECK_EQ(recvmsg(link.fd, &message.header, 0), 9000);
	verify(data, 0, 9000, pair.b);
}

PAIR_TEST(batches)
{
	struct link link = open_link();

	if (pair.rdsx) {
		send_batch(&link, 100, 300);
		/* Leaves by itself, though nothing follows. */
		CHECK_EQ(try_datagram(&link, 5, 0, MSG_MORE | MSG_NOSIGNAL), 5);
	}
	if (pair.peer_rdsx) {
		expect_datagrams(&link, 100, 300);
		expect_datagram(&link, 5, 0);
	}
	round_trip(&link);
}

PAIR_TEST(peek_and_truncate)
{
	struct link link = open_link();
	struct message message;
	__u8 head[10];
	int next;

	send_datagram(&link, 5000, 1);
	send_datagram(&link, 6000, 2);
	send_datagram(&link, 70, 3);

	CHECK_EQ(recv(link.fd, NULL, 0, MSG_PEEK | MSG_TRUNC), 5000);
	if (pair.rdsx) {
		CHECK(!ioctl(link.fd, FIONREAD, &next));
		CHECK_EQ(next, 5000);
	}
	CHECK_EQ(recv(link.fd, head, sizeof(head), MSG_PEEK), sizeof(head));
	verify(head, 0, sizeof(head), 1);
	message_init(&message, &link, NULL, 5000);
	message.header.msg_name = NULL;
	CHECK_ERRNO(recvmsg(link.fd, &message.header, 0), EFAULT);
	expect_datagram(&link, 5000, 1);

	message.payload = (struct iovec){ head, sizeof(head) };
	CHECK_EQ(recvmsg(link.fd, &message.header, 0), sizeof(head));
	CHECK(message.header.msg_flags & MSG_TRUNC);
	verify(head, 0, sizeof(head), 2);
	expect_datagram(&link, 70, 3);
}

PAIR_TEST(poll_and_timeout)
{
	struct link link = open_link();

	/* Otherwise mainline reports every congestion map as input. */
	set_option(&link, SOL_RDS, RDS_CONG_MONITOR, 1);
	CHECK_EQ(poll_link(&link, POLLIN | POLLOUT, 0), POLLOUT);
	expect_nothing(&link);
	set_timeouts(link.fd, 20);
	CHECK_ERRNO(recv(link.fd, NULL, 0, 0), ETIMEDOUT);
	meet();

	send_datagram(&link, 10, 0);
	CHECK_EQ(poll_link(&link, POLLIN, WAIT_SECONDS * 1000), POLLIN);
	expect_datagram(&link, 10, 0);
	CHECK_EQ(poll_link(&link, POLLIN, 0), 0);
}

PAIR_TEST(closed_port_discards)
{
	struct link link = open_link(), closed = open_link();

	CHECK(!close(closed.fd));
	closed.fd = link.fd;
	meet();
	send_datagram(&closed, 5000, 0);
	round_trip(&link);
	if (pair.rdsx && pair.peer_rdsx)
		settle(&link);
}

PAIR_TEST(ping)
{
	struct link link = open_link();

	link.peer.sin_port = 0;
	for (int i = 0; i < 3; i++) {
		send_datagram(&link, 0, 0);
		expect_datagram(&link, 0, 0);
	}
}

PAIR_TEST(ping_can_be_ignored)
{
	struct link link = open_link(), port_zero = link;

	port_zero.peer.sin_port = 0;
	if (pair.rdsx)
		set_tunable("answer_pings", 0);
	meet();
	if (pair.peer_rdsx)
		send_datagram(&port_zero, 0, 0);
	/* An answer would come before the second of these. */
	round_trip(&link);
	round_trip(&link);
}

PAIR_TEST(same_host)
{
	struct link one, other;

	loopback_links(&one, &other);
	for (size_t size = 1; size <= 100000; size *= 10) {
		send_datagram(&one, size, 1);
		expect_datagram(&other, size, 1);
		send_datagram(&other, size, 2);
		expect_datagram(&one, size, 2);
	}
}

/* During an outage nothing is acknowledged, so the count is exact. */
static void fill_send_buffer(const struct link *link)
{
	set_option(link, SOL_SOCKET, SO_SNDBUF, 10000);
	for (int i = 0; i < 4; i++) {
		CHECK_EQ(poll_link(link, POLLOUT, 0), POLLOUT);
		CHECK_EQ(try_datagram(link, 3000, i, MSG_DONTWAIT), 3000);
	}
	CHECK_EQ(poll_link(link, POLLOUT, 0), 0);
	CHECK_ERRNO(try_datagram(link, 1, 0, MSG_DONTWAIT), EAGAIN);
	set_timeouts(link->fd, 20);
	CHECK_ERRNO(try_datagram(link, 1, 0, 0), ETIMEDOUT);
	if (pair.rdsx)
		CHECK_EQ(unacknowledged(link), 12000);
}

PAIR_TEST(send_buffer_and_cancel)
{
	struct link kept, cancelled, other_port;

	need_netem();
	connected_link();
	kept = open_link();
	cancelled = open_link();
	if (pair.b) {
		expect_datagrams(&kept, 4, 3000);
		return;
	}
	cut_link();
	fill_send_buffer(&kept);
	fill_send_buffer(&cancelled);

	other_port = cancelled;
	other_port.peer = kept.peer;
	cancel_sent(&other_port);
	CHECK_EQ(poll_link(&cancelled, POLLOUT, 0), 0);
	cancel_sent(&cancelled);
	CHECK_EQ(poll_link(&cancelled, POLLOUT, 0), POLLOUT);
	if (pair.rdsx)
		CHECK_EQ(unacknowledged(&cancelled), 0);

	restore_link();
	CHECK_EQ(poll_link(&kept, POLLOUT, WAIT_SECONDS * 1000), POLLOUT);
}

static bool refused_as_congested(const struct link *link, int *sent)
{
	if (try_datagram(link, 4 * KIB, *sent, MSG_DONTWAIT) < 0) {
		CHECK_EQ(errno, ENOBUFS);
		return true;
	}
	++*sent;
	return false;
}

/* Returns, on both sides, how many datagrams it took. */
static int congest(const struct link *link, bool sender)
{
	int sent = 0;

	set_option(link, SOL_SOCKET, SO_RCVBUF, 16 * KIB);
	meet();
	if (sender) {
		WAIT_UNTIL(refused_as_congested(link, &sent));
		CHECK_GE(sent, 5);
	}
	return value_of(sender, sent);
}

static void congest_with_monitor(bool sender)
{
	struct link link = open_link(), bystander = open_link();
	int sent;

	set_option(&link, SOL_RDS, RDS_CONG_MONITOR, 1);
	sent = congest(&link, sender);
	round_trip(&bystander);
	if (sender) {
		CHECK_EQ(take(&link, CONGESTION_UPDATE).uncongested,
			 RDS_CONG_MONITOR_MASK(ntohs(link.peer.sin_port)));
		send_datagram(&link, 10, 0);
	} else {
		expect_datagrams(&link, sent, 4 * KIB);
		expect_datagram(&link, 10, 0);
	}
}

PAIR_TEST(congestion_monitor_on_a)
{
	congest_with_monitor(pair.a);
}

PAIR_TEST(congestion_monitor_on_b)
{
	congest_with_monitor(pair.b);
}

static void congest_with_poll(bool sender)
{
	struct link link = open_link();
	int sent = congest(&link, sender);

	if (sender) {
		/* Mainline also reports the map that announced the congestion. */
		poll_link(&link, POLLIN, 0);
		CHECK_ERRNO(try_datagram(&link, 1, 0, MSG_DONTWAIT), ENOBUFS);
	}
	meet();
	if (sender)
		CHECK_EQ(poll_link(&link, POLLIN | POLLWRBAND, WAIT_SECONDS * 1000),
			 POLLIN | POLLWRBAND);
	else
		expect_datagrams(&link, sent, 4 * KIB);
	round_trip(&link);
}

PAIR_TEST(congestion_poll_on_a)
{
	congest_with_poll(pair.a);
}

PAIR_TEST(congestion_poll_on_b)
{
	congest_with_poll(pair.b);
}

PAIR_TEST(congestion_blocks_sender)
{
	struct link link = open_link();
	int sent = congest(&link, pair.a);

	if (pair.a && pair.rdsx) {
		set_timeouts(link.fd, 20);
		CHECK_ERRNO(try_datagram(&link, 1, 0, 0), ETIMEDOUT);
		set_timeouts(link.fd, WAIT_SECONDS * 1000);
	}
	meet();
	if (pair.a)
		send_datagram(&link, 4 * KIB, sent);
	else
		expect_datagrams(&link, sent + 1, 4 * KIB);
}

/* Too few to fill the send buffer, which would make one ask for an ack. */
PAIR_TEST(quiet_peer_acknowledges_the_last_datagrams)
{
	struct link link = connected_link();

	skip_unless(pair.rdsx || pair.b, "rdsx on side a");
	if (pair.a) {
		for (int i = 0; i < 24; i++)
			send_datagram(&link, KIB, i);
		WAIT_UNTIL(!unacknowledged(&link));
	} else {
		expect_datagrams(&link, 24, KIB);
	}
	round_trip(&link);
}

TEST_HARNESS_MAIN
