// SPDX-License-Identifier: GPL-2.0-only
/*
 * What to post, and when. Whoever holds the send lock posts all that is ready
 * with one doorbell: the sender itself, or the work item after a completion.
 *
 * Packing needs a backlog, and gets it without a timer. A small datagram that
 * follows an unacknowledged one is signalled; until that completes, further
 * small ones wait for a frame to fill. A request and its reply meet neither.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "memory/atomic.h"
#include "memory/transfer.h"
#include "peer/frame.h"
#include "peer/greeting.h"
#include "peer/heartbeat.h"
#include "peer/linger.h"
#include "peer/mainline.h"
#include "peer/retire.h"
#include "peer/tx.h"
#include "port/budget.h"
#include "wire/pack.h"

enum push {
	PUSH_READY,	/* small datagrams may wait for company */
	PUSH_ALL,	/* they may not */
	PUSH_SETTLE,	/* nor may acks, or buffers that want a completion */
};

static struct rdsx_message *first_queued(struct rdsx_peer_tx *tx)
{
	return list_first_entry_or_null(&tx->queue, struct rdsx_message, node);
}

static bool takes_events(const struct rdsx_conn *conn)
{
	return conn->remote.features & RDSX_FEATURE_EVENTS;
}

/*
 * An answer can leave before the ack of its question is due, but not before that
 * of the datagram before. Nothing shows what answers a silent operation.
 */
static void expect_status(struct rdsx_conn *conn, struct rdsx_message *message,
			  struct rdsx_notice *notice)
{
	struct rdsx_peer *peer = conn->peer;

	if (rdsx_addr_equal(&peer->key.local, &peer->key.remote))
		rdsx_order_expect(&message->port->own_due, message->port, notice, 0);
	else
		rdsx_order_expect(&peer->due, message->port, notice,
				  message->silent ? 0 : conn->tx.last_seq);
}

static int post_ops(struct rdsx_conn *conn, struct rdsx_message *message)
{
	int err = 0;

	if (message->immediate && !takes_events(conn))
		return -EOPNOTSUPP;

	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		struct rdsx_attachment *attachment = &message->attached[i];
		struct rdsx_op *op = attachment->op;

		if (!op || rdsx_op_posted(op))
			continue;
		if (op->kind == RDSX_OP_ATOMIC)
			err = rdsx_atomic_post(op, &conn->queue, attachment->notice);
		else
			err = rdsx_transfer_post(op, &conn->queue,
						 message->immediate &&
						 !conn->device->iwarp);
		message->begun |= rdsx_op_begun(op);
		if (attachment->notice && rdsx_op_begun(op))
			expect_status(conn, message, attachment->notice);
		if (err)
			break;
		trace_rdsx_op_posted(&conn->peer->key, op, 0);
	}
	return err;
}

/*
 * The target may release a region as soon as it has the datagram, so that must
 * not overtake a Read. RDS_RDMA_FENCE is therefore always in force.
 */
static bool needs_fence(const struct rdsx_message *message)
{
	const struct rdsx_op *transfer = message->attached[0].op;

	return message->attached[1].op ||
	       (transfer && transfer->kind == RDSX_OP_READ);
}

/* Where the device cannot be trusted with a fence, we wait in its place. */
static int post_datagram(struct rdsx_conn *conn, struct rdsx_message *message)
{
	bool fence = needs_fence(message);

	if (!fence || conn->device->can_fence)
		return rdsx_frame_message(conn, message, fence);
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		if (message->attached[i].op && !rdsx_op_confirmed(message->attached[i].op))
			return -EINPROGRESS;
	return rdsx_frame_message(conn, message, false);
}

/*
 * The status for operations that must never be posted, or 0. If they have ended
 * already, it is their datagram that must not be repeated.
 */
