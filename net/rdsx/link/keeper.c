// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a lane connected. Events only leave a mark and kick one work item, which
 * makes every decision and is the one path of recovery.
 */

#include <linux/random.h>
#include <linux/rdsx.h>

#include "base/stats.h"
#include "lane/ledger.h"
#include "lane/life.h"
#include "lane/paths.h"
#include "link/approach.h"
#include "link/cause.h"
#include "link/conn.h"
#include "link/heartbeat.h"
#include "link/history.h"
#include "link/keeper.h"
#include "link/route.h"

/* Long enough for the CM to repeat a lost message once. */
#define CONNECT_TIMEOUT		(6 * HZ)
/* The first, where there is another path to try. */
#define SHORT_TIMEOUT		HZ
/* For lane 0 to find another path, before the peer is said to be down. */
#define MOVING_TIME		(2 * HZ)
/* After we have refused a frame, which will be the first to come again. */
#define HOLD_OFF		(HZ / 10)

static const char removed[] = "association removed";

static void link_set_conn(struct rdsx_link *link, struct rdsx_conn *conn)
{
	spin_lock_bh(&link->lock);
	link->conn = conn;
	if (conn)
		rdsx_history_attempt(link);
	spin_unlock_bh(&link->lock);
	link->patience = CONNECT_TIMEOUT;
	if (rdsx_nr_paths(link->lane.association) > 1 && link->lane.number < RDSX_MAX_LANES)
		link->patience = min(SHORT_TIMEOUT << min(link->failures / 4, 3U), CONNECT_TIMEOUT);
	link->deadline = jiffies + link->patience;
}

/* The first attempt comes at once. Random waits part two ends that collide. */
static void link_back_off(struct rdsx_link *link)
{
	unsigned long least = msecs_to_jiffies(rdsx_tunable(reconnect_min_ms));
	unsigned long most = msecs_to_jiffies(rdsx_tunable(reconnect_max_ms));

	link->deadline = jiffies + get_random_u32() % (link->backoff + 1);
	link->backoff = min(max(2 * link->backoff, least), most);
}

/* A peer that has been silent for a heartbeat gets no more time than its other lanes have. */
static void link_report_loss(struct rdsx_link *link, const struct rdsx_channel *channel)
{
	bool moving = !link->lane.number && !READ_ONCE(link->resting) &&
		      (rdsx_nr_paths(link->lane.association) > 1 || channel->route.path);

	link->moving_since = jiffies - (channel->error == rdsx_peer_is_silent ? MOVING_TIME : 0);
	WRITE_ONCE(link->moving, moving);
	link->ops->report(link, moving ? RDSX_LINK_MOVING : RDSX_PEER_DOWN);
}

/* The arranger has the work come here for as long as lane 0 is moving. */
static void link_check_move(struct rdsx_link *link)
{
	if (link->moving && jiffies - link->moving_since >= MOVING_TIME &&
	    !rdsx_some_lane_is_up(link->lane.association)) {
		WRITE_ONCE(link->moving, false);
		link->ops->report(link, RDSX_PEER_DOWN);
	}
}

static void link_lose_connection(struct rdsx_link *link, struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	bool qp_failed = test_bit(RDSX_CHANNEL_QP_FAILED, &channel->flags);
	bool closed = channel->error == rdsx_lane_is_idle || channel->error == rdsx_lane_goes_home;
	/* Whether an inbound lane was lost or closed, only its opener knows. */
	bool lost = !closed && !rdsx_link_is_inbound(link);
	struct rdsx_lane *lane = &link->lane;
	enum rdsx_reset_cause cause;

	rdsx_net_count_n(lane->stats, lanes_closed, closed);
	rdsx_net_count_n(lane->stats, connections_lost, lost);
	rdsx_lane_stop(lane);
	rdsx_route_ended(conn);
	/* Why a QP has failed shows only when it has been drained. */
	if (!qp_failed)
		link_report_loss(link, channel);
	/* One that died young may do so again and again. */
	link->backoff = jiffies - conn->up_since > HZ ? 0 : min(link->backoff, HOLD_OFF / 2UL);

	rdsx_conn_quiesce(conn);
	rdsx_lane_abort_requests(channel);
	rdsx_conn_destroy_qp(conn);
	rdsx_lane_recover(channel);
	rdsx_history_explain(conn);
	cause = rdsx_reset_cause_of(link->offence.why ?: channel->error, qp_failed);
	if (lost || link->offence.why)
		rdsx_ledger_add(lane, RDSX_TOTAL_RESETS + cause, 1);
	rdsx_ledger_book(lane, channel->route.path);
	if (qp_failed)
		link_report_loss(link, channel);
}

