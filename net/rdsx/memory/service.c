// SPDX-License-Identifier: GPL-2.0-only
/*
 * What peers ask this host about its regions, and ask it to do there. It allows what
 * an adapter would: a key, a range and rights. Only an atomic or a sync may sleep.
 */

#include <linux/rdsx.h>

#include "memory/borrow.h"
#include "memory/service.h"

/* Under RCU. */
static struct rdsx_region *live_region(struct rdsx_device *device, u32 key)
{
	struct rdsx_region *region = xa_load(&device->keys, key);

	/* Pairs with region_enter(). */
	return region && smp_load_acquire(&region->state) == RDSX_REGION_VALID ? region : NULL;
}

bool rdsx_region_is_alive(struct rdsx_device *device, u32 key)
{
	guard(rcu)();
	return live_region(device, key);
}

/* Whether the device would let a peer do what @check describes. */
bool rdsx_region_allows(struct rdsx_device *device, const struct rdsx_note *check)
{
	const struct rdsx_region *region;
	u64 offset;

	guard(rcu)();
	region = live_region(device, check->key);
	return region && rdsx_region_place(region, check->addr, check->len, &offset) &&
	       !(check->flags & RDSX_CHECK_READS && region->flags & RDSX_REGION_WRITE_ONLY) &&
	       !(check->flags & RDSX_CHECK_WRITES && region->flags & RDSX_REGION_READ_ONLY);
}

/* Every chart begins at a multiple of its size, so those of a region never overlap. */
static void draw_chart(const struct rdsx_region *region, u64 offset, struct rdsx_answer *answer,
		       void *payload)
{
	const struct rdsx_keys *keys = &region->keys;
	unsigned int first = round_down(rdsx_keys_window(keys, offset) - keys->windows,
					RDSX_CHART_WINDOWS);
	const struct rdsx_window *window = &keys->windows[first];

	answer->status = RDSX_ANSWER_DONE;
	answer->flags = (region->flags & RDSX_REGION_WRITE_ONLY ? 0 : RDSX_CHART_READS) |
			(region->flags & RDSX_REGION_READ_ONLY ? 0 : RDSX_CHART_WRITES) |
			(region->ranges ? RDSX_CHART_RANGES : 0);
	answer->nr_windows = min_t(unsigned int, keys->nr_windows - first, RDSX_CHART_WINDOWS);
	answer->start = keys->base + window->start;
	answer->end = keys->base + region->area.len;
	for (unsigned int i = 0; i < answer->nr_windows; i++, window++)
		rdsx_chart_entry_encode(payload, i,
					(struct rdsx_chart_entry) { window->len, window->key });
}

/* Fills in @answer, which has its slot and id, and the windows of its @payload. */
void rdsx_serve_lookup(struct rdsx_device *device, const struct rdsx_call *call,
		       struct rdsx_answer *answer, void *payload)
{
	struct rdsx_region *region = rdsx_region_find(&device->keys, call->key);
	u32 moved;

	answer->status = RDSX_ANSWER_REFUSED;
	if (!region)
		return;
	/* As in live_region(). */
	if (smp_load_acquire(&region->state) == RDSX_REGION_VALID && region->keys.nr_windows &&
	    rdsx_region_owns_cookie(region, call->cookie_offset)) {
		moved = call->cookie_offset - rdsx_cookie_offset(region->cookie);
		if (call->addr < region->area.len - moved) {
			answer->value = region->keys.base + moved;
			draw_chart(region, moved + call->addr, answer, payload);
		}
	}
	rdsx_region_put(region);
}

/* A Write has ended half way, and no message will announce it. Returns as an atomic does. */
int rdsx_serve_sync(struct rdsx_device *device, const struct rdsx_call *call, bool may_sleep)
{
	struct rdsx_region *region = rdsx_region_find(&device->keys, call->key);
	int err = -EACCES;
	u64 offset;

	if (!region)
		return err;
	if (rdsx_region_is_alive(device, call->key) &&
	    rdsx_region_place(region, call->addr, call->len, &offset))
		err = region->area.has_stand_ins && !may_sleep ? -EAGAIN : 0;
	if (!err)
		rdsx_region_sync_changes(region, offset, call->len, true);
	rdsx_region_put(region);
	return err;
}

static int serve_atomic_in(struct rdsx_region *region, struct rdsx_own_word word,
			   const struct rdsx_operands *operands, bool may_sleep, u64 *old)
{
	u64 offset;

	if (region->flags & (RDSX_REGION_READ_ONLY | RDSX_REGION_WRITE_ONLY) ||
	    !IS_ALIGNED(word.addr, sizeof(*old)) ||
	    !rdsx_region_place(region, word.addr, sizeof(*old), &offset))
		return -EACCES;
	if (!may_sleep && (word.device->atomics || region->area.has_stand_ins))
		return -EAGAIN;
	if (!word.device->atomics) {
		*old = rdsx_area_do_atomic(&region->area, offset, operands);
		return 0;
	}
	if (word.addr > U32_MAX)
		word.key = rdsx_keys_window(&region->keys, offset)->key;
	else
		word.addr = rdsx_cookie_offset(region->cookie) + offset;
	return rdsx_own_atomic(&word, operands, old);
}

/**
 * rdsx_serve_atomic() - do a peer's atomic
 * @word: with the key of a cookie
 * @operands: the atomic
 * @may_sleep: if not, one that would have to is left alone
 * @old: is set to the word's old value
 *
 * Return: 0; -EAGAIN if it is left; -EACCES if it is refused; or as rdsx_own_atomic() does.
 */
int rdsx_serve_atomic(const struct rdsx_own_word *word, const struct rdsx_operands *operands,
		      bool may_sleep, u64 *old)
{
	struct rdsx_region *region = rdsx_region_find(&word->device->keys, word->key);
	int err = -EACCES;

	if (!region)
		return err;
	if (rdsx_borrow_enter_wire(region, word->device)) {
		err = serve_atomic_in(region, *word, operands, may_sleep, old);
		rdsx_borrow_leave_wire(region);
	}
	rdsx_region_put(region);
	return err;
}
