// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which associations exist. Each that may be used has one of max_peers seats.
 *
 * When none is free, a newcomer takes that of an association which nobody uses.
 * The latter becomes dormant: it keeps its sequence numbers, since its peer may
 * return with datagrams that we have delivered. Failing that, there is a reserve of
 * seats for those who have few, so that one host or user cannot shut out the rest.
 */

#include <linux/delay.h>
#include <linux/rhashtable.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "base/stats.h"
#include "lane/frame.h"
#include "lane/paths.h"
#include "link/cause.h"
#include "link/keeper.h"
#include "peer/lanes.h"
#include "peer/table.h"

/* The reserve is such a part of max_peers, and an owner gets such a part of what is left. */
#define RESERVE_DIVISOR	4
#define SHARE_DIVISOR	16

/*
 * Guards changes to all of these, and the taking of a reference. The CM's
 * handlers take it, so its holder must never wait for a connection.
 */
static DEFINE_MUTEX(peers_mutex);
static struct rhashtable table;
static LIST_HEAD(peers);
static LIST_HEAD(forgotten);
static unsigned long last_id;
static unsigned int net_id;

static const struct rhashtable_params table_params = {
	.key_offset = offsetof(struct rdsx_peer, association.key),
	.key_len = sizeof(struct rdsx_peer_key),
	.head_offset = offsetof(struct rdsx_peer, hash_node),
};

static void rdsx_peers_reap_work(struct work_struct *work)
{
	struct rdsx_peer *peer, *next;
	LIST_HEAD(list);

	mutex_lock(&peers_mutex);
	list_splice_init(&forgotten, &list);
	mutex_unlock(&peers_mutex);

	list_for_each_entry_safe(peer, next, &list, node) {
		struct rdsx_stats __percpu *stats = peer->first.lane.stats;

		rdsx_peer_destroy(peer);
		rdsx_net_count(stats, associations_freed);
	}
}

static DECLARE_WORK(reap_work, rdsx_peers_reap_work);

/* The count that @peer belongs to. */
static unsigned int *table_count_of(const struct rdsx_peer *peer)
{
	lockdep_assert_held(&peers_mutex);
	return &(peer->seated ? peer->census->seated : peer->census->dormant)[peer->loopback];
}

static void table_set_seated(struct rdsx_peer *peer, bool seated)
{
	--*table_count_of(peer);
	WRITE_ONCE(peer->seated, seated);
	++*table_count_of(peer);
}

/* Nobody holds it. */
static void table_forget(struct rdsx_peer *peer)
{
	rhashtable_remove_fast(&table, &peer->hash_node, table_params);
	list_move_tail(&peer->node, &forgotten);
	--*table_count_of(peer);
	rdsx_peer_begin_exit(peer);
	queue_work(rdsx_control_wq, &reap_work);
}

static bool competes_with(const struct rdsx_peer *peer, const struct rdsx_peer_key *key)
{
	return net_eq(peer->association.key.net, key->net) &&
	       peer->loopback == rdsx_key_is_loopback(key);
}

/* A peer whose programs use a connection is heard on it within a heartbeat. */
static bool is_unused(struct rdsx_peer *peer)
{
	unsigned long time = 2 * msecs_to_jiffies(rdsx_tunable(heartbeat_ms));

	if (atomic_read_acquire(&peer->refs) || atomic_read(&peer->association.nr_lingering))
		return false;
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		if (!rdsx_link_is_quiet(link, time))
			return false;
	return true;
}

/* It has never had a connection to remember anything of. */
static bool is_blank(const struct rdsx_peer *peer)
{
	return READ_ONCE(peer->kind) == RDSX_KIND_UNKNOWN && !READ_ONCE(peer->first.lane.rx.heard);
}

/* Forgets the association that has been dormant longest, but for that of @key. */
static bool table_forget_oldest_dormant(const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer, *oldest = NULL;

	list_for_each_entry(peer, &peers, node)
		if (!peer->seated && competes_with(peer, key) &&
		    !atomic_read_acquire(&peer->refs) &&
		    memcmp(&peer->association.key, key, sizeof(*key)) &&
		    (!oldest || peer->unseated_at < oldest->unseated_at))
			oldest = peer;
	if (oldest)
		table_forget(oldest);
	return oldest;
}

static void table_unseat(struct rdsx_peer *peer)
{
	unsigned long teardowns;

	table_set_seated(peer, false);
	peer->unseated_at = get_jiffies_64();
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		rdsx_link_break(link, "another association needed its place", &teardowns);
	rdsx_net_count(peer->first.lane.stats, associations_evicted);
}

