/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_DEVICE_H
#define RDSX_VERBS_DEVICE_H

#include <linux/kref.h>
#include <linux/sizes.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "base/compat.h"
#include "verbs/mr_pool.h"
#include "verbs/quarantine.h"
#include "verbs/quirks.h"
#include "verbs/registrar.h"
#include "verbs/throttle.h"

struct rdma_cm_id;
struct rdsx_recv_pool;
struct rdsx_shelf;

/* The most pages that the RDMA core puts in one MR of a Read or Write. */
#define RDSX_RW_MR_PAGES	256U
/* The one size above the kernel's own in which we register memory. */
#define RDSX_LARGE_PAGE		SZ_2M

/**
 * struct rdsx_device - one RDMA device
 * @ref: keeps this structure and its constants, but not @ib or @pd
 * @ib: valid only for those on @users
 * @pd: likewise; shared by all QPs, so a key works on every connection
 * @quirks: of its driver
 * @name: which outlives @ib
 * @numa_node: that it is nearest to
 * @max_send_depth: the most requests that a send queue may have in flight
 * @mr_page_size: what one entry of an MR covers; at most a page
 * @max_region_pages: the most pages that one key covers; 0 if it can have no regions
 * @max_rw_pages: the longest page list of an MR of the RDMA core
 * @max_segment: the most bytes that one DMA mapping takes
 * @max_direct_read: see struct rdsx_device_info
 * @max_reads_posted: the most Reads and atomics that a QP may have in flight
 * @max_reads_served: the most that its peer may
 * @names_refusals: the completion of a request that the peer refuses says so, and
 *	vouches for all before it
 * @iwarp: it speaks iWARP
 * @large_pages: an entry of an MR can also cover RDSX_LARGE_PAGE
 * @atomics: it can initiate the plain atomics, and so does those on its regions
 * @masked_atomics: and the masked ones
 * @can_share_recv: its connections can share a receive queue
 * @bounces: a mapping may take a bounce buffer, so none is kept for long
 * @refusal: why it takes no sockets, as only its use could show; or NULL.
 *	A string constant, so it needs no lock: the latest finding stands.
 * @events: hears of its ports' addresses
 * @node: in the list of devices
 * @lock: guards @users, @nr_exposed and @dead
 * @unused: completed when the last user of a dead device has left
 * @users: everything that holds a verbs object of this device
 * @nr_exposed: those of them that have a QP for a peer
 * @dead: it is being removed, and takes no new users
 * @isolation: write-held while nothing may reach memory through the device
 * @isolated_at: the rdsx_address_epoch at which an atomic has last needed that
 * @reconnected: a connection has come up since. Both are hints, and have no lock.
 * @registrar: the device's own QP
 * @atomic_link: a second, for atomics on its own regions: those can be refused
 * @mrs: MRs that wait to be used again
 * @quarantine: pages that it may still reach
 * @throttle: shares the link among its QPs, if it does not do so itself
 * @buffers_lock: guards @buffers. Taken in softirq.
 * @buffers: the struct rdsx_buffer that are mapped for it
 * @reset_mutex: lets one QP be reset at a time, where a reset spins
 * @pool_mutex: guards the next two, and the spares of each shared pool
 * @shared_pool: the receive queue for new connections
 * @nr_shared_pools: that one, and older ones that QPs still use
 * @shelves: by CPU, for incoming datagrams; valid as @ib is
 */
struct rdsx_device {
	struct kref ref;
	struct ib_device *ib;
	struct ib_pd *pd;
	const struct rdsx_quirks *quirks;
	char name[IB_DEVICE_NAME_MAX];
	int numa_node;
	u32 max_send_depth;
	u32 mr_page_size;
	u32 max_region_pages;
	u32 max_rw_pages;
	u32 max_segment;
	u32 max_direct_read;
	u8 max_reads_posted;
	u8 max_reads_served;
	bool names_refusals;
	bool iwarp;
	bool large_pages;
	bool atomics;
	bool masked_atomics;
	bool can_share_recv;
	bool bounces;
	const char *refusal;

	struct ib_event_handler events;
	struct list_head node;
	spinlock_t lock;		/* see above */
	struct completion unused;
	struct list_head users;
	unsigned int nr_exposed;
	bool dead;

	struct rw_semaphore isolation;
	int isolated_at;
	bool reconnected;
	struct rdsx_registrar registrar;
	struct rdsx_registrar atomic_link;
	struct rdsx_mr_pool mrs;
	struct rdsx_quarantine quarantine;
	struct rdsx_throttle throttle;
	spinlock_t buffers_lock;	/* see above */
	struct list_head buffers;

	struct mutex reset_mutex;	/* see above */
	struct mutex pool_mutex;	/* see above */
	struct rdsx_recv_pool *shared_pool;
	unsigned int nr_shared_pools;
	struct rdsx_shelf *shelves[];
};

/**
 * struct rdsx_device_user - delays the removal of a device
 * @node: in the device's list
 * @evict: asks the user to detach soon, without help from any application.
 *	Called under a spinlock; more than once only if it is or was @exposed.
 * @exposed: it has a QP for a peer
 */
struct rdsx_device_user {
	struct list_head node;
	void (*evict)(struct rdsx_device_user *user);
	bool exposed;
};

enum rdsx_mr_state {
	RDSX_MR_UNKNOWN,
	RDSX_MR_VALID,
	RDSX_MR_INVALID,
};

void rdsx_destroy_id(struct rdma_cm_id *id);
void rdsx_addresses_of(const struct rdma_cm_id *id, struct rdsx_address *local,
		       struct rdsx_address *remote);
int rdsx_device_try_out(struct rdsx_device *device, struct net *net,
			const struct rdsx_address *addr);
void rdsx_device_retire_mrs(struct rdsx_device *device, struct rdsx_mr *first,
			    struct list_head *more, enum rdsx_mr_state state);
void rdsx_device_put(struct rdsx_device *device);

static inline struct rdsx_device *rdsx_device_get(struct rdsx_device *device)
{
	kref_get(&device->ref);
	return device;
}

/* Whether it is done with a Send's memory once that has completed or been flushed. */
static inline bool rdsx_device_takes_loans(const struct rdsx_device *device)
{
	return !device->quirks->sends_after_flush;
}

/* Whether a request can queue behind other traffic for any time. */
static inline bool rdsx_device_shares_link_unfairly(const struct rdsx_device *device)
{
	return device->quirks->floods_link;
}

int rdsx_device_attach(struct rdsx_device *device,
		       struct rdsx_device_user *user,
		       void (*evict)(struct rdsx_device_user *user));
void rdsx_device_detach(struct rdsx_device *device,
			struct rdsx_device_user *user);

/* For an attached user: before it creates a QP for a peer, and when that is destroyed. */
int rdsx_device_expose(struct rdsx_device *device, struct rdsx_device_user *user);
void rdsx_device_cover(struct rdsx_device *device, struct rdsx_device_user *user);
void rdsx_device_isolate(struct rdsx_device *device);

static inline void rdsx_device_end_isolation(struct rdsx_device *device)
{
	up_write(&device->isolation);
}

#endif
