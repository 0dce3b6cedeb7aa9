// SPDX-License-Identifier: GPL-2.0-only
/*
 * Posts Reads, Writes and atomics, a slice at a time. The RDMA core sleeps while
 * it builds their requests, so this is for the lane's owner.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "lane/calls.h"
#include "lane/flow.h"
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
void rdsx_operations_expect_status(struct rdsx_channel *channel, struct rdsx_message *message,
				   struct rdsx_notice *notice)
{
	struct rdsx_sender *sender = message->sender;
	bool blind = message->silent || sender->due.association == RDSX_OWN_ADDRESS;

	rdsx_order_expect(sender->port, &sender->due, channel->lane->number, notice,
			  blind ? 0 : channel->tx.last_seq);
}

/* Immediate data is not on iWARP, holds no range and waits for no sync. Then a frame follows. */
static bool event_needs_frame(const struct rdsx_channel *channel, const struct rdsx_op *op)
{
	return channel->device->iwarp || op->tells_range || op->relayed;
}

static int post_op_part(struct rdsx_channel *channel, struct rdsx_message *message,
			struct rdsx_attachment *attachment, u32 slice)
{
	struct rdsx_op *op = attachment->op;

	if (message->immediate && !(channel->remote.features & RDSX_FEATURE_EVENTS))
		return -EOPNOTSUPP;
	if (op->kind == RDSX_OP_ATOMIC)
		return rdsx_atomic_post(op, &channel->queue, attachment->notice);
	return rdsx_transfer_post(op, &channel->queue, &channel->approach, slice,
				  message->immediate && !event_needs_frame(channel, op));
}

/* If that was all of the operation, its message waits in @running. */
static __always_inline void note_op_part_posted(struct rdsx_channel *channel,
						struct rdsx_message *message,
						struct rdsx_attachment *attachment,
						struct list_head *running)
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
		rdsx_operations_expect_status(channel, message, attachment->notice);
	list_move_tail(&message->op_node, rdsx_op_posted(op) ? running : &lane->partial);
	if (!rdsx_op_posted(op))
		return;

	trace_rdsx_op_posted(&lane->association->key, op, 0);
	sender->running[op->kind]++;
	message->invalidates = message->use_once && !op->charted;
	if (message->silent && !rdsx_message_next_op(message) &&
	    !(message->immediate && event_needs_frame(channel, op)))
		list_del_init(&message->node);
}

/*
 * Ends @message for the verdict on @attachment, once the device is done with it. No message
 * announces half a Write, so the peer is asked to sync that first. Returns as prepare_op().
 */
static int give_up_op(struct rdsx_channel *channel, struct rdsx_message *message,
		      struct rdsx_attachment *attachment)
{
	const struct rdsx_op *transfer = message->attached[0].op;

	if (transfer && (transfer->parts_in_flight || rdsx_op_posted(transfer))) {
		list_move_tail(&message->sender->turn, &channel->lane->postponed);
		return -EBUSY;
	}
	if (transfer && transfer->kind == RDSX_OP_WRITE && transfer->posted.bytes &&
	    !transfer->peer_has_synced && channel->remote.features & RDSX_FEATURE_CALLS)
		return rdsx_calls_post_sync(channel, message);
	rdsx_retire_unfinished(message, attachment, attachment->op->verdict);
	return -EBUSY;
}

/* Returns as rdsx_calls_aim() does. The message announces its first operation. */
static int aim_op(struct rdsx_channel *channel, struct rdsx_message *message, struct rdsx_op *op)
{
	struct rdsx_access *access = &message->header.access;
	bool afresh = !op->checked && !message->begun &&
		      rdsx_sender_is_on_probation(message->sender);
	bool announced = !op->charted && access->key == op->key &&
			 (op->kind != RDSX_OP_ATOMIC || access->kind == RDSX_ACCESS_ATOMIC);
	int err = rdsx_calls_aim(channel, message, op, afresh);

	if (err || !announced)
		return err;
	access->addr = op->remote_addr;
	if (message->immediate && op->tells_range) {
		access->kind = RDSX_ACCESS_WRITE;
		access->len = op->len;
	}
	return 0;
}

/* Returns 0, or -EBUSY while the adapters have operations of @sender. lane/flow.c then waits. */
static int await_adapters(struct rdsx_sender *sender)
{
	sender->draining = true;
	return rdsx_sender_on_adapters(sender) ? -EBUSY : 0;
}

static int call_for_atomic(struct rdsx_channel *channel, struct rdsx_message *message)
{
	int err = rdsx_calls_post_atomic(channel, message);

	if (err)
		return err;
	message->sender->nr_calls++;
	note_op_part_posted(channel, message, &message->attached[1], &channel->lane->calling);
	return -EBUSY;
}

