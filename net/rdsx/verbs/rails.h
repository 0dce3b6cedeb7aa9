/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_RAILS_H
#define RDSX_VERBS_RAILS_H

#include <linux/netlink.h>
#include <linux/rdsx_netlink.h>

#include "verbs/locate.h"

/* No lane stays on a deleted rail for longer. */
#define RDSX_RAIL_NOTICE	(10 * HZ)

/**
 * struct rdsx_rails - the addresses that may carry the traffic of the first
 * @addr: by slot. A rail keeps its slot for as long as it is set.
 * @set: a bit for each slot that is in use
 * @up: and for each of those that has a link and a device
 * @node: by slot, the NUMA node of that device
 */
struct rdsx_rails {
	struct rdsx_address addr[RDSX_MAX_RAILS];
	u8 set;
	u8 up;
	int node[RDSX_MAX_RAILS];
};

/**
 * struct rdsx_rail_load - one user's share in the load of an address's rails
 * @of: which setting of rails has it on its books; begins as 0
 * @booked: by slot, in bytes a second
 * @total: by slot, that of all users when last this one booked
 */
struct rdsx_rail_load {
	u64 of;
	u64 booked[RDSX_MAX_RAILS];
	u64 total[RDSX_MAX_RAILS];
};

/* Called with a namespace whose rails have changed, or gone up or down. */
extern struct blocking_notifier_head rdsx_rail_watchers;

/* An address without rails is its own only one, and counts as up. */
static inline struct rdsx_rails rdsx_no_rails(const struct rdsx_address *addr)
{
	return (struct rdsx_rails) { .addr[0] = *addr, .set = 1, .up = 1, .node[0] = NUMA_NO_NODE };
}

int rdsx_rails_init(void);
void rdsx_rails_exit(void);

int rdsx_rail_add(struct net *net, const struct rdsx_address *addr,
		  const struct rdsx_address *other, struct netlink_ext_ack *extack);
int rdsx_rail_delete(struct net *net, const struct rdsx_address *addr,
		     const struct rdsx_address *other, struct netlink_ext_ack *extack);
void rdsx_rails_visit(struct net *net, void (*visit)(const struct rdsx_rails *rails, void *data),
		      void *data);
struct rdsx_device *rdsx_device_on_rails(struct net *net, const struct rdsx_address *addr,
					 struct rdsx_address *rail);

/* These four do not sleep. */
bool rdsx_net_has_rails(struct net *net);
struct rdsx_rails rdsx_rails_of(struct net *net, const struct rdsx_address *addr);
int rdsx_rail_slot(const struct rdsx_rails *rails, const struct rdsx_address *addr);
void rdsx_rails_book_load(struct net *net, const struct rdsx_address *addr,
			  struct rdsx_rail_load *load, const u64 *rates);

#endif
