// SPDX-License-Identifier: GPL-2.0-only
/*
 * A call asks the peer's kernel for something: the keys of a region, a sync,
 * or an atomic that the adapters cannot do. Answers come in order.
 *
 * The first two end with their connection. An atomic keeps its slot and its id, and is
 * sent again. lane/desk.c, at the other end, then knows whether it has run.
 */

#include <linux/highmem.h>

#include "lane/calls.h"
#include "lane/frame.h"
#include "lane/retire.h"

/* A device that is going away fails a lookup too, but ends its connections soon after. */
#define MOST_SETBACKS	64

static void *calls_open_frame(struct rdsx_channel *channel)
{
	return rdsx_calls_open(channel->lane) ? rdsx_frame_open(channel, RDSX_CALL_BYTES, false) :
						ERR_PTR(-ENOMEM);
}

static void calls_post(struct rdsx_channel *channel, void *frame, struct rdsx_slot *slot,
		       struct rdsx_call call)
{
	struct rdsx_calls *calls = channel->lane->calls;

	call.type = slot->type;
	call.slot = slot - calls->slots;
	call.id = slot->id;
	call.key = rdsx_cookie_key(slot->op->cookie);
	rdsx_call_encode(frame + RDSX_HEADER_BYTES, &call);

	if (calls->nr_posted == calls->nr_ended)
		calls->moved_at = jiffies;
	slot->posted = true;
	calls->order[calls->nr_posted % RDSX_CALL_SLOTS] = call.slot;
	/* Pairs with rdsx_calls_take_answer(). */
	smp_store_release(&calls->nr_posted, calls->nr_posted + 1);
	rdsx_frame_close(channel, frame, RDSX_FRAME_CALL, RDSX_CALL_BYTES);
}

static int calls_post_lookup(struct rdsx_channel *channel, struct rdsx_message *message,
			     struct rdsx_op *op)
{
	void *frame = calls_open_frame(channel);
	struct rdsx_slot *slot;

	if (IS_ERR(frame))
		return PTR_ERR(frame);
	slot = rdsx_slot_take(channel->lane, message, op, RDSX_CALL_LOOKUP);
	if (IS_ERR(slot))
		return PTR_ERR(slot);
	slot->cookie = op->cookie;
	slot->offset = op->offset + op->posted.bytes;
	slot->asked_at = jiffies;
	calls_post(channel, frame, slot, (struct rdsx_call) {
		.addr = slot->offset,
		.cookie_offset = rdsx_cookie_offset(op->cookie),
		.span = op->checked ? 0 : op->len - op->posted.bytes,
	});
	rdsx_net_count(channel->lane->stats, lookups_sent);
	return 0;
}

/**
 * rdsx_calls_aim() - find the key for the next bytes of an operation that needs a chart
 * @channel: its lane's
 * @message: that it is attached to
 * @op: the operation
 * @afresh: the peer is to be asked, even if there is a chart
 *
 * Return: 0; -EBUSY if its sender now waits; -EACCES if the region does not allow it;
 * or the error of a frame or a slot.
 */
int rdsx_calls_aim(struct rdsx_channel *channel, struct rdsx_message *message, struct rdsx_op *op,
		   bool afresh)
{
	struct rdsx_lane *lane = channel->lane;
	int err;

	if (!op->slot) {
		err = lane->calls && !afresh ? rdsx_charts_aim(&lane->calls->charts, op) : -ENOENT;
		if (err != -ENOENT)
			return err;
		err = calls_post_lookup(channel, message, op);
		if (err)
			return err;
	}
	list_move_tail(&message->sender->turn, &lane->starved);
	return -EBUSY;
}

