// SPDX-License-Identifier: GPL-2.0-only
/*
 * Used buffers wait on a shelf, with their blocks and mappings, so that steady traffic
 * allocates, clears and maps nothing. A socket has a shelf for what it sends, and so
 * its cgroup pays for that. A device has one for each CPU, for what it receives.
 *
 * What has lain there through a whole period is freed.
 */

#include <linux/slab.h>

#include "base/work.h"
#include "verbs/shelf.h"
#include "wire/header.h"

#define SWEEP_PERIOD	HZ
#define MAX_FOOTPRINT	SZ_16M
/* A slot is open only while a sweep is to come, which would find its buffer. */
#define SHUT		((struct rdsx_buffer *)ERR_PTR(-ENOSPC))

static void shelf_free(struct kref *ref)
{
	kfree(container_of(ref, struct rdsx_shelf, ref));
}

/* @buffer is to be freed after its use. */
void rdsx_shelf_disown(struct rdsx_buffer *buffer)
{
	if (buffer->shelf)
		kref_put(&buffer->shelf->ref, shelf_free);
	buffer->shelf = NULL;
}

/* Returns the next. */
static struct rdsx_buffer *buffer_destroy(struct rdsx_buffer *buffer)
{
	struct rdsx_buffer *next = buffer->next;

	rdsx_buffer_empty(buffer);
	rdsx_shelf_disown(buffer);
	kfree(buffer);
	return next;
}

static size_t class_size(unsigned int class)
{
	unsigned int blocks = rdsx_blocks_for(RDSX_MAX_DATAGRAM);

	if (class < RDSX_BYTE_CLASSES)
		return RDSX_SMALLEST_BUFFER << class;
	if (class < RDSX_CLASSES - 1)
		blocks = 1 << (class - RDSX_BYTE_CLASSES);
	return RDSX_BUFFER_HEAD + blocks * sizeof(struct rdsx_block);
}

static noinline struct rdsx_buffer *buffer_create(struct rdsx_shelf *shelf, unsigned int class,
						  gfp_t gfp)
{
	size_t size = class_size(class);
	struct rdsx_buffer *buffer = kmalloc(size, gfp);

	if (!buffer)
		return NULL;
	*buffer = (struct rdsx_buffer) {
		.shelf = shelf, .class = class, .footprint = kmalloc_size_roundup(size),
	};
	if (shelf)
		kref_get(&shelf->ref);
	return buffer;
}

/* The slow half of rdsx_shelf_take(). */
struct rdsx_buffer *__rdsx_shelf_take(struct rdsx_shelf *shelf, unsigned int class, gfp_t gfp)
{
	struct rdsx_buffer **list, *buffer;

	if (!shelf)
		return buffer_create(NULL, class, gfp);
	spin_lock_bh(&shelf->lock);
	list = shelf->fresh[class] ? &shelf->fresh[class] : &shelf->stale[class];
	buffer = *list;
	if (likely(buffer)) {
		*list = buffer->next;
		shelf->footprint -= buffer->footprint;
		buffer->next = NULL;
	}
	spin_unlock_bh(&shelf->lock);
	return buffer ?: buffer_create(shelf, class, gfp);
}

static void shelf_plan_sweep(struct rdsx_shelf *shelf)
{
	lockdep_assert_held(&shelf->lock);
	if (!delayed_work_pending(&shelf->sweep) && shelf->footprint && !shelf->closed)
		rdsx_work_later_on(shelf->cpu, &shelf->sweep, SWEEP_PERIOD);
}

static void shelf_put(struct rdsx_shelf *shelf, struct rdsx_buffer *buffer)
{
	lockdep_assert_held(&shelf->lock);
	buffer->next = shelf->fresh[buffer->class];
	shelf->fresh[buffer->class] = buffer;
	shelf->footprint += buffer->footprint;
}

/* The slow half of rdsx_shelf_return(). */
void __rdsx_shelf_return(struct rdsx_buffer *buffers)
{
	struct rdsx_shelf *shelf = buffers->shelf;

	if (likely(shelf)) {
		spin_lock_bh(&shelf->lock);
		while (buffers && shelf->footprint < MAX_FOOTPRINT && !shelf->closed) {
			struct rdsx_buffer *buffer = buffers;

			buffers = buffer->next;
			shelf_put(shelf, buffer);
			if (READ_ONCE(shelf->at_hand[buffer->class]) == SHUT)
				WRITE_ONCE(shelf->at_hand[buffer->class], NULL);
		}
		shelf->cpu = smp_processor_id();
		shelf_plan_sweep(shelf);
		spin_unlock_bh(&shelf->lock);
	}
	while (buffers)
		buffers = buffer_destroy(buffers);
}

/* Frees the stale buffers, and makes the fresh ones stale. */
static void shelf_age(struct rdsx_shelf *shelf)
{
	for (int class = 0; class < RDSX_CLASSES; class++) {
		struct rdsx_buffer *buffer;
		u32 freed = 0;

		spin_lock_bh(&shelf->lock);
		buffer = xchg(&shelf->at_hand[class], SHUT);
		if (!IS_ERR_OR_NULL(buffer))
			shelf_put(shelf, buffer);
		buffer = shelf->stale[class];
		shelf->stale[class] = shelf->fresh[class];
		shelf->fresh[class] = NULL;
		spin_unlock_bh(&shelf->lock);
		if (!buffer)
			continue;

		for (; buffer; buffer = buffer_destroy(buffer)) {
			freed += buffer->footprint;
			cond_resched();
		}
		spin_lock_bh(&shelf->lock);
		shelf->footprint -= freed;
		spin_unlock_bh(&shelf->lock);
	}
}

static void rdsx_shelf_sweep(struct work_struct *work)
{
	struct rdsx_shelf *shelf = container_of(work, typeof(*shelf), sweep.work);

	shelf_age(shelf);
	spin_lock_bh(&shelf->lock);
	shelf_plan_sweep(shelf);
	spin_unlock_bh(&shelf->lock);
}

struct rdsx_shelf *rdsx_shelf_create(int numa_node, gfp_t gfp)
{
	struct rdsx_shelf *shelf = kzalloc(sizeof(*shelf), gfp);

	if (!shelf)
		return NULL;
	spin_lock_init(&shelf->lock);
	INIT_DELAYED_WORK(&shelf->sweep, rdsx_shelf_sweep);
	kref_init(&shelf->ref);
	shelf->numa_node = numa_node;
	for (int class = 0; class < RDSX_CLASSES; class++)
		shelf->at_hand[class] = SHUT;
	return shelf;
}

/* Frees what is on it, and later what comes back. @shelf may be NULL. Sleeps. */
void rdsx_shelf_close(struct rdsx_shelf *shelf)
{
	if (!shelf)
		return;
	spin_lock_bh(&shelf->lock);
	shelf->closed = true;
	spin_unlock_bh(&shelf->lock);
	cancel_delayed_work_sync(&shelf->sweep);
	shelf_age(shelf);
	shelf_age(shelf);
	kref_put(&shelf->ref, shelf_free);
}
