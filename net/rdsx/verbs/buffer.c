// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory of long payloads, in blocks that stay mapped from one use to the next.
 *
 * A program can keep a buffer for as long as it likes: by not reading, or by a page
 * fault in sendmsg(). So a device lists the buffers that are mapped for it, and its
 * removal takes their mappings and leaves their bytes.
 */

#include <linux/slab.h>

#include "base/stats.h"
#include "verbs/buffer.h"

/* siw lends whole pages to TCP, and only a page outlives its owner's last put. */
#define BLOCK_IS_PAGE	(RDSX_BLOCK_BYTES == PAGE_SIZE)

void *rdsx_block_alloc(int node, gfp_t gfp)
{
	struct page *page;

	if (!BLOCK_IS_PAGE)
		return kmalloc_node(RDSX_BLOCK_BYTES, gfp, node);
	page = alloc_pages_node(node, gfp, 0);
	return page ? page_address(page) : NULL;
}

void rdsx_block_free(void *bytes)
{
	if (BLOCK_IS_PAGE)
		put_page(virt_to_page(bytes));
	else
		kfree(bytes);
}

/* Returns 0 or -ENOMEM. */
int rdsx_block_map(struct rdsx_block *block, struct ib_device *ib,
		   enum dma_data_direction direction)
{
	block->dma = ib_dma_map_single(ib, block->bytes, RDSX_BLOCK_BYTES, direction);
	if (ib_dma_mapping_error(ib, block->dma))
		return -ENOMEM;
	rdsx_count(blocks_mapped);
	return 0;
}

/* Gives it at least @count blocks, for which its class has room. Returns 0 or -ENOMEM. */
int rdsx_buffer_grow(struct rdsx_buffer *buffer, unsigned int count, int node, gfp_t gfp)
{
	struct rdsx_block *blocks = rdsx_buffer_blocks(buffer);

	for (; buffer->nr_blocks < count; buffer->nr_blocks++) {
		blocks[buffer->nr_blocks].bytes = rdsx_block_alloc(node, gfp);
		if (!blocks[buffer->nr_blocks].bytes)
			return -ENOMEM;
		buffer->footprint += RDSX_BLOCK_BYTES;
		rdsx_count(blocks_allocated);
	}
	return 0;
}

/* Maps its first @count blocks, as far as they are not. Returns 0 or -ENOMEM. */
int rdsx_buffer_map(struct rdsx_buffer *buffer, struct rdsx_device *device, unsigned int count,
		    enum dma_data_direction direction)
{
	struct rdsx_block *blocks = rdsx_buffer_blocks(buffer);

	if (buffer->device != device) {
		rdsx_buffer_unmap(buffer);
		buffer->device = rdsx_device_get(device);
		buffer->direction = direction;
		spin_lock_bh(&device->buffers_lock);
		list_add(&buffer->node, &device->buffers);
		spin_unlock_bh(&device->buffers_lock);
	}
	for (; buffer->nr_mapped < count; buffer->nr_mapped++)
		if (rdsx_block_map(&blocks[buffer->nr_mapped], device->ib, direction))
			return -ENOMEM;
	return 0;
}

static void buffer_unmap_locked(struct rdsx_buffer *buffer, struct rdsx_device *device)
{
	const struct rdsx_block *blocks = rdsx_buffer_blocks(buffer);

	lockdep_assert_held(&device->buffers_lock);
	while (buffer->nr_mapped)
		ib_dma_unmap_single(device->ib, blocks[--buffer->nr_mapped].dma,
				    RDSX_BLOCK_BYTES, buffer->direction);
	list_del_init(&buffer->node);
}

void rdsx_buffer_unmap(struct rdsx_buffer *buffer)
{
	struct rdsx_device *device = buffer->device;

	if (!device)
		return;
	spin_lock_bh(&device->buffers_lock);
	buffer_unmap_locked(buffer, device);
	spin_unlock_bh(&device->buffers_lock);
	buffer->device = NULL;
	rdsx_device_put(device);
}

/* Frees its blocks, before it is freed itself. */
void rdsx_buffer_empty(struct rdsx_buffer *buffer)
{
	rdsx_buffer_unmap(buffer);
	rdsx_count_n(blocks_freed, buffer->nr_blocks);
	while (buffer->nr_blocks)
		rdsx_block_free(rdsx_buffer_blocks(buffer)[--buffer->nr_blocks].bytes);
}

/* Two buffers of one class exchange their blocks. */
void rdsx_buffers_trade(struct rdsx_buffer *a, struct rdsx_buffer *b)
{
	rdsx_buffer_unmap(a);
	rdsx_buffer_unmap(b);
	for (unsigned int i = 0; i < max(a->nr_blocks, b->nr_blocks); i++)
		swap(rdsx_buffer_blocks(a)[i], rdsx_buffer_blocks(b)[i]);
	swap(a->nr_blocks, b->nr_blocks);
	swap(a->footprint, b->footprint);
}

/* @device has no users left. Sleeps. */
void rdsx_buffers_unmap_all(struct rdsx_device *device)
{
	struct rdsx_buffer *buffer;

	do {
		spin_lock_bh(&device->buffers_lock);
		buffer = list_first_entry_or_null(&device->buffers, typeof(*buffer), node);
		if (buffer)
			buffer_unmap_locked(buffer, device);
		spin_unlock_bh(&device->buffers_lock);
		cond_resched();
	} while (buffer);
}
