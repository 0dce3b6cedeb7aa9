// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests and replies in the shape of rds-stress. Every task both asks and
 * answers. With the rdma option each request brings a fresh region, which the
 * responder Reads or Writes, in turns, together with its reply.
 */
#include <err.h>
#include <stdlib.h>

#include "task.h"

enum kind { ASK_READ, ASK_WRITE, REPLY };

/* Opens each payload. */
struct header {
	__u8 kind;
	__u8 task;
	__u16 position;
};

/* One position in the window to one remote task, for both directions. */
struct slot {
	const struct sockaddr_in *remote;
	__u16 position;
	/* Our request. */
	void *region;
	rds_rdma_cookie_t cookie;
	enum kind asked;
	/* Theirs, which is deferred until the one before has its status. */
	struct rdsx_operation operation;
	bool busy, deferred;
};

struct exchange {
	struct task *task;
	struct slot *slots;
	struct header *out;
	unsigned int unanswered;
};

static struct rdsx_message compose(struct exchange *ex, const struct slot *slot, enum kind kind)
{
	*ex->out = (struct header){ kind, ex->task->index, htons(slot->position) };
	return (struct rdsx_message){
		.to = slot->remote,
		.data = ex->out,
		.length = ex->task->options->size,
	};
}

static void ask(struct exchange *ex, struct slot *slot)
{
	unsigned int rdma = ex->task->options->rdma;
	struct rdsx_message message;
	int fd = ex->task->fd, result;

	slot->asked = slot->asked == ASK_READ ? ASK_WRITE : ASK_READ;
	message = compose(ex, slot, slot->asked);
	do {
		if (rdma)
			result = rdsx_send_map(fd, &message, slot->region, rdma,
					       RDS_RDMA_READWRITE, &slot->cookie);
		else
			result = rdsx_send(fd, &message);
	} while (task_must_repeat(ex->task, result, "send a request"));
	ex->unanswered++;
}

static void answer(struct exchange *ex, struct slot *slot)
{
	struct rdsx_message message;
	int fd = ex->task->fd, result;

	slot->deferred = slot->busy;
	if (slot->deferred)
		return;
	slot->busy = ex->task->options->rdma;
	message = compose(ex, slot, REPLY);
	do {
		if (slot->busy)
			result = rdsx_post(fd, &message, &slot->operation);
		else
			result = rdsx_send(fd, &message);
	} while (task_must_repeat(ex->task, result, "send a reply"));
}

static void on_datagram(struct exchange *ex, const struct header *in, const struct rdsx_item *item)
{
	const struct options *options = ex->task->options;
	unsigned int position = ntohs(in->position);
	struct slot *slot;

	if (item->length != options->size || in->task >= options->tasks ||
	    position >= options->depth)
		errx(1, "stray datagram: %zu bytes, task %u, position %u",
		     item->length, in->task, position);
	slot = &ex->slots[in->task * options->depth + position];
	if (in->kind != REPLY) {
		slot->operation.cookie = item->cookie;
		slot->operation.flags = RDS_RDMA_NOTIFY_ME |
			(in->kind == ASK_WRITE ? RDS_RDMA_READWRITE : RDS_RDMA_FENCE);
		answer(ex, slot);
		return;
	}
	if (options->rdma)
		check(rdsx_free(ex->task->fd, slot->cookie), "free a request's region");
	ex->unanswered--;
	ex->task->operations++;
	if (task_may_start(ex->task))
		ask(ex, slot);
}

static void on_statuses(struct exchange *ex, const struct rdsx_item *item)
{
	for (unsigned int i = 0; i < item->count; i++) {
		struct slot *slot = &ex->slots[item->statuses[i].user_token];

		task_check_status(&item->statuses[i]);
		slot->busy = false;
		if (slot->deferred)
			answer(ex, slot);
	}
}

static void open_slots(struct exchange *ex)
{
	const struct options *options = ex->task->options;
	size_t count = options->tasks * options->depth, rdma = options->rdma;
	char *memory = buffer_alloc(2 * count * rdma, options->pages);

	ex->slots = calloc(count, sizeof(*ex->slots));
	if (!ex->slots)
		err(1, "allocate %zu slots", count);
	for (size_t i = 0; i < count; i++) {
		ex->slots[i] = (struct slot){
			.remote = &ex->task->remotes[i / options->depth],
			.position = i % options->depth,
			.region = memory + i * rdma,
			.asked = i % 2 ? ASK_READ : ASK_WRITE,
			.operation.local = memory + (count + i) * rdma,
			.operation.length = rdma,
			.operation.token = i,
		};
		ask(ex, &ex->slots[i]);
	}
}

void run_requests(struct task *task)
{
	unsigned int size = task->options->size;
	struct exchange ex = { .task = task, .out = buffer_alloc(size, SCATTERED) };
	struct header *in = buffer_alloc(size, SCATTERED);
	struct rdsx_item item;

	if (size < sizeof(*in))
		errx(2, "a request needs a header; give size=%zu or more", sizeof(*in));
	open_slots(&ex);
	while (task_continues(task, ex.unanswered)) {
		if (!task_receive(task, in, size, &item))
			continue;
		if (item.kind == RDSX_ITEM_DATAGRAM)
			on_datagram(&ex, in, &item);
		else if (item.kind == RDSX_ITEM_STATUSES)
			on_statuses(&ex, &item);
	}
	free(ex.slots);
}
