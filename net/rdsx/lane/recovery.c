// SPDX-License-Identifier: GPL-2.0-only
/*
 * What becomes of the messages that were under way when a connection broke.
 *
 * A QP works in order. So a datagram that has arrived vouches for the Writes before
 * it, and nothing behind a refused request has run. What this end cannot tell
 * from its own completions stays in doubt, until the peer reports on the next
 * connection which datagrams it has. An operation is posted again only if it has
 * not run, or if a second run cannot be seen or is allowed.
 */

#include "base/stats.h"
#include "lane/calls.h"
#include "lane/flow.h"
#include "lane/probation.h"
#include "lane/recovery.h"
#include "lane/retire.h"

/* An operation that its peer's check allows could still break each connection. */
#define MAX_REPEATS	7

/* What the device has said of @op: a final status, or 0 if it has only stopped. */
static s32 status_of_failure(const struct rdsx_op *op)
{
	switch (op->failure) {
	case IB_WC_REM_ACCESS_ERR:
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
		return RDS_RDMA_REMOTE_ERROR;
	case IB_WC_LOC_LEN_ERR:
	case IB_WC_LOC_PROT_ERR:
		return RDS_RDMA_OTHER_ERROR;
	case IB_WC_BAD_RESP_ERR:	/* it has run, but its result is lost */
		return RDS_RDMA_DROPPED;
	default:
		return 0;
	}
}

static bool op_is_open(const struct rdsx_op *op)
{
	return op && op->posted.bytes != op->done;
}

static void repeat_ops(struct rdsx_message *message, bool may_have_run)
{
	struct rdsx_port *port = message->sender->port;

	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		struct rdsx_attachment *attachment = &message->attached[i];

		if (!attachment->op)
			continue;
		rdsx_net_count_n(message->sender->lane->stats, operations_repeated,
				 op_is_open(attachment->op));
		rdsx_op_rewind(attachment->op, may_have_run && op_is_open(attachment->op));
		/* Only a silent operation can have been answered already. */
		if (attachment->notice && !(message->silent && attachment->op->touched))
			rdsx_order_withdraw(port, attachment->notice);
	}
	message->repeats += may_have_run;
	list_del_init(&message->op_node);
}

/*
 * Ends the operations of @message that are known to have run, given that the peer
 * has got datagram @arrived. Returns whether it still has operations.
 */
static bool end_proven_ops(struct rdsx_lane *lane, struct rdsx_message *message, u64 arrived)
{
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		struct rdsx_op *op = message->attached[i].op;

		if (!op || !rdsx_op_posted(op))
			continue;
		if (rdsx_op_confirmed(op) ||
		    (op->kind == RDSX_OP_WRITE && message->seq_after <= arrived))
			rdsx_retire_op(message, &message->attached[i], RDS_RDMA_SUCCESS);
	}
	if (rdsx_message_has_ops(message))
		return true;
	if (message->silent || message->cancelled)
		rdsx_retire_message(lane, message, RDS_RDMA_SUCCESS);
	return false;
}

/* The device has named @attachment. Returns whether nothing behind it can have run. */
static bool end_failed_op(struct rdsx_channel *channel, struct rdsx_message *message,
			  struct rdsx_attachment *attachment)
{
	const struct rdsx_op *op = attachment->op;
	struct rdsx_lane *lane = channel->lane;
	s32 status = status_of_failure(op);
	bool refused = status == RDS_RDMA_REMOTE_ERROR && channel->device->names_refusals;
	bool is_read = op->kind == RDSX_OP_READ;

	if (op->failure == IB_WC_REM_ACCESS_ERR)
		channel->tx.refused_port = message->header.sport;
	if (status == RDS_RDMA_REMOTE_ERROR)
		rdsx_probation_begin(message->sender);
	if (refused)
		lane->doubt.refused_key = rdsx_cookie_key(op->cookie);
	/* Its key may have died while it was answered, after later requests had run. */
	if (refused && is_read)
		lane->doubt.refused_read = message->seq_after;
	rdsx_retire_op(message, attachment, status);
	rdsx_retire_message(lane, message, RDS_RDMA_DROPPED);
	return refused && !is_read;
}

/* Returns the number of the first datagram that cannot have arrived, or U64_MAX. */
static u64 end_named_ops(struct rdsx_channel *channel, u64 acked)
{
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *message, *next;
	u64 unarrived = U64_MAX;

	list_for_each_entry_safe(message, next, &lane->running, op_node) {
		u64 seq_after = message->seq_after;

		if (!end_proven_ops(lane, message, acked))
			continue;
		for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
			struct rdsx_attachment *attachment = &message->attached[i];

			if (!attachment->op || !status_of_failure(attachment->op))
				continue;
			if (end_failed_op(channel, message, attachment))
				unarrived = seq_after;
			break;
		}
	}
	return unarrived;
}

