/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_CALLS_H
#define RDSX_LANE_CALLS_H

#include "lane/lane.h"
#include "verbs/own_atomic.h"

/* Whether the keys of @op have to be looked up. */
static inline bool rdsx_op_needs_chart(const struct rdsx_channel *channel, const struct rdsx_op *op)
{
	return rdsx_cookie_offset(op->cookie) & RDSX_OFFSET_CHARTED &&
	       channel->remote.features & RDSX_FEATURE_CALLS;
}

/* Whether @op is an atomic for the peer's kernel to do. One that was sent to it stays so. */
static inline bool rdsx_op_is_call(const struct rdsx_channel *channel, const struct rdsx_op *op)
{
	u8 features = channel->remote.features, needed;

	if (op->kind != RDSX_OP_ATOMIC)
		return false;
	needed = rdsx_operands_are_masked(&op->operands) ? RDSX_FEATURE_MASKED :
							   RDSX_FEATURE_ATOMICS;
	return (op->slot && op->touched) ||
	       (features & RDSX_FEATURE_CALLS &&
		!(features & needed && rdsx_device_posts_atomic(channel->device, &op->operands)));
}

/* For the completion handler. Returns 0, -EBADMSG or -ENOMEM. */
int rdsx_calls_take_answer(struct rdsx_channel *channel, const void *payload, u32 len);

/* The rest is under the lane's lock. */
int rdsx_calls_aim(struct rdsx_channel *channel, struct rdsx_message *message, struct rdsx_op *op,
		   bool afresh);
int rdsx_calls_post_sync(struct rdsx_channel *channel, struct rdsx_message *message);
int rdsx_calls_post_atomic(struct rdsx_channel *channel, struct rdsx_message *message);
void rdsx_calls_act_on_answers(struct rdsx_channel *channel);
bool rdsx_calls_are_stuck(const struct rdsx_lane *lane, unsigned long patience);
void rdsx_calls_break(struct rdsx_lane *lane);
void rdsx_calls_give_up(struct rdsx_lane *lane);

#endif
