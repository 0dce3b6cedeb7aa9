// SPDX-License-Identifier: GPL-2.0-only
/*
 * A sender's beginning and end: RDS_CANCEL_SENT_TO, and close(). All of it touches
 * only that socket's messages.
 *
 * The datagrams that close() leaves behind "linger": their sender stays in the lane
 * without a socket, until they are acknowledged or their time is up.
 */

#include <linux/mm.h>
#include <linux/sizes.h>

#include "base/stats.h"
#include "lane/cancel.h"
#include "lane/flow.h"
#include "lane/retire.h"
#include "lane/tx.h"
#include "port/inbox.h"

/* So long without progress, and we give up on others' operations as well. */
#define PATIENCE	(2UL * HZ)
/* Of the host's memory, for all that lingers. Killing a process frees none of it. */
#define HOST_SHARE	16
/* For its first 64th of linger_kib, a socket has twice the room. */
#define SMALL_SHARE_SHIFT	6

/* Returns NULL if memory is short. */
struct rdsx_sender *rdsx_sender_open(struct rdsx_lane *lane, struct rdsx_port *port)
{
	struct rdsx_sender *sender = kzalloc(sizeof(*sender), GFP_KERNEL_ACCOUNT);

	if (!sender)
		return NULL;
	rdsx_sender_init(sender, lane, port);
	rdsx_lane_own(lane);
	list_add_tail(&sender->node, &lane->senders);
	rdsx_lane_add_socket(lane);
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
	return sender;
}

/* It has no messages. */
static void sender_free(struct rdsx_sender *sender)
{
	rdsx_sender_drop_empty_flows(sender);
	list_del(&sender->leaving_node);
	list_del(&sender->turn);
	list_del(&sender->node);
	kfree(sender);
}

static long sender_await_change(struct rdsx_sender *sender, unsigned long changes, long timeout)
{
	return wait_event_timeout(sender->wait, READ_ONCE(sender->changes) != changes, timeout);
}

/* Returns whether operations are still under way. */
static bool sender_cancel(struct rdsx_sender *sender, int dport)
{
	struct rdsx_lane *lane = rdsx_lane_own_for(sender);
	bool busy = rdsx_retire_cancel(sender, dport);

	rdsx_lane_disown(lane, RDSX_PUSH_READY);
	return busy;
}

/* Waits for those, and cancels what is left of their messages. */
static void sender_finish_cancel(struct rdsx_sender *sender, int dport, unsigned long start)
{
	for (;;) {
		struct rdsx_lane *lane = rdsx_lane_own_for(sender);
		bool busy = rdsx_retire_cancel(sender, dport);
		unsigned long changes = sender->changes, now = jiffies;
		unsigned long left = PATIENCE - min3(now - start, now - lane->moved_at, PATIENCE);

		if (busy && !left && lane->channel)
			rdsx_channel_fail(lane->channel, "an operation was cancelled");
		rdsx_lane_disown(lane, RDSX_PUSH_READY);
		if (!busy)
			return;
		sender_await_change(sender, changes, left ?: PATIENCE);
	}
}

static bool sender_leads_to(const struct rdsx_sender *sender, const struct in6_addr *addr)
{
	return !addr || ipv6_addr_equal(&READ_ONCE(sender->lane)->association->key.remote.ip, addr);
}

static void senders_cancel_since(struct xarray *senders, const struct in6_addr *addr, int dport,
				 unsigned long start)
{
	struct rdsx_sender *sender;
	bool busy = false;
	unsigned long id;

	xa_for_each(senders, id, sender)
		if (sender_leads_to(sender, addr))
			busy |= sender_cancel(sender, dport);
	if (!busy)
		return;
	xa_for_each(senders, id, sender)
		if (sender_leads_to(sender, addr))
			sender_finish_cancel(sender, dport, start);
}

/**
 * rdsx_senders_cancel() - drop unacknowledged messages, and wait for their operations
 * @senders: of a socket
 * @addr: only messages to this address
 * @dport: and to this port
 *
 * On return none of them refers to the socket, and the device is done with the memory
 * of their operations. Dead peers are waited for side by side.
 */
void rdsx_senders_cancel(struct xarray *senders, const struct in6_addr *addr, u16 dport)
{
	senders_cancel_since(senders, addr, dport, jiffies);
}

/* Whether an operation of @sender waits only for its turn, or for a Read. */
static bool sender_has_op_in_line(struct rdsx_sender *sender)
{
	const struct rdsx_channel *channel = sender->lane->channel;
	const struct rdsx_message *message;

	if (!channel || READ_ONCE(channel->error) || channel->tx.out_of_room)
		return false;
	list_for_each_entry_reverse(message, &sender->queue, node)
		if (rdsx_message_has_ops(message))
			return true;
	return false;
}

