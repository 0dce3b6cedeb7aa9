// SPDX-License-Identifier: GPL-2.0-only
/* An atomic that the adapters do. The old value lands in the user's page. */

#include "base/stats.h"
#include "memory/atomic.h"
#include "verbs/own_atomic.h"

static void atomic_release(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_op_part *part = container_of(hold, typeof(*part), hold);
	struct rdsx_op *op = part->op;

	ib_dma_unmap_page(part->qp->device, part->sge.addr, sizeof(u64),
			  DMA_FROM_DEVICE);
	op->unanswered = rdsx_unmark_answer(&op->mark, op->own.sg);
	if (op->unanswered && status == IB_WC_SUCCESS)
		status = IB_WC_BAD_RESP_ERR;
	rdsx_op_part_ended(part, status);
}

/* @reported: a failure would reach the program. Returns as rdsx_transfer_post() does. */
int rdsx_atomic_post(struct rdsx_op *op, struct rdsx_queue *queue, bool reported)
{
	struct rdsx_op_part *part = &op->first_part;
	struct ib_device *ib = queue->qp->device;
	struct ib_sge *sge = &part->sge;
	struct rdsx_send_queue *sq = &queue->sq;
	u32 serial = sq->added;

	/* The address may have moved to another device since sendmsg(). */
	if (!rdsx_device_posts_atomic(queue->device, &op->operands))
		return -EOPNOTSUPP;
	if (!rdsx_sq_has_room(sq, 1 + rdsx_sq_atomic_needs_guard(sq)))
		return -EAGAIN;

	if (reported)
		rdsx_mark_answer(&op->mark, op->own.sg, sq);
	sge->addr = ib_dma_map_page(ib, sg_page(op->own.sg), op->own.sg->offset,
				    sizeof(u64), DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ib, sge->addr)) {
		rdsx_unmark_answer(&op->mark, op->own.sg);
		return -ENOMEM;
	}
	sge->length = sizeof(u64);
	sge->lkey = queue->qp->pd->local_dma_lkey;

	part->hold.release = atomic_release;
	part->op = op;
	part->qp = queue->qp;
	part->len = sizeof(u64);
	part->atomic = rdsx_atomic_request(&op->operands, op->key, op->remote_addr, sge);
	if (rdsx_sq_atomic_needs_guard(sq))
		rdsx_sq_add_guard(sq, op->key, op->remote_addr);
	rdsx_sq_add_chain(sq, &part->atomic.wr);
	rdsx_count(atomic_requests);
	rdsx_op_part_posted(part, sq, serial);
	return 0;
}
