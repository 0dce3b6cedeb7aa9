// SPDX-License-Identifier: GPL-2.0-only
/* Datagrams and operations, as sendmsg() takes them. */
#include <errno.h>
#include <string.h>

#include "../librdsx.h"

struct control {
	size_t used;
	/* Room for the largest combination: a Write with options. */
	char bytes[CMSG_SPACE(sizeof(struct rds_rdma_args)) +
		   CMSG_SPACE(sizeof(struct rdsx_rdma_options))];
};

static void control_add(struct control *control, int type, const void *body,
			size_t size)
{
	struct cmsghdr header = {
		.cmsg_len = CMSG_LEN(size),
		.cmsg_level = SOL_RDS,
		.cmsg_type = type,
	};
	char *at = control->bytes + control->used;

	memcpy(at, &header, sizeof(header));
	memcpy(at + CMSG_LEN(0), body, size);
	control->used += CMSG_SPACE(size);
}

static int transmit(int fd, const struct rdsx_message *message,
		    struct control *control)
{
	struct iovec payload = { (void *)message->data, message->length };
	struct msghdr header = {
		.msg_name = (void *)message->to,
		.msg_namelen = message->to ? sizeof(*message->to) : 0,
		.msg_iov = &payload,
		.msg_iovlen = 1,
		.msg_control = control ? control->bytes : NULL,
		.msg_controllen = control ? control->used : 0,
	};

	return sendmsg(fd, &header, message->flags) < 0 ? -errno : 0;
}

int rdsx_send(int fd, const struct rdsx_message *message)
{
	return transmit(fd, message, NULL);
}

int rdsx_send_map(int fd, const struct rdsx_message *message, void *addr,
		  size_t length, unsigned int flags, rds_rdma_cookie_t *cookie)
{
	struct rds_get_mr_args args = {
		.vec = { (uintptr_t)addr, length },
		.cookie_addr = (uintptr_t)cookie,
		.flags = flags,
	};
	struct control control = {};

	control_add(&control, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	return transmit(fd, message, &control);
}

int rdsx_send_cookie(int fd, const struct rdsx_message *message,
		     rds_rdma_cookie_t cookie)
{
	struct control control = {};

	control_add(&control, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
	return transmit(fd, message, &control);
}

int rdsx_post(int fd, const struct rdsx_message *message,
	      const struct rdsx_operation *operation)
{
	struct rds_iovec local = { (uintptr_t)operation->local, operation->length };
	struct rds_rdma_args args = {
		.cookie = operation->cookie,
		.remote_vec = { operation->offset, operation->length },
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = operation->flags & ~RDSX_POST_REPEATABLE,
		.user_token = operation->token,
	};
	struct rdsx_rdma_options options = {};
	struct control control = {};

	if (operation->immediate)
		options.flags |= RDSX_RDMA_IMMEDIATE;
	if (operation->flags & RDSX_POST_REPEATABLE)
		options.flags |= RDSX_RDMA_REPEATABLE;
	control_add(&control, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	if (options.flags)
		control_add(&control, RDSX_CMSG_RDMA_OPTIONS, &options, sizeof(options));
	return transmit(fd, message, &control);
}
