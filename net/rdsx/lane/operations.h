/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_OPERATIONS_H
#define RDSX_LANE_OPERATIONS_H

#include "lane/lane.h"

/* The caller owns the lane. */
int rdsx_operations_post(struct rdsx_channel *channel, struct rdsx_message *message, u32 slice);

/* Under the lane's lock. */
int rdsx_operations_await_greeting(const struct rdsx_channel *channel);

/* @message has or had operations, and they were meant for an earlier life of the peer. */
static inline bool rdsx_message_is_outdated(struct rdsx_lane *lane,
					    const struct rdsx_message *message)
{
	return message->aimed_at && message->aimed_at < atomic64_read(&lane->rx.born_at);
}

#endif
