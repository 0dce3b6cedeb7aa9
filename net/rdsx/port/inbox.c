// SPDX-License-Identifier: GPL-2.0-only
/* What waits for recvmsg(): datagrams and the statuses of operations. */

#include <linux/rdsx.h>
#include <linux/sizes.h>
#include <linux/wait_bit.h>
#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "memory/sync.h"
#include "base/work.h"
#include "port/account.h"
#include "port/budget.h"
#include "port/congestion.h"
#include "port/inbox.h"
#include "port/regions.h"

/* Nothing tells when a cgroup has room again. */
#define RESPITE	(HZ / 10)
/* For so long, unpinning a dead region is left to whoever reads its datagram. */
#define READER_FIRST	(HZ / 50)
/* What a datagram counts for at least, so that the cap bounds their number too. */
#define LEAST_WEIGHT	256

static u32 datagram_weight(const struct rdsx_datagram *datagram)
{
	return max(rdsx_datagram_footprint(datagram), datagram->count * LEAST_WEIGHT);
}

static u64 memory_cap(const struct rdsx_port *port)
{
	return (u64)rdsx_tunable(socket_recv_kib) * SZ_1K +
	       READ_ONCE(port->sk.sk_rcvbuf);
}

/* Memory counts too, or empty datagrams would run into the cap unwarned. */
static __always_inline void update_congestion(struct rdsx_port *port)
{
	unsigned int limit = rdsx_port_recv_limit(port);
	size_t unread = rdsx_port_unread_bytes(port);
	u64 cap = memory_cap(port);

	if (likely(!port->congested)) {
		if (unlikely(unread > limit))
			port->was_congested = true;
		if (unlikely(unread > limit || port->unread_memory > cap / 2))
			rdsx_congestion_set(port, true);
	} else if (unread < limit / 2 && port->unread_memory < cap / 4) {
		rdsx_congestion_set(port, false);
	}
}

static void inbox_end_respite(struct timer_list *timer)
{
	struct rdsx_port *port = container_of(timer, typeof(*port), respite);

	spin_lock_bh(&port->lock);
	if (!port->closed)
		update_congestion(port);
	spin_unlock_bh(&port->lock);
}

/* A sender that ignores congestion must leave room for the others' datagrams. */
static bool inbox_has_room(const struct rdsx_port *port, const struct rdsx_address *from)
{
	u64 cap = memory_cap(port);

	return likely(port->unread_memory < cap - cap / 4) ||
	       (port->unread_memory < cap && !rdsx_addr_equal(from, &port->main_sender));
}

/* A majority vote by memory, which needs no record for each sender. */
static void weigh_sender(struct rdsx_port *port, const struct rdsx_datagram *datagram)
{
	size_t weight = datagram_weight(datagram);

	if (rdsx_addr_equal(&datagram->from, &port->main_sender)) {
		port->main_lead += weight;
	} else if (port->main_lead >= weight) {
		port->main_lead -= weight;
	} else {
		port->main_sender = datagram->from;
		port->main_lead = weight - port->main_lead;
	}
}

static bool inbox_charge(struct rdsx_port *port, const struct rdsx_datagram *datagram)
{
	lockdep_assert_held(&port->lock);
	if (!rdsx_account_charge(port->account, rdsx_datagram_footprint(datagram)))
		return false;
	port->unread_memory += datagram_weight(datagram);
	return true;
}

static void inbox_uncharge(struct rdsx_port *port, const struct rdsx_datagram *datagram)
{
	rdsx_account_refund(port->account, rdsx_datagram_footprint(datagram));
	port->unread_memory -= datagram_weight(datagram);
	port->main_lead = min(port->main_lead, port->unread_memory);
}

static bool uses_up(const struct rdsx_region *region, const struct rdsx_access *access)
{
	return region->flags & RDSX_REGION_USE_ONCE && access->kind != RDSX_ACCESS_ATOMIC;
}

/* Syncing and releasing sleep, so a datagram waits for them in its place. */
static void inbox_serve_region(struct rdsx_port *port, struct rdsx_datagram *datagram)
{
	rdsx_region_announce(datagram->region, &datagram->access);
	if (uses_up(datagram->region, &datagram->access))
		rdsx_port_release_region(port, datagram->region);
	rdsx_region_put(datagram->region);
}

