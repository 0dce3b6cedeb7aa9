/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_MAINLINE_H
#define RDSX_LANE_MAINLINE_H

#include "lane/lane.h"

/* Under the lane's lock. */
static inline bool rdsx_mainline_ack_in_flight(const struct rdsx_channel *channel)
{
	return channel->tx.ack_hold.release;
}

void rdsx_mainline_ack(struct rdsx_channel *channel);
bool rdsx_mainline_is_unsettled(const struct rdsx_channel *channel);
void rdsx_mainline_ripen_ack(struct rdsx_channel *channel);
void rdsx_mainline_settle(struct rdsx_channel *channel);

/* For the completion handler. */
bool rdsx_mainline_has_restarted(const struct rdsx_channel *channel,
				 const struct rdsx_header *header);

#endif
