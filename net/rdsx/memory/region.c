// SPDX-License-Identifier: GPL-2.0-only
/* The life of a region: pin, map, register; invalidate, unmap, unpin. */

#include <linux/random.h>
#include <linux/rdsx.h>
#include <linux/uaccess.h>
#include <linux/wait_bit.h>
#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "base/work.h"
#include "memory/pin.h"
#include "memory/region.h"

/* Between two looks for a fatal signal. */
#define FIRST_SYNC_STEP	SZ_16M

/* An adapter may do atomics only where this host can do its own through it too. */
static int access_rights(const struct rdsx_region *region)
{
	int write = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;

	if (region->flags & RDSX_REGION_READ_ONLY)
		return IB_ACCESS_REMOTE_READ;
	if (region->flags & RDSX_REGION_WRITE_ONLY)
		return write;
	return write | IB_ACCESS_REMOTE_READ |
	       (region->device->atomics ? IB_ACCESS_REMOTE_ATOMIC : 0);
}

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

/* For a range that one side is known to have written. These three may sleep. */
void rdsx_region_sync(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu)
{
	rdsx_area_sync(&region->area, offset, len, for_cpu ? RDSX_FOR_CPU : 0);
}

/* For whatever it may have written there. This undoes nothing of the other side's. */
void rdsx_region_sync_changes(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu)
{
	rdsx_area_sync(&region->area, offset, len, RDSX_CHANGES | (for_cpu ? RDSX_FOR_CPU : 0));
}

/* A message is about to tell the application of @access, and of silent Writes before it. */
void rdsx_region_announce(struct rdsx_region *region,
			  const struct rdsx_access *access)
{
	/* Whoever names no address, or a short one, reaches only the first part. */
	u64 offset, reach = (u64)access->addr >> 32 ? region->area.len : region->keys.first.len;
	bool has_range = access->kind != RDSX_ACCESS_UNKNOWN &&
			 rdsx_region_place(region, access->addr, access->len, &offset);

	/* The CPU has done it in the program's page, where the word may have moved on. */
	if (access->kind == RDSX_ACCESS_ATOMIC && !region->device->atomics)
		return;
	if (has_range && access->kind != RDSX_ACCESS_READ)
		rdsx_region_sync(region, offset, access->len, true);
	if (!has_range || access->kind == RDSX_ACCESS_AFTER_SILENT)
		rdsx_region_sync_changes(region, 0, reach, true);
}

static void region_free(struct kref *ref)
{
	struct rdsx_region *region = container_of(ref, typeof(*region), ref);

	put_pid(region->pid);
	kvfree(region->keys.windows);
	kfree(region->ranges);
	rdsx_device_put(region->device);
	kvfree_rcu(region, rcu);
}

/* The last reference may go only after rdsx_region_release(). */
void rdsx_region_put(struct rdsx_region *region)
{
	kref_put(&region->ref, region_free);
}

/* Returns a reference to the region in a table indexed by key, or NULL. */
struct rdsx_region *rdsx_region_find(struct xarray *by_key, u32 key)
{
	struct rdsx_region *region;

	rcu_read_lock();
	region = xa_load(by_key, key);
	if (region && !kref_get_unless_zero(&region->ref))
		region = NULL;
	rcu_read_unlock();
	return region;
}

/* The device says that a peer's Send has invalidated @key, whoever owns it. */
void rdsx_region_invalidated(struct rdsx_device *device, u32 key)
{
	struct rdsx_region *region = rdsx_region_find(&device->keys, key);

	if (!region)
		return;
	rdsx_count(remote_invalidations);
	spin_lock_bh(&region->lock);
	if (region->state == RDSX_REGION_VALID)
		region_enter(region, RDSX_REGION_INVALID);
	spin_unlock_bh(&region->lock);
	rdsx_region_put(region);
}

static void kill_keys(struct rdsx_region *region)
{
	struct rdsx_device *device = region->device;
	enum rdsx_region_state state;

	spin_lock_bh(&region->lock);
	state = region->state;
	spin_unlock_bh(&region->lock);

	/* First, since the key may be another region's as soon as its MR is gone. */
	xa_cmpxchg(&device->keys, rdsx_cookie_key(region->cookie), region, NULL, 0);
	rdsx_keys_kill(&region->keys, device, state >= RDSX_REGION_VALID,
		       state == RDSX_REGION_VALID);
}

static void end_detention(struct rdsx_detainee *detainee)
{
	struct rdsx_region *region = container_of(detainee, typeof(*region), detainee);

	rdsx_area_each_tract(&region->area, rdsx_tract_put_pages);
	rdsx_area_each_tract(&region->area, rdsx_tract_free);
	rdsx_region_put(region);
}

/* With @detain, the device may still read the pages, and nobody else must get them. */
static void region_unpin(struct rdsx_region *region, bool detain)
{
	if (detain)
		rdsx_area_each_tract(&region->area, rdsx_tract_get_pages);
	rdsx_area_unpin(&region->area);
	if (!detain) {
		rdsx_area_each_tract(&region->area, rdsx_tract_free);
		return;
	}
	region->detainee.nr_pages = region->area.nr_pages;
	region->detainee.done = end_detention;
	kref_get(&region->ref);
	rdsx_quarantine_add(&region->device->quarantine, &region->detainee);
}

