// SPDX-License-Identifier: GPL-2.0-only
/* The associations that a socket uses, and what it may ask of them. */

#include "peer/linger.h"
#include "peer/link.h"
#include "peer/presence.h"
#include "peer/table.h"
#include "socket/name.h"
#include "socket/peers.h"

/* In a socket's associations: it is one of that one's keepers. */
#define KEPT	XA_MARK_0

int rdsx_sock_set_tos(struct rdsx_sock *rs, u8 tos)
{
	int err = 0;

	lock_sock(&rs->port.sk);
	if (rdsx_sock_transport(rs) != RDS_TRANS_IB)
		err = -ENOTTY;
	else if (rs->tos || rs->tos_fixed)
		err = -EINVAL;
	else
		WRITE_ONCE(rs->tos, tos);
	release_sock(&rs->port.sk);
	return err;
}

static struct rdsx_use *join(struct rdsx_sock *rs, struct rdsx_peer_key *key)
{
	struct rdsx_peer *peer;
	struct rdsx_use *use;
	int err;

	lock_sock(&rs->port.sk);
	rs->tos_fixed = true;
	key->tos = rs->tos;
	release_sock(&rs->port.sk);

	peer = rdsx_peer_get(key);
	if (IS_ERR(peer))
		return ERR_CAST(peer);
	use = kzalloc(sizeof(*use), GFP_KERNEL_ACCOUNT);
	if (!use) {
		rdsx_peer_put(peer);
		return ERR_PTR(-ENOMEM);
	}
	use->peer = peer;
	use->port = &rs->port;

	err = xa_insert(&rs->uses, peer->id, use, GFP_KERNEL_ACCOUNT);
	if (!err) {
		rdsx_link_use(peer);
		return use;
	}
	kfree(use);
	use = err == -EBUSY ? xa_load(&rs->uses, peer->id) : ERR_PTR(err);
	rdsx_peer_put(peer);
	return use;
}

/* The bound socket is a user of the association from here until it closes. */
struct rdsx_use *rdsx_sock_use(struct rdsx_sock *rs, const struct rdsx_address *addr)
{
	struct rdsx_use *use = READ_ONCE(rs->last_use);
	struct rdsx_peer_key key;

	if (use && rdsx_addr_equal(&use->peer->key.remote, addr))
		return use;
	key = (struct rdsx_peer_key) {
		.net = rs->port.key.net,
		.local = rs->port.key.addr,
		.remote = *addr,
		.tos = READ_ONCE(rs->tos),
	};
	use = rdsx_peer_find_use(&rs->uses, &key) ?: join(rs, &key);
	if (!IS_ERR(use))
		WRITE_ONCE(rs->last_use, use);
	return use;
}

static int subscribe(struct rdsx_sock *rs, struct rdsx_peer *peer)
{
	struct rdsx_watch *watch = rdsx_watch_create(&rs->port, &peer->key.remote);
	int err;

	if (!watch)
		return -ENOMEM;
	err = xa_insert(&rs->watches, peer->id, watch, GFP_KERNEL_ACCOUNT);
	if (err)
		rdsx_watch_destroy(watch);
	else
		rdsx_presence_watch(peer, watch);
	return err == -EBUSY ? 0 : err;
}

static void unsubscribe(struct rdsx_sock *rs, struct rdsx_peer *peer)
{
	struct rdsx_watch *watch = xa_erase(&rs->watches, peer->id);

	if (watch) {
		rdsx_presence_unwatch(peer, watch);
		rdsx_watch_destroy(watch);
	}
}

static void keep(struct rdsx_sock *rs, struct rdsx_peer *peer)
{
	lockdep_assert_held(&rs->recv_mutex);
	if (xa_get_mark(&rs->uses, peer->id, KEPT))
		return;
	xa_set_mark(&rs->uses, peer->id, KEPT);
	atomic_inc(&peer->keepers);
	rdsx_link_ask(peer);
}

/* RDSX_SO_PEER */
int rdsx_sock_approach(struct rdsx_sock *rs, const struct rdsx_peer_args *args)
{
	struct rdsx_address addr;
	struct rdsx_peer *peer;
	struct rdsx_use *use;
	u16 port;
	int err;

	if (args->flags & ~RDSX_PEER_EVENTS)
		return -EINVAL;
	err = rdsx_destination(rs, &args->addr, sizeof(args->addr), &addr, &port);
	if (err)
		return err;
	use = rdsx_sock_use(rs, &addr);
	if (IS_ERR(use))
		return PTR_ERR(use);
	peer = use->peer;

	if (mutex_lock_killable(&rs->recv_mutex))
		return -EINTR;
	if (args->flags & RDSX_PEER_EVENTS)
		err = subscribe(rs, peer);
	else
		unsubscribe(rs, peer);
	if (!err)
		keep(rs, peer);
	mutex_unlock(&rs->recv_mutex);
	return err;
}

static void reset_if_named(struct rdsx_peer *peer, void *data)
{
	const struct rdsx_peer_key *key = &peer->key;
	const struct rdsx_reset_args *args = data;

	if (rdsx_addr_is_v4(&key->local) && rdsx_addr_v4(&key->local) == args->local &&
	    (!args->remote ||
	     (rdsx_addr_v4(&key->remote) == args->remote && key->tos == args->tos)))
		rdsx_link_reset(peer, "reset by a program");
}

/* RDSX_SO_RESET */
int rdsx_sock_reset(struct rdsx_sock *rs, struct rdsx_reset_args *args)
{
	struct net *net = sock_net(&rs->port.sk);

	if (!ns_capable(net->user_ns, CAP_NET_ADMIN))
		return -EPERM;
	rdsx_peers_visit(net, reset_if_named, args);
	return 0;
}

/* RDSX_SO_FORGET */
int rdsx_sock_forget(struct rdsx_sock *rs, const struct rdsx_peer_args *args)
{
	struct net *net = sock_net(&rs->port.sk);
	struct rdsx_address addr;
	u16 port;

	if (!ns_capable(net->user_ns, CAP_NET_ADMIN))
		return -EPERM;
	if (args->flags || rdsx_parse_name(&args->addr, sizeof(args->addr), &addr, &port))
		return -EINVAL;
	return rdsx_peers_forget(net, &addr);
}

/* The socket is closing. Afterwards no message refers to it. */
void rdsx_sock_leave_peers(struct rdsx_sock *rs)
{
	struct rdsx_use *use;
	unsigned long id;

	rdsx_linger_close(&rs->uses, &rs->port.sk);
	xa_for_each(&rs->uses, id, use) {
		struct rdsx_peer *peer = use->peer;

		unsubscribe(rs, peer);
		if (xa_get_mark(&rs->uses, id, KEPT))
			atomic_dec(&peer->keepers);
		rdsx_link_unuse(peer);
		rdsx_peer_put(peer);
		kfree(use);
	}
	xa_destroy(&rs->uses);
}
