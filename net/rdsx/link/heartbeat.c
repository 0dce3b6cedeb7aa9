// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer that loses a connection says so at most once, and one that dies says
 * nothing. So after a silence we post a probe: a signalled, empty frame. Its
 * completion is the answer, and takes nothing from the peer but its adapter.
 */

#include "lane/calls.h"
#include "lane/frame.h"
#include "lane/tx.h"
#include "link/approach.h"
#include "link/cause.h"
#include "link/conn.h"
#include "link/heartbeat.h"
#include "link/vigil.h"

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
/* An answer can queue behind a backlog, and its adapter may have to connect to itself. */
#define CALL_EXTRA_TIME		(2 * LEAST_STUCK)

static unsigned long heartbeat_share(unsigned int percent)
{
	return msecs_to_jiffies(rdsx_tunable(heartbeat_ms) * percent / 100);
}

/*
 * The peer can be heard while our own requests go nowhere. The rxe of 6.1 stops so,
 * without a word, when it repeats a registration.
 */
static bool send_queue_is_stuck(struct rdsx_conn *conn)
{
	unsigned long limit = max(heartbeat_share(100), LEAST_STUCK);
	const struct rdsx_queue *queue = &conn->channel.queue;
	struct rdsx_conn_pulse *pulse = &conn->pulse;

	/* On iWARP one completion can stand for a whole backlog. */
	if (conn->channel.device->iwarp)
		limit += LEAST_STUCK;
	if (queue->sq.reaped != pulse->reaped_before ||
	    !(rdsx_sq_awaits_completion(&queue->sq) || rdsx_queue_wants_probe(queue))) {
		pulse->reaped_before = queue->sq.reaped;
		pulse->moved_at = jiffies;
	}
	return time_is_before_jiffies(pulse->moved_at + limit);
}

/*
 * Mainline does not notice when its own send queue has stopped, as rxe's can under
 * loss. Its adapter still takes all that we send, but no ack comes any more.
 */
static bool mainline_is_stuck(struct rdsx_conn *conn)
{
	const struct rdsx_channel *channel = &conn->channel;
	struct rdsx_conn_pulse *pulse = &conn->pulse;
	u64 acked = atomic64_read(&channel->acked);

	if (channel->remote.extended)
		return false;
	if (acked != pulse->acked_before || acked >= atomic64_read(&channel->ack_awaited) ||
	    rdsx_sq_awaits_completion(&channel->queue.sq)) {
		pulse->acked_before = acked;
		pulse->acked_at = jiffies;
	}
	return time_is_before_jiffies(pulse->acked_at + max(heartbeat_share(100), LEAST_STUCK));
}

/* Half a datagram holds memory that no socket is charged for. */
static bool datagram_is_left_unfinished(const struct rdsx_channel *channel)
{
	unsigned long since = READ_ONCE(channel->rx.waiting_since);
	unsigned long patience = msecs_to_jiffies(rdsx_tunable(reassembly_ms));

	return since && time_is_before_jiffies(since + patience);
}

/* The peer sees nothing of silent operations, and must not take the connection for unused. */
static void show_that_we_are_here(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	struct rdsx_conn_pulse *pulse = &conn->pulse;

	if (channel->tx.nr_frames == pulse->frames_before && channel->lane->nr_messages &&
	    jiffies - pulse->spoke_at > heartbeat_share(100))
		rdsx_frame_probe(channel);
	if (channel->tx.nr_frames != pulse->frames_before) {
		pulse->frames_before = channel->tx.nr_frames;
		pulse->spoke_at = jiffies;
	}
}

/* Returns the jiffies until it is worth looking again. */
static unsigned long heartbeat_check_silence(struct rdsx_link *link, struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	unsigned long heard = READ_ONCE(channel->heard_at), now = jiffies, limit;
	struct rdsx_conn_pulse *pulse = &conn->pulse;

	if (pulse->suspicious && heard == pulse->heard_before) {
		limit = heartbeat_share(ANSWER_PERCENT);
		if (now - pulse->probed_at < limit)
			return limit - (now - pulse->probed_at);
		/* The peer is there, and the vigil has found this path only busy so far. */
		if (now - pulse->probed_at < heartbeat_share(100) &&
		    rdsx_heard_on_other_path(conn, pulse->probed_at))
			return RDSX_VIGIL_PERIOD;
		rdsx_channel_fail(channel, rdsx_peer_is_silent);
		return LONGEST_SLEEP;
	}

	pulse->suspicious = false;
	limit = heartbeat_share(SILENCE_PERCENT + conn->accepted * ACCEPTOR_EXTRA_PERCENT);
	if (now - heard < limit) {
		show_that_we_are_here(conn);
		return limit - (now - heard);
	}
	if (!link->ops->is_in_use(link))
		return limit;

	pulse->suspicious = true;
	pulse->heard_before = heard;
	pulse->probed_at = now;
	/* A signalled request that is under way serves as well. */
	if (!rdsx_sq_awaits_completion(&channel->queue.sq))
		rdsx_frame_probe(channel);
	return heartbeat_share(ANSWER_PERCENT);
}

