/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_LIFE_H
#define RDSX_LANE_LIFE_H

#include "lane/lane.h"

/* For the queue of a channel. */
extern const struct rdsx_queue_ops rdsx_channel_queue_ops;

/* All of these sleep. */
void rdsx_lane_init(struct rdsx_lane *lane, struct rdsx_association *association,
		    unsigned int number, struct rdsx_congestion_map *remote_map);
void rdsx_lane_exit(struct rdsx_lane *lane);

void rdsx_lane_start(struct rdsx_channel *channel);
/* Teardown: first, when the QP has been drained, and when it has been destroyed. */
void rdsx_lane_stop(struct rdsx_lane *lane);
void rdsx_lane_abort_requests(struct rdsx_channel *channel);
void rdsx_lane_recover(struct rdsx_channel *channel);

/* One caller at a time for an association, since these own two of its lanes. */
void rdsx_lane_hand_over_leavers(struct rdsx_lane *lane);
bool rdsx_lane_vacate(struct rdsx_lane *lane, bool unusable);

extern const char * const rdsx_lane_is_idle;

#endif
