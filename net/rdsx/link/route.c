// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which path a connection takes, and what its fate says of that path.
 *
 * Lane 0, and any lane with senders, takes whichever path works. An empty lane tries only
 * its own, and so finds out when that is back. No lane leaves a path of its own accord
 * while it has senders, since a break can drop an operation: they move instead.
 */

#include "lane/life.h"
#include "lane/paths.h"
#include "link/cause.h"
#include "link/route.h"

const char * const rdsx_lane_goes_home = "the lane returns to its own rails";

/* Lane 0 asks for the first path as if there were no rails: the peer may have restarted. */
static struct rdsx_route route_on(const struct rdsx_paths *paths, u8 path, bool further)
{
	lockdep_assert_held(&paths->lock);
	return (struct rdsx_route) {
		.local = paths->ours.addr[RDSX_OUR_SLOT(path)],
		.remote = paths->theirs.addr[RDSX_THEIR_SLOT(path)],
		.path = path,
		.joins = path || (further && paths->nr_wanted > 1),
		.ticket = paths->ticket,
		.generation = paths->path[path].generation,
	};
}

/* Higher is better, and 0 is out of the question. What the peer has said may be out of date. */
static unsigned int path_merit(struct rdsx_link *link, const struct rdsx_paths *paths, u8 index)
{
	struct rdsx_association *association = link->lane.association;
	const struct rdsx_path *path = &paths->path[index];

	if (link->paths_tried & BIT(index) || !rdsx_path_is_set(paths, index) ||
	    !(paths->ours.up & BIT(RDSX_OUR_SLOT(index))) || (index && !paths->has_ticket))
		return 0;
	return rdsx_path_has_links(paths, index) << 6 | rdsx_path_is_wanted(paths, index) << 5 |
	       !path->down << 4 | !rdsx_path_rests(path) << 3 |
	       (index == rdsx_home_path(association, link->lane.number)) << 2 |
	       !!rdsx_lanes_on_path(association, index) << 1 | 1;
}

/* Returns RDSX_NO_PATH if none is left. */
static u8 best_untried_path(struct rdsx_link *link, const struct rdsx_paths *paths)
{
	unsigned int most = 0;
	u8 best = RDSX_NO_PATH;

	for (u8 index = 0; index < RDSX_PATHS; index++) {
		unsigned int merit = path_merit(link, paths, index);

		if (merit > most) {
			most = merit;
			best = index;
		}
	}
	return best;
}

/* While some path is known to work, none that is in doubt gets a turn. */
static u8 next_path(struct rdsx_link *link, const struct rdsx_paths *paths)
{
	u8 best;

	for (u8 index = 0; index < RDSX_PATHS; index++)
		if (!paths->path[index].down && rdsx_lanes_on_path(link->lane.association, index))
			link->paths_tried &= ~BIT(index);
	best = best_untried_path(link, paths);
	if (best == RDSX_NO_PATH) {
		link->paths_tried = 0;
		best = best_untried_path(link, paths);
	}
	if (best == RDSX_NO_PATH)
		return 0;
	link->paths_tried |= BIT(best);
	return best;
}

/* For the next attempt of @link. */
struct rdsx_route rdsx_route_choose(struct rdsx_link *link)
{
	struct rdsx_lane *lane = &link->lane;
	bool floats = !lane->number || READ_ONCE(lane->nr_sockets) || READ_ONCE(lane->nr_messages);
	struct rdsx_paths *paths;
	struct rdsx_route route;

	rdsx_paths_inherit(lane->association);
	paths = rdsx_paths_of(lane->association);
	if (!paths)
		return rdsx_first_route(&lane->association->key);
	spin_lock_bh(&paths->lock);
	route = route_on(paths, floats ? next_path(link, paths) :
					 rdsx_home_path(lane->association, lane->number),
			 lane->number);
	spin_unlock_bh(&paths->lock);
	return route;
}

