// SPDX-License-Identifier: GPL-2.0-only
/*
 * A region's memory is an array of tracts. Every step works through them one by
 * one, so however large it is, other work gets the CPU in between.
 */

#include <linux/highmem.h>
#include <linux/sched/signal.h>

#include "base/compat.h"
#include "base/stats.h"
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
	mutex_init(&area->sync_mutex);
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

/* No sync is under way on return, and later ones do nothing. */
void rdsx_area_unmap(struct rdsx_area *area)
{
	guard(mutex)(&area->sync_mutex);
	rdsx_area_each_tract(area, rdsx_tract_unmap);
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

/* @flags are enum rdsx_sync_flags. Sleeps. */
void rdsx_area_sync(struct rdsx_area *area, u64 offset, u64 len, unsigned int flags)
{
	if (!area->has_stand_ins || (flags & RDSX_FOR_CPU && !area->writable))
		return;
	if (flags & RDSX_FOR_CPU)
		rdsx_count(syncs_for_cpu);
	else
		rdsx_count(syncs_for_device);
	rdsx_count_n(bytes_synced, len);

	while (len) {
		struct rdsx_spot spot = rdsx_area_spot(area, offset);
		u32 part = min_t(u64, len, spot.room);

		mutex_lock(&area->sync_mutex);
		if (spot.tract->stand_in)
			rdsx_stand_in_sync(spot.tract->stand_in, spot.at, part, flags);
		mutex_unlock(&area->sync_mutex);
		offset += part;
		len -= part;
	}
}

static u64 change_word(const struct rdsx_spot *spot, const struct rdsx_operands *operands)
{
	struct page *page = rdsx_tract_page(spot->tract, spot->at >> PAGE_SHIFT);
	u64 *word = kmap_local_page(page) + offset_in_page(spot->at);
	u64 old = READ_ONCE(*word), guess;

	do {
		guess = old;
		old = cmpxchg64(word, guess, rdsx_operands_result(operands, guess));
	} while (old != guess);
	kunmap_local(word);
	flush_dcache_page(page);
	return old;
}

/*
 * Does an atomic with the CPU, on the program's own page, and returns the old value.
 * The caller keeps @area mapped. It sleeps only if that has stand-ins.
 */
u64 rdsx_area_do_atomic(struct rdsx_area *area, u64 offset, const struct rdsx_operands *operands)
{
	struct rdsx_spot spot = rdsx_area_spot(area, offset);
	struct rdsx_stand_in *stand_in = spot.tract->stand_in;
	u64 old;

	if (!stand_in)
		return change_word(&spot, operands);

	/* Throughout, or another sync could bring the old value back from the device. */
	guard(mutex)(&area->sync_mutex);
	rdsx_stand_in_sync(stand_in, spot.at, sizeof(old), RDSX_CHANGES | RDSX_FOR_CPU);
	old = change_word(&spot, operands);
	rdsx_stand_in_sync(stand_in, spot.at, sizeof(old), RDSX_CHANGES);
	return old;
}
