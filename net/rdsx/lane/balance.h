/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_BALANCE_H
#define RDSX_LANE_BALANCE_H

#include "lane/lane.h"

#define RDSX_BALANCE_PERIOD	(HZ / 4)

/* For the arranger. These sleep. */
bool rdsx_balance_paths(struct rdsx_association *association);
bool rdsx_balance_clear_lane(struct rdsx_lane *lane);

#endif
