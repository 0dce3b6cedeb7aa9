/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_SCRATCH_H
#define RDSX_VERBS_SCRATCH_H

#include <rdma/rdma_cm.h>

#include "verbs/device.h"

/* A few bytes of no meaning. On iWARP they are registered, at address 0. */
struct rdsx_scratch {
	struct page *page;
	u64 dma;
	struct ib_mr *mr;
};

int rdsx_scratch_create(struct rdsx_scratch *scratch, struct rdsx_device *device,
			struct rdma_cm_id *id, struct ib_sge *sink);
void rdsx_scratch_destroy(struct rdsx_scratch *scratch, struct ib_device *ib);

#endif
