/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_QUEUE_H
#define RDSX_VERBS_QUEUE_H

#include <rdma/rdma_cm.h>

#include "verbs/device.h"
#include "verbs/poller.h"
#include "verbs/recv_pool.h"
#include "verbs/scratch.h"
#include "verbs/send_queue.h"

struct rdsx_queue;

/**
 * struct rdsx_queue_ops - what a queue tells its owner; none of these may sleep
 * @received: a receive has succeeded. @len bytes of @buffer can be read during
 *	the call: none for a Write with Immediate. Never called concurrently.
 * @reposted: buffers have been posted again to a queue that is not shared
 * @sent: rdsx_sq_reap() has something to do
 * @is_reachable: whether the peer may have begun to use the QP
 * @wants_work: the owner is to post soon, but not from this call: see
 *	rdsx_queue_wants_probe() and rdsx_queue_takes_load()
 * @failed: the QP is of no more use; may be called many times
 */
struct rdsx_queue_ops {
	void (*received)(struct rdsx_queue *queue,
			 struct rdsx_recv_buffer *buffer, unsigned int len,
			 const struct ib_wc *wc);
	void (*reposted)(struct rdsx_queue *queue, unsigned int count);
	void (*sent)(struct rdsx_queue *queue);
	bool (*is_reachable)(struct rdsx_queue *queue);
	void (*wants_work)(struct rdsx_queue *queue);
	void (*failed)(struct rdsx_queue *queue, const char *why);
};

/* One RC QP, with the one CQ of both its halves. */
struct rdsx_queue {
	const struct rdsx_queue_ops *ops;
	struct rdsx_device *device;
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct rdsx_poller *poller;
	struct rdsx_recv_pool *pool;
	struct rdsx_send_queue sq;
	struct rdsx_scratch scratch;	/* if @sq makes Reads of its own */
	struct completion last_wqe;
	bool stopped;
	bool parked;
	bool drained;			/* every completion of it has been handled */
	struct rdsx_throttle_user throttled;
	struct rdsx_witness witness;
	u32 asked_at;			/* the next serial, when that was last asked */

	/* What the device has told of its end. Events can overtake completions. */
	enum ib_wc_status failure;	/* of the first request that was not just flushed */
	bool refused_access;		/* to the peer, for its key, range or rights */

	/* Whether the RDMA core may put local memory in an MR, on this QP. */
	bool reads_may_register;
	bool writes_may_register;
	/* The device is not coherent; or mapping may move memory, and lose its offset in a page. */
	bool needs_syncs;
};

/* Whether the owner is to post some signalled request, unless one is under way. */
static inline bool rdsx_queue_wants_probe(const struct rdsx_queue *queue)
{
	return READ_ONCE(queue->witness.asked);
}

/* Whether the device lets a large request be added now. If not, it calls later. */
static inline bool rdsx_queue_takes_load(struct rdsx_queue *queue)
{
	struct rdsx_throttle *throttle = &queue->device->throttle;

	return !throttle->needed ||
	       rdsx_throttle_admits(throttle, &queue->throttled, rdsx_sq_load(&queue->sq));
}

/* The owner has reaped and posted what it could. */
static inline void rdsx_queue_end_turn(struct rdsx_queue *queue)
{
	struct rdsx_throttle *throttle = &queue->device->throttle;

	if (throttle->needed)
		rdsx_throttle_end_turn(throttle, &queue->throttled, rdsx_sq_load(&queue->sq));
}

/* Whether the QP may have ended over a refused request that no completion has named. */
static inline bool rdsx_queue_may_hide_refusal(const struct rdsx_queue *queue)
{
	/* On iWARP a refusal can look like any other break. */
	return queue->device->iwarp ||
	       (!queue->device->names_refusals && queue->failure == IB_WC_REM_ACCESS_ERR);
}

int rdsx_queue_create(struct rdsx_queue *queue, struct rdsx_device *device,
		      struct rdma_cm_id *id, unsigned int head_bytes, unsigned int cpu,
		      const struct rdsx_queue_ops *ops);
void rdsx_queue_stop(struct rdsx_queue *queue);
void rdsx_queue_drain(struct rdsx_queue *queue);
bool rdsx_queue_park(struct rdsx_queue *queue);
void rdsx_queue_destroy(struct rdsx_queue *queue);

#endif
