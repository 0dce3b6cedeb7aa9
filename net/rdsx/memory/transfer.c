// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads and Writes. The RDMA core chooses between the local DMA key and a
 * registration, and maps and syncs the memory. What is left for us is to cut an
 * operation into runs of segments that will do for either choice.
 */

#include "base/stats.h"
#include "memory/borrow.h"
#include "memory/opening.h"
#include "memory/pin.h"
#include "memory/sync.h"
#include "memory/transfer.h"

/* Invalidate, register, and Read or Write. */
#define MR_REQUESTS	3U
/* Where DMA is not coherent, the DMA API bounces unaligned segments below this size. */
#define SLIVER		256

static enum dma_data_direction op_direction(const struct rdsx_op *op)
{
	return op->kind == RDSX_OP_WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
}

/* Whether @sg and the next segment are sure to fit one MR, once mapped. */
static bool leaves_no_gap(const struct rdsx_queue *queue,
			  const struct scatterlist *sg)
{
	if (!PAGE_ALIGNED(sg[0].offset + sg[0].length) || sg[1].offset)
		return false;
	/* A bounce buffer starts at a page boundary only if it fills a page. */
	return !queue->needs_syncs ||
	       (!sg[0].offset && sg[1].length >= PAGE_SIZE);
}

/* Segments per request without an MR; 0 if there will be an MR for certain. */
static unsigned int direct_sges(const struct rdsx_op *op,
				const struct rdsx_queue *queue)
{
	if (op->kind == RDSX_OP_WRITE)
		return queue->writes_may_register ? 0 : queue->qp->max_write_sge;
	return queue->writes_may_register || queue->device->iwarp ? 0 :
	       queue->qp->max_read_sge;
}

static unsigned int run_length(const struct rdsx_op *op,
			       const struct rdsx_queue *queue)
{
	const struct scatterlist *sg = &op->list->sg[op->posted.segments];
	unsigned int most = min(op->list->nr_sg - op->posted.segments, RDSX_RW_MR_PAGES);
	unsigned int sges = direct_sges(op, queue), count, pages;

	if (sges)
		most = min(most, sges * RDSX_MAX_CHAIN);
	if (op->kind == RDSX_OP_WRITE ? !queue->writes_may_register :
					!queue->reads_may_register)
		return most;

	/* The core counts segments, where an MR's limit is in pages. */
	pages = rdsx_pages_spanned(sg->offset, sg->length);
	for (count = 1; count < most && leaves_no_gap(queue, sg); count++) {
		sg++;
		pages += rdsx_pages_spanned(sg->offset, sg->length);
		if (pages > queue->device->max_rw_pages)
			break;
	}
	/* A list that is too short to be registered may have gaps. */
	return sges ? max(count, min(most, queue->device->max_direct_read)) : count;
}

static struct rdsx_op_part *part_create(struct rdsx_op *op,
					void (*release)(struct rdsx_send_hold *hold,
							enum ib_wc_status status))
{
	struct rdsx_op_part *part = op->parts_in_flight ? kzalloc(sizeof(*part), GFP_KERNEL) :
							  &op->first_part;

	if (part) {
		part->hold.release = release;
		part->op = op;
	}
	return part;
}

static void part_free(struct rdsx_op_part *part)
{
	if (part != &part->op->first_part)
		kfree(part);
}

static void part_release(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_op_part *part = container_of(hold, typeof(*part), hold);

	rdma_rw_ctx_destroy(&part->rw, part->qp, part->qp->port, part->sg,
			    part->nr_sg, op_direction(part->op));
	rdsx_op_part_ended(part, status);
	part_free(part);
}

static void count_requests(const struct rdsx_op *op, const struct ib_send_wr *wr)
{
	unsigned int moves = 0, registered = 0;

	for (; wr; wr = wr->next) {
		if (wr->opcode == IB_WR_REG_MR)
			registered = 1;
		else if (wr->opcode != IB_WR_LOCAL_INV)
			moves++;
	}
	if (op->kind == RDSX_OP_WRITE) {
		rdsx_count_n(write_requests, moves);
		rdsx_count_n(writes_registered, registered);
		rdsx_count_n(writes_direct, 1 - registered);
	} else {
		rdsx_count_n(read_requests, moves);
		rdsx_count_n(reads_registered, registered);
		rdsx_count_n(reads_direct, 1 - registered);
	}
}

/* Makes @part the rest of its one segment, or as much of that as it is to have. */
static void part_cut_piece(struct rdsx_op_part *part, u32 skip)
{
	phys_addr_t start = sg_phys(part->sg) + skip;

	sg_init_table(&part->piece, 1);
	sg_set_page(&part->piece, pfn_to_page(PHYS_PFN(start)), part->len, offset_in_page(start));
	part->sg = &part->piece;
}

/*
 * A key's end, or a feed's, can leave a sliver of a Read in the cache line where its next part
 * begins. The sync of that part would undo the sliver's, and the DMA API's checks forbid it.
 */
static bool awaits_sliver(const struct rdsx_op *op, const struct rdsx_queue *queue,
			  const struct scatterlist *sg)
{
	u32 skip = op->posted.skip;

	if (op->plain || op->kind != RDSX_OP_READ || !op->parts_in_flight ||
	    !(queue->needs_syncs || IS_ENABLED(CONFIG_DMA_API_DEBUG)))
		return false;
	return !IS_ALIGNED(sg->offset + skip, L1_CACHE_BYTES) && (skip ?: sg->offset) < SLIVER;
}