static s32 reason_not_to_begin(const struct rdsx_peer *peer, const struct rdsx_message *message)
{
	if (message->aimed_at < atomic64_read(&peer->born_at))
		return RDS_RDMA_REMOTE_ERROR;
	return rdsx_message_has_ops(message) && rdsx_use_is_doomed(message) ? RDS_RDMA_DROPPED : 0;
}

static int post_message(struct rdsx_conn *conn, struct rdsx_message *message)
{
	int err = 0;

	if (message->aimed_at) {
		s32 verdict;

		if (conn->tx.may_be_reborn && !test_bit_acquire(RDSX_CONN_HEARD, &conn->events))
			return -EINPROGRESS;
		verdict = message->begun ? 0 : reason_not_to_begin(conn->peer, message);
		if (verdict) {
			rdsx_count(operations_withheld);
			rdsx_retire_message(conn->peer, message, verdict);
			return 0;
		}
	}
	if (rdsx_message_has_ops(message)) {
		conn->tx.wants_signal = true;
		err = post_ops(conn, message);
	}
	if (!err && !message->silent)
		err = post_datagram(conn, message);
	else if (!err && message->immediate && conn->device->iwarp)
		err = rdsx_frame_control(conn, (struct rdsx_header) {
			.kind = RDSX_FRAME_EVENT, .len = message->attached[0].op->key });
	if (!err)
		rdsx_retire_posted(conn, message);
	if (!err || err == -EAGAIN || err == -EINPROGRESS || err == -ENOMEM)
		return err;

	/* What has been posted of it cannot be taken back, only flushed. */
	if (message->begun) {
		rdsx_conn_fail(conn, "cannot post an operation");
		return err;
	}
	rdsx_retire_message(conn->peer, message, RDS_RDMA_OTHER_ERROR);
	return 0;
}

/* Only a cork within (reaped, added] counts, so a stale one holds nothing back. */
static bool is_corked(const struct rdsx_conn *conn)
{
	const struct rdsx_send_queue *sq = &conn->queue.sq;

	return rdsx_sq_awaits_completion(sq) &&
	       conn->tx.cork - sq->reaped - 1 < sq->added - sq->reaped;
}

static int post_small(struct rdsx_conn *conn, enum push push)
{
	bool streaming = conn->tx.last_seq > atomic64_read(&conn->acked);
	struct rdsx_peer_tx *tx = &conn->peer->tx;
	int count;

	if (push == PUSH_READY && tx->queue_weight < RDSX_PACKED_BYTES &&
	    is_corked(conn))
		return -EAGAIN;

	count = rdsx_frame_packed(conn, &tx->queue);
	if (count < 0)
		return count;
	if (streaming && !is_corked(conn)) {
		conn->tx.wants_signal = true;
		conn->tx.cork = conn->queue.sq.added;
	}
	while (count--)
		rdsx_retire_posted(conn, first_queued(tx));
	return 0;
}

static int queue_congestion_map(struct rdsx_peer *peer)
{
	struct rdsx_message *message;

	message = rdsx_message_create(RDSX_CONGESTION_MAP_BYTES, GFP_KERNEL);
	if (!message)
		return -ENOMEM;

	smp_store_mb(peer->map_stale, false); /* pairs with map_changed() */
	if (rdsx_payload_add(&message->payload, peer->local_map->map,
			     RDSX_CONGESTION_MAP_BYTES, GFP_KERNEL)) {
		WRITE_ONCE(peer->map_stale, true);
		rdsx_message_put(message);
		return -ENOMEM;
	}
	message->header.flags = RDSX_FLAG_CONGESTION_MAP;
	rdsx_enqueue(peer, message, true);
	rdsx_count(congestion_maps_sent);
	return 0;
}

/* A map overtakes all that has not begun, but for an older map. */
static bool map_may_go(struct rdsx_peer *peer)
{
	struct rdsx_message *first = first_queued(&peer->tx);

	return READ_ONCE(peer->map_stale) &&
	       !(first && (first->begun || rdsx_is_congestion_map(&first->header)));
}

