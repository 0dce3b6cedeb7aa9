/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_BALANCE_H
#define RDSX_LANE_BALANCE_H

#include "lane/lane.h"

#define RDSX_BALANCE_PERIOD	(HZ / 4)
/* After so long without a send, a lane is no longer watched closely. */
#define RDSX_DOZE_TIME		HZ

/* Under the lane's lock, for an association with paths. */
void rdsx_balance_note_send(struct rdsx_sender *sender, const struct rdsx_message *message);

/* For the arranger. These sleep. */
bool rdsx_balance_paths(struct rdsx_association *association);
bool rdsx_balance_clear_lane(struct rdsx_lane *lane);

#endif
