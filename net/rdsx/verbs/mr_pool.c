// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocating an MR is a firmware command, so they are recycled. A stale key
 * must not come back to life by that: each use has a new key byte, and an MR
 * is retired before the byte repeats.
 */

#include <linux/log2.h>
#include <linux/random.h>

#include "base/compat.h"
#include "base/stats.h"
#include "verbs/mr_pool.h"

#define SMALLEST_CLASS	4
/* Bounds the page lists of idle MRs. By class, so that large ones cannot crowd out the rest. */
#define MAX_IDLE_PAGES	BIT(17)

void rdsx_mr_pool_init(struct rdsx_mr_pool *pool, struct ib_pd *pd)
{
	int class;

	pool->pd = pd;
	pool->quirks = rdsx_quirks_of(pd->device);
	spin_lock_init(&pool->lock);
	for (class = 0; class < RDSX_MR_CLASSES; class++)
		INIT_LIST_HEAD(&pool->idle[class]);
}

void rdsx_mr_pool_exit(struct rdsx_mr_pool *pool)
{
	struct rdsx_mr *mr, *next;
	int class;

	for (class = 0; class < RDSX_MR_CLASSES; class++)
		list_for_each_entry_safe(mr, next, &pool->idle[class], node)
			rdsx_mr_destroy(mr);
}

static struct rdsx_mr *mr_create(struct ib_pd *pd, unsigned int class)
{
	u32 pages = min(1U << class,
			pd->device->attrs.max_fast_reg_page_list_len);
	struct rdsx_mr *mr;
	struct ib_mr *ib;

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	ib = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, pages);
	if (IS_ERR(ib)) {
		kfree(mr);
		return ERR_CAST(ib);
	}

	mr->ib = ib;
	mr->class = class;
	/* Drivers reuse indexes, and other devices have the same ones. */
	ib_update_fast_reg_key(ib, get_random_u8());
	return mr;
}

/* Returns an invalid MR with a fresh key and room for @pages, or an error. */
struct rdsx_mr *rdsx_mr_get(struct rdsx_mr_pool *pool, unsigned int pages)
{
	unsigned int class = max(order_base_2(pages), SMALLEST_CLASS);
	struct rdsx_mr *mr;

	spin_lock(&pool->lock);
	mr = list_first_entry_or_null(&pool->idle[class], struct rdsx_mr, node);
	if (mr) {
		list_del(&mr->node);
		pool->nr_idle[class]--;
	}
	spin_unlock(&pool->lock);

	if (!mr)
		mr = mr_create(pool->pd, class);
	if (IS_ERR(mr))
		return mr;

	/* The key 0 would make a cookie that means "none". */
	do {
		ib_update_fast_reg_key(mr->ib, ib_inc_rkey(mr->ib->rkey));
	} while (!mr->ib->rkey);
	mr->keys_used++;
	return mr;
}

/* Peers will know the first byte of a mapped @mr as @iova. */
void rdsx_mr_set_iova(const struct rdsx_mr_pool *pool, struct rdsx_mr *mr, u64 iova)
{
	mr->local_addr = pool->quirks->lkey_ignores_iova ? mr->ib->iova : iova;
	mr->ib->iova = iova;
}

/* @mr must be invalid. */
void rdsx_mr_recycle(struct rdsx_mr_pool *pool, struct rdsx_mr *mr)
{
	bool keep;

	spin_lock(&pool->lock);
	keep = mr->keys_used < U8_MAX && pool->nr_idle[mr->class] < MAX_IDLE_PAGES >> mr->class;
	if (keep) {
		list_add_tail(&mr->node, &pool->idle[mr->class]);
		pool->nr_idle[mr->class]++;
	}
	spin_unlock(&pool->lock);

	if (!keep)
		rdsx_mr_destroy(mr);
}

/* Kills the key too, if it is valid. */
void rdsx_mr_destroy(struct rdsx_mr *mr)
{
	ib_dereg_mr(mr->ib);
	rdsx_count(deregistrations);
	kfree(mr);
}
