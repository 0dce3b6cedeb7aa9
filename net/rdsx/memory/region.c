// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a region: pin, map, register; invalidate, unmap, unpin.
 *
 * Pages are mapped whole, because a bounce buffer does not keep the offset within
 * a page. The key covers only the region's bytes. A device that needs syncs never
 * gets the program's pages, but stand-ins; any other has nothing to sync.
 */

#include <linux/random.h>
#include <linux/rdsx.h>
#include <linux/scatterlist.h>
#include <linux/uaccess.h>
#include <linux/wait_bit.h>
#include <trace/events/rdsx.h>

#include "base/compat.h"
#include "base/stats.h"
#include "base/work.h"
#include "memory/page_map.h"
#include "memory/pin.h"
#include "memory/region.h"

static bool is_writable(const struct rdsx_region *region)
{
	return !(region->flags & RDSX_REGION_READ_ONLY);
}

static enum dma_data_direction region_direction(const struct rdsx_region *region)
{
	return is_writable(region) ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
}

static int access_rights(const struct rdsx_region *region)
{
	int write = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;

	if (region->flags & RDSX_REGION_READ_ONLY)
		return IB_ACCESS_REMOTE_READ;
	if (region->flags & RDSX_REGION_WRITE_ONLY)
		return write;
	return write | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC;
}

static void region_enter(struct rdsx_region *region, enum rdsx_region_state state)
{
	lockdep_assert_held(&region->lock);
	WRITE_ONCE(region->state, state);
	trace_rdsx_region_state(region);
}

static void region_set_state(struct rdsx_region *region, enum rdsx_region_state state)
{
	lockdep_assert_held(&region->mutex);
	spin_lock_bh(&region->lock);
	region_enter(region, state);
	spin_unlock_bh(&region->lock);
}

static void sync_bytes(struct rdsx_region *region, u32 offset, u32 len, unsigned int flags)
{
	u32 first = offset_in_page(rdsx_cookie_offset(region->cookie));

	if (region->stand_in)
		rdsx_stand_in_sync(region->stand_in, first + offset, len, flags);
}

/* For a range that one side is known to have written. These three may sleep. */
void rdsx_region_sync(struct rdsx_region *region, u32 offset, u32 len, bool for_cpu)
{
	sync_bytes(region, offset, len, for_cpu ? RDSX_FOR_CPU : 0);
}

/* For whatever it may have written. This undoes nothing of the other side's. */
void rdsx_region_sync_changes(struct rdsx_region *region, bool for_cpu)
{
	sync_bytes(region, 0, region->len, RDSX_CHANGES | (for_cpu ? RDSX_FOR_CPU : 0));
}

/* A message is about to tell the application of @access, and of silent Writes before it. */
void rdsx_region_announce(struct rdsx_region *region,
			  const struct rdsx_access *access)
{
	u32 offset = access->addr - rdsx_cookie_offset(region->cookie);
	bool has_range = access->kind != RDSX_ACCESS_UNKNOWN && offset <= region->len &&
			 access->len <= region->len - offset;

	if (has_range && access->kind != RDSX_ACCESS_READ)
		rdsx_region_sync(region, offset, access->len, true);
	if (!has_range || access->kind == RDSX_ACCESS_AFTER_SILENT)
		rdsx_region_sync_changes(region, true);
}

