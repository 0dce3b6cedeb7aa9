// SPDX-License-Identifier: GPL-2.0-only
/*
 * The books of outgoing messages: how each enters, and every way it can leave.
 *
 * A datagram stays until it is acknowledged or cancelled, across any number of
 * connections. An operation is posted on one connection at most. If that breaks
 * before the operation is confirmed, it may have run, so it is not repeated and
 * takes its datagram with it.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "peer/frame.h"
#include "peer/linger.h"
#include "peer/retire.h"
#include "port/budget.h"
#include "port/inbox.h"
#include "wire/pack.h"

static bool is_pong(const struct rdsx_message *message)
{
	return !message->header.sport && message->header.dport;
}

static void join_queue(struct rdsx_peer_tx *tx, struct rdsx_message *message)
{
	message->weight = rdsx_frame_can_pack(message) ?
			  rdsx_record_bytes(&message->header) : RDSX_PACKED_BYTES;
	tx->queue_weight += message->weight;
}

static void leave_queue(struct rdsx_peer_tx *tx, struct rdsx_message *message)
{
	tx->queue_weight -= message->weight;
	message->weight = 0;
}

void rdsx_enqueue(struct rdsx_peer *peer, struct rdsx_message *message,
		  bool at_head)
{
	struct rdsx_peer_tx *tx = &peer->tx;

	lockdep_assert_held(&tx->mutex);
	message->owner = peer;
	list_add_tail(&message->node, at_head ? tx->queue.next : &tx->queue);
	join_queue(tx, message);
	tx->queued_bytes += message->payload.len;
	tx->nr_pongs += is_pong(message);
}

/* With no connection: whether some socket's message waits for one. */
bool rdsx_has_messages(struct rdsx_peer *peer)
{
	struct rdsx_message *message;

	guard(mutex)(&peer->tx.mutex);
	list_for_each_entry(message, &peer->tx.queue, node)
		if (message->use || message->lingers)
			return true;
	return false;
}

/* The pages are unpinned before the application hears of it. */
static void end_op(struct rdsx_message *message,
		   struct rdsx_attachment *attachment, s32 status)
{
	struct rdsx_peer *peer = message->owner;
	struct rdsx_port *port = message->port;
	unsigned int pages;

	if (!attachment->op)
		return;
	if (status == RDS_RDMA_SUCCESS && attachment->op->unanswered)
		status = RDS_RDMA_DROPPED;
	trace_rdsx_op_ended(&peer->key, attachment->op, status);
	if (status && (status != RDS_RDMA_CANCELED || message->use->closing))
		rdsx_use_op_failed(message, attachment);
	pages = attachment->op->nr_pages;
	rdsx_op_destroy(attachment->op);
	rdsx_budget_return(port, 0, 0, pages);
	if (attachment->notice)
		rdsx_inbox_notify(port, attachment->notice, status);
	*attachment = (struct rdsx_attachment) {};

	WRITE_ONCE(peer->tx.last_op_end, jiffies);
	WRITE_ONCE(peer->tx.ops_ended, peer->tx.ops_ended + 1);
	if (message->cancelled || message->use->closing || peer->tx.fencing)
		wake_up_all(&peer->wait);
}

static void end_ops(struct rdsx_message *message, s32 status)
{
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		end_op(message, &message->attached[i], status);
}

/* Takes @message off the books. Whatever of it has no status yet gets @status. */
void rdsx_retire_message(struct rdsx_peer *peer, struct rdsx_message *message,
			 s32 status)
{
	struct rdsx_peer_tx *tx = &peer->tx;

	lockdep_assert_held(&tx->mutex);
	end_ops(message, status);
	if (message->header.seq)
		trace_rdsx_datagram_retired(&peer->key, &message->header,
					    message->cancelled ? RDS_RDMA_CANCELED : status);
	rdsx_use_remove(message, status);
	if (message->lingers)
		rdsx_linger_end(tx, message);
	leave_queue(tx, message);
	list_del(&message->node);
	tx->queued_bytes -= message->payload.len;
	tx->nr_pongs -= is_pong(message);

	if (message->refs == 1)
		rdsx_message_unmap(message);
	rdsx_message_put(message);
}

