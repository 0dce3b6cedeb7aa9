// SPDX-License-Identifier: GPL-2.0-only
/* The life of a connection's QP: creation, completions and teardown. */

#include <linux/netdevice.h>
#include <rdma/rw.h>

#include "verbs/queue.h"
#include "verbs/sizing.h"

/* MRs that the RDMA core keeps for each QP, if it has a use for them. */
#define RW_MRS			32
/* A header and the largest frame, even if that does not begin with a page. */
#define PREFERRED_SEND_SGE	(RDSX_MAX_FRAME_BLOCKS + 2)
/* Each lives as long as its last QP, so their number needs a bound. */
#define MAX_SHARED_POOLS	4
#define LAST_WQE_TIMEOUT	HZ

static void request_failed(struct rdsx_queue *queue, enum ib_wc_status status)
{
	if (!queue->failure && status != IB_WC_WR_FLUSH_ERR)
		queue->failure = status;
	queue->ops->failed(queue, ib_wc_status_msg(status));
}

static void ask_witness(struct rdsx_witness *witness)
{
	struct rdsx_queue *queue = container_of(witness, typeof(*queue), witness);

	if (!queue->ops->is_reachable(queue))
		return;
	queue->asked_at = READ_ONCE(queue->sq.added);
	smp_store_release(&witness->asked, true); /* pairs with answer_as_witness() */
	queue->ops->wants_work(queue);
}

static void throttle_calls(struct rdsx_throttle_user *user)
{
	struct rdsx_queue *queue = container_of(user, typeof(*queue), throttled);

	queue->ops->wants_work(queue);
}

static void answer_as_witness(struct rdsx_queue *queue)
{
	/* Pairs with ask_witness(). */
	if (unlikely(smp_load_acquire(&queue->witness.asked)) &&
	    (s32)(queue->sq.completed - queue->asked_at) > 0)
		rdsx_quarantine_vouch(&queue->device->quarantine, &queue->witness);
}

static void rdsx_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdsx_queue *queue = cq->cq_context;

	rdsx_sq_completed(&queue->sq, wc);
	answer_as_witness(queue);
	if (wc->status == IB_WC_SUCCESS)
		queue->ops->sent(queue);
	else
		request_failed(queue, wc->status);
}

static void rdsx_recv_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rdsx_queue *queue = cq->cq_context;
	struct rdsx_recv_pool *pool = queue->pool;
	struct rdsx_recv_buffer *buffer;
	unsigned int len = 0;
	int posted;

	buffer = container_of(wc->wr_cqe, struct rdsx_recv_buffer, cqe);
	if (wc->status == IB_WC_SUCCESS) {
		if (wc->opcode != IB_WC_RECV_RDMA_WITH_IMM)
			len = wc->byte_len;
		if (queue->needs_syncs)
			rdsx_recv_sync(pool, buffer, len, true);
		queue->ops->received(queue, buffer, len, wc);
		if (queue->needs_syncs)
			rdsx_recv_sync(pool, buffer, len, false);
	} else {
		queue->ops->failed(queue, ib_wc_status_msg(wc->status));
	}

	if (!pool->srq && (wc->status || READ_ONCE(queue->stopped)))
		return;
	posted = rdsx_recv_recycle(pool, buffer);
	if (posted < 0)
		queue->ops->failed(queue, "cannot post receive buffers");
	else if (posted && !pool->srq)
		queue->ops->reposted(queue, posted);
}

static void rdsx_qp_event(struct ib_event *event, void *context)
{
	struct rdsx_queue *queue = context;

	switch (event->event) {
	case IB_EVENT_QP_ACCESS_ERR:
		/* Our NAK may not have left yet. The peer disconnects on it. */
		WRITE_ONCE(queue->refused_access, true);
		return;
	case IB_EVENT_COMM_EST:
		/* Data has overtaken the last message of the handshake. */
	case IB_EVENT_PATH_MIG:
	case IB_EVENT_SQ_DRAINED:
		return;
	case IB_EVENT_QP_LAST_WQE_REACHED:
		complete(&queue->last_wqe);
		queue->ops->failed(queue, "the QP went to the error state");
		return;
	default:
		queue->ops->failed(queue, ib_event_msg(event->event));
	}
}

static void put_shared_pool(struct rdsx_device *device, struct rdsx_recv_pool *pool)
{
	lockdep_assert_held(&device->pool_mutex);
	if (rdsx_recv_pool_put(pool))
		device->nr_shared_pools--;
}

/* Returns a reference, an error, or NULL if there are too many pools. */
static struct rdsx_recv_pool *shared_pool(struct rdsx_device *device,
					  unsigned int head_bytes)
{
	struct rdsx_recv_shape shape = rdsx_recv_shape(device, true, head_bytes);
	struct rdsx_recv_pool *pool;

	mutex_lock(&device->pool_mutex);
	pool = device->shared_pool;
	if (!pool || rdsx_recv_pool_worn(pool) ||
	    memcmp(&pool->shape, &shape, sizeof(shape))) {
		if (pool)
			put_shared_pool(device, pool);
		pool = device->nr_shared_pools == MAX_SHARED_POOLS ? NULL :
		       rdsx_recv_pool_create(device->pd, &shape, true, rdsx_recv_done);
		device->shared_pool = IS_ERR(pool) ? NULL : pool;
		if (device->shared_pool)
			device->nr_shared_pools++;
	}
	if (device->shared_pool)
		kref_get(&pool->ref);
	mutex_unlock(&device->pool_mutex);
	return pool;
}

