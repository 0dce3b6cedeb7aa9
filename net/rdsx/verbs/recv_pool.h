/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_RECV_POOL_H
#define RDSX_VERBS_RECV_POOL_H

#include <linux/kref.h>
#include <linux/llist.h>

#include "verbs/shelf.h"

#define RDSX_MAX_FRAME_BLOCKS	(SZ_64K / RDSX_BLOCK_BYTES)

/* A short head, then blocks that can be exchanged one by one. */
struct rdsx_recv_buffer {
	struct ib_cqe cqe;
	struct llist_node node;
	unsigned int used_at;	/* the pool's nr_used after its last completion */
	unsigned int deaths;	/* and its deaths */
	void *head;
	void *blocks[RDSX_MAX_FRAME_BLOCKS];
	struct ib_recv_wr wr;
	struct ib_sge sge[1 + RDSX_MAX_FRAME_BLOCKS];
};

struct rdsx_recv_shape {
	unsigned int depth;
	unsigned int head_bytes;
	unsigned int body_bytes;
};

/**
 * struct rdsx_recv_pool - a fixed set of mapped buffers, and where they go
 * @ref: held by each QP that receives into it; the last put must follow the
 *	destruction of that QP
 * @pd: of the device
 * @srq: the shared queue, or NULL
 * @qp: otherwise the one QP
 * @shape: of the pool and of each buffer
 * @batch: buffers to post at a time
 * @spares: room for so many buffers after the first @shape.depth; 0 unless shared
 * @filled: buffers that have memory, spares included
 * @deaths: counts the QPs that may have died with a buffer
 * @worn: any number of buffers may be gone
 * @post_due: @used is to be posted, by whoever has or gets @post_lock
 * @post_lock: a posted buffer can complete, and be chained again, while the
 *	driver still walks the chain that it came in
 * @used: buffers that wait to be posted again
 * @nr_used: counts them, and wraps
 * @buffers: all of them, wherever they are
 */
struct rdsx_recv_pool {
	struct kref ref;
	struct ib_pd *pd;
	struct ib_srq *srq;
	struct ib_qp *qp;
	struct rdsx_recv_shape shape;
	unsigned int batch;
	unsigned int spares;
	unsigned int filled;
	unsigned int deaths;
	bool worn;
	bool post_due;
	spinlock_t post_lock;	/* see above */
	struct llist_head used;
	atomic_t nr_used;
	struct rdsx_recv_buffer buffers[];
};

/* A shared pool has one spare for so many buffers. */
#define RDSX_BUFFERS_PER_SPARE	4

static inline unsigned int rdsx_recv_pool_room(const struct rdsx_recv_pool *pool)
{
	return pool->shape.depth + pool->spares;
}

static inline unsigned int rdsx_recv_sges(const struct rdsx_recv_shape *shape)
{
	return 1 + shape->body_bytes / RDSX_BLOCK_BYTES;
}

bool rdsx_recv_can_share(struct ib_pd *pd);
struct rdsx_recv_pool *
rdsx_recv_pool_create(struct ib_pd *pd, const struct rdsx_recv_shape *shape,
		      bool shared,
		      void (*done)(struct ib_cq *cq, struct ib_wc *wc));
int rdsx_recv_pool_start(struct rdsx_recv_pool *pool, struct ib_qp *qp);
bool rdsx_recv_pool_put(struct rdsx_recv_pool *pool);
void rdsx_recv_pool_make_up(struct rdsx_recv_pool *pool);
void rdsx_recv_pool_wear_out(struct rdsx_recv_pool *pool);
bool rdsx_recv_pool_worn(const struct rdsx_recv_pool *pool);
unsigned int rdsx_recv_pool_most_lost(const struct rdsx_recv_pool *pool);
unsigned int rdsx_recv_pool_circulating(const struct rdsx_recv_pool *pool);

void rdsx_recv_sync(struct rdsx_recv_pool *pool, struct rdsx_recv_buffer *buffer,
		    unsigned int len, bool for_cpu);
int rdsx_recv_exchange(struct rdsx_device *device, struct rdsx_recv_buffer *buffer,
		       unsigned int count, struct rdsx_buffer *taker, unsigned int first);
int rdsx_recv_recycle(struct rdsx_recv_pool *pool, struct rdsx_recv_buffer *buffer);

#endif