static void link_tear_down(struct rdsx_link *link, const char *why)
{
	struct rdsx_conn *conn = link->conn;
	bool news;

	cmpxchg(&conn->channel.error, NULL, why);
	/* A reject of our version is no failure yet: the next attempt tells. */
	link->tries_oldest = rdsx_conn_may_be_too_new(conn);
	news = !link->tries_oldest && rdsx_history_end(conn);
	rdsx_gate_leave(&link->ticket);
	if (conn->state == RDSX_CONN_UP) {
		link_lose_connection(link, conn);
	} else {
		WRITE_ONCE(link->failures, link->failures + 1);
		if (conn->channel.error != rdsx_replaced)
			rdsx_route_ended(conn);
		if (news && !conn->accepted && conn->channel.error != rdsx_replaced &&
		    !READ_ONCE(link->dying) && !link->moving)
			link->ops->report(link, RDSX_PEER_UNREACHED);
		rdsx_conn_quiesce(conn);
		rdsx_conn_destroy_qp(conn);
	}

	link->hold_until = jiffies;
	if (test_bit(RDSX_CHANNEL_DEAF, &conn->channel.flags))
		link->hold_until += HOLD_OFF;
	link_set_conn(link, NULL);
	rdsx_conn_free(conn);
	link_back_off(link);
	WRITE_ONCE(link->teardowns, link->teardowns + 1);
	wake_up_all(&link->lane.association->wait);
}

static bool link_has_lower_address(const struct rdsx_link *link)
{
	const struct rdsx_peer_key *key = &link->lane.association->key;

	return ipv6_addr_cmp(&key->local.ip, &key->remote.ip) < 0;
}

/*
 * On iWARP, withdrawing a request blocks until the peer has answered it. If both ends did
 * so, each would wait for the driver's time-out. So the lower address never keeps a request
 * waiting while it has one out, even one that it is withdrawing.
 */
static bool link_must_refuse(const struct rdsx_link *link, const struct rdsx_conn *incoming)
{
	return link->conn && READ_ONCE(link->conn->state) == RDSX_CONN_REQUESTED &&
	       rdma_protocol_iwarp(incoming->id->device, incoming->id->port_num) &&
	       link_has_lower_address(link);
}

/*
 * Of two requests that cross, the lower address's stands. Mainline rejects ours while
 * it has one out, so there theirs does. So does one on another path, except on iWARP:
 * that has got through, and ours may not.
 */
static bool link_request_stands(struct rdsx_link *link, const struct rdsx_conn *incoming)
{
	const struct rdsx_handshake *remote = &incoming->channel.remote;
	const struct rdsx_conn *ours = link->conn;

	if (!ours || ours->state != RDSX_CONN_REQUESTED)
		return false;
	if (READ_ONCE(ours->channel.error))
		return link_must_refuse(link, incoming);
	rdsx_net_count(link->lane.stats, connections_crossed);
	return link_must_refuse(link, incoming) ||
	       ((remote->extended || rdsx_handshake_is_oracles(remote)) &&
		link_has_lower_address(link) &&
		incoming->channel.route.path == ours->channel.route.path);
}

static bool link_is_holding_off(const struct rdsx_link *link)
{
	return time_in_range_open(jiffies, link->hold_until - HOLD_OFF, link->hold_until);
}

