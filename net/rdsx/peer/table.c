// SPDX-License-Identifier: GPL-2.0-only

#include <linux/delay.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <net/netns/generic.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "base/work.h"
#include "peer/greeting.h"
#include "peer/link.h"
#include "peer/loopback.h"
#include "peer/presence.h"
#include "peer/table.h"
#include "peer/tx.h"

/*
 * Guards changes to all of these, and the taking of a reference. The CM's
 * handlers take it, so its holder must never wait for a connection.
 */
static DEFINE_MUTEX(peers_mutex);
static struct rhashtable table;
static LIST_HEAD(peers);
static LIST_HEAD(forgotten);
static unsigned long next_id;
static unsigned int net_id;

/* Counted apart, since any user can have millions of loopback addresses. */
struct census {
	unsigned int loopback;
	unsigned int rdma;
};

static const struct rhashtable_params table_params = {
	.key_offset = offsetof(struct rdsx_peer, key),
	.key_len = sizeof(struct rdsx_peer_key),
	.head_offset = offsetof(struct rdsx_peer, hash_node),
};

static bool is_loopback(const struct rdsx_peer_key *key)
{
	return rdsx_addr_is_loopback(&key->local) || rdsx_addr_is_loopback(&key->remote);
}

/* The count that an association with @key belongs to. */
static unsigned int *count_for(const struct rdsx_peer_key *key)
{
	struct census *census = net_generic(key->net, net_id);

	lockdep_assert_held(&peers_mutex);
	return is_loopback(key) ? &census->loopback : &census->rdma;
}

static bool has_room_for(const struct rdsx_peer_key *key)
{
	return *count_for(key) < rdsx_tunable(max_peers);
}

static void peer_free(struct rdsx_peer *peer)
{
	rdsx_local_map_put(peer->local_map);
	if (!peer->loopback)
		kvfree(peer->remote_map);
	kfree_rcu(peer, rcu);
}

static void reap(struct work_struct *work)
{
	struct rdsx_peer *peer, *next;
	LIST_HEAD(list);

	mutex_lock(&peers_mutex);
	list_splice_init(&forgotten, &list);
	mutex_unlock(&peers_mutex);

	list_for_each_entry_safe(peer, next, &list, node) {
		rdsx_link_finish_exit(peer);
		rdsx_tx_exit(peer);
		rdsx_presence_exit(peer);
		peer_free(peer);
		rdsx_count(associations_freed);
	}
}

static DECLARE_WORK(reap_work, reap);

/* Nobody holds it. */
static void forget(struct rdsx_peer *peer)
{
	lockdep_assert_held(&peers_mutex);
	rhashtable_remove_fast(&table, &peer->hash_node, table_params);
	list_move_tail(&peer->node, &forgotten);
	--*count_for(&peer->key);
	rdsx_local_map_unwatch(peer->local_map, &peer->watcher);
	rdsx_link_begin_exit(peer);
	queue_work(rdsx_control_wq, &reap_work);
}

static bool get_maps(struct rdsx_peer *peer)
{
	const struct rdsx_peer_key *key = &peer->key;

	peer->local_map = rdsx_local_map_get(key->net, peer->loopback ? &key->remote :
									&key->local);
	if (peer->local_map)
		peer->remote_map = peer->loopback ? peer->local_map->map :
				   kvzalloc(sizeof(*peer->remote_map), GFP_KERNEL_ACCOUNT);
	return peer->remote_map;
}

static struct rdsx_peer *peer_create(const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer;
	int err = -ENOMEM;

	lockdep_assert_held(&peers_mutex);
	if (!has_room_for(key))
		return ERR_PTR(-ENOSPC);
	peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);
	if (!peer)
		return ERR_PTR(-ENOMEM);

	peer->key = *key;
	peer->id = next_id++;
	peer->incarnation = get_random_u64() | 1;
	peer->loopback = is_loopback(key);
	init_waitqueue_head(&peer->wait);
	INIT_KFIFO(peer->pings);
	rdsx_tx_init(peer);
	rdsx_link_init(peer);
	rdsx_presence_init(peer);
	if (peer->loopback)
		rdsx_loopback_init(peer);
	if (get_maps(peer))
		err = rhashtable_insert_fast(&table, &peer->hash_node,
					     table_params);
	if (err) {
		peer_free(peer);
		return ERR_PTR(err);
	}

	rdsx_local_map_watch(peer->local_map, &peer->watcher);
	list_add_tail(&peer->node, &peers);
	++*count_for(key);
	rdsx_count(associations_created);
	return peer;
}

/* Nobody holds it, and it has never had a connection to remember anything of. */
static bool is_blank(struct rdsx_peer *peer)
{
	return !atomic_read_acquire(&peer->refs) && rdsx_link_is_idle(peer) &&
	       READ_ONCE(peer->kind) == RDSX_KIND_UNKNOWN && !peer->rx_expected &&
	       !READ_ONCE(peer->tx.nr_lingering);
}

/* Otherwise sending to addresses that do not answer would fill the table. */
static void forget_blank_peers(void)
{
	struct rdsx_peer *peer, *next;

	list_for_each_entry_safe(peer, next, &peers, node)
		if (is_blank(peer))
			forget(peer);
}

/* Finds or makes an association, and holds it. -ENOSPC: max_peers exist. */
struct rdsx_peer *rdsx_peer_get(const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer;

	mutex_lock(&peers_mutex);
	peer = rhashtable_lookup_fast(&table, key, table_params);
	if (!peer && !has_room_for(key))
		forget_blank_peers();
	if (!peer)
		peer = peer_create(key);
	if (!IS_ERR(peer))
		atomic_inc(&peer->refs);
	mutex_unlock(&peers_mutex);
	return peer;
}

/* Looks, without a lock, among a socket's uses, which are indexed by id. */
struct rdsx_use *rdsx_peer_find_use(struct xarray *uses, const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer;

	guard(rcu)();
	peer = rhashtable_lookup(&table, key, table_params);
	return peer ? xa_load(uses, peer->id) : NULL;
}

/* @visit is called with a reference and no lock. The caller keeps @net alive. */
void rdsx_peers_visit(struct net *net,
		      void (*visit)(struct rdsx_peer *peer, void *data), void *data)
{
	struct rdsx_peer *peer;

	mutex_lock(&peers_mutex);
	list_for_each_entry(peer, &peers, node) {
		if (!net_eq(peer->key.net, net))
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
	const struct rdsx_address *theirs = &peer->key.remote;
	struct reset *reset = data;

	if (reset->remote && (!ipv6_addr_equal(&theirs->ip, &reset->remote->ip) ||
			      (reset->remote->scope && theirs->scope != reset->remote->scope)))
		return;
	rdsx_link_reset(peer, "reset by the operator");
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
	return net_eq(peer->key.net, net) && rdsx_addr_equal(&peer->key.remote, remote);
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
			forget(peer);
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
		if (net_eq(peer->key.net, net))
			forget(peer);
	mutex_unlock(&peers_mutex);
	flush_work(&reap_work);
}

static struct pernet_operations net_ops = {
	.exit = forget_namespace,
	.id = &net_id,
	.size = sizeof(struct census),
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
	return err;
}

void rdsx_peers_exit(void)
{
	unregister_pernet_subsys(&net_ops);
	rhashtable_destroy(&table);
}