static void release_locked(struct rdsx_region *region)
{
	/* All that can change under us is VALID to INVALID. */
	enum rdsx_region_state state = READ_ONCE(region->state);
	bool has_keys = region->keys.first.mr;

	if (state == RDSX_REGION_FREE)
		return;

	/* Only a removed device gets here with borrowers. It flushes them. Atomics are short. */
	spin_lock_bh(&region->lock);
	region->sealed = true;
	spin_unlock_bh(&region->lock);
	wait_var_event(&region->on_wire, !READ_ONCE(region->on_wire));

	if (has_keys)
		kill_keys(region);
	if (state >= RDSX_REGION_VALID)
		rdsx_region_sync_changes(region, 0, region->area.len, true);
	if (state >= RDSX_REGION_PINNED) {
		region_set_state(region, RDSX_REGION_UNMAPPED);
		rdsx_area_unmap(&region->area);
	}
	region_unpin(region, has_keys && region->device->quarantine.needed);
	region_set_state(region, RDSX_REGION_FREE);
	if (region->user.evict)
		rdsx_device_detach(region->device, &region->user);
}

/*
 * On return the key is dead, the mapping gone and the pages unpinned, also if
 * another caller got there first. Sleeps, but never for a peer.
 */
void rdsx_region_release(struct rdsx_region *region)
{
	mutex_lock(&region->mutex);
	release_locked(region);
	mutex_unlock(&region->mutex);
}

static void eviction_work(struct work_struct *work)
{
	struct rdsx_region *region = container_of(work, typeof(*region), eviction);

	rdsx_region_release(region);
	rdsx_region_put(region);
}

static void region_evict(struct rdsx_device_user *user)
{
	struct rdsx_region *region = container_of(user, typeof(*region), user);

	kref_get(&region->ref);
	queue_work(rdsx_control_wq, &region->eviction);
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
	int err = rdsx_area_map(&region->area, region->device);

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
	if (area->len > RDSX_SMALL_REGION || area->nr_pages > region->device->max_region_pages ||
	    region->ranges)
		marks |= RDSX_OFFSET_CHARTED;
	if (region->flags & RDSX_REGION_USE_ONCE)
		marks |= RDSX_OFFSET_USE_ONCE;
	return marks | (get_random_u32() & (RDSX_OFFSET_CHARTED - span)) | first;
}

static int region_make_keys(struct rdsx_region *region, const struct rdsx_key_order *order)
{
	int err = rdsx_keys_make(&region->keys, order, order->cookie_offset & RDSX_OFFSET_CHARTED);

	region->cookie = (u64)order->cookie_offset << 32 | region->keys.first.key;
	return err;
}

/*
 * A page fault can wait on the application, and the device must not. While the
 * mutex is dropped, only an eviction can reach the region, and leaves it FREE.
 */
static int tell_cookie(struct rdsx_region *region, u64 __user *cookie_out)
{
	int err;

	if (!cookie_out)
		return 0;
	mutex_unlock(&region->mutex);
	err = put_user(region->cookie, cookie_out);
	mutex_lock(&region->mutex);
	return region->state == RDSX_REGION_FREE ? -ENODEV : err;
}

static int region_register(struct rdsx_region *region, const struct rdsx_key_order *order)
{
	struct rdsx_device *device = region->device;
	u32 key = rdsx_cookie_key(region->cookie);
	u64 len = region->area.len;
	int err;

	/* Only now: the cookie may lie within its own region. */
	for (u64 at = 0; region->area.has_stand_ins && at < len; at += FIRST_SYNC_STEP) {
		if (rdsx_take_breath())
			return -EINTR;
		rdsx_region_sync(region, at, min_t(u64, len - at, FIRST_SYNC_STEP), false);
	}

	err = xa_err(xa_store(&device->keys, key, region, GFP_KERNEL));
	if (err)
		return err;
	if (region->flags & RDSX_REGION_EVENTS)
		xa_set_mark(&device->keys, key, RDSX_KEY_HAS_EVENTS);
	if (region->area.has_stand_ins)
		xa_set_mark(&device->keys, key, RDSX_KEY_NEEDS_SYNCS);

	err = rdsx_keys_register(&region->keys, order);
	if (err)
		return err;
	rdsx_count(registrations);
	region_set_state(region, RDSX_REGION_VALID);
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
	region->device = rdsx_device_get(device);
	INIT_WORK(&region->eviction, eviction_work);
	region->pid = get_pid(task_tgid(current));
	region->flags = spec->flags;
	mutex_init(&region->mutex);
	spin_lock_init(&region->lock);
	rdsx_area_init(&region->area, region->tracts, spec->addr, spec->len,
		       !(spec->flags & RDSX_REGION_READ_ONLY));
	INIT_LIST_HEAD(&region->owner_node);
	return region;
}

/**
 * rdsx_region_create() - open some of the caller's memory to peers
 * @device: where the key will be valid, on every QP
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
	order = (struct rdsx_key_order) {
		device, &region->area, spec->net, spec->local, choose_offset(region),
		access_rights(region),
	};

	mutex_lock(&region->mutex);
	/* Pinning can wait on the application, so the device must not wait on it. */
	err = rdsx_quarantine_await_room(&device->quarantine) ?:
	      region_pin(region, spec->addr) ?:
	      rdsx_device_attach(device, &region->user, region_evict) ?:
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
