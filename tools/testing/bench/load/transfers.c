// SPDX-License-Identifier: GPL-2.0-only
/*
 * A stream of Reads, Writes or additions, counted by their statuses. The server
 * grants one region for the whole run, or a use-once region for each operation.
 */
#include <errno.h>
#include <string.h>

#include "task.h"

/* The payload of grants and of announcing messages. */
static const __u64 note;

static rds_rdma_cookie_t grant(struct task *task, void *region)
{
	const struct options *options = task->options;
	struct rdsx_message message = { &task->remotes[task->index], &note, sizeof(note), 0 };
	/* Without INVALIDATE, mainline would keep the key alive after the run. */
	unsigned int flags = RDS_RDMA_READWRITE | RDS_RDMA_INVALIDATE;
	bool events = options->announce == BY_IMMEDIATE;
	rds_rdma_cookie_t cookie = 0;
	int result;

	if (options->announce == BY_USE_ONCE)
		flags |= RDS_RDMA_USE_ONCE;
	if (events)
		check(rdsx_register(task->fd, region, options->size, RDSX_REGION_EVENTS, &cookie),
		      "register a region with events");
	do {
		if (events)
			result = rdsx_send_cookie(task->fd, &message, cookie);
		else
			result = rdsx_send_map(task->fd, &message, region, options->size,
					       flags, &cookie);
	} while (task_must_repeat(task, result, "send a cookie"));
	return cookie;
}

static void run_target(struct task *task, void *region)
{
	bool once = task->options->announce == BY_USE_ONCE;
	rds_rdma_cookie_t cookie = grant(task, region);
	struct rdsx_item item;
	__u64 payload;

	for (unsigned int i = 1; once && i < task->options->depth; i++)
		grant(task, region);
	while (task_continues(task, 0))
		if (task_receive(task, &payload, sizeof(payload), &item) && once &&
		    item.kind == RDSX_ITEM_DATAGRAM && task_may_start(task))
			grant(task, region);
	if (!once)
		check(rdsx_free(task->fd, cookie), "free the region");
}

/* Adds 1, and fetches the old value. */
static int post_add(int fd, const struct rdsx_message *message,
		    const struct rdsx_operation *operation)
{
	union rdsx_address to = { .v4 = *message->to };

	return rdsx_submit(fd, &(struct rdsx_request){
		.kind = RDSX_FETCH_ADD, .flags = operation->flags, .to = &to,
		.data = message->data, .length = message->length,
		.cookie = operation->cookie, .old_value = operation->local, .add = 1,
	}, message->flags);
}

static void post(struct task *task, void *local, rds_rdma_cookie_t cookie)
{
	const struct options *options = task->options;
	struct rdsx_message message = { &task->remotes[task->index], &note, sizeof(note), 0 };
	struct rdsx_operation operation = {
		.cookie = cookie,
		.local = local,
		.length = options->size,
		.flags = RDS_RDMA_NOTIFY_ME,
		.immediate = options->announce == BY_IMMEDIATE,
	};
	typeof(rdsx_post) *start = options->workload == ADD ? post_add : rdsx_post;

	if (options->workload == WRITE)
		operation.flags |= RDS_RDMA_READWRITE;
	if (options->announce == BY_SILENCE)
		operation.flags |= RDS_RDMA_SILENT;
	if (options->announce == BY_SILENCE || operation.immediate)
		message.length = 0;
	while (task_must_repeat(task, start(task->fd, &message, &operation), "send RDMA"))
		;
}

static void take_statuses(struct task *task, const struct rdsx_item *item)
{
	unsigned int dropped = 0;

	for (unsigned int i = 0; i < item->count; i++) {
		if (task->options->rides_out && item->statuses[i].status == RDS_RDMA_DROPPED)
			dropped++;
		else
			task_check_status(&item->statuses[i]);
	}
	if (dropped)
		task->dropped += dropped;
	task_advance(task, item->count - dropped);
}

static void run_initiator(struct task *task, void *local)
{
	bool once = task->options->announce == BY_USE_ONCE;
	rds_rdma_cookie_t cookie = 0;
	unsigned int in_flight = 0;
	struct rdsx_item item;
	__u64 payload;

	while (task_continues(task, in_flight)) {
		unsigned int room;

		if (!task_receive(task, &payload, sizeof(payload), &item))
			continue;
		if (item.kind == RDSX_ITEM_DATAGRAM) {
			cookie = item.cookie;
			room = once ? 1 : task->options->depth;
		} else if (item.kind == RDSX_ITEM_STATUSES) {
			take_statuses(task, &item);
			in_flight -= item.count;
			room = once ? 0 : item.count;
		} else {
			continue;
		}
		for (; room && task_may_start(task); room--, in_flight++)
			post(task, local, cookie);
	}
}

void run_transfers(struct task *task)
{
	void *memory = buffer_alloc(task->options->size, task->options->pages);

	if (task->is_client)
		run_initiator(task, memory);
	else
		run_target(task, memory);
}
