/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_TRACT_H
#define RDSX_MEMORY_TRACT_H

#include "memory/page_map.h"
#include "memory/stand_in.h"

#define RDSX_TRACT_BYTES	RDSX_LARGE_PAGE
#define RDSX_TRACT_PAGES	((unsigned int)(RDSX_TRACT_BYTES / PAGE_SIZE))

/**
 * struct rdsx_tract - up to 2 MiB of a region, pinned and mapped as a whole
 * @nr_pages: that are pinned
 * @contiguous: it is full, and its DMA addresses are one range
 * @huge: if it is one huge page, its first page. Then it has no lists.
 * @huge_dma: and its address
 * @pages: otherwise each page, in one allocation with the addresses of @map
 * @map: see there
 * @stand_in: what the device gets in place of @pages, if it needs syncs; or NULL
 */
struct rdsx_tract {
	unsigned int nr_pages;
	bool contiguous;
	struct page *huge;
	u64 huge_dma;
	struct page **pages;
	struct rdsx_page_map map;
	struct rdsx_stand_in *stand_in;
};

/* A tract begins zeroed. After a failure too, it ends by the last three, in order. */
int rdsx_tract_pin(struct rdsx_tract *tract, u64 addr, unsigned int nr_pages,
		   unsigned int gup_flags);
int rdsx_tract_share(struct rdsx_tract *tract, const struct rdsx_tract *of);
int rdsx_tract_map(struct rdsx_tract *tract, struct rdsx_device *device,
		   enum dma_data_direction direction);
void rdsx_tract_unmap(struct rdsx_tract *tract);
void rdsx_tract_unpin(struct rdsx_tract *tract, bool dirty);
void rdsx_tract_free(struct rdsx_tract *tract);

/* Plain references, which keep the pages from others after they are unpinned. */
void rdsx_tract_get_pages(struct rdsx_tract *tract);
void rdsx_tract_put_pages(struct rdsx_tract *tract);

static inline struct page *rdsx_tract_page(const struct rdsx_tract *tract, unsigned int index)
{
	return tract->huge ? tract->huge + index : tract->pages[index];
}

#endif