static void region_free(struct kref *ref)
{
	struct rdsx_region *region = container_of(ref, typeof(*region), ref);

	put_pid(region->pid);
	kvfree(region->stand_in);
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

/* Under RCU. */
static const struct rdsx_region *live_region(struct rdsx_device *device, u32 key)
{
	const struct rdsx_region *region = xa_load(&device->keys, key);

	return region && READ_ONCE(region->state) == RDSX_REGION_VALID ? region : NULL;
}

bool rdsx_region_is_alive(struct rdsx_device *device, u32 key)
{
	guard(rcu)();
	return live_region(device, key);
}

/* Whether the device would let a peer do what @check describes. Does not sleep. */
bool rdsx_region_allows(struct rdsx_device *device, const struct rdsx_note *check)
{
	int wanted = (check->flags & RDSX_CHECK_READS ? IB_ACCESS_REMOTE_READ : 0) |
		     (check->flags & RDSX_CHECK_WRITES ? IB_ACCESS_REMOTE_WRITE : 0);
	const struct rdsx_region *region;
	u64 offset;

	guard(rcu)();
	region = live_region(device, check->key);
	if (!region || wanted & ~access_rights(region))
		return false;
	offset = check->addr - rdsx_cookie_offset(region->cookie);
	return offset <= region->len && check->len <= region->len - offset;
}

static void kill_key(struct rdsx_region *region)
{
	struct rdsx_device *device = region->device;
	enum rdsx_region_state state;

	spin_lock_bh(&region->lock);
	state = region->state;
	spin_unlock_bh(&region->lock);

	/* First, since the key may be another region's as soon as its MR is gone. */
	xa_cmpxchg(&device->keys, rdsx_cookie_key(region->cookie), region, NULL, 0);
	/* An MR whose registration failed is in no known state. */
	if (state < RDSX_REGION_VALID)
		rdsx_mr_destroy(region->mr);
	else
		rdsx_device_retire_mr(device, region->mr, state == RDSX_REGION_VALID);
	region->mr = NULL;
}

static void region_unmap(struct rdsx_region *region, bool was_reachable)
{
	if (was_reachable)
		rdsx_region_sync_changes(region, true);
	if (region->stand_in)
		rdsx_stand_in_stop(region->stand_in);
	region_set_state(region, RDSX_REGION_UNMAPPED);
	rdsx_page_map_destroy(&region->map);
}

static void end_detention(struct rdsx_detainee *detainee)
{
	rdsx_region_put(container_of(detainee, struct rdsx_region, detainee));
}

static void detain_pages(struct rdsx_region *region)
{
	region->detainee = (struct rdsx_detainee) {
		.pages = region->pages, .nr_pages = region->nr_pages, .done = end_detention,
	};
	kref_get(&region->ref);
	rdsx_quarantine_add(&region->device->quarantine, &region->detainee);
}

static void release_locked(struct rdsx_region *region)
{
	/* All that can change under us is VALID to INVALID. */
	enum rdsx_region_state state = READ_ONCE(region->state);

	if (state == RDSX_REGION_FREE)
		return;

	/* Only a removed device gets here with borrowers, and it is flushing them. */
	spin_lock_bh(&region->lock);
	region->sealed = true;
	spin_unlock_bh(&region->lock);
	wait_var_event(&region->on_wire, !READ_ONCE(region->on_wire));

	if (region->mr)
		kill_key(region);
	if (state >= RDSX_REGION_MAPPED)
		region_unmap(region, state >= RDSX_REGION_VALID);
	if (region->stand_in)
		rdsx_stand_in_free_pages(region->stand_in);
	if (state >= RDSX_REGION_VALID)
		detain_pages(region);
	if (state >= RDSX_REGION_PINNED)
		unpin_user_pages_dirty_lock(region->pages, region->nr_pages,
					    is_writable(region));
	if (region->mm)
		rdsx_memlock_uncharge(region->mm, region->nr_pages);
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
	struct mm_struct *mm = rdsx_memlock_charge(region->nr_pages);
	int err;

	if (IS_ERR(mm))
		return PTR_ERR(mm);
	region->mm = mm;

	err = rdsx_pin(addr, region->nr_pages,
		       FOLL_LONGTERM |
		       (is_writable(region) ? FOLL_WRITE : RDSX_FOLL_READ_ONLY),
		       region->pages);
	if (!err)
		region_set_state(region, RDSX_REGION_PINNED);
	return err;
}

static int region_map(struct rdsx_region *region)
{
	struct rdsx_page_map *map = &region->map;
	int err;

	*map = (struct rdsx_page_map) {
		.device = region->device, .direction = region_direction(region), .dma = region->dma,
	};
	err = rdsx_page_map_coherent(map, region->pages, region->nr_pages);
	if (err == -EAGAIN) {
		region->stand_in = rdsx_stand_in_create(region->pages, region->nr_pages);
		if (!region->stand_in)
			return -ENOMEM;
		err = rdsx_page_map_for_syncs(map, region->stand_in->pages, region->nr_pages);
	}
	if (err)
		return err;
	if (region->stand_in)
		rdsx_stand_in_start(region->stand_in, region->device->ib->dma_device,
				    region->dma, region_direction(region));
	region_set_state(region, RDSX_REGION_MAPPED);
	return 0;
}

/*
 * A key comes round again, so a stale cookie has to fail by its offset. All bits
 * of that are random which the region, with the address of its end, leaves free.
 */
static u32 choose_offset(const struct rdsx_region *region, u32 first)
{
	u32 span = max_t(u32, roundup_pow_of_two(first + region->len + 1), PAGE_SIZE);
	u32 offset = (get_random_u32() & ~RDSX_OFFSET_USE_ONCE & ~(span - 1)) | first;

	return region->flags & RDSX_REGION_USE_ONCE ? offset | RDSX_OFFSET_USE_ONCE : offset;
}

/* Gives the region an MR that covers its bytes and no others, and a cookie. */
static int region_make_mr(struct rdsx_region *region, u32 offset)
{
	unsigned int i, count = region->nr_pages;
	u32 page_size = region->device->mr_page_size;
	u32 skip = offset, left = region->len;
	struct scatterlist *sg;
	struct rdsx_mr *mr;
	int mapped;

	mr = rdsx_mr_get(&region->device->mrs, count * (PAGE_SIZE / page_size),
			 access_rights(region) & IB_ACCESS_REMOTE_ATOMIC);
	if (IS_ERR(mr))
		return -ENOMEM;
	region->mr = mr;

	sg = kvmalloc_array(count, sizeof(*sg), GFP_KERNEL);
	if (!sg)
		return -ENOMEM;
	sg_init_table(sg, count);
	for (i = 0; i < count; i++, skip = 0) {
		sg_dma_address(&sg[i]) = region->dma[i] + skip;
		sg_dma_len(&sg[i]) = min_t(u32, left, PAGE_SIZE - skip);
		left -= sg_dma_len(&sg[i]);
	}
	mapped = ib_map_mr_sg(mr->ib, sg, count, NULL, page_size);
	kvfree(sg);
	if (mapped != count)
		return -EBUSY;

	offset = choose_offset(region, offset);
	rdsx_mr_set_iova(&region->device->mrs, mr, offset);
	region->cookie = (u64)offset << 32 | mr->ib->rkey;
	return 0;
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

static int region_register(struct rdsx_region *region,
			   const struct rdsx_region_spec *spec)
{
	struct rdsx_device *device = region->device;
	u32 key = rdsx_cookie_key(region->cookie);
	int err;

	/* Only now: the cookie may lie within its own region. */
	rdsx_region_sync(region, 0, region->len, false);

	err = xa_err(xa_store(&device->keys, key, region, GFP_KERNEL));
	if (err)
		return err;
	if (region->flags & RDSX_REGION_EVENTS)
		xa_set_mark(&device->keys, key, RDSX_KEY_HAS_EVENTS);
	if (region->stand_in)
		xa_set_mark(&device->keys, key, RDSX_KEY_NEEDS_SYNCS);

	err = rdsx_registrar_register(&device->registrar, spec->net, spec->local,
				      region->mr->ib, access_rights(region));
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
	unsigned long count;

	if (!spec->len || spec->len > U32_MAX ||
	    spec->addr + spec->len < spec->addr)
		return ERR_PTR(-EINVAL);
	count = rdsx_pages_spanned(spec->addr, spec->len);
	if (count > device->max_region_pages)
		return ERR_PTR(-EMSGSIZE);

	region = kvzalloc(struct_size(region, dma, count) +
			  count * sizeof(*region->pages), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(-ENOMEM);
	kref_init(&region->ref);
	region->device = rdsx_device_get(device);
	INIT_WORK(&region->eviction, eviction_work);
	region->pid = get_pid(task_tgid(current));
	region->len = spec->len;
	region->flags = spec->flags;
	mutex_init(&region->mutex);
	spin_lock_init(&region->lock);
	region->nr_pages = count;
	region->pages = (struct page **)(region->dma + count);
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
	int err;

	if (IS_ERR(region))
		return region;

	mutex_lock(&region->mutex);
	/* Pinning can wait on the application, so the device must not wait on it. */
	err = rdsx_quarantine_await_room(&device->quarantine) ?:
	      region_pin(region, spec->addr) ?:
	      rdsx_device_attach(device, &region->user, region_evict) ?:
	      region_map(region) ?:
	      region_make_mr(region, offset_in_page(spec->addr)) ?:
	      tell_cookie(region, spec->cookie_out) ?:
	      region_register(region, spec);
	if (err)
		release_locked(region);
	mutex_unlock(&region->mutex);

	if (err) {
		rdsx_region_put(region);
		return ERR_PTR(err);
	}
	return region;
}