static int post_queue(struct rdsx_conn *conn, enum push push)
{
	bool packing = rdsx_conn_packs(conn);
	struct rdsx_peer *peer = conn->peer;
	struct rdsx_message *message;
	int err = 0;

	while (!err) {
		if (unlikely(map_may_go(peer)) && queue_congestion_map(peer))
			return -ENOMEM;
		message = first_queued(&peer->tx);
		if (!message)
			break;
		if (packing && rdsx_frame_can_pack(message))
			err = post_small(conn, push);
		else
			err = post_message(conn, message);
	}
	return err;
}

/* Says by a frame of its own what no datagram has carried. */
static void post_control(struct rdsx_conn *conn, bool ack, bool signal)
{
	bool ack_owed = conn->tx.ack_sent != atomic64_read(&conn->ack_due);

	if (!(ack && ack_owed) && !signal &&
	    !(conn->credited && rdsx_conn_grant_is_due(conn)))
		return;
	/* Whatever makes room calls us again. */
	if (rdsx_frame_control(conn, (struct rdsx_header) {}) && ack && ack_owed)
		atomic_set(&conn->ack_asked, true);
}

static void set_fencing(struct rdsx_peer *peer, bool fencing)
{
	if (likely(peer->tx.fencing == fencing))
		return;
	WRITE_ONCE(peer->tx.fencing, fencing);
	wake_up_all(&peer->wait);
}

static void transmit(struct rdsx_peer *peer, enum push push)
{
	struct rdsx_conn *conn = peer->tx.conn;
	struct rdsx_send_queue *sq;
	bool ack, signal;
	int err;

	lockdep_assert_held(&peer->tx.mutex);
	if (!conn || READ_ONCE(conn->error))
		return;
	sq = &conn->queue.sq;
	rdsx_retire_finished(conn);

	if (unlikely(rdsx_conn_is_in_doubt(conn))) {
		set_fencing(peer, true);
		rdsx_kick_link(peer);
		rdsx_settle_later(peer);
		return;
	}
	if (unlikely(!conn->tx.greeted)) {
		if (rdsx_greeting_post(conn))
			return;
		conn->tx.greeted = true;
	}

	/* If a frame has to go anyway, it may as well hold what is waiting. */
	ack = push == PUSH_SETTLE ||
	      (atomic_read(&conn->ack_asked) && atomic_xchg(&conn->ack_asked, false));
	err = post_queue(conn, ack ? PUSH_ALL : push);
	set_fencing(peer, err == -EINPROGRESS);

	signal = push == PUSH_SETTLE && rdsx_sq_needs_signal(sq);
	if (push == PUSH_SETTLE && !conn->remote.extended)
		rdsx_mainline_settle(conn);
	post_control(conn, ack, signal && !sq->chain);
	if (rdsx_sq_ring(sq, signal || conn->tx.wants_signal))
		rdsx_conn_fail(conn, "cannot post");
	conn->tx.wants_signal = false;
	if (unlikely(rdsx_queue_wants_probe(&conn->queue)))
		rdsx_heartbeat_probe(conn);

	if (err == -ENOMEM || rdsx_sq_needs_signal(sq) ||
	    (!conn->remote.extended && rdsx_mainline_is_unsettled(conn)))
		rdsx_settle_later(peer);
}

static void queue_numbered(struct rdsx_peer *peer, struct rdsx_message *message)
{
	if (!message->silent) {
		message->header.seq = peer->tx.next_seq++;
		trace_rdsx_datagram_queued(&peer->key, &message->header, 0);
	}
	rdsx_enqueue(peer, message, false);
}

