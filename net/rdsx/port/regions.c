// SPDX-License-Identifier: GPL-2.0-only
/*
 * The regions that a socket owns, and their events. A key means something to a
 * system call or a message only if it is in that socket's table.
 *
 * A region's owner, owner_node and ranges are guarded by the owner's lock.
 */

#include <linux/rdsx.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "memory/borrow.h"
#include "memory/sync.h"
#include "port/regions.h"
#include "verbs/rails.h"

static void set_owner(struct rdsx_port *port, struct rdsx_region *region,
		      bool owned)
{
	spin_lock_bh(&port->lock);
	WRITE_ONCE(region->owner, owned ? port : NULL);
	list_del_init(&region->owner_node);
	spin_unlock_bh(&port->lock);
}

/* Drops the table's reference to a region that has left it. */
static void disown_region(struct rdsx_port *port, struct rdsx_region *region)
{
	set_owner(port, region, false);
	atomic_dec(&port->nr_regions);
	rdsx_region_put(region);
}

static int adopt_region(struct rdsx_port *port, struct rdsx_region *region)
{
	struct rdsx_region *old;

	if (region->flags & RDSX_REGION_USE_ONCE || region->needs_syncs)
		WRITE_ONCE(port->serves_regions, true);
	set_owner(port, region, true);
	old = xa_store(&port->regions, rdsx_cookie_key(region->cookie), region,
		       GFP_KERNEL_ACCOUNT);
	if (xa_is_err(old)) {
		set_owner(port, region, false);
		rdsx_region_release(region);
		rdsx_region_put(region);
		return xa_err(old);
	}
	/* Its key was free to be given out, so it is dead or dying. */
	if (old) {
		rdsx_region_release(old);
		disown_region(port, old);
	}
	return 0;
}

/* As rdsx_port_device(), but never that of a further rail. */
static struct rdsx_device *own_device(struct rdsx_port *port, struct rdsx_address *rail)
{
	struct rdsx_device *device;

	if (rdsx_rails_of(port->key.net, &port->key.addr).up & 1)
		return rdsx_port_device(port, rail);
	if (rail)
		*rail = port->key.addr;
	device = rdsx_device_for_address(port->key.net, &port->key.addr);
	return device == ERR_PTR(-EADDRNOTAVAIL) ? ERR_PTR(-ENODEV) : device;
}

/* If a rail is lost meanwhile, the next one is tried. */
static struct rdsx_region *create_region(struct rdsx_port *port, struct rdsx_region_spec *spec)
{
	struct rdsx_region *region;
	struct rdsx_device *device;
	int tries = RDSX_MAX_RAILS;

	spec->net = port->key.net;
	spec->local = &port->key.addr;
	for (;;) {
		device = spec->for_older_peer ? own_device(port, &spec->rail) :
						rdsx_port_device(port, &spec->rail);
		if (IS_ERR(device))
			return ERR_CAST(device);
		region = rdsx_region_create(device, spec);
		rdsx_device_put(device);
		if (likely(region != ERR_PTR(-ENODEV)) || !--tries ||
		    rdsx_rails_of(spec->net, spec->local).set == 1)
			return region;
		WRITE_ONCE(port->device_epoch, atomic_read(&rdsx_address_epoch) - 1);
	}
}

/* Registers the caller's memory. -ENOBUFS: a limit on regions is reached. */
int rdsx_port_add_region(struct rdsx_port *port, struct rdsx_region_spec *spec,
			 u64 *cookie)
{
	struct rdsx_region *region;
	int err;

	if (!rdsx_port_is_bound(port))
		return -ENOTCONN;
	if (atomic_inc_return(&port->nr_regions) > rdsx_tunable(socket_regions))
		region = ERR_PTR(-ENOBUFS);
	else
		region = create_region(port, spec);

	err = PTR_ERR_OR_ZERO(region);
	if (!err) {
		*cookie = region->cookie;
		err = adopt_region(port, region);
	}
	if (err)
		atomic_dec(&port->nr_regions);
	return err;
}

/* The key alone could be that of an earlier region. */
static struct rdsx_region *find_by_cookie(struct rdsx_port *port, u64 cookie)
{
	struct rdsx_region *region = rdsx_region_find(&port->regions, rdsx_cookie_key(cookie));