static void rdsx_inbox_region_work(struct work_struct *work)
{
	struct rdsx_port *port = container_of(work, typeof(*port), region_work.work);
	struct rdsx_datagram *datagram;
	LIST_HEAD(unready);

	spin_lock_bh(&port->lock);
	list_splice_init(&port->unready, &unready);
	while ((datagram = list_first_entry_or_null(&unready, typeof(*datagram), unready_node))) {
		list_del_init(&datagram->unready_node);
		spin_unlock_bh(&port->lock);
		inbox_serve_region(port, datagram);

		spin_lock_bh(&port->lock);
		smp_store_release(&datagram->region, NULL); /* see rdsx_inbox_prepare() */
		smp_mb(); /* before the look for a waiter */
		wake_up_var(&datagram->region);
		rdsx_order_publish(port);
		rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM);
	}
	spin_unlock_bh(&port->lock);
}

/* The slow half of rdsx_inbox_prepare(). */
void __rdsx_inbox_prepare(struct rdsx_port *port, struct rdsx_datagram *datagram)
{
	bool ours;

	spin_lock_bh(&port->lock);
	ours = !list_empty(&datagram->unready_node);
	list_del_init(&datagram->unready_node);
	spin_unlock_bh(&port->lock);
	if (ours) {
		inbox_serve_region(port, datagram);
		WRITE_ONCE(datagram->region, NULL);
	} else {
		/* As in rdsx_inbox_prepare(). */
		wait_var_event(&datagram->region, !smp_load_acquire(&datagram->region));
	}
}

/* Returns a reference to the region of @access, if that leaves something to do. */
static struct rdsx_region *region_to_serve(struct rdsx_port *port,
					   const struct rdsx_access *access)
{
	struct rdsx_region *region;
	u64 offset;

	if (access->kind == RDSX_ACCESS_NONE ||
	    !(READ_ONCE(port->serves_regions) || READ_ONCE(rdsx_late_syncs)))
		return NULL;
	region = rdsx_region_find(&port->regions, access->key);
	if (!region)
		return NULL;

	/* A datagram that is sent again can be about an earlier holder of the key. */
	if ((access->kind == RDSX_ACCESS_UNKNOWN ||
	     rdsx_region_place(region, access->addr, 0, &offset)) &&
	    (uses_up(region, access) ||
	     (READ_ONCE(region->needs_syncs) && access->kind != RDSX_ACCESS_READ)))
		return region;
	rdsx_region_put(region);
	return NULL;
}

/* With its one key dead and nothing to sync, a region is not worth a work item. */
static void inbox_plan_region(struct rdsx_port *port, struct rdsx_datagram *datagram,
			      const struct rdsx_access *access)
{
	const struct rdsx_region *region = datagram->region;

	datagram->access = *access;
	datagram->left_to_reader = READ_ONCE(region->state) == RDSX_REGION_INVALID &&
				   !READ_ONCE(region->needs_syncs) &&
				   !rdsx_region_is_charted(region) &&
				   list_is_singular(&region->openings);
	list_add_tail(&datagram->unready_node, &port->unready);
	if (datagram->left_to_reader)
		queue_delayed_work(rdsx_region_wq, &port->region_work, READER_FIRST);
	else
		mod_delayed_work(rdsx_region_wq, &port->region_work, 0);
}

/**
 * rdsx_inbox_deliver() - queue a whole datagram, or a run; does not sleep
 * @port: found under RCU
 * @datagram: taken over on success
 * @access: the operation that came before it
 * @origin: NULL if it has not come over a connection
 *
 * Return: 0, -ENOBUFS if the port has no room for this sender, -ENOMEM if its
 * cgroup refuses the charge, or -EPIPE if it is closed. After the first two the
 * port is congested.
 */
int rdsx_inbox_deliver(struct rdsx_port *port, struct rdsx_datagram *datagram,
		       const struct rdsx_access *access, const struct rdsx_origin *origin)
{
	bool ready = false;
	int err = 0;

	datagram->stage_began[RDS_MSG_RX_DGRAM_DELIVERED] = rdsx_trace_clock();
	datagram->queued_at = sock_flag(&port->sk, SOCK_RCVTSTAMP) ? ktime_get_real() : 0;
	if (origin)
		rdsx_port_served_by(port, origin->association, origin->poller);

	spin_lock_bh(&port->lock);
	if (unlikely(port->closed)) {
		err = -EPIPE;
	} else if (!inbox_has_room(port, &datagram->from)) {
		/* The cap may have been lowered since the last datagram. */
		update_congestion(port);
		err = -ENOBUFS;
	} else if (!inbox_charge(port, datagram)) {
		rdsx_congestion_set(port, true);
		mod_timer(&port->respite, jiffies + RESPITE);
		err = -ENOMEM;
	} else {
		struct rdsx_notice *holder = rdsx_order_holder(port, origin);

		datagram->region = region_to_serve(port, access);
		if (datagram->region)
			inbox_plan_region(port, datagram, access);
		ready = !holder && (!datagram->region || datagram->left_to_reader);
		list_add_tail(&datagram->node, holder ? &holder->datagrams : &port->datagrams);
		port->unread_bytes += datagram->bytes;
		weigh_sender(port, datagram);
		/* Before anyone can read it. */
		rdsx_net_count_n(port->stats, datagrams_received, datagram->count);
		update_congestion(port);
		if (!port->next_datagram)
			rdsx_order_publish(port);
	}
	spin_unlock_bh(&port->lock);

	if (ready)
		rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM);
	return err;
}

