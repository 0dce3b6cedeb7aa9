/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_OPERATIONS_H
#define RDSX_LANE_OPERATIONS_H

#include "lane/lane.h"

/* Under the lane's lock. */
void rdsx_operations_expect_status(struct rdsx_channel *channel, struct rdsx_message *message,
				   struct rdsx_notice *notice);
int rdsx_operations_post(struct rdsx_channel *channel, struct rdsx_message *message, u32 slice);

/* Only its first frame shows whether the peer has restarted. Returns 0 or -EINPROGRESS. */
static inline int rdsx_operations_await_greeting(const struct rdsx_channel *channel,
						 const struct rdsx_message *message)
{
	return message->aimed_at && channel->tx.may_be_reborn &&
	       !rdsx_channel_has(channel, RDSX_CHANNEL_HEARD) ? -EINPROGRESS : 0;
}

/* @message has or had operations, and they were meant for an earlier life of the peer. */
static inline bool rdsx_message_is_outdated(struct rdsx_lane *lane,
					    const struct rdsx_message *message)
{
	return message->aimed_at && message->aimed_at < atomic64_read(&lane->rx.born_at);
}

#endif
