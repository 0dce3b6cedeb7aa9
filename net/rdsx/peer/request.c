// SPDX-License-Identifier: GPL-2.0-only
/* Incoming requests, up to the point where they have an association. */

#include "base/address.h"
#include "peer/conn.h"
#include "peer/link.h"
#include "peer/request.h"
#include "peer/table.h"

/* The CM takes the addresses from private data. On RoCE the path shows the truth. */
static bool comes_from(const struct rdma_cm_id *id, const struct rdsx_address *remote)
{
	return !rdma_protocol_roce(id->device, id->port_num) ||
	       !memcmp(&id->route.path_rec->dgid, &remote->ip, sizeof(remote->ip));
}

/* On an error the CM destroys @id, and unless it is -ENOMEM rejects the request. */
int rdsx_request_take(struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	struct rdsx_peer_key key = { .net = id->route.addr.dev_addr.net };
	struct rdsx_handshake remote;
	struct rdsx_peer *peer;
	struct rdsx_conn *conn;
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

	peer = rdsx_peer_get(&key);
	if (IS_ERR(peer))
		return PTR_ERR(peer);
	conn = rdsx_conn_incoming(peer, id, &remote, param);
	if (!conn) {
		err = -ENOMEM;
	} else if (!rdsx_link_offer(peer, conn)) {
		rdsx_conn_free(conn);
		err = -EBUSY;
	}
	rdsx_peer_put(peer);
	return err;
}
