// SPDX-License-Identifier: GPL-2.0-only
/*
 * A region on one device. It is registered with its home, and opened on another device
 * when an operation first needs it there. A device that is removed takes only its opening
 * along: the pages stay pinned, and the cookie keeps its meaning.
 */

#include <linux/memcontrol.h>
#include <linux/rdsx.h>
#include <linux/sched/mm.h>
#include <linux/wait_bit.h>

#include "base/stats.h"
#include "base/work.h"
#include "memory/directory.h"
#include "memory/opening.h"
#include "memory/sync.h"
#include "memory/tally.h"

/* A device that is going away fails an order too, but ends its connections soon after. */
#define MOST_REFUSALS	64

/* One that is not the home. */
struct further_opening {
	struct rdsx_opening opening;
	struct rdsx_area area;
	struct rdsx_tract tracts[];
};

struct opening_order {
	struct work_struct work;
	struct rdsx_region *region;
	struct rdsx_device *device;
	struct rdsx_address rail;
};

static bool opening_is_home(const struct rdsx_opening *opening)
{
	return opening == &opening->region->home;
}

static void opening_free(struct kref *ref)
{
	struct rdsx_opening *opening = container_of(ref, typeof(*opening), ref);
	struct rdsx_region *region = opening->region;

	rdsx_area_each_tract(opening->area, rdsx_tract_free);
	kvfree(opening->keys.windows);
	if (!opening_is_home(opening)) {
		rdsx_device_put(opening->device);
		kvfree(container_of(opening, struct further_opening, opening));
	}
	rdsx_region_put(region);
}

/* The home's first reference is the region's until it is unpinned; any other's ends by closing. */
void rdsx_opening_put(struct rdsx_opening *opening)
{
	kref_put(&opening->ref, opening_free);
}

static void end_detention(struct rdsx_detainee *detainee)
{
	struct rdsx_opening *opening = container_of(detainee, typeof(*opening), detainee);

	rdsx_area_each_tract(opening->area, rdsx_tract_put_pages);
	rdsx_opening_put(opening);
}

/* The device may still read the pages, and nobody else must get them. */
static void opening_detain(struct rdsx_opening *opening)
{
	rdsx_area_each_tract(opening->area, rdsx_tract_get_pages);
	opening->detainee.nr_pages = opening->area->nr_pages;
	opening->detainee.done = end_detention;
	kref_get(&opening->ref);
	rdsx_quarantine_add(&opening->device->quarantine, &opening->detainee);
}

/* On return its keys are dead and its mapping is gone. Sleeps, but never for a peer. */
void rdsx_opening_close(struct rdsx_opening *opening)
{
	bool has_keys = opening->keys.first.mr || opening->keys.nr_windows;
	struct rdsx_region *region = opening->region;
	bool was_open, first_is_valid;

	lockdep_assert_held(&region->mutex);
	if (opening->closed)
		return;
	spin_lock_bh(&region->lock);
	was_open = opening->open;
	WRITE_ONCE(opening->open, false);
	first_is_valid = region->state == RDSX_REGION_VALID;
	spin_unlock_bh(&region->lock);
	/* A borrower's requests were flushed with their connections. Atomics are short. */
	wait_var_event(&opening->on_wire, !READ_ONCE(opening->on_wire));

	if (has_keys)
		rdsx_keys_kill(&opening->keys, opening->device, was_open, first_is_valid);
	if (was_open)
		rdsx_sync_leave(opening);
	rdsx_area_each_tract(opening->area, rdsx_tract_unmap);
	if (has_keys && opening->device->quarantine.needed)
		opening_detain(opening);
	smp_store_release(&opening->closed, true); /* after it, the CPU may do atomics */
	if (opening->user.evict)
		rdsx_device_detach(opening->device, &opening->user);
	if (!opening_is_home(opening))
		rdsx_opening_put(opening);
}

/* @opening is about to be closed. Returns whether a peer may have a chart of it. */
bool rdsx_opening_stop_showing(struct rdsx_opening *opening)
{
	bool shown;

	spin_lock_bh(&opening->region->lock);
	opening->hidden = true;
	shown = opening->shown && opening->open;
	spin_unlock_bh(&opening->region->lock);
	return shown;
}

/* Closes @opening while its region lives on. The caller keeps the structure. */
void rdsx_opening_withdraw(struct rdsx_opening *opening)
{
	struct rdsx_region *region = opening->region;

	guard(mutex)(&region->mutex);
	if (opening_is_home(opening) && !opening->closed)
		rdsx_tally_note_homeless(region);
	rdsx_opening_close(opening);
}

static void rdsx_opening_eviction_work(struct work_struct *work)
{
	struct rdsx_opening *opening = container_of(work, typeof(*opening), eviction);

	rdsx_opening_withdraw(opening);
	rdsx_opening_put(opening);
}

static void opening_evict(struct rdsx_device_user *user)
{
	struct rdsx_opening *opening = container_of(user, typeof(*opening), user);

	kref_get(&opening->ref);
	queue_work(rdsx_control_wq, &opening->eviction);
}

