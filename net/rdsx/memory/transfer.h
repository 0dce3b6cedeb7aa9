/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_TRANSFER_H
#define RDSX_MEMORY_TRANSFER_H

#include "memory/operation.h"

int rdsx_transfer_post(struct rdsx_op *op, struct rdsx_queue *queue,
		       const struct rdsx_approach *approach, u32 slice, bool immediate);

#endif
