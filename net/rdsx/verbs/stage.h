/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_STAGE_H
#define RDSX_VERBS_STAGE_H

#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

/* Staged bytes are contiguous, and at most a chunk. */
#define RDSX_STAGE_CHUNK	SZ_4K
#define RDSX_STAGE_CHUNKS	16
#define RDSX_STAGE_BYTES	(RDSX_STAGE_CHUNKS * RDSX_STAGE_CHUNK)

struct rdsx_stage_chunk {
	void *bytes;	/* NULL if there is no memory at this place of the ring */
	u64 dma;
};

/* Positions count bytes, and wrap. Its send queue's caller serializes all use. */
struct rdsx_stage {
	struct ib_device *ib;
	u32 head;
	u32 tail;
	struct rdsx_stage_chunk chunks[RDSX_STAGE_CHUNKS];
};

int rdsx_stage_init(struct rdsx_stage *stage, struct ib_device *ib);
void rdsx_stage_exit(struct rdsx_stage *stage);
int rdsx_stage_provide(struct rdsx_stage *stage, u32 at);
void rdsx_stage_trim(struct rdsx_stage *stage);

/* Where the next @len bytes go. */
static inline u32 rdsx_stage_position(const struct rdsx_stage *stage, unsigned int len)
{
	if (stage->head % RDSX_STAGE_CHUNK + len > RDSX_STAGE_CHUNK)
		return round_up(stage->head, RDSX_STAGE_CHUNK);
	return stage->head;
}

static inline struct rdsx_stage_chunk *rdsx_stage_chunk(struct rdsx_stage *stage, u32 at)
{
	return &stage->chunks[at / RDSX_STAGE_CHUNK % RDSX_STAGE_CHUNKS];
}

#endif
