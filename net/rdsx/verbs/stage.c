// SPDX-License-Identifier: GPL-2.0-only
/*
 * A ring of mapped memory for headers and small payloads. Only the part in use
 * needs memory, so a chunk that the tail has left moves on to the head.
 */

#include "verbs/stage.h"

static int stage_alloc_chunk(struct rdsx_stage *stage, struct rdsx_stage_chunk *chunk, gfp_t gfp)
{
	void *bytes = kmalloc_node(RDSX_STAGE_CHUNK, gfp, ibdev_to_node(stage->ib));

	if (!bytes)
		return -ENOMEM;
	chunk->dma = ib_dma_map_single(stage->ib, bytes, RDSX_STAGE_CHUNK, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(stage->ib, chunk->dma)) {
		kfree(bytes);
		return -ENOMEM;
	}
	chunk->bytes = bytes;
	return 0;
}

static void stage_free_chunk(struct rdsx_stage *stage, struct rdsx_stage_chunk *chunk)
{
	ib_dma_unmap_single(stage->ib, chunk->dma, RDSX_STAGE_CHUNK, DMA_TO_DEVICE);
	kfree(chunk->bytes);
	chunk->bytes = NULL;
}

/* A chunk that lies after the one of @at and before the tail's, or NULL. */
static struct rdsx_stage_chunk *stage_idle_chunk(struct rdsx_stage *stage, u32 at)
{
	u32 first = round_down(stage->tail, RDSX_STAGE_CHUNK);

	for (at += RDSX_STAGE_CHUNK; at - first < RDSX_STAGE_BYTES; at += RDSX_STAGE_CHUNK)
		if (rdsx_stage_chunk(stage, at)->bytes)
			return rdsx_stage_chunk(stage, at);
	return NULL;
}

/* Puts memory at position @at, which has none. Does not sleep. Returns 0 or -ENOMEM. */
int rdsx_stage_provide(struct rdsx_stage *stage, u32 at)
{
	struct rdsx_stage_chunk *idle = stage_idle_chunk(stage, at);
	struct rdsx_stage_chunk *chunk = rdsx_stage_chunk(stage, at);

	if (!idle)
		return stage_alloc_chunk(stage, chunk, GFP_ATOMIC | __GFP_NOWARN);
	swap(*chunk, *idle);
	return 0;
}

/* Frees what a burst has left. */
void rdsx_stage_trim(struct rdsx_stage *stage)
{
	struct rdsx_stage_chunk *idle;

	while ((idle = stage_idle_chunk(stage, stage->head)))
		stage_free_chunk(stage, idle);
}

/* @stage is zeroed. After a failure too, the caller calls rdsx_stage_exit(). */
int rdsx_stage_init(struct rdsx_stage *stage, struct ib_device *ib)
{
	stage->ib = ib;
	return stage_alloc_chunk(stage, &stage->chunks[0], GFP_KERNEL);
}

void rdsx_stage_exit(struct rdsx_stage *stage)
{
	for (int i = 0; i < RDSX_STAGE_CHUNKS; i++)
		if (stage->chunks[i].bytes)
			stage_free_chunk(stage, &stage->chunks[i]);
}
