// SPDX-License-Identifier: GPL-2.0-only
/* A stream through io_uring: batches of sends, and one multishot receive. */
#include <err.h>
#include <errno.h>
#include <liburing.h>

#include "task.h"

#define BUFFERS 256
#define BUFFER_GROUP 0

struct receiver {
	struct task *task;
	struct io_uring ring;
	struct io_uring_buf_ring *provided;
	char *buffers;
	size_t buffer_size;
	struct msghdr layout;	/* neither a name nor control messages, as with recv() */
	bool armed;
};

static void open_ring(const struct task *task, struct io_uring *ring, unsigned int entries)
{
	task_set_option(task, SOL_RDS, RDSX_SO_IO_URING, 1, "RDSX_SO_IO_URING");
	check(io_uring_queue_init(entries, ring,
				  IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN),
	      "set up an io_uring");
}

/* Returns with a completion, or after the parent's signal. */
static void submit_and_wait(struct io_uring *ring)
{
	int result = io_uring_submit_and_wait(ring, 1);

	if (result != -EINTR)
		check(result, "enter the io_uring");
}

static unsigned int reap_sends(const struct task *task, struct io_uring *ring)
{
	unsigned int head, count = 0;
	struct io_uring_cqe *cqe;

	io_uring_for_each_cqe(ring, head, cqe) {
		count++;
		if (cqe->res == -EINTR)
			continue;
		check(cqe->res, "send through io_uring");
		task_check_length(task, cqe->res);
	}
	io_uring_cq_advance(ring, count);
	return count;
}

void run_uring_sender(struct task *task, void *payload)
{
	struct iovec vector = { payload, task->options->size };
	struct msghdr message = {
		.msg_name = (void *)&task->remotes[task->index],
		.msg_namelen = sizeof(*task->remotes),
		.msg_iov = &vector,
		.msg_iovlen = 1,
	};
	unsigned int in_flight = 0;
	struct io_uring ring;

	open_ring(task, &ring, task->options->depth);
	while (task_continues(task, in_flight)) {
		for (; in_flight < task->options->depth && task_may_start(task); in_flight++)
			io_uring_prep_sendmsg(io_uring_get_sqe(&ring), task->fd, &message, 0);
		submit_and_wait(&ring);
		in_flight -= reap_sends(task, &ring);
	}
	io_uring_queue_exit(&ring);
}

static void *buffer_of(const struct receiver *r, unsigned int id)
{
	return r->buffers + id * r->buffer_size;
}

static void provide(struct receiver *r, unsigned int id)
{
	io_uring_buf_ring_add(r->provided, buffer_of(r, id), r->buffer_size, id,
			      io_uring_buf_ring_mask(BUFFERS), 0);
	io_uring_buf_ring_advance(r->provided, 1);
}

static void open_buffers(struct receiver *r)
{
	struct io_uring_buf_reg group = { .ring_entries = BUFFERS, .bgid = BUFFER_GROUP };

	/* With room for the filler byte, and aligned for the next header. */
	r->buffer_size = sizeof(struct io_uring_recvmsg_out) + (r->task->options->size | 7) + 1;
	r->buffers = buffer_alloc(BUFFERS * r->buffer_size, SCATTERED);
	r->provided = buffer_alloc(BUFFERS * sizeof(struct io_uring_buf), SCATTERED);
	io_uring_buf_ring_init(r->provided);
	group.ring_addr = (uintptr_t)r->provided;
	check(io_uring_register_buf_ring(&r->ring, &group, 0), "register provided buffers");
	for (unsigned int id = 0; id < BUFFERS; id++)
		provide(r, id);
}

static void arm(struct receiver *r)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&r->ring);

	io_uring_prep_recvmsg_multishot(sqe, r->task->fd, &r->layout, MSG_TRUNC);
	sqe->flags |= IOSQE_BUFFER_SELECT;
	sqe->buf_group = BUFFER_GROUP;
	r->armed = true;
}

static void on_receive(struct receiver *r, const struct io_uring_cqe *cqe)
{
	unsigned int id = cqe->flags >> IORING_CQE_BUFFER_SHIFT;
	const struct io_uring_recvmsg_out *out;

	r->armed = cqe->flags & IORING_CQE_F_MORE;
	/* The receive ends when it has used up the buffers, and starts anew. */
	if (cqe->res == -ENOBUFS || cqe->res == -EINTR)
		return;
	check(cqe->res, "receive through io_uring");
	out = buffer_of(r, id);
	task_check_length(r->task, out->flags & RDSX_MSG_EMPTY ? 0 : out->payloadlen);
	r->task->operations++;
	provide(r, id);
}

void run_uring_receiver(struct task *task)
{
	struct receiver r = { .task = task };

	open_ring(task, &r.ring, BUFFERS);
	open_buffers(&r);
	while (task_continues(task, 0)) {
		unsigned int head, count = 0;
		struct io_uring_cqe *cqe;

		if (!r.armed)
			arm(&r);
		submit_and_wait(&r.ring);
		io_uring_for_each_cqe(&r.ring, head, cqe) {
			on_receive(&r, cqe);
			count++;
		}
		io_uring_cq_advance(&r.ring, count);
	}
	io_uring_queue_exit(&r.ring);
}
