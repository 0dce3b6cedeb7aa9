// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps an association connected. Events only leave a mark and kick one work
 * item, which makes every decision and is the one path of recovery.
 */

#include <linux/random.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "peer/cause.h"
#include "peer/conn.h"
#include "peer/history.h"
#include "peer/link.h"
#include "peer/presence.h"
#include "peer/retire.h"
#include "peer/tx.h"

/* Long enough for the CM to repeat a lost message once. */
#define CONNECT_TIMEOUT		(6 * HZ)
/* After we have refused a frame, which will be the first to come again. */
#define HOLD_OFF		(HZ / 10)

static const char replaced[] = "replaced by the peer";
static const char removed[] = "association removed";

static void set_conn(struct rdsx_peer_link *link, struct rdsx_conn *conn)
{
	spin_lock(&link->lock);
	link->conn = conn;
	spin_unlock(&link->lock);
	link->deadline = jiffies + CONNECT_TIMEOUT;
}

/* The first attempt comes at once. Random waits part two ends that collide. */
static void back_off(struct rdsx_peer_link *link)
{
	unsigned long least = msecs_to_jiffies(rdsx_tunable(reconnect_min_ms));
	unsigned long most = msecs_to_jiffies(rdsx_tunable(reconnect_max_ms));

	link->deadline = jiffies + get_random_u32() % (link->backoff + 1);
	link->backoff = min(max(2 * link->backoff, least), most);
}

static void tear_down(struct rdsx_peer *peer, const char *why)
{
	struct rdsx_peer_link *link = &peer->link;
	struct rdsx_conn *conn = link->conn;
	bool was_up = conn->state == RDSX_CONN_UP;
	bool qp_failed = test_bit(RDSX_CONN_QP_FAILED, &conn->events);
	bool news;

	cmpxchg(&conn->error, NULL, why);
	news = rdsx_history_end(conn);
	if (was_up) {
		rdsx_count(connections_lost);
		rdsx_tx_stop(peer);
		/* Why a QP has failed shows only when it has been drained. */
		if (!qp_failed)
			rdsx_presence_report(peer, RDSX_PEER_DOWN);
		/* One that died young may do so again and again. */
		link->backoff = jiffies - conn->up_since > HZ ? 0 :
				min(link->backoff, HOLD_OFF / 2UL);
	} else if (news && !conn->accepted && conn->error != replaced &&
		   !READ_ONCE(peer->dying)) {
		rdsx_presence_report(peer, RDSX_PEER_UNREACHED);
	}

	rdsx_conn_quiesce(conn);
	if (was_up)
		rdsx_retire_requests(conn);
	rdsx_conn_destroy_qp(conn);
	/* Only now is the device sure to leave the operations' pages alone. */
	if (was_up) {
		rdsx_retire_connection(conn);
		rdsx_history_explain(conn);
	}
	if (was_up && qp_failed)
		rdsx_presence_report(peer, RDSX_PEER_DOWN);

	link->hold_until = jiffies;
	if (test_bit(RDSX_CONN_REFUSING, &conn->events))
		link->hold_until += HOLD_OFF;
	set_conn(link, NULL);
	rdsx_conn_free(conn);
	back_off(link);
	WRITE_ONCE(link->teardowns, link->teardowns + 1);
	wake_up_all(&peer->wait);
}

static void reject(struct rdsx_conn *incoming)
{
	rdsx_conn_quiesce(incoming);
	rdsx_conn_free(incoming);
}

/*
 * Of two rdsx requests that cross, the lower address's stands. Mainline rejects
 * ours while it has one out, so there theirs does.
 */
static bool our_request_stands(struct rdsx_peer *peer,
			       const struct rdsx_conn *incoming)
{
	const struct rdsx_conn *ours = peer->link.conn;

	if (!ours || ours->state != RDSX_CONN_REQUESTED || READ_ONCE(ours->error))
		return false;
	rdsx_count(connections_crossed);
	return incoming->remote.extended &&
	       ipv6_addr_cmp(&peer->key.local.ip, &peer->key.remote.ip) < 0;
}

