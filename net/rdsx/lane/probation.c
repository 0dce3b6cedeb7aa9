// SPDX-License-Identifier: GPL-2.0-only
/*
 * A bad cookie breaks the connection, and so holds up every socket on it. The
 * socket that has used one goes on probation: for a while, the peer is asked about
 * each of its operations first, and a bad one fails without being posted. Each
 * further break doubles that while.
 *
 * Mainline and earlier releases cannot be asked. With them, from its second break
 * on, the socket's operations wait instead.
 */

#include "base/stats.h"
#include "lane/flow.h"
#include "lane/frame.h"
#include "lane/probation.h"
#include "lane/retire.h"

#define FIRST_PENALTY	HZ
#define MAX_PENALTY	(64UL * HZ)

static bool offended_within(const struct rdsx_sender *sender, unsigned long time)
{
	return sender->penalty && jiffies - sender->offended_at < time;
}

/* An operation of @sender has broken a connection, or may have. */
void rdsx_probation_begin(struct rdsx_sender *sender)
{
	if (!offended_within(sender, 2 * MAX_PENALTY))
		sender->penalty = FIRST_PENALTY;
	else if (!offended_within(sender, 1))	/* not by another of the same break */
		sender->penalty = min(2 * sender->penalty, MAX_PENALTY);
	sender->offended_at = jiffies;
}

static struct rdsx_attachment *first_unchecked(struct rdsx_message *message)
{
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		if (message->attached[i].op && !message->attached[i].op->checked)
			return &message->attached[i];
	return NULL;
}

static int post_check(struct rdsx_channel *channel, struct rdsx_message *message,
		      const struct rdsx_op *op)
{
	struct rdsx_note check = {
		.type = RDSX_NOTE_CHECK,
		.flags = (op->kind != RDSX_OP_WRITE ? RDSX_CHECK_READS : 0) |
			 (op->kind != RDSX_OP_READ ? RDSX_CHECK_WRITES : 0),
		.key = op->key,
		.addr = op->remote_addr,
		.len = op->len,
	};
	int err = rdsx_frame_note(channel, &check);

	if (err)
		return err;
	rdsx_channel_raise(channel, RDSX_CHANNEL_CHECKING);
	channel->lane->checked = message;
	rdsx_count(cookies_checked);
	return 0;
}

/*
 * Returns 0 if the operations of @message may begin, -EBUSY if its sender is
 * postponed, or the error of a frame.
 */
int rdsx_probation_clear(struct rdsx_channel *channel, struct rdsx_message *message)
{
	const struct rdsx_attachment *attachment = first_unchecked(message);
	const struct rdsx_op *op = attachment ? attachment->op : NULL;
	struct rdsx_sender *sender = message->sender;
	struct rdsx_lane *lane = channel->lane;
	int err;

	if (!rdsx_channel_has_flows(channel)) {
		if (sender->penalty == FIRST_PENALTY ||
		    !offended_within(sender, sender->penalty / 4))
			return 0;
	} else {
		/* One that is repeated may itself have been the reason. */
		if (!op || !(message->repeats || offended_within(sender, sender->penalty) ||
			     (lane->dead_key && op->key == lane->dead_key)))
			return 0;
		err = rdsx_channel_has(channel, RDSX_CHANNEL_CHECKING) ? 0 :
		      post_check(channel, message, op);
		if (err)
			return err;
	}
	list_move_tail(&sender->turn, &lane->postponed);
	return -EBUSY;
}

static void apply_verdict(struct rdsx_lane *lane, struct rdsx_message *message, bool allowed)
{
	struct rdsx_attachment *attachment = first_unchecked(message);
	struct rdsx_sender *sender = message->sender;
	struct rdsx_op *op = attachment->op;

	list_move_tail(&sender->turn, &lane->ready);
	if (allowed) {
		op->checked = true;
		if (op->key == lane->dead_key)
			lane->dead_key = 0;
		return;
	}
	sender->penalty = sender->penalty ?: FIRST_PENALTY;
	sender->offended_at = jiffies;
	rdsx_count(operations_withheld);
	rdsx_retire_op(message, attachment, op->touched && op->kind != RDSX_OP_READ ?
					    RDS_RDMA_DROPPED : RDS_RDMA_REMOTE_ERROR);
	rdsx_retire_message(lane, message, RDS_RDMA_DROPPED);
}

/* The verdict has come. Another sender goes first, so that each gets its check. */
void rdsx_probation_take_verdict(struct rdsx_channel *channel)
{
	bool allowed = channel->rx.their_verdict.flags & RDSX_VERDICT_ALLOWED;
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *message = lane->checked;

	clear_bit(RDSX_CHANNEL_CHECKING, &channel->flags);
	clear_bit_unlock(RDSX_CHANNEL_GOT_VERDICT, &channel->flags);
	lane->checked = NULL;
	if (message)
		list_del_init(&message->sender->turn);
	if (!list_empty(&lane->postponed))
		list_move_tail(lane->postponed.next, &lane->ready);
	if (message)
		apply_verdict(lane, message, allowed);
}
