// SPDX-License-Identifier: GPL-2.0-only
/*
 * A status comes before the answer to its operation. But the completion that
 * gives the status can be later than the answer. So what may be an answer waits
 * on the notice of that status, outside the inbox, where it holds up nothing
 * from other peers.
 */

#include "port/order.h"

static int due_compare(const void *association, const struct rb_node *node)
{
	unsigned long wanted = *(const unsigned long *)association;
	unsigned long found = rb_entry(node, struct rdsx_due, node)->association;

	return wanted < found ? -1 : wanted > found;
}

static bool due_is_less(struct rb_node *node, const struct rb_node *other)
{
	return due_compare(&rb_entry(node, struct rdsx_due, node)->association, other) < 0;
}

/**
 * rdsx_order_expect() - an operation is about to reach the peer
 * @port: its sender
 * @due: of that port and the operation's association
 * @lane: the number of its lane
 * @notice: for its status
 * @after: a peer that has not acknowledged this datagram cannot be answering it
 */
void rdsx_order_expect(struct rdsx_port *port, struct rdsx_due *due, unsigned int lane,
		       struct rdsx_notice *notice, u64 after)
{
	if (notice->failure_only || notice->due)
		return;
	notice->due = due;
	notice->after = after;
	INIT_LIST_HEAD(&notice->datagrams);
	INIT_LIST_HEAD(&notice->events);

	spin_lock_bh(&port->lock);
	if (list_empty(&due->notices))
		rb_add(&due->node, &port->dues, due_is_less);
	due->lane = lane;
	list_add_tail(&notice->node, &due->notices);
	spin_unlock_bh(&port->lock);
}

/* The slow half of rdsx_order_holder(). */
struct rdsx_notice *__rdsx_order_holder(struct rdsx_port *port, const struct rdsx_origin *origin)
{
	struct rdsx_notice *notice;
	struct rb_node *node;
	struct rdsx_due *due;

	lockdep_assert_held(&port->lock);
	node = rb_find(&origin->association, &port->dues, due_compare);
	if (!node)
		return NULL;
	due = rb_entry(node, struct rdsx_due, node);

	/* The send queue bounds this walk. Nothing may overtake what waits already. */
	list_for_each_entry_reverse(notice, &due->notices, node)
		if (due->lane != origin->lane || notice->after <= origin->acked ||
		    !list_empty(&notice->datagrams) || !list_empty(&notice->events))
			return notice;
	return NULL;
}

/* What has waited for @notice goes on: to an earlier one, or into the inbox. */
void rdsx_order_release(struct rdsx_port *port, struct rdsx_notice *notice)
{
	struct rdsx_due *due = notice->due;
	struct rdsx_notice *earlier;

	lockdep_assert_held(&port->lock);
	if (!due)
		return;
	earlier = list_is_first(&notice->node, &due->notices) ? NULL :
		  list_prev_entry(notice, node);
	list_splice_tail(&notice->datagrams, earlier ? &earlier->datagrams : &port->datagrams);
	list_splice_tail(&notice->events, earlier ? &earlier->events : &port->changed);

	list_del(&notice->node);
	if (list_empty(&due->notices))
		rb_erase(&due->node, &port->dues);
	notice->due = NULL;
}

/* Its operation will be posted again, and nothing can have answered it so far. */
void rdsx_order_withdraw(struct rdsx_port *port, struct rdsx_notice *notice)
{
	spin_lock_bh(&port->lock);
	rdsx_order_release(port, notice);
	rdsx_order_publish(port);
	spin_unlock_bh(&port->lock);
	rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM);
}
