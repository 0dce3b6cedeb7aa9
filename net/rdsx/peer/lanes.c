// SPDX-License-Identifier: GPL-2.0-only
/*
 * An association and its lanes: which exist, and which are to be connected.
 *
 * Lane 0 carries both ends' traffic, and its connection is the peer's presence. A
 * further lane carries only the traffic of the end that has opened it. So that end
 * alone can tell that it is idle, and two requests for it never cross.
 */

#include <linux/random.h>

#include "base/stats.h"
#include "lane/balance.h"
#include "lane/life.h"
#include "lane/paths.h"
#include "link/keeper.h"
#include "link/route.h"
#include "peer/lanes.h"
#include "peer/loopback.h"
#include "peer/presence.h"
#include "peer/rails.h"

/* While further lanes are in use, to see whether they still are. */
#define ARRANGER_PERIOD	(2 * HZ)

void rdsx_peer_arrange_soon(struct rdsx_peer *peer)
{
	mod_delayed_work(rdsx_control_wq, &peer->arranger, 0);
}

static void peer_attend_link(struct rdsx_lane *lane)
{
	rdsx_link_kick(rdsx_link_of(lane));
	/* A further lane connects only beside lane 0, which may have stopped trying. */
	if (lane->number && !READ_ONCE(rdsx_peer_of(lane)->lanes_may_connect))
		rdsx_link_kick(&rdsx_peer_of(lane)->first);
}

static void peer_arrange_lanes(struct rdsx_lane *lane)
{
	rdsx_peer_arrange_soon(rdsx_peer_of(lane));
}

static void peer_restarted(struct rdsx_lane *lane)
{
	if (!lane->number)
		rdsx_presence_report(rdsx_peer_of(lane), RDSX_PEER_RESTARTED);
}

static const struct rdsx_lane_ops lane_ops = {
	.attend_link = peer_attend_link,
	.arrange_lanes = peer_arrange_lanes,
	.restarted = peer_restarted,
};

static bool lane_has_sockets_messages(const struct rdsx_lane *lane)
{
	return READ_ONCE(lane->nr_messages) > READ_ONCE(lane->pongs.nr_messages);
}

/* Only a connection can end a sender's wait for a congested port. */
static bool lane_is_needed(const struct rdsx_lane *lane)
{
	return lane_has_sockets_messages(lane) ||
	       ((!lane->number || READ_ONCE(lane->nr_sockets)) &&
		memchr_inv(lane->remote_map, 0, sizeof(*lane->remote_map)));
}

/* Whether it is to go on trying to connect, however long the peer is away. */
bool rdsx_peer_is_needed(struct rdsx_peer *peer)
{
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		if (lane_is_needed(&link->lane))
			return true;
	return atomic_read(&peer->keepers);
}

static bool peer_wants_further_link(struct rdsx_peer *peer, struct rdsx_link *link)
{
	/* No peer can take a join for its only lane, so a backlog need not wait for lane 0. */
	if (!READ_ONCE(peer->lanes_may_connect))
		return rdsx_nr_paths(&peer->association) > 1 && READ_ONCE(peer->first.moving) &&
		       !READ_ONCE(peer->first.resting) && lane_has_sockets_messages(&link->lane);
	return READ_ONCE(link->asked) || lane_is_needed(&link->lane) ||
	       (rdsx_link_seems_reachable(link) && READ_ONCE(link->lane.nr_sockets)) ||
	       (link->lane.number <= rdsx_peer_nr_standby_lanes(peer) && rdsx_home_has_links(link));
}

static bool peer_wants_link(struct rdsx_link *link)
{
	struct rdsx_peer *peer = rdsx_peer_of(&link->lane);
	bool reachable = rdsx_link_seems_reachable(link);

	/* Its request would come back to it. On iWARP it would then hold up the other end's. */
	if (peer->association.key.mirror)
		return false;
	if (link != &peer->first)
		return !rdsx_link_is_inbound(link) && peer_wants_further_link(peer, link);
	if (!atomic_read(&peer->users))
		return !READ_ONCE(link->resting) && READ_ONCE(peer->seated) &&
		       (atomic_read(&peer->association.nr_lingering) ||
			(reachable && link->offence.untold));
	return reachable || READ_ONCE(link->asked) || rdsx_peer_is_needed(peer);
}

static bool peer_uses_link(struct rdsx_link *link)
{
	struct rdsx_peer *peer = rdsx_peer_of(&link->lane);

	return link != &peer->first || atomic_read(&peer->users) ||
	       atomic_read(&peer->association.nr_lingering);
}

static void peer_learn_kind(struct rdsx_peer *peer, const struct rdsx_handshake *remote)
{
	WRITE_ONCE(peer->kind, remote->extended ? RDSX_KIND_RDSX :
			       rdsx_handshake_is_oracles(remote) ? RDSX_KIND_ORACLE :
								   RDSX_KIND_MAINLINE);
	WRITE_ONCE(peer->longest_datagram, rdsx_handshake_longest_datagram(remote));
	/* After the length: see rdsx_peer_refuses_length(). */
	smp_store_release(&peer->features, remote->features | RDSX_FEATURES_ARE_ALL);
	WRITE_ONCE(peer->takes_lanes, remote->features & RDSX_FEATURE_FLOWS);
	WRITE_ONCE(peer->lanes_may_connect, peer->takes_lanes);
}