/* @opening is zeroed. */
void rdsx_opening_init(struct rdsx_opening *opening, struct rdsx_region *region,
		       struct rdsx_device *device, struct rdsx_area *area)
{
	kref_init(&opening->ref);
	kref_get(&region->ref);
	opening->region = region;
	opening->device = rdsx_device_get(device);
	opening->area = area;
	INIT_WORK(&opening->eviction, rdsx_opening_eviction_work);
}

int rdsx_opening_map(struct rdsx_opening *opening)
{
	return rdsx_device_attach(opening->device, &opening->user, opening_evict) ?:
	       rdsx_area_map(opening->area, opening->device);
}

/*
 * The atomics of two adapters, or of one and the CPU, are not atomic against each other.
 * So only the home may do any, and only if this host can do its own through it too.
 */
static int access_rights(const struct rdsx_opening *opening)
{
	int write = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	u32 flags = opening->region->flags;

	if (flags & RDSX_REGION_READ_ONLY)
		return IB_ACCESS_REMOTE_READ;
	if (flags & RDSX_REGION_WRITE_ONLY)
		return write;
	return write | IB_ACCESS_REMOTE_READ |
	       (opening_is_home(opening) && opening->device->atomics ? IB_ACCESS_REMOTE_ATOMIC : 0);
}

/* @rail is an address of its device. */
struct rdsx_key_order rdsx_opening_order(struct rdsx_opening *opening,
					 const struct rdsx_address *rail)
{
	const struct rdsx_region *region = opening->region;

	return (struct rdsx_key_order) {
		opening->device, opening->area, region->net, rail,
		rdsx_cookie_offset(region->cookie), region->base, access_rights(opening),
	};
}

static int region_add_opening(struct rdsx_region *region, struct rdsx_device *device,
			      const struct rdsx_address *rail)
{
	struct further_opening *further;
	struct rdsx_opening *opening;
	struct rdsx_key_order order;
	int err;

	further = kvzalloc(struct_size(further, tracts, region->area.nr_tracts),
			   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!further)
		return -ENOMEM;
	opening = &further->opening;
	rdsx_opening_init(opening, region, device, &further->area);
	order = rdsx_opening_order(opening, rail);

	err = rdsx_area_share(&further->area, further->tracts, &region->area) ?:
	      rdsx_opening_map(opening) ?:
	      rdsx_keys_make_windows(&opening->keys, &order) ?:
	      rdsx_sync_fill(opening) ?:
	      rdsx_keys_register(&opening->keys, &order);
	if (err) {
		rdsx_opening_close(opening);
		return err;
	}
	rdsx_sync_join(opening);
	rdsx_count(regions_followed);
	return 0;
}

/**
 * rdsx_region_open() - give a region keys on a device, unless it has some
 * @region: whose process pays for the memory
 * @device: that device
 * @rail: one of its addresses, in the region's namespace
 *
 * Return: 0; -EACCES if the region is being released; or another error.
 */
int rdsx_region_open(struct rdsx_region *region, struct rdsx_device *device,
		     const struct rdsx_address *rail)
{
	struct mem_cgroup *memcg, *old;
	int err;

	guard(mutex)(&region->mutex);
	if (READ_ONCE(region->state) != RDSX_REGION_VALID)
		return -EACCES;
	if (rdsx_opening_on(region, device))
		return 0;
	if (!device->max_region_pages)
		return -EOPNOTSUPP;

	memcg = get_mem_cgroup_from_mm(region->area.mm);
	old = rdsx_set_task_memcg(memcg);
	err = region_add_opening(region, device, rail);
	rdsx_set_task_memcg(old);
	mem_cgroup_put(memcg);
	return err;
}

static void rdsx_opening_order_work(struct work_struct *work)
{
	struct opening_order *order = container_of(work, typeof(*order), work);
	struct rdsx_region *region = order->region;
	int err = rdsx_region_open(region, order->device, &order->rail);

	spin_lock_bh(&region->lock);
	region->ordered = false;
	region->refusals = err ? region->refusals + 1 : 0;
	spin_unlock_bh(&region->lock);
	rdsx_device_put(order->device);
	rdsx_region_put(region);
	kfree(order);
}

/*
 * Has a work item open @region, for the owner of a lane: closing can wait for that lane.
 * Returns -ENOMEM if it is worth looking again after a while, and otherwise -ENODEV.
 */
int rdsx_region_order_opening(struct rdsx_region *region, const struct rdsx_approach *approach)
{
	struct opening_order *order = kmalloc(sizeof(*order), GFP_KERNEL);
	bool hopeless, placed;

	spin_lock_bh(&region->lock);
	hopeless = region->refusals >= MOST_REFUSALS;
	if (hopeless)
		region->refusals = 0;
	placed = order && !hopeless && !region->ordered;
	region->ordered |= placed;
	spin_unlock_bh(&region->lock);
	if (!placed) {
		kfree(order);
		return hopeless ? -ENODEV : -ENOMEM;
	}

	kref_get(&region->ref);
	order->region = region;
	order->device = rdsx_device_get(approach->device);
	order->rail = approach->rail;
	INIT_WORK(&order->work, rdsx_opening_order_work);
	queue_work(rdsx_region_wq, &order->work);
	return -ENOMEM;
}
