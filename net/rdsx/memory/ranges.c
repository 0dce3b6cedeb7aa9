// SPDX-License-Identifier: GPL-2.0-only

#include <linux/limits.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "memory/ranges.h"

/* The bytes between two ranges; 0 if they touch. */
static u64 gap_between(const struct rdsx_range *one, const struct rdsx_range *other)
{
	u64 start = max(one->offset, other->offset);
	u64 end = min(one->offset + one->len, other->offset + other->len);

	return start > end ? start - end : 0;
}

/* It joins one that it touches, or if there is no room, the nearest. */
void rdsx_ranges_add(struct rdsx_ranges *ranges, struct rdsx_range range)
{
	struct rdsx_range *nearest = NULL;
	u64 least = U64_MAX, end;

	for (unsigned int i = 0; i < ranges->count; i++) {
		u64 gap = gap_between(&ranges->range[i], &range);

		if (gap < least) {
			least = gap;
			nearest = &ranges->range[i];
		}
	}
	if (least && ranges->count < RDSX_MOST_RANGES) {
		ranges->range[ranges->count++] = range;
		return;
	}
	end = max(nearest->offset + nearest->len, range.offset + range.len);
	nearest->offset = min(nearest->offset, range.offset);
	nearest->len = end - nearest->offset;
}

/* There is one. */
struct rdsx_range rdsx_ranges_take(struct rdsx_ranges *ranges)
{
	struct rdsx_range oldest = ranges->range[0];

	memmove(ranges->range, ranges->range + 1, --ranges->count * sizeof(oldest));
	return oldest;
}
