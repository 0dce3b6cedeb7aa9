/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_BORROW_H
#define RDSX_MEMORY_BORROW_H

#include "memory/region.h"

bool rdsx_borrow_begin(struct rdsx_region *region);
void rdsx_borrow_end(struct rdsx_region *region);
bool rdsx_borrow_seal(struct rdsx_region *region);
struct rdsx_opening *rdsx_borrow_enter_wire(struct rdsx_region *region,
					    const struct rdsx_device *device);
void rdsx_borrow_leave_wire(struct rdsx_opening *opening);
bool rdsx_borrow_enter_pages(struct rdsx_region *region);
void rdsx_borrow_leave_pages(struct rdsx_region *region);

#endif
