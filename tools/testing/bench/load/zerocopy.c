// SPDX-License-Identifier: GPL-2.0-only
/* The sender of a stream with MSG_ZEROCOPY. It ends only when every cookie is back. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "task.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct rds_zcopy_cookies))];
};

static int send_uncopied(const struct task *task, void *payload, __u32 cookie)
{
	struct iovec vector = { payload, task->options->size };
	union control control = {
		.header.cmsg_len = CMSG_LEN(sizeof(cookie)),
		.header.cmsg_level = SOL_RDS,
		.header.cmsg_type = RDS_CMSG_ZCOPY_COOKIE,
	};
	struct msghdr message = {
		.msg_name = (void *)&task->remotes[task->index],
		.msg_namelen = sizeof(*task->remotes),
		.msg_iov = &vector,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(sizeof(cookie)),
	};

	memcpy(CMSG_DATA(&control.header), &cookie, sizeof(cookie));
	return sendmsg(task->fd, &message, MSG_ZEROCOPY) < 0 ? -errno : 0;
}

/* Returns how many cookies one call has brought back, without waiting. */
static unsigned int take_cookies(const struct task *task)
{
	union control control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct rds_zcopy_cookies done;

	if (recvmsg(task->fd, &message, MSG_DONTWAIT) < 0) {
		if (errno != EAGAIN && errno != EINTR)
			err(1, "receive cookies");
		return 0;
	}
	if (!CMSG_FIRSTHDR(&message) || control.header.cmsg_type != RDS_CMSG_ZCOPY_COMPLETION)
		errx(1, "expected cookies, but received something else");
	memcpy(&done, CMSG_DATA(&control.header), sizeof(done));
	return done.num;
}

/* Unread ones count against the socket's budget, so none is left. */
static unsigned int take_all_cookies(const struct task *task)
{
	unsigned int sum = 0, count;

	do {
		count = take_cookies(task);
		sum += count;
	} while (count);
	return sum;
}

void run_zerocopy_sender(struct task *task, void *payload)
{
	struct pollfd readable = { .fd = task->fd, .events = POLLIN };
	__u32 sent = 0, returned = 0;

	task_set_option(task, SOL_SOCKET, SO_ZEROCOPY, 1, "SO_ZEROCOPY");
	while (task_continues(task, sent - returned)) {
		if (task_may_start(task)) {
			while (task_must_repeat(task, send_uncopied(task, payload, sent), "send"))
				;
			if (++sent % RDS_MAX_ZCOOKIES)
				continue;
		} else if (poll(&readable, 1, -1) < 0 && errno != EINTR) {
			err(1, "wait for cookies");
		}
		returned += take_all_cookies(task);
	}
}
