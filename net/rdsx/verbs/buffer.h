/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_BUFFER_H
#define RDSX_VERBS_BUFFER_H

#include <linux/log2.h>
#include <linux/sizes.h>

#include "verbs/device.h"

/* Whatever the size of a page. */
#define RDSX_BLOCK_BYTES	SZ_4K
/* Room for the structure that begins with a buffer. The list of blocks follows it. */
#define RDSX_BUFFER_HEAD	384

struct rdsx_shelf;

struct rdsx_block {
	void *bytes;
	u64 dma;
};

/**
 * struct rdsx_buffer - the start of an allocation that is used again, with its blocks
 * @next: on @shelf
 * @shelf: where it goes after use, with a reference; or NULL
 * @device: that it is mapped for, with a reference; or NULL
 * @node: among the mapped buffers of @device, under the lock of those
 * @footprint: its memory, with the blocks
 * @nr_blocks: that have memory. They hold whatever its last user has left.
 * @nr_mapped: so many of those are mapped
 * @class: of its size; see verbs/shelf.h
 * @direction: of its mappings
 *
 * It has one user at a time. Beside that user, the removal of @device may unmap it.
 */
struct rdsx_buffer {
	struct rdsx_buffer *next;
	struct rdsx_shelf *shelf;
	struct rdsx_device *device;
	struct list_head node;
	u32 footprint;
	u16 nr_blocks;
	u16 nr_mapped;
	u8 class;
	u8 direction;
};

static inline struct rdsx_block *rdsx_buffer_blocks(const struct rdsx_buffer *buffer)
{
	return (void *)buffer + RDSX_BUFFER_HEAD;
}

static inline unsigned int rdsx_blocks_for(u32 len)
{
	return DIV_ROUND_UP(len, RDSX_BLOCK_BYTES);
}

void *rdsx_block_alloc(int node, gfp_t gfp);
void rdsx_block_free(void *bytes);
int rdsx_block_map(struct rdsx_block *block, struct ib_device *ib,
		   enum dma_data_direction direction);

int rdsx_buffer_grow(struct rdsx_buffer *buffer, unsigned int count, int node, gfp_t gfp);
int rdsx_buffer_map(struct rdsx_buffer *buffer, struct rdsx_device *device, unsigned int count,
		    enum dma_data_direction direction);
void rdsx_buffer_unmap(struct rdsx_buffer *buffer);
void rdsx_buffer_empty(struct rdsx_buffer *buffer);
void rdsx_buffers_trade(struct rdsx_buffer *a, struct rdsx_buffer *b);
void rdsx_buffers_unmap_all(struct rdsx_device *device);

/* For an attached user of @device: whether the first @count blocks are mapped for it. */
static inline bool rdsx_buffer_is_mapped(const struct rdsx_buffer *buffer,
					 const struct rdsx_device *device, unsigned int count)
{
	return buffer->device == device && buffer->nr_mapped >= count;
}

#endif
