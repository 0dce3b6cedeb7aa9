// SPDX-License-Identifier: GPL-2.0-only
/*
 * One MR holds only so many pages. So a charted region is cut into windows, each
 * with a key, and peers ask for those. The windows form one range of addresses that
 * begins at random, far above 4 GiB: a key that has come round fails by that.
 *
 * The key in the cookie has an MR of its own, for peers that cannot ask. On a further
 * device a region has only windows, at the addresses that it has at its home.
 */

#include <linux/bsearch.h>
#include <linux/random.h>

#include "memory/keys.h"
#include "memory/pin.h"
#include "wire/header.h"

/* A window has at most 1 GiB. */
#define MOST_LARGE_PAGES	((u32)(SZ_1G / RDSX_LARGE_PAGE))
/* Most regions are small, and need no allocation for their list. */
#define FEW_SEGMENTS		4

/* A cookie's offset is aligned to small pages only. */
static bool is_large_page(const struct rdsx_key_order *order, const struct rdsx_tract *tract)
{
	return order->device->large_pages && order->base > U32_MAX && tract->contiguous &&
	       IS_ALIGNED(tract->map.dma[0], RDSX_LARGE_PAGE);
}

/* The size of the pages of a window that begins at @start. */
static u32 window_page_size(const struct rdsx_key_order *order, u64 start)
{
	return is_large_page(order, rdsx_area_spot(order->area, start).tract) ?
	       RDSX_LARGE_PAGE : order->device->mr_page_size;
}

/* A window ends where its MR is full, or where the size of the pages changes. */
static u32 window_length(const struct rdsx_key_order *order, u64 start)
{
	u32 page_size = window_page_size(order, start), pages = order->device->max_region_pages;
	const struct rdsx_area *area = order->area;
	u32 at = rdsx_area_spot(area, start).at, len = 0, most;

	if (page_size == RDSX_LARGE_PAGE)
		most = min(pages, MOST_LARGE_PAGES) * RDSX_LARGE_PAGE - at;
	else
		most = pages * PAGE_SIZE - offset_in_page(at);
	do
		len += rdsx_area_spot(area, start + len).room;
	while (len < most && start + len < area->len &&
	       window_page_size(order, start + len) == page_size);
	return min(len, most);
}

/* Describes the @len bytes from @spot on, in the list at @sg. */
static void tract_segments(const struct rdsx_spot *spot, u32 len, struct scatterlist *sg)
{
	const u64 *dma = spot->tract->map.dma;

	if (spot->tract->contiguous) {
		sg_dma_address(sg) = dma[0] + spot->at;
		sg_dma_len(sg) = len;
		return;
	}
	for (u32 at = spot->at, end = at + len; at < end; at += sg_dma_len(sg), sg++) {
		sg_dma_address(sg) = dma[at >> PAGE_SHIFT] + offset_in_page(at);
		sg_dma_len(sg) = min_t(u32, end - at, PAGE_SIZE - offset_in_page(at));
	}
}

/* Describes the bytes of @window in @sg, unless that is NULL. Returns how many it takes. */
static unsigned int window_segments(const struct rdsx_window *window,
				    const struct rdsx_area *area, struct scatterlist *sg)
{
	unsigned int count = 0;
	u32 part;

	for (u32 done = 0; done < window->len; done += part) {
		struct rdsx_spot spot = rdsx_area_spot(area, window->start + done);

		part = min(spot.room, window->len - done);
		if (sg)
			tract_segments(&spot, part, sg + count);
		count += spot.tract->contiguous ? 1 : rdsx_pages_spanned(spot.at, part);
	}
	return count;
}

/* Makes the MR of @window cover its bytes and no others, from address @iova on. */
static int window_map(struct rdsx_window *window, const struct rdsx_key_order *order,
		      u32 page_size, u64 iova)
{
	unsigned int count = window_segments(window, order->area, NULL);
	struct scatterlist few[FEW_SEGMENTS], *sg = few;
	int mapped;

	if (count > FEW_SEGMENTS)
		sg = kvmalloc_array(count, sizeof(*sg), GFP_KERNEL);
	if (!sg)
		return -ENOMEM;
	sg_init_table(sg, count);
	window_segments(window, order->area, sg);
	mapped = ib_map_mr_sg(window->mr->ib, sg, count, NULL, page_size);
	if (sg != few)
		kvfree(sg);
	if (mapped != count)
		return -EBUSY;
	rdsx_mr_set_iova(&order->device->mrs, window->mr, iova);
	return 0;
}

static int window_make(struct rdsx_window *window, const struct rdsx_key_order *order,
		       u32 page_size, u64 iova)
{
	u32 pages = ((iova & (page_size - 1)) + window->len + page_size - 1) >> ilog2(page_size);
	struct rdsx_mr *mr = rdsx_mr_get(&order->device->mrs, pages);

	if (IS_ERR(mr))
		return -ENOMEM;
	window->mr = mr;
	window->key = mr->ib->rkey;
	return window_map(window, order, page_size, iova);
}

