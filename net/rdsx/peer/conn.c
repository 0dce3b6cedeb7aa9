// SPDX-License-Identifier: GPL-2.0-only
/* One connection's way through the connection manager. */

#include <trace/events/rdsx.h>

#include "base/address.h"
#include "base/stats.h"
#include "peer/cause.h"
#include "peer/conn.h"
#include "peer/rx.h"

#define RESOLVE_TIMEOUT_MS	5000
/* rxe takes 7 for no limit, and would never report a dead peer. */
#define TRANSPORT_RETRIES	6
/* 4 us * 2^17, half a second: some retries fit within a heartbeat. */
#define ACK_TIMEOUT		17
/* 7 means no limit, which mainline needs: it posts its buffers late. */
#define RNR_RETRIES		7

#define DISCONNECT_PATIENCE	(HZ / 4)

#define OUR_FEATURES \
	(RDSX_FEATURE_PACKED | RDSX_FEATURE_INVALIDATE | RDSX_FEATURE_EVENTS)

static void note_event(struct rdsx_conn *conn, enum rdsx_conn_event event)
{
	smp_mb__before_atomic(); /* conn->remote first: see has_event() */
	set_bit(event, &conn->events);
	rdsx_kick_link(conn->peer);
}

static bool has_event(const struct rdsx_conn *conn, enum rdsx_conn_event event)
{
	return test_bit_acquire(event, &conn->events);
}

static void set_state(struct rdsx_conn *conn, enum rdsx_conn_state state)
{
	WRITE_ONCE(conn->state, state);
	trace_rdsx_conn_state(conn);
}

static bool is_v4(const struct rdsx_conn *conn)
{
	return rdsx_addr_is_v4(&conn->peer->key.local);
}

static int cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct rdsx_conn *conn = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		note_event(conn, RDSX_CONN_ADDR_RESOLVED);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		note_event(conn, RDSX_CONN_ROUTE_RESOLVED);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		set_bit(RDSX_CONN_ANSWERED, &conn->events);
		if (!conn->accepted &&
		    rdsx_handshake_decode(&conn->remote, param->private_data,
					  param->private_data_len, is_v4(conn),
					  false))
			rdsx_conn_fail(conn, "bad handshake");
		else
			note_event(conn, RDSX_CONN_ESTABLISHED);
		break;
	default:
		rdsx_conn_fail(conn, rdsx_explain_event(event));
		set_bit(RDSX_CONN_CM_ENDED, &conn->events);
		wake_up_all(&conn->peer->wait);
	}
	return 0;
}

static struct rdsx_conn *conn_of(struct rdsx_queue *queue)
{
	return container_of(queue, struct rdsx_conn, queue);
}

static void queue_received(struct rdsx_queue *queue,
			   struct rdsx_recv_buffer *buffer, unsigned int len,
			   const struct ib_wc *wc)
{
	struct rdsx_conn *conn = conn_of(queue);

	WRITE_ONCE(conn->heard_at, jiffies);
	rdsx_rx(conn, buffer, len, wc);
	if (unlikely(!test_bit(RDSX_CONN_HEARD, &conn->events))) {
		note_event(conn, RDSX_CONN_HEARD);
		rdsx_kick_tx(conn->peer);
	}
}

static void queue_reposted(struct rdsx_queue *queue, unsigned int count)
{
	struct rdsx_conn *conn = conn_of(queue);

	if (!conn->credited)
		return;
	atomic_add(count, &conn->to_grant);
	if (rdsx_conn_grant_is_due(conn))
		rdsx_kick_tx(conn->peer);
}

static void queue_sent(struct rdsx_queue *queue)
{
	struct rdsx_conn *conn = conn_of(queue);

	WRITE_ONCE(conn->heard_at, jiffies);
	rdsx_kick_tx(conn->peer);
}

static bool queue_is_reachable(struct rdsx_queue *queue)
{
	struct rdsx_conn *conn = conn_of(queue);

	return conn->accepted || has_event(conn, RDSX_CONN_ANSWERED);
}

static void queue_wants_probe(struct rdsx_queue *queue)
{
	rdsx_kick_tx(conn_of(queue)->peer);
}

static void queue_failed(struct rdsx_queue *queue, const char *why)
{
	struct rdsx_conn *conn = conn_of(queue);

	if (!READ_ONCE(conn->error))
		set_bit(RDSX_CONN_QP_FAILED, &conn->events);
	rdsx_conn_fail(conn, why);
	wake_up_all(&conn->peer->wait);
}

static const struct rdsx_queue_ops queue_ops = {
	.received = queue_received,
	.reposted = queue_reposted,
	.sent = queue_sent,
	.is_reachable = queue_is_reachable,
	.wants_probe = queue_wants_probe,
	.failed = queue_failed,
};

static void evict(struct rdsx_device_user *user)
{
	rdsx_conn_fail(container_of(user, struct rdsx_conn, user),
		       "device removed");
}