static void link_serve_incoming(struct rdsx_link *link)
{
	struct rdsx_conn *incoming;
	bool unwanted;

	spin_lock_bh(&link->lock);
	incoming = link->incoming;
	spin_unlock_bh(&link->lock);
	if (!incoming)
		return;

	unwanted = READ_ONCE(incoming->channel.error) || READ_ONCE(link->dying) ||
		   link_request_stands(link, incoming);
	/* Whatever else we have, the other end has given up on it. */
	if (!unwanted && link->conn)
		link_tear_down(link, rdsx_replaced);
	if (!unwanted && link_is_holding_off(link))
		return;

	if (!unwanted)
		link_set_conn(link, incoming);
	spin_lock_bh(&link->lock);
	link->incoming = NULL;
	spin_unlock_bh(&link->lock);
	if (unwanted) {
		rdsx_request_put_off(incoming->id, &incoming->channel.remote);
		rdsx_conn_quiesce(incoming);
		rdsx_conn_free(incoming);
		wake_up_all(&link->lane.association->wait);
	} else {
		rdsx_conn_accept(incoming);
	}
}

static void link_come_up(struct rdsx_link *link, struct rdsx_conn *conn)
{
	rdsx_gate_leave(&link->ticket);
	WRITE_ONCE(link->failures, 0);
	conn->up_since = jiffies;
	rdsx_history_up(conn);
	rdsx_heartbeat_prepare(conn);
	rdsx_lane_start(&conn->channel);
	rdsx_route_came_up(conn);
	rdsx_heartbeat_start(link);
	link->ops->report(link, link->moving ? RDSX_LINK_MOVED : RDSX_PEER_UP);
	WRITE_ONCE(link->moving, false);
	wake_up_all(&link->lane.association->wait);
}

static void link_wake_at(struct rdsx_link *link, unsigned long when)
{
	queue_delayed_work(rdsx_control_wq, &link->work, max_t(long, when - jiffies, 0));
}

/* The time at the gate does not count against an attempt. */
static void link_serve_attempt(struct rdsx_link *link, struct rdsx_conn *conn)
{
	unsigned long lease_end;

	if (conn->state == RDSX_CONN_QUEUED) {
		if (!rdsx_gate_enter(&link->ticket, link->failures))
			return;
		link->deadline = jiffies + link->patience;
		rdsx_conn_request(conn);
	}
	lease_end = link->deadline - link->patience + RDSX_GATE_LEASE;
	if (time_is_before_eq_jiffies(link->deadline)) {
		link_tear_down(link, rdsx_no_answer);
	} else if (conn->state == RDSX_CONN_REQUESTED && time_is_after_jiffies(lease_end)) {
		link_wake_at(link, lease_end);
	} else {
		rdsx_gate_leave(&link->ticket);
		link_wake_at(link, link->deadline);
	}
}

static void link_serve_conn(struct rdsx_link *link, struct rdsx_conn *conn)
{
	rdsx_route_check(conn);
	if (READ_ONCE(conn->channel.error) || READ_ONCE(link->dying)) {
		link_tear_down(link, removed);
		return;
	}
	if (rdsx_conn_advance(conn))
		link_come_up(link, conn);
	if (conn->state != RDSX_CONN_UP) {
		link_serve_attempt(link, conn);
		return;
	}
	rdsx_history_take_greeting(conn);
	rdsx_heartbeat_hasten(link);
	if (rdsx_channel_may_have_moved(&conn->channel))
		rdsx_conn_check_device(conn);
}

static void link_attempt(struct rdsx_link *link)
{
	struct net *net = link->lane.association->key.net;

	/* With no socket left, the namespace may have begun to end. */
	if (!maybe_get_net(net)) {
		WRITE_ONCE(link->resting, true);
		return;
	}
	link_set_conn(link, rdsx_conn_start(link));
	put_net(net);
	if (link->conn) {
		WRITE_ONCE(link->asked, false);
		rdsx_net_count(link->lane.stats, connections_tried);
	} else {
		link_back_off(link);
	}
}

static void rdsx_link_work(struct work_struct *work)
{
	struct rdsx_link *link = container_of(work, typeof(*link), work.work);

	link_serve_incoming(link);
	if (link->conn)
		link_serve_conn(link, link->conn);
	link_check_move(link);
	if (link->conn)
		return;

	if (link_is_holding_off(link) || READ_ONCE(link->incoming)) {
		link_wake_at(link, link->hold_until);
	} else if (!READ_ONCE(link->dying) && link->ops->is_wanted(link)) {
		if (!time_in_range_open(jiffies, link->deadline - link->backoff, link->deadline))
			link_attempt(link);
		link_wake_at(link, link->deadline);
	}
}

