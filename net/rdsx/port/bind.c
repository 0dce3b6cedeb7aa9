// SPDX-License-Identifier: GPL-2.0-only
/* Binding, and the table in which incoming datagrams find their port. */

#include <linux/hash.h>
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "port/account.h"
#include "port/bind.h"
#include "port/budget.h"
#include "port/congestion.h"
#include "port/inbox.h"
#include "port/receipt.h"
#include "port/regions.h"

/* Port 0 answers pings, and mainline's TCP transport owns port 1. */
#define FIRST_PORT	2
#define NR_PORTS	(U16_MAX + 1 - FIRST_PORT)

static struct rhashtable ports;

/* One multiplication will do. Its high bits are the good ones, and the table uses the low. */
static __always_inline u32 port_key_hash(const void *data, u32 len, u32 seed)
{
	const struct rdsx_port_key *key = data;
	u64 where = ipv6_addr_hash(&key->addr.ip) ^ net_hash_mix(key->net) ^ seed;

	return swab32(hash_64(where << 16 | key->number, 32));
}

static __always_inline int port_key_differs(struct rhashtable_compare_arg *arg, const void *port)
{
	const struct rdsx_port_key *a = arg->key, *b = &((const struct rdsx_port *)port)->key;

	return a->number != b->number || a->net != b->net || !rdsx_addr_equal(&a->addr, &b->addr);
}

static const struct rhashtable_params table_params = {
	.hashfn = port_key_hash,
	.obj_cmpfn = port_key_differs,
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
	port->stats = rdsx_stats_of(sock_net(&port->sk));
	sock_set_flag(&port->sk, SOCK_RCU_FREE);
	spin_lock_init(&port->lock);
	INIT_LIST_HEAD(&port->waiter_node);
	INIT_LIST_HEAD(&port->changed);
	INIT_LIST_HEAD(&port->news);
	INIT_LIST_HEAD(&port->promised_receipts);
	INIT_LIST_HEAD(&port->receipts);
	xa_init(&port->regions);
	rdsx_inbox_init(port);
	rdsx_budget_init(port);
}

static int claim_number(struct rdsx_port *port, u16 number)
{
	int err;

	port->key.number = number;
	err = rhashtable_lookup_insert_fast(&ports, &port->hash_node,
					    table_params);
	return err == -EEXIST ? -EADDRINUSE : err;
}

static int claim_any_number(struct rdsx_port *port)
{
	u32 i, start = get_random_u16();
	int err = -EADDRINUSE;

	for (i = 0; i < NR_PORTS && err == -EADDRINUSE; i++)
		err = claim_number(port, FIRST_PORT + (start + i) % NR_PORTS);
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
	port->shelf = rdsx_shelf_create(device ? device->numa_node : NUMA_NO_NODE,
					GFP_KERNEL_ACCOUNT);
	if (!port->local_map || !port->shelf)
		err = -ENOMEM;
	else if (!number)
		err = claim_any_number(port);
	else
		err = number < FIRST_PORT ? -EINVAL : claim_number(port, number);
	if (err) {
		rdsx_shelf_close(port->shelf);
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
	rdsx_receipts_close(port);
	rdsx_shelf_close(port->shelf);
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