/* All bytes of a relayed Write are posted. It counts as posted when the peer has synced them. */
static int finish_relayed_write(struct rdsx_channel *channel, struct rdsx_message *message)
{
	struct rdsx_op *op = message->attached[0].op;

	if (!op->peer_has_synced)
		return rdsx_calls_post_sync(channel, message);
	op->owes_sync = false;
	note_op_part_posted(channel, message, &message->attached[0], &channel->lane->running);
	/* Its completion may have come already. */
	rdsx_lane_kick(channel->lane);
	return -EBUSY;
}

static int fetch_pages(struct rdsx_lane *lane, struct rdsx_message *message, struct rdsx_op *op)
{
	int err = rdsx_op_fetch(op, &lane->work);

	if (err == -EBUSY)
		list_move_tail(&message->sender->turn, &lane->starved);
	return err;
}

/* Returns 0 if the adapter is to get the next bytes of @op, and sets its verdict if it fails. */
static int try_to_prepare(struct rdsx_channel *channel, struct rdsx_message *message,
			  struct rdsx_op *op)
{
	bool is_call = rdsx_op_is_call(channel, op);
	int err = 0;

	if (op->owes_sync && op->posted.bytes == op->len)
		return finish_relayed_write(channel, message);
	if (rdsx_op_needs_chart(channel, op) && !(is_call && op->touched))
		err = aim_op(channel, message, op);
	if (!err && (is_call || (op->awaits_writes && message->sender->running[RDSX_OP_WRITE])))
		err = await_adapters(message->sender);
	if (!err && is_call)
		err = call_for_atomic(channel, message);
	if (!err && op->feed)
		err = fetch_pages(channel->lane, message, op);
	if (err == -EACCES || err == -ESTALE)
		op->verdict = RDS_RDMA_REMOTE_ERROR;
	else if (err == -EFAULT)
		op->verdict = RDS_RDMA_OTHER_ERROR;
	return err;
}

/*
 * For an operation that is not plain. Returns 0 if the adapter is to get its next bytes,
 * -EBUSY if there is no more to do for now, or the error of a frame.
 */
static noinline int prepare_op(struct rdsx_channel *channel, struct rdsx_message *message,
			       struct rdsx_attachment *attachment)
{
	struct rdsx_op *op = attachment->op;
	int err = 0;

	op->plain = false;
	op->indirect |= rdsx_channel_is_indirect(channel);
	if (op->kind == RDSX_OP_ATOMIC && !op->touched && !op->verdict &&
	    message->position < message->sender->atomics_doomed_until) {
		rdsx_net_count(channel->lane->stats, operations_withheld);
		op->verdict = RDS_RDMA_DROPPED;
	}
	if (!op->verdict)
		err = try_to_prepare(channel, message, op);
	return op->verdict ? give_up_op(channel, message, attachment) : err;
}

/* @op has just added so many @bytes. A stretch is unpinned only after a completion. */
static void add_op_load(struct rdsx_channel *channel, const struct rdsx_op *op, u32 bytes)
{
	if (unlikely(op->feed) && !(op->posted.bytes % RDSX_SHORT_TRANSFER))
		rdsx_sq_add_load(&channel->queue.sq, bytes, 0);
	else if (op->len > RDSX_FRAGMENT_BYTES)
		rdsx_channel_add_load(channel, bytes);
}

/**
 * rdsx_operations_post() - add the next requests of a message's operations
 * @channel: its lane's
 * @message: has some to add
 * @slice: about so many bytes at most
 *
 * Return: 0, also if @message has failed and is gone, or its sender has to wait;
 * -EINPROGRESS if it is left to the lane's work; or as rdsx_transfer_post() does.
 */
int rdsx_operations_post(struct rdsx_channel *channel, struct rdsx_message *message, u32 slice)
{
	struct rdsx_attachment *attachment = rdsx_message_next_op(message);
	struct rdsx_op *op = attachment->op;
	u32 posted = op->posted.bytes;
	struct rdsx_lane *lane = channel->lane;
	int err = 0;

	if (!lane->owned) {
		rdsx_lane_kick(lane);
		return -EINPROGRESS;
	}
	if (!message->begun) {
		s32 status = reason_to_withhold(lane, message);

		if (status) {
			rdsx_net_count(channel->lane->stats, operations_withheld);
			rdsx_retire_message(lane, message, status);
			return 0;
		}
		err = rdsx_probation_clear(channel, message, op);
	}
	if (unlikely(!op->plain || READ_ONCE(channel->rx.indirect)) && !err)
		err = prepare_op(channel, message, attachment);
	if (err)
		return err == -EBUSY ? 0 : err;

	err = post_op_part(channel, message, attachment, slice);
	if (!err) {
		note_op_part_posted(channel, message, attachment, &lane->running);
		channel->tx.wants_signal |= op->posted.bytes == op->len;
		add_op_load(channel, op, op->posted.bytes - posted);
	}
	if (!err || err == -EAGAIN || err == -ENOMEM)
		return err;

	/* What has been posted of it cannot be taken back, only flushed. */
	if (message->begun) {
		rdsx_channel_fail(channel, "cannot post an operation");
		return -EIO;
	}
	rdsx_retire_unpostable(lane, message);
	return 0;
}