/* Somebody needs a connection, and there may be none. Does not sleep. */
void rdsx_link_ask(struct rdsx_link *link)
{
	WRITE_ONCE(link->asked, true);
	rdsx_link_kick(link);
}

/* Hands over an incoming request, unless an earlier one still waits or this one must not. */
bool rdsx_link_offer(struct rdsx_link *link, struct rdsx_conn *conn)
{
	bool crosses, taken;

	spin_lock_bh(&link->lock);
	crosses = link_must_refuse(link, conn);
	rdsx_net_count_n(link->lane.stats, connections_crossed, crosses);
	taken = !link->incoming && !crosses;
	if (taken) {
		WRITE_ONCE(link->incoming, conn);
		rdsx_link_kick(link);
	}
	spin_unlock_bh(&link->lock);
	return taken;
}

/* It has no connection and no request; unless it is wanted it will stay so. */
bool rdsx_link_is_idle(struct rdsx_link *link)
{
	bool idle;

	spin_lock_bh(&link->lock);
	idle = !link->conn && !link->incoming;
	spin_unlock_bh(&link->lock);
	return idle;
}

/* It is idle, or up and has heard nothing for so long. */
bool rdsx_link_is_quiet(struct rdsx_link *link, unsigned long time)
{
	const struct rdsx_conn *conn;
	bool quiet;

	spin_lock_bh(&link->lock);
	conn = link->conn;
	quiet = !link->incoming && (!conn || (READ_ONCE(conn->state) == RDSX_CONN_UP &&
					      jiffies - READ_ONCE(conn->channel.heard_at) > time));
	spin_unlock_bh(&link->lock);
	return quiet;
}

/* Breaks the current connection, if any. It is gone when *@teardowns is out of date. */
bool rdsx_link_break(struct rdsx_link *link, const char *why, unsigned long *teardowns)
{
	bool connected;

	spin_lock_bh(&link->lock);
	*teardowns = READ_ONCE(link->teardowns);
	connected = link->conn;
	if (connected)
		rdsx_channel_fail(&link->conn->channel, why);
	spin_unlock_bh(&link->lock);
	return connected;
}

/* Breaks the current connection, if any, and waits until it is gone. */
void rdsx_link_reset(struct rdsx_link *link, const char *why)
{
	unsigned long teardowns;

	if (rdsx_link_break(link, why, &teardowns))
		wait_event(link->lane.association->wait, READ_ONCE(link->teardowns) != teardowns);
}

/*
 * It has no user, and no request can come. On return it has no CM id, and its
 * work is at rest. Flushing would not do: a kick takes the work out of its
 * queue for a moment, and that ends a flush.
 */
void rdsx_link_hang_up(struct rdsx_link *link, const char *why)
{
	WRITE_ONCE(link->resting, true);
	/* A run that still saw a user may be starting a connection. */
	cancel_delayed_work_sync(&link->work);
	spin_lock_bh(&link->lock);
	if (link->incoming)
		rdsx_channel_fail(&link->incoming->channel, why);
	if (link->conn)
		rdsx_channel_fail(&link->conn->channel, why);
	if (link->conn || link->incoming)
		rdsx_link_kick(link);
	spin_unlock_bh(&link->lock);

	wait_event(link->lane.association->wait, rdsx_link_is_idle(link));
	cancel_delayed_work_sync(&link->work);
}

/* Its lane has been set up. */
void rdsx_link_init(struct rdsx_link *link, const struct rdsx_link_ops *ops)
{
	link->ops = ops;
	INIT_DELAYED_WORK(&link->work, rdsx_link_work);
	rdsx_heartbeat_init(link);
	spin_lock_init(&link->lock);
	INIT_LIST_HEAD(&link->ticket.node);
	link->ticket.work = &link->work;
	link->history.changed_at = get_jiffies_64();
	link->lost_path = RDSX_NO_PATH;
	link->deadline = jiffies;
	link->hold_until = jiffies;
}

/* Apart from the wait, so that all links go down side by side. */
void rdsx_link_begin_exit(struct rdsx_link *link)
{
	WRITE_ONCE(link->dying, true);
	rdsx_link_kick(link);
}

void rdsx_link_finish_exit(struct rdsx_link *link)
{
	rdsx_link_hang_up(link, removed);
	cancel_delayed_work_sync(&link->heartbeat);
}
