// SPDX-License-Identifier: GPL-2.0-only
/*
 * What an association knows of both ends' rails, and of the paths between them.
 *
 * Each end says in its greetings which rails it has, which are up and which paths it has
 * given up, and greets again when that changes. A path that fails takes all its
 * connections along, at both ends, so that no lane has to find out for itself.
 */

#include <linux/hashtable.h>
#include <linux/siphash.h>

#include "lane/paths.h"

/* A path that has failed rests for so long. That doubles if it fails soon after. */
#define FIRST_HOLD	HZ
#define LONGEST_HOLD	(64UL * HZ)
#define SOON		(10UL * HZ)
/* After so many attempts, a pair of rails that has never worked gives way to another. */
#define PATIENCE	3

static_assert(RDSX_MAX_RAILS == RDSX_NEWS_SLOTS);

/* All paths, by the ticket that we give out. So those that differ only in TOS are neighbours. */
static DEFINE_HASHTABLE(by_ticket, 10);
static DEFINE_SPINLOCK(by_ticket_lock);	/* taken in softirq, and outside that of any paths */

const char * const rdsx_rail_is_down = "a rail is down";
const char * const rdsx_path_is_given_up = "the peer has given the path up";

/* What the peer has to show in a join. Only a connection between these addresses has told it. */
u64 rdsx_ticket_for(const struct rdsx_peer_key *key)
{
	struct rdsx_peer_key ends = { key->net, key->local, key->remote };
	static siphash_key_t secret;

	get_random_once(&secret, sizeof(secret));
	return siphash(&ends, sizeof(ends), &secret);
}

/* The arranger is to have all links look at their paths. */
void rdsx_paths_changed(struct rdsx_association *association)
{
	atomic_set_release(&rdsx_paths_of(association)->unseen, true);
	association->ops->arrange_lanes(rdsx_lane_numbered(association, 0));
}

unsigned int rdsx_lanes_on_path(struct rdsx_association *association, u8 path)
{
	struct rdsx_lane *lane = NULL;
	unsigned int count = 0;

	while ((lane = rdsx_next_lane(association, lane)))
		count += READ_ONCE(lane->path) == path;
	return count;
}

/* As rdsx_lanes_on_path(), for all paths in one walk. */
void rdsx_count_lanes_by_path(struct rdsx_association *association, u8 nr_lanes[RDSX_PATHS])
{
	struct rdsx_lane *lane = NULL;

	memset(nr_lanes, 0, RDSX_PATHS);
	while ((lane = rdsx_next_lane(association, lane))) {
		u8 path = READ_ONCE(lane->path);

		if (path < RDSX_PATHS)
			nr_lanes[path]++;
	}
}

/* Under the lock of @paths, which has been held since the lanes were counted. */
enum rdsx_path_state rdsx_path_state(const struct rdsx_paths *paths, u8 index, bool has_lanes)
{
	const struct rdsx_path *path = &paths->path[index];

	if (!path->down && has_lanes)
		return rdsx_path_rests(path) ? RDSX_PATH_RESTING : RDSX_PATH_UP;
	return path->down || !rdsx_path_has_links(paths, index) ? RDSX_PATH_DOWN : RDSX_PATH_IDLE;
}

bool rdsx_path_is_wanted(const struct rdsx_paths *paths, u8 path)
{
	return memchr(paths->wanted, path, paths->nr_wanted);
}

/* How well @index would pair rails that have no path yet; 0 if both have one. */
static unsigned int pairing_merit(const struct rdsx_paths *paths, u8 index, u8 ours_left,
				  u8 theirs_left)
{
	unsigned int our = RDSX_OUR_SLOT(index), their = RDSX_THEIR_SLOT(index);
	unsigned int fresh = !!(ours_left & BIT(our)) + !!(theirs_left & BIT(their));
	const struct rdsx_path *path = &paths->path[index];
	unsigned int rounds = path->proven ? 0 : min_t(u32, path->misses / PATIENCE, U16_MAX);

	if (!fresh || !rdsx_path_is_set(paths, index))
		return 0;
	/* Addresses that share more bits are likelier to share a network. */
	return (U16_MAX - rounds) << 16 | fresh << 8 |
	       ipv6_addr_diff(&paths->ours.addr[our].ip, &paths->theirs.addr[their].ip);
}

