// SPDX-License-Identifier: GPL-2.0-only
/* The life of a region: pin, map, register; invalidate, unmap, unpin. */

#include <linux/random.h>
#include <linux/rdsx.h>
#include <linux/uaccess.h>
#include <linux/wait_bit.h>
#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "memory/directory.h"
#include "memory/opening.h"
#include "memory/pin.h"
#include "memory/registration.h"
#include "memory/sync.h"
#include "memory/tally.h"

/* So many keys are passed over for resting, and so many for being taken. */
#define MOST_RESTING_KEYS	32
#define MOST_TAKEN_KEYS		1024

static void region_enter(struct rdsx_region *region, enum rdsx_region_state state)
{
	lockdep_assert_held(&region->lock);
	smp_store_release(&region->state, state); /* who sees it VALID, sees its keys */
	trace_rdsx_region_state(region);
}

static void region_set_state(struct rdsx_region *region, enum rdsx_region_state state)
{
	lockdep_assert_held(&region->mutex);
	spin_lock_bh(&region->lock);
	region_enter(region, state);
	spin_unlock_bh(&region->lock);
}

/* The device says that a peer's Send has invalidated @key, whoever owns it. */
void rdsx_region_invalidated(struct rdsx_device *device, u32 key)
{
	struct rdsx_region *region = rdsx_region_find(&rdsx_directory, key);

	if (!region)
		return;
	rdsx_count(remote_invalidations);
	spin_lock_bh(&region->lock);
	if (region->state == RDSX_REGION_VALID && region->home.device == device &&
	    region->home.open)
		region_enter(region, RDSX_REGION_INVALID);
	spin_unlock_bh(&region->lock);
	rdsx_region_put(region);
}

static void release_locked(struct rdsx_region *region)
{
	/* All that can change under us is VALID to INVALID. */
	enum rdsx_region_state state = READ_ONCE(region->state);
	bool homeless = region->home.closed;
	struct rdsx_opening *opening, *next;

	if (state == RDSX_REGION_FREE)
		return;

	spin_lock_bh(&region->lock);
	region->sealed = true;
	spin_unlock_bh(&region->lock);
	wait_var_event(&region->cpu_atomics, !READ_ONCE(region->cpu_atomics));

	/* First, since the key may be another region's as soon as its MR is gone. */
	rdsx_directory_remove(region);
	list_for_each_entry_safe_reverse(opening, next, &region->openings, node)
		rdsx_opening_close(opening);
	/* It is not among those until its registration has succeeded. */
	rdsx_opening_close(&region->home);
	if (state >= RDSX_REGION_PINNED)
		region_set_state(region, RDSX_REGION_UNMAPPED);
	rdsx_area_unpin(&region->area);
	rdsx_opening_put(&region->home);
	if (region->tally)
		rdsx_tally_remove(region, homeless);
	region_set_state(region, RDSX_REGION_FREE);
}

/*
 * On return all keys are dead, the mappings gone and the pages unpinned, also if
 * another caller got there first. Sleeps, but never for a peer.
 */
void rdsx_region_release(struct rdsx_region *region)
{
	mutex_lock(&region->mutex);
	release_locked(region);
	mutex_unlock(&region->mutex);
}

static int region_pin(struct rdsx_region *region, u64 addr)
{
	int err = rdsx_area_pin(&region->area, addr);

	if (!err)
		region_set_state(region, RDSX_REGION_PINNED);
	return err;
}

static int region_map(struct rdsx_region *region)
{
	int err = rdsx_opening_map(&region->home);

	if (!err)
		region_set_state(region, RDSX_REGION_MAPPED);
	return err;
}

/*
 * A key comes round again, so a stale cookie has to fail by its offset. For a small region
 * all bits of that are random which it, with the address of its end, leaves free. A large
 * one's cookie is compared whole.
 */
static u32 choose_offset(const struct rdsx_region *region)
{
	const struct rdsx_area *area = &region->area;
	u32 first = offset_in_page(area->lead), span = PAGE_SIZE, marks = 0;

	if (area->len <= RDSX_SMALL_REGION)
		span = max_t(u32, span, roundup_pow_of_two(first + area->len + 1));
	if (area->len > RDSX_SMALL_REGION || region->ranges ||
	    area->nr_pages > region->home.device->max_region_pages)
		marks |= RDSX_OFFSET_CHARTED;
	if (region->flags & RDSX_REGION_USE_ONCE)
		marks |= RDSX_OFFSET_USE_ONCE;
	return marks | (get_random_u32() & (RDSX_OFFSET_CHARTED - span)) | first;
}

/* Gets the key of its cookie, and enters it in the directory. */
static int region_claim_key(struct rdsx_region *region, const struct rdsx_key_order *order)
{
	struct rdsx_keys *keys = &region->home.keys;
	int err = -EBUSY;

	for (int i = 0; err == -EBUSY && i < MOST_TAKEN_KEYS; i++) {
		err = rdsx_keys_make_first(keys, order);
		if (err)
			return err;
		region->cookie = (u64)order->cookie_offset << 32 | keys->first.key;
		err = rdsx_directory_add(region, i >= MOST_RESTING_KEYS);
	}
	return err;
}