static void answer_pings(struct rdsx_peer *peer)
{
	struct rdsx_message *pong;
	u16 port;

	/* A ping may carry the ack that makes room for its pong. */
	if (peer->tx.conn && peer->tx.nr_pongs)
		rdsx_retire_finished(peer->tx.conn);
	while (kfifo_get(&peer->pings, &port)) {
		if (peer->tx.nr_pongs >= RDSX_MAX_PONGS)
			continue;
		pong = rdsx_message_create(0, GFP_KERNEL);
		if (!pong)
			continue;
		pong->header.dport = port;
		if (peer->tx.nr_pongs >= RDSX_MAX_PONGS / 2)
			pong->header.flags = RDSX_FLAG_ACK_REQUIRED;
		queue_numbered(peer, pong);
		rdsx_count(pings_answered);
	}
}

static void tx_work(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), tx.work);

	mutex_lock(&peer->tx.mutex);
	answer_pings(peer);
	transmit(peer, PUSH_READY);
	mutex_unlock(&peer->tx.mutex);
}

static void settle_work(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), tx.settle.work);

	mutex_lock(&peer->tx.mutex);
	transmit(peer, PUSH_SETTLE);
	mutex_unlock(&peer->tx.mutex);
}

/*
 * Mainline acknowledges only on request, so the message that fills a socket has
 * to ask. Asking each quarter of the way keeps it from filling.
 */
static void ask_for_ack(struct rdsx_peer_tx *tx, struct rdsx_port *port,
			struct rdsx_message *message)
{
	if (list_empty(&tx->sent) && list_empty(&tx->queue)) {
		tx->unasked_bytes = 0;
		tx->unasked_messages = 0;
	}
	tx->unasked_bytes += message->payload.len;

	if (tx->unasked_messages++ >= rdsx_tunable(ack_messages) ||
	    tx->unasked_bytes >= min(rdsx_port_send_limit(port) / 4,
				     rdsx_tunable(ack_bytes)) ||
	    message->notice || !rdsx_budget_has_room(port)) {
		message->header.flags |= RDSX_FLAG_ACK_REQUIRED;
		tx->unasked_bytes = 0;
		tx->unasked_messages = 0;
		rdsx_count(ack_requests_sent);
	}
}

/**
 * rdsx_tx_send() - queue a message, and post it if that can be done now
 * @use: the association, and the socket that is charged for it
 * @message: is taken over
 * @more: leave the doorbell to the next message or to rdsx_tx_push()
 */
void rdsx_tx_send(struct rdsx_use *use, struct rdsx_message *message, bool more)
{
	struct rdsx_peer *peer = use->peer;
	struct rdsx_peer_tx *tx = &peer->tx;

	mutex_lock(&tx->mutex);
	if (tx->conn)
		rdsx_retire_finished(tx->conn);
	rdsx_use_add(use, message);
	if (!message->silent)
		ask_for_ack(tx, use->port, message);
	queue_numbered(peer, message);

	if (!tx->conn)	/* it may have stopped trying */
		rdsx_kick_link(peer);
	if (more)
		rdsx_settle_later(peer);
	else
		transmit(peer, message->header.flags & RDSX_FLAG_ACK_REQUIRED ?
			       PUSH_ALL : PUSH_READY);
	mutex_unlock(&tx->mutex);
}

/* Posts what has been deferred; with @all, also what waits to be packed. */
void rdsx_tx_push(struct rdsx_peer *peer, bool all)
{
	mutex_lock(&peer->tx.mutex);
	transmit(peer, all ? PUSH_ALL : PUSH_READY);
	mutex_unlock(&peer->tx.mutex);
}

/* 0, -EOPNOTSUPP, or -EAGAIN until a handshake has told. Does not sleep. */
int rdsx_tx_takes_events(struct rdsx_peer *peer)
{
	enum rdsx_peer_events events = READ_ONCE(peer->events);

	if (events == RDSX_EVENTS_UNKNOWN)
		return -EAGAIN;
	return events == RDSX_EVENTS_TAKEN ? 0 : -EOPNOTSUPP;
}

