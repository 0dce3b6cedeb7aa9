// SPDX-License-Identifier: GPL-2.0-only
/*
 * The books of outgoing messages: every way in which one can leave.
 *
 * An operation ends with its completion, or when it has failed. A datagram stays
 * until it is acknowledged or cancelled, across any number of connections, unless
 * its operation fails.
 *
 * The message of an operation also announces the silent Writes before it. So once
 * one of those has failed, such operations fail too, until the program knows. So do
 * atomics behind any Write that was dropped: an unlock must not pass it.
 * Plain datagrams go on, unless their socket closes.
 */

#include <linux/sched/signal.h>
#include <trace/events/rdsx.h>

#include "lane/flow.h"
#include "lane/ledger.h"
#include "lane/retire.h"
#include "lane/slots.h"
#include "port/budget.h"
#include "port/inbox.h"

atomic_long_t rdsx_lingering_memory;

/* @sign is 1 when @message begins to linger, and -1 when it ends. */
void rdsx_count_lingering(struct rdsx_lane *lane, const struct rdsx_message *message, int sign)
{
	long footprint = sign * (long)rdsx_message_footprint(message);

	atomic_add(sign, &lane->association->nr_lingering);
	atomic_long_add(footprint, &lane->association->lingering_memory);
	atomic_long_add(footprint, &rdsx_lingering_memory);
}

/* @message stops being its sender's, if it still is. The socket may hear @status. */
static void retire_from_sender(struct rdsx_lane *lane, struct rdsx_message *message, s32 status)
{
	struct rdsx_sender *sender = message->sender;

	if (!sender)
		return;
	/* The peer has it, so whatever the device may still read is thrown away. */
	if (status == RDS_RDMA_SUCCESS) {
		rdsx_retire_receipt(message);
		rdsx_ledger_add(lane, RDSX_TOTAL_SENT, message->payload.len);
	}
	/* Its operation has run, but the peer may never hear of it. */
	if (message->awaits_ack && (status || message->cancelled))
		status = RDS_RDMA_DROPPED;
	if (sender->port)
		rdsx_inbox_acknowledge(sender->port, message, status);
	else if (sender->lingers)
		rdsx_count_lingering(lane, message, -1);
	list_del(&message->sender_node);
	message->sender = NULL;
	sender->queued_bytes -= message->payload.len;
	WRITE_ONCE(sender->nr_messages, sender->nr_messages - 1);
	WRITE_ONCE(lane->nr_messages, lane->nr_messages - 1);
	if (sender->closing)
		rdsx_sender_changed(sender);
}

/*
 * A lost Write is told by its own status, or by that of the next silent Write or
 * operation with a message that fails. A program that wants no status of that
 * message does not want to know.
 */
static void note_lost_write(const struct rdsx_message *message,
			    struct rdsx_attachment *attachment)
{
	struct rdsx_sender *sender = message->sender;

	if (message->silent && attachment->op->kind == RDSX_OP_READ)
		return;
	if (message->silent) {
		sender->loss_untold = true;
		sender->doomed_until = sender->next_position;
	}
	if (sender->loss_untold && attachment->notice) {
		attachment->notice->tells_of_loss = true;
		atomic_inc(&sender->losses_unheard);
	}
	if (attachment->notice || !message->silent)
		sender->loss_untold = false;
}

static void note_failed_op(const struct rdsx_message *message, struct rdsx_attachment *attachment,
			   s32 status)
{
	struct rdsx_sender *sender = message->sender;

	if (message->position < sender->failed_from ||
	    (message->position >= sender->failed_until && !atomic_read(&sender->failures_unheard)))
		sender->failed_from = message->position;
	sender->failed_until = sender->next_position;
	if (attachment->notice) {
		attachment->notice->failed_sender = sender;
		atomic_inc(&sender->failures_unheard);
	}
	if (status == RDS_RDMA_DROPPED && attachment->op->kind == RDSX_OP_WRITE) {
		sender->dropped_write = true;
		sender->atomics_doomed_until = sender->next_position;
	}
	note_lost_write(message, attachment);
}

