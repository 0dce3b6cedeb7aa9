// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two things that mainline leaves unsaid: the ack for the end of a burst, and
 * that it has restarted. We get both by a frame after the burst.
 */

#include "base/stats.h"
#include "peer/frame.h"
#include "peer/mainline.h"

/* No socket can bind it. Without a port, a frame would only be an ack. */
#define NOBODYS_PORT	1

static bool owes_unasked_ack(const struct rdsx_conn *conn)
{
	return conn->tx.last_seq > atomic64_read(&conn->acked) &&
	       conn->tx.last_seq > atomic64_read(&conn->ack_awaited);
}

static bool has_untracked_ack(const struct rdsx_conn *conn)
{
	return conn->tx.ack_tracked != atomic64_read(&conn->ack_due);
}

bool rdsx_mainline_is_unsettled(const struct rdsx_conn *conn)
{
	return owes_unasked_ack(conn) || has_untracked_ack(conn);
}

/* Only a datagram can ask for an ack. This one is dropped, as a duplicate. */
static void remind(struct rdsx_conn *conn)
{
	const struct rdsx_message *next;
	struct rdsx_header reminder = {
		.seq = conn->tx.last_seq,
		.dport = NOBODYS_PORT,
		.flags = RDSX_FLAG_RETRANSMITTED | RDSX_FLAG_ACK_REQUIRED,
	};

	next = list_first_entry_or_null(&conn->peer->tx.queue, typeof(*next), node);
	if ((next && next->framed) || rdsx_frame_control(conn, reminder))
		return;
	atomic64_set(&conn->ack_awaited, reminder.seq);
	rdsx_count(ack_requests_sent);
}

static void ack_has_arrived(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_conn *conn = container_of(hold, typeof(*conn), tx.ack_hold);

	if (status == IB_WC_SUCCESS)
		atomic64_set(&conn->peer->rx_confirmed, conn->tx.ack_tracked);
	hold->release = NULL;
}

/* Once its adapter has an ack, mainline acts on it, even in a teardown. */
static void track_ack(struct rdsx_conn *conn)
{
	struct rdsx_send_queue *sq = &conn->queue.sq;

	if (conn->tx.ack_hold.release)
		return;
	if (!sq->chain && rdsx_frame_control(conn, (struct rdsx_header) {}))
		return;
	conn->tx.ack_tracked = conn->tx.ack_sent;
	conn->tx.ack_hold.release = ack_has_arrived;
	rdsx_sq_hold(sq, &conn->tx.ack_hold, sq->added);
	conn->tx.wants_signal = true;
}

/* Adds to the chain what it can; the rest leaves the connection unsettled. */
void rdsx_mainline_settle(struct rdsx_conn *conn)
{
	if (owes_unasked_ack(conn))
		remind(conn);
	if (has_untracked_ack(conn))
		track_ack(conn);
}

/*
 * Each life counts from 1. So a new one shows by a number that has gone back:
 * of a datagram that is sent for the first time, or of the first to be repeated
 * on a connection, if the old life knew that we had it.
 */
bool rdsx_mainline_has_restarted(const struct rdsx_conn *conn,
				 const struct rdsx_header *header)
{
	const struct rdsx_peer *peer = conn->peer;

	if (header->seq >= peer->rx_expected || rdsx_is_congestion_map(header))
		return false;
	return !(header->flags & RDSX_FLAG_RETRANSMITTED) ||
	       (!atomic64_read(&conn->ack_due) &&
		header->seq <= atomic64_read(&peer->rx_confirmed));
}
