// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the operator is told of an association's connections.
 *
 * The first sign of a failure seldom names its cause. So the record is corrected
 * once the QP has been drained, and again by the peer's next greeting: of a bad
 * cookie, often only one end's device tells.
 */

#include "base/stats.h"
#include "link/cause.h"
#include "link/history.h"

static void history_set_error(struct rdsx_link *link, const char *why, u16 port, u64 when)
{
	spin_lock_bh(&link->lock);
	link->history.error = why;
	link->history.error_port = port;
	link->history.error_at = when;
	spin_unlock_bh(&link->lock);
}

static void history_show_offence(struct rdsx_link *link)
{
	const struct rdsx_offence *offence = &link->offence;

	if (offence->why)
		history_set_error(link, offence->why, offence->port, offence->at);
}

static void history_blame(struct rdsx_link *link, bool ours, u16 port)
{
	struct rdsx_offence *offence = &link->offence;

	if (offence->why)
		return;
	offence->why = ours ? rdsx_our_bad_cookie : rdsx_their_bad_cookie;
	offence->port = port;
	if (ours)
		rdsx_net_count(link->lane.stats, bad_cookies_used);
	else
		rdsx_net_count(link->lane.stats, bad_cookies_refused);
}

/* Under the lock of @link, unlike the rest: it is one step with setting its connection. */
void rdsx_history_attempt(struct rdsx_link *link)
{
	lockdep_assert_held(&link->lock);
	link->history.attempts++;
	link->history.tried_at = get_jiffies_64();
}

/* @conn has come up, and has not greeted yet. Attempts may have hidden the offence. */
void rdsx_history_up(struct rdsx_conn *conn)
{
	struct rdsx_link *link = rdsx_link_of(conn->channel.lane);
	struct rdsx_greeting *greeting = &conn->channel.tx.greeting;
	struct rdsx_offence *offence = &link->offence;

	spin_lock_bh(&link->lock);
	link->history.connects++;
	link->history.up_at = get_jiffies_64();
	link->history.changed_at = link->history.up_at;
	spin_unlock_bh(&link->lock);

	history_show_offence(link);
	if (offence->untold) {
		greeting->port = offence->port;
		greeting->culprit = offence->why == rdsx_our_bad_cookie ? RDSX_CULPRIT_SENDER :
									  RDSX_CULPRIT_RECIPIENT;
	}
	offence->untold = false;
}

/* @conn is up. Does nothing until the peer has been heard, and only once. */
void rdsx_history_take_greeting(struct rdsx_conn *conn)
{
	const struct rdsx_greeting *greeting = &conn->channel.rx.greeting;
	struct rdsx_link *link = rdsx_link_of(conn->channel.lane);
	bool theirs;

	if (conn->greeting_taken || !rdsx_channel_has(&conn->channel, RDSX_CHANNEL_HEARD))
		return;
	conn->greeting_taken = true;
	theirs = greeting->culprit == RDSX_CULPRIT_SENDER;
	if (!link->offence.at || (!theirs && greeting->culprit != RDSX_CULPRIT_RECIPIENT))
		return;

	history_blame(link, !theirs, 0);
	if (theirs && link->offence.why == rdsx_their_bad_cookie)
		link->offence.port = greeting->port;
	history_show_offence(link);
}

/* @conn has its error. Returns whether that differs from the one before. */
bool rdsx_history_end(struct rdsx_conn *conn)
{
	struct rdsx_link *link = rdsx_link_of(conn->channel.lane);
	bool differs = link->history.error != conn->channel.error;
	u64 now = get_jiffies_64();

	history_set_error(link, conn->channel.error, 0, now);
	if (conn->state == RDSX_CONN_UP) {
		link->offence = (struct rdsx_offence) { .at = now };
		spin_lock_bh(&link->lock);
		link->history.lost_at = now;
		link->history.changed_at = now;
		spin_unlock_bh(&link->lock);
	}
	return differs;
}

/* @conn was up, and its QP is gone and its messages are settled. */
void rdsx_history_explain(struct rdsx_conn *conn)
{
	struct rdsx_link *link = rdsx_link_of(conn->channel.lane);
	const struct rdsx_queue *queue = &conn->channel.queue;

	if (queue->failure == IB_WC_REM_ACCESS_ERR)
		history_blame(link, true, conn->channel.tx.refused_port);
	else if (queue->refused_access)
		history_blame(link, false, 0);
	else if (queue->failure && rdsx_channel_has(&conn->channel, RDSX_CHANNEL_QP_FAILED))
		history_set_error(link, ib_wc_status_msg(queue->failure), 0, link->offence.at);
	link->offence.untold = link->offence.why && conn->channel.remote.extended;
	history_show_offence(link);
}
