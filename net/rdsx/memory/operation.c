// SPDX-License-Identifier: GPL-2.0-only
/* The near end of a one-sided operation: user memory, as a scatter list. */

#include "memory/borrow.h"
#include "memory/operation.h"
#include "memory/pin.h"

/* A segment has to fit one DMA mapping, and one MR of the RDMA core. */
static bool can_extend(const struct rdsx_device *device, struct scatterlist *sg,
		       struct page *page, unsigned int offset, unsigned int len)
{
	unsigned int total = sg->length + len;

	return sg_phys(sg) + sg->length == page_to_phys(page) + offset &&
	       !is_zone_device_page(sg_page(sg)) && !is_zone_device_page(page) &&
	       total <= device->max_segment &&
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
		rdsx_op_destroy(op);
		return ERR_PTR(err);
	}
	return op;
}

/* No part is in flight. Sleeps. */
void rdsx_op_destroy(struct rdsx_op *op)
{
	if (op->region)
		rdsx_borrow_end(op->region);
	unpin_user_pages_dirty_lock(op->pages, op->nr_pages,
				    op->kind != RDSX_OP_WRITE &&
				    rdsx_op_begun(op));
	kvfree(op);
}

/* The requests of @part, from @first_serial on, have just been added. */
void rdsx_op_part_posted(struct rdsx_op_part *part, struct rdsx_send_queue *sq,
			 u32 first_serial, u32 bytes)
{
	struct rdsx_op *op = part->op;

	op->sg_posted += part->nr_sg;
	op->bytes_posted += bytes;
	op->parts_in_flight++;
	rdsx_sq_hold(sq, &part->hold, first_serial);
}

/* The device is done with @part, and it is unmapped. */
void rdsx_op_part_ended(struct rdsx_op_part *part, enum ib_wc_status status)
{
	struct rdsx_op *op = part->op;

	op->parts_in_flight--;
	if (!op->failure)
		op->failure = status;
}