/* An answer may now come on a connection whose acks say nothing of the question. */
static void put_in_doubt(struct rdsx_lane *lane, struct rdsx_message *message)
{
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		if (message->attached[i].notice)
			message->attached[i].notice->after = 0;
	list_move_tail(&message->op_node, &lane->doubt.messages);
}

static u64 settle_ops_at_break(struct rdsx_channel *channel, u64 acked)
{
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *message, *next;
	bool none_ran, needs_culprit;
	u64 unarrived;

	list_splice_tail_init(&lane->partial, &lane->running);
	unarrived = end_named_ops(channel, acked);
	none_ran = unarrived != U64_MAX;
	needs_culprit = !rdsx_channel_has_flows(channel) && !channel->tx.refused_port &&
			rdsx_queue_may_hide_refusal(&channel->queue);

	list_for_each_entry_safe(message, next, &lane->running, op_node) {
		bool open = op_is_open(message->attached[0].op) ||
			    op_is_open(message->attached[1].op);

		message->begun = false;
		if (open && none_ran)
			unarrived = min(unarrived, message->seq_after);
		if (!open || none_ran) {
			repeat_ops(message, false);
			if (message->cancelled)
				rdsx_retire_cancelled(lane, message);
		} else if (rdsx_channel_has_flows(channel) && !message->cancelled) {
			put_in_doubt(lane, message);
		} else {
			/* With an older peer probation is a wait, so it hits only the oldest. */
			if (needs_culprit)
				rdsx_probation_begin(message->sender);
			needs_culprit = false;
			rdsx_retire_message(lane, message, RDS_RDMA_DROPPED);
		}
	}
	return unarrived;
}

/* The peer's kernel knows which of these it has done, so all are sent again. */
static void repeat_calls(struct rdsx_lane *lane)
{
	struct rdsx_message *message, *next;

	rdsx_calls_break(lane);
	list_for_each_entry_safe(message, next, &lane->calling, op_node) {
		message->begun = false;
		repeat_ops(message, true);
		if (message->cancelled)
			rdsx_retire_cancelled(lane, message);
	}
}

/* Its datagram is to be sent as if for the first time. rdsx_sender_restart() has to follow. */
static void unnumber_datagram(struct rdsx_message *message)
{
	if (rdsx_message_defers_status(message))
		rdsx_order_withdraw(message->sender->port, message->notice);
	list_del_init(&message->node);
	message->header.seq = 0;
	message->header.flags &= ~RDSX_FLAG_RETRANSMITTED;
	message->header.flags |= RDSX_FLAG_ACK_REQUIRED;
	message->framed = 0;
}

static void restart_senders(struct rdsx_lane *lane)
{
	struct rdsx_sender *sender;

	lane->checked = NULL;
	rdsx_sender_restart(&lane->pongs);
	list_for_each_entry(sender, &lane->senders, node) {
		rdsx_retire_behind_failure(sender);
		rdsx_sender_restart(sender);
		rdsx_sender_changed(sender);
		cond_resched();
	}
	lane->unsettled = !list_empty(&lane->resend) || !list_empty(&lane->doubt.messages);
}

static void abandon_framing(struct rdsx_lane *lane)
{
	struct rdsx_message *message = lane->framing;

	if (!message)
		return;
	lane->framing = NULL;
	rdsx_message_flushed(message);
	message->framed = 0;
	if (!message->sender)
		rdsx_retire_message(lane, message, RDS_RDMA_CANCELED);
	else if (message->header.seq)
		list_move_tail(&message->node, &lane->sent);
}

/* The QP of @channel is gone, so the device leaves the operations' pages alone. */
void rdsx_recovery_begin(struct rdsx_channel *channel)
{
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_lane_doubt *doubt = &lane->doubt;
	u64 acked = rdsx_valid_ack(channel), unarrived;
	struct rdsx_message *message, *next;

	/* Otherwise nothing has been posted since the break that left them. */
	if (list_empty(&doubt->messages)) {
		doubt->until = jiffies + msecs_to_jiffies(rdsx_tunable(heartbeat_ms));
		doubt->incarnation = lane->rx.incarnation;
		doubt->refused_key = 0;
		doubt->refused_read = 0;
		doubt->culprit_unknown = !channel->device->names_refusals;
	}
	abandon_framing(lane);
	repeat_calls(lane);
	unarrived = settle_ops_at_break(channel, acked);

	list_splice_init(&lane->sent, &lane->resend);
	list_for_each_entry_safe(message, next, &lane->resend, node) {
		/* As in put_in_doubt(). */
		if (rdsx_message_defers_status(message))
			message->notice->after = 0;
		message->framed = 0;
		message->header.flags |= RDSX_FLAG_RETRANSMITTED | RDSX_FLAG_ACK_REQUIRED;
		if (message->header.seq <= acked)
			rdsx_retire_message(lane, message, RDS_RDMA_SUCCESS);
		else if (message->header.seq >= unarrived)
			unnumber_datagram(message);
	}
	restart_senders(lane);
}

