// SPDX-License-Identifier: GPL-2.0-only
/*
 * A port with too much unread is marked in its address's map, which peers copy
 * and consult before they take or post a message. That is only advice; the inbox
 * has the hard limit.
 */

#include "port/budget.h"
#include "port/congestion.h"

#define MAX_STALL	HZ

static LIST_HEAD(local_maps);
static DEFINE_MUTEX(local_maps_mutex);

/* Ports that wait for some remote port to clear. Nests outside their locks. */
static LIST_HEAD(waiters);
static DEFINE_SPINLOCK(waiters_lock);

static struct rdsx_local_map *local_map_create(struct net *net,
					       const struct rdsx_address *addr)
{
	struct rdsx_local_map *local = kzalloc(sizeof(*local), GFP_KERNEL_ACCOUNT);

	if (!local)
		return NULL;
	local->map = kvzalloc(sizeof(*local->map), GFP_KERNEL_ACCOUNT);
	if (!local->map) {
		kfree(local);
		return NULL;
	}
	local->net = net;
	local->addr = *addr;
	spin_lock_init(&local->lock);
	INIT_LIST_HEAD(&local->watchers);
	list_add(&local->node, &local_maps);
	return local;
}

/* Returns a reference, or NULL if memory is short. */
struct rdsx_local_map *rdsx_local_map_get(struct net *net,
					  const struct rdsx_address *addr)
{
	struct rdsx_local_map *local;

	mutex_lock(&local_maps_mutex);
	list_for_each_entry(local, &local_maps, node)
		if (net_eq(local->net, net) && rdsx_addr_equal(&local->addr, addr))
			goto found;
	local = local_map_create(net, addr);
found:
	if (local)
		local->refs++;
	mutex_unlock(&local_maps_mutex);
	return local;
}

/* @local may be NULL. */
void rdsx_local_map_put(struct rdsx_local_map *local)
{
	mutex_lock(&local_maps_mutex);
	if (local && !--local->refs) {
		list_del(&local->node);
		kvfree(local->map);
		kfree(local);
	}
	mutex_unlock(&local_maps_mutex);
}

void rdsx_local_map_watch(struct rdsx_local_map *local,
			  struct rdsx_map_watcher *watcher)
{
	spin_lock_bh(&local->lock);
	list_add(&watcher->node, &local->watchers);
	spin_unlock_bh(&local->lock);
}

void rdsx_local_map_unwatch(struct rdsx_local_map *local,
			    struct rdsx_map_watcher *watcher)
{
	spin_lock_bh(&local->lock);
	list_del(&watcher->node);
	spin_unlock_bh(&local->lock);
}

void rdsx_congestion_set(struct rdsx_port *port, bool congested)
{
	struct rdsx_local_map *local = port->local_map;
	struct rdsx_map_watcher *watcher;

	lockdep_assert_held(&port->lock);
	if (port->congested == congested)
		return;
	WRITE_ONCE(port->congested, congested);
	if (congested)
		set_bit_le(port->key.number, local->map->words);
	else
		clear_bit_le(port->key.number, local->map->words);

	spin_lock(&local->lock);
	local->nr_congested += congested ? 1 : -1;
	list_for_each_entry(watcher, &local->watchers, node)
		watcher->changed(watcher, port);
	spin_unlock(&local->lock);
}

/* @cleared has bit (number % 64) of each port that is no longer congested. */
void rdsx_congestion_wake(struct net *net, u64 cleared)
{
	struct rdsx_port *port, *next;
	u64 news;

	spin_lock_bh(&waiters_lock);
	list_for_each_entry_safe(port, next, &waiters, waiter_node) {
		if (!net_eq(port->key.net, net))
			continue;
		spin_lock(&port->lock);
		news = port->ports_awaited & cleared;
		port->ports_awaited &= ~news;
		WRITE_ONCE(port->ports_cleared,
			   port->ports_cleared | (news & port->ports_refused));
		port->ports_refused &= ~news;
		if (!port->ports_awaited)
			list_del_init(&port->waiter_node);
		spin_unlock(&port->lock);
		if (!news)
			continue;
		rdsx_budget_resume(port);
		rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM | EPOLLOUT | EPOLLWRNORM |
				     EPOLLWRBAND);
	}
	spin_unlock_bh(&waiters_lock);
}

/*
 * Replaces @len bytes of a peer's map, from @at on, by those in @fragments. Both
 * are multiples of 8. Returns whether a port has cleared. Does not sleep.
 */
bool rdsx_congestion_update(struct net *net, struct rdsx_congestion_map *map, u32 at,
			    void *const *fragments, u32 len)
{
	const unsigned int per_fragment = RDSX_FRAGMENT_BYTES / sizeof(u64);
	__le64 *known = map->words + at / sizeof(u64);
	u64 cleared = 0;

	for (unsigned int i = 0; i < len / sizeof(u64); i++) {
		const __le64 *words = fragments[i / per_fragment];
		__le64 word = words[i % per_fragment];

		cleared |= le64_to_cpu(known[i] & ~word);
		WRITE_ONCE(known[i], word);
	}
	if (cleared)
		rdsx_congestion_wake(net, cleared);
	return cleared;
}

/* Senders that have gone by @old go by @map from now on. */
void rdsx_congestion_switch(struct net *net, const struct rdsx_congestion_map *old,
			    const struct rdsx_congestion_map *map)
{
	u64 cleared = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(map->words); i++)
		cleared |= le64_to_cpu(READ_ONCE(old->words[i]) & ~READ_ONCE(map->words[i]));
	if (cleared)
		rdsx_congestion_wake(net, cleared);
}

/* The slow half of rdsx_congestion_await(). */
bool __rdsx_congestion_await(struct rdsx_port *port, const struct rdsx_congestion_map *map,
			     u16 number, bool refused)
{
	bool congested;

	spin_lock_bh(&waiters_lock);
	congested = rdsx_is_congested(map, number);
	if (congested) {
		spin_lock(&port->lock);
		port->ports_awaited |= RDS_CONG_MONITOR_MASK(number);
		if (refused)
			port->ports_refused |= RDS_CONG_MONITOR_MASK(number);
		spin_unlock(&port->lock);
		list_move(&port->waiter_node, &waiters);
		if (refused && (!READ_ONCE(port->congestion_monitor) ||
				READ_ONCE(port->for_io_uring)))
			rdsx_budget_stall(port, MAX_STALL);
	}
	spin_unlock_bh(&waiters_lock);
	return congested;
}

void rdsx_congestion_monitor(struct rdsx_port *port, bool on)
{
	spin_lock_bh(&port->lock);
	if (port->congestion_monitor != on)
		WRITE_ONCE(port->ports_cleared, 0);
	if (port->congestion_monitor && !on)
		port->ports_refused = 0;
	WRITE_ONCE(port->congestion_monitor, on);
	spin_unlock_bh(&port->lock);
}

/* The application has been told of @cleared. */
void rdsx_congestion_consume(struct rdsx_port *port, u64 cleared)
{
	spin_lock_bh(&port->lock);
	WRITE_ONCE(port->ports_cleared, port->ports_cleared & ~cleared);
	spin_unlock_bh(&port->lock);
}

void rdsx_congestion_forget(struct rdsx_port *port)
{
	spin_lock_bh(&waiters_lock);
	list_del_init(&port->waiter_node);
	spin_unlock_bh(&waiters_lock);
}
