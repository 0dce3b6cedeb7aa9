/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_RANGES_H
#define RDSX_MEMORY_RANGES_H

#include <linux/types.h>

#define RDSX_MOST_RANGES	32

struct rdsx_range {
	u64 offset;
	u64 len;
};

/* What has changed in a region, oldest first. They may cover more than was added, never less. */
struct rdsx_ranges {
	unsigned int count;
	struct rdsx_range range[RDSX_MOST_RANGES];
};

void rdsx_ranges_add(struct rdsx_ranges *ranges, struct rdsx_range range);
struct rdsx_range rdsx_ranges_take(struct rdsx_ranges *ranges);

#endif
