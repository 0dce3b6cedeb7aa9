// SPDX-License-Identifier: GPL-2.0-only
#include <assert.h>
#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "channel.h"

/* Older copies of <linux/rds.h> lack its name. */
#define SET_TOS	SIOCPROTOPRIVATE

void control_add(struct control *control, int type, const void *body, size_t size)
{
	struct cmsghdr *header = (void *)(control->bytes + control->used);

	assert(control->used + CMSG_SPACE(size) <= sizeof(control->bytes));
	header->cmsg_len = CMSG_LEN(size);
	header->cmsg_level = SOL_RDS;
	header->cmsg_type = type;
	memcpy(CMSG_DATA(header), body, size);
	control->used += CMSG_SPACE(size);
}

/* Binds to any port. Nothing that the socket has sent lingers after its close. */
int channel_open(union rdsx_address local, uint8_t tos)
{
	struct linger discard = { .l_onoff = 1 };
	int fd, err;

	rdsx_address_set_port(&local, 0);
	fd = open_bound(&local);
	if (fd < 0)
		return fd;
	if (!ioctl(fd, SET_TOS, &tos) &&
	    !setsockopt(fd, SOL_SOCKET, SO_LINGER, &discard, sizeof(discard)))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

/* Never waits: each side has one request or answer under way. */
int channel_send(int fd, const struct parcel *parcel)
{
	struct packet wire = parcel->packet ? packet_encode(parcel->packet) : (struct packet){};
	struct iovec parts[] = {
		{ &wire, sizeof(wire) },
		{ (void *)parcel->body, parcel->body_length },
	};
	struct msghdr header = {
		.msg_name = (void *)parcel->to,
		.msg_namelen = rdsx_address_size(parcel->to),
		.msg_iov = parts,
		.msg_iovlen = parcel->packet ? 2 : 0,
		.msg_control = parcel->control ? parcel->control->bytes : NULL,
		.msg_controllen = parcel->control ? parcel->control->used : 0,
	};

	return sendmsg(fd, &header, MSG_DONTWAIT) < 0 ? -errno : 0;
}

static void take_notification(const struct cmsghdr *cmsg, struct arrival *arrival)
{
	struct rds_rdma_notify notify;

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS) {
		memcpy(&notify, CMSG_DATA(cmsg), sizeof(notify));
		arrival->kind = GOT_STATUS;
		arrival->status = notify.status;
	} else if (cmsg->cmsg_type == RDSX_CMSG_REGION_EVENT) {
		memcpy(&arrival->event, CMSG_DATA(cmsg), sizeof(arrival->event));
		arrival->kind = GOT_EVENT;
	}
}

static int receive_now(int fd, struct arrival *arrival)
{
	struct control control;
	struct iovec parts[] = {
		{ &arrival->packet, sizeof(arrival->packet) },
		{ arrival->body, PACKET_BODY_MAX },
	};
	struct msghdr header = {
		.msg_name = &arrival->from,
		.msg_namelen = sizeof(arrival->from),
		.msg_iov = parts,
		.msg_iovlen = 2,
		.msg_control = control.bytes,
		/* Room for one notification only. */
		.msg_controllen = CMSG_SPACE(sizeof(arrival->event)),
	};
	ssize_t length = recvmsg(fd, &header, MSG_DONTWAIT);

	if (length < 0)
		return -errno;
	arrival->kind = GOT_OTHER;
	if (!length && CMSG_FIRSTHDR(&header))
		take_notification(CMSG_FIRSTHDR(&header), arrival);
	if ((size_t)length < sizeof(arrival->packet) || header.msg_flags & MSG_TRUNC ||
	    !packet_decode(&arrival->packet))
		return 0;
	arrival->kind = GOT_PACKET;
	arrival->body_length = length - sizeof(arrival->packet);
	arrival->body[arrival->body_length] = '\0';
	return 0;
}

/* Looks once even after the deadline. */
int channel_receive(int fd, struct arrival *arrival, int64_t deadline_ms)
{
	int err;

	while ((err = receive_now(fd, arrival)) == -EAGAIN) {
		int64_t left = deadline_ms - rdsx_now_ms();

		if (left <= 0)
			return -ETIMEDOUT;
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, left);
	}
	return err;
}
