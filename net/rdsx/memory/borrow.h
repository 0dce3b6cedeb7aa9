/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_BORROW_H
#define RDSX_MEMORY_BORROW_H

#include "memory/operation.h"
#include "memory/region.h"

struct rdsx_op *rdsx_borrow_create(struct rdsx_region *region,
				   enum rdsx_op_kind kind,
				   const struct rds_iovec *range);
void rdsx_borrow_end(struct rdsx_region *region);
int rdsx_borrow_post(struct rdsx_op *op, struct rdsx_queue *queue);
bool rdsx_borrow_seal(struct rdsx_region *region);

#endif