/* Chooses a path for each rail of either end, whether it is up or not. */
static void paths_pair_rails(struct rdsx_paths *paths)
{
	u8 ours_left = paths->ours.set & ~1, theirs_left = paths->theirs.set & ~1, count = 1;

	lockdep_assert_held(&paths->lock);
	while (paths->has_ticket && (ours_left || theirs_left)) {
		unsigned int most = 0, best = 0;

		for (u8 index = 1; index < RDSX_PATHS; index++) {
			unsigned int merit = pairing_merit(paths, index, ours_left, theirs_left);

			if (merit > most) {
				most = merit;
				best = index;
			}
		}
		WRITE_ONCE(paths->wanted[count++], best);
		ours_left &= ~BIT(RDSX_OUR_SLOT(best));
		theirs_left &= ~BIT(RDSX_THEIR_SLOT(best));
	}
	WRITE_ONCE(paths->nr_wanted, count);
}

static void paths_new_edition(struct rdsx_paths *paths)
{
	WRITE_ONCE(paths->edition, paths->edition + 1 ?: 1);
}

static void path_fail(struct rdsx_paths *paths, struct rdsx_path *path, const char *why)
{
	if (path->works) {
		bool flaps = path->hold && time_is_after_jiffies64(path->rests_until + SOON);

		path->hold = flaps ? min(2 * path->hold, LONGEST_HOLD) : FIRST_HOLD;
		path->failures++;
		rdsx_net_count(paths->stats, path_failures);
	}
	path->works = false;
	path->down = true;
	path->error = why;
	path->generation++;
}

/* @rails, which are those of one end of @paths, become @now. Returns whether they differ. */
static bool paths_update_end(struct rdsx_paths *paths, struct rdsx_rails *rails,
			     const struct rdsx_rails *now)
{
	u8 replaced = 0, deleted = rails->set & ~now->set, lost = rails->up & ~now->up & now->set;
	u8 back = now->up & ~rails->up;

	for (int slot = 0; slot < RDSX_MAX_RAILS; slot++) {
		/* A deleted rail keeps its address, for the connections that it still has. */
		if (!(now->set & BIT(slot)))
			continue;
		replaced |= !rdsx_addr_equal(&rails->addr[slot], &now->addr[slot]) << slot;
		rails->addr[slot] = now->addr[slot];
		rails->node[slot] = now->node[slot];
	}
	if (!replaced && rails->set == now->set && rails->up == now->up)
		return false;
	rails->set = now->set;
	rails->up = now->up;

	for (u8 index = 0; index < RDSX_PATHS; index++) {
		u8 bit = BIT(rails == &paths->ours ? RDSX_OUR_SLOT(index) : RDSX_THEIR_SLOT(index));
		struct rdsx_path *path = &paths->path[index];

		path->misses = 0;
		if (replaced & bit)
			*path = (struct rdsx_path) {
				.generation = path->generation + 1, .shown_at = get_jiffies_64(),
			};
		else if (deleted & bit)
			path->retired_at = jiffies;
		else if (lost & bit && rdsx_path_is_set(paths, index))
			path_fail(paths, path, rdsx_rail_is_down);
		else if (back & bit)
			path->down = false;
	}
	return true;
}

/* NULL if memory is short. */
static struct rdsx_paths *paths_open(struct rdsx_association *association, gfp_t gfp)
{
	struct rdsx_paths *paths = rdsx_paths_of(association);

