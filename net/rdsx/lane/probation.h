/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_PROBATION_H
#define RDSX_LANE_PROBATION_H

#include "lane/lane.h"

/* The caller owns the lane. */
void rdsx_probation_begin(struct rdsx_sender *sender);
bool rdsx_sender_is_on_probation(const struct rdsx_sender *sender);
int __rdsx_probation_clear(struct rdsx_channel *channel, struct rdsx_message *message);
void rdsx_probation_take_verdict(struct rdsx_channel *channel);

/*
 * Returns 0 if the operations of @message, the next of which is @op, may begin; -EBUSY if
 * its sender is postponed; or the error of a frame.
 */
static inline int rdsx_probation_clear(struct rdsx_channel *channel, struct rdsx_message *message,
				       const struct rdsx_op *op)
{
	if (likely(!message->sender->penalty && !message->repeats && !channel->lane->dead_key &&
		   op->len <= RDSX_SHORT_TRANSFER))
		return 0;
	return __rdsx_probation_clear(channel, message);
}

#endif
