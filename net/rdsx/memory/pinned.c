// SPDX-License-Identifier: GPL-2.0-only
/* The program's memory as a scatter list that a device can take. */

#include "memory/pin.h"
#include "memory/pinned.h"

/*
 * A transfer is sliced between segments, so a huge page must not be one. Three
 * still hold a short transfer: mlx5 reads so many without a registration.
 */
#define MAX_SEGMENT_BYTES	PAGE_ALIGN(DIV_ROUND_UP(RDSX_SHORT_TRANSFER, 3))

/* A segment has to fit one DMA mapping, and one MR of the RDMA core. */
static bool can_extend(const struct rdsx_device *device, struct scatterlist *sg,
		       struct page *page, unsigned int offset, unsigned int len)
{
	unsigned int total = sg->length + len;

	return sg_phys(sg) + sg->length == page_to_phys(page) + offset &&
	       !is_zone_device_page(sg_page(sg)) && !is_zone_device_page(page) &&
	       total <= min_t(u32, device->max_segment, MAX_SEGMENT_BYTES) &&
	       rdsx_pages_spanned(sg->offset, total) <= device->max_rw_pages;
}

/* Pins the caller's @vector, for which there is room. The segments keep to @device's limits. */
int rdsx_pinned_add(struct rdsx_pinned *pinned, const struct rdsx_device *device,
		    const struct rds_iovec *vector, bool writable)
{
	unsigned int count = rdsx_pages_spanned(vector->addr, vector->bytes);
	unsigned int offset = offset_in_page(vector->addr), part;
	struct page **pages = pinned->pages + pinned->nr_pages;
	int err = rdsx_pin(vector->addr, count, writable ? FOLL_WRITE : 0, pages);

	if (err)
		return err;
	pinned->nr_pages += count;
	pinned->len += vector->bytes;

	for (u32 len = vector->bytes; len; len -= part, pages++, offset = 0) {
		struct scatterlist *next = &pinned->sg[pinned->nr_sg];

		part = min_t(u32, len, PAGE_SIZE - offset);
		if (pinned->nr_sg && can_extend(device, next - 1, *pages, offset, part)) {
			next[-1].length += part;
		} else {
			sg_set_page(next, *pages, part, offset);
			pinned->nr_sg++;
		}
	}
	return 0;
}