static void peer_link_changed(struct rdsx_link *link, u32 event)
{
	struct rdsx_peer *peer = rdsx_peer_of(&link->lane);

	if (link != &peer->first) {
		rdsx_net_count_n(link->lane.stats, lanes_opened,
				 event == RDSX_PEER_UP && !rdsx_link_is_inbound(link));
		return;
	}
	if (event == RDSX_PEER_UP || event == RDSX_LINK_MOVED) {
		peer_learn_kind(peer, &link->conn->channel.remote);
	} else {
		WRITE_ONCE(peer->lanes_may_connect, false);
		/* It may be on its way to a newer module. */
		WRITE_ONCE(peer->features, peer->features & ~RDSX_FEATURES_ARE_ALL);
	}
	if (event == RDSX_LINK_MOVING || event == RDSX_LINK_MOVED)
		rdsx_paths_changed(&peer->association);
	else
		rdsx_presence_report(peer, event);
	if (event == RDSX_PEER_UP &&
	    (rdsx_next_link(peer, link) || rdsx_paths_of(&peer->association)))
		rdsx_peer_arrange_soon(peer);
}

static const struct rdsx_link_ops link_ops = {
	.is_wanted = peer_wants_link,
	.is_in_use = peer_uses_link,
	.report = peer_link_changed,
};

static int peer_add_lane(struct rdsx_peer *peer, struct rdsx_link *link, unsigned int number)
{
	struct rdsx_association *association = &peer->association;
	struct rdsx_congestion_map *map = association->local_map->map;

	if (!peer->loopback)
		map = kvzalloc(sizeof(*map), GFP_KERNEL_ACCOUNT);
	if (!map)
		return -ENOMEM;
	rdsx_lane_init(&link->lane, association, number, map);
	rdsx_link_init(link, &link_ops);
	if (peer->loopback)
		rdsx_loopback_init(peer);
	/* Two listeners can take requests for one lane at once. */
	if (cmpxchg_release(&association->lanes[number], NULL, &link->lane)) {
		kvfree(map);
		return -EEXIST;
	}
	rdsx_local_map_watch(association->local_map, &link->lane.watcher);
	if (peer->loopback)
		rdsx_loopback_start(peer);
	return 0;
}

/* Finds or makes a further lane. NULL if a limit or the memory does not allow that. */
static struct rdsx_link *peer_further_link(struct rdsx_peer *peer, unsigned int number)
{
	struct rdsx_lane *lane = rdsx_lane_numbered(&peer->association, number);
	atomic_t *count = &peer->census->further_lanes;
	unsigned int nr_paths = rdsx_nr_paths(&peer->association);
	/* Every association that has a seat can fail over. */
	bool counted = nr_paths == 1 || number % RDSX_MAX_LANES > nr_paths;
	struct rdsx_link *link = NULL;

	if (lane)
		return rdsx_link_of(lane);
	if (number % RDSX_MAX_LANES >= rdsx_tunable(max_lanes))
		return NULL;
	if (atomic_add_return(counted, count) <= rdsx_tunable(max_peers) || !counted)
		link = kzalloc(sizeof(*link), GFP_KERNEL);
	if (link && !peer_add_lane(peer, link, number)) {
		atomic_add(counted, &peer->nr_counted_lanes);
		return link;
	}
	kfree(link);
	atomic_sub(counted, count);
	return NULL;
}

/* The link for a request that names @lane, or NULL if that is to be rejected. */
struct rdsx_link *rdsx_peer_link_for_request(struct rdsx_peer *peer, unsigned int lane, bool joins)
{
	if (!lane)
		return &peer->first;
	if (lane >= RDSX_MAX_LANES || !(joins || READ_ONCE(peer->lanes_may_connect)))
		return NULL;
	return peer_further_link(peer, RDSX_MAX_LANES + lane);
}

/* Whether the peer has been replaced by one that does not take @link. */
static bool peer_has_dropped(struct rdsx_peer *peer, struct rdsx_link *link)
{
	return !READ_ONCE(peer->takes_lanes) ||
	       (READ_ONCE(link->failures) && READ_ONCE(peer->lanes_may_connect) &&
		READ_ONCE(link->lane.rx.incarnation) != READ_ONCE(peer->first.lane.rx.incarnation));
}

/* A standby lane is never idle. Its completions get a CPU of their own, if there is one. */
static void peer_keep_standby_lane(struct rdsx_peer *peer, unsigned int number)
{
	struct rdsx_association *association = &peer->association;
	struct rdsx_link *link;

	if (!rdsx_lane_numbered(association, number))
		WRITE_ONCE(association->lane_cpus[number],
			   (association->id + number - 1) % num_online_cpus());
	link = peer_further_link(peer, number);
	if (!link)
		return;
	if (peer_has_dropped(peer, link))
		rdsx_lane_vacate(&link->lane, true);
	if (rdsx_link_is_idle(link))
		rdsx_link_kick(link);
}

