// SPDX-License-Identifier: GPL-2.0-only
/*
 * Receive buffers stay mapped, and never leave the pool: a frame is either
 * copied out or has its blocks exchanged for spare ones. So reposting cannot
 * run out of memory, and no socket can hold a buffer.
 */

#include <linux/log2.h>

#include "base/stats.h"
#include "verbs/recv_pool.h"

#define MAX_BATCH	32

static int buffer_add_block(struct ib_device *ib, struct rdsx_recv_buffer *buffer,
			    unsigned int index)
{
	struct rdsx_block block;

	block.bytes = rdsx_block_alloc(ibdev_to_node(ib), GFP_KERNEL | __GFP_NOWARN);
	if (!block.bytes)
		return -ENOMEM;
	if (rdsx_block_map(&block, ib, DMA_FROM_DEVICE)) {
		rdsx_block_free(block.bytes);
		return -ENOMEM;
	}
	buffer->blocks[index] = block.bytes;
	buffer->sge[1 + index].addr = block.dma;
	buffer->sge[1 + index].length = RDSX_BLOCK_BYTES;
	return 0;
}

static int buffer_fill(struct rdsx_recv_pool *pool,
		       struct rdsx_recv_buffer *buffer)
{
	struct ib_device *ib = pool->pd->device;
	struct ib_sge *sge = buffer->sge;
	unsigned int i;

	buffer->wr.wr_cqe = &buffer->cqe;
	buffer->wr.sg_list = sge;
	buffer->wr.num_sge = rdsx_recv_sges(&pool->shape);
	for (i = 0; i < buffer->wr.num_sge; i++)
		sge[i].lkey = pool->pd->local_dma_lkey;

	sge->length = pool->shape.head_bytes;
	buffer->head = kzalloc_node(ALIGN(sge->length, dma_get_cache_alignment()), GFP_KERNEL,
				    ibdev_to_node(ib));
	if (!buffer->head)
		return -ENOMEM;
	sge->addr = ib_dma_map_single(ib, buffer->head, sge->length,
				      DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ib, sge->addr)) {
		kfree(buffer->head);
		buffer->head = NULL;
		return -ENOMEM;
	}

	for (i = 1; i < buffer->wr.num_sge; i++)
		if (buffer_add_block(ib, buffer, i - 1))
			return -ENOMEM;
	return 0;
}

static void buffer_empty(struct ib_device *ib, struct rdsx_recv_buffer *buffer)
{
	unsigned int i;

	if (!buffer->head)
		return;
	ib_dma_unmap_single(ib, buffer->sge[0].addr, buffer->sge[0].length,
			    DMA_FROM_DEVICE);
	kfree(buffer->head);

	for (i = 0; i < RDSX_MAX_FRAME_BLOCKS && buffer->blocks[i]; i++) {
		ib_dma_unmap_single(ib, buffer->sge[1 + i].addr, RDSX_BLOCK_BYTES,
				    DMA_FROM_DEVICE);
		rdsx_block_free(buffer->blocks[i]);
	}
}

static int post_used_locked(struct rdsx_recv_pool *pool)
{
	struct llist_node *used = llist_del_all(&pool->used);
	struct rdsx_recv_buffer *buffer;
	const struct ib_recv_wr *refused = NULL;
	struct ib_recv_wr *first = NULL;
	int err, count = 0;

	lockdep_assert_held(&pool->post_lock);
	if (!used)
		return 0;
	llist_for_each_entry(buffer, used, node) {
		buffer->wr.next = first;
		first = &buffer->wr;
		count++;
	}
	err = pool->srq ? ib_post_srq_recv(pool->srq, first, &refused) :
			  ib_post_recv(pool->qp, first, &refused);
	/* They go with the next batch, for the sake of the pool's other QPs. */
	for (; err && refused; refused = refused->next)
		llist_add(&container_of(refused, struct rdsx_recv_buffer, wr)->node,
			  &pool->used);

	rdsx_count(recv_doorbells);
	rdsx_count_n(recv_requests, count);
	if (err) {
		rdsx_recv_pool_wear_out(pool);
		return -EIO;
	}
	return count;
}

/* Returns how many were posted, or an error. No CPU waits: it leaves its batch to the other. */
static int post_used(struct rdsx_recv_pool *pool)
{
	int count = 0;

	smp_store_mb(pool->post_due, true); /* pairs with the barrier below */
	while (count >= 0 && READ_ONCE(pool->post_due) && spin_trylock_bh(&pool->post_lock)) {
		int posted;

		smp_store_mb(pool->post_due, false); /* before the list is taken */
		posted = post_used_locked(pool);
		count = posted < 0 ? posted : count + posted;
		spin_unlock_bh(&pool->post_lock);
		smp_mb(); /* whoever has found the lock taken has set post_due */
	}
	return count;
}

static struct ib_srq *new_srq(struct ib_pd *pd, unsigned int depth, unsigned int sges)
{
	struct ib_srq_init_attr attr = {
		.attr.max_wr = depth,
		.attr.max_sge = sges,
		.srq_type = IB_SRQT_BASIC,
	};

