// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer that loses a connection says so at most once, and one that dies says
 * nothing. So after a silence we post a probe: a signalled, empty frame. Its
 * completion is the answer, and takes nothing from the peer but its adapter.
 */

#include "base/stats.h"
#include "base/tunables.h"
#include "peer/frame.h"
#include "peer/heartbeat.h"

/*
 * Shares of heartbeat_ms. They leave room for timers that are an eighth late.
 * The end that accepted waits longer, so that one probe serves both.
 */
#define SILENCE_PERCENT		40
#define ACCEPTOR_EXTRA_PERCENT	6
#define ANSWER_PERCENT		40

/* So that a new value of the tunable, or a new user, is noticed. */
#define LONGEST_SLEEP		HZ

/* More than the transport's own retries take. */
#define LEAST_STUCK		(5UL * HZ)

static unsigned long share(unsigned int percent)
{
	return msecs_to_jiffies(rdsx_tunable(heartbeat_ms) * percent / 100);
}

/* Without room or credits, what would bring them is as good an answer. */
void rdsx_heartbeat_probe(struct rdsx_conn *conn)
{
	struct rdsx_header probe = {
		.kind = conn->remote.extended ? RDSX_FRAME_PROBE : RDSX_FRAME_PLAIN,
	};
	struct rdsx_send_queue *sq = &conn->queue.sq;

	if (!conn->tx.greeted || rdsx_sq_awaits_completion(sq))
		return;
	sq->probing = true;
	if (!rdsx_frame_control(conn, probe))
		rdsx_count(probes);
	if (rdsx_sq_ring(sq, true))
		rdsx_conn_fail(conn, "cannot post");
	sq->probing = false;
}

/*
 * The peer can be heard while our own requests go nowhere. rxe stops so, without
 * a word, when it repeats a fenced Send, and on 6.1 when it repeats a registration.
 */
static bool is_stuck(struct rdsx_conn *conn)
{
	const struct rdsx_send_queue *sq = &conn->queue.sq;
	unsigned long limit = max(share(100), LEAST_STUCK);
	struct rdsx_conn_tx *tx = &conn->tx;

	/* On iWARP one completion can stand for a whole backlog. */
	if (conn->device->iwarp)
		limit += LEAST_STUCK;
	if (sq->reaped != tx->reaped_before ||
	    !(rdsx_sq_awaits_completion(sq) || rdsx_queue_wants_probe(&conn->queue))) {
		tx->reaped_before = sq->reaped;
		tx->moved_at = jiffies;
	}
	return time_is_before_jiffies(tx->moved_at + limit);
}

/* Half a datagram holds memory that no socket is charged for. */
static bool is_left_unfinished(const struct rdsx_conn *conn)
{
	unsigned long since = READ_ONCE(conn->rx.waiting_since);
	unsigned long patience = msecs_to_jiffies(rdsx_tunable(reassembly_ms));

	return since && time_is_before_jiffies(since + patience);
}

/* Returns the jiffies until it is worth looking again. */
static unsigned long check(struct rdsx_conn *conn)
{
	unsigned long heard = READ_ONCE(conn->heard_at), now = jiffies, limit;
	struct rdsx_conn_tx *tx = &conn->tx;

	if (is_stuck(conn)) {
		rdsx_conn_fail(conn, "the send queue is stuck");
		return LONGEST_SLEEP;
	}
	if (is_left_unfinished(conn)) {
		rdsx_conn_fail(conn, "a datagram was left unfinished");
		return LONGEST_SLEEP;
	}
	if (tx->suspicious && heard == tx->heard_before) {
		limit = share(ANSWER_PERCENT);
		if (now - tx->probed_at < limit)
			return limit - (now - tx->probed_at);
		rdsx_conn_fail(conn, "the peer is silent");
		return LONGEST_SLEEP;
	}

	tx->suspicious = false;
	limit = share(SILENCE_PERCENT + conn->accepted * ACCEPTOR_EXTRA_PERCENT);
	if (now - heard < limit)
		return limit - (now - heard);
	if (!atomic_read(&conn->peer->users) && !conn->peer->tx.nr_lingering)
		return limit;

	tx->suspicious = true;
	tx->heard_before = heard;
	tx->probed_at = now;
	rdsx_heartbeat_probe(conn);
	return share(ANSWER_PERCENT);
}

static void schedule_check(struct rdsx_peer *peer, unsigned long delay)
{
	queue_delayed_work(rdsx_data_wq, &peer->tx.heartbeat,
			   min_t(unsigned long, delay, LONGEST_SLEEP));
}

static void heartbeat_work(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), tx.heartbeat.work);

	mutex_lock(&peer->tx.mutex);
	if (peer->tx.conn && !READ_ONCE(peer->tx.conn->error))
		schedule_check(peer, check(peer->tx.conn));
	mutex_unlock(&peer->tx.mutex);
}

/* Under the send lock. It stops by itself with the connection. */
void rdsx_heartbeat_start(struct rdsx_conn *conn)
{
	WRITE_ONCE(conn->heard_at, jiffies);
	conn->tx.moved_at = jiffies;
	schedule_check(conn->peer, share(SILENCE_PERCENT));
}

void rdsx_heartbeat_init(struct rdsx_peer *peer)
{
	INIT_DELAYED_WORK(&peer->tx.heartbeat, heartbeat_work);
}