	if (paths)
		return paths;
	paths = kzalloc(sizeof(*paths), gfp);
	if (!paths)
		return NULL;
	spin_lock_init(&paths->lock);
	paths->ours = rdsx_rails_of(association->key.net, &association->key.local);
	paths->theirs = rdsx_no_rails(&association->key.remote);
	paths->our_ticket = rdsx_ticket_for(&association->key);
	paths->stats = rdsx_stats_of(association->key.net);
	paths->edition = 1;
	paths->nr_wanted = 1;
	paths->path[0].works = rdsx_lanes_on_path(association, 0);
	paths->path[0].proven = true;
	for (int i = 0; i < RDSX_PATHS; i++)
		paths->path[i].shown_at = get_jiffies_64();
	paths->doubted_at = jiffies - LONGEST_HOLD;
	paths->balanced_at = jiffies;

	if (cmpxchg_release(&association->paths, NULL, paths)) {
		kfree(paths);
	} else {
		spin_lock_bh(&by_ticket_lock);
		hash_add(by_ticket, &paths->node, paths->our_ticket);
		spin_unlock_bh(&by_ticket_lock);
		rdsx_paths_changed(association);
	}
	return rdsx_paths_of(association);
}

/* An address that talks to itself needs no wire, and a link-local one has no other. */
static bool may_have_paths(const struct rdsx_peer_key *key)
{
	return !rdsx_addr_equal(&key->local, &key->remote) && !key->local.scope &&
	       !key->remote.scope && !rdsx_addr_is_loopback(&key->remote);
}

/* Takes note of this host's rails. Returns 0 or -ENOMEM. Sleeps. */
int rdsx_paths_survey(struct rdsx_association *association)
{
	const struct rdsx_peer_key *key = &association->key;
	struct rdsx_paths *paths = rdsx_paths_of(association);
	struct rdsx_rails rails;
	bool changed;

	/* Where no rail is set, the arrangers are spared the namespace's lock. */
	if (!paths && (!rdsx_net_has_rails(key->net) || !may_have_paths(key) ||
		       rdsx_rails_of(key->net, &key->local).set == 1))
		return 0;
	paths = paths_open(association, GFP_KERNEL);
	if (!paths)
		return -ENOMEM;

	spin_lock_bh(&paths->lock);
	rails = rdsx_rails_of(key->net, &key->local);
	changed = paths_update_end(paths, &paths->ours, &rails);
	if (changed) {
		paths_new_edition(paths);
		paths_pair_rails(paths);
	}
	spin_unlock_bh(&paths->lock);
	if (changed)
		rdsx_paths_changed(association);
	return 0;
}

/* What an association knows of the peer, and another TOS can use. See struct rdsx_paths. */
struct heritage {
	struct rdsx_rails theirs;
	bool has_ticket;
	bool first_is_down;
	u64 ticket;
	ktime_t told_at;
};

/* The latest news that any association with these addresses has had. */
static struct heritage latest_heritage(const struct rdsx_peer_key *key)
{
	u64 our_ticket = rdsx_ticket_for(key);
	struct heritage latest = {};
	struct rdsx_paths *sibling;

	spin_lock_bh(&by_ticket_lock);
	hash_for_each_possible(by_ticket, sibling, node, our_ticket) {
		spin_lock(&sibling->lock);
		if (sibling->our_ticket == our_ticket && sibling->told_at > latest.told_at)
			latest = (struct heritage) {
				.theirs = sibling->theirs,
				.has_ticket = sibling->has_ticket,
				.first_is_down = sibling->path[0].down,
				.ticket = sibling->ticket,
				.told_at = sibling->told_at,
			};
		spin_unlock(&sibling->lock);
	}
	spin_unlock_bh(&by_ticket_lock);
	return latest;
}

bool rdsx_some_lane_is_up(struct rdsx_association *association)
{
	struct rdsx_lane *lane = NULL;

	while ((lane = rdsx_next_lane(association, lane)))
		if (READ_ONCE(lane->channel))
			return true;
	return false;
}

/*
 * An association that is not connected hears nothing of new rails, or of the new ticket
 * after a restart. So before it connects, it takes over what another TOS has heard. Sleeps.
 */
