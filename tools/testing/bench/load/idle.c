// SPDX-License-Identifier: GPL-2.0-only
/* Sockets and associations that do nothing; they last as long as the task. */
#include <err.h>
#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "task.h"

/* More handshakes at once only make the connection manager time out. */
#define PINGS_AT_ONCE 4
#define PONG_TIMEOUT_MS 30000

static int open_any_port(const struct task *task)
{
	struct sockaddr_in local = task->local;
	int fd = rdsx_open(&local);

	check(fd, "open an idle RDS socket");
	return fd;
}

static void ping(int fd, struct in_addr first, unsigned int index)
{
	struct sockaddr_in to = {
		.sin_family = AF_INET,
		.sin_addr.s_addr = htonl(ntohl(first.s_addr) + index),
	};
	struct rdsx_message message = { .to = &to };
	int result;

	do
		result = rdsx_send(fd, &message);
	while (result == -EINTR);
	check(result, "send to an idle peer");
}

static void associate(const struct task *task, __u8 tos, unsigned int count)
{
	unsigned int sent = 0, answered = 0;
	int fd = open_any_port(task);
	struct rdsx_item item;

	if (ioctl(fd, SIOCRDSSETTOS, &tos))
		err(1, "set the type of service");
	while (answered < count) {
		int result;

		while (sent < count && sent - answered < PINGS_AT_ONCE)
			ping(fd, task->options->first_peer, sent++);
		result = rdsx_receive(fd, NULL, 0, &item, PONG_TIMEOUT_MS);
		if (result == -ETIMEDOUT)
			errx(1, "only %u of %u idle peers answered a ping", answered, count);
		if (result == -EINTR)
			continue;
		check(result, "wait for an idle peer");
		answered += item.kind == RDSX_ITEM_DATAGRAM;
	}
}

void open_idle_load(const struct task *task)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		err(1, "get the limit on open files");
	files.rlim_cur = files.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &files))
		err(1, "raise the limit on open files");
	for (unsigned int i = 0; i < task->options->idle_sockets; i++)
		open_any_port(task);
	if (!task->is_client || !task->options->idle_peers)
		return;
	/* Two for each address, since a RoCE port can use only 256 GIDs. */
	associate(task, 0, (task->options->idle_peers + 1) / 2);
	associate(task, 1, task->options->idle_peers / 2);
}
