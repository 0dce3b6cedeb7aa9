/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_PORT_H
#define RDSX_PORT_PORT_H

#include <linux/rbtree.h>
#include <linux/rhashtable-types.h>
#include <linux/xarray.h>
#include <net/sock.h>

#include "base/address.h"
#include "base/stats.h"
#include "verbs/poller.h"

struct rdsx_datagram;
struct rdsx_device;
struct rdsx_local_map;
struct rdsx_op;
struct rdsx_shelf;

/* Hashed and compared as bytes, so it has no holes. */
struct rdsx_port_key {
	struct net *net;
	struct rdsx_address addr;
	u32 number;
};

/**
 * struct rdsx_port - what a socket owns
 * @sk: its limits, wait queue and lifetime; freed after an RCU grace period
 * @key: fixed once @bound is set
 * @bound: set once, with release ordering
 * @hash_node: in the table of bound ports
 * @local_map: the congestion map of its address
 * @stats: its namespace's counters
 * @shelf: for what it sends
 * @spare_op: the memory of a small operation that has ended; taken and left by exchange
 * @poller: if it polls, the id of the CQ that is likely to serve it next; or 0. This
 *	and the next two are hints, and have no lock.
 * @polled: the one that it has polled last, and may still hold
 * @heard_from: the association whose delivery has set @poller; ULONG_MAX if a send has
 * @for_io_uring: RDSX_SO_IO_URING
 * @lock: guards the next three groups. Taken in softirq.
 * @closed: nothing more may be queued
 * @device: the one that served its address when last we looked; NULL
 *	for a loopback address
 * @device_epoch: rdsx_address_epoch at that time
 * @rail: the address by which @device was found
 * @datagrams: unread, oldest first
 * @next_datagram: the first of them, if it can be read. Is read without the lock.
 * @unread_bytes: their payload, with @read_of_run
 * @read_of_run: what has been read of the first; its reader adds to it without the lock
 * @unread_memory: their footprint, or more for a run of many
 * @main_sender: whose datagrams have lately taken most of that, if anyone's have
 * @main_lead: by how much
 * @account: is charged for that footprint; exists while the port is bound
 * @congested: its bit in @local_map
 * @was_congested: @unread_bytes has set that since the inbox was last empty
 * @respite: after its cgroup has refused a datagram, ends that congestion
 * @unready: datagrams that wait for their region's sync or release
 * @notices: unread statuses
 * @dues: the struct rdsx_due of each association that owes it a status
 * @changed: regions with an unread event
 * @news: unread peer events
 * @promised_receipts: of MSG_ZEROCOPY sends whose pages are in use
 * @receipts: and those that can be read
 * @congestion_monitor: RDS_CONG_MONITOR
 * @ports_awaited: bit (port % 64) of each port that has held up a send
 * @ports_refused: those of them that made one fail
 * @ports_cleared: those of the latter that have cleared since
 * @waiter_node: in the list of ports with @ports_awaited, under that list's lock
 * @region_work: works through @unready
 * @regions: by key, each with a reference
 * @nr_regions: how many
 * @serves_regions: one of them has been use-once, or has needed syncs. Set without
 *	a lock, before that region is in @regions, and never cleared.
 * @send_bytes: payload of its unacknowledged messages
 * @send_items: those messages, and statuses and receipts that are pending or unread
 * @send_pages: pinned for its operations and loans
 * @stall: while this is pending, poll() does not call the socket writable
 */
struct rdsx_port {
	struct sock sk;

	struct rdsx_port_key key;
	bool bound;
	struct rhash_head hash_node;
	struct rdsx_local_map *local_map;
	struct rdsx_stats __percpu *stats;
	struct rdsx_shelf *shelf;
	struct rdsx_op *spare_op;
	u32 poller;
	u32 polled;
	unsigned long heard_from;
	bool for_io_uring;

	spinlock_t lock;	/* see above */
	bool closed;
	struct rdsx_device *device;
	int device_epoch;
	struct rdsx_address rail;

	struct list_head datagrams;
	struct rdsx_datagram *next_datagram;
	size_t unread_bytes;
	u32 read_of_run;
	size_t unread_memory;
	struct rdsx_address main_sender;
	size_t main_lead;
	struct sock *account;
	bool congested;
	bool was_congested;
	struct timer_list respite;
	struct list_head unready;
	struct list_head notices;
	struct rb_root dues;
	struct list_head changed;
	struct list_head news;
	struct list_head promised_receipts;
	struct list_head receipts;

	bool congestion_monitor;
	u64 ports_awaited;
	u64 ports_refused;
	u64 ports_cleared;

	struct list_head waiter_node;
	struct delayed_work region_work;
	struct xarray regions;
	atomic_t nr_regions;
	bool serves_regions;

	atomic_long_t send_bytes;
	atomic_t send_items;
	atomic_t send_pages;
	struct timer_list stall;
};

static inline bool rdsx_port_is_bound(const struct rdsx_port *port)
{
	return smp_load_acquire(&port->bound); /* pairs with rdsx_port_bind() */
}

/* The kernel doubles what the application sets; RDS counts payload only. */
static inline unsigned int rdsx_port_send_limit(const struct rdsx_port *port)
{
	return READ_ONCE(port->sk.sk_sndbuf) / 2;
}

static inline unsigned int rdsx_port_recv_limit(const struct rdsx_port *port)
{
	return READ_ONCE(port->sk.sk_rcvbuf) / 2;
}

/* Under its lock. */
static inline size_t rdsx_port_unread_bytes(const struct rdsx_port *port)
{
	return port->unread_bytes - READ_ONCE(port->read_of_run);
}

/* SO_BUSY_POLL */
static inline unsigned int rdsx_port_poll_us(const struct rdsx_port *port)
{
#ifdef CONFIG_NET_RX_BUSY_POLL
	return READ_ONCE(port->sk.sk_ll_usec);
#else
	return 0;
#endif
}

/* The caller may sleep now, and then needs the interrupt. */
static inline void rdsx_port_stop_polling(struct rdsx_port *port)
{
	if (unlikely(rdsx_port_poll_us(port)))
		rdsx_poller_leave(READ_ONCE(port->polled), false);
}

bool rdsx_port_has_sleeper(struct rdsx_port *port);

static inline void rdsx_port_relies_on(struct rdsx_port *port, struct rdsx_poller *poller)
{
	const void *holder = READ_ONCE(poller->holder);

	/* It lets go of the CQ before it sleeps, so only another can hold it up. */
	if (!rdsx_port_poll_us(port) || (holder && holder != port && rdsx_port_has_sleeper(port)))
		rdsx_poller_note_sleeper(poller);
}

/* Something has come for @port from @association, by the CQ of @poller. */
static inline void rdsx_port_served_by(struct rdsx_port *port, unsigned long association,
				       struct rdsx_poller *poller)
{
	if (unlikely(rdsx_port_poll_us(port))) {
		WRITE_ONCE(port->heard_from, association);
		WRITE_ONCE(port->poller, poller->id);
	}
	rdsx_port_relies_on(port, poller);
}

void rdsx_port_grow_buffer(struct rdsx_port *port, int *size, unsigned int set_by_user);
struct rdsx_device *rdsx_port_device(struct rdsx_port *port, struct rdsx_address *rail);
void rdsx_port_wake(struct rdsx_port *port, __poll_t events);

#endif
