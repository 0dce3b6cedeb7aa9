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
#include "lane/calls.h"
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

bool rdsx_sender_is_on_probation(const struct rdsx_sender *sender)
{
	return offended_within(sender, sender->penalty);
}

/* A lookup does for a check, and an atomic for the peer's kernel can break nothing. */
static struct rdsx_attachment *first_unchecked(const struct rdsx_channel *channel,
					       struct rdsx_message *message)
{
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		const struct rdsx_op *op = message->attached[i].op;

		if (op && !op->checked && !rdsx_op_needs_chart(channel, op) &&
		    !rdsx_op_is_call(channel, op))
			return &message->attached[i];
	}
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
	rdsx_net_count(channel->lane->stats, cookies_checked);
	return 0;
}

/* One that is repeated may itself have been the reason. A long one must not fail half way. */
static bool needs_check(const struct rdsx_message *message, const struct rdsx_op *op)
{
	u32 dead_key = message->sender->lane->dead_key;

	return message->repeats || rdsx_sender_is_on_probation(message->sender) ||
	       (dead_key && op->key == dead_key) || op->len > RDSX_SHORT_TRANSFER;
}

/* The work of rdsx_probation_clear(). */
int __rdsx_probation_clear(struct rdsx_channel *channel, struct rdsx_message *message)
{
	const struct rdsx_attachment *attachment = first_unchecked(channel, message);
	struct rdsx_sender *sender = message->sender;
	int err;

	if (!rdsx_channel_has_flows(channel)) {
		if (sender->penalty == FIRST_PENALTY ||
		    !offended_within(sender, sender->penalty / 4))
			return 0;
	} else {
		if (!attachment || !needs_check(message, attachment->op))
			return 0;
		err = rdsx_channel_has(channel, RDSX_CHANNEL_CHECKING) ? 0 :
		      post_check(channel, message, attachment->op);
		if (err)
			return err;
	}
	list_move_tail(&sender->turn, &channel->lane->postponed);
	return -EBUSY;
}

static void apply_verdict(struct rdsx_lane *lane, struct rdsx_message *message, bool allowed)
{
	struct rdsx_attachment *attachment = first_unchecked(lane->channel, message);
	struct rdsx_sender *sender = message->sender;
	struct rdsx_op *op;

	list_move_tail(&sender->turn, &lane->ready);
	/* A greeting that came late has made the connection indirect. */
	if (!attachment)
		return;
	op = attachment->op;
	if (allowed) {
		op->checked = true;
		if (op->key == lane->dead_key)
			lane->dead_key = 0;
		return;
	}
	sender->penalty = sender->penalty ?: FIRST_PENALTY;
	sender->offended_at = jiffies;
	rdsx_net_count(lane->stats, operations_withheld);
	rdsx_retire_unfinished(message, attachment, RDS_RDMA_REMOTE_ERROR);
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