static bool holding_off(const struct rdsx_peer_link *link)
{
	return time_in_range_open(jiffies, link->hold_until - HOLD_OFF,
				  link->hold_until);
}

static void serve_incoming(struct rdsx_peer *peer)
{
	struct rdsx_peer_link *link = &peer->link;
	struct rdsx_conn *incoming;
	bool unwanted;

	spin_lock(&link->lock);
	incoming = link->incoming;
	spin_unlock(&link->lock);
	if (!incoming)
		return;

	unwanted = READ_ONCE(incoming->error) || READ_ONCE(peer->dying) ||
		   our_request_stands(peer, incoming);
	/* Whatever else we have, the other end has given up on it. */
	if (!unwanted && link->conn)
		tear_down(peer, replaced);
	if (!unwanted && holding_off(link))
		return;

	if (!unwanted)
		set_conn(link, incoming);
	spin_lock(&link->lock);
	link->incoming = NULL;
	spin_unlock(&link->lock);
	if (unwanted) {
		reject(incoming);
		wake_up_all(&peer->wait);
	} else {
		rdsx_conn_accept(incoming);
	}
}

static void serve_conn(struct rdsx_peer *peer)
{
	struct rdsx_peer_link *link = &peer->link;
	struct rdsx_conn *conn = link->conn;

	if (READ_ONCE(conn->error) || READ_ONCE(peer->dying)) {
		tear_down(peer, removed);
	} else if (rdsx_conn_advance(conn)) {
		conn->up_since = jiffies;
		rdsx_history_up(conn);
		rdsx_tx_start(conn);
		rdsx_presence_report(peer, RDSX_PEER_UP);
		wake_up_all(&peer->wait);
	} else if (conn->state != RDSX_CONN_UP &&
		   time_after_eq(jiffies, link->deadline)) {
		tear_down(peer, rdsx_no_answer);
	}

	conn = link->conn;
	if (!conn || conn->state != RDSX_CONN_UP)
		return;
	rdsx_history_take_report(conn);
	if (rdsx_conn_is_in_doubt(conn))
		rdsx_conn_check_device(conn);
}

static void wake_at(struct rdsx_peer_link *link, unsigned long when)
{
	queue_delayed_work(rdsx_control_wq, &link->work,
			   max_t(long, when - jiffies, 0));
}

static bool backing_off(const struct rdsx_peer_link *link)
{
	return time_in_range_open(jiffies, link->deadline - link->backoff,
				  link->deadline);
}

/* Once the waits have grown to their longest, the peer counts as unreachable. */
static bool is_wanted(struct rdsx_peer *peer)
{
	const struct rdsx_peer_link *link = &peer->link;
	bool reachable = link->backoff < msecs_to_jiffies(rdsx_tunable(reconnect_max_ms));

	if (!atomic_read(&peer->users))
		return !READ_ONCE(link->resting) &&
		       (READ_ONCE(peer->tx.nr_lingering) || (reachable && link->offence.untold));
	return reachable || READ_ONCE(link->asked) || atomic_read(&peer->keepers) ||
	       rdsx_has_messages(peer) ||
	       /* Only a connection can end a sender's wait for a congested port. */
	       memchr_inv(peer->remote_map, 0, sizeof(*peer->remote_map));
}

static void attempt(struct rdsx_peer *peer)
{
	struct rdsx_peer_link *link = &peer->link;

	/* With no socket left, the namespace may have begun to end. */
	if (!maybe_get_net(peer->key.net)) {
		WRITE_ONCE(link->resting, true);
		return;
	}
	set_conn(link, rdsx_conn_start(peer));
	put_net(peer->key.net);
	if (link->conn) {
		WRITE_ONCE(link->asked, false);
		rdsx_count(connections_tried);
	} else {
		back_off(link);
	}
}

static void link_work(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), link.work.work);
	struct rdsx_peer_link *link = &peer->link;

	serve_incoming(peer);
	if (link->conn)
		serve_conn(peer);

	if (link->conn) {
		if (link->conn->state != RDSX_CONN_UP)
			wake_at(link, link->deadline);
	} else if (holding_off(link) || READ_ONCE(link->incoming)) {
		wake_at(link, link->hold_until);
	} else if (is_wanted(peer)) {
		if (!backing_off(link))
			attempt(peer);
		wake_at(link, link->deadline);
	}
}

