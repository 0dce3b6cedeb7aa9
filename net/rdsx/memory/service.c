// SPDX-License-Identifier: GPL-2.0-only
/*
 * What peers ask this host about its regions, and ask it to do there. It allows what
 * an adapter would: a key, a range and rights. Only rdsx_serve_call() may sleep.
 */

#include <linux/rdsx.h>

#include "memory/arbiter.h"
#include "memory/directory.h"
#include "memory/opening.h"
#include "memory/service.h"
#include "memory/sync.h"

/* Under RCU. */
static struct rdsx_region *live_region(const struct rdsx_approach *approach, u32 key)
{
	struct rdsx_region *region = xa_load(&rdsx_directory, key);

	/* Pairs with region_enter(). */
	return region && smp_load_acquire(&region->state) == RDSX_REGION_VALID &&
	       rdsx_region_is_within(region, approach) ? region : NULL;
}

static struct rdsx_region *get_live_region(const struct rdsx_approach *approach, u32 key)
{
	struct rdsx_region *region;

	guard(rcu)();
	region = live_region(approach, key);
	return region && kref_get_unless_zero(&region->ref) ? region : NULL;
}

bool rdsx_region_is_alive(const struct rdsx_approach *approach, u32 key)
{
	guard(rcu)();
	return live_region(approach, key);
}

/* Whether the device would let a peer do what @check describes, by the cookie's own key. */
bool rdsx_region_allows(const struct rdsx_approach *approach, const struct rdsx_note *check)
{
	const struct rdsx_region *region;
	u64 offset;

	guard(rcu)();
	region = live_region(approach, check->key);
	return region && region->home.device == approach->device && READ_ONCE(region->home.open) &&
	       rdsx_region_place(region, check->addr, check->len, &offset) &&
	       !(check->flags & RDSX_CHECK_READS && region->flags & RDSX_REGION_WRITE_ONLY) &&
	       !(check->flags & RDSX_CHECK_WRITES && region->flags & RDSX_REGION_READ_ONLY);
}

/* Whether a lookup is about a byte of @region. If so, sets *@offset to that byte's. */
static bool place_lookup(const struct rdsx_region *region, const struct rdsx_call *call,
			 u64 *offset)
{
	u32 moved = call->cookie_offset - rdsx_cookie_offset(region->cookie);

	*offset = moved + call->addr;
	return rdsx_region_owns_cookie(region, call->cookie_offset) &&
	       call->addr < region->area.len - moved;
}

/* Regions that come and go would put too many keys to rest: see memory/directory.c. */
static bool is_fleeting(const struct rdsx_region *region)
{
	return !rdsx_region_is_charted(region) &&
	       (region->flags & RDSX_REGION_USE_ONCE ||
		jiffies - region->made_at < msecs_to_jiffies(RDSX_BRIEF_CHART_MS));
}

static u8 chart_flags(const struct rdsx_opening *opening)
{
	const struct rdsx_region *region = opening->region;

	return (region->flags & RDSX_REGION_WRITE_ONLY ? 0 : RDSX_CHART_READS) |
	       (region->flags & RDSX_REGION_READ_ONLY ? 0 : RDSX_CHART_WRITES) |
	       (region->ranges ? RDSX_CHART_RANGES : 0) |
	       (opening->relayed || is_fleeting(region) ? RDSX_CHART_ONCE : 0) |
	       (opening->relayed ? RDSX_CHART_SYNCS : 0);
}

/* Every chart begins at a multiple of its size, so those of a region never overlap. */
static void draw_chart(struct rdsx_opening *opening, u64 offset, struct rdsx_answer *answer,
		       void *payload)
{
	const struct rdsx_keys *keys = &opening->keys;
	const struct rdsx_window *window = rdsx_keys_window(keys, offset);
	struct rdsx_region *region = opening->region;

	answer->status = RDSX_ANSWER_DONE;
	answer->flags = chart_flags(opening);
	answer->nr_windows = 1;
	if (keys->nr_windows) {
		window -= (window - keys->windows) % RDSX_CHART_WINDOWS;
		answer->nr_windows = min_t(size_t, keys->windows + keys->nr_windows - window,
					   RDSX_CHART_WINDOWS);
	}
	answer->start = region->base + window->start;
	answer->end = region->base + region->area.len;
	for (unsigned int i = 0; i < answer->nr_windows; i++, window++)
		rdsx_chart_entry_encode(payload, i,
					(struct rdsx_chart_entry) { window->len, window->key });

	opening->shown = true;
	region->charts_kept |= !rdsx_region_is_charted(region) &&
			       !(answer->flags & RDSX_CHART_ONCE);
}