/* Those that lose least go first: all blank ones, then those without a connection. */
static void table_evict_unused(const struct rdsx_peer_key *key, const unsigned int *seated,
			       unsigned int most)
{
	struct rdsx_peer *peer, *next;

	list_for_each_entry_safe(peer, next, &peers, node)
		if (peer->seated && competes_with(peer, key) && is_blank(peer) && is_unused(peer))
			table_forget(peer);
	for (int connected = 0; connected <= 1; connected++)
		list_for_each_entry(peer, &peers, node)
			if (*seated >= most && peer->seated && competes_with(peer, key) &&
			    is_unused(peer) && (connected || rdsx_link_is_idle(&peer->first)))
				table_unseat(peer);
}

/* The seats that @user has taken, or if that is invalid, the remote address of @key. */
static unsigned int table_seats_of(const struct rdsx_peer_key *key, kuid_t user)
{
	unsigned int seats = 0;
	struct rdsx_peer *peer;

	list_for_each_entry(peer, &peers, node)
		seats += peer->seated && competes_with(peer, key) && uid_eq(peer->owner, user) &&
			 (uid_valid(user) ||
			  rdsx_addr_equal(&peer->association.key.remote, &key->remote));
	return seats;
}

/* Returns whether the association of @key may have a seat. */
static bool table_make_room(const struct rdsx_peer_key *key, kuid_t user)
{
	unsigned int most = rdsx_tunable(max_peers), limit = most + most / RESERVE_DIVISOR;
	struct rdsx_census *census = net_generic(key->net, net_id);
	bool loopback = rdsx_key_is_loopback(key);
	const unsigned int *seated = &census->seated[loopback];

	if (*seated >= most)
		table_evict_unused(key, seated, most);
	while (census->dormant[loopback] > most && table_forget_oldest_dormant(key))
		cond_resched();
	return *seated < most ||
	       (*seated < limit && table_seats_of(key, user) * SHARE_DIVISOR < limit - *seated);
}

/* The peer's rails are known if an association with another TOS has learnt them. */
static void table_learn_rails(struct rdsx_peer *peer)
{
	if (peer->loopback)
		return;
	rdsx_paths_inherit(&peer->association);
	if (rdsx_paths_survey(&peer->association))
		rdsx_peer_arrange_soon(peer);
}

static void arrange_soon(struct rdsx_peer *peer, void *unused)
{
	if (!peer->loopback)
		rdsx_peer_arrange_soon(peer);
}

static int rails_changed(struct notifier_block *block, unsigned long event, void *net)
{
	rdsx_peers_visit(net, arrange_soon, NULL);
	return NOTIFY_OK;
}

static struct notifier_block rail_watcher = { .notifier_call = rails_changed };

static struct rdsx_peer *table_add(const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer = rdsx_peer_create(key, ++last_id, net_generic(key->net, net_id));
	int err;

	if (!peer)
		return ERR_PTR(-ENOMEM);
	err = rhashtable_insert_fast(&table, &peer->hash_node, table_params);
	if (err) {
		rdsx_peer_destroy(peer);
		return ERR_PTR(err);
	}
	list_add_tail(&peer->node, &peers);
	++*table_count_of(peer);
	rdsx_net_count(peer->first.lane.stats, associations_created);
	return peer;
}

/*
 * Finds or makes an association, and holds it. @user is that of the socket, or
 * invalid for a request of the peer. -ENOSPC: there is no seat.
 */
struct rdsx_peer *rdsx_peer_get(const struct rdsx_peer_key *key, kuid_t user)
{
	struct rdsx_peer *peer;

	guard(mutex)(&peers_mutex);
	peer = rhashtable_lookup_fast(&table, key, table_params);
	if (!peer || !peer->seated) {
		if (!table_make_room(key, user))
			return ERR_PTR(-ENOSPC);
		peer = peer ?: table_add(key);
		if (IS_ERR(peer))
			return peer;
		table_set_seated(peer, true);
		peer->owner = user;
		table_learn_rails(peer);
	}
	atomic_inc(&peer->refs);
	return peer;
}

/* As rdsx_peer_get(), but it makes none. -ENOENT: there is none, or it is dormant. */
struct rdsx_peer *rdsx_peer_get_existing(const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer;

	guard(mutex)(&peers_mutex);
	peer = rhashtable_lookup_fast(&table, key, table_params);
	if (!peer || !peer->seated)
		return ERR_PTR(-ENOENT);
	atomic_inc(&peer->refs);
	return peer;
}

