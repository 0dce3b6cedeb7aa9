// SPDX-License-Identifier: GPL-2.0-only
/*
 * A long transfer is pinned in stretches. A worker unpins those that the device is
 * done with, and pins further ones. It can meet a page fault that takes any time, so
 * nobody waits for it: a feed that ends meanwhile is left for it to free.
 */

#include <linux/kthread.h>
#include <linux/sched/mm.h>

#include "base/work.h"
#include "memory/feed.h"
#include "memory/pin.h"

/* Stretch n has the bytes from n times RDSX_SHORT_TRANSFER on. */
struct stretch {
	struct rdsx_pinned pinned;
	struct scatterlist room[];
};

struct feed_cursor {
	unsigned int vector;
	u32 offset;
};

/**
 * struct rdsx_feed - see the top of this file
 * @ref: one for its operation, and one while @work is queued or runs
 * @work: the worker
 * @mm: the program's. Its memory may go before the feed does.
 * @device: whose limits the segments keep to
 * @len: of the transfer
 * @writable: it is a Read
 * @done: bytes that the device is done with; written without the lock
 * @cursor: where in @iov the next stretch begins; the worker's
 * @mutex: guards the rest. Not held while pages are pinned.
 * @ended: its operation has
 * @error: why the next stretch could not be pinned, or 0
 * @waiter: is queued when there is one more, or an error
 * @first: the number of the oldest stretch
 * @next: and of the one to be pinned
 * @stretches: by their numbers, round and round
 * @iov: the program's vectors
 */
struct rdsx_feed {
	struct kref ref;
	struct work_struct work;
	struct mm_struct *mm;
	struct rdsx_device *device;
	u32 len;
	bool writable;
	u32 done;
	struct feed_cursor cursor;

	struct mutex mutex;	/* see above */
	bool ended;
	int error;
	struct work_struct *waiter;
	unsigned int first;
	unsigned int next;
	struct stretch *stretches[RDSX_FEED_STRETCHES];
	struct rds_iovec iov[];
};

/* Takes the bytes at @cursor, up to *@left and the end of their vector. */
static struct rds_iovec feed_take(const struct rdsx_feed *feed, struct feed_cursor *cursor,
				  u32 *left)
{
	const struct rds_iovec *vector = &feed->iov[cursor->vector];
	struct rds_iovec piece = {
		vector->addr + cursor->offset, min_t(u32, *left, vector->bytes - cursor->offset),
	};

	*left -= piece.bytes;
	cursor->offset += piece.bytes;
	if (cursor->offset == vector->bytes)
		*cursor = (struct feed_cursor) { .vector = cursor->vector + 1 };
	return piece;
}

static void stretch_destroy(struct stretch *stretch, bool dirty)
{
	rdsx_pinned_release(&stretch->pinned, dirty);
	kvfree(stretch);
}

/* Pins the next stretch. The program's memory is the caller's. */
static struct stretch *stretch_create(struct rdsx_feed *feed)
{
	u32 len = min_t(u32, feed->len - feed->next * RDSX_SHORT_TRANSFER, RDSX_SHORT_TRANSFER);
	struct feed_cursor cursor = feed->cursor;
	unsigned int count = 0;
	struct stretch *stretch;
	struct rds_iovec piece;
	int err = 0;

	for (u32 left = len; left; count += rdsx_pages_spanned(piece.addr, piece.bytes))
		piece = feed_take(feed, &cursor, &left);
	stretch = kvzalloc(sizeof(*stretch) + count * RDSX_PINNED_PAGE_BYTES, GFP_KERNEL_ACCOUNT);
	if (!stretch)
		return ERR_PTR(-ENOMEM);
	rdsx_pinned_init(&stretch->pinned, stretch->room, count);

	for (cursor = feed->cursor; len && !err;) {
		piece = feed_take(feed, &cursor, &len);
		err = rdsx_pinned_add(&stretch->pinned, feed->device, &piece, feed->writable);
	}
	if (err) {
		stretch_destroy(stretch, false);
		return ERR_PTR(err);
	}
	feed->cursor = cursor;
	return stretch;
}

static struct stretch *stretch_create_remotely(struct rdsx_feed *feed)
{
	struct stretch *stretch;

	if (!mmget_not_zero(feed->mm))
		return ERR_PTR(-EFAULT);
	kthread_use_mm(feed->mm);
	stretch = stretch_create(feed);
	kthread_unuse_mm(feed->mm);
	mmput(feed->mm);
	return stretch;
}

static void feed_release_before(struct rdsx_feed *feed, unsigned int number)
{
	lockdep_assert_held(&feed->mutex);
	while (feed->first < number)
		stretch_destroy(feed->stretches[feed->first++ % RDSX_FEED_STRETCHES],
				feed->writable);
}