/* Posts what would be under way by now if the socket had a QP to itself. */
static void sender_flush(struct rdsx_sender *sender, unsigned long start, bool keep)
{
	for (;;) {
		unsigned long left = PATIENCE - min(jiffies - start, PATIENCE), changes;
		struct rdsx_lane *lane;
		bool waits;

		rdsx_lane_disown(rdsx_lane_own_for(sender), RDSX_PUSH_ALL);
		lane = rdsx_lane_own_for(sender);
		changes = sender->changes;
		waits = left && sender_has_op_in_line(sender);
		sender->closing = keep && !waits;
		rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
		if (!waits)
			return;
		sender_await_change(sender, changes, left);
	}
}

/**
 * rdsx_senders_finish() - the first half of close()
 * @senders: of the socket
 * @sk: for SO_LINGER, which means what it does for TCP
 *
 * On return its operations have ended, and only datagrams that may linger are left.
 */
void rdsx_senders_finish(struct xarray *senders, const struct sock *sk)
{
	bool asked = sock_flag(sk, SOCK_LINGER);
	long left = asked && !(current->flags & PF_EXITING) ? sk->sk_lingertime : 0;
	unsigned long id, start = jiffies;
	struct rdsx_sender *sender;

	xa_for_each(senders, id, sender)
		sender_flush(sender, start, !asked || sk->sk_lingertime);
	senders_cancel_since(senders, NULL, RDSX_ANY_PORT, start);
	xa_for_each(senders, id, sender)
		if (left > 0)
			left = wait_event_interruptible_timeout(sender->wait,
								!READ_ONCE(sender->nr_messages),
								left);
}

static void abandon_message(struct rdsx_lane *lane, struct rdsx_message *message)
{
	rdsx_net_count(lane->stats, datagrams_abandoned);
	rdsx_retire_cancelled(lane, message);
}

/* For a socket that has left @own so far. As with its budget, the last one may overshoot. */
static bool has_room_to_linger(struct rdsx_association *association, size_t own)
{
	s64 limit = (s64)rdsx_tunable(linger_kib) * SZ_1K;

	/* One socket's backlog must not cost the others their last words. */
	if (own < limit >> SMALL_SHARE_SHIFT)
		limit *= 2;
	return atomic_long_read(&association->lingering_memory) < limit &&
	       atomic_long_read(&rdsx_lingering_memory) >> PAGE_SHIFT <
	       totalram_pages() / HOST_SHARE;
}

/* No receipt can follow close(), and no limit would count the pages. */
static bool return_pages(struct rdsx_message *message)
{
	return !rdsx_message_is_lent(message) || !rdsx_message_repay(message, GFP_KERNEL_ACCOUNT);
}

/* The second half of close(). Afterwards nothing refers to the socket, nor it to @sender. */
void rdsx_sender_close(struct rdsx_sender *sender)
{
	struct rdsx_lane *lane = rdsx_lane_own_for(sender);
	struct rdsx_message *message, *next;
	bool full = false;
	size_t own = 0;

	list_for_each_entry_safe(message, next, &sender->messages, sender_node) {
		/* Room that others make meanwhile must not leave a gap. */
		full = full || !has_room_to_linger(lane->association, own) ||
		       !return_pages(message);
		if (full) {
			abandon_message(lane, message);
			continue;
		}
		rdsx_inbox_acknowledge(sender->port, message, RDS_RDMA_CANCELED);
		rdsx_count_lingering(lane, message, 1);
		own += rdsx_message_footprint(message);
		rdsx_net_count(lane->stats, datagrams_left);
	}
	lane->nr_sockets--;
	sender->port = NULL;
	sender->lingers = true;
	sender->expires = jiffies + msecs_to_jiffies(rdsx_tunable(linger_ms));
	if (sender->nr_messages)
		queue_delayed_work(rdsx_data_wq, &lane->expiry, HZ);
	else
		sender_free(sender);
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
}

/* Frees the closed senders that are done or out of time. Returns whether any is left. */
bool rdsx_lingering_expire(struct rdsx_lane *lane, bool all)
{
	struct rdsx_sender *sender, *next_sender;
	struct rdsx_message *message, *next;
	bool left = false;

	list_for_each_entry_safe(sender, next_sender, &lane->senders, node) {
		if (!sender->lingers)
			continue;
		if (all || time_is_before_eq_jiffies(sender->expires))
			list_for_each_entry_safe(message, next, &sender->messages, sender_node)
				abandon_message(lane, message);
		if (sender->nr_messages)
			left = true;
		else
			sender_free(sender);
		cond_resched();
	}
	return left;
}