static int region_make_keys(struct rdsx_region *region, const struct rdsx_key_order *order)
{
	int err = region_claim_key(region, order);

	if (err || !rdsx_region_is_charted(region))
		return err;
	return rdsx_keys_make_windows(&region->home.keys, order);
}

/*
 * A page fault can wait on the application, and the device must not. While the
 * mutex is dropped, only an eviction can reach the region, and closes its home.
 */
static int tell_cookie(struct rdsx_region *region, u64 __user *cookie_out)
{
	int err;

	if (!cookie_out)
		return 0;
	mutex_unlock(&region->mutex);
	err = put_user(region->cookie, cookie_out);
	mutex_lock(&region->mutex);
	return region->home.closed ? -ENODEV : err;
}

static int region_register(struct rdsx_region *region, const struct rdsx_key_order *order)
{
	struct rdsx_opening *home = &region->home;
	/* Only now: the cookie may lie within its own region. */
	int err = rdsx_sync_fill(home) ?: rdsx_keys_register(&home->keys, order);

	if (err)
		return err;
	if (region->flags & RDSX_REGION_EVENTS)
		xa_set_mark(&rdsx_directory, rdsx_cookie_key(region->cookie), RDSX_KEY_HAS_EVENTS);
	rdsx_count(registrations);

	/* Nothing syncs it until it is valid. */
	region->primary = home;
	spin_lock_bh(&region->lock);
	list_add(&home->node, &region->openings);
	WRITE_ONCE(home->open, true);
	region_enter(region, RDSX_REGION_VALID);
	spin_unlock_bh(&region->lock);
	return 0;
}

static struct rdsx_region *region_alloc(struct rdsx_device *device,
					const struct rdsx_region_spec *spec)
{
	struct rdsx_region *region;
	unsigned int count;

	if (!spec->len || spec->addr + spec->len < spec->addr)
		return ERR_PTR(-EINVAL);
	if (spec->len > rdsx_max_region_bytes(device))
		return ERR_PTR(-EMSGSIZE);
	count = rdsx_area_tracts_for(spec->addr, spec->len);
	/* No memory is spent on the records of what could never be pinned. */
	if (count > 1 && !rdsx_memlock_allows(rdsx_pages_spanned(spec->addr, spec->len)))
		return ERR_PTR(can_do_mlock() ? -ENOBUFS : -EPERM);

	region = kvzalloc(struct_size(region, tracts, count), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!region)
		return ERR_PTR(-ENOMEM);
	if (spec->flags & RDSX_REGION_EVENT_RANGES) {
		region->ranges = kzalloc(sizeof(*region->ranges), GFP_KERNEL_ACCOUNT);
		if (!region->ranges) {
			kvfree(region);
			return ERR_PTR(-ENOMEM);
		}
	}
	kref_init(&region->ref);
	rdsx_opening_init(&region->home, region, device, &region->area);
	region->net = spec->net;
	region->addr = *spec->local;
	region->rail = spec->rail;
	region->made_at = jiffies;
	region->pid = get_pid(task_tgid(current));
	region->flags = spec->flags;
	mutex_init(&region->mutex);
	mutex_init(&region->sync_mutex);
	spin_lock_init(&region->lock);
	INIT_LIST_HEAD(&region->openings);
	rdsx_area_init(&region->area, region->tracts, spec->addr, spec->len,
		       !(spec->flags & RDSX_REGION_READ_ONLY));
	INIT_LIST_HEAD(&region->owner_node);

	region->cookie = (u64)choose_offset(region) << 32;
	region->base = rdsx_cookie_offset(region->cookie);
	if (region->base & RDSX_OFFSET_CHARTED)
		region->base = rdsx_choose_far_base(&region->area);
	return region;
}

/**
 * rdsx_region_create() - open some of the caller's memory to peers
 * @device: its home, where the cookie's own key will be valid on every QP
 * @spec: the memory and its rights
 *
 * Return: a VALID region with one reference, or an error; -ENOBUFS stands for
 * the caller's RLIMIT_MEMLOCK.
 */
struct rdsx_region *rdsx_region_create(struct rdsx_device *device,
				       const struct rdsx_region_spec *spec)
{
	struct rdsx_region *region = region_alloc(device, spec);
	struct rdsx_key_order order;
	int err;

	if (IS_ERR(region))
		return region;
	order = rdsx_opening_order(&region->home, &region->rail);

	mutex_lock(&region->mutex);
	/* Pinning can wait on the application, so the device must not wait on it. */
	err = rdsx_quarantine_await_room(&device->quarantine) ?:
	      region_pin(region, spec->addr) ?:
	      rdsx_tally_add(region) ?:
	      region_map(region) ?:
	      region_make_keys(region, &order) ?:
	      tell_cookie(region, spec->cookie_out) ?:
	      region_register(region, &order);
	if (err)
		release_locked(region);
	mutex_unlock(&region->mutex);

	if (err) {
		rdsx_region_put(region);
		return ERR_PTR(err);
	}
	return region;
}
