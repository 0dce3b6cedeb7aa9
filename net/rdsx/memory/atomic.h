/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_ATOMIC_H
#define RDSX_MEMORY_ATOMIC_H

#include "memory/operation.h"

bool rdsx_atomic_supported(const struct rdsx_device *device,
			   const struct rdsx_atomic *atomic);
int rdsx_atomic_post(struct rdsx_op *op, struct rdsx_queue *queue, bool reported);

#endif
