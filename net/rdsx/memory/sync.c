// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a region's pages and the stand-ins of its openings in step.
 *
 * Two devices do not share a stand-in. So the program's syncs, and those for messages,
 * go to one opening: the primary, which is the home while that is open. Any other is
 * relayed if it or the primary has stand-ins. A peer then has to ask before each
 * operation there, and again after a Write, and each time the changes of the range are
 * carried from everywhere to everywhere. Without a primary, every sync does that.
 */

#include <linux/highmem.h>

#include "base/stats.h"
#include "memory/directory.h"
#include "memory/pin.h"
#include "memory/sync.h"

/* Beside enum rdsx_sync_flags. */
#define RELAY	BIT(7)

bool rdsx_late_syncs;

/* A piece is a range within one tract. */
static void opening_sync_piece(struct rdsx_opening *opening, u64 offset, u32 len,
			       unsigned int flags)
{
	struct rdsx_spot spot = rdsx_area_spot(opening->area, offset);

	if (spot.tract->stand_in)
		rdsx_stand_in_sync(spot.tract->stand_in, spot.at, len, flags);
}

static void region_relay_piece(struct rdsx_region *region, u64 offset, u32 len)
{
	struct rdsx_opening *opening;

	list_for_each_entry(opening, &region->openings, node)
		if (region->area.writable)
			opening_sync_piece(opening, offset, len, RDSX_FOR_CPU | RDSX_CHANGES);
	list_for_each_entry(opening, &region->openings, node)
		opening_sync_piece(opening, offset, len, RDSX_CHANGES);
}

/* Then the primary's stand-ins can be older than the pages, even where a peer has written. */
static bool is_written_in_place(const struct rdsx_region *region)
{
	const struct rdsx_opening *opening;

	list_for_each_entry(opening, &region->openings, node)
		if (!opening->area->has_stand_ins)
			return true;
	return false;
}

static void region_sync_piece(struct rdsx_region *region, u64 offset, u32 len, unsigned int flags)
{
	lockdep_assert_held(&region->sync_mutex);
	if (flags == RDSX_FOR_CPU && is_written_in_place(region))
		flags |= RDSX_CHANGES;
	if (flags & RELAY || !region->primary)
		region_relay_piece(region, offset, len);
	else
		opening_sync_piece(region->primary, offset, len, flags);
}

static void count_sync(u64 len, unsigned int flags)
{
	if (flags & RDSX_FOR_CPU)
		rdsx_count(syncs_for_cpu);
	else
		rdsx_count(syncs_for_device);
	rdsx_count_n(bytes_synced, len);
}

static void region_sync_range(struct rdsx_region *region, u64 offset, u64 len, unsigned int flags)
{
	if (!READ_ONCE(region->needs_syncs) || (flags & RDSX_FOR_CPU && !region->area.writable))
		return;
	count_sync(len, flags);
	while (len) {
		u32 part = min_t(u64, len, rdsx_area_spot(&region->area, offset).room);

		mutex_lock(&region->sync_mutex);
		region_sync_piece(region, offset, part, flags);
		mutex_unlock(&region->sync_mutex);
		offset += part;
		len -= part;
	}
}

/* For a range that one side is known to have written. */
void rdsx_region_sync(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu)
{
	region_sync_range(region, offset, len, for_cpu ? RDSX_FOR_CPU : 0);
}

/* For whatever it may have written there. This undoes nothing of the other side's. */
void rdsx_region_sync_changes(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu)
{
	region_sync_range(region, offset, len, RDSX_CHANGES | (for_cpu ? RDSX_FOR_CPU : 0));
}

void rdsx_region_relay(struct rdsx_region *region, u64 offset, u64 len)
{
	region_sync_range(region, offset, len, RELAY);
}

/* Brings the program what any device has written in a range. */
void rdsx_region_collect(struct rdsx_region *region, u64 offset, u64 len)
{
	if (READ_ONCE(region->relays))
		rdsx_region_relay(region, offset, len);
	else
		rdsx_region_sync_changes(region, offset, len, true);
}

/* As rdsx_region_sync(), around an operation of this host on any device. */
void rdsx_region_sync_local(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu)
{
	region_sync_range(region, offset, len,
			  READ_ONCE(region->relays) ? RELAY : for_cpu ? RDSX_FOR_CPU : 0);
}

/* A message is about to tell the application of @access, and of silent Writes before it. */
void rdsx_region_announce(struct rdsx_region *region, const struct rdsx_access *access)
{
	/* Whoever names no address, or a short one, reaches only the first part. */
	u64 reach = (u64)access->addr >> 32 ? region->area.len : region->home.keys.first.len;
	u64 offset;
	bool has_range = access->kind != RDSX_ACCESS_UNKNOWN &&
			 rdsx_region_place(region, access->addr, access->len, &offset);

	/* The CPU has done it in the program's page, where the word may have moved on. */
	if (access->kind == RDSX_ACCESS_ATOMIC && !region->home.device->atomics)
		return;
	if (has_range && access->kind != RDSX_ACCESS_READ)
		rdsx_region_sync(region, offset, access->len, true);
	if (!has_range || access->kind == RDSX_ACCESS_AFTER_SILENT)
		rdsx_region_sync_changes(region, 0, reach, true);
}