static struct rdsx_recv_pool *choose_pool(struct rdsx_device *device,
					  unsigned int head_bytes)
{
	struct rdsx_recv_shape shape = rdsx_recv_shape(device, false, head_bytes);
	struct rdsx_recv_pool *pool = NULL;

	if (rdsx_shares_recv(device))
		pool = shared_pool(device, head_bytes);
	if (IS_ERR_OR_NULL(pool))
		pool = rdsx_recv_pool_create(device->pd, &shape, false, rdsx_recv_done);
	return pool;
}

/*
 * The core decides by the device and by a parameter of its own that we cannot
 * read. So build one Write, never to be posted, and see what it becomes.
 */
static int probe_transfers(struct rdsx_queue *queue)
{
	struct ib_device *ib = queue->device->ib;
	struct ib_qp *qp = queue->qp;
	struct rdma_rw_ctx ctx;
	struct scatterlist sg;
	int requests;

	/* Under force_mr the core would register pages that the device lacks. */
	queue->reads_may_register = !list_empty(&qp->rdma_mrs);
	if (queue->reads_may_register && queue->device->mr_page_size != PAGE_SIZE) {
		WRITE_ONCE(queue->device->refusal,
			   "ib_core.force_mr needs pages of this kernel's size");
		return -EOPNOTSUPP;
	}

	sg_init_one(&sg, queue->sq.stage.chunks[0].bytes, RDSX_STAGE_CHUNK);
	requests = rdma_rw_ctx_init(&ctx, qp, qp->port, &sg, 1, 0, 0, 0,
				    DMA_TO_DEVICE);
	if (requests < 0)
		return requests;
	queue->needs_syncs = queue->device->bounces ||
		(!ib_uses_virt_dma(ib) && dma_need_sync(ib->dma_device, sg_dma_address(&sg)));
	rdma_rw_ctx_destroy(&ctx, qp, qp->port, &sg, 1, DMA_TO_DEVICE);

	queue->writes_may_register = requests > 1;
	return 0;
}

