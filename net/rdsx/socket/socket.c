// SPDX-License-Identifier: GPL-2.0-only
/* The list of all sockets. */

#include "socket/socket.h"

/* Every socket, for all who list them. Ports' locks nest inside. */
static LIST_HEAD(sockets);
static DEFINE_MUTEX(sockets_mutex);

void rdsx_sockets_visit(struct net *net,
			void (*visit)(struct rdsx_sock *rs, void *data), void *data)
{
	struct rdsx_sock *rs;

	mutex_lock(&sockets_mutex);
	list_for_each_entry(rs, &sockets, node)
		if (net_eq(sock_net(&rs->port.sk), net))
			visit(rs, data);
	mutex_unlock(&sockets_mutex);
}

void rdsx_sockets_add(struct rdsx_sock *rs)
{
	guard(mutex)(&sockets_mutex);
	list_add_tail(&rs->node, &sockets);
}

void rdsx_sockets_remove(struct rdsx_sock *rs)
{
	guard(mutex)(&sockets_mutex);
	list_del(&rs->node);
}
