// SPDX-License-Identifier: GPL-2.0-only
/*
 * The arranger's part in rails, and what the operator is shown of them.
 *
 * While its sockets use an association, a host keeps a standby lane on each wanted path.
 * That shows whether the path works, answers for it when another is in doubt, and is
 * where sockets are sent to balance the load.
 */

#include "lane/balance.h"
#include "lane/paths.h"
#include "link/keeper.h"
#include "link/route.h"
#include "peer/rails.h"

/* On a deleted rail, lane 0 waits so long for the peer's sockets to leave. */
#define LEAST_NOTICE	(2 * HZ)

ATOMIC_NOTIFIER_HEAD(rdsx_path_chain);

/**
 * struct view - an association's paths at one moment
 * @in_view: a bit for each that is worth showing
 * @counts: of those
 * @nr_lanes: by path
 * @state: by path, its enum rdsx_path_state
 */
struct view {
	unsigned long in_view;
	struct rdsx_path_counts counts;
	u8 nr_lanes[RDSX_PATHS];
	u8 state[RDSX_PATHS];
};

/* Of an end's rails, by a bit for each. One that has a single port has none to lose. */
static u32 rails_left(u8 in_view, u8 working)
{
	return hweight8(in_view) > 1 ? hweight8(working) : RDSX_MAX_RAILS;
}

static void count_paths(struct view *view)
{
	u8 ours = 0, theirs = 0, ours_working = 0, theirs_working = 0;
	unsigned int index;

	for_each_set_bit(index, &view->in_view, RDSX_PATHS) {
		enum rdsx_path_state state = view->state[index];

		ours |= BIT(RDSX_OUR_SLOT(index));
		theirs |= BIT(RDSX_THEIR_SLOT(index));
		view->counts.down += state == RDSX_PATH_DOWN;
		if (state != RDSX_PATH_UP && state != RDSX_PATH_RESTING)
			continue;
		view->counts.up++;
		ours_working |= BIT(RDSX_OUR_SLOT(index));
		theirs_working |= BIT(RDSX_THEIR_SLOT(index));
	}
	view->counts.rails_left = min3(rails_left(ours, ours_working),
				       rails_left(theirs, theirs_working), view->counts.up);
}

/* Whether either end keeps standby lanes. Only those notice that a path has been mended. */
static bool paths_are_tried(struct rdsx_peer *peer)
{
	if (atomic_read(&peer->users))
		return true;
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		if (rdsx_link_is_inbound(link) && READ_ONCE(link->lane.channel))
			return true;
	return false;
}

/* Under the lock of the paths. Each run of the arranger does this. */
static void take_view(struct rdsx_peer *peer, struct view *view)
{
	const struct rdsx_paths *paths = rdsx_paths_of(&peer->association);
	bool tried = paths_are_tried(peer);

	*view = (struct view) {};
	rdsx_count_lanes_by_path(&peer->association, view->nr_lanes);
	for (u8 index = 0; index < RDSX_PATHS; index++) {
		view->state[index] = rdsx_path_state(paths, index, view->nr_lanes[index]);
		if (!tried && view->state[index] == RDSX_PATH_DOWN &&
		    rdsx_path_has_links(paths, index))
			view->state[index] = RDSX_PATH_IDLE;
		if (rdsx_path_is_wanted(paths, index) || view->nr_lanes[index])
			view->in_view |= BIT(index);
	}
	if (view->in_view == 1)
		view->in_view = 0;
	count_paths(view);
}

static struct view peer_view(struct rdsx_peer *peer)
{
	struct rdsx_paths *paths = rdsx_paths_of(&peer->association);
	struct view view = {};

	if (paths) {
		spin_lock_bh(&paths->lock);
		take_view(peer, &view);
		spin_unlock_bh(&paths->lock);
	}
	return view;
}

/* Returns false if it has no path but the first. */
bool rdsx_peer_count_paths(struct rdsx_peer *peer, struct rdsx_path_counts *counts)
{
	struct view view = peer_view(peer);

	*counts = view.counts;
	return view.in_view;
}

/* 0 unless @link has a connection on @path that has measured one. */
static u32 round_trip_on(struct rdsx_link *link, u8 path)
{
	u32 rtt_us = 0;

	spin_lock_bh(&link->lock);
	if (link->conn && READ_ONCE(link->lane.path) == path)
		rtt_us = ewma_rtt_us_read(&link->conn->channel.queue.sq.rtt);
	spin_unlock_bh(&link->lock);
	return rtt_us;
}