static int create_queue(struct rdsx_conn *conn)
{
	struct rdsx_device *device = rdsx_device_of(conn->id->device);
	int err;

	if (!device)
		return -ENODEV;
	err = rdsx_device_attach(device, &conn->user, evict);
	if (err) {
		rdsx_device_put(device);
		return err;
	}
	conn->device = device;
	conn->credited = device->iwarp;

	/* The default is 655 ms. */
	rdma_set_min_rnr_timer(conn->id, IB_RNR_TIMER_000_32);
	rdma_set_ack_timeout(conn->id, ACK_TIMEOUT);
	return rdsx_queue_create(&conn->queue, device, conn->id,
				 RDSX_HEADER_BYTES, &queue_ops);
}

/* Our half of the handshake; @data must outlive @param. */
static void make_offer(struct rdsx_conn *conn, struct rdma_conn_param *param,
		       void *data)
{
	const struct rdsx_recv_shape *shape = &conn->queue.pool->shape;
	const struct rdsx_peer_key *key = &conn->peer->key;
	const struct ib_mr *scratch = conn->queue.scratch.mr;
	struct rdsx_handshake ours = {
		.credits = conn->credited ? shape->depth : 0,
		.scratch_key = scratch ? scratch->rkey : 0,
		.frame_bytes = shape->body_bytes,
		.version = conn->accepted ? conn->remote.version :
					    RDSX_VERSION_PROPOSED,
		.tos = key->tos,
		.features = OUR_FEATURES,
		.extended = !conn->accepted || conn->remote.extended,
	};

	memcpy(ours.sender, &key->local.ip, sizeof(ours.sender));
	memcpy(ours.recipient, &key->remote.ip, sizeof(ours.recipient));
	*param = (struct rdma_conn_param) {
		.private_data = data,
		.private_data_len = rdsx_handshake_encode(data, &ours, is_v4(conn)),
		.responder_resources = conn->device->max_reads_served,
		.initiator_depth = conn->device->max_reads_posted,
		.retry_count = TRANSPORT_RETRIES,
		.rnr_retry_count = RNR_RETRIES,
	};
}

static int call(void *context)
{
	struct rdsx_conn *conn = context;
	u8 data[RDSX_HANDSHAKE_BYTES];
	struct rdma_conn_param param;
	int err;

	make_offer(conn, &param, data);
	err = rdma_connect(conn->id, &param);
	if (err)
		rdsx_conn_fail(conn, rdsx_explain_connect(err));
	return 0;
}

static void send_request(struct rdsx_conn *conn)
{
	struct sa_path_rec *path = conn->id->route.path_rec;

	/*
	 * As on mainline, the low bits of a TOS are InfiniBand's service level.
	 * On RoCE that field is the priority, which the CM has derived already.
	 */
	if (path && !sa_path_is_roce(path) && conn->peer->key.tos)
		path->sl = conn->peer->key.tos & 0xf;
	set_state(conn, RDSX_CONN_REQUESTED);
	if (create_queue(conn))
		rdsx_conn_fail(conn, "cannot create a QP");
	else if (rdsx_caller_start(&conn->caller, conn->device, call, conn))
		rdsx_conn_fail(conn, "cannot start a thread");
}

void rdsx_conn_accept(struct rdsx_conn *conn)
{
	u8 data[RDSX_HANDSHAKE_BYTES];
	struct rdma_conn_param param;
	int err;

	if (create_queue(conn)) {
		rdsx_conn_fail(conn, "cannot create a QP");
		return;
	}
	make_offer(conn, &param, data);
	param.responder_resources = min(param.responder_resources,
					conn->param.responder_resources);
	param.initiator_depth = min(param.initiator_depth,
				    conn->param.initiator_depth);

	rdma_lock_handler(conn->id);
	err = rdma_accept(conn->id, &param);
	rdma_unlock_handler(conn->id);
	if (err)
		rdsx_conn_fail(conn, "cannot accept");
}

/* Starts to connect. Returns NULL if not even that can be done now. */
struct rdsx_conn *rdsx_conn_start(struct rdsx_peer *peer)
{
	struct sockaddr_storage local, remote;
	struct rdsx_conn *conn;
	struct rdma_cm_id *id;

	conn = kzalloc(sizeof(*conn), GFP_KERNEL);
	if (!conn)
		return NULL;
	id = rdma_create_id(peer->key.net, cm_event, conn, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id)) {
		kfree(conn);
		return NULL;
	}
	conn->peer = peer;
	conn->id = id;
	conn->device_epoch = atomic_read(&rdsx_address_epoch);
	set_state(conn, RDSX_CONN_RESOLVING_ADDR);

	rdsx_addr_to_sockaddr(&local, &peer->key.local, 0);
	rdsx_addr_to_sockaddr(&remote, &peer->key.remote,
			      is_v4(conn) ? RDSX_CM_PORT : RDSX_CM_PORT_V6);
	/* Even a 0 would override the administrator's default_roce_tos. */
	if (peer->key.tos)
		rdma_set_service_type(id, peer->key.tos);
	if (rdma_resolve_addr(id, (struct sockaddr *)&local,
			      (struct sockaddr *)&remote, RESOLVE_TIMEOUT_MS))
		rdsx_conn_fail(conn, "no RDMA device has the local address");
	return conn;
}