/* The reader is done with @view, the first of @datagram. A run is accounted for at its end. */
void rdsx_inbox_consume_datagram(struct rdsx_port *port, struct rdsx_datagram *datagram,
				 const struct rdsx_view *view)
{
	bool last = rdsx_view_is_last(datagram, view);

	trace_rdsx_datagram_read(port, datagram, view);
	if (!last) {
		WRITE_ONCE(datagram->cursor, view->at + view->len);
		WRITE_ONCE(port->read_of_run, port->read_of_run + view->len);
		if (likely(!READ_ONCE(port->congested)))
			return;
	}
	spin_lock_bh(&port->lock);
	if (last) {
		list_del(&datagram->node);
		rdsx_order_publish(port);
		port->unread_bytes -= datagram->bytes;
		WRITE_ONCE(port->read_of_run, 0);
		inbox_uncharge(port, datagram);
	}
	if (unlikely(port->congested))
		update_congestion(port);
	/* The reader has run dry while senders were held back, or just after. */
	if (unlikely(port->was_congested) && list_empty(&port->datagrams)) {
		port->was_congested = false;
		rdsx_port_grow_buffer(port, &port->sk.sk_rcvbuf, SOCK_RCVBUF_LOCK);
	}
	spin_unlock_bh(&port->lock);
	if (last)
		rdsx_datagram_destroy(datagram);
}

/* Takes over @notice. @status is an RDS_RDMA_* value. */
void rdsx_inbox_notify(struct rdsx_port *port, struct rdsx_notice *notice,
		       s32 status)
{
	if (notice->failure_only && (status == RDS_RDMA_SUCCESS ||
				     status == RDS_RDMA_CANCELED)) {
		kfree(notice);
		rdsx_budget_return(port, 0, 1, 0);
		return;
	}

	notice->status = status;
	spin_lock_bh(&port->lock);
	rdsx_order_release(port, notice);
	list_add_tail(&notice->node, &port->notices);
	rdsx_order_publish(port);
	spin_unlock_bh(&port->lock);
	rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM);
}

/* @message stops counting against @port, which may hear why. */
void rdsx_inbox_acknowledge(struct rdsx_port *port, struct rdsx_message *message, s32 status)
{
	rdsx_budget_return(port, message->payload.len, 1, message->lent_pages);
	if (message->notice)
		rdsx_inbox_notify(port, message->notice, status);
	message->notice = NULL;
}

struct rdsx_notice *rdsx_inbox_notice(struct rdsx_port *port)
{
	struct rdsx_notice *notice;

	if (list_empty(&port->notices))
		return NULL;
	spin_lock_bh(&port->lock);
	notice = list_first_entry(&port->notices, struct rdsx_notice, node);
	spin_unlock_bh(&port->lock);
	return notice;
}

void rdsx_inbox_consume_notice(struct rdsx_port *port,
			       struct rdsx_notice *notice)
{
	spin_lock_bh(&port->lock);
	list_del(&notice->node);
	spin_unlock_bh(&port->lock);
	kfree(notice);
	rdsx_budget_return(port, 0, 1, 0);
}

void rdsx_inbox_init(struct rdsx_port *port)
{
	INIT_LIST_HEAD(&port->datagrams);
	INIT_LIST_HEAD(&port->unready);
	INIT_LIST_HEAD(&port->notices);
	timer_setup(&port->respite, inbox_end_respite, 0);
	INIT_DELAYED_WORK(&port->region_work, rdsx_inbox_region_work);
}

void rdsx_inbox_close(struct rdsx_port *port)
{
	struct rdsx_datagram *datagram, *next_datagram;
	struct rdsx_notice *notice, *next_notice;

	spin_lock_bh(&port->lock);
	port->closed = true;
	rdsx_congestion_set(port, false);
	spin_unlock_bh(&port->lock);
	flush_delayed_work(&port->region_work);
	timer_delete_sync(&port->respite);

	list_for_each_entry_safe(datagram, next_datagram, &port->datagrams, node) {
		inbox_uncharge(port, datagram);
		rdsx_datagram_destroy(datagram);
	}
	list_for_each_entry_safe(notice, next_notice, &port->notices, node)
		kfree(notice);
}
