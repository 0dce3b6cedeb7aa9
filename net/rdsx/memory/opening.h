/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_OPENING_H
#define RDSX_MEMORY_OPENING_H

#include "memory/region.h"

/* Under the region's mutex. After a failure too, an opening ends by the last two, in order. */
void rdsx_opening_init(struct rdsx_opening *opening, struct rdsx_region *region,
		       struct rdsx_device *device, struct rdsx_area *area);
int rdsx_opening_map(struct rdsx_opening *opening);
struct rdsx_key_order rdsx_opening_order(struct rdsx_opening *opening,
					 const struct rdsx_address *rail);
void rdsx_opening_close(struct rdsx_opening *opening);
void rdsx_opening_put(struct rdsx_opening *opening);

/* These two take that mutex. */
int rdsx_region_open(struct rdsx_region *region, struct rdsx_device *device,
		     const struct rdsx_address *rail);
void rdsx_opening_withdraw(struct rdsx_opening *opening);

bool rdsx_opening_stop_showing(struct rdsx_opening *opening);
int rdsx_region_order_opening(struct rdsx_region *region, const struct rdsx_approach *approach);

#endif