	return ib_create_srq(pd, &attr);
}

/* A driver may report shared queues, and have them for user space alone. */
bool rdsx_recv_can_share(struct ib_pd *pd)
{
	const struct ib_device *ib = pd->device;
	struct ib_srq *srq;

	if (!ib->ops.create_srq || ib->attrs.max_srq <= 0 || ib->attrs.max_srq_sge < 2)
		return false;
	srq = new_srq(pd, 1, 2);
	if (IS_ERR(srq))
		return PTR_ERR(srq) == -ENOMEM;
	ib_destroy_srq(srq);
	return true;
}

static int create_srq(struct rdsx_recv_pool *pool)
{
	struct ib_srq *srq = new_srq(pool->pd, rdsx_recv_pool_room(pool),
				     rdsx_recv_sges(&pool->shape));

	if (IS_ERR(srq))
		return PTR_ERR(srq);
	pool->srq = srq;
	return min(post_used(pool), 0);
}

/**
 * rdsx_recv_pool_create() - allocate and map receive buffers
 * @pd: of the device
 * @shape: within the device's limits
 * @shared: post them to a new SRQ; otherwise see rdsx_recv_pool_start()
 * @done: completion handler of each buffer
 *
 * Return: the pool with one reference, or an error.
 */
struct rdsx_recv_pool *
rdsx_recv_pool_create(struct ib_pd *pd, const struct rdsx_recv_shape *shape,
		      bool shared,
		      void (*done)(struct ib_cq *cq, struct ib_wc *wc))
{
	unsigned int spares = shared ? shape->depth / RDSX_BUFFERS_PER_SPARE : 0;
	struct rdsx_recv_pool *pool;
	unsigned int i;
	int err = 0;

	pool = kvzalloc_node(struct_size(pool, buffers, shape->depth + spares), GFP_KERNEL,
			     ibdev_to_node(pd->device));
	if (!pool)
		return ERR_PTR(-ENOMEM);
	kref_init(&pool->ref);
	spin_lock_init(&pool->post_lock);
	pool->pd = pd;
	pool->shape = *shape;
	pool->spares = spares;
	pool->filled = shape->depth;
	pool->batch = rounddown_pow_of_two(clamp_t(unsigned int,
						   shape->depth / 4, 1,
						   MAX_BATCH));

	for (i = 0; i < rdsx_recv_pool_room(pool); i++)
		pool->buffers[i].cqe.done = done;
	for (i = 0; i < shape->depth && !err; i++) {
		llist_add(&pool->buffers[i].node, &pool->used);
		err = buffer_fill(pool, &pool->buffers[i]);
	}
	if (!err && shared)
		err = create_srq(pool);
	if (err) {
		rdsx_recv_pool_put(pool);
		return ERR_PTR(err);
	}
	rdsx_count(recv_pools_created);
	return pool;
}

/* Posts all buffers of a pool that is not shared. */
int rdsx_recv_pool_start(struct rdsx_recv_pool *pool, struct ib_qp *qp)
{
	pool->qp = qp;
	return min(post_used(pool), 0);
}

static void pool_free(struct kref *ref)
{
	struct rdsx_recv_pool *pool = container_of(ref, typeof(*pool), ref);
	unsigned int i;

	if (pool->srq)
		ib_destroy_srq(pool->srq);
	for (i = 0; i < rdsx_recv_pool_room(pool); i++)
		buffer_empty(pool->pd->device, &pool->buffers[i]);
	kvfree(pool);
}

/* Returns true if that was the last reference. */
bool rdsx_recv_pool_put(struct rdsx_recv_pool *pool)
{
	might_sleep();
	return kref_put(&pool->ref, pool_free);
}

/*
 * A dying QP may drop the buffer that it was filling, without a completion. That
 * looks like a posted one, and can never be posted again. But a death costs one
 * buffer at most, and none that has completed since. So for any n, no more are
 * lost than n and those that were last seen more than n deaths ago.
 */
unsigned int rdsx_recv_pool_most_lost(const struct rdsx_recv_pool *pool)
{
	unsigned int deaths = READ_ONCE(pool->deaths), filled = READ_ONCE(pool->filled);
	unsigned int most = min(deaths, filled), step = DIV_ROUND_UP(pool->shape.depth, 16);

	for (unsigned int n = 0; n < most; n += step) {
		unsigned int lost = n;

		for (unsigned int i = 0; i < filled; i++)
			lost += (int)(deaths - READ_ONCE(pool->buffers[i].deaths)) > (int)n;
		most = min(most, lost);
	}
	return most;
}

