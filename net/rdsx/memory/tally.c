// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counts the regions of each address by their home. A stray, to some device, is a region
 * whose cookie's own key does not work there. While an address has any, its peers have
 * to look up every cookie.
 */

#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "memory/tally.h"
#include "verbs/locate.h"

/**
 * struct rdsx_tally - the regions of one address that were registered with one device
 * @node: in its namespace's list
 * @rcu: that list is read under RCU
 * @addr: that address
 * @device: that device, with a reference
 * @count: the regions, and 1 for the list. At 0 it is on its way out.
 * @homeless: those of them whose home is closed
 */
struct rdsx_tally {
	struct list_head node;
	struct rcu_head rcu;
	struct rdsx_address addr;
	struct rdsx_device *device;
	atomic_t count;
	atomic_t homeless;
};

struct tallies {
	spinlock_t lock;	/* held to change the list */
	struct list_head list;
};

static unsigned int net_id;

static struct rdsx_tally *join_tally(struct tallies *tallies, const struct rdsx_region *region)
{
	struct rdsx_tally *tally;

	guard(rcu)();
	list_for_each_entry_rcu(tally, &tallies->list, node)
		if (tally->device == region->home.device &&
		    rdsx_addr_equal(&tally->addr, &region->addr) &&
		    atomic_inc_not_zero(&tally->count))
			return tally;
	return NULL;
}

/* Returns 0 or -ENOMEM. A race can make two tallies alike, which does no harm. */
int rdsx_tally_add(struct rdsx_region *region)
{
	struct tallies *tallies = net_generic(region->net, net_id);
	struct rdsx_tally *tally;

	region->tally = join_tally(tallies, region);
	if (likely(region->tally))
		return 0;

	tally = kzalloc(sizeof(*tally), GFP_KERNEL);
	if (!tally)
		return -ENOMEM;
	tally->addr = region->addr;
	tally->device = rdsx_device_get(region->home.device);
	atomic_set(&tally->count, 2);
	region->tally = tally;
	spin_lock_bh(&tallies->lock);
	list_add_rcu(&tally->node, &tallies->list);
	spin_unlock_bh(&tallies->lock);
	/* A connection on another device may have found no strays. */
	rdsx_addresses_changed();
	return 0;
}

void rdsx_tally_note_homeless(struct rdsx_region *region)
{
	if (atomic_inc_return(&region->tally->homeless) == 1)
		rdsx_addresses_changed();
}

void rdsx_tally_remove(struct rdsx_region *region, bool homeless)
{
	if (homeless)
		atomic_dec(&region->tally->homeless);
	atomic_dec_return_release(&region->tally->count);
}

static void forget_tally(struct rdsx_tally *tally)
{
	list_del_rcu(&tally->node);
	rdsx_device_put(tally->device);
	kfree_rcu(tally, rcu);
}

/* If not, rdsx_address_epoch changes before it has one. Does not sleep. */
bool rdsx_address_has_strays(struct net *net, const struct rdsx_address *addr,
			     const struct rdsx_device *device)
{
	struct tallies *tallies = net_generic(net, net_id);
	struct rdsx_tally *tally, *next;
	bool strays = false;

	spin_lock_bh(&tallies->lock);
	list_for_each_entry_safe(tally, next, &tallies->list, node) {
		if (!rdsx_addr_equal(&tally->addr, addr))
			continue;
		if (tally->device == device)
			strays |= !!atomic_read(&tally->homeless);
		else if (atomic_cmpxchg(&tally->count, 1, 0) == 1)
			forget_tally(tally);
		else
			strays = true;
	}
	spin_unlock_bh(&tallies->lock);
	return strays;
}

static int init_namespace(struct net *net)
{
	struct tallies *tallies = net_generic(net, net_id);

	spin_lock_init(&tallies->lock);
	INIT_LIST_HEAD(&tallies->list);
	return 0;
}

/* It has no socket, and so no region. */
static void exit_namespace(struct net *net)
{
	struct tallies *tallies = net_generic(net, net_id);
	struct rdsx_tally *tally, *next;

	list_for_each_entry_safe(tally, next, &tallies->list, node)
		forget_tally(tally);
}

static struct pernet_operations net_ops = {
	.init = init_namespace,
	.exit = exit_namespace,
	.id = &net_id,
	.size = sizeof(struct tallies),
};

int rdsx_tallies_init(void)
{
	return register_pernet_subsys(&net_ops);
}

void rdsx_tallies_exit(void)
{
	unregister_pernet_subsys(&net_ops);
}
