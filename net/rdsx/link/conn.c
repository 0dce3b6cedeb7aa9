// SPDX-License-Identifier: GPL-2.0-only
/* One connection's way through the connection manager. */

#include <rdma/ib_cm.h>
#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "lane/life.h"
#include "lane/paths.h"
#include "lane/spread.h"
#include "lane/rx.h"
#include "link/approach.h"
#include "link/cause.h"
#include "link/conn.h"
#include "link/route.h"
#include "verbs/self_link.h"

#define RESOLVE_TIMEOUT_MS	5000
/* 4 us * 2^17, half a second: some retries fit within a heartbeat. */
#define ACK_TIMEOUT		17
/* 7 means no limit, which mainline needs: it posts its buffers late. */
#define RNR_RETRIES		7
/* The default is 655 ms. */
#define RNR_TIMER		IB_RNR_TIMER_000_32

/* A busy rxe takes a good part of a second to get to a NAK. Only a lost one costs all of this. */
#define DISCONNECT_PATIENCE	(2 * HZ)
#define DISCONNECT_RECHECK	(HZ / 50)

#define OUR_FEATURES (RDSX_FEATURE_PACKED | RDSX_FEATURE_INVALIDATE | RDSX_FEATURE_EVENTS | \
		      RDSX_FEATURE_FLOWS | RDSX_FEATURE_CALLS | RDSX_FEATURE_RAILS)

static const struct rdsx_peer_key *conn_key(const struct rdsx_conn *conn)
{
	return &conn->channel.lane->association->key;
}

static void conn_note_event(struct rdsx_conn *conn, enum rdsx_conn_event event)
{
	smp_mb__before_atomic(); /* the handshake first: see conn_has_event() */
	set_bit(event, &conn->events);
	rdsx_link_kick(rdsx_link_of(conn->channel.lane));
}

static bool conn_has_event(const struct rdsx_conn *conn, enum rdsx_conn_event event)
{
	return test_bit_acquire(event, &conn->events);
}

static void conn_set_state(struct rdsx_conn *conn, enum rdsx_conn_state state)
{
	WRITE_ONCE(conn->state, state);
	trace_rdsx_conn_state(conn);
}

static bool conn_is_v4(const struct rdsx_conn *conn)
{
	return rdsx_addr_is_v4(&conn_key(conn)->local);
}

/* Whoever answers on a rail has to show that it is the peer. */
static bool conn_reply_has_ticket(const struct rdsx_conn *conn)
{
	const struct rdsx_handshake *remote = &conn->channel.remote;

	return remote->version == RDSX_VERSION_JOIN &&
	       remote->ticket == rdsx_ticket_for(conn_key(conn));
}

/* A peer without flows has taken a further lane for its only one. */
static bool conn_take_reply(struct rdsx_conn *conn, const struct rdma_conn_param *param)
{
	struct rdsx_channel *channel = &conn->channel;

	return !rdsx_handshake_decode(&channel->remote, param->private_data,
				      param->private_data_len, conn_is_v4(conn), false) &&
	       channel->remote.lane == channel->lane->number &&
	       (!channel->route.joins || conn_reply_has_ticket(conn));
}

static bool reject_is_blank(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	u8 len = 0;
	const void *data = rdma_consumer_reject_data(id, event, &len);

	return data && !memchr_inv(data, 0, min_t(u8, len, sizeof(u32)));
}

static int rdsx_conn_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct rdsx_conn *conn = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		conn_note_event(conn, RDSX_CONN_ADDR_RESOLVED);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		conn_note_event(conn, RDSX_CONN_ROUTE_RESOLVED);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		rdsx_channel_raise(&conn->channel, RDSX_CHANNEL_REACHABLE);
		if (!conn->accepted && !conn_take_reply(conn, param))
			rdsx_channel_fail(&conn->channel, "bad handshake");
		else
			conn_note_event(conn, RDSX_CONN_ESTABLISHED);
		break;
	case RDMA_CM_EVENT_REJECTED:
		if (reject_is_blank(id, event))
			set_bit(RDSX_CONN_SPURNED, &conn->events);
		fallthrough;
	default:
		rdsx_channel_fail(&conn->channel, rdsx_explain_event(event));
		set_bit(RDSX_CONN_CM_ENDED, &conn->events);
		wake_up_all(&conn->channel.lane->association->wait);
	}
	return 0;
}

static void conn_evict(struct rdsx_device_user *user)
{
	struct rdsx_conn *conn = container_of(user, struct rdsx_conn, user);

	set_bit(RDSX_CONN_EVICTED, &conn->events);
	rdsx_channel_fail(&conn->channel, READ_ONCE(conn->channel.device->dead) ?
					  rdsx_device_is_removed : rdsx_device_has_no_link);
}