/* A user needs a connection, and there may be none. Does not sleep. */
void rdsx_link_ask(struct rdsx_peer *peer)
{
	if (peer->loopback)
		return;
	WRITE_ONCE(peer->link.asked, true);
	rdsx_kick_link(peer);
}

/* A socket is about to send here. */
void rdsx_link_use(struct rdsx_peer *peer)
{
	if (atomic_inc_return(&peer->users) == 1)
		rdsx_link_ask(peer);
}

/* It has closed. A connection that is up stays up. */
void rdsx_link_unuse(struct rdsx_peer *peer)
{
	atomic_dec(&peer->users);
}

/* Undoes rdsx_link_hang_up(). */
void rdsx_link_resume(struct rdsx_peer *peer)
{
	WRITE_ONCE(peer->link.resting, false);
	if (READ_ONCE(peer->tx.nr_lingering))
		rdsx_kick_link(peer);
}

/* Hands over an incoming request, unless an earlier one still waits. */
bool rdsx_link_offer(struct rdsx_peer *peer, struct rdsx_conn *conn)
{
	struct rdsx_peer_link *link = &peer->link;
	bool taken;

	spin_lock(&link->lock);
	taken = !link->incoming;
	if (taken)
		WRITE_ONCE(link->incoming, conn);
	spin_unlock(&link->lock);

	if (taken)
		rdsx_kick_link(peer);
	return taken;
}

/* It has no connection and no request; with no user it will stay so. */
bool rdsx_link_is_idle(struct rdsx_peer *peer)
{
	struct rdsx_peer_link *link = &peer->link;
	bool idle;

	spin_lock(&link->lock);
	idle = !link->conn && !link->incoming;
	spin_unlock(&link->lock);
	return idle;
}

/* Breaks the current connection, if any, and waits until it is gone. */
void rdsx_link_reset(struct rdsx_peer *peer, const char *why)
{
	struct rdsx_peer_link *link = &peer->link;
	unsigned long teardowns;
	bool connected;

	spin_lock(&link->lock);
	teardowns = READ_ONCE(link->teardowns);
	connected = link->conn;
	if (connected)
		rdsx_conn_fail(link->conn, why);
	spin_unlock(&link->lock);

	if (connected)
		wait_event(peer->wait, READ_ONCE(link->teardowns) != teardowns);
}

/*
 * It has no user, and no request can come. On return it has no CM id, and its
 * work is at rest. Flushing would not do: a kick takes the work out of its
 * queue for a moment, and that ends a flush.
 */
void rdsx_link_hang_up(struct rdsx_peer *peer, const char *why)
{
	struct rdsx_peer_link *link = &peer->link;

	WRITE_ONCE(link->resting, true);
	/* A run that still saw a user may be starting a connection. */
	cancel_delayed_work_sync(&link->work);
	spin_lock(&link->lock);
	if (link->incoming)
		rdsx_conn_fail(link->incoming, why);
	if (link->conn)
		rdsx_conn_fail(link->conn, why);
	if (link->conn || link->incoming)
		rdsx_kick_link(peer);
	spin_unlock(&link->lock);

	wait_event(peer->wait, rdsx_link_is_idle(peer));
	cancel_delayed_work_sync(&link->work);
}

void rdsx_link_init(struct rdsx_peer *peer)
{
	struct rdsx_peer_link *link = &peer->link;

	INIT_DELAYED_WORK(&link->work, link_work);
	spin_lock_init(&link->lock);
	link->history.changed_at = get_jiffies_64();
	link->deadline = jiffies;
	link->hold_until = jiffies;
}

/* Apart from the wait, so that all associations go down side by side. */
void rdsx_link_begin_exit(struct rdsx_peer *peer)
{
	WRITE_ONCE(peer->link.resting, true);
	WRITE_ONCE(peer->dying, true);
	rdsx_kick_link(peer);
}

void rdsx_link_finish_exit(struct rdsx_peer *peer)
{
	rdsx_link_hang_up(peer, removed);
}