/* Looks, without a lock, among a socket's senders, which are indexed by id. */
struct rdsx_sender *rdsx_peer_find_sender(struct xarray *senders, const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer;

	guard(rcu)();
	peer = rhashtable_lookup(&table, key, table_params);
	return peer ? xa_load(senders, peer->association.id) : NULL;
}

/* @visit gets each that is not dormant, with a reference and no lock. The caller keeps @net. */
void rdsx_peers_visit(struct net *net,
		      void (*visit)(struct rdsx_peer *peer, void *data), void *data)
{
	struct rdsx_peer *peer;

	mutex_lock(&peers_mutex);
	list_for_each_entry(peer, &peers, node) {
		if (!net_eq(peer->association.key.net, net) || !peer->seated)
			continue;
		atomic_inc(&peer->refs);
		mutex_unlock(&peers_mutex);
		visit(peer, data);
		mutex_lock(&peers_mutex);
		rdsx_peer_put(peer);
	}
	mutex_unlock(&peers_mutex);
}

struct reset {
	const struct rdsx_address *remote;
	bool found;
};

static void reset_if_named(struct rdsx_peer *peer, void *data)
{
	const struct rdsx_address *theirs = &peer->association.key.remote;
	struct reset *reset = data;

	if (reset->remote && (!ipv6_addr_equal(&theirs->ip, &reset->remote->ip) ||
			      (reset->remote->scope && theirs->scope != reset->remote->scope)))
		return;
	rdsx_peer_reset(peer, rdsx_reset_by_operator);
	reset->found = true;
}

/* Breaks the connections to @remote, on any link if it has no scope. NULL means all. */
int rdsx_peers_reset(struct net *net, const struct rdsx_address *remote)
{
	struct reset reset = { remote };

	rdsx_peers_visit(net, reset_if_named, &reset);
	return reset.found || !remote ? 0 : -ENOENT;
}

static bool leads_to(const struct rdsx_peer *peer, struct net *net,
		     const struct rdsx_address *remote)
{
	return net_eq(peer->association.key.net, net) &&
	       rdsx_addr_equal(&peer->association.key.remote, remote);
}

/* All or none. -EAGAIN: a visitor or an incoming request holds one for a moment. */
static int try_forget(struct net *net, const struct rdsx_address *remote)
{
	struct rdsx_peer *peer, *next;
	int err = -ENOENT;

	guard(mutex)(&peers_mutex);
	list_for_each_entry(peer, &peers, node)
		if (leads_to(peer, net, remote) && atomic_read_acquire(&peer->refs))
			return atomic_read(&peer->users) ? -EBUSY : -EAGAIN;
	list_for_each_entry_safe(peer, next, &peers, node) {
		if (leads_to(peer, net, remote)) {
			table_forget(peer);
			err = 0;
		}
	}
	return err;
}

/* Frees every association of @net with @remote. -EBUSY: a socket uses one. */
int rdsx_peers_forget(struct net *net, const struct rdsx_address *remote)
{
	int err;

	while ((err = try_forget(net, remote)) == -EAGAIN)
		if (msleep_interruptible(1))
			return -EINTR;
	flush_work(&reap_work);
	return err;
}

/* The namespace has no socket and no listener any more. */
static void forget_namespace(struct net *net)
{
	struct rdsx_peer *peer, *next;

	mutex_lock(&peers_mutex);
	list_for_each_entry_safe(peer, next, &peers, node)
		if (net_eq(peer->association.key.net, net))
			table_forget(peer);
	mutex_unlock(&peers_mutex);
	flush_work(&reap_work);
}

static struct pernet_operations net_ops = {
	.exit = forget_namespace,
	.id = &net_id,
	.size = sizeof(struct rdsx_census),
};

int rdsx_peers_init(void)
{
	int err = rhashtable_init(&table, &table_params);

	if (err)
		return err;
	rdsx_greetings_init();
	err = register_pernet_subsys(&net_ops);
	if (err)
		rhashtable_destroy(&table);
	else
		blocking_notifier_chain_register(&rdsx_rail_watchers, &rail_watcher);
	return err;
}

void rdsx_peers_exit(void)
{
	blocking_notifier_chain_unregister(&rdsx_rail_watchers, &rail_watcher);
	unregister_pernet_subsys(&net_ops);
	rhashtable_destroy(&table);
}