/* All requests of the message have completed, or the QP has been drained. */
static void release_message(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_message *message = container_of(hold, typeof(*message), hold);

	rdsx_message_unmap(message);
	if (status == IB_WC_SUCCESS && rdsx_message_has_ops(message)) {
		end_ops(message, RDS_RDMA_SUCCESS);
		if (message->silent || message->cancelled)
			rdsx_retire_message(message->owner, message, 0);
	}
	rdsx_message_put(message);
}

/* The last request of the queue's first message has been added. */
void rdsx_retire_posted(struct rdsx_conn *conn, struct rdsx_message *message)
{
	struct rdsx_send_queue *sq = &conn->queue.sq;
	const struct rdsx_header *header = &message->header;
	bool has_ops = rdsx_message_has_ops(message);
	struct rdsx_peer *peer = conn->peer;

	if (has_ops || !rdsx_payload_is_small(&message->payload)) {
		message->refs++;
		message->hold.release = release_message;
		rdsx_sq_hold(sq, &message->hold, sq->added);
	}

	if (header->seq) {
		trace_rdsx_datagram_posted(&peer->key, header,
					   !!(header->flags & RDSX_FLAG_RETRANSMITTED));
		conn->tx.last_seq = header->seq;
		if (header->flags & RDSX_FLAG_ACK_REQUIRED)
			atomic64_set(&conn->ack_awaited, header->seq);
		if (header->flags & RDSX_FLAG_RETRANSMITTED)
			rdsx_count(datagrams_resent);
		else
			rdsx_count(datagrams_sent);
	}

	message->posted = true;
	leave_queue(&peer->tx, message);
	list_move_tail(&message->node, &peer->tx.sent);
	if (rdsx_is_congestion_map(header) || (message->cancelled && !has_ops))
		rdsx_retire_message(peer, message, 0);
}

/* An ack that cannot be true counts for nothing. */
static u64 valid_ack(struct rdsx_conn *conn)
{
	u64 acked = atomic64_read(&conn->acked);

	if (likely(acked <= conn->tx.last_seq))
		return acked;
	if (!test_and_set_bit(RDSX_CONN_REFUSING, &conn->events))
		rdsx_count(protocol_errors);
	rdsx_conn_fail(conn, "acknowledgment of what was never sent");
	return 0;
}

/* Acts on the completions and acknowledgments that have come in. */
void rdsx_retire_finished(struct rdsx_conn *conn)
{
	struct rdsx_peer_tx *tx = &conn->peer->tx;
	struct rdsx_message *message, *next;
	u64 acked = valid_ack(conn);

	lockdep_assert_held(&tx->mutex);
	rdsx_sq_reap(&conn->queue.sq);

	/* An ack can overtake the completion that ends an operation. */
	list_for_each_entry_safe(message, next, &tx->sent, node) {
		if (message->header.seq > acked || rdsx_message_has_ops(message))
			break;
		rdsx_retire_message(conn->peer, message, 0);
	}
}

void rdsx_retire_requests(struct rdsx_conn *conn)
{
	mutex_lock(&conn->peer->tx.mutex);
	rdsx_sq_abort(&conn->queue.sq);
	mutex_unlock(&conn->peer->tx.mutex);
}

static s32 status_of_failure(const struct rdsx_op *op)
{
	switch (op->failure) {
	case IB_WC_REM_ACCESS_ERR:
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
		return RDS_RDMA_REMOTE_ERROR;
	case IB_WC_LOC_LEN_ERR:
	case IB_WC_LOC_PROT_ERR:
		return RDS_RDMA_OTHER_ERROR;
	default:
		return RDS_RDMA_DROPPED;
	}
}

/* Ends the operations that were begun. Returns whether all of them succeeded. */
static bool settle_ops(struct rdsx_conn *conn, struct rdsx_message *message)
{
	bool succeeded = true;

	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		struct rdsx_attachment *attachment = &message->attached[i];
		struct rdsx_op *op = attachment->op;

		if (!op || !rdsx_op_begun(op))
			continue;
		if (rdsx_op_confirmed(op)) {
			end_op(message, attachment, RDS_RDMA_SUCCESS);
		} else {
			if (op->failure == IB_WC_REM_ACCESS_ERR)
				conn->tx.refused_port = message->header.sport;
			end_op(message, attachment, status_of_failure(op));
			succeeded = false;
		}
	}
	return succeeded;
}