void rdsx_paths_inherit(struct rdsx_association *association)
{
	struct rdsx_paths *paths;
	struct heritage latest;
	bool newer;

	if (rdsx_some_lane_is_up(association))
		return;
	latest = latest_heritage(&association->key);
	paths = latest.has_ticket ? paths_open(association, GFP_KERNEL) : NULL;
	if (!paths)
		return;

	spin_lock_bh(&paths->lock);
	newer = latest.told_at > paths->told_at;
	if (newer) {
		paths_update_end(paths, &paths->theirs, &latest.theirs);
		paths->has_ticket = true;
		paths->ticket = latest.ticket;
		paths->told_at = latest.told_at;
		paths->their_incarnation = 0;
		paths->path[0].down |= latest.first_is_down;
		paths_pair_rails(paths);
	}
	spin_unlock_bh(&paths->lock);
	if (newer)
		rdsx_paths_changed(association);
}

/* The peer has been replaced by one that knows no rails. */
void rdsx_paths_forget_peer(struct rdsx_association *association)
{
	struct rdsx_rails none = rdsx_no_rails(&association->key.remote);
	struct rdsx_paths *paths = rdsx_paths_of(association);

	if (!paths)
		return;
	spin_lock_bh(&paths->lock);
	paths_update_end(paths, &paths->theirs, &none);
	paths->has_ticket = false;
	paths->told_at = ktime_get();
	paths_pair_rails(paths);
	spin_unlock_bh(&paths->lock);
}

void rdsx_paths_free(struct rdsx_association *association)
{
	struct rdsx_paths *paths = association->paths;

	if (!paths)
		return;
	rdsx_rails_book_load(association->key.net, &association->key.local, &paths->load,
			     (u64[RDSX_MAX_RAILS]) {});
	spin_lock_bh(&by_ticket_lock);
	hash_del(&paths->node);
	spin_unlock_bh(&by_ticket_lock);
	kfree(paths);
}

/* Fills in our @news. */
void rdsx_paths_tell(struct rdsx_association *association, struct rdsx_rail_news *news)
{
	struct rdsx_paths *paths = rdsx_paths_of(association);

	*news = (struct rdsx_rail_news) { rdsx_ticket_for(&association->key), .set = 1, .up = 1 };
	if (!paths)
		return;
	spin_lock_bh(&paths->lock);
	news->edition = paths->edition;
	news->set = paths->ours.set;
	news->up = paths->ours.up;
	for (int slot = 1; slot < RDSX_MAX_RAILS; slot++)
		if (news->set & BIT(slot))
			memcpy(news->rails[slot - 1], &paths->ours.addr[slot].ip,
			       sizeof(*news->rails));
	for (u8 index = 0; index < RDSX_PATHS; index++)
		news->failed |= paths->path[index].to_tell << index;
	spin_unlock_bh(&paths->lock);
}

/* Those of the peer's rails that a connection can lead to. */
static struct rdsx_rails rails_in_news(const struct rdsx_peer_key *key,
				       const struct rdsx_rail_news *news)
{
	struct rdsx_rails rails = { .addr[0] = key->remote, .set = news->set };

	for (int slot = 1; slot < RDSX_MAX_RAILS; slot++) {
		struct rdsx_address *addr = &rails.addr[slot];

		memcpy(&addr->ip, news->rails[slot - 1], sizeof(addr->ip));
		if (rdsx_addr_is_v4(addr) != rdsx_addr_is_v4(&key->remote) ||
		    !rdsx_addr_is_unicast(addr) || rdsx_addr_is_loopback(addr) ||
		    rdsx_addr_needs_scope(addr))
			rails.set &= ~BIT(slot);
	}
	rails.up = news->up & rails.set;
	return rails;
}

/* The path by which the news has come works again, whatever that says. */
static void paths_take_failures(struct rdsx_paths *paths, u16 failed, u8 came_by)
{
	unsigned long fresh = failed & ~paths->their_failures;
	unsigned int bit;

	paths->their_failures = failed;
	for_each_set_bit(bit, &fresh, RDSX_PATHS) {
		u8 index = RDSX_THEIR_SLOT(bit) * RDSX_MAX_RAILS + RDSX_OUR_SLOT(bit);

		if (paths->path[index].works && index != came_by)
			path_fail(paths, &paths->path[index], rdsx_path_is_given_up);
	}
}

