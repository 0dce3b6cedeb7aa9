// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "host.h"
#include "link.h"
#include "pair.h"

int rds_socket(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		fail("no AF_RDS socket: load rdsx or rds_rdma");
	set_timeouts(fd, WAIT_SECONDS * 1000);
	return fd;
}

void set_option(const struct link *link, int level, int name, int value)
{
	CHECK(!setsockopt(link->fd, level, name, &value, sizeof(value)));
}

void set_linger(const struct link *link, int seconds)
{
	struct linger linger = { 1, seconds };

	CHECK(!setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
}

/* On a fresh port, with buffers so large that they stay out of the way. */
struct link bound_link(struct in_addr local)
{
	struct link link = {
		.fd = rds_socket(),
		.self = { .sin_family = AF_INET, .sin_addr = local },
	};
	socklen_t size = sizeof(link.self);

	CHECK(!bind(link.fd, (struct sockaddr *)&link.self, size));
	CHECK(!getsockname(link.fd, (struct sockaddr *)&link.self, &size));
	set_option(&link, SOL_SOCKET, SO_SNDBUFFORCE, 16 * MIB);
	set_option(&link, SOL_SOCKET, SO_RCVBUFFORCE, 16 * MIB);
	size = sizeof(link.device);
	if (pair.rdsx)
		CHECK(!getsockopt(link.fd, SOL_RDS, RDSX_SO_DEVICE, &link.device, &size));
	return link;
}

void loopback_links(struct link *one, struct link *other)
{
	*one = bound_link(pair.local);
	*other = bound_link(pair.local);
	one->peer = other->self;
	other->peer = one->self;
}

struct link link_between(struct in_addr local)
{
	struct link link = bound_link(local);

	exchange(&link.self, &link.peer, sizeof(link.self));
	return link;
}

/* Sends nothing, so there may be no connection yet. */
struct link open_link(void)
{
	return link_between(pair.local);
}

struct link connected_link(void)
{
	struct link link = open_link();

	round_trip(&link);
	return link;
}

/* Also shows that neither side had anything else waiting. */
void round_trip(const struct link *link)
{
	const size_t length = 21;

	meet();
	if (pair.a)
		send_datagram(link, length, 'a');
	expect_datagram(link, length, pair.a ? 'b' : 'a');
	if (pair.b)
		send_datagram(link, length, 'b');
	meet();
}

int unacknowledged(const struct link *link)
{
	int bytes;

	CHECK(!ioctl(link->fd, SIOCOUTQ, &bytes));
	return bytes;
}

/* Afterwards no delayed acknowledgment can disturb the counters. */
void settle(const struct link *link)
{
	WAIT_UNTIL(!unacknowledged(link));
	meet();
}

bool is_iwarp(const struct link *link)
{
	return link->device.flags & RDSX_DEVICE_IWARP;
}

bool names_refused_request(const struct link *link)
{
	return !is_iwarp(link) && !has_quirk(link->device.name, "misplaces_errors");
}

int poll_link(const struct link *link, int events, int milliseconds)
{
	struct pollfd watched = { .fd = link->fd, .events = events };

	CHECK_GE(poll(&watched, 1, milliseconds), 0);
	return watched.revents;
}

void cancel_sent(const struct link *link)
{
	CHECK(!setsockopt(link->fd, SOL_RDS, RDS_CANCEL_SENT_TO, &link->peer,
			  sizeof(link->peer)));
}

void message_init(struct message *message, const struct link *link,
		  const void *data, size_t length)
{
	*message = (struct message){
		.payload = { (void *)data, length },
		.header = {
			.msg_name = (void *)&link->peer,
			.msg_namelen = sizeof(link->peer),
			.msg_iov = &message->payload,
			.msg_iovlen = 1,
		},
	};
}

void note_init(struct message *message, const struct link *link)
{
	static const __u8 note[NOTE_SIZE];

	message_init(message, link, note, sizeof(note));
}

void message_add(struct message *message, int type, const void *body,
		 size_t length)
{
	struct msghdr *header = &message->header;
	struct cmsghdr *cmsg = (void *)((char *)message->control +
					header->msg_controllen);

	header->msg_control = message->control;
	header->msg_controllen += CMSG_SPACE(length);
	CHECK_LE(header->msg_controllen, sizeof(message->control));
	cmsg->cmsg_len = CMSG_LEN(length);
	cmsg->cmsg_level = SOL_RDS;
	cmsg->cmsg_type = type;
	memcpy(CMSG_DATA(cmsg), body, length);
}

ssize_t try_datagram(const struct link *link, size_t length, unsigned int seed,
		     int flags)
{
	static __thread __u8 *data;
	struct message message;

	data = data ?: new_pages(2 * MIB);
	fill(data, 0, length, seed);
	message_init(&message, link, data, length);
	return sendmsg(link->fd, &message.header, flags);
}

void send_datagram(const struct link *link, size_t length, unsigned int seed)
{
	CHECK_EQ(try_datagram(link, length, seed, 0), length);
}

/* One sendmmsg() of what expect_datagrams() expects. */
void send_batch(const struct link *link, int count, size_t length)
{
	struct message *messages = calloc(count, sizeof(*messages));
	struct mmsghdr *batch = calloc(count, sizeof(*batch));
	__u8 *data = calloc(count, length);

	CHECK(messages && batch && data);
	for (int i = 0; i < count; i++) {
		fill(data + i * length, 0, length, i);
		message_init(&messages[i], link, data + i * length, length);
		batch[i].msg_hdr = messages[i].header;
	}
	CHECK_EQ(sendmmsg(link->fd, batch, count, 0), count);
	for (int i = 0; i < count; i++)
		CHECK_EQ(batch[i].msg_len, length);
	free(data);
	free(batch);
	free(messages);
}

static void decode(const struct cmsghdr *cmsg, struct arrival *arrival)
{
	size_t size = sizeof(__u64);

	CHECK_EQ(cmsg->cmsg_level, SOL_RDS);
	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_STATUS:
		arrival->kind = STATUS;
		size = sizeof(arrival->notify);
		break;
	case RDSX_CMSG_REGION_EVENT:
		arrival->kind = REGION_EVENT;
		size = sizeof(arrival->event);
		break;
	case RDS_CMSG_CONG_UPDATE:
		arrival->kind = CONGESTION_UPDATE;
		break;
	default:
		CHECK_EQ(cmsg->cmsg_type, RDS_CMSG_RDMA_DEST);
	}
	CHECK_EQ(cmsg->cmsg_len, CMSG_LEN(size));
	memcpy(&arrival->event, CMSG_DATA(cmsg), size);
}