/* @conn has come up. */
void rdsx_tx_start(struct rdsx_conn *conn)
{
	/* One segment for the header; with large pages a frame can straddle. */
	u32 pages = conn->queue.qp->max_write_sge - 1;
	u32 most = pages > 1 ? (pages - 1) * PAGE_SIZE + RDSX_FRAGMENT_BYTES :
			       RDSX_FRAGMENT_BYTES;
	struct rdsx_peer *peer = conn->peer;

	conn->tx.frame_bytes = min3(conn->remote.frame_bytes, most,
				    conn->queue.pool->shape.body_bytes);
	conn->queue.sq.confirm_key = conn->remote.scratch_key;
	conn->tx.greeted = !conn->remote.extended;
	/* Pairs with take_first_frame(). */
	conn->tx.may_be_reborn = conn->remote.extended || smp_load_acquire(&peer->was_rdsx);
	atomic_add(min_t(u32, conn->remote.credits, U16_MAX), &conn->credits);

	mutex_lock(&peer->tx.mutex);
	WRITE_ONCE(peer->kind, conn->remote.extended ? RDSX_KIND_RDSX : RDSX_KIND_MAINLINE);
	WRITE_ONCE(peer->events, takes_events(conn) ? RDSX_EVENTS_TAKEN :
						      RDSX_EVENTS_REFUSED);
	/* The other end keeps our map across connections, so it must be told. */
	WRITE_ONCE(peer->map_stale, true);
	peer->tx.conn = conn;
	rdsx_heartbeat_start(conn);
	transmit(peer, PUSH_SETTLE);
	mutex_unlock(&peer->tx.mutex);
}

/* Nothing is posted after this. */
void rdsx_tx_stop(struct rdsx_peer *peer)
{
	mutex_lock(&peer->tx.mutex);
	peer->tx.conn = NULL;
	set_fencing(peer, false);
	/* It may be on its way to becoming rdsx. */
	if (peer->events == RDSX_EVENTS_REFUSED)
		WRITE_ONCE(peer->events, RDSX_EVENTS_UNKNOWN);
	mutex_unlock(&peer->tx.mutex);
}

static void map_changed(struct rdsx_map_watcher *watcher,
			const struct rdsx_port *port)
{
	struct rdsx_peer *peer = container_of(watcher, typeof(*peer), watcher);

	smp_mb(); /* the map first: pairs with queue_congestion_map() */
	WRITE_ONCE(peer->map_stale, true);
	rdsx_kick_tx(peer);
}

void rdsx_tx_init(struct rdsx_peer *peer)
{
	struct rdsx_peer_tx *tx = &peer->tx;

	mutex_init(&tx->mutex);
	INIT_LIST_HEAD(&tx->queue);
	INIT_LIST_HEAD(&tx->sent);
	INIT_WORK(&tx->work, tx_work);
	INIT_DELAYED_WORK(&tx->settle, settle_work);
	rdsx_order_init(&peer->due);
	rdsx_linger_init(peer);
	rdsx_heartbeat_init(peer);
	peer->watcher.changed = map_changed;
	/*
	 * Mainline cannot tell that we have been reloaded, and would take low
	 * numbers for old ones if they came as retransmissions.
	 */
	tx->next_seq = ktime_get_real_ns() | 1;
}

/* The connection is gone for good, and so are all sockets. */
void rdsx_tx_exit(struct rdsx_peer *peer)
{
	struct rdsx_peer_tx *tx = &peer->tx;
	struct rdsx_message *message;

	cancel_work_sync(&tx->work);
	cancel_delayed_work_sync(&tx->settle);
	cancel_delayed_work_sync(&tx->expiry);
	cancel_delayed_work_sync(&tx->heartbeat);

	mutex_lock(&tx->mutex);
	rdsx_count_n(datagrams_abandoned, tx->nr_lingering);
	while ((message = first_queued(tx)))
		rdsx_retire_message(peer, message, RDS_RDMA_CANCELED);
	mutex_unlock(&tx->mutex);
}