/* A QP works in order, and a datagram is fenced behind its own Read or atomic. */
static bool is_vouched_for(const struct rdsx_message *message, u64 acked)
{
	const struct rdsx_op *transfer = message->attached[0].op;

	if (!message->silent)
		return message->header.seq && message->header.seq <= acked;
	return message->position <= acked && !message->attached[1].op &&
	       transfer && transfer->kind == RDSX_OP_WRITE;
}

static void settle_message(struct rdsx_conn *conn, struct rdsx_message *message,
			   u64 acked)
{
	struct rdsx_peer *peer = conn->peer;
	u64 seq = message->header.seq;

	if (is_vouched_for(message, acked)) {
		rdsx_retire_message(peer, message, RDS_RDMA_SUCCESS);
	} else if (!settle_ops(conn, message)) {
		rdsx_retire_message(peer, message, RDS_RDMA_DROPPED);
	} else if (message->cancelled || (!seq && !rdsx_message_has_ops(message))) {
		rdsx_retire_message(peer, message, RDS_RDMA_CANCELED);
	} else {
		rdsx_message_unmap(message);
		message->begun = false;
		message->posted = false;
		message->framed = 0;
		message->header.flags |= RDSX_FLAG_RETRANSMITTED |
					 RDSX_FLAG_ACK_REQUIRED;
		leave_queue(&peer->tx, message);
		join_queue(&peer->tx, message);
	}
}

/* Decides the fate of all that was posted, and queues what is to go again. */
void rdsx_retire_connection(struct rdsx_conn *conn)
{
	struct rdsx_peer_tx *tx = &conn->peer->tx;
	struct rdsx_message *message, *next;
	u64 acked;

	mutex_lock(&tx->mutex);
	acked = valid_ack(conn);
	list_splice_init(&tx->sent, &tx->queue);
	list_for_each_entry_safe(message, next, &tx->queue, node) {
		/* An operation before it may just have failed. */
		if (message->use && message->use->closing && !rdsx_use_may_stay(message))
			message->cancelled = true;
		if (message->begun || message->cancelled ||
		    rdsx_is_congestion_map(&message->header))
			settle_message(conn, message, acked);
		else
			rdsx_message_unmap(message);
	}
	mutex_unlock(&tx->mutex);
}

/* @message has no operation under way. */
void rdsx_retire_cancel_one(struct rdsx_peer *peer, struct rdsx_message *message)
{
	message->cancelled = true;
	if (message->begun && !message->posted)	/* the peer expects the rest of it */
		rdsx_use_remove(message, RDS_RDMA_CANCELED);
	else
		rdsx_retire_message(peer, message, RDS_RDMA_CANCELED);
}

static bool cancel_in(struct rdsx_use *use, struct list_head *list, int dport)
{
	struct rdsx_message *message, *next;
	bool busy = false;

	list_for_each_entry_safe(message, next, list, node) {
		if (message->use != use || (dport >= 0 && message->header.dport != dport))
			continue;

		message->cancelled |= !use->closing || !rdsx_use_may_stay(message);
		if (message->begun && rdsx_message_has_ops(message))
			busy = true;
		else if (message->cancelled)
			rdsx_retire_cancel_one(use->peer, message);
	}
	return busy;
}

/*
 * Cancels the messages of @use to @dport, which may be RDSX_ANY_PORT, but for
 * those that a closing socket may leave. Returns whether operations are under way.
 */
bool rdsx_retire_cancel(struct rdsx_use *use, int dport)
{
	struct rdsx_peer_tx *tx = &use->peer->tx;
	bool busy;

	if (!use->nr_messages)
		return false;
	busy = cancel_in(use, &tx->sent, dport);
	return cancel_in(use, &tx->queue, dport) || busy;
}
