/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_PAGE_MAP_H
#define RDSX_MEMORY_PAGE_MAP_H

#include <linux/scatterlist.h>

#include "verbs/device.h"

/**
 * struct rdsx_page_map - where a device finds some whole pages
 * @device: to which the owner is attached
 * @direction: of the mapping
 * @dma: the address of each page; the owner's array
 * @nr_single: pages that are mapped one by one
 * @single_size: and the size of each
 * @table: or all of them as one list
 *
 * The owner sets the first three, and zeroes the rest.
 */
struct rdsx_page_map {
	struct rdsx_device *device;
	enum dma_data_direction direction;
	u64 *dma;
	unsigned int nr_single;
	u32 single_size;
	struct sg_table table;
};

/* None of these syncs. Errors: -EBUSY if the pages cannot be mapped, and -ENOMEM. */
int rdsx_page_map_coherent(struct rdsx_page_map *map, struct page **pages, unsigned int count);
int rdsx_page_map_huge(struct rdsx_page_map *map, struct page *page);
int rdsx_page_map_for_syncs(struct rdsx_page_map *map, struct page **pages, unsigned int count);
void rdsx_page_map_destroy(struct rdsx_page_map *map);

#endif
