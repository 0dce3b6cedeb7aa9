// SPDX-License-Identifier: GPL-2.0-only
/*
 * Syncs, for a device that is not coherent or works through bounce buffers.
 *
 * The DMA API syncs a range by overwriting one side with the other. Often we do
 * not know which bytes of a region the peer has written, and we never know which
 * the program has. So the API gets pages of our own, where it can undo nothing,
 * and a third copy shows which side has changed a byte. Only that byte is
 * carried over; the others are not even stored to, so a thread or a peer that is
 * busy with them loses nothing.
 */

#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/slab.h>

#include "memory/stand_in.h"

/* The three copies of some bytes within one page. */
struct piece {
	u8 *user;
	u8 *device;
	u8 *agreed;
	u64 dma;
	u32 len;
};

void rdsx_stand_in_destroy(struct rdsx_stand_in *stand_in)
{
	while (stand_in->nr_pages)
		__free_page(stand_in->pages[--stand_in->nr_pages]);
	kvfree(stand_in->agreed);
	kvfree(stand_in);
}

/*
 * Returns NULL if memory is short. The caller maps its pages in @map. The first sync
 * must then be for the device, and of all bytes in use.
 */
struct rdsx_stand_in *rdsx_stand_in_create(struct page **user_pages, unsigned int nr_pages,
					   const struct rdsx_page_map *map)
{
	struct rdsx_stand_in *stand_in;

	stand_in = kvzalloc(struct_size(stand_in, pages, nr_pages), GFP_KERNEL_ACCOUNT);
	if (!stand_in)
		return NULL;
	stand_in->map = map;
	stand_in->user_pages = user_pages;
	stand_in->agreed = kvmalloc_array(nr_pages, PAGE_SIZE, GFP_KERNEL_ACCOUNT);

	while (stand_in->agreed && stand_in->nr_pages < nr_pages) {
		struct page *page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);

		if (!page)
			break;
		stand_in->pages[stand_in->nr_pages++] = page;
	}
	if (stand_in->nr_pages == nr_pages)
		return stand_in;
	rdsx_stand_in_destroy(stand_in);
	return NULL;
}

/* Either side may be changing its bytes meanwhile, so each is read once, into @agreed. */
static void carry_to_cpu(const struct piece *piece, u32 from, u32 to)
{
	memcpy(piece->agreed + from, piece->device + from, to - from);
	memcpy(piece->user + from, piece->agreed + from, to - from);
}

static void carry_to_device(const struct rdsx_page_map *map, const struct piece *piece,
			    u32 from, u32 to)
{
	memcpy(piece->agreed + from, piece->user + from, to - from);
	memcpy(piece->device + from, piece->agreed + from, to - from);
	dma_sync_single_for_device(map->device->ib->dma_device, piece->dma + from, to - from,
				   map->direction);
}

/* Finds the next run of bytes in which @side differs from @agreed. */
static bool next_change(const u8 *side, const struct piece *piece, u32 *from, u32 *to)
{
	u32 at = *to;

	while (at < piece->len && READ_ONCE(side[at]) == piece->agreed[at])
		at++;
	if (at == piece->len)
		return false;
	*from = at++;
	while (at < piece->len && READ_ONCE(side[at]) != piece->agreed[at])
		at++;
	*to = at;
	return true;
}

static void sync_piece(const struct rdsx_page_map *map, const struct piece *piece,
		       unsigned int flags)
{
	const u8 *side = flags & RDSX_FOR_CPU ? piece->device : piece->user;
	u32 from = 0, to = flags & RDSX_CHANGES ? 0 : piece->len;

	/* Also before we store: a stale cache line would be written back whole. */
	if (map->direction != DMA_TO_DEVICE &&
	    (flags != RDSX_CHANGES || memcmp(side, piece->agreed, piece->len)))
		dma_sync_single_for_cpu(map->device->ib->dma_device, piece->dma, piece->len,
					map->direction);
	if (flags & RDSX_CHANGES && (!memcmp(side, piece->agreed, piece->len) ||
				     !next_change(side, piece, &from, &to)))
		return;
	do {
		if (flags & RDSX_FOR_CPU)
			carry_to_cpu(piece, from, to);
		else
			carry_to_device(map, piece, from, to);
	} while (next_change(side, piece, &from, &to));
}

/* @at counts from the start of the first page. One sync at a time. Sleeps. */
void rdsx_stand_in_sync(struct rdsx_stand_in *stand_in, u32 at, u32 len, unsigned int flags)
{
	struct piece piece;

	for (; len; at += piece.len, len -= piece.len) {
		unsigned int index = at >> PAGE_SHIFT, offset = offset_in_page(at);
		struct page *user_page = stand_in->user_pages[index];

		piece = (struct piece) {
			.user = kmap_local_page(user_page) + offset,
			.device = page_address(stand_in->pages[index]) + offset,
			.agreed = stand_in->agreed + at,
			.dma = stand_in->map->dma[index] + offset,
			.len = min_t(u32, len, PAGE_SIZE - offset),
		};
		sync_piece(stand_in->map, &piece, flags);
		kunmap_local(piece.user);
		if (flags & RDSX_FOR_CPU)
			flush_dcache_page(user_page);
		cond_resched();
	}
}
