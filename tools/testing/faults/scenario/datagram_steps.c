// SPDX-License-Identifier: GPL-2.0-only
/* Datagrams, on a connection that is up or within side a. */

#include <arpa/inet.h>
#include <sched.h>

#include "host.h"
#include "pattern.h"
#include "steps.h"
#include "traffic.h"

#define PACKED_DATAGRAMS	4
#define LENT_PIECES		8
/* Receive buffers are reposted 16 at a time. */
#define ROUNDS_TO_REPOST	20

static void send_with_status(void)
{
	struct rdsx_send_args args = { 7, RDSX_SEND_NOTIFY_ME };
	struct message message;

	note_init(&message, &channel);
	message_add(&message, RDSX_CMSG_SEND_STATUS, &args, sizeof(args));
	INSIST(sendmsg(channel.fd, &message.header, 0), ENOMEM);
	expect_status(&channel, args.user_token, RDS_RDMA_SUCCESS);
}

void step_send(void)
{
	connect_channel();
	arm();
	if (pair.a) {
		send_next(LARGE);
		send_next(SMALL);
		send_with_status();
	} else {
		expect_next(LARGE);
		expect_next(SMALL);
		take_note(&channel);
	}
	disarm();
}

/* Its first pieces have @piece bytes each, and the last the rest. */
static void lend(size_t length, size_t piece)
{
	struct iovec pieces[LENT_PIECES];
	__u8 *data = new_pages(length);
	struct message message;

	fill(data, 0, length, WRITTEN);
	for (int i = 0; i < LENT_PIECES; i++)
		pieces[i] = (struct iovec){ data + i * piece, piece };
	pieces[LENT_PIECES - 1].iov_len = length - (LENT_PIECES - 1) * piece;
	message_init(&message, &channel, NULL, 0);
	message.header.msg_iov = pieces;
	message.header.msg_iovlen = LENT_PIECES;
	INSIST(sendmsg(channel.fd, &message.header, MSG_ZEROCOPY), ENOMEM);
	/* Its completion. */
	CHECK_EQ(recv(channel.fd, NULL, 0, 0), 0);
}

/* The second is cut too finely, and so is copied after all. */
void step_zerocopy(void)
{
	const size_t length = LENT_PIECES * PAGE;

	connect_channel();
	set_option(&channel, SOL_SOCKET, SO_ZEROCOPY, 1);
	arm();
	for (size_t piece = PAGE; piece; piece /= PAGE) {
		if (pair.a)
			lend(length, piece);
		else
			expect_datagram(&channel, length, WRITTEN);
	}
	disarm();
}

void step_receive(void)
{
	connect_channel();
	arm();
	if (pair.b) {
		send_batch(&channel, PACKED_DATAGRAMS, SMALL + 1);
		send_next(LARGE);
	} else {
		expect_datagrams(&channel, PACKED_DATAGRAMS, SMALL + 1);
		expect_next(LARGE);
	}
	disarm();
}

void step_repost(void)
{
	connect_channel();
	arm();
	converse(pair.b, ROUNDS_TO_REPOST);
	disarm();
}

/* One fault may cost one pong, so of two at least one has to come. */
void step_ping(void)
{
	connect_channel();
	arm();
	if (pair.b) {
		struct link pinger = bound_to(pair.local);

		pinger.peer = channel.peer;
		pinger.peer.sin_port = 0;
		send_datagram(&pinger, 0, 0);
		send_datagram(&pinger, 0, 0);
		expect_datagram(&pinger, 0, 0);
		close(pinger.fd);
	}
	disarm();
}

/* A second socket on side a, or a second port on side b. */
static struct link second_link(void)
{
	struct link link = bound_to(pair.local);

	exchange(&link.self, &link.peer, sizeof(link.self));
	return link;
}

/* The sender is faster than the link, so it has a backlog when the port's map comes. */
void step_congest(void)
{
	const size_t length = 256 * KIB;
	struct counters start;
	struct link link;
	int sent = 0;

	connect_channel();
	link = second_link();
	set_option(&link, SOL_SOCKET, SO_SNDBUFFORCE, 4 * MIB);
	set_option(&link, SOL_SOCKET, SO_RCVBUFFORCE, length / 2);
	arm();
	if (pair.a) {
		read_counters(&start);
		while (try_datagram(&link, length, 0, MSG_DONTWAIT) >= 0)
			sent++;
		CHECK(errno == ENOBUFS || errno == EAGAIN);
		WAIT_UNTIL(counted_since(&start, "flows_parked"));
	}
	sent = value_of(pair.a, sent);
	while (pair.b && sent--)
		expect_datagram(&link, length, 0);
	disarm();
	close(link.fd);
}

static void send_from_cpu(const struct link *link, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK(!sched_setaffinity(0, sizeof(set), &set));
	send_datagram(link, SMALL, 0);
}

/* Two sockets on two CPUs take turns, until one has moved to a further lane. */
void step_spread(void)
{
	struct link one, other;
	struct counters start;
	int rounds = 0;

	connect_channel();
	one = second_link();
	other = second_link();
	arm();
	if (pair.a) {
		write_file(TUNABLES_DIR "/lane_load", "1");
		read_counters(&start);
		for (double end = deadline(); !counted_since(&start, "sockets_moved"); rounds++) {
			send_from_cpu(&one, 0);
			send_from_cpu(&other, 1);
			pause_before(end, "a further lane");
		}
	}
	for (rounds = value_of(pair.a, rounds); pair.b && rounds; rounds--) {
		expect_datagram(&one, SMALL, 0);
		expect_datagram(&other, SMALL, 0);
	}
	disarm();
	close(one.fd);
	close(other.fd);
}

static struct in_addr loopback(int host)
{
	return (struct in_addr){ htonl(INADDR_LOOPBACK - 1 + host) };
}

static void talk_in_memory(struct link *sender, struct link *receiver)
{
	sender->peer = receiver->self;
	receiver->peer = sender->self;
	INSIST(try_datagram(sender, LARGE, WRITTEN, 0), ENOMEM);
	expect_datagram(receiver, LARGE, WRITTEN);
	expect_nothing(receiver);

	/* No socket has this address, so the association makes its map. */
	sender->peer.sin_addr = loopback(3);
	sender->peer.sin_port = 0;
	INSIST(try_datagram(sender, 0, 0, 0), ENOMEM);
	if (recv(sender->fd, NULL, 0, MSG_DONTWAIT))
		blame_fault("a ping");
	expect_nothing(sender);
}

void step_loopback(void)
{
	struct link sender, receiver;

	load();
	open_channel();
	sender = bound_to(loopback(1));
	receiver = bound_to(loopback(2));
	arm();
	if (pair.a)
		talk_in_memory(&sender, &receiver);
	disarm();
	close(sender.fd);
	close(receiver.fd);
}