/* Whether the path that the further lane of @link keeps to is worth trying. */
bool rdsx_home_has_links(struct rdsx_link *link)
{
	struct rdsx_association *association = link->lane.association;
	struct rdsx_paths *paths = rdsx_paths_of(association);
	bool has_links;

	spin_lock_bh(&paths->lock);
	has_links = rdsx_path_has_links(paths, rdsx_home_path(association, link->lane.number));
	spin_unlock_bh(&paths->lock);
	return has_links;
}

/*
 * Completes the @route of a request, which has its addresses and says whether it joins.
 * Returns false for a join between addresses that are not rails of @association.
 */
bool rdsx_route_admit(struct rdsx_association *association, struct rdsx_route *route)
{
	bool joins = route->joins, known;
	struct rdsx_paths *paths;
	int ours, theirs;

	if (joins)
		rdsx_paths_inherit(association);
	paths = rdsx_paths_of(association);
	if (!paths)
		return !joins;
	spin_lock_bh(&paths->lock);
	ours = rdsx_rail_slot(&paths->ours, &route->local);
	theirs = rdsx_rail_slot(&paths->theirs, &route->remote);
	known = ours >= 0 && theirs >= 0 && (!joins || paths->has_ticket);
	if (known)
		*route = route_on(paths, ours * RDSX_MAX_RAILS + theirs, false);
	route->joins = joins;
	spin_unlock_bh(&paths->lock);
	return known;
}

void rdsx_route_came_up(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	struct rdsx_link *link = rdsx_link_of(channel->lane);

	if (link->lost_path != RDSX_NO_PATH && link->lost_path != channel->route.path)
		rdsx_net_count(link->lane.stats, lanes_failed_over);
	link->lost_path = RDSX_NO_PATH;
	link->paths_tried = 0;
	if (!link->lane.number && !rdsx_channel_has_rails(channel))
		rdsx_paths_forget_peer(link->lane.association);
	rdsx_path_came_up(link->lane.association, &channel->route);
}

/* Ends @conn if its path has failed. Otherwise sees to it that the peer has our news. */
void rdsx_route_check(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	struct rdsx_association *association = channel->lane->association;
	const struct rdsx_paths *paths = rdsx_paths_of(association);
	const char *why = rdsx_path_verdict(association, &channel->route);

	if (why) {
		rdsx_channel_fail(channel, why);
	} else if (paths && conn->state == RDSX_CONN_UP && rdsx_channel_has_rails(channel) &&
		   READ_ONCE(channel->tx.edition) != READ_ONCE(paths->edition)) {
		rdsx_channel_raise(channel, RDSX_CHANNEL_OWES_GREETING);
		rdsx_lane_kick(channel->lane);
	}
}

static bool is_fault_of_path(const struct rdsx_conn *conn)
{
	const char *why = conn->channel.error;
	enum rdsx_cause cause = rdsx_cause_of(why);

	if (why == rdsx_path_is_silent || why == rdsx_peer_is_silent ||
	    why == rdsx_device_is_removed)
		return true;
	return conn->state != RDSX_CONN_UP && !conn->accepted &&
	       (cause == RDSX_CAUSE_UNRESOLVED || cause == RDSX_CAUSE_NO_ANSWER ||
		conn->state == RDSX_CONN_RESOLVING_ADDR);
}

/* @conn has its error, and its lane posts no more. */
void rdsx_route_ended(struct rdsx_conn *conn)
{
	const struct rdsx_channel *channel = &conn->channel;
	struct rdsx_link *link = rdsx_link_of(channel->lane);
	struct rdsx_association *association = link->lane.association;
	struct rdsx_paths *paths = rdsx_paths_of(association);
	bool was_up = conn->state == RDSX_CONN_UP;

	if (!paths)
		return;
	if (is_fault_of_path(conn))
		rdsx_path_blame(association, &channel->route, channel->error, !was_up);
	if (!was_up)
		return;
	if (channel->error != rdsx_lane_is_idle && channel->error != rdsx_lane_goes_home)
		link->lost_path = channel->route.path;
	association->ops->arrange_lanes(&link->lane);
}
