// SPDX-License-Identifier: GPL-2.0-only
/* Binding, and the table in which incoming datagrams find their port. */

#include <linux/random.h>
#include <linux/rhashtable.h>

#include "port/account.h"
#include "port/budget.h"
#include "port/congestion.h"
#include "port/inbox.h"
#include "port/port.h"
#include "port/regions.h"
#include "verbs/locate.h"

/* Port 0 answers pings, and mainline's TCP transport owns port 1. */
#define FIRST_PORT	2
#define NR_PORTS	(U16_MAX + 1 - FIRST_PORT)

static struct rhashtable ports;

static const struct rhashtable_params table_params = {
	.key_offset = offsetof(struct rdsx_port, key),
	.key_len = sizeof(struct rdsx_port_key),
	.head_offset = offsetof(struct rdsx_port, hash_node),
	.automatic_shrinking = true,
};

int rdsx_ports_init(void)
{
	return rhashtable_init(&ports, &table_params);
}

void rdsx_ports_exit(void)
{
	rhashtable_destroy(&ports);
}

void rdsx_port_init(struct rdsx_port *port)
{
	sock_set_flag(&port->sk, SOCK_RCU_FREE);
	spin_lock_init(&port->lock);
	INIT_LIST_HEAD(&port->waiter_node);
	INIT_LIST_HEAD(&port->changed);
	INIT_LIST_HEAD(&port->news);
	xa_init(&port->regions);
	rdsx_inbox_init(port);
	rdsx_budget_init(port);
}

static int claim(struct rdsx_port *port, u16 number)
{
	int err;

	port->key.number = number;
	err = rhashtable_lookup_insert_fast(&ports, &port->hash_node,
					    table_params);
	return err == -EEXIST ? -EADDRINUSE : err;
}

static int claim_any(struct rdsx_port *port)
{
	u32 i, start = get_random_u16();
	int err = -EADDRINUSE;

	for (i = 0; i < NR_PORTS && err == -EADDRINUSE; i++)
		err = claim(port, FIRST_PORT + (start + i) % NR_PORTS);
	return err;
}

/**
 * rdsx_port_bind() - give an unbound port its name; under the socket lock
 * @port: the port
 * @addr: a local address
 * @number: 0 picks a free one
 * @device: which serves @addr, or NULL for a loopback address
 *
 * Return: 0 or a negative errno.
 */
int rdsx_port_bind(struct rdsx_port *port, const struct rdsx_address *addr,
		   u16 number, struct rdsx_device *device)
{
	struct net *net = sock_net(&port->sk);
	int err;

	port->account = rdsx_account_open(net);
	if (!port->account)
		return -ENOMEM;
	port->key.net = net;
	port->key.addr = *addr;
	port->local_map = rdsx_local_map_get(net, addr);
	if (!port->local_map)
		err = -ENOMEM;
	else if (!number)
		err = claim_any(port);
	else
		err = number < FIRST_PORT ? -EINVAL : claim(port, number);
	if (err) {
		rdsx_local_map_put(port->local_map);
		rdsx_account_close(port->account);
		return err;
	}

	port->device = device ? rdsx_device_get(device) : NULL;
	smp_store_release(&port->bound, true); /* see rdsx_port_is_bound() */
	return 0;
}

/* No system call uses the port any more, and no message refers to it. */
void rdsx_port_close(struct rdsx_port *port)
{
	if (!port->bound)
		return;

	/* The port's number stays taken until its congestion bit is clear. */
	rdsx_inbox_close(port);
	rdsx_account_close(port->account);
	rhashtable_remove_fast(&ports, &port->hash_node, table_params);
	rdsx_congestion_forget(port);
	rdsx_port_free_regions(port);
	rdsx_local_map_put(port->local_map);
	timer_delete_sync(&port->stall);
	if (port->device)
		rdsx_device_put(port->device);
}

/* The caller holds the RCU read lock. The port may be closing. */
struct rdsx_port *rdsx_port_find(struct net *net, const struct rdsx_address *addr,
				 u16 number)
{
	struct rdsx_port_key key = { net, *addr, number };

	return rhashtable_lookup(&ports, &key, table_params);
}

static struct rdsx_device *follow_address(struct rdsx_port *port, int epoch, bool wait)
{
	const struct rdsx_port_key *key = &port->key;
	struct rdsx_device *device, *old;

	device = wait ? rdsx_await_device(key->net, &key->addr) :
			rdsx_device_for_address(key->net, &key->addr);
	if (IS_ERR(device))
		return device;
	spin_lock_bh(&port->lock);
	old = port->device;
	port->device = rdsx_device_get(device);
	port->device_epoch = epoch;
	spin_unlock_bh(&port->lock);
	rdsx_device_put(old);
	return device;
}

/*
 * Returns a reference to the device that serves a bound port now, or an error.
 * If none does, the last one is as good as any, unless it is @for_region and an
 * interface has the address. Sleeps.
 */
struct rdsx_device *rdsx_port_device(struct rdsx_port *port, bool for_region)
{
	int epoch = atomic_read(&rdsx_address_epoch);
	struct rdsx_device *last, *device;
	bool current_one;

	if (rdsx_addr_is_loopback(&port->key.addr))
		return ERR_PTR(-EOPNOTSUPP);

	spin_lock_bh(&port->lock);
	last = rdsx_device_get(port->device);
	current_one = port->device_epoch == epoch;
	spin_unlock_bh(&port->lock);
	if (likely(current_one && !READ_ONCE(last->dead)))
		return last;

	device = follow_address(port, epoch, for_region && !READ_ONCE(last->dead));
	if (IS_ERR(device) && !READ_ONCE(last->dead) &&
	    (!for_region || PTR_ERR(device) == -EADDRNOTAVAIL))
		return last;
	rdsx_device_put(last);
	return device == ERR_PTR(-EADDRNOTAVAIL) ? ERR_PTR(-ENODEV) : device;
}

void rdsx_port_wake(struct rdsx_port *port, __poll_t events)
{
	struct socket_wq *wq;

	rcu_read_lock();
	wq = rcu_dereference(port->sk.sk_wq);
	if (skwq_has_sleeper(wq))
		wake_up_interruptible_sync_poll(&wq->wait, events);
	rcu_read_unlock();
}