/*
 * The Read or Write of a message that @awaits_ack has run. Arrivals wait for its status only
 * while the datagram is posted: until then none is an answer, and the port may be congested.
 */
static void defer_status(struct rdsx_message *message, struct rdsx_notice *notice)
{
	if (!message->header.seq)
		rdsx_order_withdraw(message->sender->port, notice);
	message->notice = notice;
}

/* The device is done with the operation. Its pages are unpinned before the program hears. */
void rdsx_retire_op(struct rdsx_message *message, struct rdsx_attachment *attachment, s32 status)
{
	struct rdsx_sender *sender = message->sender;
	struct rdsx_op *op = attachment->op;
	unsigned int pages = op->nr_pages;

	if ((status == RDS_RDMA_SUCCESS && op->unanswered) ||
	    (status == RDS_RDMA_CANCELED && (op->touched || op->posted.bytes)))
		status = RDS_RDMA_DROPPED;
	trace_rdsx_op_ended(&sender->lane->association->key, op, status);
	rdsx_ledger_add_op(sender->lane, op, status);
	if (status && (status != RDS_RDMA_CANCELED || sender->closing))
		note_failed_op(message, attachment, status);
	if (message->begun && rdsx_op_posted(op))
		sender->running[op->kind]--;
	if (unlikely(op->slot))
		rdsx_slot_leave(sender->lane, op);

	rdsx_op_destroy(op, sender->lane->owned);
	rdsx_budget_return(sender->port, 0, 0, pages);
	if (unlikely(message->awaits_ack) && attachment == message->attached && !status)
		defer_status(message, attachment->notice);
	else if (attachment->notice)
		rdsx_inbox_notify(sender->port, attachment->notice, status);
	*attachment = (struct rdsx_attachment) {};
	if (!rdsx_message_has_ops(message)) {
		message->begun = false;
		list_del_init(&message->op_node);
	}
	rdsx_sender_changed(sender);
}

/* Takes @message off the books. Whatever of it has no status yet gets @status. */
void rdsx_retire_message(struct rdsx_lane *lane, struct rdsx_message *message, s32 status)
{
	rdsx_lane_assert_held(lane);
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		if (unlikely(message->attached[i].op))
			rdsx_retire_op(message, &message->attached[i], status);
	if (!message->silent && !rdsx_is_congestion_map(&message->header))
		trace_rdsx_datagram_retired(&lane->association->key, &message->header,
					    message->cancelled ? RDS_RDMA_CANCELED : status);
	retire_from_sender(lane, message, status);
	list_del(&message->node);
	lane->batch_bytes -= message->weight;
	if (unlikely(lane->checked == message))
		lane->checked = NULL;

	if (message->refs == 1)
		rdsx_message_unmap(message);
	rdsx_retire_put(message);
}

/* @message cannot be posted. Its operations may have run on an earlier connection. */
void rdsx_retire_unpostable(struct rdsx_lane *lane, struct rdsx_message *message)
{
	rdsx_retire_message(lane, message, rdsx_message_is_touched(message) ? RDS_RDMA_DROPPED :
									      RDS_RDMA_OTHER_ERROR);
}

/* No more of @attachment is posted, for the reason @status. None of @message is in flight. */
void rdsx_retire_unfinished(struct rdsx_message *message, struct rdsx_attachment *attachment,
			    s32 status)
{
	struct rdsx_sender *sender = message->sender;
	const struct rdsx_op *op = attachment->op;

	if (op->kind != RDSX_OP_READ && (op->touched || op->posted.bytes))
		status = RDS_RDMA_DROPPED;
	rdsx_retire_op(message, attachment, status);
	rdsx_retire_message(sender->lane, message,
			    message->cancelled ? RDS_RDMA_CANCELED : RDS_RDMA_DROPPED);
	rdsx_retire_behind_failure(sender);
}

