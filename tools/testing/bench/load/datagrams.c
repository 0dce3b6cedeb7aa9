// SPDX-License-Identifier: GPL-2.0-only
/* Plain datagrams: the stream and the ping-pong. */
#include <err.h>
#include <errno.h>

#include "task.h"

static void send_datagram(struct task *task, const void *buffer)
{
	struct rdsx_message message = {
		.to = &task->remotes[task->index],
		.data = buffer,
		.length = task->options->size,
	};

	while (task_must_repeat(task, rdsx_send(task->fd, &message), "send"))
		;
}

/* One blocking call, as in qperf. Returns false if the parent's signal came first. */
static bool receive_datagram(struct task *task, void *buffer)
{
	ssize_t length = recv(task->fd, buffer, task->options->size, MSG_TRUNC);

	if (length < 0 && errno == EINTR)
		return false;
	if (length < 0)
		err(1, "receive");
	task_check_length(task, length);
	return true;
}

static void run_plain_stream(struct task *task, void *buffer)
{
	while (task_continues(task, 0)) {
		if (task->is_client && task_may_start(task))
			send_datagram(task, buffer);
		else if (receive_datagram(task, buffer))
			task_advance(task, 1);
	}
}

void run_stream(struct task *task)
{
	void *buffer = buffer_alloc(task->options->size, SCATTERED);
	enum calls calls = task->options->calls;

	if (calls == ZEROCOPY && task->is_client)
		run_zerocopy_sender(task, buffer);
	else if (calls == URING && task->is_client)
		run_uring_sender(task, buffer);
	else if (calls == URING)
		run_uring_receiver(task);
	else
		run_plain_stream(task, buffer);
}

void run_pingpong(struct task *task)
{
	void *buffer = buffer_alloc(task->options->size, SCATTERED);
	bool waiting = false;

	while (task_continues(task, waiting)) {
		if (task->is_client && !waiting && task_may_start(task)) {
			send_datagram(task, buffer);
			waiting = true;
		}
		if (!receive_datagram(task, buffer))
			continue;
		waiting = false;
		if (task->is_client)
			task->operations++;
		else
			send_datagram(task, buffer);
	}
}
