// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests and replies in the shape of rds-stress. Every task both asks and
 * answers. With the rdma option each request brings a fresh region, which the
 * responder Reads or Writes, in turns, together with its reply.
 * rds-stress itself has release=lazy and sends=batched.
 */
#include <err.h>
#include <errno.h>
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
	bool open;
	/* Theirs, whose reply waits until the one before has its status. */
	struct rdsx_operation operation;
	bool busy, reply_due;
};

struct exchange {
	struct task *task;
	struct slot *slots;
	struct header *in, *out;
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

	if (slot->open || !task_may_start(ex->task))
		return;
	slot->open = true;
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

	if (!slot->reply_due || slot->busy)
		return;
	slot->reply_due = false;
	slot->busy = ex->task->options->rdma;
	message = compose(ex, slot, REPLY);
	do {
		if (slot->busy)
			result = rdsx_post(fd, &message, &slot->operation);
		else
			result = rdsx_send(fd, &message);
	} while (task_must_repeat(ex->task, result, "send a reply"));
}

static void on_change(struct exchange *ex, struct slot *slot)
{
	if (ex->task->options->sends == BATCHED)
		return;
	answer(ex, slot);
	ask(ex, slot);
}

/* To each remote task in turn: first the replies, and then the requests. */
static void send_all(struct exchange *ex)
{
	const struct options *options = ex->task->options;

	for (unsigned int remote = 0; remote < options->tasks; remote++) {
		struct slot *window = &ex->slots[remote * options->depth];

		for (unsigned int i = 0; i < options->depth; i++)
			answer(ex, &window[i]);
		for (unsigned int i = 0; i < options->depth; i++)
			ask(ex, &window[i]);
	}
}

/* After a lazy release, mainline lets the key live until it flushes many at once. */
static int release_region(const struct task *task, rds_rdma_cookie_t cookie)
{
	struct rds_free_mr_args args = { .cookie = cookie };

	if (task->options->release == INVALIDATING)
		return rdsx_free(task->fd, cookie);
	return setsockopt(task->fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args)) ? -errno : 0;
}

static void on_datagram(struct exchange *ex, const struct rdsx_item *item)
{
	const struct options *options = ex->task->options;
	const struct header *in = ex->in;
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
		slot->reply_due = true;
	} else {
		if (options->rdma)
			check(release_region(ex->task, slot->cookie), "free a request's region");
		slot->open = false;
		ex->unanswered--;
		ex->task->operations++;
	}
	on_change(ex, slot);
}

static void on_statuses(struct exchange *ex, const struct rdsx_item *item)
{
	for (unsigned int i = 0; i < item->count; i++) {
		struct slot *slot = &ex->slots[item->statuses[i].user_token];

		task_check_status(&item->statuses[i]);
		slot->busy = false;
		on_change(ex, slot);
	}
}

/* Returns false if nothing came in time, or the parent's signal came first. */
static bool take_item(struct exchange *ex, int timeout_ms)
{
	struct rdsx_item item;
	int result = rdsx_receive(ex->task->fd, ex->in, ex->task->options->size, &item, timeout_ms);

	if (result == -ETIMEDOUT || result == -EINTR)
		return false;
	check(result, "receive");
	if (item.kind == RDSX_ITEM_DATAGRAM)
		on_datagram(ex, &item);
	else if (item.kind == RDSX_ITEM_STATUSES)
		on_statuses(ex, &item);
	return true;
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
	}
}

void run_requests(struct task *task)
{
	unsigned int size = task->options->size;
	struct exchange ex = {
		.task = task,
		.in = buffer_alloc(size, SCATTERED),
		.out = buffer_alloc(size, SCATTERED),
	};

	if (size < sizeof(*ex.in))
		errx(2, "a request needs a header; give size=%zu or more", sizeof(*ex.in));
	open_slots(&ex);
	send_all(&ex);
	while (task_continues(task, ex.unanswered)) {
		if (!take_item(&ex, -1) || task->options->sends == PROMPT)
			continue;
		while (take_item(&ex, 0))
			;
		send_all(&ex);
	}
	free(ex.slots);
}