/* A request, from within its CM handler. The link's work accepts or frees it. */
struct rdsx_conn *rdsx_conn_incoming(struct rdsx_peer *peer,
				     struct rdma_cm_id *id,
				     const struct rdsx_handshake *remote,
				     const struct rdma_conn_param *param)
{
	struct rdsx_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;
	conn->peer = peer;
	conn->id = id;
	conn->accepted = true;
	conn->device_epoch = atomic_read(&rdsx_address_epoch);
	set_state(conn, RDSX_CONN_ACCEPTING);
	conn->remote = *remote;
	conn->param.responder_resources = param->responder_resources;
	conn->param.initiator_depth = param->initiator_depth;

	id->event_handler = cm_event;
	id->context = conn;
	return conn;
}

/* On iWARP the end that accepts must not be the first to send. */
static bool may_send(const struct rdsx_conn *conn)
{
	if (conn->accepted && has_event(conn, RDSX_CONN_HEARD))
		return true;
	return has_event(conn, RDSX_CONN_ESTABLISHED) &&
	       !(conn->accepted && conn->device->iwarp);
}

/* Takes the next step, if its event has come. True when it has just come up. */
bool rdsx_conn_advance(struct rdsx_conn *conn)
{
	switch (conn->state) {
	case RDSX_CONN_RESOLVING_ADDR:
		if (!has_event(conn, RDSX_CONN_ADDR_RESOLVED))
			break;
		set_state(conn, RDSX_CONN_RESOLVING_ROUTE);
		if (rdma_resolve_route(conn->id, RESOLVE_TIMEOUT_MS))
			rdsx_conn_fail(conn, "cannot resolve the route");
		break;
	case RDSX_CONN_RESOLVING_ROUTE:
		if (has_event(conn, RDSX_CONN_ROUTE_RESOLVED))
			send_request(conn);
		break;
	case RDSX_CONN_REQUESTED:
	case RDSX_CONN_ACCEPTING:
		if (!may_send(conn))
			break;
		if (conn->credited &&
		    (!conn->remote.credits || !conn->remote.scratch_key)) {
			rdsx_conn_fail(conn, "the handshake lacks what iWARP needs");
			break;
		}
		rdsx_caller_stop(&conn->caller);
		set_state(conn, RDSX_CONN_UP);
		if (conn->accepted)
			rdsx_count(connections_accepted);
		else
			rdsx_count(connections_made);
		return true;
	case RDSX_CONN_UP:
		break;
	}
	return false;
}

/* TCP lets an iWARP connection outlive a move, but new keys would not work on it. */
void rdsx_conn_check_device(struct rdsx_conn *conn)
{
	const struct rdsx_peer_key *key = &conn->peer->key;
	int epoch = atomic_read(&rdsx_address_epoch);
	struct rdsx_device *device = rdsx_device_for_address(key->net, &key->local);

	if (!IS_ERR(device)) {
		if (device != conn->device)
			rdsx_conn_fail(conn, "the local address has moved to another device");
		rdsx_device_put(device);
	}
	WRITE_ONCE(conn->device_epoch, epoch);
	rdsx_kick_tx(conn->peer);
}

/*
 * If our QP has refused a request, its NAK is on the way. A disconnect could
 * overtake that and cost the peer its status, so the peer goes first.
 */
static bool may_disconnect(const struct rdsx_conn *conn)
{
	return !has_event(conn, RDSX_CONN_QP_FAILED) || has_event(conn, RDSX_CONN_CM_ENDED) ||
	       rdsx_sq_has_own_failure(&conn->queue.sq);
}

/*
 * First of the three steps of teardown: after it no completion is outstanding.
 * Destroying the id says what its state calls for: a disconnect, a withdrawal,
 * or a reject without data, which is the only one that mainline takes well.
 */
void rdsx_conn_quiesce(struct rdsx_conn *conn)
{
	rdsx_caller_stop(&conn->caller);
	rdsx_queue_stop(&conn->queue);
	wait_event_timeout(conn->peer->wait, may_disconnect(conn), DISCONNECT_PATIENCE);
	rdsx_destroy_id(conn->id);
	rdsx_queue_drain(&conn->queue, queue_is_reachable(&conn->queue));
}

void rdsx_conn_destroy_qp(struct rdsx_conn *conn)
{
	rdsx_queue_destroy(&conn->queue);
	rdsx_rx_end(conn);
}

void rdsx_conn_free(struct rdsx_conn *conn)
{
	trace_rdsx_conn_ended(conn);
	if (conn->device) {
		rdsx_device_detach(conn->device, &conn->user);
		rdsx_device_put(conn->device);
	}
	kfree(conn);
}