/* For the completion handler. News can overtake on another lane. Returns 0 or -ENOMEM. */
int rdsx_paths_take_news(struct rdsx_channel *channel, const struct rdsx_rail_news *news)
{
	const struct rdsx_lane *lane = channel->lane;
	struct rdsx_association *association = lane->association;
	struct rdsx_rails rails = rails_in_news(&association->key, news);
	struct rdsx_paths *paths = rdsx_paths_of(association);
	bool newer;

	if (!paths && (rails.set == 1 || !may_have_paths(&association->key)))
		return 0;
	paths = paths_open(association, GFP_ATOMIC | __GFP_NOWARN);
	if (!paths)
		return -ENOMEM;

	spin_lock_bh(&paths->lock);
	newer = paths->their_incarnation != lane->rx.incarnation || !paths->has_ticket ||
		(s32)(news->edition - paths->their_edition) > 0;
	if (newer) {
		paths->their_incarnation = lane->rx.incarnation;
		paths->their_edition = news->edition;
		paths->has_ticket = true;
		paths->ticket = news->ticket;
		paths->told_at = ktime_get();
		/* An end without rails keeps no ticket, so it needs ours again. */
		if (rails.set != paths->theirs.set)
			paths_new_edition(paths);
		paths_update_end(paths, &paths->theirs, &rails);
		paths_take_failures(paths, news->failed, channel->route.path);
		paths_pair_rails(paths);
	}
	spin_unlock_bh(&paths->lock);
	if (newer)
		rdsx_paths_changed(association);
	return 0;
}

/* A connection has come up on @route. That counts only if the path is still of its generation. */
void rdsx_path_came_up(struct rdsx_association *association, struct rdsx_route *route)
{
	struct rdsx_paths *paths = rdsx_paths_of(association);
	struct rdsx_path *path;

	if (!paths)
		return;
	spin_lock_bh(&paths->lock);
	path = &paths->path[route->path];
	if (route->generation == path->generation) {
		if (!path->works)
			path->rests_until = get_jiffies_64() + path->hold;
		if (path->to_tell)
			paths_new_edition(paths);
		path->works = true;
		path->proven = true;
		path->down = false;
		path->to_tell = false;
		path->misses = 0;
	}
	spin_unlock_bh(&paths->lock);
	rdsx_paths_changed(association);
}

/* A connection on @route, or an @attempt at one, has ended for a fault of the path. */
void rdsx_path_blame(struct rdsx_association *association, const struct rdsx_route *route,
		     const char *why, bool attempt)
{
	struct rdsx_paths *paths = rdsx_paths_of(association);
	struct rdsx_path *path;
	bool news = false;

	if (!paths)
		return;
	spin_lock_bh(&paths->lock);
	path = &paths->path[route->path];
	/* Where others get through, an attempt has failed for a reason of its own. */
	if (route->generation == path->generation &&
	    !(attempt && rdsx_lanes_on_path(association, route->path))) {
		news = !path->down;
		if (path->works) {
			path->to_tell = true;
			paths_new_edition(paths);
		}
		if (news)
			path_fail(paths, path, why);
		if (attempt && rdsx_path_has_links(paths, route->path) && !path->proven &&
		    !(++path->misses % PATIENCE)) {
			paths_pair_rails(paths);
			news = true;
		}
	}
	spin_unlock_bh(&paths->lock);
	if (news)
		rdsx_paths_changed(association);
}

/* Why a connection on @route has to end, or NULL. */
const char *rdsx_path_verdict(struct rdsx_association *association, const struct rdsx_route *route)
{
	struct rdsx_paths *paths = rdsx_paths_of(association);
	const struct rdsx_path *path;
	const char *why = NULL;

	if (!paths)
		return NULL;
	spin_lock_bh(&paths->lock);
	path = &paths->path[route->path];
	if (route->generation != path->generation && (paths->nr_wanted > 1 || route->path))
		why = path->error ?: rdsx_rail_is_down;
	spin_unlock_bh(&paths->lock);
	return why;
}
