// SPDX-License-Identifier: GPL-2.0-only
/*
 * A status comes before the answer to its operation. But the answer is delivered
 * in softirq, and the status by a work item, after a completion that can itself
 * be late. So what may be an answer waits on the notice of that status, outside
 * the inbox, where it holds up nothing from other peers.
 */

#include "port/order.h"

void rdsx_order_init(struct rdsx_due *due)
{
	spin_lock_init(&due->lock);
	INIT_LIST_HEAD(&due->notices);
}

/**
 * rdsx_order_expect() - an operation is about to reach the peer
 * @due: of its association
 * @port: its sender
 * @notice: for its status. The notices of @due end in the order of these calls.
 * @after: a peer that has not acknowledged this datagram cannot be answering it
 */
void rdsx_order_expect(struct rdsx_due *due, struct rdsx_port *port,
		       struct rdsx_notice *notice, u64 after)
{
	if (notice->failure_only || notice->due)
		return;
	notice->due = due;
	notice->port = port;
	notice->after = after;
	INIT_LIST_HEAD(&notice->datagrams);
	INIT_LIST_HEAD(&notice->events);

	spin_lock_bh(&due->lock);
	list_add_tail(&notice->node, &due->notices);
	spin_unlock_bh(&due->lock);
}

/* The last status that an arrival has to wait for, or NULL. @origin may be NULL. */
struct rdsx_notice *rdsx_order_holder(struct rdsx_port *port,
				      const struct rdsx_origin *origin)
{
	struct rdsx_due *due = origin ? origin->due ?: &port->own_due : NULL;
	struct rdsx_notice *notice, *holder = NULL;

	lockdep_assert_held(&port->lock);
	if (!due || list_empty(&due->notices))
		return NULL;

	/* The send queue bounds this walk. No datagram may overtake an event. */
	spin_lock(&due->lock);
	list_for_each_entry_reverse(notice, &due->notices, node) {
		if (notice->port == port &&
		    (notice->after <= origin->acked || !list_empty(&notice->events))) {
			holder = notice;
			break;
		}
	}
	spin_unlock(&due->lock);
	return holder;
}

/* The status is about to be queued. Moves into the inbox what has waited for it. */
void rdsx_order_release(struct rdsx_port *port, struct rdsx_notice *notice)
{
	lockdep_assert_held(&port->lock);
	if (!notice->due)
		return;
	spin_lock(&notice->due->lock);
	list_del(&notice->node);
	spin_unlock(&notice->due->lock);

	list_splice_tail(&notice->datagrams, &port->datagrams);
	list_splice_tail(&notice->events, &port->changed);
}
