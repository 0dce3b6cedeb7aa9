/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_REGION_H
#define RDSX_MEMORY_REGION_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "memory/keys.h"
#include "memory/ranges.h"
#include "wire/header.h"
#include "wire/note.h"

struct rdsx_port;

/* In a cookie's offset: the initiator may invalidate the key by its Send. */
#define RDSX_OFFSET_USE_ONCE	BIT(31)
/* It is to look the region's keys up, if it can. */
#define RDSX_OFFSET_CHARTED	BIT(30)

/* A larger region leaves its cookie too few random bits for a range of offsets to pass. */
#define RDSX_SMALL_REGION	SZ_2M

/* The records of its tracts are one allocation, and that has a limit. */
static inline u64 rdsx_max_region_bytes(const struct rdsx_device *device)
{
	return device->max_region_pages ? min_t(u64, 16384ULL * SZ_1G, LONG_MAX) : 0;
}

static inline u32 rdsx_cookie_key(u64 cookie)
{
	return lower_32_bits(cookie);
}

static inline u32 rdsx_cookie_offset(u64 cookie)
{
	return upper_32_bits(cookie);
}

/* A region passes through these in order. Failure may skip some. */
enum rdsx_region_state {
	RDSX_REGION_NEW,
	RDSX_REGION_PINNED,
	RDSX_REGION_MAPPED,
	RDSX_REGION_VALID,
	RDSX_REGION_INVALID,
	RDSX_REGION_UNMAPPED,
	RDSX_REGION_FREE,
};

/**
 * struct rdsx_region - user memory that peers can reach by a key
 * @ref: keeps the structure only, and may be dropped in any context
 * @rcu: lookups by key run under RCU
 * @device: where the key is valid
 * @user: attached to @device until the region is FREE
 * @eviction: releases the region when @device is removed
 * @cookie: key and remote address of the first byte
 * @flags: RDSX_REGION_* of <linux/rdsx.h>
 * @mutex: held for the whole of creation and of release
 * @lock: guards the fields down to @on_wire. Taken in softirq.
 * @state: see above
 * @sealed: it takes no more borrowers
 * @borrowers: operations that have it as their local side
 * @on_wire: their posted requests, and atomics that this host is doing; release waits
 * @area: its memory
 * @keys: and what opens that
 * @detainee: for rdsx_quarantine_add()
 * @pid: the process that registered it
 * @owner: for the layer above
 * @owner_node: likewise
 * @ranges: likewise; NULL without RDSX_REGION_EVENT_RANGES
 * @tracts: of @area
 */
struct rdsx_region {
	struct kref ref;
	struct rcu_head rcu;
	struct rdsx_device *device;
	struct rdsx_device_user user;
	struct work_struct eviction;
	u64 cookie;
	u32 flags;

	struct mutex mutex;	/* see above */
	spinlock_t lock;	/* see above */
	enum rdsx_region_state state;
	bool sealed;
	unsigned int borrowers;
	unsigned int on_wire;

	struct rdsx_area area;
	struct rdsx_keys keys;
	struct rdsx_detainee detainee;
	struct pid *pid;

	struct rdsx_port *owner;
	struct list_head owner_node;
	struct rdsx_ranges *ranges;
	struct rdsx_tract tracts[];
};

struct rdsx_region_spec {
	u64 addr;
	u64 len;
	u64 __user *cookie_out;		/* may be NULL */
	u32 flags;
	/* An address of the device. */
	struct net *net;
	const struct rdsx_address *local;
};

struct rdsx_region *rdsx_region_create(struct rdsx_device *device,
				       const struct rdsx_region_spec *spec);
void rdsx_region_release(struct rdsx_region *region);
void rdsx_region_put(struct rdsx_region *region);

struct rdsx_region *rdsx_region_find(struct xarray *by_key, u32 key);
void rdsx_region_invalidated(struct rdsx_device *device, u32 key);

/* Whether a cookie with its key and @offset means @region. A program may add to a small one's. */
static inline bool rdsx_region_owns_cookie(const struct rdsx_region *region, u32 offset)
{
	u64 len = region->area.len;

	return offset - rdsx_cookie_offset(region->cookie) <= (len <= RDSX_SMALL_REGION ? len : 0);
}

/*
 * Whether @region has the @len bytes at a peer's address @addr. If so, sets *@offset. An
 * address of 32 bits is one in the first part, which earlier releases cut to that size.
 */
static inline bool rdsx_region_place(const struct rdsx_region *region, u64 addr, u64 len,
				     u64 *offset)
{
	const struct rdsx_keys *keys = &region->keys;
	u64 size = keys->first.len;

	*offset = (u32)(addr - rdsx_cookie_offset(region->cookie));
	if (addr > U32_MAX) {
		*offset = addr - keys->base;
		size = keys->nr_windows ? region->area.len : 0;
	}
	return *offset <= size && len <= size - *offset;
}

void rdsx_region_sync(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu);
void rdsx_region_sync_changes(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu);
void rdsx_region_announce(struct rdsx_region *region,
			  const struct rdsx_access *access);

/* In a device's table of keys: the regions with RDSX_REGION_EVENTS, or a stand-in. */
#define RDSX_KEY_HAS_EVENTS	XA_MARK_1
#define RDSX_KEY_NEEDS_SYNCS	XA_MARK_2

#endif
