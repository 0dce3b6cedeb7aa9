// SPDX-License-Identifier: GPL-2.0-only
/* The near end of a one-sided operation: user memory, as a scatter list. */

#include <linux/rdsx.h>

#include "memory/borrow.h"
#include "memory/operation.h"
#include "memory/pin.h"
#include "memory/sync.h"

/* Operations on up to so many pages have one size, so that a socket can keep one for its next. */
#define SPARE_PAGES	3
#define SPARE_BYTES	(sizeof(struct rdsx_op) + SPARE_PAGES * RDSX_PINNED_PAGE_BYTES)

static struct rdsx_op *op_alloc(unsigned int nr_pages, struct rdsx_op **spare)
{
	struct rdsx_op *op;

	if (nr_pages > SPARE_PAGES)
		return kvzalloc(sizeof(*op) + nr_pages * RDSX_PINNED_PAGE_BYTES,
				GFP_KERNEL_ACCOUNT);
	op = xchg(spare, NULL) ?: kmalloc(SPARE_BYTES, GFP_KERNEL_ACCOUNT);
	if (op) {
		memset(op, 0, sizeof(*op));
		op->spare = spare;
	}
	return op;
}

static struct rdsx_op *op_create_long(struct rdsx_device *device, enum rdsx_op_kind kind,
				      const struct rds_iovec *iov, unsigned int nr_iov, u32 len)
{
	struct rdsx_op *op = kzalloc(sizeof(*op), GFP_KERNEL_ACCOUNT);
	struct rdsx_feed *feed;

	if (!op)
		return ERR_PTR(-ENOMEM);
	feed = rdsx_feed_create(device, iov, nr_iov, len, kind == RDSX_OP_READ);
	if (IS_ERR(feed)) {
		kfree(op);
		return ERR_CAST(feed);
	}
	op->kind = kind;
	op->len = len;
	op->feed = feed;
	/* Each vector and each stretch can begin and end within a page. */
	op->nr_pages = min_t(u32, len, RDSX_FEED_STRETCHES * RDSX_SHORT_TRANSFER) / PAGE_SIZE +
		       2 * nr_iov + RDSX_FEED_STRETCHES;
	return op;
}

/**
 * rdsx_op_create() - pin the caller's memory for an operation, or the start of it
 * @device: whose limits the segments keep to
 * @kind: of the operation; the caller aims it
 * @iov: at least one vector, none empty, of at most RDSX_MAX_TRANSFER together
 * @nr_iov: how many
 * @spare: its socket's, which outlasts it: NULL, or memory for kfree()
 *
 * Return: the operation or an error.
 */
struct rdsx_op *rdsx_op_create(struct rdsx_device *device, enum rdsx_op_kind kind,
			       const struct rds_iovec *iov, unsigned int nr_iov,
			       struct rdsx_op **spare)
{
	unsigned int count = 0;
	struct rdsx_op *op;
	u32 len = 0;

	for (unsigned int i = 0; i < nr_iov; i++) {
		count += rdsx_pages_spanned(iov[i].addr, iov[i].bytes);
		len += iov[i].bytes;
	}
	if (unlikely(len > RDSX_SHORT_TRANSFER))
		return op_create_long(device, kind, iov, nr_iov, len);
	op = op_alloc(count, spare);
	if (!op)
		return ERR_PTR(-ENOMEM);
	op->kind = kind;
	op->len = len;
	op->nr_pages = count;
	op->list = &op->own;
	rdsx_pinned_init(&op->own, op->room, count);

	do {
		int err = rdsx_pinned_add(&op->own, device, iov++, kind != RDSX_OP_WRITE);

		if (err) {
			rdsx_op_destroy(op, true);
			return ERR_PTR(err);
		}
	} while (--nr_iov);
	return op;
}

/* As rdsx_op_create(), for a range of @region, which it holds until it is destroyed. */
struct rdsx_op *rdsx_op_create_borrowed(struct rdsx_region *region, enum rdsx_op_kind kind,
					const struct rds_iovec *range)
{
	struct rdsx_op *op;

	if (range->addr + range->bytes > region->area.len ||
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
 * Whether it has a feed, or what has landed at its near end needs a sync, or pages to be
 * marked as dirty. As in unpin_user_pages_dirty_lock(), one that is dirty now needs nothing.
 */
bool rdsx_op_destroy_sleeps(const struct rdsx_op *op)
{
	if (op->kind == RDSX_OP_WRITE || op->feed || !(op->touched || op->posted.bytes))
		return op->feed;
	if (op->region)
		return READ_ONCE(op->region->needs_syncs);
	for (unsigned int i = 0; i < op->own.nr_pages; i++)
		if (!PageDirty(op->own.pages[i]))
			return true;
	return false;
}

/* A Read has brought its first @bytes into its region, or may have. Sleeps. */
void rdsx_op_sync_landed(struct rdsx_op *op, u32 bytes)
{
	if (bytes > op->synced)
		rdsx_region_sync_local(op->region, op->region_offset + op->synced,
				       bytes - op->synced, true);
	op->synced = bytes;
}

/* The device is done with it. Unless @may_sleep, rdsx_op_destroy_sleeps() has said no. */
void rdsx_op_destroy(struct rdsx_op *op, bool may_sleep)
{
	bool landed = may_sleep && op->kind != RDSX_OP_WRITE && (op->touched || op->posted.bytes);

	if (likely(op->list == &op->own)) {
		rdsx_pinned_release(&op->own, landed);
	} else if (op->feed) {
		rdsx_feed_destroy(op->feed);
	} else {
		if (landed)
			rdsx_op_sync_landed(op, max(op->ever_posted, op->posted.bytes));
		rdsx_borrow_end(op->region);
	}
	if (!op->spare || cmpxchg(op->spare, NULL, op))
		kvfree(op);
}

/* Its next byte is the one at @at in its list. */
static void op_seek(struct rdsx_op *op, u32 at)
{
	const struct scatterlist *sg = op->list->sg;
	unsigned int index = 0;

	while (index < op->list->nr_sg && at >= sg[index].length)
		at -= sg[index++].length;
	op->posted.segments = index;
	op->posted.skip = at;
}

/*
 * Gets the next bytes of an operation with a feed. Returns 0; -EBUSY if @waiter is queued
 * when they have come; -ENOMEM for a while; or -EFAULT. Sleeps.
 */
int rdsx_op_fetch(struct rdsx_op *op, struct work_struct *waiter)
{
	struct rdsx_pinned *stretch = rdsx_feed_stretch(op->feed, op->posted.bytes, waiter);

	if (IS_ERR_OR_NULL(stretch)) {
		op->starved_at = op->starved_at ?: jiffies | 1;
		return !stretch ? -EBUSY : stretch == ERR_PTR(-ENOMEM) ? -ENOMEM : -EFAULT;
	}
	op->starved_at = 0;
	op->list = stretch;
	op_seek(op, op->posted.bytes % RDSX_SHORT_TRANSFER);
	return 0;
}

/* Its QP is gone. What is not known to have succeeded is to be posted again. */
void rdsx_op_rewind(struct rdsx_op *op, bool may_have_run)
{
	op->touched |= may_have_run || op->done;
	op->ever_posted = max(op->ever_posted, may_have_run ? op->posted.bytes : op->done);
	op->posted.bytes = op->done;
	if (op->list == &op->own)
		op_seek(op, op->done);
	op->failure = IB_WC_SUCCESS;
	op->checked = false;
	op->setbacks = 0;
	op->peer_has_synced &= !op->relayed;
	op->unanswered = false;
}
