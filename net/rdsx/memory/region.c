// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a region: pin, map, register; invalidate, unmap, unpin.
 *
 * Mapping. A bounce buffer does not keep the offset within a page, and part of
 * a scatter list cannot be synced. So each page is mapped whole and by itself,
 * while the key and every sync cover only the region's bytes. Mapping and
 * unmapping must not sync: that would overwrite the region's neighbours.
 *
 * Syncs. A missing one leaves stale bytes, but with bounce buffers a needless
 * one is no better: it undoes the application's own stores. A message says
 * which bytes its operation touched, and from then on they are the CPU's.
 * Release syncs all the others, since a silent Write may have hit any of them.
 */

#include <linux/rdsx.h>
#include <linux/scatterlist.h>
#include <linux/uaccess.h>
#include <linux/wait_bit.h>
#include <trace/events/rdsx.h>

#include "base/compat.h"
#include "base/stats.h"
#include "base/work.h"
#include "memory/pin.h"
#include "memory/region.h"

static bool is_writable(const struct rdsx_region *region)
{
	return !(region->flags & RDSX_REGION_READ_ONLY);
}

static enum dma_data_direction direction(const struct rdsx_region *region)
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

static void enter(struct rdsx_region *region, enum rdsx_region_state state)
{
	lockdep_assert_held(&region->lock);
	region->state = state;
	trace_rdsx_region_state(region);
}

static void set_state(struct rdsx_region *region, enum rdsx_region_state state)
{
	lockdep_assert_held(&region->mutex);
	spin_lock_bh(&region->lock);
	enter(region, state);
	spin_unlock_bh(&region->lock);
}

static bool is_mapped(const struct rdsx_region *region)
{
	return region->state >= RDSX_REGION_MAPPED &&
	       region->state <= RDSX_REGION_INVALID;
}

static void sync_bytes(struct rdsx_region *region, u32 offset, u32 len,
		       bool for_cpu)
{
	u32 at = offset_in_page(rdsx_cookie_offset(region->cookie)) + offset;
	struct ib_device *ib = region->device->ib;
	u32 part;

	lockdep_assert_held(&region->lock);
	if (!len || !is_mapped(region) || (for_cpu && !is_writable(region)))
		return;
	if (for_cpu)
		rdsx_count(syncs_for_cpu);
	else
		rdsx_count(syncs_for_device);

	for (; len; at += part, len -= part) {
		u64 addr = region->dma[at >> PAGE_SHIFT] + offset_in_page(at);

		part = min_t(u32, len, PAGE_SIZE - offset_in_page(at));
		if (for_cpu)
			ib_dma_sync_single_for_cpu(ib, addr, part,
						   direction(region));
		else
			ib_dma_sync_single_for_device(ib, addr, part,
						      direction(region));
	}
}

/* If that splits the one range we keep, the longer piece stays. */
static void forget_cpu_owns(struct rdsx_region *region, u32 start, u32 end)
{
	start = clamp(start, region->cpu_start, region->cpu_end);
	end = clamp(end, region->cpu_start, region->cpu_end);
	if (start == end)
		return;
	if (start - region->cpu_start > region->cpu_end - end)
		region->cpu_end = start;
	else
		region->cpu_start = end;
}

/**
 * rdsx_region_sync() - hand bytes to the CPU or to the device
 * @region: the region
 * @offset: from its first byte
 * @len: in bytes
 * @for_cpu: which way
 *
 * Return: 0, -EINVAL if the range is not within the region, or -ENODEV if the
 * region has died.
 */
int rdsx_region_sync(struct rdsx_region *region, u64 offset, u64 len,
		     bool for_cpu)
{
	int err;

	if (offset > region->len || len > region->len - offset)
		return -EINVAL;

	spin_lock_bh(&region->lock);
	err = is_mapped(region) ? 0 : -ENODEV;
	sync_bytes(region, offset, len, for_cpu);
	/* Messages are not all that this application expects there. */
	forget_cpu_owns(region, offset, offset + len);
	spin_unlock_bh(&region->lock);
	return err;
}

/* For an operation of our own, which leaves the bytes the application's. */
void rdsx_region_lend(struct rdsx_region *region, u32 offset, u32 len)
{
	spin_lock_bh(&region->lock);
	sync_bytes(region, offset, len, false);
	spin_unlock_bh(&region->lock);
}

/* We keep one range: the newest, joined with the last one if they touch. */
static void note_cpu_owns(struct rdsx_region *region, u32 start, u32 end)
{
	if (start <= region->cpu_end && end >= region->cpu_start) {
		start = min(start, region->cpu_start);
		end = max(end, region->cpu_end);
	}
	region->cpu_start = start;
	region->cpu_end = end;
}