static int create_qp(struct rdsx_queue *queue, struct rdma_cm_id *id,
		     unsigned int depth)
{
	struct rdsx_device *device = queue->device;
	struct rdsx_recv_pool *pool = queue->pool;
	unsigned int max_inline = rdsx_inline_bytes(device);
	struct ib_qp_init_attr attr = {
		.event_handler = rdsx_qp_event,
		.qp_context = queue,
		.send_cq = queue->cq,
		.recv_cq = queue->cq,
		.srq = pool->srq,
		/* One more to drain with; the core adds at least RW_MRS. */
		.cap.max_send_wr = depth + 1 - RW_MRS,
		.cap.max_rdma_ctxs = RW_MRS,
		.cap.max_send_sge = min_t(unsigned int, PREFERRED_SEND_SGE,
					  device->ib->attrs.max_send_sge),
		.cap.max_inline_data = max_inline,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	int err;

	if (!pool->srq) {
		attr.cap.max_recv_wr = pool->shape.depth;
		attr.cap.max_recv_sge = rdsx_recv_sges(&pool->shape);
	}
	err = rdma_create_qp(id, device->pd, &attr);
	if (err)
		return err;
	queue->qp = id->qp;

	return rdsx_sq_init(&queue->sq, queue->qp, depth,
			    min(max_inline, attr.cap.max_inline_data),
			    rdsx_send_done);
}

/* As mlx5 gives its vectors to the CPUs: in order, those of the adapter's node first. */
static unsigned int vector_near(const struct rdsx_device *device, unsigned int cpu)
{
	unsigned int rank = 0;

	while (rank < num_online_cpus() && cpumask_local_spread(rank, device->numa_node) != cpu)
		rank++;
	return rank % max(device->ib->num_comp_vectors, 1);
}

/**
 * rdsx_queue_create() - give a CM id a QP that is ready to receive
 * @queue: zeroed
 * @device: of @id; the caller stays attached to it
 * @id: the connection to be
 * @head_bytes: so much of each frame is received apart from the rest
 * @cpu: where its completions should come
 * @ops: the owner's callbacks
 *
 * Whatever the result, the queue ends by rdsx_queue_stop(), rdsx_destroy_id(),
 * rdsx_queue_drain() and rdsx_queue_destroy(), in that order.
 *
 * Return: 0 or a negative errno.
 */
int rdsx_queue_create(struct rdsx_queue *queue, struct rdsx_device *device,
		      struct rdma_cm_id *id, unsigned int head_bytes, unsigned int cpu,
		      const struct rdsx_queue_ops *ops)
{
	unsigned int depth = rdsx_send_depth(device);
	struct rdsx_recv_pool *pool;
	struct ib_cq *cq;
	int err;

	queue->ops = ops;
	queue->device = device;
	init_completion(&queue->last_wqe);
	INIT_LIST_HEAD(&queue->throttled.node);
	INIT_LIST_HEAD(&queue->throttled.busy_node);
	queue->throttled.call = throttle_calls;
	queue->witness.ask = ask_witness;
	rdsx_quarantine_join(&device->quarantine, &queue->witness);

	pool = choose_pool(device, head_bytes);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	queue->pool = pool;

	/* One QP can take every buffer of a shared queue. */
	cq = ib_alloc_cq(device->ib, queue, depth + 1 + rdsx_recv_pool_room(pool),
			 vector_near(device, cpu), IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	queue->cq = cq;
	queue->poller = rdsx_poller_create(cq);
	if (!queue->poller)
		return -ENOMEM;

	err = create_qp(queue, id, depth) ?: probe_transfers(queue);
	if (!err && (device->iwarp || device->quirks->false_read_success ||
		     device->quirks->acks_end_atomics))
		err = rdsx_scratch_create(&queue->scratch, device, id, &queue->sq.sink);
	if (err || pool->srq)
		return err;
	return rdsx_recv_pool_start(pool, queue->qp);
}

static int qp_set_state(struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(qp, &attr, IB_QP_STATE);
}

/* Ends all traffic, in both directions. Nothing may be sent from now on. */
void rdsx_queue_stop(struct rdsx_queue *queue)
{
	WRITE_ONCE(queue->stopped, true);
	if (queue->poller)
		rdsx_poller_stop(queue->poller);
	if (queue->device && queue->device->throttle.needed)
		rdsx_throttle_leave(&queue->device->throttle, &queue->throttled);
	if (queue->qp)
		qp_set_state(queue->qp, IB_QPS_ERR);
}

/*
 * Returns once all completions so far have been handled. ib_drain_qp() would
 * poll the CQ beside its normal poller, and wait a minute for an event that
 * some drivers never raise.
 */
void rdsx_queue_drain(struct rdsx_queue *queue)
{
	if (!queue->qp)
		return;
	if (queue->pool->srq && queue->ops->is_reachable(queue)) {
		if (!wait_for_completion_timeout(&queue->last_wqe, LAST_WQE_TIMEOUT))
			rdsx_recv_pool_wear_out(queue->pool);
		mutex_lock(&queue->device->pool_mutex);
		rdsx_recv_pool_make_up(queue->pool);
		mutex_unlock(&queue->device->pool_mutex);
	}
	/*
	 * cxgb4 refuses while it tells the peer of an error. It has flushed by
	 * then, and a completion that comes too late only costs a true status.
	 */
	queue->drained = !qp_set_state(queue->qp, IB_QPS_ERR);
	if (queue->drained)
		ib_drain_sq(queue->qp);
}

/*
 * A reset spins until rxe's workers have left the QP. Many at once, as after an
 * outage, would keep the CPUs from those very workers.
 */
static void reset_racy_qp(struct rdsx_queue *queue)
{
	guard(mutex)(&queue->device->reset_mutex);
	qp_set_state(queue->qp, IB_QPS_RESET);
}

/*
 * rxe hands a packet, and with it its reference to the QP, to a worker
 * before it is done with the QP. In this state it takes no more packets.
 * One that was under way can miss both the reset's drain and the worker.
 */
static void settle_racy_qp(struct rdsx_queue *queue)
{
	reset_racy_qp(queue);
	synchronize_net();
	reset_racy_qp(queue);
}

/*
 * For a drained queue whose destruction may wait for its link. Returns whether it is one.
 * If so, it touches no memory and runs no callback any more, and can be destroyed later.
 */
bool rdsx_queue_park(struct rdsx_queue *queue)
{
	if (!queue->qp || !queue->device->quirks->destroy_awaits_link)
		return false;
	settle_racy_qp(queue);
	irq_poll_disable(&queue->cq->iop);
	queue->parked = true;
	return true;
}

/* No callback runs after this. */
void rdsx_queue_destroy(struct rdsx_queue *queue)
{
	if (queue->qp && queue->device->quirks->racy_destroy && !queue->parked)
		settle_racy_qp(queue);
	if (queue->qp)
		ib_destroy_qp(queue->qp);
	if (queue->parked)
		irq_poll_enable(&queue->cq->iop);
	if (queue->cq)
		ib_free_cq(queue->cq);
	if (queue->poller)
		rdsx_poller_destroy(queue->poller);
	if (queue->device)
		rdsx_quarantine_leave(&queue->device->quarantine, &queue->witness);
	if (queue->qp) {
		rdsx_scratch_destroy(&queue->scratch, queue->device->ib);
		rdsx_sq_exit(&queue->sq);
	}

	if (queue->pool && queue->pool->srq) {
		mutex_lock(&queue->device->pool_mutex);
		put_shared_pool(queue->device, queue->pool);
		mutex_unlock(&queue->device->pool_mutex);
	} else if (queue->pool) {
		rdsx_recv_pool_put(queue->pool);
	}
}
