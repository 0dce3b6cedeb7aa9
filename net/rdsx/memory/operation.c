// SPDX-License-Identifier: GPL-2.0-only
/* The near end of a one-sided operation: user memory, as a scatter list. */

#include <linux/rdsx.h>

#include "memory/borrow.h"
#include "memory/operation.h"
#include "memory/pin.h"

/*
 * A transfer is sliced between segments, so a huge page must not be one. Three
 * still hold the largest transfer: mlx5 reads so many without a registration.
 */
#define MAX_SEGMENT_BYTES	PAGE_ALIGN(DIV_ROUND_UP(RDSX_MAX_DATAGRAM, 3))

/* A segment has to fit one DMA mapping, and one MR of the RDMA core. */
static bool can_extend(const struct rdsx_device *device, struct scatterlist *sg,
		       struct page *page, unsigned int offset, unsigned int len)
{
	unsigned int total = sg->length + len;

	return sg_phys(sg) + sg->length == page_to_phys(page) + offset &&
	       !is_zone_device_page(sg_page(sg)) && !is_zone_device_page(page) &&
	       total <= min_t(u32, device->max_segment, MAX_SEGMENT_BYTES) &&
	       rdsx_pages_spanned(sg->offset, total) <= device->max_rw_pages;
}

static void add_bytes(struct rdsx_op *op, const struct rdsx_device *device,
		      struct page **pages, unsigned int offset, u32 len)
{
	unsigned int part;

	for (; len; len -= part, pages++, offset = 0) {
		struct scatterlist *next = &op->sg[op->nr_sg];

		part = min_t(u32, len, PAGE_SIZE - offset);
		if (op->nr_sg && can_extend(device, next - 1, *pages, offset, part)) {
			next[-1].length += part;
		} else {
			sg_set_page(next, *pages, part, offset);
			op->nr_sg++;
		}
	}
}

static int pin_vectors(struct rdsx_op *op, const struct rdsx_device *device,
		       const struct rds_iovec *iov, unsigned int nr_iov)
{
	unsigned int gup_flags = op->kind == RDSX_OP_WRITE ? 0 : FOLL_WRITE;
	int err;

	for (; nr_iov--; iov++) {
		unsigned int count = rdsx_pages_spanned(iov->addr, iov->bytes);
		struct page **pages = op->pages + op->nr_pages;

		err = rdsx_pin(iov->addr, count, gup_flags, pages);
		if (err)
			return err;
		op->nr_pages += count;
		op->len += iov->bytes;
		add_bytes(op, device, pages, offset_in_page(iov->addr),
			  iov->bytes);
	}
	sg_mark_end(&op->sg[op->nr_sg - 1]);
	return 0;
}

/**
 * rdsx_op_create() - pin the caller's memory for an operation
 * @device: whose limits the segments keep to
 * @kind: of the operation; the caller fills in its far end
 * @iov: at least one vector, none empty, of a total that the caller has bounded
 * @nr_iov: how many
 *
 * Return: the operation or an error.
 */
struct rdsx_op *rdsx_op_create(const struct rdsx_device *device,
			       enum rdsx_op_kind kind,
			       const struct rds_iovec *iov, unsigned int nr_iov)
{
	unsigned int i, count = 0;
	struct rdsx_op *op;
	int err;

	for (i = 0; i < nr_iov; i++)
		count += rdsx_pages_spanned(iov[i].addr, iov[i].bytes);
	op = kvzalloc(struct_size(op, sg, count) + count * sizeof(*op->pages),
		      GFP_KERNEL_ACCOUNT);
	if (!op)
		return ERR_PTR(-ENOMEM);
	op->kind = kind;
	op->pages = (struct page **)(op->sg + count);
	sg_init_table(op->sg, count);

	err = pin_vectors(op, device, iov, nr_iov);
	if (err) {
		rdsx_op_destroy(op, true);
		return ERR_PTR(err);
	}
	return op;
}

/* As rdsx_op_create(), for a range of @region, which it holds until it is destroyed. */
struct rdsx_op *rdsx_op_create_borrowed(struct rdsx_region *region, enum rdsx_op_kind kind,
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
	if (!rdsx_borrow_begin(region)) {
		kfree(op);
		return ERR_PTR(-EINVAL);
	}
	op->kind = kind;
	op->region = region;
	op->region_offset = range->addr;
	op->len = range->bytes;
	return op;
}

/*
 * Whether what has landed at its near end needs a sync, or pages to be marked as
 * dirty. As in unpin_user_pages_dirty_lock(), one that is dirty now needs nothing.
 */
bool rdsx_op_destroy_sleeps(const struct rdsx_op *op)
{
	if (op->kind == RDSX_OP_WRITE || !(op->touched || op->posted.bytes))
		return false;
	if (op->region)
		return op->region->stand_in;
	for (unsigned int i = 0; i < op->nr_pages; i++)
		if (!PageDirty(op->pages[i]))
			return true;
	return false;
}

/* The device is done with it. Unless @may_sleep, rdsx_op_destroy_sleeps() has said no. */
void rdsx_op_destroy(struct rdsx_op *op, bool may_sleep)
{
	bool landed = may_sleep && op->kind != RDSX_OP_WRITE && (op->touched || op->posted.bytes);

	if (op->region && landed)
		rdsx_region_sync(op->region, op->region_offset,
				 op->touched ? op->len : op->posted.bytes, true);
	if (op->region)
		rdsx_borrow_end(op->region);
	unpin_user_pages_dirty_lock(op->pages, op->nr_pages, landed);
	kvfree(op);
}

/* The requests of @part, from @first_serial on, have just been added. */
void rdsx_op_part_posted(struct rdsx_op_part *part, struct rdsx_send_queue *sq,
			 u32 first_serial)
{
	struct rdsx_op *op = part->op;

	op->posted.segments += part->nr_sg;
	op->posted.bytes += part->len;
	op->parts_in_flight++;
	rdsx_sq_hold(sq, &part->hold, first_serial);
}

/* The device is done with @part, and it is unmapped. Parts end in order. */
void rdsx_op_part_ended(struct rdsx_op_part *part, enum ib_wc_status status)
{
	struct rdsx_op *op = part->op;

	op->parts_in_flight--;
	if (!op->failure)
		op->failure = status;
	if (!op->failure) {
		op->done.segments += part->nr_sg;
		op->done.bytes += part->len;
	}
}

/* Its QP is gone. What is not known to have succeeded is to be posted again. */
void rdsx_op_rewind(struct rdsx_op *op, bool may_have_run)
{
	op->touched |= may_have_run || op->done.bytes;
	op->posted = op->done;
	op->failure = IB_WC_SUCCESS;
	op->checked = false;
	op->unanswered = false;
}
