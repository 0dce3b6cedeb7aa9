// SPDX-License-Identifier: GPL-2.0-only
/* What the listeners ask for: a link for a request, and a namespace without CM ids. */

#include "lane/paths.h"
#include "link/cause.h"
#include "link/conn.h"
#include "link/keeper.h"
#include "link/listen.h"
#include "link/route.h"
#include "peer/lanes.h"
#include "peer/request.h"
#include "peer/table.h"

/* The CM takes the addresses from private data. On RoCE the path shows the truth. */
static bool comes_from(const struct rdma_cm_id *id, const struct rdsx_address *remote)
{
	return !rdma_protocol_roce(id->device, id->port_num) ||
	       !memcmp(&id->route.path_rec->dgid, &remote->ip, sizeof(remote->ip));
}

static int offer_request(struct rdsx_peer *peer, struct rdma_cm_id *id, struct rdsx_route *route,
			 const struct rdsx_handshake *remote, const struct rdma_conn_param *param)
{
	struct rdsx_link *link;
	struct rdsx_conn *conn;

	if (!rdsx_route_admit(&peer->association, route)) {
		rdsx_net_count(peer->first.lane.stats, joins_refused);
		return -EACCES;
	}
	link = rdsx_peer_link_for_request(peer, remote->lane, route->joins);
	if (!link)
		return -ENOSPC;
	conn = rdsx_conn_incoming(link, id, route, remote, param);
	if (!conn)
		return -ENOMEM;
	if (rdsx_link_offer(link, conn))
		return 0;
	rdsx_conn_free(conn);
	return -EBUSY;
}

/* Fills in the addresses of @key. A join names them, and any other request has them as its own. */
static int identify_request(struct rdsx_peer_key *key, const struct rdsx_route *route,
			    const struct rdsx_handshake *remote)
{
	if (!route->joins) {
		key->local = route->local;
		key->remote = route->remote;
		return memcmp(remote->recipient, &key->local.ip, sizeof(key->local.ip)) ||
		       memcmp(remote->sender, &key->remote.ip, sizeof(key->remote.ip)) ?
		       -EADDRNOTAVAIL : 0;
	}
	memcpy(&key->local.ip, remote->recipient, sizeof(key->local.ip));
	memcpy(&key->remote.ip, remote->sender, sizeof(key->remote.ip));
	if (remote->features & RDSX_FEATURE_RAILS && remote->ticket == rdsx_ticket_for(key))
		return 0;
	rdsx_net_count(rdsx_stats_of(key->net), joins_refused);
	return -EACCES;
}

/* On an error the CM destroys @id. But for -ENOMEM, it rejects the request unless we have. */
static int rdsx_take_request(struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	struct rdsx_peer_key key = { .net = id->route.addr.dev_addr.net };
	struct rdsx_route route = {};
	struct rdsx_handshake remote;
	struct rdsx_peer *peer;
	int err;

	rdsx_addresses_of(id, &route.local, &route.remote);
	err = rdsx_handshake_decode(&remote, param->private_data,
				    param->private_data_len,
				    rdsx_addr_is_v4(&route.local), true);
	if (err)
		return err;
	if (!comes_from(id, &route.remote) ||
	    rdsx_addr_is_v4(&route.local) != rdsx_addr_is_v4(&route.remote) ||
	    rdsx_addr_is_loopback(&route.local) || rdsx_addr_is_loopback(&route.remote))
		return -EADDRNOTAVAIL;
	route.joins = remote.version == RDSX_VERSION_JOIN;
	err = identify_request(&key, &route, &remote);
	if (err)
		return err;
	key.tos = remote.tos;
	key.mirror = rdsx_addr_equal(&key.local, &key.remote);

	peer = remote.lane ? rdsx_peer_get_existing(&key) : rdsx_peer_get(&key, INVALID_UID);
	err = PTR_ERR_OR_ZERO(peer);
	if (!err) {
		err = offer_request(peer, id, &route, &remote, param);
		rdsx_peer_put(peer);
	}
	if (err)
		rdsx_request_put_off(id, &remote);
	return err;
}

/* Lane 0 goes first: without it no further lane connects. */
static void hang_up_peer(struct rdsx_peer *peer, void *lingering)
{
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		rdsx_link_hang_up(link, rdsx_namespace_is_idle);
	*(bool *)lingering |= !!atomic_read(&peer->association.nr_lingering);
}

static bool hang_up_namespace(struct net *net)
{
	bool lingering = false;

	rdsx_peers_visit(net, hang_up_peer, &lingering);
	return lingering;
}

static void resume_peer(struct rdsx_peer *peer, void *unused)
{
	WRITE_ONCE(peer->first.resting, false);
	if (atomic_read(&peer->association.nr_lingering))
		rdsx_link_kick(&peer->first);
}

static void resume_namespace(struct net *net)
{
	rdsx_peers_visit(net, resume_peer, NULL);
}

static const struct rdsx_listen_ops listen_ops = {
	.take_request = rdsx_take_request,
	.hang_up = hang_up_namespace,
	.resume = resume_namespace,
};

int rdsx_requests_init(void)
{
	return rdsx_listen_init(&listen_ops);
}
