// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the operator is told of an association's connections.
 *
 * The first sign of a failure seldom names its cause. So the record is corrected
 * once the QP has been drained, and again by the peer's next greeting: of a bad
 * cookie, often only one end's device tells.
 */

#include "base/stats.h"
#include "peer/cause.h"
#include "peer/history.h"

static void set_error(struct rdsx_peer_link *link, const char *why, u16 port, u64 when)
{
	spin_lock(&link->lock);
	link->history.error = why;
	link->history.error_port = port;
	link->history.error_at = when;
	spin_unlock(&link->lock);
}

static void show_offence(struct rdsx_peer_link *link)
{
	const struct rdsx_offence *offence = &link->offence;

	if (offence->why)
		set_error(link, offence->why, offence->port, offence->at);
}

static void blame(struct rdsx_peer_link *link, bool ours, u16 port)
{
	struct rdsx_offence *offence = &link->offence;

	if (offence->why)
		return;
	offence->why = ours ? rdsx_our_bad_cookie : rdsx_their_bad_cookie;
	offence->port = port;
	if (ours)
		rdsx_count(bad_cookies_used);
	else
		rdsx_count(bad_cookies_refused);
}

/* @conn has come up, and has not greeted yet. Attempts may have hidden the offence. */
void rdsx_history_up(struct rdsx_conn *conn)
{
	struct rdsx_peer_link *link = &conn->peer->link;
	struct rdsx_offence *offence = &link->offence;

	spin_lock(&link->lock);
	link->history.connects++;
	link->history.changed_at = get_jiffies_64();
	spin_unlock(&link->lock);

	show_offence(link);
	if (offence->untold) {
		conn->tx.report.port = offence->port;
		conn->tx.report.culprit = offence->why == rdsx_our_bad_cookie ?
					  RDSX_CULPRIT_SENDER : RDSX_CULPRIT_RECIPIENT;
	}
	offence->untold = false;
}

/* @conn is up. Does nothing until the peer has been heard, and only once. */
void rdsx_history_take_report(struct rdsx_conn *conn)
{
	const struct rdsx_greeting *report = &conn->rx.greeting;
	struct rdsx_peer_link *link = &conn->peer->link;
	bool theirs;

	if (conn->report_taken || !test_bit_acquire(RDSX_CONN_HEARD, &conn->events))
		return;
	conn->report_taken = true;
	theirs = report->culprit == RDSX_CULPRIT_SENDER;
	if (!link->offence.at || (!theirs && report->culprit != RDSX_CULPRIT_RECIPIENT))
		return;

	blame(link, !theirs, 0);
	if (theirs && link->offence.why == rdsx_their_bad_cookie)
		link->offence.port = report->port;
	show_offence(link);
}

/* @conn has its error. Returns whether that differs from the one before. */
bool rdsx_history_end(struct rdsx_conn *conn)
{
	struct rdsx_peer_link *link = &conn->peer->link;
	bool differs = link->history.error != conn->error;
	u64 now = get_jiffies_64();

	set_error(link, conn->error, 0, now);
	if (conn->state == RDSX_CONN_UP) {
		link->offence = (struct rdsx_offence) { .at = now };
		spin_lock(&link->lock);
		link->history.changed_at = now;
		spin_unlock(&link->lock);
	}
	return differs;
}

/* @conn was up, and its QP is gone and its messages are settled. */
void rdsx_history_explain(struct rdsx_conn *conn)
{
	struct rdsx_peer_link *link = &conn->peer->link;
	const struct rdsx_queue *queue = &conn->queue;

	if (queue->failure == IB_WC_REM_ACCESS_ERR)
		blame(link, true, conn->tx.refused_port);
	else if (queue->refused_access)
		blame(link, false, 0);
	else if (queue->failure && test_bit(RDSX_CONN_QP_FAILED, &conn->events))
		set_error(link, ib_wc_status_msg(queue->failure), 0, link->offence.at);
	link->offence.untold = link->offence.why && conn->remote.extended;
	show_offence(link);
}
