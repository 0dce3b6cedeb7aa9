/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_DESK_H
#define RDSX_LANE_DESK_H

#include "lane/lane.h"

/* For the completion handler. Returns 0, -EBADMSG or -ENOMEM. */
int rdsx_desk_take_call(struct rdsx_channel *channel, const void *payload, u32 len);
/* Under the lane's lock. Returns 0 or the error of a frame. */
int rdsx_desk_post_answers(struct rdsx_channel *channel);
/* The QP of the lane's connection is gone. Sleeps. */
void rdsx_desk_clear(struct rdsx_lane *lane);

#endif
