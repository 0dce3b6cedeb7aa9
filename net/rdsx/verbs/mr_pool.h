/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_MR_POOL_H
#define RDSX_VERBS_MR_POOL_H

#include <rdma/ib_verbs.h>

#include "verbs/quirks.h"

/* Size class n holds MRs of 2^n pages. */
#define RDSX_MR_CLASSES		19

struct rdsx_mr {
	struct ib_mr *ib;
	struct list_head node;	/* in the pool, or in a list of its user's */
	u64 local_addr;		/* of its first byte, under its local key */
	u8 class;
	u8 keys_used;
};

/* Invalid MRs by size, oldest first. */
struct rdsx_mr_pool {
	struct ib_pd *pd;
	const struct rdsx_quirks *quirks;
	spinlock_t lock;	/* guards the rest; process context only */
	struct list_head idle[RDSX_MR_CLASSES];
	unsigned int nr_idle[RDSX_MR_CLASSES];
};

void rdsx_mr_pool_init(struct rdsx_mr_pool *pool, struct ib_pd *pd);
void rdsx_mr_pool_exit(struct rdsx_mr_pool *pool);
struct rdsx_mr *rdsx_mr_get(struct rdsx_mr_pool *pool, unsigned int pages);
void rdsx_mr_set_iova(const struct rdsx_mr_pool *pool, struct rdsx_mr *mr, u64 iova);
void rdsx_mr_recycle(struct rdsx_mr_pool *pool, struct rdsx_mr *mr);
void rdsx_mr_destroy(struct rdsx_mr *mr);

#endif
