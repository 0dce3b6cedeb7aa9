// SPDX-License-Identifier: GPL-2.0-only
/* The sending half's part in notes and answers: it posts those owed, and acts on the peer's. */

#include "lane/calls.h"
#include "lane/desk.h"
#include "lane/flow.h"
#include "lane/frame.h"
#include "lane/notes.h"
#include "lane/probation.h"
#include "lane/recovery.h"
#include "lane/retire.h"

/* The peer cannot ask again before the doorbell has rung, and so not before this returns. */
static int post_owed_note(struct rdsx_channel *channel, enum rdsx_channel_flag flag,
			  const struct rdsx_note *note)
{
	int err;

	if (!rdsx_channel_has(channel, flag))
		return 0;
	err = rdsx_frame_note(channel, note);
	if (err)
		return err;
	/* The peer takes the port for congested, until a later map says otherwise. */
	if (note->port)
		WRITE_ONCE(channel->lane->map_stale, true);
	clear_bit_unlock(flag, &channel->flags);
	return 0;
}

static int post_owed_greeting(struct rdsx_channel *channel)
{
	int err;

	if (!test_and_clear_bit(RDSX_CHANNEL_OWES_GREETING, &channel->flags))
		return 0;
	err = rdsx_frame_greeting(channel);
	if (err)
		set_bit(RDSX_CHANNEL_OWES_GREETING, &channel->flags);
	return err;
}

/* The peer drops our datagrams. Once the device is done with them, they are sent anew. */
static int resume_after_refusal(struct rdsx_channel *channel, bool has_waited)
{
	struct rdsx_lane *lane = channel->lane;
	int err;

	rdsx_retire_finished(channel);	/* by the ack that came with the refusal */
	if (lane->unsettled || lane->framing || !list_empty(&channel->queue.sq.holds) ||
	    !list_empty(&lane->running) || !list_empty(&lane->calling))
		return 0;
	/* With no port to hold back, only time helps. */
	if (!channel->rx.their_refusal.port && !has_waited)
		return -ENOMEM;
	if (!lane->owned) {
		rdsx_lane_kick(lane);
		return 0;
	}
	err = rdsx_frame_note(channel, &(struct rdsx_note) { .type = RDSX_NOTE_RESUME });
	if (err)
		return err;
	clear_bit_unlock(RDSX_CHANNEL_GOT_REFUSAL, &channel->flags);
	rdsx_recovery_take_back(lane);
	/* The higher numbers are void, and no ack will reach them. */
	channel->tx.last_seq = channel->tx.ack_taken;
	channel->tx.cancelled_seq = 0;
	return 0;
}

/* @has_waited: this is the pass that settles. Returns 0 or the error of a frame. */
int rdsx_notes_serve(struct rdsx_channel *channel, bool has_waited)
{
	struct rdsx_lane *lane = channel->lane;
	const struct rdsx_channel_rx *rx = &channel->rx;
	int err;

	err = post_owed_note(channel, RDSX_CHANNEL_OWES_REPORT, &rx->our_report) ?:
	      post_owed_note(channel, RDSX_CHANNEL_OWES_REFUSAL, &rx->our_refusal) ?:
	      post_owed_note(channel, RDSX_CHANNEL_OWES_VERDICT, &rx->our_verdict) ?:
	      post_owed_greeting(channel) ?:
	      rdsx_desk_post_answers(channel);
	rdsx_calls_act_on_answers(channel);
	if (test_and_clear_bit(RDSX_CHANNEL_PORTS_CLEARED, &channel->flags))
		rdsx_flows_resume(lane);
	/* The receiving half has kicked the lane's work for these two. */
	if (lane->owned && rdsx_channel_has(channel, RDSX_CHANNEL_GOT_REPORT))
		rdsx_recovery_take_report(channel);
	if (lane->owned && rdsx_channel_has(channel, RDSX_CHANNEL_GOT_VERDICT))
		rdsx_probation_take_verdict(channel);
	if (!err && rdsx_channel_has(channel, RDSX_CHANNEL_GOT_REFUSAL))
		err = resume_after_refusal(channel, has_waited);
	return err;
}
