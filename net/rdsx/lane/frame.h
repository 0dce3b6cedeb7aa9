/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_FRAME_H
#define RDSX_LANE_FRAME_H

#include "lane/lane.h"

/*
 * All of this is under the lane's lock, and adds to the chain of the send queue.
 * Errors: -EAGAIN until a completion or a credit arrives, -ENOMEM for a while.
 */

/*
 * Returns where a frame with @staged_payload bytes after its header goes. The last
 * credit is kept for a frame that does nothing but grant some, or both ends could
 * run dry.
 */
static inline void *rdsx_frame_open(struct rdsx_channel *channel, unsigned int staged_payload,
				    bool may_use_last_credit)
{
	if (channel->credited &&
	    atomic_read(&channel->credits) < (may_use_last_credit ? 1 : 2))
		return ERR_PTR(-EAGAIN);
	return rdsx_sq_stage(&channel->queue.sq, RDSX_HEADER_BYTES + staged_payload);
}

/* Every frame has the newest ack, and what credits there are. */
static inline void rdsx_frame_put_header(struct rdsx_channel *channel, void *frame,
					 struct rdsx_header *header)
{
	header->ack = atomic64_read(&channel->ack_due);
	channel->tx.ack_sent = header->ack;
	channel->tx.nr_frames++;
	header->credits = 0;

	if (channel->credited) {
		header->credits = min(atomic_read(&channel->to_grant), RDSX_MAX_CREDITS);
		atomic_sub(header->credits, &channel->to_grant);
		atomic_dec(&channel->credits);
	}
	rdsx_header_encode(frame, header, channel->remote.extended);
}

void rdsx_frame_close(struct rdsx_channel *channel, void *frame, enum rdsx_frame_kind kind,
		      unsigned int len);
int rdsx_frame_control(struct rdsx_channel *channel, struct rdsx_header header);
int rdsx_frame_note(struct rdsx_channel *channel, const struct rdsx_note *note);
int rdsx_frame_ack(struct rdsx_channel *channel, bool ack, bool signal);
int rdsx_frame_begin_map(struct rdsx_lane *lane);
int rdsx_frame_greeting(struct rdsx_channel *channel);
void rdsx_frame_probe(struct rdsx_channel *channel);

/* Once, when the module is loaded. */
void rdsx_greetings_init(void);

#endif
