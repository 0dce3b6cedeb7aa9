// SPDX-License-Identifier: GPL-2.0-only
/* The associations that a socket uses, and what it may ask of them. */

#include "lane/cancel.h"
#include "link/cause.h"
#include "peer/lanes.h"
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
	if (rs->tos || rs->tos_fixed)
		err = -EINVAL;
	else
		WRITE_ONCE(rs->tos, tos);
	release_sock(&rs->port.sk);
	return err;
}

static struct rdsx_sender *sock_join(struct rdsx_sock *rs, struct rdsx_peer_key *key)
{
	struct rdsx_sender *sender;
	struct rdsx_peer *peer;
	int err;

	lock_sock(&rs->port.sk);
	rs->tos_fixed = true;
	key->tos = rs->tos;
	release_sock(&rs->port.sk);

	peer = rdsx_peer_get(key, rs->port.sk.sk_uid);
	if (IS_ERR(peer))
		return ERR_CAST(peer);
	sender = rdsx_sender_open(&peer->first.lane, &rs->port);
	if (!sender) {
		rdsx_peer_put(peer);
		return ERR_PTR(-ENOMEM);
	}

	err = xa_insert(&rs->senders, peer->association.id, sender, GFP_KERNEL_ACCOUNT);
	if (!err) {
		if (atomic_inc_return(&peer->users) == 1)
			rdsx_peer_ask(peer);
		return sender;
	}
	rdsx_sender_close(sender);
	sender = err == -EBUSY ? xa_load(&rs->senders, peer->association.id) : ERR_PTR(err);
	rdsx_peer_put(peer);
	return sender;
}

/* The slow half of rdsx_sock_sender(). */
struct rdsx_sender *rdsx_sock_find_sender(struct rdsx_sock *rs, const struct rdsx_address *addr)
{
	struct rdsx_sender *sender;
	struct rdsx_peer_key key = {
		.net = rs->port.key.net,
		.local = rs->port.key.addr,
		.remote = *addr,
		.tos = READ_ONCE(rs->tos),
	};

	sender = rdsx_peer_find_sender(&rs->senders, &key) ?: sock_join(rs, &key);
	if (!IS_ERR(sender))
		WRITE_ONCE(rs->last_sender, sender);
	return sender;
}

static int sock_subscribe(struct rdsx_sock *rs, struct rdsx_peer *peer)
{
	struct rdsx_watch *watch = rdsx_watch_create(&rs->port, &peer->association.key.remote);
	int err;

	if (!watch)
		return -ENOMEM;
	err = xa_insert(&rs->watches, peer->association.id, watch, GFP_KERNEL_ACCOUNT);
	if (err)
		rdsx_watch_destroy(watch);
	else
		rdsx_presence_watch(peer, watch);
	return err == -EBUSY ? 0 : err;
}

static void sock_unsubscribe(struct rdsx_sock *rs, struct rdsx_peer *peer)
{
	struct rdsx_watch *watch = xa_erase(&rs->watches, peer->association.id);

	if (watch) {
		rdsx_presence_unwatch(peer, watch);
		rdsx_watch_destroy(watch);
	}
}

static void sock_keep(struct rdsx_sock *rs, struct rdsx_peer *peer)
{
	lockdep_assert_held(&rs->recv_mutex);
	if (xa_get_mark(&rs->senders, peer->association.id, KEPT))
		return;
	xa_set_mark(&rs->senders, peer->association.id, KEPT);
	atomic_inc(&peer->keepers);
	rdsx_peer_ask(peer);
}

/* RDSX_SO_PEER */
int rdsx_sock_approach(struct rdsx_sock *rs, const struct rdsx_peer_args *args)
{
	struct rdsx_sender *sender;
	struct rdsx_address addr;
	struct rdsx_peer *peer;
	u16 port;
	int err;

	if (args->flags & ~RDSX_PEER_EVENTS)
		return -EINVAL;
	err = rdsx_destination(rs, &args->addr, sizeof(args->addr), &addr, &port);
	if (err)
		return err;
	sender = rdsx_sock_sender(rs, &addr);
	if (IS_ERR(sender))
		return PTR_ERR(sender);
	peer = rdsx_peer_of_sender(sender);

	if (mutex_lock_killable(&rs->recv_mutex))
		return -EINTR;
	if (args->flags & RDSX_PEER_EVENTS)
		err = sock_subscribe(rs, peer);
	else
		sock_unsubscribe(rs, peer);
	if (!err)
		sock_keep(rs, peer);
	mutex_unlock(&rs->recv_mutex);
	return err;
}

struct reset_target {
	const struct in6_addr *local;
	const struct in6_addr *remote;
	u8 tos;
};

static void reset_if_target(struct rdsx_peer *peer, void *data)
{
	const struct rdsx_peer_key *key = &peer->association.key;
	const struct reset_target *target = data;

	if (ipv6_addr_equal(&key->local.ip, target->local) &&
	    (!target->remote ||
	     (ipv6_addr_equal(&key->remote.ip, target->remote) && key->tos == target->tos)))
		rdsx_peer_reset(peer, rdsx_reset_by_program);
}

/* RDSX_SO_RESET and _RESET6. With no @remote it is every association of @local. */
int rdsx_sock_reset(struct rdsx_sock *rs, const struct in6_addr *local,
		    const struct in6_addr *remote, u8 tos)
{
	struct reset_target target = { local, remote, tos };
	struct net *net = sock_net(&rs->port.sk);

	if (!ns_capable(net->user_ns, CAP_NET_ADMIN))
		return -EPERM;
	rdsx_peers_visit(net, reset_if_target, &target);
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

/* The socket is closing. Afterwards no message refers to it. Connections stay up. */
void rdsx_sock_leave_peers(struct rdsx_sock *rs)
{
	struct rdsx_sender *sender;
	unsigned long id;

	rdsx_senders_finish(&rs->senders, &rs->port.sk);
	xa_for_each(&rs->senders, id, sender) {
		struct rdsx_peer *peer = rdsx_peer_of_sender(sender);

		rdsx_sender_close(sender);
		sock_unsubscribe(rs, peer);
		if (xa_get_mark(&rs->senders, id, KEPT))
			atomic_dec(&peer->keepers);
		atomic_dec(&peer->users);
		rdsx_peer_put(peer);
	}
	xa_destroy(&rs->senders);
}
