/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_SLOTS_H
#define RDSX_LANE_SLOTS_H

#include "lane/charts.h"
#include "lane/lane.h"
#include "verbs/own_atomic.h"

/**
 * struct rdsx_slot - one call of ours
 * @message: that it is made for; NULL if its operation has ended meanwhile
 * @op: that operation
 * @id: see struct rdsx_call
 * @incarnation: of the peer that it was made to
 * @cookie: of a lookup
 * @offset: of a lookup
 * @asked_at: of a lookup, in jiffies
 * @type: enum rdsx_call_type
 * @posted: on this connection, and its answer has not been acted on
 * @status: of its answer. The completion handler writes this and the next two.
 * @value: the old one of an atomic
 * @chart: that a lookup has brought, or NULL
 */
struct rdsx_slot {
	struct rdsx_message *message;
	struct rdsx_op *op;
	u64 id;
	u64 incarnation;
	u64 cookie;
	u64 offset;
	unsigned long asked_at;
	u8 type;
	bool posted;
	u8 status;
	u64 value;
	struct rdsx_chart *chart;
};

/**
 * struct rdsx_calls - of one lane, from its first call on
 * @slots: an operation names its own by the index plus one
 * @used: a bit for each
 * @waiting: by their @turn, senders that have found none free
 * @next_id: starts at random, since the peer remembers those of our earlier lives
 * @nr_posted: counts the calls
 * @nr_answered: and their answers; the completion handler's
 * @nr_ended: and those that have been acted on
 * @order: by those counts, round and round, the index of each call's slot
 * @moved_at: when last one was answered, or none was waiting
 * @charts: see there
 */
struct rdsx_calls {
	struct rdsx_slot slots[RDSX_CALL_SLOTS];
	DECLARE_BITMAP(used, RDSX_CALL_SLOTS);
	struct list_head waiting;
	u64 next_id;
	unsigned int nr_posted;
	unsigned int nr_answered;
	unsigned int nr_ended;
	u8 order[RDSX_CALL_SLOTS];
	unsigned long moved_at;
	struct rdsx_charts charts;
};

/* The peer has said that a cookie's own key may not work on this connection. */
static inline bool rdsx_channel_is_indirect(const struct rdsx_channel *channel)
{
	return READ_ONCE(channel->rx.indirect) && rdsx_channel_has_rails(channel);
}

/* Whether the keys of @op have to be looked up. An atomic that is a call needs only an address. */
static inline bool rdsx_op_needs_chart(const struct rdsx_channel *channel, const struct rdsx_op *op)
{
	if (rdsx_cookie_offset(op->cookie) & RDSX_OFFSET_CHARTED)
		return channel->remote.features & RDSX_FEATURE_CALLS;
	return op->kind != RDSX_OP_ATOMIC && (op->indirect || rdsx_channel_is_indirect(channel));
}

/* Whether @op is an atomic for the peer's kernel to do. One that was sent to it stays so. */
static inline bool rdsx_op_is_call(const struct rdsx_channel *channel, const struct rdsx_op *op)
{
	u8 features = channel->remote.features, needed;

	if (op->kind != RDSX_OP_ATOMIC)
		return false;
	needed = rdsx_operands_are_masked(&op->operands) ? RDSX_FEATURE_MASKED :
							   RDSX_FEATURE_ATOMICS;
	return (op->slot && op->touched) || op->indirect || rdsx_channel_is_indirect(channel) ||
	       (features & RDSX_FEATURE_CALLS &&
		!(features & needed && rdsx_device_posts_atomic(channel->device, &op->operands)));
}

/* Under the lane's lock. Only its owner opens. */
struct rdsx_calls *rdsx_calls_open(struct rdsx_lane *lane);
struct rdsx_slot *rdsx_slot_take(struct rdsx_lane *lane, struct rdsx_message *message,
				 struct rdsx_op *op, enum rdsx_call_type type);
void rdsx_slot_free(struct rdsx_lane *lane, struct rdsx_slot *slot);
void rdsx_slot_leave(struct rdsx_lane *lane, struct rdsx_op *op);

#endif
