/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_ATOMIC_H
#define RDSX_MEMORY_ATOMIC_H

#include "memory/operation.h"

int rdsx_atomic_post(struct rdsx_op *op, struct rdsx_queue *queue, bool reported);

#endif