/* A segment that two keys share is posted in pieces, since each part maps its own list. */
static int post_segments(struct rdsx_op *op, struct rdsx_queue *queue, u32 slice)
{
	unsigned int most = run_length(op, queue), sges = direct_sges(op, queue), count;
	u32 room = op->reach - op->posted.bytes, skip = op->posted.skip;
	struct scatterlist *sg = &op->list->sg[op->posted.segments];
	struct rdsx_send_queue *sq = &queue->sq;
	u32 first_serial = sq->added, len = sg->length - skip;
	struct ib_qp *qp = queue->qp;
	struct rdsx_op_part *part;
	struct ib_send_wr *wr;
	int err;

	if (awaits_sliver(op, queue, sg))
		return -EAGAIN;
	if (unlikely(skip || len > room)) {
		len = min(len, room);
		most = 1;
	}
	for (count = 1; count < most && len < slice && len + sg[count].length <= room; count++)
		len += sg[count].length;
	if (!rdsx_sq_has_room(sq, max(sges ? DIV_ROUND_UP(count, sges) : 0,
				      MR_REQUESTS)))
		return -EAGAIN;

	part = part_create(op, part_release);
	if (!part)
		return -ENOMEM;
	part->qp = qp;
	part->sg = sg;
	part->nr_sg = count;
	part->len = len;
	if (unlikely(len < sg->length))
		part_cut_piece(part, skip);

	err = rdma_rw_ctx_init(&part->rw, qp, qp->port, part->sg, count, 0,
			       op->remote_addr + op->posted.bytes, op->key,
			       op_direction(op));
	if (err < 0) {
		if (err == -EAGAIN)
			rdsx_count(mr_pool_waits);
		part_free(part);
		/* -EIO: no room for the mapping. */
		return err == -EIO ? -ENOMEM : err;
	}

	wr = rdma_rw_ctx_wrs(&part->rw, qp, qp->port, NULL, NULL);
	count_requests(op, wr);
	rdsx_sq_add_chain(sq, wr);
	rdsx_op_part_posted(part, sq, first_serial);
	op->posted.skip = skip + len < sg->length ? skip + len : 0;
	op->posted.segments += op->posted.skip ? 0 : count;
	return 0;
}

static void borrowed_part_release(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_op_part *part = container_of(hold, typeof(*part), hold);

	rdsx_borrow_leave_wire(part->opening);
	rdsx_op_part_ended(part, status);
	part_free(part);
}

/* A window is one registered segment already, so on any device this is one request. */
static int post_borrowed(struct rdsx_op *op, struct rdsx_queue *queue,
			 const struct rdsx_approach *approach, u32 slice)
{
	u64 offset = op->region_offset + op->posted.bytes;
	struct rdsx_region *region = op->region;
	bool write = op->kind == RDSX_OP_WRITE;
	const struct rdsx_window *window;
	u32 serial = queue->sq.added;
	struct rdsx_op_part *part;

	if (!rdsx_sq_has_room(&queue->sq, 1))
		return -EAGAIN;
	part = part_create(op, borrowed_part_release);
	if (!part)
		return -ENOMEM;
	part->opening = rdsx_borrow_enter_wire(region, queue->device);
	if (unlikely(!part->opening)) {
		part_free(part);
		return rdsx_region_order_opening(region, approach);
	}
	window = rdsx_keys_window(&part->opening->keys, offset);
	part->len = min3(op->reach - op->posted.bytes, (u32)(window->start + window->len - offset),
			 slice);
	/* As it goes, or the end of a long Read would hold up the lane. */
	if (!write)
		rdsx_op_sync_landed(op, op->done);
	rdsx_region_sync_local(region, offset, part->len, false);

	part->sge = (struct ib_sge) {
		.addr = window->mr->local_addr + offset - window->start,
		.length = part->len,
		.lkey = window->mr->ib->lkey,
	};
	part->rdma = (struct ib_rdma_wr) {
		.wr.opcode = write ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ,
		.wr.sg_list = &part->sge,
		.wr.num_sge = 1,
		.remote_addr = op->remote_addr + op->posted.bytes,
		.rkey = op->key,
	};
	rdsx_sq_add_chain(&queue->sq, &part->rdma.wr);
	if (write)
		rdsx_count(write_requests);
	else
		rdsx_count(read_requests);
	rdsx_op_part_posted(part, &queue->sq, serial);
	return 0;
}

/**
 * rdsx_transfer_post() - add the requests for the next part of a Read or Write
 * @op: not yet posted in full, and with its next bytes and their key at hand
 * @queue: whose lane the caller owns, since this sleeps
 * @approach: of its connection
 * @slice: the part ends with the segment that reaches so many bytes, or earlier
 * @immediate: the last Write carries the cookie's key as immediate data
 *
 * Return: 0; -EAGAIN to be called again after a completion, and -ENOMEM after a
 * while; any other error is final.
 */
int rdsx_transfer_post(struct rdsx_op *op, struct rdsx_queue *queue,
		       const struct rdsx_approach *approach, u32 slice, bool immediate)
{
	int err = op->region ? post_borrowed(op, queue, approach, slice) :
			       post_segments(op, queue, slice);

	if (!err && immediate && rdsx_op_posted(op)) {
		struct ib_send_wr *last = queue->sq.chain_last;

		last->opcode = IB_WR_RDMA_WRITE_WITH_IMM;
		last->ex.imm_data = cpu_to_be32(rdsx_cookie_key(op->cookie));
	}
	return err;
}
