// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds a region by its cookie, on whichever device that arrives. Devices choose their
 * keys apart, so a region has to ask for another key if its first is taken.
 *
 * A peer may use a brief chart after its region is gone. The key of that region rests
 * until then, or the peer could take the old chart for that of a new, equal cookie.
 */

#include <linux/hash.h>

#include "memory/directory.h"
#include "wire/call.h"

#define REST_TIME	(2 * RDSX_BRIEF_CHART_MS * HZ / MSEC_PER_SEC)
#define REST_HASH_BITS	13

DEFINE_XARRAY(rdsx_directory);
/* By the hash of a key, the jiffies at which its rest began; or 0. */
static u32 resting_since[BIT(REST_HASH_BITS)];

static u32 *rest_of(const struct rdsx_region *region)
{
	return &resting_since[hash_32(rdsx_cookie_key(region->cookie), REST_HASH_BITS)];
}

/* Returns 0; -EBUSY if its key is taken or resting; or -ENOMEM. */
int rdsx_directory_add(struct rdsx_region *region, bool may_be_resting)
{
	u32 since = READ_ONCE(*rest_of(region));

	if (unlikely(since) && (u32)jiffies - since < REST_TIME && !may_be_resting)
		return -EBUSY;
	return xa_insert(&rdsx_directory, rdsx_cookie_key(region->cookie), region, GFP_KERNEL);
}

/* @region is sealed. It need not have been added. */
void rdsx_directory_remove(struct rdsx_region *region)
{
	if (region->charts_kept)
		WRITE_ONCE(*rest_of(region), (u32)jiffies ?: U32_MAX);
	xa_cmpxchg(&rdsx_directory, rdsx_cookie_key(region->cookie), region, NULL, 0);
}

static void region_free(struct kref *ref)
{
	struct rdsx_region *region = container_of(ref, typeof(*region), ref);

	put_pid(region->pid);
	kfree(region->ranges);
	rdsx_device_put(region->home.device);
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