/* No operation of @message is under way. */
void rdsx_retire_cancelled(struct rdsx_lane *lane, struct rdsx_message *message)
{
	const struct rdsx_op *transfer = message->attached[0].op;

	/* It can make no call any more, but the end of a connection syncs too. */
	if (transfer && transfer->left_unsynced && lane->channel)
		rdsx_channel_fail(lane->channel, "an operation was cancelled");
	message->cancelled = true;
	if (message == lane->framing)	/* the peer expects the rest of it */
		retire_from_sender(lane, message, RDS_RDMA_CANCELED);
	else
		rdsx_retire_message(lane, message, RDS_RDMA_CANCELED);
}

/* Whether the posted operations of @message have completed, and can be ended from here. */
static bool ops_can_end(struct rdsx_lane *lane, const struct rdsx_message *message)
{
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		if (message->attached[i].op && message->attached[i].op->parts_in_flight)
			return false;
	for (int i = 0; i < RDSX_MESSAGE_OPS && !lane->owned; i++) {
		if (message->attached[i].op && rdsx_op_destroy_sleeps(message->attached[i].op)) {
			rdsx_lane_kick(lane);
			return false;
		}
	}
	return true;
}

/* The operations of @message that are posted have succeeded. */
void rdsx_retire_completed_ops(struct rdsx_lane *lane, struct rdsx_message *message)
{
	struct rdsx_sender *sender = message->sender;

	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		if (message->attached[i].op && rdsx_op_posted(message->attached[i].op))
			rdsx_retire_op(message, &message->attached[i], RDS_RDMA_SUCCESS);

	if (rdsx_message_has_ops(message))
		list_move_tail(&message->op_node, &lane->partial);
	else if (message->cancelled)
		rdsx_retire_cancelled(lane, message);
	else if (message->silent && list_empty(&message->node))
		rdsx_retire_message(lane, message, RDS_RDMA_SUCCESS);
	if (rdsx_sender_has_more(sender))
		rdsx_sender_mark_ready(sender);
}

/* An ack that cannot be true counts for nothing. */
u64 rdsx_valid_ack(struct rdsx_channel *channel)
{
	u64 acked = atomic64_read(&channel->acked);

	if (likely(acked <= channel->tx.last_seq))
		return acked;
	rdsx_channel_rule_broken(channel, "acknowledgment of what was never sent");
	return 0;
}

/* Nobody is to hear of its end, and its socket is open. */
static __always_inline bool message_ends_quietly(const struct rdsx_message *message)
{
	return !message->notice && !message->lent_pages &&
	       !rdsx_message_has_ops(message) && message->sender->port &&
	       !message->sender->closing && !trace_rdsx_datagram_retired_enabled();
}

/* As rdsx_retire_message(), for the oldest that are sent: such ones of one socket, in a row. */
static void retire_batch(struct rdsx_lane *lane, struct rdsx_message *message, u64 acked)
{
	struct rdsx_sender *sender = message->sender;
	struct rdsx_shelf *shelf = sender->port->shelf;
	struct rdsx_buffer *unused = NULL;
	unsigned int count = 0;
	u32 bytes = 0;

	do {
		struct rdsx_message *next = list_next_entry(message, node);

		count++;
		bytes += message->payload.len;
		list_del(&message->sender_node);
		message->sender = NULL;
		if (message->refs == 1 && message->payload.buffer.shelf == shelf) {
			message->payload.buffer.next = unused;
			unused = &message->payload.buffer;
		} else {
			rdsx_message_put(message);
		}
		message = next;
	} while (!list_entry_is_head(message, &lane->sent, node) && message->sender == sender &&
		 message->header.seq <= acked && message_ends_quietly(message) && bytes < INT_MAX);
	__list_del(&lane->sent, &message->node);

	if (unused)
		rdsx_shelf_return(unused);
	sender->queued_bytes -= bytes;
	rdsx_ledger_add(lane, RDSX_TOTAL_SENT, bytes);
	WRITE_ONCE(sender->nr_messages, sender->nr_messages - count);
	WRITE_ONCE(lane->nr_messages, lane->nr_messages - count);
	rdsx_budget_return(sender->port, bytes, count, 0);
}

