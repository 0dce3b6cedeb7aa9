// SPDX-License-Identifier: GPL-2.0-only
/*
 * A region's memory is an array of tracts. Every step works through them one by
 * one, so however large it is, other work gets the CPU in between.
 */

#include <linux/sched/signal.h>

#include "base/compat.h"
#include "memory/area.h"
#include "memory/pin.h"

static u32 area_lead(u64 addr, u64 len)
{
	return rdsx_pages_spanned(addr, len) > RDSX_TRACT_PAGES ? addr % RDSX_TRACT_BYTES :
								  offset_in_page(addr);
}

unsigned int rdsx_area_tracts_for(u64 addr, u64 len)
{
	return (area_lead(addr, len) + len + RDSX_TRACT_BYTES - 1) / RDSX_TRACT_BYTES;
}

/* @area and @tracts are zeroed. */
void rdsx_area_init(struct rdsx_area *area, struct rdsx_tract *tracts, u64 addr, u64 len,
		    bool writable)
{
	area->len = len;
	area->lead = area_lead(addr, len);
	area->writable = writable;
	area->nr_pages = rdsx_pages_spanned(addr, len);
	area->nr_tracts = rdsx_area_tracts_for(addr, len);
	area->tracts = tracts;
}

/* Pins the caller's memory at @addr. -ENOBUFS stands for its RLIMIT_MEMLOCK. */
int rdsx_area_pin(struct rdsx_area *area, u64 addr)
{
	unsigned int flags = FOLL_LONGTERM | (area->writable ? FOLL_WRITE : RDSX_FOLL_READ_ONLY);
	struct mm_struct *mm = rdsx_memlock_charge(area->nr_pages);
	struct rdsx_spot spot;
	int err;

	if (IS_ERR(mm))
		return PTR_ERR(mm);
	area->mm = mm;

	for (u64 offset = 0; offset < area->len; offset += spot.room) {
		spot = rdsx_area_spot(area, offset);
		err = (offset ? rdsx_take_breath() : 0) ?:
		      rdsx_tract_pin(spot.tract, addr + offset,
				     rdsx_pages_spanned(spot.at, spot.room), flags);
		if (err)
			return err;
	}
	return 0;
}

/* Makes @area a second view of the pages of @of, which keeps them pinned. @tracts is zeroed. */
int rdsx_area_share(struct rdsx_area *area, struct rdsx_tract *tracts, const struct rdsx_area *of)
{
	int err = 0;

	*area = *of;
	area->has_stand_ins = false;
	area->tracts = tracts;
	area->mm = NULL;
	for (unsigned int i = 0; i < area->nr_tracts && !err; i++) {
		err = rdsx_tract_share(&tracts[i], &of->tracts[i]);
		cond_resched();
	}
	return err;
}

int rdsx_area_map(struct rdsx_area *area, struct rdsx_device *device)
{
	enum dma_data_direction direction = area->writable ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
	int err;

	for (unsigned int i = 0; i < area->nr_tracts; i++) {
		err = (i ? rdsx_take_breath() : 0) ?:
		      rdsx_tract_map(&area->tracts[i], device, direction);
		if (err)
			return err;
		area->has_stand_ins |= !!area->tracts[i].stand_in;
	}
	return 0;
}

void rdsx_area_each_tract(struct rdsx_area *area, void (*act)(struct rdsx_tract *tract))
{
	for (unsigned int i = 0; i < area->nr_tracts; i++) {
		if (i)
			cond_resched();
		act(&area->tracts[i]);
	}
}

void rdsx_area_unpin(struct rdsx_area *area)
{
	for (unsigned int i = 0; i < area->nr_tracts && area->tracts[i].nr_pages; i++) {
		if (i)
			cond_resched();
		rdsx_tract_unpin(&area->tracts[i], area->writable);
	}
	if (area->mm)
		rdsx_memlock_uncharge(area->mm, area->nr_pages);
}
