/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_PINNED_H
#define RDSX_MEMORY_PINNED_H

#include <linux/scatterlist.h>

#include "base/abi.h"
#include "verbs/device.h"

/* A transfer of up to so many bytes is pinned at once, and a longer one so many at a time. */
#define RDSX_SHORT_TRANSFER	SZ_1M

/**
 * struct rdsx_pinned - local bytes of an operation
 * @sg: adjacent ones are merged
 * @pages: that hold them
 * @nr_sg: entries in use
 * @nr_pages: likewise
 * @len: in bytes
 */
struct rdsx_pinned {
	struct scatterlist *sg;
	struct page **pages;
	unsigned int nr_sg;
	unsigned int nr_pages;
	u32 len;
};

/* The room that its two lists take for each page. */
#define RDSX_PINNED_PAGE_BYTES	(sizeof(struct scatterlist) + sizeof(struct page *))

/* @pinned is zeroed. @room is for @nr_pages. */
static inline void rdsx_pinned_init(struct rdsx_pinned *pinned, struct scatterlist *room,
				    unsigned int nr_pages)
{
	pinned->sg = room;
	pinned->pages = (struct page **)(room + nr_pages);
	sg_init_table(room, nr_pages);
}

int rdsx_pinned_add(struct rdsx_pinned *pinned, const struct rdsx_device *device,
		    const struct rds_iovec *vector, bool writable);

static inline void rdsx_pinned_release(struct rdsx_pinned *pinned, bool dirty)
{
	unpin_user_pages_dirty_lock(pinned->pages, pinned->nr_pages, dirty);
}

#endif