static void heartbeat_plan(struct rdsx_link *link, unsigned long delay)
{
	rdsx_work_later_on(READ_ONCE(link->lane.last_cpu), &link->heartbeat,
			   min_t(unsigned long, delay, LONGEST_SLEEP));
}

static void heartbeat_go_on(struct rdsx_link *link, struct rdsx_conn *conn)
{
	unsigned long delay = heartbeat_check_silence(link, conn);

	heartbeat_plan(link, min(delay, rdsx_vigil_check(conn)));
	/* Otherwise a lane that only serves the peer's operations would never look. */
	if (rdsx_channel_may_have_moved(&conn->channel))
		rdsx_link_kick(link);
	rdsx_conn_try_direct(conn);
}

static void heartbeat_check(struct rdsx_link *link)
{
	struct rdsx_channel *channel = link->lane.channel;
	struct rdsx_conn *conn;

	rdsx_lane_assert_held(&link->lane);
	if (!channel || READ_ONCE(channel->error))
		return;
	conn = rdsx_conn_of(channel);
	if (send_queue_is_stuck(conn))
		rdsx_channel_fail(channel, "the send queue is stuck");
	else if (mainline_is_stuck(conn))
		rdsx_channel_fail(channel, "the peer acknowledges nothing");
	else if (rdsx_calls_are_stuck(&link->lane, max(heartbeat_share(100), LEAST_STUCK) +
						   CALL_EXTRA_TIME))
		rdsx_channel_fail(channel, "the peer answers no call");
	else if (datagram_is_left_unfinished(channel))
		rdsx_channel_fail(channel, "a datagram was left unfinished");
	else
		heartbeat_go_on(link, conn);
	if (jiffies - link->lane.used_at > LONGEST_SLEEP)
		rdsx_stage_trim(&channel->queue.sq.stage);
}

static void rdsx_heartbeat_work(struct work_struct *work)
{
	struct rdsx_link *link = container_of(work, typeof(*link), heartbeat.work);
	struct rdsx_lane *lane = &link->lane;
	bool owned;

	rdsx_vigil_look_at_link(link);
	/* An owner can be preempted, and senders would then sleep. So the lock comes first. */
	spin_lock_bh(&lane->lock);
	owned = lane->owned;
	if (!owned)
		heartbeat_check(link);
	spin_unlock_bh(&lane->lock);
	if (!owned)
		return;
	rdsx_lane_own(lane);
	heartbeat_check(link);
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
}

/* Before the lane is given @conn. It stops by itself with the connection. */
void rdsx_heartbeat_prepare(struct rdsx_conn *conn)
{
	WRITE_ONCE(conn->channel.heard_at, jiffies);
	conn->pulse.moved_at = jiffies;
	conn->pulse.spoke_at = jiffies;
	conn->pulse.acked_at = jiffies;
	conn->vigil.checked_at = jiffies - RDSX_VIGIL_PERIOD - 1;
}

/* After it has been. */
void rdsx_heartbeat_start(struct rdsx_link *link)
{
	heartbeat_plan(link, heartbeat_share(SILENCE_PERCENT));
}

/* For the link's work, which is kicked when a lane wakes up or a path is in doubt. */
void rdsx_heartbeat_hasten(struct rdsx_link *link)
{
	if (rdsx_vigil_is_due(link->conn))
		mod_delayed_work(rdsx_data_wq, &link->heartbeat, 0);
}

void rdsx_heartbeat_init(struct rdsx_link *link)
{
	INIT_DELAYED_WORK(&link->heartbeat, rdsx_heartbeat_work);
}