static int conn_create_queue(struct rdsx_conn *conn)
{
	struct rdsx_device *device = rdsx_device_of(conn->id->device);
	const struct rdsx_lane *lane = conn->channel.lane;
	int err;

	if (!device)
		return -ENODEV;
	conn->channel.device = device;
	err = rdsx_device_attach(device, &conn->user, conn_evict);
	if (err) {
		conn->channel.device = NULL;
		rdsx_device_put(device);
		return err;
	}
	err = rdsx_device_expose(device, &conn->user);
	if (err)
		return err;
	conn->channel.credited = device->iwarp;
	rdsx_conn_set_approach(conn);

	rdsx_rnr_timer_before_connect(conn->id, RNR_TIMER);
	rdma_set_ack_timeout(conn->id, ACK_TIMEOUT);
	return rdsx_queue_create(&conn->channel.queue, device, conn->id, RDSX_HEADER_BYTES,
				 rdsx_lane_cpu(lane), &rdsx_channel_queue_ops);
}

/* Our half of the handshake; @data must outlive @param. */
static void conn_make_offer(struct rdsx_conn *conn, struct rdma_conn_param *param,
			    void *data)
{
	const struct rdsx_recv_shape *shape = &conn->channel.queue.pool->shape;
	const struct rdsx_peer_key *key = conn_key(conn);
	const struct ib_mr *scratch = conn->channel.queue.scratch.mr;
	const struct rdsx_handshake *remote = &conn->channel.remote;
	bool extended = !conn->accepted || remote->extended;
	u32 room = rdsx_channel_frame_room(&conn->channel);
	struct rdsx_handshake ours = {
		.ticket = conn->channel.route.ticket,
		.credits = conn->channel.credited ? shape->depth : 0,
		.scratch_key = scratch ? scratch->rkey : 0,
		.frame_bytes = shape->body_bytes,
		.fragment_bytes = extended ? rdsx_fragment_offer(room) :
					     rdsx_fragment_agreed(room, remote),
		.version = conn->accepted ? remote->version : conn->version,
		.tos = key->tos,
		.features = OUR_FEATURES |
			    (conn->channel.device->atomics ? RDSX_FEATURE_ATOMICS : 0) |
			    (conn->channel.device->masked_atomics ? RDSX_FEATURE_MASKED : 0),
		.lane = conn->channel.lane->number % RDSX_MAX_LANES,
		.extended = extended,
	};

	memcpy(ours.sender, &key->local.ip, sizeof(ours.sender));
	memcpy(ours.recipient, &key->remote.ip, sizeof(ours.recipient));
	*param = (struct rdma_conn_param) {
		.private_data = data,
		.private_data_len = rdsx_handshake_encode(data, &ours, conn_is_v4(conn)),
		.responder_resources = conn->channel.device->max_reads_served,
		.initiator_depth = conn->channel.device->max_reads_posted,
		.retry_count = RDSX_TRANSPORT_RETRIES,
		.rnr_retry_count = RNR_RETRIES,
	};
}

static int rdsx_conn_call(void *context)
{
	struct rdsx_conn *conn = context;
	u8 data[RDSX_HANDSHAKE_BYTES];
	struct rdma_conn_param param;
	int err;

	conn_make_offer(conn, &param, data);
	err = rdma_connect(conn->id, &param);
	if (err)
		rdsx_channel_fail(&conn->channel, rdsx_explain_connect(err));
	return 0;
}

/* Its route is resolved, and the gate has admitted it. */
void rdsx_conn_request(struct rdsx_conn *conn)
{
	struct sa_path_rec *path = conn->id->route.path_rec;

	/*
	 * As on mainline, the low bits of a TOS are InfiniBand's service level.
	 * On RoCE that field is the priority, which the CM has derived already.
	 */
	if (path && !sa_path_is_roce(path) && conn_key(conn)->tos)
		path->sl = conn_key(conn)->tos & 0xf;
	conn_set_state(conn, RDSX_CONN_REQUESTED);
	if (conn_create_queue(conn))
		rdsx_channel_fail(&conn->channel, "cannot create a QP");
	else if (rdsx_caller_start(&conn->caller, conn->channel.device, rdsx_conn_call, conn))
		rdsx_channel_fail(&conn->channel, "cannot start a thread");
}

void rdsx_conn_accept(struct rdsx_conn *conn)
{
	u8 data[RDSX_HANDSHAKE_BYTES];
	struct rdma_conn_param param;
	int err;

	if (conn_create_queue(conn)) {
		rdsx_channel_fail(&conn->channel, "cannot create a QP");
		return;
	}
	conn_make_offer(conn, &param, data);
	param.responder_resources = min(param.responder_resources,
					conn->param.responder_resources);
	param.initiator_depth = min(param.initiator_depth,
				    conn->param.initiator_depth);

	rdma_lock_handler(conn->id);
	err = rdma_accept(conn->id, &param);
	rdma_unlock_handler(conn->id);
	if (err)
		rdsx_channel_fail(&conn->channel, "cannot accept");
}

