/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_PROBATION_H
#define RDSX_LANE_PROBATION_H

#include "lane/lane.h"

/* The caller owns the lane. */
void rdsx_probation_begin(struct rdsx_sender *sender);
int rdsx_probation_clear(struct rdsx_channel *channel, struct rdsx_message *message);
void rdsx_probation_take_verdict(struct rdsx_channel *channel);

#endif