	if (!region || rdsx_region_owns_cookie(region, rdsx_cookie_offset(cookie)))
		return region;
	rdsx_region_put(region);
	return NULL;
}

/* Whether the cookie's own key works where the port's address is now. */
static bool is_at_home(struct rdsx_port *port, const struct rdsx_region *region)
{
	struct rdsx_device *device = own_device(port, NULL);

	if (!IS_ERR(device))
		rdsx_device_put(device);
	return device == region->home.device && !READ_ONCE(region->home.closed);
}

int rdsx_port_sync_region(struct rdsx_port *port, u64 cookie, u64 offset,
			  u64 len, bool for_cpu)
{
	struct rdsx_region *region = find_by_cookie(port, cookie);
	int err = -EINVAL;

	if (!region)
		return err;
	if (offset <= region->area.len && len <= region->area.len - offset) {
		rdsx_region_sync(region, offset, len, for_cpu);
		err = 0;
	}
	rdsx_region_put(region);
	return err;
}

/*
 * The cookie is about to be sent, and with it all that the program has stored. Unless the
 * recipient @looks_up cookies, it gets none that would be of no use to it: -ENODEV.
 */
int rdsx_port_pass_region(struct rdsx_port *port, u64 cookie, bool looks_up)
{
	struct rdsx_region *region = find_by_cookie(port, cookie);
	int err;

	if (!region)
		return -EINVAL;
	rdsx_region_sync_changes(region, 0, region->area.len, false);
	err = looks_up || is_at_home(port, region) ? 0 : -ENODEV;
	rdsx_region_put(region);
	return err;
}

/*
 * The region leaves the table last, so that a second caller finds it and waits,
 * instead of hearing that a key which still works is unknown.
 */
void rdsx_port_release_region(struct rdsx_port *port, struct rdsx_region *region)
{
	rdsx_region_release(region);
	if (xa_cmpxchg(&port->regions, rdsx_cookie_key(region->cookie), region,
		       NULL, 0) == region)
		disown_region(port, region);
}

int rdsx_port_free_region(struct rdsx_port *port, u64 cookie)
{
	struct rdsx_region *region = find_by_cookie(port, cookie);
	bool unused;

	if (!region)
		return -EINVAL;
	/* Waiting for an operation would be waiting for a peer. */
	unused = rdsx_borrow_seal(region);
	if (unused)
		rdsx_port_release_region(port, region);
	rdsx_region_put(region);
	return unused ? 0 : -EBUSY;
}

/* A Read into, or a Write from, a range of one of the port's regions. */
struct rdsx_op *rdsx_port_borrow_region(struct rdsx_port *port, u64 cookie,
					enum rdsx_op_kind kind,
					const struct rds_iovec *range)
{
	struct rdsx_region *region = find_by_cookie(port, cookie);
	struct rdsx_op *op;

	if (!region)
		return ERR_PTR(-EINVAL);
	op = rdsx_op_create_borrowed(region, kind, range);
	rdsx_region_put(region);
	return op;
}

void rdsx_port_free_regions(struct rdsx_port *port)
{
	struct rdsx_region *region;
	unsigned long key;

	xa_for_each(&port->regions, key, region)
		rdsx_port_release_region(port, region);
	xa_destroy(&port->regions);
}

/* @visit is called with a reference and no lock. The region may have died. */
void rdsx_port_visit_regions(struct rdsx_port *port,
			     void (*visit)(struct rdsx_port *port,
					   struct rdsx_region *region, void *data),
			     void *data)
{
	struct rdsx_region *region;
	unsigned long key;

	xa_for_each(&port->regions, key, region) {
		region = rdsx_region_find(&port->regions, key);
		if (region) {
			visit(port, region, data);
			rdsx_region_put(region);
		}
		cond_resched();
	}
}

/* @range may have changed. If an event is waiting already, it stands for that too. */
void rdsx_port_raise_event(struct rdsx_port *port, struct rdsx_region *region,
			   struct rdsx_range range, const struct rdsx_origin *origin)
{
	struct rdsx_notice *holder;
	bool raised;

