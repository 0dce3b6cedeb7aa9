/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_FLOW_H
#define RDSX_LANE_FLOW_H

#include "lane/lane.h"

void rdsx_sender_init(struct rdsx_sender *sender, struct rdsx_lane *lane, struct rdsx_port *port);

/* The rest is under the lane's lock. */
struct rdsx_message *rdsx_sender_next(struct rdsx_sender *sender);
void rdsx_sender_restart(struct rdsx_sender *sender);
void rdsx_sender_drop_empty_flows(struct rdsx_sender *sender);
void rdsx_flows_resume(struct rdsx_lane *lane);

/* It may have something to post. If not, its turn shows that. */
static inline void rdsx_sender_mark_ready(struct rdsx_sender *sender)
{
	if (list_empty(&sender->turn))
		list_add_tail(&sender->turn, &sender->lane->ready);
}

/* Its running operations that the adapters do. */
static inline unsigned int rdsx_sender_on_adapters(const struct rdsx_sender *sender)
{
	return sender->running[RDSX_OP_READ] + sender->running[RDSX_OP_WRITE] +
	       sender->running[RDSX_OP_ATOMIC] - sender->nr_calls;
}

static inline bool rdsx_sender_has_more(const struct rdsx_sender *sender)
{
	return !list_empty(&sender->queue) || !list_empty(&sender->active) ||
	       !list_empty(&sender->resumed);
}

/* It has no flow, no operation under way and no wish to move. */
static inline bool rdsx_sender_only_queues(const struct rdsx_sender *sender)
{
	return RB_EMPTY_ROOT(&sender->flows) && list_empty(&sender->active) &&
	       !sender->draining && !sender->running[RDSX_OP_READ] && !sender->destination;
}

/*
 * Whether all that is left of its first active message is the datagram. A Write need
 * only be posted for that. Of a Read or an atomic, the result must have come.
 */
static inline bool rdsx_sender_owes_datagram(struct rdsx_sender *sender)
{
	const struct rdsx_message *first;
	const struct rdsx_op *transfer;

	first = list_first_entry_or_null(&sender->active, struct rdsx_message, node);
	if (!first || first->attached[1].op)
		return false;
	transfer = first->attached[0].op;
	return !transfer || (transfer->kind == RDSX_OP_WRITE && rdsx_op_posted(transfer));
}

/* For close() and RDS_CANCEL_SENT_TO, which read @changes under the lock and then wait. */
static inline void rdsx_sender_changed(struct rdsx_sender *sender)
{
	WRITE_ONCE(sender->changes, sender->changes + 1);
	if (wq_has_sleeper(&sender->wait))
		wake_up_all(&sender->wait);
}

#endif