/* A QP of a shared pool has died. Spares make up for what may be lost. Sleeps. */
void rdsx_recv_pool_make_up(struct rdsx_recv_pool *pool)
{
	unsigned int wanted;

	WRITE_ONCE(pool->deaths, pool->deaths + 1);
	wanted = pool->shape.depth + min(rdsx_recv_pool_most_lost(pool), pool->spares);
	while (pool->filled < wanted) {
		struct rdsx_recv_buffer *spare = &pool->buffers[pool->filled];

		spare->deaths = pool->deaths;
		spare->used_at = atomic_read(&pool->nr_used);
		WRITE_ONCE(pool->filled, pool->filled + 1);
		if (buffer_fill(pool, spare)) {
			rdsx_recv_pool_wear_out(pool);
			return;
		}
		llist_add(&spare->node, &pool->used);
		post_used(pool);
	}
}

/* Any number of buffers may be gone. */
void rdsx_recv_pool_wear_out(struct rdsx_recv_pool *pool)
{
	WRITE_ONCE(pool->worn, true);
}

/* The queue hands out its buffers in order, so this one should have come by now. */
static bool is_overdue(const struct rdsx_recv_pool *pool, const struct rdsx_recv_buffer *buffer)
{
	int since = atomic_read(&pool->nr_used) - READ_ONCE(buffer->used_at);

	return since >= 2 * (int)rdsx_recv_pool_room(pool);
}

/* A shared pool takes no new connection if it may run dry, or is using up its spares. */
bool rdsx_recv_pool_worn(const struct rdsx_recv_pool *pool)
{
	unsigned int overdue = 0;

	for (unsigned int i = 0; i < pool->filled; i++)
		overdue += is_overdue(pool, &pool->buffers[i]);
	return READ_ONCE(pool->worn) || overdue > pool->spares / 2 ||
	       pool->filled - rdsx_recv_pool_most_lost(pool) < pool->shape.depth / 4 + pool->batch;
}

/* Buffers seen in the last two rounds of the queue: those that are not lost. */
unsigned int rdsx_recv_pool_circulating(const struct rdsx_recv_pool *pool)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < rdsx_recv_pool_room(pool); i++)
		count += READ_ONCE(pool->buffers[i].used_at) &&
			 !is_overdue(pool, &pool->buffers[i]);
	return count;
}

/* Hands the first @len bytes of a completed buffer to the CPU, or back to the device. */
void rdsx_recv_sync(struct rdsx_recv_pool *pool, struct rdsx_recv_buffer *buffer,
		    unsigned int len, bool for_cpu)
{
	struct ib_device *ib = pool->pd->device;
	const struct ib_sge *sge;
	unsigned int part;

	for (sge = buffer->sge; len; sge++, len -= part) {
		part = min(len, sge->length);
		if (for_cpu)
			ib_dma_sync_single_for_cpu(ib, sge->addr, part,
						   DMA_FROM_DEVICE);
		else
			ib_dma_sync_single_for_device(ib, sge->addr, part,
						      DMA_FROM_DEVICE);
	}
}

/**
 * rdsx_recv_exchange() - take the first blocks out of a completed buffer
 * @device: of its pool
 * @buffer: which the CPU has been handed
 * @count: how many
 * @taker: gets them, for as many of its own
 * @first: where among its blocks
 *
 * Return: 0 or -ENOMEM.
 */
int rdsx_recv_exchange(struct rdsx_device *device, struct rdsx_recv_buffer *buffer,
		       unsigned int count, struct rdsx_buffer *taker, unsigned int first)
{
	struct rdsx_block *block = rdsx_buffer_blocks(taker) + first;

	if (rdsx_shelf_supply(taker, first + count, GFP_ATOMIC | __GFP_NOWARN) ||
	    (!device->bounces && !rdsx_buffer_is_mapped(taker, device, first + count) &&
	     rdsx_buffer_map(taker, device, first + count, DMA_FROM_DEVICE)))
		return -ENOMEM;

	for (unsigned int i = 0; i < count; i++, block++) {
		/* Unread datagrams must not hold bounce buffers. */
		if (unlikely(device->bounces)) {
			if (rdsx_block_map(block, device->ib, DMA_FROM_DEVICE))
				return -ENOMEM;
			/* A second sync could change bytes that have been checked. */
			dma_unmap_single_attrs(device->ib->dma_device, buffer->sge[1 + i].addr,
					       RDSX_BLOCK_BYTES, DMA_FROM_DEVICE,
					       DMA_ATTR_SKIP_CPU_SYNC);
		}
		swap(block->bytes, buffer->blocks[i]);
		swap(block->dma, buffer->sge[1 + i].addr);
	}
	return 0;
}

/* Gives back a completed buffer. Returns how many this call posted, usually 0, or an error. */
int rdsx_recv_recycle(struct rdsx_recv_pool *pool, struct rdsx_recv_buffer *buffer)
{
	unsigned int nr_used;

	WRITE_ONCE(buffer->deaths, READ_ONCE(pool->deaths));
	llist_add(&buffer->node, &pool->used);
	nr_used = atomic_inc_return(&pool->nr_used);
	WRITE_ONCE(buffer->used_at, nr_used);
	return nr_used & (pool->batch - 1) ? 0 : post_used(pool);
}