	spin_lock_bh(&port->lock);
	holder = rdsx_order_holder(port, origin);
	raised = region->owner == port && list_empty(&region->owner_node);
	if (region->owner == port && region->ranges)
		rdsx_ranges_add(region->ranges, range);
	if (raised)
		list_add_tail(&region->owner_node, holder ? &holder->events : &port->changed);
	spin_unlock_bh(&port->lock);

	if (raised) {
		rdsx_net_count(port->stats, region_events);
		rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM);
	}
}

static struct rdsx_range all_of(const struct rdsx_region *region)
{
	return (struct rdsx_range) { 0, region->area.len };
}

/* Under RCU, which keeps both the region and its owner. A NULL @addr is any. */
static struct rdsx_port *owner_at(struct rdsx_region *region, struct net *net,
				  const struct rdsx_address *addr)
{
	struct rdsx_port *port = region ? READ_ONCE(region->owner) : NULL;

	return port && net_eq(port->key.net, net) &&
	       (!addr || rdsx_addr_equal(&port->key.addr, addr)) ? port : NULL;
}

/* A peer says that it has written to a key, and perhaps where. Does not sleep. */
void rdsx_region_written(const struct rdsx_approach *approach, const struct rdsx_access *access,
			 const struct rdsx_origin *origin)
{
	struct rdsx_range range = { .len = access->len };
	struct rdsx_region *region;
	struct rdsx_port *port;

	guard(rcu)();
	region = xa_load(&rdsx_directory, access->key);
	port = owner_at(region, approach->net, NULL);
	if (!port || !(region->flags & RDSX_REGION_EVENTS) ||
	    !rdsx_region_is_within(region, approach))
		return;
	/* A peer that looks keys up says where, if the region wants that. */
	if (access->kind != RDSX_ACCESS_WRITE ||
	    !rdsx_region_place(region, access->addr, access->len, &range.offset))
		range = (struct rdsx_range) { 0, region->home.keys.first.len };
	rdsx_port_served_by(port, origin->association, origin->poller);
	rdsx_port_raise_event(port, region, range, origin);
}

/*
 * A QP of @addr is gone. A Write may have landed without its event or message.
 * Unless it is synced, a store of the old value over it would look like none.
 * @origin is NULL if the peer could raise no events.
 */
void rdsx_regions_maybe_written(struct net *net, const struct rdsx_address *addr,
				const struct rdsx_origin *origin)
{
	struct rdsx_region *region;
	struct rdsx_port *port;
	unsigned long key;

	rcu_read_lock();
	xa_for_each_marked(&rdsx_directory, key, region, RDSX_KEY_NEEDS_SYNCS) {
		if (!owner_at(region, net, addr) || !kref_get_unless_zero(&region->ref))
			continue;
		rcu_read_unlock();
		rdsx_region_collect(region, 0, region->area.len);
		rdsx_region_put(region);
		rcu_read_lock();
	}
	if (origin)
		xa_for_each_marked(&rdsx_directory, key, region, RDSX_KEY_HAS_EVENTS) {
			port = owner_at(region, net, addr);
			if (port)
				rdsx_port_raise_event(port, region, all_of(region), origin);
		}
	rcu_read_unlock();
}

/*
 * Returns a reference to the region of the oldest event, and sets *@range; NULL if there
 * is none, or a status has to go first. The sync comes after the event is gone, so a
 * Write that it misses raises a new one.
 */
struct rdsx_region *rdsx_port_take_event(struct rdsx_port *port, struct rdsx_range *range)
{
	struct rdsx_region *region = NULL;

	if (list_empty(&port->changed))
		return NULL;
	spin_lock_bh(&port->lock);
	if (list_empty(&port->notices))
		region = list_first_entry_or_null(&port->changed, struct rdsx_region, owner_node);
	if (region) {
		*range = region->ranges ? rdsx_ranges_take(region->ranges) : all_of(region);
		list_del_init(&region->owner_node);
		if (region->ranges && region->ranges->count)
			list_add_tail(&region->owner_node, &port->changed);
		kref_get(&region->ref);
	}
	spin_unlock_bh(&port->lock);

	if (region)
		rdsx_region_sync_changes(region, range->offset, range->len, true);
	return region;
}
