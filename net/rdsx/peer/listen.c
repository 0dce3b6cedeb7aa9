// SPDX-License-Identifier: GPL-2.0-only
/*
 * Incoming requests, up to the point where they have an association.
 *
 * A CM id keeps its namespace alive, so that could never be deleted if we always
 * listened. Other than the initial one, a namespace has CM ids only while it has
 * a socket on an RDMA address, and for a moment after.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <net/netns/generic.h>

#include "base/address.h"
#include "peer/conn.h"
#include "peer/link.h"
#include "peer/listen.h"
#include "peer/table.h"

#define BACKLOG	1024
/* For datagrams sent just before close(), and for a program that starts again. */
#define LINGER	(2 * HZ)

struct listeners {
	struct net *net;
	struct mutex mutex;	/* guards the rest; held while hanging up */
	unsigned int holders;
	struct rdma_cm_id *v4;
	struct rdma_cm_id *v6;
	struct delayed_work linger;
};

static unsigned int net_id;

/* The CM takes the addresses from private data. On RoCE the path shows the truth. */
static bool comes_from(const struct rdma_cm_id *id, const struct rdsx_address *remote)
{
	return !rdma_protocol_roce(id->device, id->port_num) ||
	       !memcmp(&id->route.path_rec->dgid, &remote->ip, sizeof(remote->ip));
}

/* On an error the CM destroys @id, and unless it is -ENOMEM rejects the request. */
static int take_request(struct rdma_cm_id *id,
			const struct rdma_conn_param *param)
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

static int listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	return take_request(id, &event->param.conn);
}

static int listen_on(struct net *net, const struct rdsx_address *any, u16 port,
		     struct rdma_cm_id **listener)
{
	struct sockaddr_storage name;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(net, listener_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	*listener = id;

	rdsx_addr_to_sockaddr(&name, any, port);
	err = rdma_set_afonly(id, 1) ?:
	      rdma_bind_addr(id, (struct sockaddr *)&name) ?:
	      rdma_listen(id, BACKLOG);
	if (err)
		pr_err_ratelimited("cannot listen on RDMA port %u (%pe): see who does with 'rdma resource show cm_id'\n",
				   port, ERR_PTR(err));
	return err;
}

static void stop_listening(struct listeners *listeners)
{
	if (listeners->v4)
		rdma_destroy_id(listeners->v4);
	if (listeners->v6)
		rdma_destroy_id(listeners->v6);
	listeners->v4 = NULL;
	listeners->v6 = NULL;
}

static int start_listening(struct listeners *listeners)
{
	struct rdsx_address any_v4 = {}, any_v6 = {};
	int err;

	ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &any_v4.ip);
	err = listen_on(listeners->net, &any_v4, RDSX_CM_PORT, &listeners->v4);
	if (!err && ipv6_mod_enabled())
		err = listen_on(listeners->net, &any_v6, RDSX_CM_PORT_V6,
				&listeners->v6);
	if (err)
		stop_listening(listeners);
	return err;
}

static void hang_up(struct rdsx_peer *peer, void *unused)
{
	rdsx_link_hang_up(peer);
}

static void linger_over(struct work_struct *work)
{
	struct listeners *listeners = container_of(work, typeof(*listeners),
						   linger.work);
	struct net *net = listeners->net;

	mutex_lock(&listeners->mutex);
	if (!listeners->holders && listeners->v4) {
		get_net(net);
		stop_listening(listeners);
		rdsx_peers_visit(net, hang_up, NULL);
		rdsx_devices_leave(net);
		put_net(net);
	}
	mutex_unlock(&listeners->mutex);
}

/* @net takes requests until rdsx_listen_release(). */
int rdsx_listen_hold(struct net *net)
{
	struct listeners *listeners = net_generic(net, net_id);
	int err = 0;

	mutex_lock(&listeners->mutex);
	if (!listeners->v4)
		err = start_listening(listeners);
	if (!err)
		listeners->holders++;
	mutex_unlock(&listeners->mutex);
	return err;
}

void rdsx_listen_release(struct net *net)
{
	struct listeners *listeners = net_generic(net, net_id);

	mutex_lock(&listeners->mutex);
	if (!--listeners->holders)
		mod_delayed_work(rdsx_control_wq, &listeners->linger, LINGER);
	mutex_unlock(&listeners->mutex);
}

static int init_namespace(struct net *net)
{
	struct listeners *listeners = net_generic(net, net_id);

	listeners->net = net;
	mutex_init(&listeners->mutex);
	INIT_DELAYED_WORK(&listeners->linger, linger_over);
	return 0;
}

/* There are listeners to stop only when the module is unloaded. */
static void exit_namespace(struct net *net)
{
	struct listeners *listeners = net_generic(net, net_id);

	cancel_delayed_work_sync(&listeners->linger);
	stop_listening(listeners);
}

static struct pernet_operations net_ops = {
	.init = init_namespace,
	.exit = exit_namespace,
	.id = &net_id,
	.size = sizeof(struct listeners),
};

int rdsx_listen_init(void)
{
	int err = register_pernet_subsys(&net_ops);

	if (err)
		return err;
	err = rdsx_listen_hold(&init_net);
	if (err)
		rdsx_listen_exit();
	return err;
}

void rdsx_listen_exit(void)
{
	unregister_pernet_subsys(&net_ops);
}