static bool cannot_have_run(const struct rdsx_lane_doubt *doubt,
			    const struct rdsx_message *message, const struct rdsx_note *report)
{
	/* A Read with a live key was refused for its range or rights, and so at once. */
	if (report->arrived < doubt->refused_read && report->flags & RDSX_REPORT_KEY_ALIVE)
		return true;
	return report->flags & RDSX_REPORT_REFUSED && message->seq_before > report->arrived;
}

/* The peer lacks its datagram, and so has not looked at a use-once region yet. */
static bool may_run_twice(const struct rdsx_message *message)
{
	if (op_is_open(message->attached[1].op) || message->repeats == MAX_REPEATS)
		return false;
	return message->attached[0].op->kind == RDSX_OP_READ || message->repeatable ||
	       message->use_once;
}

static void settle_doubt(struct rdsx_lane *lane, struct rdsx_message *message,
			 const struct rdsx_note *report)
{
	if (!end_proven_ops(lane, message, report->arrived))
		return;
	if (cannot_have_run(&lane->doubt, message, report) ||
	    !(op_is_open(message->attached[0].op) || op_is_open(message->attached[1].op))) {
		repeat_ops(message, false);
	} else if (may_run_twice(message)) {
		repeat_ops(message, true);
	} else {
		if (lane->doubt.culprit_unknown)
			rdsx_probation_begin(message->sender);
		rdsx_retire_message(lane, message, RDS_RDMA_DROPPED);
	}
}

static void drop_doubts(struct rdsx_lane *lane)
{
	struct rdsx_message *message, *next;

	list_for_each_entry_safe(message, next, &lane->doubt.messages, op_node)
		rdsx_retire_message(lane, message, RDS_RDMA_DROPPED);
}

/* The peer's report has come. */
void rdsx_recovery_take_report(struct rdsx_channel *channel)
{
	const struct rdsx_note *report = &channel->rx.their_report;
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *message, *next;

	clear_bit(RDSX_CHANNEL_GOT_REPORT, &channel->flags);
	if (report->arrived >= lane->next_seq) {
		rdsx_channel_rule_broken(channel, "report of what was never sent");
		return;
	}
	if (lane->doubt.refused_key && !(report->flags & RDSX_REPORT_KEY_ALIVE))
		lane->dead_key = lane->doubt.refused_key;
	if (!lane->unsettled)
		return;

	if (lane->doubt.incarnation != lane->rx.incarnation)
		drop_doubts(lane);
	list_for_each_entry_safe(message, next, &lane->doubt.messages, op_node)
		settle_doubt(lane, message, report);
	list_for_each_entry_safe(message, next, &lane->resend, node) {
		if (message->header.seq <= report->taken)
			rdsx_retire_message(lane, message, RDS_RDMA_SUCCESS);
		else
			unnumber_datagram(message);
	}
	restart_senders(lane);
}

/* No report has come in time, or the peer is of a kind that sends none. */
void rdsx_recovery_give_up(struct rdsx_lane *lane)
{
	if (list_empty(&lane->doubt.messages))
		return;
	drop_doubts(lane);
	restart_senders(lane);
}

/*
 * The peer has none of the unacknowledged datagrams, and no operation is in flight.
 * This touches only their senders, and those of half-posted operations.
 */
void rdsx_recovery_take_back(struct rdsx_lane *lane)
{
	struct rdsx_message *message, *next;
	struct rdsx_sender *sender;

	list_for_each_entry_safe(message, next, &lane->partial, op_node) {
		struct rdsx_op *transfer = message->attached[0].op;

		message->sender->taken_back = true;
		message->begun = false;
		repeat_ops(message, false);
		if (transfer && transfer->kind == RDSX_OP_WRITE)
			transfer->left_unsynced = transfer->posted.bytes;
		if (message->cancelled)
			rdsx_retire_cancelled(lane, message);
	}
	list_splice_init(&lane->sent, &lane->resend);
	list_for_each_entry_safe(message, next, &lane->resend, node) {
		message->sender->taken_back = true;
		unnumber_datagram(message);
	}
	rdsx_sender_restart(&lane->pongs);
	list_for_each_entry(sender, &lane->senders, node) {
		if (sender->taken_back) {
			rdsx_sender_restart(sender);
			rdsx_sender_changed(sender);
		}
		sender->taken_back = false;
		sender->last_seq = 0;
	}
	lane->unsettled = false;
}