/* Returns whether our lane @number, which is not 0, needs another look later. */
static bool peer_arrange_lane(struct rdsx_peer *peer, unsigned int number, bool standby)
{
	struct rdsx_association *association = &peer->association;
	struct rdsx_lane *lane = rdsx_lane_numbered(association, number);
	struct rdsx_link *link;

	if (lane)
		rdsx_lane_hand_over_leavers(lane);
	if (test_and_clear_bit(number, &association->lanes_wanted)) {
		link = peer_further_link(peer, number);
		if (link && rdsx_link_is_idle(link))
			rdsx_link_ask(link);
		return link;
	}
	if (standby) {
		peer_keep_standby_lane(peer, number);
		return true;
	}
	if (!lane || rdsx_lane_vacate(lane, peer_has_dropped(peer, rdsx_link_of(lane))))
		return lane && !rdsx_link_is_idle(rdsx_link_of(lane));
	if (!READ_ONCE(lane->channel))
		rdsx_link_kick(rdsx_link_of(lane));
	return true;
}

static void rdsx_peer_arranger_work(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), arranger.work);
	unsigned int standby;
	bool again, soon;

	if (READ_ONCE(peer->first.dying))
		return;
	soon = rdsx_peer_tend_paths(peer);
	again = soon;
	standby = rdsx_peer_nr_standby_lanes(peer);
	rdsx_lane_hand_over_leavers(&peer->first.lane);
	for (unsigned int number = 1; number < RDSX_MAX_LANES; number++)
		again |= peer_arrange_lane(peer, number, number <= standby);
	if (again)
		queue_delayed_work(rdsx_control_wq, &peer->arranger,
				   soon ? RDSX_BALANCE_PERIOD :
				   READ_ONCE(peer->takes_lanes) ? ARRANGER_PERIOD : HZ / 50);
}

/* A socket needs a connection, and there may be none. Does not sleep. */
void rdsx_peer_ask(struct rdsx_peer *peer)
{
	if (!peer->loopback)
		rdsx_link_ask(&peer->first);
	if (rdsx_paths_of(&peer->association))
		rdsx_peer_arrange_soon(peer);
}

/* Breaks the connections of all lanes, and waits until they are gone. */
void rdsx_peer_reset(struct rdsx_peer *peer, const char *why)
{
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		rdsx_link_reset(link, why);
}

/* With lane 0, and no seat. NULL if memory is short. */
struct rdsx_peer *rdsx_peer_create(const struct rdsx_peer_key *key, unsigned long id,
				   struct rdsx_census *census)
{
	struct rdsx_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);
	struct rdsx_association *association;

	if (!peer)
		return NULL;
	peer->census = census;
	peer->loopback = rdsx_key_is_loopback(key);
	INIT_DELAYED_WORK(&peer->arranger, rdsx_peer_arranger_work);
	rdsx_presence_init(peer);

	association = &peer->association;
	association->key = *key;
	association->id = id;
	association->incarnation = get_random_u64() | 1;
	association->ops = &lane_ops;
	init_waitqueue_head(&association->wait);
	spin_lock_init(&association->congestion_lock);
	/* In memory, a sender reads the receiver's own map. */
	association->local_map = rdsx_local_map_get(key->net, peer->loopback ? &key->remote :
									       &key->local);
	if (association->local_map && !peer_add_lane(peer, &peer->first, 0))
		return peer;
	rdsx_local_map_put(association->local_map);
	kfree(peer);
	return NULL;
}

/* Nobody holds it. This does not wait, so that all associations go down side by side. */
void rdsx_peer_begin_exit(struct rdsx_peer *peer)
{
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		rdsx_link_begin_exit(link);
}

/* Comes after rdsx_peer_begin_exit(). */
void rdsx_peer_destroy(struct rdsx_peer *peer)
{
	struct rdsx_local_map *local_map = peer->association.local_map;
	struct rdsx_link *link, *next;

	/* A run that had begun may have added a lane, and later ones do nothing. */
	cancel_delayed_work_sync(&peer->arranger);
	rdsx_peer_begin_exit(peer);
	for (link = &peer->first; link; link = rdsx_next_link(peer, link)) {
		rdsx_local_map_unwatch(local_map, &link->lane.watcher);
		rdsx_link_finish_exit(link);
		rdsx_lane_exit(&link->lane);
	}
	/* Until then, further lanes could kick these. */
	cancel_delayed_work_sync(&peer->first.work);
	cancel_delayed_work_sync(&peer->arranger);
	rdsx_presence_exit(peer);
	rdsx_paths_free(&peer->association);

	for (link = &peer->first; link; link = next) {
		next = rdsx_next_link(peer, link);
		if (!peer->loopback)
			kvfree(link->lane.remote_map);
		if (link != &peer->first)
			kfree(link);
	}
	atomic_sub(atomic_read(&peer->nr_counted_lanes), &peer->census->further_lanes);
	rdsx_local_map_put(local_map);
	kfree_rcu(peer, rcu);
}
