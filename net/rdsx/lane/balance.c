// SPDX-License-Identifier: GPL-2.0-only
/*
 * Spreads sockets over paths. In rounds, each socket that has sent goes to the path where
 * it would meet the least load, and to a lane there by the way of lane/spread.c.
 *
 * The load of a rail is that of all associations on it, since a host with a thousand
 * peers may have one socket for each.
 */

#include "lane/balance.h"
#include "lane/paths.h"
#include "lane/spread.h"
#include "lane/tx.h"

/* In bytes a second. Below this, sockets gather on the cheapest path. */
#define LEAST_LOAD	SZ_256K

/* What a load counts for. On a further rail, cookies need lookups and atomics are calls. */
#define FIRST_RAIL_COST		16
#define FURTHER_RAIL_COST	18
#define FAR_NODE_COST		32
#define RESTING_COST		1024
/* Each round forgets one part in so many of a weight, which evens out bursts. */
#define MEMORY			4
/* A move has to save one part in so many. */
#define LEAST_GAIN		16

/**
 * struct round - one round of an association
 * @association: that
 * @paths: its
 * @elapsed: jiffies since the last round
 * @node: by slot, the NUMA node of our rail
 * @state: by path, its enum rdsx_path_state
 * @load: by path, that of this association
 */
struct round {
	struct rdsx_association *association;
	struct rdsx_paths *paths;
	unsigned long elapsed;
	int node[RDSX_MAX_RAILS];
	u8 state[RDSX_PATHS];
	u64 load[RDSX_PATHS];
};

/* A lane of ours that is up on @path, and is to stay there; or NULL. */
static struct rdsx_lane *lane_on_path(struct rdsx_association *association, u8 path)
{
	for (unsigned int number = 1; number <= rdsx_nr_paths(association); number++) {
		struct rdsx_lane *lane = rdsx_lane_numbered(association, number);

		if (lane && READ_ONCE(lane->path) == path &&
		    rdsx_home_path(association, number) == path)
			return lane;
	}
	return NULL;
}

static u64 round_rate(const struct round *round, u64 weight)
{
	return div64_ul(weight * HZ, round->elapsed * MEMORY);
}

/* What @sender would meet on @path with @extra more load, if the other choice is @rival. */
static u64 round_cost(const struct round *round, const struct rdsx_sender *sender, u8 path,
		      u8 rival, u64 extra)
{
	unsigned int slot = RDSX_OUR_SLOT(path);
	u64 load = slot == RDSX_OUR_SLOT(rival) ? round->load[path] :
						  round->paths->load.total[slot];
	unsigned int factor = path ? FURTHER_RAIL_COST : FIRST_RAIL_COST;

	if (round->node[slot] != NUMA_NO_NODE && round->node[slot] != sender->numa_node)
		factor += FAR_NODE_COST - FIRST_RAIL_COST;
	if (round->state[path] != RDSX_PATH_UP)
		factor = RESTING_COST;
	return max_t(u64, load + extra, LEAST_LOAD) * factor;
}

static void round_book_load(struct round *round)
{
	const struct rdsx_peer_key *key = &round->association->key;
	u64 rates[RDSX_MAX_RAILS] = {};

	for (u8 path = 0; path < RDSX_PATHS; path++)
		rates[RDSX_OUR_SLOT(path)] += round->load[path];
	rdsx_rails_book_load(key->net, &key->local, &round->paths->load, rates);
}

/* Its lane is owned, and up on path @from. */
static void round_place_sender(struct round *round, struct rdsx_sender *sender, u8 from)
{
	u64 rate = min(round_rate(round, sender->weight), round->load[from]), most = 0;
	struct rdsx_lane *best = NULL, *lane;
	u8 to = from;

	for (u8 path = 0; path < RDSX_PATHS; path++) {
		u64 here, there;

		if (path == from || round->state[path] != RDSX_PATH_UP)
			continue;
		here = round_cost(round, sender, from, path, 0);
		here -= here / LEAST_GAIN;
		there = round_cost(round, sender, path, from, rate);
		lane = there + most < here ? lane_on_path(round->association, path) : NULL;
		if (lane) {
			most = here - there;
			best = lane;
			to = path;
		}
	}
	if (!best)
		return;
	rdsx_spread_send_away(sender, best);
	round->load[from] -= rate;
	round->load[to] += rate;
	round_book_load(round);
}

static void round_visit_lane(struct round *round, struct rdsx_lane *lane)
{
	struct rdsx_sender *sender;
	u64 weight = 0;

	rdsx_lane_own(lane);
	list_for_each_entry(sender, &lane->senders, node) {
		if (sender->weight && lane->channel && rdsx_spread_is_free_to_go(sender))
			round_place_sender(round, sender, lane->path);
		sender->weight -= DIV_ROUND_UP_ULL(sender->weight, MEMORY);
		weight += sender->weight;
	}
	WRITE_ONCE(lane->weight, weight);
	rdsx_lane_disown(lane, list_empty(&lane->leaving) ? RDSX_PUSH_NOTHING : RDSX_PUSH_ALL);
}

/* Makes a round, if it is time. Returns whether another is to follow soon. */
bool rdsx_balance_paths(struct rdsx_association *association)
{
	struct rdsx_paths *paths = rdsx_paths_of(association);
	struct round round = { association, paths, jiffies - paths->balanced_at };
	struct rdsx_lane *lane = NULL;
	u8 nr_lanes[RDSX_PATHS];
	bool busy = false;

	if (round.elapsed < RDSX_BALANCE_PERIOD)
		return true;
	paths->balanced_at = jiffies;
	spin_lock_bh(&paths->lock);
	memcpy(round.node, paths->ours.node, sizeof(round.node));
	rdsx_count_lanes_by_path(association, nr_lanes);
	for (u8 path = 0; path < RDSX_PATHS; path++)
		round.state[path] = rdsx_path_is_set(paths, path) ?
				    rdsx_path_state(paths, path, nr_lanes[path]) : RDSX_PATH_DOWN;
	spin_unlock_bh(&paths->lock);

	while ((lane = rdsx_next_lane(association, lane))) {
		u8 path = READ_ONCE(lane->path);

		if (path != RDSX_NO_PATH)
			round.load[path] += round_rate(&round, READ_ONCE(lane->weight));
		busy |= jiffies - READ_ONCE(lane->used_at) <= RDSX_DOZE_TIME;
	}
	round_book_load(&round);
	while ((lane = rdsx_next_lane(association, lane)))
		if (READ_ONCE(lane->weight))
			round_visit_lane(&round, lane);
	return busy;
}

/* Where the senders of a lane on @path can go: the same path is best. */
static struct rdsx_lane *refuge_from(struct rdsx_association *association, u8 path)
{
	struct rdsx_lane *refuge = lane_on_path(association, path);

	for (u8 other = 0; !refuge && other < RDSX_PATHS; other++)
		refuge = lane_on_path(association, other);
	return refuge;
}

/* Sends the senders of @lane to others, since it is to reconnect. Returns whether it has none. */
bool rdsx_balance_clear_lane(struct rdsx_lane *lane)
{
	struct rdsx_lane *refuge = refuge_from(lane->association, READ_ONCE(lane->path));
	struct rdsx_sender *sender;
	bool empty;

	rdsx_lane_own(lane);
	empty = list_empty(&lane->senders);
	list_for_each_entry(sender, &lane->senders, node)
		if (refuge && refuge != lane && lane->channel && !sender->destination)
			rdsx_spread_send_away(sender, refuge);
	rdsx_lane_disown(lane, RDSX_PUSH_ALL);
	return empty;
}
