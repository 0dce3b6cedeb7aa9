// SPDX-License-Identifier: GPL-2.0-only
/*
 * The mapping of a region. A strict IOMMU is flushed for each mapping that ends, so
 * there the pages are mapped as one list. But part of a list cannot be synced, and a
 * list would take all its bounce buffers before the first shows that it needs any.
 */

#include <linux/dma-map-ops.h>
#include <linux/iommu.h>

#include "memory/page_map.h"

/* The IOMMU's domain, if one translates the addresses of @ib; or NULL. */
static struct iommu_domain *translating_domain(struct ib_device *ib)
{
	struct iommu_domain *domain;

	domain = ib_uses_virt_dma(ib) ? NULL : iommu_get_domain_for_dev(ib->dma_device);
	return domain && iommu_is_dma_domain(domain) ? domain : NULL;
}

/* @page is mapped whole at @dma. Behind an IOMMU, dma_need_sync() often only says "maybe". */
static bool page_needs_syncs(struct ib_device *ib, struct iommu_domain *domain, struct page *page,
			     u64 dma)
{
	if (ib_uses_virt_dma(ib) || !dma_need_sync(ib->dma_device, dma))
		return false;
	return !domain || !dev_is_dma_coherent(ib->dma_device) ||
	       iommu_iova_to_phys(domain, dma) != page_to_phys(page);
}

static int page_map_add_single(struct rdsx_page_map *map, struct page *page, u32 size)
{
	struct ib_device *ib = map->device->ib;
	u64 dma;

	/* The ib_dma_*_page() helpers take no attributes. */
	dma = ib_uses_virt_dma(ib) ? ib_dma_map_page(ib, page, 0, size, map->direction) :
	      dma_map_page_attrs(ib->dma_device, page, 0, size, map->direction,
				 DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN);
	if (ib_dma_mapping_error(ib, dma))
		return -EBUSY;
	map->dma[map->nr_single++] = dma;
	map->single_size = size;
	return 0;
}

static int page_map_add_list(struct rdsx_page_map *map, struct page **pages, unsigned int count)
{
	struct sg_dma_page_iter iter;
	unsigned int done = 0;

	if (sg_alloc_table_from_pages_segment(&map->table, pages, count, 0, count * PAGE_SIZE,
					      max_t(u32, map->device->max_segment, PAGE_SIZE),
					      GFP_KERNEL_ACCOUNT))
		return -ENOMEM;
	if (dma_map_sgtable(map->device->ib->dma_device, &map->table, map->direction,
			    DMA_ATTR_SKIP_CPU_SYNC)) {
		sg_free_table(&map->table);
		return -EBUSY;
	}
	for_each_sgtable_dma_page(&map->table, &iter, 0)
		map->dma[done++] = sg_page_iter_dma_address(&iter);
	return 0;
}

/* Maps @pages if the device and the CPU see the same bytes in them. Otherwise -EAGAIN. */
int rdsx_page_map_coherent(struct rdsx_page_map *map, struct page **pages, unsigned int count)
{
	struct ib_device *ib = map->device->ib;
	struct iommu_domain *domain = translating_domain(ib);
	int err = domain ? page_map_add_list(map, pages, count) : 0;

	if (err)
		return err;
	for (unsigned int i = 0; i < count && !err; i++) {
		err = domain ? 0 : page_map_add_single(map, pages[i], PAGE_SIZE);
		if (!err && page_needs_syncs(ib, domain, pages[i], map->dma[i]))
			err = -EAGAIN;
	}
	if (err)
		rdsx_page_map_destroy(map);
	return err;
}

/* The same for a huge page, which gets one address. The device does not bounce it. */
int rdsx_page_map_huge(struct rdsx_page_map *map, struct page *page)
{
	struct ib_device *ib = map->device->ib;
	int err = page_map_add_single(map, page, RDSX_LARGE_PAGE);

	if (err || !page_needs_syncs(ib, translating_domain(ib), page, map->dma[0]))
		return err;
	rdsx_page_map_destroy(map);
	return -EAGAIN;
}

/* Maps @pages so that any range of them can be synced. */
int rdsx_page_map_for_syncs(struct rdsx_page_map *map, struct page **pages, unsigned int count)
{
	int err = 0;

	for (unsigned int i = 0; i < count && !err; i++)
		err = page_map_add_single(map, pages[i], PAGE_SIZE);
	if (err)
		rdsx_page_map_destroy(map);
	return err;
}

/* Afterwards @map can be used again. */
void rdsx_page_map_destroy(struct rdsx_page_map *map)
{
	struct ib_device *ib = map->device->ib;

	if (map->table.sgl) {
		dma_unmap_sgtable(ib->dma_device, &map->table, map->direction,
				  DMA_ATTR_SKIP_CPU_SYNC);
		sg_free_table(&map->table);
		map->table.nents = 0;
	}
	for (unsigned int i = 0; i < map->nr_single && !ib_uses_virt_dma(ib); i++)
		dma_unmap_page_attrs(ib->dma_device, map->dma[i], map->single_size, map->direction,
				     DMA_ATTR_SKIP_CPU_SYNC);
	map->nr_single = 0;
}