/* For a lookup that is served. Fills in @answer, but for its slot and id, and its @payload. */
void rdsx_serve_chart(const struct rdsx_approach *approach, const struct rdsx_call *call,
		      struct rdsx_answer *answer, void *payload)
{
	struct rdsx_opening *opening;
	struct rdsx_region *region;
	u64 offset;

	answer->status = RDSX_ANSWER_REFUSED;
	guard(rcu)();
	region = live_region(approach, call->key);
	if (!region || !place_lookup(region, call, &offset))
		return;
	spin_lock_bh(&region->lock);
	opening = rdsx_opening_on(region, approach->device);
	if (!region->sealed && opening && !opening->hidden) {
		answer->value = region->base + offset - call->addr;
		draw_chart(opening, offset, answer, payload);
	} else if (!region->sealed) {
		answer->status = RDSX_ANSWER_FAILED;
	}
	spin_unlock_bh(&region->lock);
}

/* Opens the region where it is asked for, and brings the bytes that are to be used there. */
static int serve_lookup(struct rdsx_region *region, const struct rdsx_approach *approach,
			const struct rdsx_call *call, bool may_sleep)
{
	const struct rdsx_opening *opening;
	bool ready;
	u64 offset;
	int err;

	if (!place_lookup(region, call, &offset))
		return -EACCES;
	spin_lock_bh(&region->lock);
	opening = rdsx_opening_on(region, approach->device);
	ready = opening && !opening->relayed;
	spin_unlock_bh(&region->lock);
	if (ready || !may_sleep)
		return ready ? 0 : -EAGAIN;

	err = opening ? 0 : rdsx_region_open(region, approach->device, &approach->rail);
	if (!err && READ_ONCE(region->relays))
		rdsx_region_relay(region, offset,
				  min_t(u64, call->span, region->area.len - offset));
	return err;
}

/* No message will announce a Write, or none may until it has been relayed. */
static int serve_sync(struct rdsx_region *region, const struct rdsx_call *call, bool may_sleep)
{
	u64 offset;

	if (!rdsx_region_place(region, call->addr, call->len, &offset))
		return -EACCES;
	if (!may_sleep)
		return READ_ONCE(region->needs_syncs) ? -EAGAIN : 0;
	rdsx_region_collect(region, offset, call->len);
	return 0;
}

static int serve_atomic(struct rdsx_region *region, const struct rdsx_approach *approach,
			const struct rdsx_call *call, bool may_sleep, u64 *old)
{
	struct rdsx_atomic_task task = { region, approach, &call->operands, .old = old };

	if (region->flags & (RDSX_REGION_READ_ONLY | RDSX_REGION_WRITE_ONLY) ||
	    !IS_ALIGNED(call->addr, sizeof(*old)) ||
	    !rdsx_region_place(region, call->addr, sizeof(*old), &task.offset))
		return -EACCES;
	return rdsx_arbitrate(&task, may_sleep);
}

/**
 * rdsx_serve_call() - do what a peer asks for
 * @approach: of its connection
 * @call: with the key of a cookie
 * @may_sleep: if not, a call that would have to is left alone
 * @old: is set to the old value of an atomic's word
 *
 * Return: 0; -EAGAIN if it is left; -EACCES if it is refused; or as rdsx_own_atomic() does.
 */
int rdsx_serve_call(const struct rdsx_approach *approach, const struct rdsx_call *call,
		    bool may_sleep, u64 *old)
{
	struct rdsx_region *region = get_live_region(approach, call->key);
	int err;

	if (!region)
		return -EACCES;
	if (call->type == RDSX_CALL_LOOKUP)
		err = serve_lookup(region, approach, call, may_sleep);
	else if (call->type == RDSX_CALL_SYNC)
		err = serve_sync(region, call, may_sleep);
	else
		err = serve_atomic(region, approach, call, may_sleep, old);
	rdsx_region_put(region);
	return err;
}