/* Returns false if path @index is not worth showing. */
static bool describe_path(struct rdsx_peer *peer, u8 index, struct rdsx_path_status *status)
{
	struct rdsx_association *association = &peer->association;
	struct rdsx_paths *paths = rdsx_paths_of(association);
	const struct rdsx_path *path = &paths->path[index];
	struct view view;

	spin_lock_bh(&paths->lock);
	take_view(peer, &view);
	*status = (struct rdsx_path_status) {
		.key = &association->key,
		.rail = paths->ours.addr[RDSX_OUR_SLOT(index)],
		.remote_rail = paths->theirs.addr[RDSX_THEIR_SLOT(index)],
		.state = view.state[index],
		.changed_at = path->shown_at,
		.nr_lanes = view.nr_lanes[index],
		.failures = path->failures,
		.error = path->error,
		.counts = view.counts,
	};
	if (status->state == RDSX_PATH_DOWN && !rdsx_path_has_links(paths, index))
		status->error = rdsx_rail_is_down;
	rdsx_path_statement(association, index, &status->statement);
	spin_unlock_bh(&paths->lock);
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		status->rtt_us = max(status->rtt_us, round_trip_on(link, index));
	return view.in_view & BIT(index);
}

void rdsx_peer_visit_paths(struct rdsx_peer *peer,
			   void (*visit)(const struct rdsx_path_status *status, void *data),
			   void *data)
{
	unsigned long in_view = peer_view(peer).in_view;
	struct rdsx_path_status status;
	unsigned int index;

	for_each_set_bit(index, &in_view, RDSX_PATHS)
		if (describe_path(peer, index, &status))
			visit(&status, data);
}

/* Returns whether some path rests, and so will change by itself. */
static bool announce_changes(struct rdsx_peer *peer)
{
	struct rdsx_paths *paths = rdsx_paths_of(&peer->association);
	struct rdsx_path_status status;
	unsigned long news = 0;
	bool resting = false;
	unsigned int index;
	struct view view;

	spin_lock_bh(&paths->lock);
	take_view(peer, &view);
	for_each_set_bit(index, &view.in_view, RDSX_PATHS) {
		struct rdsx_path *path = &paths->path[index];

		resting |= view.state[index] == RDSX_PATH_RESTING;
		if (view.state[index] != path->shown) {
			path->shown = view.state[index];
			path->shown_at = get_jiffies_64();
			news |= BIT(index);
		}
	}
	spin_unlock_bh(&paths->lock);

	for_each_set_bit(index, &news, RDSX_PATHS) {
		if (describe_path(peer, index, &status)) {
			status.state = view.state[index];
			atomic_notifier_call_chain(&rdsx_path_chain, 0, &status);
		}
	}
	return resting;
}

/* Whether a rail of @path has been deleted. If so, sets *@age to the jiffies since then. */
static bool path_is_retired(struct rdsx_paths *paths, u8 path, unsigned long *age)
{
	bool retired;

	if (path == RDSX_NO_PATH)
		return false;
	spin_lock_bh(&paths->lock);
	retired = !rdsx_path_is_set(paths, path);
	*age = jiffies - paths->path[path].retired_at;
	spin_unlock_bh(&paths->lock);
	return retired;
}

/* They are numbered from 1 on. With one path left, there is one while another lane leaves. */
unsigned int rdsx_peer_nr_standby_lanes(struct rdsx_peer *peer)
{
	struct rdsx_association *association = &peer->association;
	unsigned int count = rdsx_nr_paths(association);
	struct rdsx_lane *lane = NULL;

	if (!rdsx_paths_of(association) || !atomic_read(&peer->users))
		return 0;
	if (count > 1)
		return count;
	while ((lane = rdsx_next_lane(association, lane)))
		if (READ_ONCE(lane->path) && READ_ONCE(lane->path) != RDSX_NO_PATH)
			return 1;
	return 0;
}

/* Has a lane that is on the wrong path emptied, and then reconnect. Returns whether it is one. */
static bool send_lane_home(struct rdsx_peer *peer, struct rdsx_link *link)
{
	struct rdsx_association *association = &peer->association;
	struct rdsx_lane *lane = &link->lane;
	u8 path = READ_ONCE(lane->path);
	unsigned long age, teardowns;
	bool retired = path_is_retired(rdsx_paths_of(association), path, &age), empty = false;

	if (!retired && (path == RDSX_NO_PATH || !lane->number || rdsx_link_is_inbound(link) ||
			 path == rdsx_home_path(association, lane->number)))
		return false;
	if (!rdsx_link_is_inbound(link))
		empty = rdsx_balance_clear_lane(lane) && (lane->number || age >= LEAST_NOTICE);
	if (empty || (retired && age >= RDSX_RAIL_NOTICE))
		rdsx_link_break(link, rdsx_lane_goes_home, &teardowns);
	return true;
}

/* For the arranger. Returns whether it is to come again after RDSX_BALANCE_PERIOD. */
bool rdsx_peer_tend_paths(struct rdsx_peer *peer)
{
	struct rdsx_association *association = &peer->association;
	bool again = rdsx_paths_survey(association), unseen;
	struct rdsx_paths *paths = rdsx_paths_of(association);

	if (!paths)
		return again;
	unseen = atomic_xchg(&paths->unseen, false);
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link)) {
		if (unseen || READ_ONCE(link->moving))
			rdsx_link_kick(link);
		again |= READ_ONCE(link->moving);
		again |= send_lane_home(peer, link);
	}
	again |= rdsx_balance_paths(association);
	return announce_changes(peer) || again;
}
