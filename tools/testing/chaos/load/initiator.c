// SPDX-License-Identifier: GPL-2.0-only
/* Runs one operation for each offer. */
#include <err.h>
#include <errno.h>
#include <string.h>

#include "worker.h"

struct operation {
	enum { IDLE, OFFERED, POSTED } state;
	/* The id for which a DONE is still to be sent, or 0. */
	__u32 done_due;
	struct header offer;
	rds_rdma_cookie_t cookie;
	struct pool pool;
	struct buffer *buffer;
	__u32 epoch;
};

static struct operation operations[LANES];
static unsigned int trusted, confirmed;

void initiator_offered(const struct header *offer, rds_rdma_cookie_t cookie)
{
	struct operation *operation = &operations[offer->id % LANES];

	if (operation->state != IDLE || !cookie || !offer->length || offer->length > MAX_BYTES)
		errx(1, "offer %u is doubled or corrupt: cookie %#llx, %u bytes, after offer %u",
		     offer->id, (unsigned long long)cookie, offer->length, operation->offer.id);
	operation->state = OFFERED;
	operation->offer = *offer;
	operation->cookie = cookie;
	operation->buffer = pool_take(&operation->pool, offer->length);
}

/* Adds the buffer's own value, and fetches the old one into it. */
static int post_add(int fd, const struct rdsx_message *message,
		    const struct operation *operation)
{
	struct rdsx_request add = {
		.kind = RDSX_FETCH_ADD,
		.flags = RDSX_NOTIFY,
		.to = &(union rdsx_address){ .v4 = *message->to },
		.token = operation->offer.id,
		.data = message->data,
		.length = message->length,
		.cookie = operation->cookie,
		.old_value = (void *)operation->buffer->data,
		.add = operation->buffer->sum,
	};

	return rdsx_submit(fd, &add, message->flags);
}

/*
 * A plain datagram, or that of a Write over the region. Neither may overtake the
 * silent operation. If the socket refuses it, there is none.
 */
static void send_trailer(const struct worker *worker, const struct operation *operation,
			 bool overwrites)
{
	static __u8 zeros[SILENT_READ_BYTES];
	struct header trailer = { .type = TRAILER, .id = operation->offer.id };
	struct rdsx_message message = plain_compose(worker, trailer, sizeof(trailer));
	struct rdsx_operation write = {
		.cookie = operation->cookie,
		.local = zeros,
		.length = sizeof(zeros),
		.flags = RDS_RDMA_READWRITE,
	};
	int fd = worker->operations_fd;

	was_taken(overwrites ? rdsx_post(fd, &message, &write) : rdsx_send(fd, &message),
		  "sending a trailer");
}

static void post(const struct worker *worker, struct operation *operation)
{
	struct header notice = { .type = NOTICE, .id = operation->offer.id };
	struct rdsx_message message = plain_compose(worker, notice, sizeof(notice));
	const struct buffer *buffer = operation->buffer;
	enum lane lane = notice.id % LANES;
	struct rdsx_operation transfer = {
		.cookie = operation->cookie,
		.local = buffer->data,
		.length = buffer->length,
		.flags = RDS_RDMA_NOTIFY_ME | (is_read(lane) ? RDS_RDMA_FENCE : RDS_RDMA_READWRITE),
		.token = notice.id,
	};
	bool silent = lane == SILENT_READ || lane == SILENT_WRITE;
	bool overwrites = lane == SILENT_READ && random_below(2);
	int fd = worker->operations_fd;

	if (silent) {
		transfer.flags = (transfer.flags & ~RDS_RDMA_FENCE) | RDS_RDMA_SILENT;
		message.length = 0;
	}
	operation->epoch = worker->host->epoch;
	if (!was_taken(lane == LASTING_ADD ? post_add(fd, &message, operation) :
		       rdsx_post(fd, &message, &transfer), "posting an operation"))
		return;
	operation->state = POSTED;
	log_add(LOG_POSTED, notice.id, buffer->length, buffer->sum, overwrites);
	if (silent)
		send_trailer(worker, operation, overwrites);
	if (lane == LASTING_READ) {
		strike_if(worker, RESET_IN_READ);
		strike_if(worker, DIE_IN_READ);
	}
	if (worker->host->current)
		twins_send(worker);
}

static void end(struct operation *operation)
{
	operation->state = IDLE;
	operation->done_due = operation->offer.id;
}

void initiator_status(const struct rds_rdma_notify *status)
{
	__u32 id = status->user_token;
	struct operation *operation = &operations[id % LANES];

	if (operation->state != POSTED || operation->offer.id != status->user_token) {
		log_add(LOG_STATUS, id, status->status, 0, 0);
		return;
	}
	log_add(LOG_STATUS, id, status->status, buffer_sum(operation->buffer), operation->epoch);
	buffer_rest(operation->buffer, id);
	end(operation);
}

static void say_done(const struct worker *worker, struct operation *operation)
{
	struct header done = { .type = DONE, .id = operation->done_due };
	struct rdsx_message message = plain_compose(worker, done, sizeof(done));

	if (was_taken(rdsx_send(worker->operations_fd, &message), "saying done"))
		operation->done_due = 0;
}

void initiator_advance(const struct worker *worker)
{
	for (int lane = 0; lane < LANES; lane++) {
		struct operation *operation = &operations[lane];

		if (operation->state == OFFERED && operation->offer.generation < trusted)
			end(operation);
		if (operation->state == OFFERED)
			post(worker, operation);
		if (operation->done_due)
			say_done(worker, operation);
	}
}

static bool any_posted(void)
{
	for (int lane = 0; lane < LANES; lane++)
		if (operations[lane].state == POSTED)
			return true;
	return false;
}

/*
 * The partner's keys are about to die, and mainline does not survive the use of
 * a dead one. Says when no operation is left that could use them. Mainline's own
 * are left to finish, because its cancel gives no status.
 */
void initiator_obey(const struct worker *worker)
{
	if (trusted != worker->host->trusted) {
		trusted = worker->host->trusted;
		if (!worker->host->mainline && any_posted()) {
			log_add(LOG_CANCELLED, 0, 0, 0, 0);
			if (setsockopt(worker->operations_fd, SOL_RDS, RDS_CANCEL_SENT_TO,
				       &worker->partner, sizeof(worker->partner)))
				err(1, "cancelling operations");
			/* A DONE may have gone with them. */
			for (int lane = 0; lane < LANES; lane++)
				if (operations[lane].state == IDLE)
					end(&operations[lane]);
		}
	}
	if (confirmed != trusted && !any_posted()) {
		confirmed = trusted;
		log_add(LOG_DISTRUSTED, trusted, 0, 0, 0);
	}
}

void initiator_finish(void)
{
	for (int lane = 0; lane < LANES; lane++)
		pool_recheck(&operations[lane].pool);
}
