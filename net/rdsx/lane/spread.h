/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_SPREAD_H
#define RDSX_LANE_SPREAD_H

#include "lane/lane.h"

/* After so long without a send, a lane is no longer watched closely. */
#define RDSX_DOZE_TIME	HZ

/* Under the lane's lock. */
void rdsx_spread_weigh_send(struct rdsx_sender *sender, const struct rdsx_message *message);
void rdsx_spread_note_crossing(struct rdsx_sender *sender, int cpu);
bool rdsx_spread_is_free_to_go(const struct rdsx_sender *sender);
void rdsx_spread_send_away(struct rdsx_sender *sender, struct rdsx_lane *to);
bool rdsx_spread_may_move(struct rdsx_sender *sender);
void rdsx_spread_serve_leavers(struct rdsx_channel *channel);
void rdsx_spread_stay(struct rdsx_sender *sender);

/* The caller owns both lanes. */
void rdsx_spread_move(struct rdsx_sender *sender, struct rdsx_lane *to);

/* Where its completions should come. Lanes that no CPU has called for are spread over all. */
static inline unsigned int rdsx_lane_cpu(const struct rdsx_lane *lane)
{
	if (lane->number && lane->number < RDSX_MAX_LANES)
		return READ_ONCE(lane->association->lane_cpus[lane->number]);
	return (lane->association->id + lane->number) % num_online_cpus();
}

/* @sender is in sendmsg(). */
static inline void rdsx_spread_note_send(struct rdsx_sender *sender)
{
	struct rdsx_lane *lane = sender->lane;
	int cpu = raw_smp_processor_id();

	if (unlikely(lane->last_cpu != cpu && lane->last_sender != sender))
		rdsx_spread_note_crossing(sender, cpu);
	WRITE_ONCE(lane->last_cpu, cpu);
	lane->last_sender = sender;
	WRITE_ONCE(lane->used_at, jiffies);
}

#endif
