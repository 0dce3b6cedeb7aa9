/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_TX_H
#define RDSX_LANE_TX_H

#include "lane/lane.h"

enum rdsx_push {
	RDSX_PUSH_NOTHING,
	RDSX_PUSH_READY,	/* small datagrams may wait for company */
	RDSX_PUSH_ALL,		/* they may not */
	RDSX_PUSH_SETTLE,	/* nor may acks, or buffers that want a completion */
};

/* These sleep. Whoever gives the lane up posts what @push says. */
void rdsx_lane_own_nested(struct rdsx_lane *lane, unsigned int subclass);
struct rdsx_lane *rdsx_lane_own_for(struct rdsx_sender *sender);
void rdsx_lane_disown(struct rdsx_lane *lane, enum rdsx_push push);
void rdsx_lane_send(struct rdsx_sender *sender, struct rdsx_message *message, bool more);

static inline void rdsx_lane_own(struct rdsx_lane *lane)
{
	rdsx_lane_own_nested(lane, 0);
}

/* Under the lane's lock. */
void rdsx_lane_enqueue(struct rdsx_sender *sender, struct rdsx_message *message);

/* For the completion handler, and for the lane's timer. */
void rdsx_lane_serve(struct rdsx_lane *lane);
void rdsx_lane_settle(struct rdsx_lane *lane);

#endif
