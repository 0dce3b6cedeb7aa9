/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_RECOVERY_H
#define RDSX_LANE_RECOVERY_H

#include "lane/lane.h"

/* The caller owns the lane. */
void rdsx_recovery_begin(struct rdsx_channel *channel);
void rdsx_recovery_take_report(struct rdsx_channel *channel);
void rdsx_recovery_give_up(struct rdsx_lane *lane);
void rdsx_recovery_take_back(struct rdsx_lane *lane);

#endif