static u64 change_word(struct rdsx_region *region, u64 offset,
		       const struct rdsx_operands *operands)
{
	struct rdsx_spot spot = rdsx_area_spot(&region->area, offset);
	struct page *page = rdsx_tract_page(spot.tract, spot.at >> PAGE_SHIFT);
	u64 *word = kmap_local_page(page) + offset_in_page(spot.at);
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
 * Does an atomic with the CPU, on the program's own page, and returns the old value. The
 * caller keeps that pinned. Sleeps.
 */
u64 rdsx_region_do_atomic(struct rdsx_region *region, u64 offset,
			  const struct rdsx_operands *operands)
{
	u64 old;

	/* Throughout, or another sync could bring the old value back from the device. */
	guard(mutex)(&region->sync_mutex);
	region_sync_piece(region, offset, sizeof(old), RDSX_FOR_CPU | RDSX_CHANGES);
	old = change_word(region, offset, operands);
	region_sync_piece(region, offset, sizeof(old), RDSX_CHANGES);
	return old;
}

/* The same without sleeping. Returns false, and does nothing, if @region needs syncs. */
bool rdsx_region_try_atomic(struct rdsx_region *region, u64 offset,
			    const struct rdsx_operands *operands, u64 *old)
{
	guard(rcu)();	/* see rdsx_sync_fill() */
	if (READ_ONCE(region->needs_syncs))
		return false;
	*old = change_word(region, offset, operands);
	return true;
}

/* Gives the stand-ins of @opening their first bytes, before it joins. Returns 0 or -EINTR. */
int rdsx_sync_fill(struct rdsx_opening *opening)
{
	struct rdsx_region *region = opening->region;
	const struct rdsx_area *area = opening->area;
	bool late = opening != &region->home && !region->needs_syncs;
	u32 part;

	if (!area->has_stand_ins)
		return 0;
	WRITE_ONCE(region->needs_syncs, true);
	xa_set_mark(&rdsx_directory, rdsx_cookie_key(region->cookie), RDSX_KEY_NEEDS_SYNCS);
	if (late) {
		WRITE_ONCE(rdsx_late_syncs, true);
		synchronize_rcu();
	}
	count_sync(area->len, 0);
	for (u64 at = 0; at < area->len; at += part) {
		if (rdsx_take_breath())
			return -EINTR;
		part = rdsx_area_spot(area, at).room;
		opening_sync_piece(opening, at, part, 0);
	}
	return 0;
}

/* An opening that is left alone becomes the primary, once it has all changes. */
static void region_promote(struct rdsx_region *region)
{
	if (region->primary || !list_is_singular(&region->openings))
		return;
	rdsx_region_relay(region, 0, region->area.len);

	guard(mutex)(&region->sync_mutex);
	region->primary = list_first_entry(&region->openings, struct rdsx_opening, node);
	WRITE_ONCE(region->relays, false);
	spin_lock_bh(&region->lock);
	region->primary->relayed = false;
	spin_unlock_bh(&region->lock);
}

/* The keys of @opening, which is not the home, are valid. They may be used from now on. */
void rdsx_sync_join(struct rdsx_opening *opening)
{
	struct rdsx_region *region = opening->region;
	const struct rdsx_opening *primary = region->primary;

	lockdep_assert_held(&region->mutex);
	opening->relayed = opening->area->has_stand_ins ||
			   (primary && primary->area->has_stand_ins);
	mutex_lock(&region->sync_mutex);
	if (opening->relayed)
		WRITE_ONCE(region->relays, true);
	spin_lock_bh(&region->lock);
	list_add_tail(&opening->node, &region->openings);
	opening->open = true;
	spin_unlock_bh(&region->lock);
	mutex_unlock(&region->sync_mutex);
	region_promote(region);
}

/* The keys of @opening are dead. On return the program has their Writes, and no sync uses it. */
void rdsx_sync_leave(struct rdsx_opening *opening)
{
	struct rdsx_region *region = opening->region;

	lockdep_assert_held(&region->mutex);
	rdsx_region_collect(region, 0, region->area.len);
	mutex_lock(&region->sync_mutex);
	if (region->primary == opening)
		region->primary = NULL;
	spin_lock_bh(&region->lock);
	list_del(&opening->node);
	spin_unlock_bh(&region->lock);
	mutex_unlock(&region->sync_mutex);
	region_promote(region);
}
