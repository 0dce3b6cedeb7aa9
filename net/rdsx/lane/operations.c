// SPDX-License-Identifier: GPL-2.0-only
/*
 * Posts Reads, Writes and atomics, a slice at a time. The RDMA core sleeps while
 * it builds their requests, so this is for the lane's owner.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "lane/operations.h"
#include "lane/probation.h"
#include "lane/retire.h"
#include "memory/atomic.h"
#include "memory/transfer.h"

/* The status for operations that must not be posted, or 0. */
static s32 reason_to_withhold(struct rdsx_lane *lane, const struct rdsx_message *message)
{
	if (rdsx_message_is_outdated(lane, message))
		return rdsx_message_is_touched(message) ? RDS_RDMA_DROPPED : RDS_RDMA_REMOTE_ERROR;
	return rdsx_message_is_doomed(message) ? RDS_RDMA_DROPPED : 0;
}

/*
 * An answer can leave before the ack of its question is due, but not before that
 * of the datagram before. Nothing shows what answers a silent operation, or what
 * the other end of our own address has seen.
 */
static void expect_status(struct rdsx_channel *channel, struct rdsx_message *message,
			  struct rdsx_notice *notice)
{
	struct rdsx_sender *sender = message->sender;
	bool blind = message->silent || sender->due.association == RDSX_OWN_ADDRESS;

	rdsx_order_expect(sender->port, &sender->due, channel->lane->number, notice,
			  blind ? 0 : channel->tx.last_seq);
}

static int post_op_part(struct rdsx_channel *channel, struct rdsx_message *message,
			struct rdsx_attachment *attachment, u32 slice)
{
	struct rdsx_op *op = attachment->op;

	if (message->immediate && !(channel->remote.features & RDSX_FEATURE_EVENTS))
		return -EOPNOTSUPP;
	if (op->kind == RDSX_OP_ATOMIC)
		return rdsx_atomic_post(op, &channel->queue, attachment->notice);
	return rdsx_transfer_post(op, &channel->queue, slice,
				  message->immediate && !channel->device->iwarp);
}

static void note_op_part_posted(struct rdsx_channel *channel, struct rdsx_message *message,
				struct rdsx_attachment *attachment)
{
	struct rdsx_sender *sender = message->sender;
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_op *op = attachment->op;

	if (!message->begun) {
		message->begun = true;
		message->seq_before = channel->tx.last_seq;
		list_move_tail(&message->node, &sender->active);
		/* Its probation has run out before the verdict came. */
		if (lane->checked == message)
			lane->checked = NULL;
	}
	message->seq_after = lane->next_seq;
	if (attachment->notice)
		expect_status(channel, message, attachment->notice);
	list_move_tail(&message->op_node, rdsx_op_posted(op) ? &lane->running : &lane->partial);
	if (!rdsx_op_posted(op))
		return;

	trace_rdsx_op_posted(&lane->association->key, op, 0);
	channel->tx.wants_signal = true;
	sender->nr_reads += op->kind == RDSX_OP_READ;
	message->invalidates = message->use_once;
	/* On iWARP a frame has to follow, in place of immediate data. */
	if (message->silent && !rdsx_message_next_op(message) &&
	    !(message->immediate && channel->device->iwarp))
		list_del_init(&message->node);
}

/**
 * rdsx_operations_post() - add the next requests of a message's operations
 * @channel: its lane's
 * @message: has some to add
 * @slice: about so many bytes at most
 *
 * Return: 0, also if @message has failed and is gone, or its sender is postponed;
 * -EINPROGRESS if it is left to the lane's work; or as rdsx_transfer_post() does.
 */
int rdsx_operations_post(struct rdsx_channel *channel, struct rdsx_message *message, u32 slice)
{
	struct rdsx_attachment *attachment = rdsx_message_next_op(message);
	u32 posted = attachment->op->posted.bytes;
	struct rdsx_lane *lane = channel->lane;
	int err = 0;

	if (!lane->owned) {
		rdsx_lane_kick(lane);
		return -EINPROGRESS;
	}
	if (!message->begun) {
		s32 status = reason_to_withhold(lane, message);

		if (status) {
			rdsx_count(operations_withheld);
			rdsx_retire_message(lane, message, status);
			return 0;
		}
		err = rdsx_probation_clear(channel, message);
		if (err)
			return err == -EBUSY ? 0 : err;
	}

	err = post_op_part(channel, message, attachment, slice);
	if (!err) {
		note_op_part_posted(channel, message, attachment);
		if (attachment->op->len > RDSX_FRAGMENT_BYTES)
			rdsx_channel_add_load(channel, attachment->op->posted.bytes - posted);
	}
	if (!err || err == -EAGAIN || err == -ENOMEM)
		return err;

	/* What has been posted of it cannot be taken back, only flushed. */
	if (message->begun) {
		rdsx_channel_fail(channel, "cannot post an operation");
		return -EIO;
	}
	rdsx_retire_message(lane, message, rdsx_message_is_touched(message) ?
					   RDS_RDMA_DROPPED : RDS_RDMA_OTHER_ERROR);
	return 0;
}