/* Has the peer sync what the Write of @message has posted. Returns as rdsx_calls_aim() does. */
int rdsx_calls_post_sync(struct rdsx_channel *channel, struct rdsx_message *message)
{
	struct rdsx_op *op = message->attached[0].op;
	struct rdsx_slot *slot;
	void *frame;

	if (!op->slot) {
		frame = calls_open_frame(channel);
		if (IS_ERR(frame))
			return PTR_ERR(frame);
		slot = rdsx_slot_take(channel->lane, message, op, RDSX_CALL_SYNC);
		if (IS_ERR(slot))
			return PTR_ERR(slot);
		calls_post(channel, frame, slot, (struct rdsx_call) {
			.addr = op->remote_addr, .len = op->posted.bytes,
		});
	}
	list_move_tail(&message->sender->turn, &channel->lane->starved);
	return -EBUSY;
}

/*
 * Sends the atomic of @message to the peer's kernel. Returns 0; -EBUSY if its sender now
 * waits; -ESTALE if it went to a peer that has forgotten it since; or the error of a frame.
 */
int rdsx_calls_post_atomic(struct rdsx_channel *channel, struct rdsx_message *message)
{
	struct rdsx_op *op = message->attached[1].op;
	enum rdsx_call_type type = op->operands.swaps ? RDSX_CALL_SWAP : RDSX_CALL_ADD;
	void *frame = calls_open_frame(channel);
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_slot *slot;

	if (IS_ERR(frame))
		return PTR_ERR(frame);
	slot = op->slot ? &lane->calls->slots[op->slot - 1] :
			  rdsx_slot_take(lane, message, op, type);
	if (IS_ERR(slot))
		return PTR_ERR(slot);
	if (slot->incarnation != lane->rx.incarnation)
		return -ESTALE;
	calls_post(channel, frame, slot, (struct rdsx_call) {
		.addr = op->remote_addr,
		.operands = op->operands,
	});
	op->posted.bytes = op->len;
	rdsx_net_count(channel->lane->stats, atomics_sent);
	return 0;
}

static struct rdsx_slot *slot_of_call(struct rdsx_calls *calls, unsigned int count)
{
	return &calls->slots[calls->order[count % RDSX_CALL_SLOTS]];
}

int rdsx_calls_take_answer(struct rdsx_channel *channel, const void *payload, u32 len)
{
	/* Pairs with rdsx_calls_open(). */
	struct rdsx_calls *calls = smp_load_acquire(&channel->lane->calls);
	struct rdsx_chart *chart = NULL;
	struct rdsx_answer answer;
	struct rdsx_slot *slot;

	/* Pairs with calls_post(). */
	if (!calls || calls->nr_answered == smp_load_acquire(&calls->nr_posted) ||
	    rdsx_answer_decode(&answer, payload, len))
		return -EBADMSG;
	slot = slot_of_call(calls, calls->nr_answered);
	if (slot != &calls->slots[answer.slot] || slot->id != answer.id)
		return -EBADMSG;
	if (slot->type == RDSX_CALL_LOOKUP && answer.status == RDSX_ANSWER_DONE)
		chart = rdsx_chart_create(slot->cookie, slot->offset, &answer, payload);
	if (chart == ERR_PTR(-EBADMSG))
		return -EBADMSG;

	slot->status = answer.status;
	slot->value = answer.value;
	/* Without one, the lookup is made again. */
	slot->chart = IS_ERR(chart) ? NULL : chart;
	/* Pairs with rdsx_calls_act_on_answers(). */
	smp_store_release(&calls->nr_answered, calls->nr_answered + 1);
	rdsx_channel_raise(channel, RDSX_CHANNEL_GOT_ANSWERS);
	channel->rx.wants_tx = true;
	return 0;
}

/* A lookup or a sync. */
static void calls_end_question(struct rdsx_lane *lane, struct rdsx_slot *slot)
{
	bool failed = slot->type == RDSX_CALL_LOOKUP && slot->status == RDSX_ANSWER_FAILED;
	struct rdsx_op *op = slot->op;

	if (slot->chart)
		rdsx_charts_add(&lane->calls->charts, slot->chart, slot->asked_at);
	if (op) {
		op->checked = slot->chart;
		op->peer_has_synced = slot->type == RDSX_CALL_SYNC;
		if (slot->status != RDSX_ANSWER_DONE && !op->verdict &&
		    !(failed && ++op->setbacks < MOST_SETBACKS))
			op->verdict = failed ? RDS_RDMA_OTHER_ERROR : RDS_RDMA_REMOTE_ERROR;
		list_move_tail(&slot->message->sender->turn,
			       failed && !op->verdict ? &lane->postponed : &lane->ready);
	}
	rdsx_slot_free(lane, slot);
}