/*
 * The request of @id is not taken. Oracle's RDS would take the blank reject that
 * destroying @id sends for a quarrel over versions, and fall back to small fragments.
 */
void rdsx_request_put_off(struct rdma_cm_id *id, const struct rdsx_handshake *remote)
{
	const __le32 try_again = cpu_to_le32(1);

	if (rdsx_handshake_is_oracles(remote))
		rdma_reject(id, &try_again, sizeof(try_again), IB_CM_REJ_CONSUMER_DEFINED);
}

/* Whether the peer may have rejected its request for the version. */
bool rdsx_conn_may_be_too_new(const struct rdsx_conn *conn)
{
	return conn->version == RDSX_VERSION_PROPOSED && conn_has_event(conn, RDSX_CONN_SPURNED);
}

/* Starts to connect. Returns NULL if not even that can be done now. */
struct rdsx_conn *rdsx_conn_start(struct rdsx_link *link)
{
	const struct rdsx_peer_key *key = &link->lane.association->key;
	struct sockaddr_storage local, remote;
	struct rdsx_conn *conn;
	struct rdma_cm_id *id;

	conn = kzalloc(sizeof(*conn), GFP_KERNEL);
	if (!conn)
		return NULL;
	id = rdma_create_id(key->net, rdsx_conn_cm_event, conn, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id)) {
		kfree(conn);
		return NULL;
	}
	conn->channel.lane = &link->lane;
	conn->channel.route = rdsx_route_choose(link);
	conn->version = conn->channel.route.joins ? RDSX_VERSION_JOIN :
			link->tries_oldest ? RDSX_VERSION_OLDEST : RDSX_VERSION_PROPOSED;
	conn->id = id;
	conn->channel.device_epoch = atomic_read(&rdsx_address_epoch);
	conn_set_state(conn, RDSX_CONN_RESOLVING_ADDR);

	rdsx_addr_to_sockaddr(&local, &conn->channel.route.local, 0);
	rdsx_addr_to_sockaddr(&remote, &conn->channel.route.remote,
			      conn_is_v4(conn) ? RDSX_CM_PORT : RDSX_CM_PORT_V6);
	/* Even a 0 would override the administrator's default_roce_tos. */
	if (key->tos)
		rdma_set_service_type(id, key->tos);
	if (rdma_resolve_addr(id, (struct sockaddr *)&local,
			      (struct sockaddr *)&remote, RESOLVE_TIMEOUT_MS))
		rdsx_channel_fail(&conn->channel, "no RDMA device has the local address");
	return conn;
}

/* A request, from within its CM handler. The link's work accepts or frees it. */
struct rdsx_conn *rdsx_conn_incoming(struct rdsx_link *link, struct rdma_cm_id *id,
				     const struct rdsx_route *route,
				     const struct rdsx_handshake *remote,
				     const struct rdma_conn_param *param)
{
	struct rdsx_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;
	conn->channel.lane = &link->lane;
	conn->channel.route = *route;
	conn->channel.flags = BIT(RDSX_CHANNEL_REACHABLE);
	conn->id = id;
	conn->accepted = true;
	conn->channel.device_epoch = atomic_read(&rdsx_address_epoch);
	conn_set_state(conn, RDSX_CONN_ACCEPTING);
	conn->channel.remote = *remote;
	conn->param.responder_resources = param->responder_resources;
	conn->param.initiator_depth = param->initiator_depth;

	id->event_handler = rdsx_conn_cm_event;
	id->context = conn;
	return conn;
}

/* On iWARP the end that accepts must not be the first to send. */
static bool conn_may_send(const struct rdsx_conn *conn)
{
	if (conn->accepted && rdsx_channel_has(&conn->channel, RDSX_CHANNEL_HEARD))
		return true;
	return conn_has_event(conn, RDSX_CONN_ESTABLISHED) &&
	       !(conn->accepted && conn->channel.device->iwarp);
}

