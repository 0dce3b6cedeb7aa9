/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_AREA_H
#define RDSX_MEMORY_AREA_H

#include "memory/tract.h"

/**
 * struct rdsx_area - the memory of a region, apart from its keys
 * @len: in bytes
 * @lead: from where the first tract would begin if it were full, to the first byte
 * @writable: by the device
 * @has_stand_ins: some tract has one. Fixed once it is mapped.
 * @nr_pages: that it touches
 * @nr_tracts: size of @tracts
 * @tracts: the owner's array. If there are several, each ends where a huge page would.
 * @mm: charged for the pages, or NULL
 */
struct rdsx_area {
	u64 len;
	u32 lead;
	bool writable;
	bool has_stand_ins;
	unsigned long nr_pages;
	unsigned int nr_tracts;
	struct rdsx_tract *tracts;
	struct mm_struct *mm;
};

/* Where a byte is: @at counts from the first page of @tract, which has @room bytes from there. */
struct rdsx_spot {
	struct rdsx_tract *tract;
	u32 at;
	u32 room;
};

static inline struct rdsx_spot rdsx_area_spot(const struct rdsx_area *area, u64 offset)
{
	unsigned int index = (area->lead + offset) / RDSX_TRACT_BYTES;
	u32 at = (area->lead + offset) % RDSX_TRACT_BYTES;

	return (struct rdsx_spot) {
		.tract = &area->tracts[index],
		.at = index ? at : at - (area->lead & PAGE_MASK),
		.room = min_t(u64, RDSX_TRACT_BYTES - at, area->len - offset),
	};
}

unsigned int rdsx_area_tracts_for(u64 addr, u64 len);
void rdsx_area_init(struct rdsx_area *area, struct rdsx_tract *tracts, u64 addr, u64 len,
		    bool writable);

/* All of these sleep. After a failure too, the tracts are unmapped, unpinned and freed. */
int rdsx_area_pin(struct rdsx_area *area, u64 addr);
int rdsx_area_share(struct rdsx_area *area, struct rdsx_tract *tracts, const struct rdsx_area *of);
int rdsx_area_map(struct rdsx_area *area, struct rdsx_device *device);
void rdsx_area_unpin(struct rdsx_area *area);
void rdsx_area_each_tract(struct rdsx_area *area, void (*act)(struct rdsx_tract *tract));

#endif
