/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_CALLS_H
#define RDSX_LANE_CALLS_H

#include "lane/slots.h"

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
