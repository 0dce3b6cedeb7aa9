// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two things that mainline leaves unsaid: the ack for the end of a burst, and
 * that it has restarted. We get both by a frame after the burst. The same goes
 * for Oracle's RDS.
 */

#include "base/stats.h"
#include "lane/frame.h"
#include "lane/mainline.h"

/* No socket can bind it. Without a port, a frame would only be an ack. */
#define NOBODYS_PORT	1
/* A peer whose QP has lived so long after an ack has read it. */
#define ACK_RIPENS	HZ

static bool owes_unasked_ack(const struct rdsx_channel *channel)
{
	return channel->tx.last_seq > atomic64_read(&channel->acked) &&
	       channel->tx.last_seq > atomic64_read(&channel->ack_awaited);
}

static bool has_untracked_ack(const struct rdsx_channel *channel)
{
	return channel->tx.ack_tracked != atomic64_read(&channel->ack_due);
}

bool rdsx_mainline_is_unsettled(const struct rdsx_channel *channel)
{
	return owes_unasked_ack(channel) || has_untracked_ack(channel);
}

/* Only a datagram can ask for an ack. This one is dropped, as a duplicate. */
static void mainline_remind(struct rdsx_channel *channel)
{
	struct rdsx_header reminder = {
		.seq = channel->tx.last_seq,
		.dport = NOBODYS_PORT,
		.flags = RDSX_FLAG_RETRANSMITTED | RDSX_FLAG_ACK_REQUIRED,
	};

	if (channel->lane->framing || rdsx_frame_control(channel, reminder))
		return;
	atomic64_set(&channel->ack_awaited, reminder.seq);
	rdsx_net_count(channel->lane->stats, ack_requests_sent);
}

/*
 * Oracle's RDS may discard what it has received just before a break. So an ack counts
 * only when the peer has been heard some time after it.
 */
void rdsx_mainline_ripen_ack(struct rdsx_channel *channel)
{
	struct rdsx_channel_tx *tx = &channel->tx;

	if (!tx->ack_ripening ||
	    time_before(READ_ONCE(channel->heard_at), tx->ripening_since + ACK_RIPENS))
		return;
	atomic64_set(&channel->lane->rx.confirmed, tx->ack_ripening);
	tx->ack_ripening = 0;
}

static void mainline_confirm_ack(struct rdsx_channel *channel)
{
	struct rdsx_channel_tx *tx = &channel->tx;

	if (!rdsx_handshake_is_oracles(&channel->remote)) {
		atomic64_set(&channel->lane->rx.confirmed, tx->ack_tracked);
		return;
	}
	rdsx_mainline_ripen_ack(channel);
	if (!tx->ack_ripening) {
		tx->ack_ripening = tx->ack_tracked;
		tx->ripening_since = jiffies;
	}
}

static void mainline_ack_arrived(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_channel *channel = container_of(hold, typeof(*channel), tx.ack_hold);

	if (status == IB_WC_SUCCESS)
		mainline_confirm_ack(channel);
	hold->release = NULL;
}

/* Once its adapter has an ack, mainline acts on it, even in a teardown. */
static void mainline_track_ack(struct rdsx_channel *channel)
{
	struct rdsx_send_queue *sq = &channel->queue.sq;

	if (rdsx_mainline_ack_in_flight(channel))
		return;
	if (!sq->chain && rdsx_frame_control(channel, (struct rdsx_header) {}))
		return;
	channel->tx.ack_tracked = channel->tx.ack_sent;
	channel->tx.ack_hold.release = mainline_ack_arrived;
	rdsx_sq_hold(sq, &channel->tx.ack_hold, sq->added);
	channel->tx.wants_signal = true;
}

/*
 * With its send buffer half full, mainline asks with every datagram. So we keep
 * one ack in flight, and its completion brings the next.
 */
void rdsx_mainline_ack(struct rdsx_channel *channel)
{
	if (channel->tx.ack_sent != atomic64_read(&channel->ack_due))
		mainline_track_ack(channel);
}

/* Adds to the chain what it can; the rest leaves the connection unsettled. */
void rdsx_mainline_settle(struct rdsx_channel *channel)
{
	if (owes_unasked_ack(channel))
		mainline_remind(channel);
	if (has_untracked_ack(channel))
		mainline_track_ack(channel);
}

/*
 * Each life counts from 1. So a new one shows by a number that has gone back:
 * of a datagram that is sent for the first time, or of the first to be repeated
 * on a connection, if the old life knew that we had it.
 */
bool rdsx_mainline_has_restarted(const struct rdsx_channel *channel,
				 const struct rdsx_header *header)
{
	const struct rdsx_lane_rx *rx = &channel->lane->rx;

	if (header->seq >= rx->expected || rdsx_is_congestion_map(header))
		return false;
	return !(header->flags & RDSX_FLAG_RETRANSMITTED) ||
	       (!atomic64_read(&channel->ack_due) &&
		header->seq <= atomic64_read(&rx->confirmed));
}
