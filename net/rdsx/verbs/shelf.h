/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_SHELF_H
#define RDSX_VERBS_SHELF_H

#include <linux/kref.h>
#include <linux/workqueue.h>

#include "verbs/buffer.h"

/*
 * The first classes have 512, 1024 and 2048 bytes. The rest list 1, 2, 4 ... 128 blocks,
 * and the last one those of the longest datagram.
 */
#define RDSX_SMALLEST_BUFFER	512
#define RDSX_BYTE_CLASSES	3
#define RDSX_CLASSES		(RDSX_BYTE_CLASSES + 9)

/**
 * struct rdsx_shelf - buffers that wait to be used again
 * @at_hand: by class, one buffer that comes and goes without the lock; or NULL, or an
 *	error while the slot is shut
 * @lock: guards the fields down to @stale. Taken in softirq.
 * @closed: it keeps nothing any more
 * @cpu: that has last returned one
 * @footprint: of the buffers in the next two
 * @fresh: by class, those that have come since the last sweep
 * @stale: and those that the next sweep frees
 * @sweep: is pending while it holds any
 * @ref: for its owner, and each buffer that belongs here
 * @numa_node: for the blocks
 */
struct rdsx_shelf {
	struct rdsx_buffer *at_hand[RDSX_CLASSES];
	spinlock_t lock;	/* see above */
	bool closed;
	int cpu;
	u32 footprint;
	struct rdsx_buffer *fresh[RDSX_CLASSES];
	struct rdsx_buffer *stale[RDSX_CLASSES];
	struct delayed_work sweep;
	struct kref ref;
	int numa_node;
};

static inline unsigned int rdsx_class_of_bytes(size_t size)
{
	return (size > RDSX_SMALLEST_BUFFER) + (size > 2 * RDSX_SMALLEST_BUFFER);
}

static inline unsigned int rdsx_class_of_blocks(unsigned int count)
{
	return min(RDSX_BYTE_CLASSES + fls(count - 1), RDSX_CLASSES - 1);
}

struct rdsx_shelf *rdsx_shelf_create(int numa_node, gfp_t gfp);
void rdsx_shelf_close(struct rdsx_shelf *shelf);

/* None of these sleeps, unless @gfp lets it. */
struct rdsx_buffer *__rdsx_shelf_take(struct rdsx_shelf *shelf, unsigned int class, gfp_t gfp);
void __rdsx_shelf_return(struct rdsx_buffer *buffers);
void rdsx_shelf_disown(struct rdsx_buffer *buffer);

/* Returns a buffer of @class, used or new, or NULL. @shelf may be NULL. */
static inline struct rdsx_buffer *rdsx_shelf_take(struct rdsx_shelf *shelf, unsigned int class,
						  gfp_t gfp)
{
	struct rdsx_buffer *buffer = shelf ? READ_ONCE(shelf->at_hand[class]) : NULL;

	if (!IS_ERR_OR_NULL(buffer) && try_cmpxchg(&shelf->at_hand[class], &buffer, NULL))
		return buffer;
	return __rdsx_shelf_take(shelf, class, gfp);
}

/* Takes over @buffers, which are chained by their @next and belong to one shelf, or to none. */
static inline void rdsx_shelf_return(struct rdsx_buffer *buffers)
{
	struct rdsx_buffer **slot = buffers->shelf && !buffers->next ?
				    &buffers->shelf->at_hand[buffers->class] : NULL;

	if (!slot || READ_ONCE(*slot) || cmpxchg(slot, NULL, buffers))
		__rdsx_shelf_return(buffers);
}

/* Gives it at least @count blocks. Returns 0 or -ENOMEM. */
static inline int rdsx_shelf_supply(struct rdsx_buffer *buffer, unsigned int count, gfp_t gfp)
{
	if (likely(buffer->nr_blocks >= count))
		return 0;
	return rdsx_buffer_grow(buffer, count,
				buffer->shelf ? buffer->shelf->numa_node : NUMA_NO_NODE, gfp);
}

#endif