/* A message is about to tell the application of @access. Does not sleep. */
void rdsx_region_announce(struct rdsx_region *region,
			  const struct rdsx_access *access)
{
	u32 offset = access->addr - rdsx_cookie_offset(region->cookie);
	enum rdsx_access_kind kind = access->kind;
	u32 len = access->len;

	if (kind == RDSX_ACCESS_UNKNOWN || offset > region->len ||
	    len > region->len - offset) {
		offset = 0;
		len = region->len;
	}

	spin_lock_bh(&region->lock);
	if (kind != RDSX_ACCESS_READ)
		sync_bytes(region, offset, len, true);
	if (region->flags & RDSX_REGION_USE_ONCE && kind != RDSX_ACCESS_ATOMIC)
		note_cpu_owns(region, 0, region->len);
	else
		note_cpu_owns(region, offset, offset + len);
	spin_unlock_bh(&region->lock);
}

static void region_free(struct kref *ref)
{
	struct rdsx_region *region = container_of(ref, typeof(*region), ref);

	put_pid(region->pid);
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
		enter(region, RDSX_REGION_INVALID);
	spin_unlock_bh(&region->lock);
	rdsx_region_put(region);
}

static void kill_key(struct rdsx_region *region)
{
	struct rdsx_device *device = region->device;
	enum rdsx_region_state state;
	bool operation_over;

	spin_lock_bh(&region->lock);
	state = region->state;
	operation_over = region->flags & RDSX_REGION_USE_ONCE &&
			 region->cpu_end - region->cpu_start == region->len;
	spin_unlock_bh(&region->lock);

	/* First, since the key may be another region's as soon as its MR is gone. */
	xa_cmpxchg(&device->keys, rdsx_cookie_key(region->cookie), region, NULL, 0);
	/* An MR whose registration failed is in no known state. */
	if (state < RDSX_REGION_VALID)
		rdsx_mr_destroy(region->mr);
	else
		rdsx_device_retire_mr(device, region->mr, state == RDSX_REGION_VALID,
				      operation_over);
	region->mr = NULL;
}

static void unmap_pages(struct rdsx_region *region, unsigned int count)
{
	struct ib_device *ib = region->device->ib;

	/* The ib_dma_*_page() helpers take no attributes. */
	while (count-- && !ib_uses_virt_dma(ib))
		dma_unmap_page_attrs(ib->dma_device, region->dma[count],
				     PAGE_SIZE, direction(region),
				     DMA_ATTR_SKIP_CPU_SYNC);
}

static void unmap(struct rdsx_region *region, bool was_reachable)
{
	spin_lock_bh(&region->lock);
	if (was_reachable) {
		sync_bytes(region, 0, region->cpu_start, true);
		sync_bytes(region, region->cpu_end,
			   region->len - region->cpu_end, true);
	}
	enter(region, RDSX_REGION_UNMAPPED);
	spin_unlock_bh(&region->lock);

	unmap_pages(region, region->nr_pages);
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
		unmap(region, state >= RDSX_REGION_VALID);
	if (state >= RDSX_REGION_PINNED)
		unpin_user_pages_dirty_lock(region->pages, region->nr_pages,
					    is_writable(region));
	if (region->mm)
		rdsx_memlock_uncharge(region->mm, region->nr_pages);
	set_state(region, RDSX_REGION_FREE);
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

static void evict(struct rdsx_device_user *user)
{
	struct rdsx_region *region = container_of(user, typeof(*region), user);

	kref_get(&region->ref);
	queue_work(rdsx_control_wq, &region->eviction);
}

static int pin(struct rdsx_region *region, u64 addr)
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
		set_state(region, RDSX_REGION_PINNED);
	return err;
}

static int map(struct rdsx_region *region)
{
	struct ib_device *ib = region->device->ib;
	unsigned int i;

	for (i = 0; i < region->nr_pages; i++) {
		struct page *page = region->pages[i];

		region->dma[i] = ib_uses_virt_dma(ib) ?
			ib_dma_map_page(ib, page, 0, PAGE_SIZE, direction(region)) :
			dma_map_page_attrs(ib->dma_device, page, 0, PAGE_SIZE,
					   direction(region),
					   DMA_ATTR_SKIP_CPU_SYNC);
		if (ib_dma_mapping_error(ib, region->dma[i])) {
			unmap_pages(region, i);
			return -EBUSY;
		}
	}
	set_state(region, RDSX_REGION_MAPPED);
	return 0;
}

/* Gives the region an MR that covers its bytes and no others, and a cookie. */
static int describe(struct rdsx_region *region, u32 offset)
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

	if (region->flags & RDSX_REGION_USE_ONCE)
		offset |= RDSX_OFFSET_USE_ONCE;
	rdsx_mr_set_iova(mr, region->device->quirks, offset);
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

static int validate(struct rdsx_region *region,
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

	err = rdsx_registrar_register(&device->registrar, spec->net, spec->local,
				      region->mr->ib, access_rights(region));
	if (err)
		return err;
	rdsx_count(registrations);
	set_state(region, RDSX_REGION_VALID);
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
	err = pin(region, spec->addr) ?:
	      rdsx_device_attach(device, &region->user, evict) ?:
	      map(region) ?:
	      describe(region, offset_in_page(spec->addr)) ?:
	      tell_cookie(region, spec->cookie_out) ?:
	      validate(region, spec);
	if (err)
		release_locked(region);
	mutex_unlock(&region->mutex);

	if (err) {
		rdsx_region_put(region);
		return ERR_PTR(err);
	}
	return region;
}
