// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads and Writes whose local side is a region. That is pinned, mapped and one
 * registered segment already, so on any device such an operation is one request.
 */

#include <linux/rdsx.h>
#include <linux/wait_bit.h>

#include "base/stats.h"
#include "memory/borrow.h"

/* The operation holds @region until rdsx_op_destroy(). */
struct rdsx_op *rdsx_borrow_create(struct rdsx_region *region,
				   enum rdsx_op_kind kind,
				   const struct rds_iovec *range)
{
	struct rdsx_op *op;

	if (range->addr + range->bytes > region->len ||
	    region->flags & RDSX_REGION_USE_ONCE ||
	    (kind == RDSX_OP_READ && region->flags & RDSX_REGION_READ_ONLY))
		return ERR_PTR(-EINVAL);
	op = kzalloc(sizeof(*op), GFP_KERNEL_ACCOUNT);
	if (!op)
		return ERR_PTR(-ENOMEM);

	spin_lock_bh(&region->lock);
	if (!region->sealed) {
		region->borrowers++;
		kref_get(&region->ref);
		op->region = region;
	}
	spin_unlock_bh(&region->lock);
	if (!op->region) {
		kfree(op);
		return ERR_PTR(-EINVAL);
	}

	op->kind = kind;
	op->region_offset = range->addr;
	op->len = range->bytes;
	op->nr_sg = 1;
	return op;
}

void rdsx_borrow_end(struct rdsx_region *region)
{
	spin_lock_bh(&region->lock);
	region->borrowers--;
	spin_unlock_bh(&region->lock);
	rdsx_region_put(region);
}

/* Admits no more borrowers, if there are none now. Returns whether so. */
bool rdsx_borrow_seal(struct rdsx_region *region)
{
	bool sealed;

	spin_lock_bh(&region->lock);
	region->sealed |= !region->borrowers;
	sealed = region->sealed;
	spin_unlock_bh(&region->lock);
	return sealed;
}

static bool enter_wire(struct rdsx_region *region, struct rdsx_device *device)
{
	bool usable;

	spin_lock_bh(&region->lock);
	usable = !region->sealed && region->state == RDSX_REGION_VALID &&
		 region->device == device;
	region->on_wire += usable;
	spin_unlock_bh(&region->lock);
	return usable;
}

static void leave_wire(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_op_part *part = container_of(hold, typeof(*part), hold);
	struct rdsx_region *region = part->op->region;

	if (part->op->kind == RDSX_OP_READ)
		rdsx_region_sync(region, part->op->region_offset, part->sge.length, true);
	spin_lock_bh(&region->lock);
	WRITE_ONCE(region->on_wire, region->on_wire - 1);
	spin_unlock_bh(&region->lock);
	smp_mb(); /* as wake_up_var() demands */
	wake_up_var(&region->on_wire);
	rdsx_op_part_ended(part, status);
}

/* Returns as rdsx_transfer_post() does. */
int rdsx_borrow_post(struct rdsx_op *op, struct rdsx_queue *queue)
{
	struct rdsx_op_part *part = &op->first_part;
	struct rdsx_region *region = op->region;
	struct rdsx_send_queue *sq = &queue->sq;
	bool write = op->kind == RDSX_OP_WRITE;
	u32 serial = sq->added;

	if (!rdsx_sq_has_room(sq, 1))
		return -EAGAIN;
	if (!enter_wire(region, queue->device))
		return -ENODEV;
	rdsx_region_sync(region, op->region_offset, op->len, false);

	part->hold.release = leave_wire;
	part->op = op;
	part->nr_sg = 1;
	part->sge = (struct ib_sge) {
		.addr = region->mr->local_addr + op->region_offset,
		.length = op->len,
		.lkey = region->mr->ib->lkey,
	};
	part->rdma = (struct ib_rdma_wr) {
		.wr.opcode = write ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ,
		.wr.sg_list = &part->sge,
		.wr.num_sge = 1,
		.remote_addr = op->remote_addr,
		.rkey = op->key,
	};
	rdsx_sq_add_chain(sq, &part->rdma.wr);
	if (write)
		rdsx_count(write_requests);
	else
		rdsx_count(read_requests);
	rdsx_op_part_posted(part, sq, serial, op->len);
	return 0;
}
