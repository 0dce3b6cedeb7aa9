/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_MAINLINE_H
#define RDSX_LANE_MAINLINE_H

#include "lane/lane.h"

/* Under the lane's lock. */
bool rdsx_mainline_is_unsettled(const struct rdsx_channel *channel);
void rdsx_mainline_settle(struct rdsx_channel *channel);

/* For the completion handler. */
bool rdsx_mainline_has_restarted(const struct rdsx_channel *channel,
				 const struct rdsx_header *header);

#endif
