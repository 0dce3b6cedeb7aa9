// SPDX-License-Identifier: GPL-2.0-only

#include <linux/random.h>
#include <linux/rhashtable.h>

#include "base/tunables.h"
#include "peer/link.h"
#include "peer/table.h"
#include "peer/tx.h"

/* Guards additions to the table and the list, and nr_peers. */
static DEFINE_MUTEX(peers_mutex);
static struct rhashtable table;
static LIST_HEAD(peers);
static unsigned long nr_peers;

static const struct rhashtable_params table_params = {
	.key_offset = offsetof(struct rdsx_peer, key),
	.key_len = sizeof(struct rdsx_peer_key),
	.head_offset = offsetof(struct rdsx_peer, hash_node),
};

static void peer_free(struct rdsx_peer *peer)
{
	rdsx_local_map_put(peer->local_map);
	kvfree(peer->remote_map);
	kfree(peer);
}

static struct rdsx_peer *peer_create(const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer;
	int err = -ENOMEM;

	lockdep_assert_held(&peers_mutex);
	if (nr_peers >= rdsx_tunable(max_peers))
		return ERR_PTR(-ENOSPC);
	peer = kzalloc(sizeof(*peer), GFP_KERNEL);
	if (!peer)
		return ERR_PTR(-ENOMEM);

	peer->key = *key;
	peer->id = nr_peers;
	peer->incarnation = get_random_u64() | 1;
	init_waitqueue_head(&peer->wait);
	INIT_KFIFO(peer->pings);
	rdsx_tx_init(peer);
	rdsx_link_init(peer);
	peer->local_map = rdsx_local_map_get(key->net, &key->local);
	peer->remote_map = kvzalloc(sizeof(*peer->remote_map), GFP_KERNEL);
	if (peer->local_map && peer->remote_map) {
		atomic_notifier_chain_register(&peer->local_map->changed,
					       &peer->map_changed);
		err = rhashtable_insert_fast(&table, &peer->hash_node,
					     table_params);
		if (err)
			atomic_notifier_chain_unregister(&peer->local_map->changed,
							 &peer->map_changed);
	}
	if (err) {
		peer_free(peer);
		return ERR_PTR(err);
	}

	list_add_tail(&peer->node, &peers);
	nr_peers++;
	return peer;
}

/* Finds or makes an association. -ENOSPC: there are max_peers already. */
struct rdsx_peer *rdsx_peer_get(const struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer = rhashtable_lookup_fast(&table, key, table_params);

	if (peer)
		return peer;
	mutex_lock(&peers_mutex);
	peer = rhashtable_lookup_fast(&table, key, table_params) ?:
	       peer_create(key);
	mutex_unlock(&peers_mutex);
	return peer;
}

struct rdsx_peer *rdsx_peer_next(struct rdsx_peer *peer)
{
	struct list_head *next;

	mutex_lock(&peers_mutex);
	next = peer ? peer->node.next : peers.next;
	mutex_unlock(&peers_mutex);
	return next == &peers ? NULL : list_entry(next, struct rdsx_peer, node);
}

int rdsx_peers_init(void)
{
	return rhashtable_init(&table, &table_params);
}

/* There is no socket and no listener any more. */
void rdsx_peers_exit(void)
{
	struct rdsx_peer *peer, *next;

	list_for_each_entry(peer, &peers, node)
		rdsx_link_begin_exit(peer);
	list_for_each_entry_safe(peer, next, &peers, node) {
		rdsx_link_finish_exit(peer);
		rdsx_tx_exit(peer);
		/* With no port left nothing calls the chain, and it goes with us. */
		peer_free(peer);
	}
	rhashtable_destroy(&table);
}
