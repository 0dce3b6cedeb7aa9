// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pages are mapped whole, because a bounce buffer does not keep the offset within
 * a page. A device that needs syncs never gets the program's pages, but stand-ins;
 * any other has nothing to sync. A huge page is one pin and one mapping, except
 * where it would need stand-ins.
 */

#include "memory/pin.h"
#include "memory/tract.h"

static int tract_make_lists(struct rdsx_tract *tract, unsigned int nr_pages)
{
	u64 *dma = kvmalloc_array(nr_pages, sizeof(*dma) + sizeof(*tract->pages),
				  GFP_KERNEL_ACCOUNT);

	if (!dma)
		return -ENOMEM;
	tract->map.dma = dma;
	tract->pages = (struct page **)(dma + nr_pages);
	return 0;
}

void rdsx_tract_free(struct rdsx_tract *tract)
{
	if (tract->pages)
		kvfree(tract->map.dma);
	tract->pages = NULL;
}

/* mremap() can shuffle the parts of a huge page, so each has to be looked at. */
static bool is_one_huge_page(struct page **pages, unsigned int count)
{
	struct page *first = pages[0];

	if (count != RDSX_TRACT_PAGES || compound_nr(compound_head(first)) < count ||
	    !IS_ALIGNED(page_to_pfn(first), count))
		return false;
	for (unsigned int i = 1; i < RDSX_TRACT_PAGES; i++)
		if (pages[i] != first + i)
			return false;
	return true;
}

int rdsx_tract_pin(struct rdsx_tract *tract, u64 addr, unsigned int nr_pages,
		   unsigned int gup_flags)
{
	int err = tract_make_lists(tract, nr_pages) ?:
		  rdsx_pin(addr, nr_pages, gup_flags, tract->pages);

	if (err)
		return err;
	tract->nr_pages = nr_pages;
	if (is_one_huge_page(tract->pages, nr_pages)) {
		tract->huge = tract->pages[0];
		rdsx_tract_free(tract);
	}
	return 0;
}

/* Gives @tract the pages that @of has pinned, to be mapped for another device. */
int rdsx_tract_share(struct rdsx_tract *tract, const struct rdsx_tract *of)
{
	if (!of->huge) {
		if (tract_make_lists(tract, of->nr_pages))
			return -ENOMEM;
		memcpy(tract->pages, of->pages, of->nr_pages * sizeof(*of->pages));
	}
	tract->huge = of->huge;
	tract->nr_pages = of->nr_pages;
	return 0;
}

static int tract_split(struct rdsx_tract *tract)
{
	if (tract_make_lists(tract, tract->nr_pages))
		return -ENOMEM;
	for (unsigned int i = 0; i < tract->nr_pages; i++)
		tract->pages[i] = tract->huge + i;
	tract->huge = NULL;
	return 0;
}

static int tract_map_pages(struct rdsx_tract *tract)
{
	struct rdsx_page_map *map = &tract->map;
	int err = rdsx_page_map_coherent(map, tract->pages, tract->nr_pages);

	if (err != -EAGAIN) {
		tract->contiguous = tract->nr_pages == RDSX_TRACT_PAGES && map->table.nents == 1;
		return err;
	}
	tract->stand_in = rdsx_stand_in_create(tract->pages, tract->nr_pages, map);
	if (!tract->stand_in)
		return -ENOMEM;
	return rdsx_page_map_for_syncs(map, tract->stand_in->pages, tract->nr_pages);
}

/* Returns as rdsx_page_map_for_syncs() does. */
int rdsx_tract_map(struct rdsx_tract *tract, struct rdsx_device *device,
		   enum dma_data_direction direction)
{
	int err;

	tract->map.device = device;
	tract->map.direction = direction;
	if (!tract->huge)
		return tract_map_pages(tract);

	tract->map.dma = &tract->huge_dma;
	/* No bounce buffer is that large. */
	err = device->bounces ? -EAGAIN : rdsx_page_map_huge(&tract->map, tract->huge);
	tract->contiguous = !err;
	return err == -EAGAIN ? tract_split(tract) ?: tract_map_pages(tract) : err;
}

void rdsx_tract_unmap(struct rdsx_tract *tract)
{
	if (tract->map.device)
		rdsx_page_map_destroy(&tract->map);
	if (tract->stand_in)
		rdsx_stand_in_destroy(tract->stand_in);
	tract->stand_in = NULL;
}

void rdsx_tract_unpin(struct rdsx_tract *tract, bool dirty)
{
	if (tract->huge)
		unpin_user_page_range_dirty_lock(tract->huge, tract->nr_pages, dirty);
	else
		unpin_user_pages_dirty_lock(tract->pages, tract->nr_pages, dirty);
}

void rdsx_tract_get_pages(struct rdsx_tract *tract)
{
	for (unsigned int i = 0; i < (tract->huge ? 1 : tract->nr_pages); i++)
		get_page(rdsx_tract_page(tract, i));
}

void rdsx_tract_put_pages(struct rdsx_tract *tract)
{
	for (unsigned int i = 0; i < (tract->huge ? 1 : tract->nr_pages); i++)
		put_page(rdsx_tract_page(tract, i));
}
