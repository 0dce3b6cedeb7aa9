// SPDX-License-Identifier: GPL-2.0-only
/* Incoming requests, up to the point where they have an association. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "base/address.h"
#include "peer/conn.h"
#include "peer/link.h"
#include "peer/listen.h"
#include "peer/table.h"

#define BACKLOG	1024

static struct rdma_cm_id *listener;

/* An error makes the CM reject the request and destroy @id. */
static int take_request(struct rdma_cm_id *id,
			const struct rdma_conn_param *param)
{
	struct rdma_addr *addr = &id->route.addr;
	struct rdsx_peer_key key = { .net = addr->dev_addr.net };
	struct rdsx_handshake remote;
	struct rdsx_peer *peer;
	struct rdsx_conn *conn;
	int err;

	err = rdsx_handshake_decode(&remote, param->private_data,
				    param->private_data_len, true);
	if (err)
		return err;

	rdsx_addr_from_sockaddr(&key.local, &addr->src_addr);
	rdsx_addr_from_sockaddr(&key.remote, &addr->dst_addr);
	if (addr->src_addr.ss_family != AF_INET ||
	    remote.recipient != rdsx_addr_v4(&key.local) ||
	    remote.sender != rdsx_addr_v4(&key.remote))
		return -EADDRNOTAVAIL;
	key.tos = remote.tos;
	key.mirror = ipv6_addr_equal(&key.local, &key.remote);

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

static int listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	return take_request(id, &event->param.conn);
}

int rdsx_listen_init(void)
{
	struct sockaddr_in any = {
		.sin_family = AF_INET,
		.sin_port = htons(RDSX_CM_PORT),
	};
	int err;

	listener = rdma_create_id(&init_net, listener_event, NULL, RDMA_PS_TCP,
				  IB_QPT_RC);
	if (IS_ERR(listener))
		return PTR_ERR(listener);

	err = rdma_bind_addr(listener, (struct sockaddr *)&any) ?:
	      rdma_listen(listener, BACKLOG);
	if (err) {
		pr_err("cannot listen on RDMA port %u (%pe): see who does with 'rdma resource show cm_id'\n",
		       RDSX_CM_PORT, ERR_PTR(err));
		rdma_destroy_id(listener);
	}
	return err;
}

void rdsx_listen_exit(void)
{
	rdma_destroy_id(listener);
}