/* Waits for the next arrival, which must be of this @kind. */
struct arrival take(const struct link *link, enum arrival_kind kind)
{
	static const char * const names[] = {
		"datagram", "status", "region event", "congestion update",
	};
	static __thread __u8 *data;
	struct arrival arrival = { .kind = DATAGRAM };
	struct message message;
	ssize_t length;

	data = data ?: new_pages(2 * MIB);
	message_init(&message, link, data, 2 * MIB);
	message.header.msg_name = &arrival.from;
	message.header.msg_control = message.control;
	/* Room for any one notification, but never for two. */
	message.header.msg_controllen = CMSG_SPACE(sizeof(arrival.event));
	length = recvmsg(link->fd, &message.header, 0);
	if (length < 0)
		fail("no %s arrived", names[kind]);
	if (message.header.msg_controllen)
		decode(CMSG_FIRSTHDR(&message.header), &arrival);
	if (arrival.kind != kind)
		fail("expected a %s, got a %s (%zd bytes, status %d)", names[kind],
		     names[arrival.kind], length, arrival.notify.status);
	if (kind != DATAGRAM)
		CHECK_EQ(length, 0);
	arrival.length = length;
	arrival.data = data;
	return arrival;
}

struct arrival take_note(const struct link *link)
{
	struct arrival note = take(link, DATAGRAM);

	CHECK_EQ(note.length, NOTE_SIZE);
	return note;
}

void expect_datagram(const struct link *link, size_t length, unsigned int seed)
{
	struct arrival arrival = take(link, DATAGRAM);

	if (arrival.length != length)
		fail("datagram %u has %zu bytes, expected %zu", seed,
		     arrival.length, length);
	CHECK_EQ(arrival.from.sin_addr.s_addr, link->peer.sin_addr.s_addr);
	CHECK_EQ(ntohs(arrival.from.sin_port), ntohs(link->peer.sin_port));
	verify(arrival.data, 0, length, seed);
}

/* Their seeds count from 0. */
void expect_datagrams(const struct link *link, int count, size_t length)
{
	for (int i = 0; i < count; i++)
		expect_datagram(link, length, i);
}

void expect_nothing(const struct link *link)
{
	CHECK_ERRNO(recv(link->fd, NULL, 0, MSG_DONTWAIT), EAGAIN);
}
