/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_REGION_H
#define RDSX_MEMORY_REGION_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "memory/page_map.h"
#include "memory/stand_in.h"
#include "verbs/device.h"
#include "wire/header.h"
#include "wire/note.h"

struct rdsx_port;

/* In a cookie's offset: the initiator may invalidate the key by its Send. */
#define RDSX_OFFSET_USE_ONCE	BIT(31)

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
 * @len: in bytes
 * @flags: RDSX_REGION_* of <linux/rdsx.h>
 * @mutex: held for the whole of creation and of release
 * @lock: guards the fields down to @on_wire. Taken in softirq.
 * @state: see above
 * @sealed: it takes no more borrowers
 * @borrowers: operations that have it as their local side
 * @on_wire: those of them whose request is posted; release waits for these
 * @mr: while MAPPED, VALID or INVALID
 * @map: likewise
 * @stand_in: what the device gets in place of @pages, if it needs syncs; or NULL
 * @detainee: for rdsx_quarantine_add()
 * @mm: charged for the pages
 * @pid: the process that registered it
 * @nr_pages: size of the two arrays
 * @pages: the pinned pages
 * @owner: for the layer above
 * @owner_node: likewise
 * @dma: the address of each whole page
 */
struct rdsx_region {
	struct kref ref;
	struct rcu_head rcu;
	struct rdsx_device *device;
	struct rdsx_device_user user;
	struct work_struct eviction;
	u64 cookie;
	u32 len;
	u32 flags;

	struct mutex mutex;	/* see above */
	spinlock_t lock;	/* see above */
	enum rdsx_region_state state;
	bool sealed;
	unsigned int borrowers;
	unsigned int on_wire;

	struct rdsx_mr *mr;
	struct rdsx_page_map map;
	struct rdsx_stand_in *stand_in;
	struct rdsx_detainee detainee;
	struct mm_struct *mm;
	struct pid *pid;
	unsigned int nr_pages;
	struct page **pages;

	struct rdsx_port *owner;
	struct list_head owner_node;
	u64 dma[];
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
bool rdsx_region_is_alive(struct rdsx_device *device, u32 key);
bool rdsx_region_allows(struct rdsx_device *device, const struct rdsx_note *check);

/* Whether @addr, a cookie's offset or a remote address, belongs to @region. */
static inline bool rdsx_region_has(const struct rdsx_region *region, u32 addr)
{
	return addr - rdsx_cookie_offset(region->cookie) <= region->len;
}

void rdsx_region_sync(struct rdsx_region *region, u32 offset, u32 len, bool for_cpu);
void rdsx_region_sync_changes(struct rdsx_region *region, bool for_cpu);
void rdsx_region_announce(struct rdsx_region *region,
			  const struct rdsx_access *access);

/* In a device's table of keys: the regions with RDSX_REGION_EVENTS, or a stand-in. */
#define RDSX_KEY_HAS_EVENTS	XA_MARK_1
#define RDSX_KEY_NEEDS_SYNCS	XA_MARK_2

#endif
