/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_CONN_H
#define RDSX_PEER_CONN_H

#include "base/tunables.h"
#include "base/work.h"
#include "message/datagram.h"
#include "peer/peer.h"
#include "verbs/caller.h"
#include "verbs/locate.h"
#include "verbs/queue.h"
#include "wire/greeting.h"
#include "wire/handshake.h"

/* How long an ack, or a doorbell, waits for more traffic to share it. */
#define RDSX_SETTLE_MS	20

enum rdsx_conn_state {
	RDSX_CONN_RESOLVING_ADDR,
	RDSX_CONN_RESOLVING_ROUTE,
	RDSX_CONN_REQUESTED,	/* we have asked */
	RDSX_CONN_ACCEPTING,	/* the peer has */
	RDSX_CONN_UP,
};

/* Set from any context, never cleared; the link's work acts on them. */
enum rdsx_conn_event {
	RDSX_CONN_ADDR_RESOLVED,
	RDSX_CONN_ROUTE_RESOLVED,
	RDSX_CONN_ANSWERED,	/* well or badly: its QP can receive */
	RDSX_CONN_ESTABLISHED,
	RDSX_CONN_HEARD,	/* a frame has arrived */
	RDSX_CONN_QP_FAILED,	/* that is the first reason to end it */
	RDSX_CONN_CM_ENDED,	/* the peer has disconnected, or the like */
	RDSX_CONN_REFUSING,	/* we take no more frames */
};

/* Owned by the completion handler. */
struct rdsx_conn_rx {
	bool begun;			/* a frame has been taken */
	bool extended;			/* the first frame was a greeting */
	struct rdsx_greeting greeting;	/* fixed once the peer has been heard */
	struct rdsx_header header;	/* of the datagram being received */
	u32 missing;			/* its bytes to come; 0 between datagrams */
	struct rdsx_datagram *datagram;	/* NULL if they are to be dropped */
	/* When its last fragment came, or 0 between datagrams; for the heartbeat. */
	unsigned long waiting_since;
};

/* Under the association's send lock. */
struct rdsx_conn_tx {
	u32 frame_bytes;	/* of payload */
	bool greeted;
	bool may_be_reborn;	/* operations wait for the peer's first frame to tell */
	struct rdsx_greeting report;	/* what our greeting says of the last connection */
	u16 refused_port;	/* whose operation the peer has refused, or 0 */
	bool wants_signal;	/* for the chain being built */
	u32 cork;		/* small datagrams wait for the requests before it */
	u64 last_seq;		/* the highest posted */
	u64 ack_sent;
	u64 ack_tracked;		/* the last ack to mainline that was signalled */
	struct rdsx_send_hold ack_hold;	/* its frame, while that has a callback */
	bool suspicious;	/* the peer has been silent, and must answer */
	unsigned long probed_at;
	unsigned long heard_before;	/* heard_at, at that time */
	u32 reaped_before;		/* the send queue's, at moved_at */
	unsigned long moved_at;		/* the send queue last advanced, or was idle */
};

/**
 * struct rdsx_conn - one connection of an association, and all that ends with it
 * @peer: the association
 * @id: its CM id
 * @device: NULL until its address is resolved
 * @device_epoch: the rdsx_address_epoch at which that had the local address
 * @user: attached to @device
 * @queue: zeroed until it has @device
 * @caller: makes our request. The link's work owns it, and stops it before the
 *	connection is up or torn down.
 * @state: owned by the link's work
 * @up_since: in jiffies, once UP
 * @heard_at: when last a request succeeded, in either direction
 * @report_taken: the link's work has looked at the peer's greeting
 * @accepted: the other end asked for it
 * @events: bits of enum rdsx_conn_event
 * @error: the first reason to end it, or NULL
 * @remote: the other end's handshake; valid in ACCEPTING and UP
 * @param: the other end's limits, in ACCEPTING
 * @rx: see there
 * @tx: see there
 * @ack_due: the last whole message received on it
 * @ack_asked: the other end wants to hear @ack_due now
 * @acked: the highest acknowledgment received on it
 * @ack_awaited: the last message for which we asked for one
 * @credited: Sends need credits, since the fabric has no RNR retry
 * @credits: Sends that the other end has buffers for
 * @to_grant: our reposted buffers that it has not heard of
 */
struct rdsx_conn {
	struct rdsx_peer *peer;
	struct rdma_cm_id *id;
	struct rdsx_device *device;
	int device_epoch;
	struct rdsx_device_user user;
	struct rdsx_queue queue;
	struct rdsx_caller caller;

	enum rdsx_conn_state state;
	unsigned long up_since;
	unsigned long heard_at;
	bool report_taken;
	bool accepted;
	unsigned long events;
	const char *error;
	struct rdsx_handshake remote;
	struct rdma_conn_param param;

	struct rdsx_conn_rx rx;
	struct rdsx_conn_tx tx;

	atomic64_t ack_due;
	atomic_t ack_asked;
	atomic64_t acked;
	atomic64_t ack_awaited;
	bool credited;
	atomic_t credits;
	atomic_t to_grant;
};

/* These three can be called from any context. */

static inline void rdsx_kick_link(struct rdsx_peer *peer)
{
	mod_delayed_work(rdsx_control_wq, &peer->link.work, 0);
}

static inline void rdsx_kick_tx(struct rdsx_peer *peer)
{
	queue_work(rdsx_data_wq, &peer->tx.work);
}

static inline void rdsx_settle_later(struct rdsx_peer *peer)
{
	queue_delayed_work(rdsx_data_wq, &peer->tx.settle,
			   msecs_to_jiffies(RDSX_SETTLE_MS));
}

/* Every failure comes here, from any context. @why is a static string. */
static inline void rdsx_conn_fail(struct rdsx_conn *conn, const char *why)
{
	if (!cmpxchg(&conn->error, NULL, why))
		rdsx_kick_link(conn->peer);
}

/* The local address may have moved. Nothing is posted until the link's work has looked. */
static inline bool rdsx_conn_is_in_doubt(const struct rdsx_conn *conn)
{
	return READ_ONCE(conn->device_epoch) != atomic_read(&rdsx_address_epoch);
}

static inline bool rdsx_conn_packs(const struct rdsx_conn *conn)
{
	return conn->remote.features & RDSX_FEATURE_PACKED && rdsx_tunable(packing);
}

/* So many ungranted buffers are worth a frame of their own. */
static inline bool rdsx_conn_grant_is_due(const struct rdsx_conn *conn)
{
	return atomic_read(&conn->to_grant) >= conn->queue.pool->shape.depth / 4;
}

struct rdsx_conn *rdsx_conn_start(struct rdsx_peer *peer);
struct rdsx_conn *rdsx_conn_incoming(struct rdsx_peer *peer,
				     struct rdma_cm_id *id,
				     const struct rdsx_handshake *remote,
				     const struct rdma_conn_param *param);
void rdsx_conn_accept(struct rdsx_conn *conn);
bool rdsx_conn_advance(struct rdsx_conn *conn);
void rdsx_conn_check_device(struct rdsx_conn *conn);
void rdsx_conn_quiesce(struct rdsx_conn *conn);
void rdsx_conn_destroy_qp(struct rdsx_conn *conn);
void rdsx_conn_free(struct rdsx_conn *conn);

#endif