static void retire_acknowledged(struct rdsx_lane *lane, u64 acked)
{
	struct rdsx_message *message;

	while ((message = list_first_entry_or_null(&lane->sent, typeof(*message), node))) {
		struct rdsx_sender *sender = message->sender;

		/* An ack can overtake the completion that ends an operation. */
		if (message->header.seq > acked || rdsx_message_has_ops(message))
			break;
		if (sender->port && list_empty(&sender->queue) && RB_EMPTY_ROOT(&sender->flows))
			rdsx_budget_note_drained(sender->port);
		if (message_ends_quietly(message))
			retire_batch(lane, message, acked);
		else
			rdsx_retire_message(lane, message, RDS_RDMA_SUCCESS);
	}
}

/* The work of rdsx_retire_finished(). */
void __rdsx_retire_finished(struct rdsx_channel *channel)
{
	struct rdsx_send_queue *sq = &channel->queue.sq;
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *message, *next;
	u64 acked = rdsx_valid_ack(channel);

	rdsx_lane_assert_held(lane);
	channel->tx.ack_taken = acked;
	if (READ_ONCE(sq->completed) != sq->reaped) {
		rdsx_sq_reap(sq);
		WRITE_ONCE(lane->moved_at, jiffies);
	}
	list_for_each_entry_safe(message, next, &lane->running, op_node) {
		if (!ops_can_end(lane, message))
			break;
		rdsx_retire_completed_ops(lane, message);
	}

	retire_acknowledged(lane, acked);
}

static bool follows_failure(const struct rdsx_message *message)
{
	const struct rdsx_sender *sender = message->sender;

	return sender->failed_until && message->position >= sender->failed_from &&
	       (message->position < sender->failed_until || sender->loss_untold ||
		atomic_read(&sender->failures_unheard));
}

/* Its cookie would be dead, and its pong unread. */
static bool may_outlive_socket(const struct rdsx_message *message)
{
	if (message->header.cookie || follows_failure(message))
		return false;
	return rdsx_message_has_ops(message) ? message->begun : message->header.dport;
}

static bool is_starved(const struct rdsx_op *op)
{
	return op->starved_at && !op->parts_in_flight &&
	       time_is_before_jiffies(op->starved_at + HZ);
}

/* A long transfer stops if it is cancelled. So it does for a dying task, or a slow fault. */
static void cut_long_transfer(struct rdsx_message *message)
{
	struct rdsx_op *op = message->attached[0].op;

	if (!op || op->len <= RDSX_SHORT_TRANSFER || op->verdict || rdsx_op_posted(op))
		return;
	if (message->cancelled || is_starved(op) || current->flags & PF_EXITING ||
	    fatal_signal_pending(current)) {
		op->verdict = RDS_RDMA_CANCELED;
		WRITE_ONCE(message->sender->lane->moved_at, jiffies);
	}
}

/*
 * Cancels the messages of @sender to @dport, which may be RDSX_ANY_PORT, but for
 * those that a closing socket may leave. The caller owns the lane. Returns whether
 * operations are under way.
 */
bool rdsx_retire_cancel(struct rdsx_sender *sender, int dport)
{
	struct rdsx_message *message, *next;
	bool busy = false;

	list_for_each_entry_safe(message, next, &sender->messages, sender_node) {
		if (dport != RDSX_ANY_PORT && message->header.dport != dport)
			continue;
		message->cancelled |= !sender->closing || !may_outlive_socket(message);
		busy |= message->begun;
		if (message->begun)
			cut_long_transfer(message);
		else if (message->cancelled)
			rdsx_retire_cancelled(sender->lane, message);
	}
	rdsx_sender_drop_empty_flows(sender);
	/* What it has waited for may be gone. */
	list_del_init(&sender->turn);
	if (rdsx_sender_has_more(sender))
		rdsx_sender_mark_ready(sender);
	return busy;
}

/*
 * An operation of @sender may just have failed. If its socket is closing, the datagrams
 * behind that are cancelled now: the lane would post them before close() has woken up.
 * The caller then has to own the lane.
 */
void rdsx_retire_behind_failure(struct rdsx_sender *sender)
{
	if (sender->closing && sender->port)
		rdsx_retire_cancel(sender, RDSX_ANY_PORT);
}