/* Within a large page, an address has to have the offset that its byte has. */
u64 rdsx_choose_far_base(const struct rdsx_area *area)
{
	u64 range = BIT_ULL(RDSX_ADDRESS_BITS - 2);

	return (range | (get_random_u64() & (range - RDSX_LARGE_PAGE))) + area->lead;
}

/* Gives @keys its windows, which are not valid yet. The area is mapped. */
int rdsx_keys_make_windows(struct rdsx_keys *keys, const struct rdsx_key_order *order)
{
	unsigned int count = 0;
	u64 start;
	int err;

	for (start = 0; start < order->area->len; count++) {
		start += window_length(order, start);
		cond_resched();
	}
	keys->windows = kvcalloc(count, sizeof(*keys->windows), GFP_KERNEL_ACCOUNT);
	if (!keys->windows)
		return -ENOMEM;

	for (start = 0; keys->nr_windows < count;) {
		struct rdsx_window *window = &keys->windows[keys->nr_windows++];

		window->start = start;
		window->len = window_length(order, start);
		err = window_make(window, order, window_page_size(order, start),
				  order->base + start) ?: rdsx_take_breath();
		if (err)
			return err;
		start += window->len;
	}
	return 0;
}

/* The same for the key of the cookie. If there is one already, it is exchanged for another. */
int rdsx_keys_make_first(struct rdsx_keys *keys, const struct rdsx_key_order *order)
{
	struct rdsx_device *device = order->device;

	if (unlikely(keys->first.mr))
		rdsx_mr_recycle(&device->mrs, keys->first.mr);
	keys->first.mr = NULL;
	keys->first.len = min_t(u64, order->area->len, device->max_region_pages * PAGE_SIZE -
						       offset_in_page(order->cookie_offset));
	return window_make(&keys->first, order, device->mr_page_size, order->cookie_offset);
}

static int keys_register_first(struct rdsx_keys *keys, const struct rdsx_key_order *order)
{
	return rdsx_registrar_register(&order->device->registrar, order->net, order->local,
				       keys->first.mr->ib, order->access);
}

static int keys_register_windows(struct rdsx_keys *keys, const struct rdsx_key_order *order)
{
	LIST_HEAD(mrs);

	for (unsigned int i = 0; i < keys->nr_windows; i++)
		list_add_tail(&keys->windows[i].mr->node, &mrs);
	return rdsx_registrar_register_many(&order->device->registrar, order->net, order->local,
					    &mrs, order->access);
}

/* Makes every key valid. Returns 0, -EINTR, -ENOMEM or -ENODEV. */
int rdsx_keys_register(struct rdsx_keys *keys, const struct rdsx_key_order *order)
{
	int err = keys->first.mr ? keys_register_first(keys, order) : 0;

	if (err == -EAGAIN)
		err = window_map(&keys->first, order, order->device->mr_page_size,
				 order->cookie_offset) ?: keys_register_first(keys, order);
	if (!err && keys->nr_windows)
		err = keys_register_windows(keys, order);
	return err == -EAGAIN ? -ENODEV : err;
}

/**
 * rdsx_keys_kill() - kill every key, and give up the MRs
 * @keys: perhaps half made
 * @device: of their MRs
 * @registered: rdsx_keys_register() has succeeded. If not, the MRs are in no known state.
 * @first_is_valid: and no peer has invalidated the key of the cookie since
 */
void rdsx_keys_kill(struct rdsx_keys *keys, struct rdsx_device *device, bool registered,
		    bool first_is_valid)
{
	LIST_HEAD(mrs);

	for (unsigned int i = 0; i < keys->nr_windows && keys->windows[i].mr; i++)
		list_add_tail(&keys->windows[i].mr->node, &mrs);
	rdsx_device_retire_mrs(device, keys->first.mr, &mrs,
			       !registered ? RDSX_MR_UNKNOWN :
			       first_is_valid ? RDSX_MR_VALID : RDSX_MR_INVALID);
}

static int window_compare(const void *offset, const void *element)
{
	const struct rdsx_window *window = element;
	u64 wanted = *(const u64 *)offset;

	return wanted < window->start ? -1 : wanted - window->start >= window->len;
}

/* The window of the byte at @offset, which is in the region. */
const struct rdsx_window *rdsx_keys_window(const struct rdsx_keys *keys, u64 offset)
{
	if (!keys->nr_windows)
		return &keys->first;
	return bsearch(&offset, keys->windows, keys->nr_windows, sizeof(*keys->windows),
		       window_compare);
}
