// SPDX-License-Identifier: GPL-2.0-only
/* What the listeners ask for: a link for a request, and a namespace without CM ids. */

#include "link/conn.h"
#include "link/keeper.h"
#include "link/listen.h"
#include "peer/lanes.h"
#include "peer/request.h"
#include "peer/table.h"

/* The CM takes the addresses from private data. On RoCE the path shows the truth. */
static bool comes_from(const struct rdma_cm_id *id, const struct rdsx_address *remote)
{
	return !rdma_protocol_roce(id->device, id->port_num) ||
	       !memcmp(&id->route.path_rec->dgid, &remote->ip, sizeof(remote->ip));
}

static int offer_request(struct rdsx_peer *peer, struct rdma_cm_id *id,
			 const struct rdsx_handshake *remote, const struct rdma_conn_param *param)
{
	struct rdsx_link *link = rdsx_peer_link_for_request(peer, remote->lane);
	struct rdsx_conn *conn;

	if (!link)
		return -ENOSPC;
	conn = rdsx_conn_incoming(link, id, remote, param);
	if (!conn)
		return -ENOMEM;
	if (rdsx_link_offer(link, conn))
		return 0;
	rdsx_conn_free(conn);
	return -EBUSY;
}

/* On an error the CM destroys @id, and unless it is -ENOMEM rejects the request. */
static int rdsx_take_request(struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	struct rdsx_peer_key key = { .net = id->route.addr.dev_addr.net };
	struct rdsx_handshake remote;
	struct rdsx_peer *peer;
	int err;

	rdsx_addresses_of(id, &key.local, &key.remote);
	err = rdsx_handshake_decode(&remote, param->private_data,
				    param->private_data_len,
				    rdsx_addr_is_v4(&key.local), true);
	if (err)
		return err;

	if (memcmp(remote.recipient, &key.local.ip, sizeof(key.local.ip)) ||
	    memcmp(remote.sender, &key.remote.ip, sizeof(key.remote.ip)) ||
	    !comes_from(id, &key.remote) ||
	    rdsx_addr_is_v4(&key.local) != rdsx_addr_is_v4(&key.remote) ||
	    rdsx_addr_is_loopback(&key.local) || rdsx_addr_is_loopback(&key.remote))
		return -EADDRNOTAVAIL;
	key.tos = remote.tos;
	key.mirror = rdsx_addr_equal(&key.local, &key.remote);

	peer = remote.lane ? rdsx_peer_get_existing(&key) : rdsx_peer_get(&key, INVALID_UID);
	if (IS_ERR(peer))
		return PTR_ERR(peer);
	err = offer_request(peer, id, &remote, param);
	rdsx_peer_put(peer);
	return err;
}

/* Lane 0 goes first: without it no further lane connects. */
static void hang_up_peer(struct rdsx_peer *peer, void *lingering)
{
	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link))
		rdsx_link_hang_up(link, "no socket is left in the namespace");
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