/* Takes the next step, if its event has come. True when it has just come up. */
bool rdsx_conn_advance(struct rdsx_conn *conn)
{
	switch (conn->state) {
	case RDSX_CONN_RESOLVING_ADDR:
		if (!conn_has_event(conn, RDSX_CONN_ADDR_RESOLVED))
			break;
		conn_set_state(conn, RDSX_CONN_RESOLVING_ROUTE);
		if (rdma_resolve_route(conn->id, RESOLVE_TIMEOUT_MS))
			rdsx_channel_fail(&conn->channel, "cannot resolve the route");
		break;
	case RDSX_CONN_RESOLVING_ROUTE:
		if (conn_has_event(conn, RDSX_CONN_ROUTE_RESOLVED))
			conn_set_state(conn, RDSX_CONN_QUEUED);
		break;
	case RDSX_CONN_REQUESTED:
	case RDSX_CONN_ACCEPTING:
		if (!conn_may_send(conn))
			break;
		if (conn->channel.credited &&
		    (!conn->channel.remote.credits || !conn->channel.remote.scratch_key)) {
			rdsx_channel_fail(&conn->channel, "the handshake lacks what iWARP needs");
			break;
		}
		rdsx_caller_stop(&conn->caller);
		rdsx_rnr_timer_after_connect(conn->id, RNR_TIMER);
		conn->channel.tx.greeting.indirect = rdsx_channel_has_rails(&conn->channel) &&
						     !rdsx_conn_may_be_direct(conn);
		conn_set_state(conn, RDSX_CONN_UP);
		WRITE_ONCE(conn->channel.device->reconnected, true);
		if (conn->accepted)
			rdsx_net_count(conn->channel.lane->stats, connections_accepted);
		else
			rdsx_net_count(conn->channel.lane->stats, connections_made);
		return true;
	case RDSX_CONN_QUEUED:
	case RDSX_CONN_UP:
		break;
	}
	return false;
}

/* The peer has given it up, cannot be heard on it, or is not to be waited for. */
static bool conn_is_abandoned(const struct rdsx_conn *conn)
{
	struct rdsx_link *link = rdsx_link_of(conn->channel.lane);

	return conn_has_event(conn, RDSX_CONN_CM_ENDED) || READ_ONCE(link->incoming) ||
	       rdsx_path_verdict(link->lane.association, &conn->channel.route) ||
	       conn_has_event(conn, RDSX_CONN_EVICTED) || READ_ONCE(link->dying);
}

/*
 * If our QP has refused a request, its NAK is on the way. A disconnect could overtake
 * that, and the peer would have to drop other sockets' Writes. So the peer goes first.
 */
static bool conn_may_disconnect(const struct rdsx_conn *conn)
{
	return !rdsx_channel_has(&conn->channel, RDSX_CHANNEL_QP_FAILED) ||
	       rdsx_sq_has_own_failure(&conn->channel.queue.sq) || conn_is_abandoned(conn);
}

/* Only the usual ends of this wait, a disconnect and a failed request, wake it. */
static void conn_await_turn_to_disconnect(const struct rdsx_conn *conn)
{
	struct rdsx_association *association = conn->channel.lane->association;
	unsigned long end = jiffies + DISCONNECT_PATIENCE;

	while (time_is_after_jiffies(end))
		if (wait_event_timeout(association->wait, conn_may_disconnect(conn),
				       DISCONNECT_RECHECK))
			return;
}

/*
 * First of the three steps of teardown: after it no completion is outstanding.
 * Destroying the id says what its state calls for: a disconnect, a withdrawal,
 * or a reject without data, which is the only one that mainline takes well.
 */
void rdsx_conn_quiesce(struct rdsx_conn *conn)
{
	rdsx_caller_stop(&conn->caller);
	rdsx_queue_stop(&conn->channel.queue);
	conn_await_turn_to_disconnect(conn);
	rdsx_destroy_id(conn->id);
	rdsx_queue_drain(&conn->channel.queue);
}

/* The QP may be only parked, where waiting for a dead link would hold up a failover. */
void rdsx_conn_destroy_qp(struct rdsx_conn *conn)
{
	if (!rdsx_paths_of(conn->channel.lane->association) ||
	    !rdsx_queue_park(&conn->channel.queue))
		rdsx_queue_destroy(&conn->channel.queue);
	if (conn->channel.device)
		rdsx_device_cover(conn->channel.device, &conn->user);
	rdsx_lane_rx_end(&conn->channel, conn->state == RDSX_CONN_UP);
}

static void conn_release(struct rdsx_conn *conn)
{
	if (conn->channel.device) {
		rdsx_device_detach(conn->channel.device, &conn->user);
		rdsx_device_put(conn->channel.device);
	}
	kfree(conn);
}

/* Its lane may be gone. */
static void rdsx_conn_disposal_work(struct work_struct *work)
{
	struct rdsx_conn *conn = container_of(work, typeof(*conn), disposal);

	rdsx_queue_destroy(&conn->channel.queue);
	conn_release(conn);
}

void rdsx_conn_free(struct rdsx_conn *conn)
{
	trace_rdsx_conn_ended(conn);
	if (!conn->channel.queue.parked) {
		conn_release(conn);
		return;
	}
	INIT_WORK(&conn->disposal, rdsx_conn_disposal_work);
	queue_work(rdsx_disposal_wq, &conn->disposal);
}
