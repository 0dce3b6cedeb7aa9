/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_NOTES_H
#define RDSX_LANE_NOTES_H

#include "lane/lane.h"

/* The flags that give rdsx_notes_serve() something to do. */
#define RDSX_NOTE_FLAGS	GENMASK(RDSX_CHANNEL_PORTS_CLEARED, RDSX_CHANNEL_OWES_REPORT)

/* Under the lane's lock. */
int rdsx_notes_serve(struct rdsx_channel *channel, bool has_waited);

#endif
