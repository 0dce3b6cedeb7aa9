// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives up a silent path long before the heartbeat would, where there is another.
 *
 * Silence alone may mean a slow peer, or a stalled CPU of our own. So a lane that waits in
 * vain has the other paths probed. Its path is given up only if one of those answers,
 * while no lane on its own hears anything.
 */

#include "lane/frame.h"
#include "lane/paths.h"
#include "lane/spread.h"
#include "link/cause.h"
#include "link/vigil.h"

/* From the doubt on. With the time before it, the transport has repeated a request twice. */
#define GRACE		HZ
/* Other hosts' chatter comes even on a link that is blocked further on. */
#define FEW_PACKETS	32

/* Whether some lane on @path, or with @others on any other, has heard the peer after @since. */
static bool heard_on(struct rdsx_association *association, u8 path, bool others,
		     unsigned long since)
{
	struct rdsx_lane *lane = NULL;
	bool heard = false;

	while (!heard && (lane = rdsx_next_lane(association, lane))) {
		struct rdsx_link *link = rdsx_link_of(lane);
		const struct rdsx_conn *conn;

		spin_lock_bh(&link->lock);
		conn = link->conn;
		heard = conn && READ_ONCE(conn->state) == RDSX_CONN_UP &&
			(conn->channel.route.path != path) == others &&
			time_after(READ_ONCE(conn->channel.heard_at), since);
		spin_unlock_bh(&link->lock);
	}
	return heard;
}

bool rdsx_heard_on_other_path(const struct rdsx_conn *conn, unsigned long since)
{
	return heard_on(conn->channel.lane->association, conn->channel.route.path, true, since);
}

/*
 * Comes before a check, since a driver's counters cannot be read under the lane's lock.
 * An adapter needs none of this: it takes its QPs in turn, so no request queues for long.
 */
void rdsx_vigil_look_at_link(struct rdsx_link *link)
{
	const struct rdsx_association *association = link->lane.association;
	const struct rdsx_conn *conn;
	struct rdsx_address rail;
	bool matters;

	if (rdsx_nr_paths(association) == 1)
		return;
	spin_lock_bh(&link->lock);
	conn = link->conn;
	matters = conn && READ_ONCE(link->lane.channel) && conn->vigil.waited &&
		  rdsx_device_shares_link_unfairly(conn->channel.device);
	if (matters)
		rail = conn->channel.route.local;
	spin_unlock_bh(&link->lock);
	link->traffic = matters ? rdsx_link_traffic(association->key.net, &rail) :
				  (struct rdsx_link_traffic) {};
}

static bool link_is_busy(const struct rdsx_conn *conn)
{
	const struct rdsx_link_traffic *now = &rdsx_link_of(conn->channel.lane)->traffic;
	const struct rdsx_link_traffic *then = &conn->vigil.traffic;

	return now->received - then->received >= FEW_PACKETS ||
	       (now->queueing && now->sent - then->sent >= FEW_PACKETS);
}

static void vigil_probe(struct rdsx_channel *channel)
{
	if (!rdsx_sq_awaits_completion(&channel->queue.sq))
		rdsx_frame_probe(channel);
}

static void vigil_doubt(struct rdsx_conn *conn)
{
	conn->vigil.doubts = true;
	conn->vigil.doubted_at = jiffies;
	conn->vigil.traffic = rdsx_link_of(conn->channel.lane)->traffic;
	vigil_probe(&conn->channel);
}

/* The lane has had something to wait for since its last check, and has heard nothing. */
static void vigil_pursue(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	struct rdsx_association *association = channel->lane->association;
	struct rdsx_conn_vigil *vigil = &conn->vigil;
	bool ripe = jiffies - vigil->doubted_at >= GRACE;
	u8 path = channel->route.path;

	if (!vigil->doubts || heard_on(association, path, false, vigil->doubted_at) ||
	    (ripe && link_is_busy(conn))) {
		vigil_doubt(conn);
	} else if (!rdsx_heard_on_other_path(conn, vigil->doubted_at + GRACE / 2)) {
		WRITE_ONCE(rdsx_paths_of(association)->doubted_at, jiffies);
		rdsx_paths_changed(association);
	} else if (ripe) {
		rdsx_channel_fail(channel, rdsx_path_is_silent);
	}
}

static bool is_called_to_witness(const struct rdsx_conn *conn)
{
	const struct rdsx_paths *paths = rdsx_paths_of(conn->channel.lane->association);
	unsigned long doubted_at = READ_ONCE(paths->doubted_at);

	return jiffies - doubted_at < GRACE &&
	       !time_after(READ_ONCE(conn->channel.heard_at), doubted_at);
}

/* Returns the jiffies until it is worth looking again. */
unsigned long rdsx_vigil_check(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	unsigned long heard = READ_ONCE(channel->heard_at);
	struct rdsx_conn_vigil *vigil = &conn->vigil;
	const struct rdsx_lane *lane = channel->lane;
	bool waits;

	if (rdsx_nr_paths(lane->association) == 1)
		return MAX_JIFFY_OFFSET;
	if (is_called_to_witness(conn))
		vigil_probe(channel);
	if (jiffies - vigil->checked_at < RDSX_VIGIL_PERIOD)
		return RDSX_VIGIL_PERIOD - (jiffies - vigil->checked_at);

	waits = lane->nr_messages || rdsx_sq_awaits_completion(&channel->queue.sq);
	if (waits && vigil->waited && heard == vigil->heard_before)
		vigil_pursue(conn);
	else
		vigil->doubts = false;
	WRITE_ONCE(vigil->checked_at, jiffies);
	vigil->waited = waits;
	vigil->heard_before = heard;
	return waits || jiffies - lane->used_at <= RDSX_DOZE_TIME ? RDSX_VIGIL_PERIOD :
								    MAX_JIFFY_OFFSET;
}

/* Whether the next check is to come at once. Needs no lock. */
bool rdsx_vigil_is_due(const struct rdsx_conn *conn)
{
	const struct rdsx_lane *lane = conn->channel.lane;

	return rdsx_nr_paths(lane->association) > 1 &&
	       (is_called_to_witness(conn) ||
		jiffies - READ_ONCE(conn->vigil.checked_at) > RDSX_VIGIL_PERIOD);
}
