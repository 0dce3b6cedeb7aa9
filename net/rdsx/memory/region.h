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
struct rdsx_tally;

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
 * struct rdsx_opening - a region on one device: its mapping there, and its keys
 * @ref: keeps the structure, the lists of @area and @region. Dropping it may sleep.
 * @node: among the region's, from when its keys are valid until it is unmapped
 * @region: that it opens
 * @device: where
 * @user: attached to @device until it is @closed
 * @eviction: closes it when @device is removed
 * @open: its keys may be used. This and the next four are under the region's lock.
 * @relayed: see memory/sync.c
 * @shown: a lookup has given its keys to a peer
 * @hidden: and none may any more
 * @on_wire: requests of this host that use its keys; closing waits for them
 * @closed: its keys are dead, for good. Set with release ordering.
 * @area: the region's own at its home, and elsewhere a second view of that
 * @keys: see there
 * @detainee: for rdsx_quarantine_add()
 */
struct rdsx_opening {
	struct kref ref;
	struct list_head node;
	struct rdsx_region *region;
	struct rdsx_device *device;
	struct rdsx_device_user user;
	struct work_struct eviction;
	bool open;
	bool relayed;
	bool shown;
	bool hidden;
	unsigned int on_wire;
	bool closed;
	struct rdsx_area *area;
	struct rdsx_keys keys;
	struct rdsx_detainee detainee;
};

/**
 * struct rdsx_region - user memory that peers can reach by a cookie
 * @ref: keeps the structure only, and may be dropped in any context
 * @rcu: lookups by key run under RCU
 * @cookie: key and remote address of the first byte, at its home
 * @base: that byte's address in windows; above 4 GiB if it is charted
 * @flags: RDSX_REGION_* of <linux/rdsx.h>
 * @net: of its socket, which keeps that alive until the region is FREE
 * @addr: of that socket
 * @rail: the address by which its home was found
 * @rail_epoch: an rdsx_address_epoch at which that still held. Only a hint.
 * @tally: counts it until it is FREE
 * @made_at: in jiffies
 * @mutex: held for the whole of creation and of release, and to open or close it anywhere
 * @sync_mutex: held while a stand-in is used. Guards @primary.
 * @lock: guards the fields down to @refusals. Taken in softirq.
 * @state: see above
 * @sealed: it takes no more borrowers
 * @charts_kept: a peer may have a brief chart of it
 * @ordered: a work item is about to open it for a borrower
 * @borrowers: operations that have it as their local side
 * @cpu_atomics: that this host is doing; release waits for them
 * @refusals: orders that have failed in a row
 * @openings: changed under both mutexes and the lock
 * @primary: see memory/sync.c
 * @needs_syncs: some opening has had stand-ins
 * @relays: some opening is relayed
 * @area: its memory
 * @home: on the device that it was registered with
 * @pid: the process that registered it
 * @owner: for the layer above
 * @owner_node: likewise
 * @ranges: likewise; NULL without RDSX_REGION_EVENT_RANGES
 * @tracts: of @area
 */
struct rdsx_region {
	struct kref ref;
	struct rcu_head rcu;
	u64 cookie;
	u64 base;
	u32 flags;
	struct net *net;
	struct rdsx_address addr;
	struct rdsx_address rail;
	int rail_epoch;
	struct rdsx_tally *tally;
	unsigned long made_at;

	struct mutex mutex;		/* see above */
	struct mutex sync_mutex;	/* see above */
	spinlock_t lock;		/* see above */
	enum rdsx_region_state state;
	bool sealed;
	bool charts_kept;
	bool ordered;
	unsigned int borrowers;
	unsigned int cpu_atomics;
	unsigned int refusals;

	struct list_head openings;
	struct rdsx_opening *primary;
	bool needs_syncs;
	bool relays;
	struct rdsx_area area;
	struct rdsx_opening home;
	struct pid *pid;

	struct rdsx_port *owner;
	struct list_head owner_node;
	struct rdsx_ranges *ranges;
	struct rdsx_tract tracts[];
};

/**
 * struct rdsx_approach - how a connection comes to this host's regions
 * @device: that it is on
 * @net: its namespace
 * @local: its association's address
 * @rail: its own, which @device serves
 * @own_device: the one that serves @local, or NULL. It is only compared.
 */
struct rdsx_approach {
	struct rdsx_device *device;
	struct net *net;
	const struct rdsx_address *local;
	struct rdsx_address rail;
	const struct rdsx_device *own_device;
};

static inline bool rdsx_region_is_charted(const struct rdsx_region *region)
{
	return region->base > U32_MAX;
}

/* A cookie follows its address. It also works wherever its own key would without rails. */
static inline bool rdsx_region_is_within(const struct rdsx_region *region,
					 const struct rdsx_approach *approach)
{
	const struct rdsx_opening *home = &region->home;

	if (home->device == approach->device && READ_ONCE(home->open))
		return true;
	return net_eq(region->net, approach->net) &&
	       (rdsx_addr_equal(&region->addr, approach->local) ||
		home->device == READ_ONCE(approach->own_device));
}

/* Under its lock. NULL unless its keys on @device may be used. */
static inline struct rdsx_opening *rdsx_opening_on(struct rdsx_region *region,
						   const struct rdsx_device *device)
{
	struct rdsx_opening *opening;

	list_for_each_entry(opening, &region->openings, node)
		if (opening->device == device && opening->open)
			return opening;
	return NULL;
}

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
	u64 size = region->home.keys.first.len;

	*offset = (u32)(addr - rdsx_cookie_offset(region->cookie));
	if (addr > U32_MAX) {
		*offset = addr - region->base;
		size = rdsx_region_is_charted(region) ? region->area.len : 0;
	}
	return *offset <= size && len <= size - *offset;
}

#endif