static void calls_end_atomic(struct rdsx_lane *lane, struct rdsx_slot *slot)
{
	static const s32 statuses[] = {
		[RDSX_ANSWER_REFUSED] = RDS_RDMA_REMOTE_ERROR,
		[RDSX_ANSWER_FAILED] = RDS_RDMA_OTHER_ERROR,
		[RDSX_ANSWER_LOST] = RDS_RDMA_DROPPED,
	};
	struct rdsx_message *message = slot->message;
	struct rdsx_sender *sender = message->sender;
	struct scatterlist *word = slot->op->own.sg;

	sender->nr_calls--;
	if (slot->status == RDSX_ANSWER_DONE) {
		memcpy_to_page(sg_page(word), word->offset, (char *)&slot->value, sizeof(u64));
		rdsx_retire_completed_ops(lane, message);
		return;
	}
	rdsx_retire_message(lane, message, statuses[slot->status]);
	list_move_tail(&sender->turn, &lane->ready);
	rdsx_retire_behind_failure(sender);
}

void rdsx_calls_act_on_answers(struct rdsx_channel *channel)
{
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_calls *calls = lane->calls;

	if (!test_and_clear_bit(RDSX_CHANNEL_GOT_ANSWERS, &channel->flags))
		return;
	/* Pairs with rdsx_calls_take_answer(). */
	while (calls->nr_ended != smp_load_acquire(&calls->nr_answered)) {
		struct rdsx_slot *slot = slot_of_call(calls, calls->nr_ended);
		bool atomic = rdsx_call_is_atomic(slot->type);

		/* A failure cancels a closing socket's other messages, which may sleep too. */
		if (atomic && !lane->owned &&
		    (rdsx_op_destroy_sleeps(slot->op) || slot->message->sender->closing)) {
			set_bit(RDSX_CHANNEL_GOT_ANSWERS, &channel->flags);
			rdsx_lane_kick(lane);
			return;
		}
		calls->nr_ended++;
		calls->moved_at = jiffies;
		WRITE_ONCE(lane->moved_at, jiffies);
		slot->posted = false;
		if (atomic)
			calls_end_atomic(lane, slot);
		else
			calls_end_question(lane, slot);
	}
}

/* Whether the peer has left a call unanswered for @patience. */
bool rdsx_calls_are_stuck(const struct rdsx_lane *lane, unsigned long patience)
{
	const struct rdsx_calls *calls = lane->calls;

	return calls && calls->nr_posted != calls->nr_ended &&
	       time_is_before_jiffies(calls->moved_at + patience);
}

/* The QP is gone. Answers that have come and were not acted on are asked for again. */
void rdsx_calls_break(struct rdsx_lane *lane)
{
	struct rdsx_calls *calls = lane->calls;

	if (!calls)
		return;
	for (; calls->nr_ended != calls->nr_posted; calls->nr_ended++) {
		struct rdsx_slot *slot = slot_of_call(calls, calls->nr_ended);

		slot->posted = false;
		kfree(slot->chart);
		slot->chart = NULL;
		if (!rdsx_call_is_atomic(slot->type))
			rdsx_slot_free(lane, slot);
	}
	calls->nr_answered = calls->nr_posted;
	rdsx_charts_clear(&calls->charts);
}

/* The lane has no connection, and will get none on which its atomics could be answered. */
void rdsx_calls_give_up(struct rdsx_lane *lane)
{
	unsigned int index;

	if (lane->calls)
		for_each_set_bit(index, lane->calls->used, RDSX_CALL_SLOTS)
			rdsx_retire_message(lane, lane->calls->slots[index].message,
					    RDS_RDMA_DROPPED);
}