static bool feed_has_room(const struct rdsx_feed *feed)
{
	return !feed->ended && !feed->error && feed->next - feed->first < RDSX_FEED_STRETCHES &&
	       feed->next * RDSX_SHORT_TRANSFER < feed->len;
}

static void feed_add(struct rdsx_feed *feed, struct stretch *stretch)
{
	lockdep_assert_held(&feed->mutex);
	if (IS_ERR(stretch))
		feed->error = PTR_ERR(stretch);
	else if (feed->ended)
		stretch_destroy(stretch, false);
	else
		feed->stretches[feed->next++ % RDSX_FEED_STRETCHES] = stretch;
	if (feed->waiter && !feed->ended)
		queue_work(rdsx_data_wq, feed->waiter);
	feed->waiter = NULL;
}

static void feed_free(struct kref *ref)
{
	struct rdsx_feed *feed = container_of(ref, typeof(*feed), ref);

	mmdrop(feed->mm);
	rdsx_device_put(feed->device);
	kvfree(feed);
}

static void rdsx_feed_work(struct work_struct *work)
{
	struct rdsx_feed *feed = container_of(work, typeof(*feed), work);
	struct stretch *stretch;

	mutex_lock(&feed->mutex);
	for (;;) {
		feed_release_before(feed, READ_ONCE(feed->done) / RDSX_SHORT_TRANSFER);
		if (!feed_has_room(feed))
			break;
		mutex_unlock(&feed->mutex);
		stretch = stretch_create_remotely(feed);
		cond_resched();
		mutex_lock(&feed->mutex);
		feed_add(feed, stretch);
	}
	mutex_unlock(&feed->mutex);
	kref_put(&feed->ref, feed_free);
}

/* The operation still has its reference, so this one is not the last. */
static void feed_kick(struct rdsx_feed *feed)
{
	kref_get(&feed->ref);
	if (!queue_work(rdsx_pin_wq, &feed->work))
		kref_put(&feed->ref, feed_free);
}

/* Returns a feed of the caller's @iov, with the first stretch pinned; or an error. */
struct rdsx_feed *rdsx_feed_create(struct rdsx_device *device, const struct rds_iovec *iov,
				   unsigned int nr_iov, u32 len, bool writable)
{
	struct rdsx_feed *feed = kvzalloc(struct_size(feed, iov, nr_iov), GFP_KERNEL_ACCOUNT);
	struct stretch *stretch;

	if (!feed)
		return ERR_PTR(-ENOMEM);
	kref_init(&feed->ref);
	INIT_WORK(&feed->work, rdsx_feed_work);
	mutex_init(&feed->mutex);
	feed->mm = current->mm;
	mmgrab(feed->mm);
	feed->device = rdsx_device_get(device);
	feed->len = len;
	feed->writable = writable;
	memcpy(feed->iov, iov, flex_array_size(feed, iov, nr_iov));

	stretch = stretch_create(feed);
	if (IS_ERR(stretch)) {
		kref_put(&feed->ref, feed_free);
		return ERR_CAST(stretch);
	}
	feed->stretches[feed->next++] = stretch;
	return feed;
}

/**
 * rdsx_feed_stretch() - find the next bytes to post
 * @feed: of the transfer
 * @at: the first of them. The device is not done with it.
 * @waiter: is queued on rdsx_data_wq when it is worth asking again
 *
 * Return: their stretch; NULL if it is not pinned yet; -ENOMEM to be asked again after a
 * while; or why it never will be.
 */
struct rdsx_pinned *rdsx_feed_stretch(struct rdsx_feed *feed, u32 at, struct work_struct *waiter)
{
	unsigned int number = at / RDSX_SHORT_TRANSFER;
	int err;

	guard(mutex)(&feed->mutex);
	if (feed_has_room(feed))
		feed_kick(feed);
	if (number < feed->next)
		return &feed->stretches[number % RDSX_FEED_STRETCHES]->pinned;
	feed->waiter = waiter;
	err = feed->error;
	if (err == -ENOMEM)
		feed->error = 0;
	return ERR_PTR(err);
}

/* The device is done with the first @done bytes. Does not sleep. */
void rdsx_feed_advance(struct rdsx_feed *feed, u32 done)
{
	WRITE_ONCE(feed->done, done);
	if (!(done % RDSX_SHORT_TRANSFER))
		feed_kick(feed);
}

/* The device is done with it. On return, so are the pins that it could reach. */
void rdsx_feed_destroy(struct rdsx_feed *feed)
{
	mutex_lock(&feed->mutex);
	feed->ended = true;
	feed_release_before(feed, feed->next);
	mutex_unlock(&feed->mutex);
	kref_put(&feed->ref, feed_free);
}
