// SPDX-License-Identifier: GPL-2.0-only
/* The address family, and the socket calls that are not about one message. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sockios.h>
#include <asm/ioctls.h>

#include "base/address.h"
#include "peer/cancel.h"
#include "peer/link.h"
#include "peer/table.h"
#include "peer/tx.h"
#include "port/budget.h"
#include "port/inbox.h"
#include "socket/socket.h"

/* No owner: a closed socket would hold the module for an RCU grace period. */
static struct proto proto = {
	.name = "RDSX",
	.obj_size = sizeof(struct rdsx_sock),
};

/* A module that fails to load is freed, whatever sockets it has made. */
static bool is_open;

/* Accepts one host's address. The wildcard gives -EDESTADDRREQ. */
int rdsx_parse_address(const void *sockaddr, int len, struct in6_addr *addr,
		       u16 *port)
{
	const struct sockaddr_in *sin = sockaddr;

	if (len < (int)sizeof(sin->sin_family))
		return -EINVAL;
	if (sin->sin_family != AF_INET)
		return -EAFNOSUPPORT;
	if (len < sizeof(*sin) || ipv4_is_lbcast(sin->sin_addr.s_addr) ||
	    ipv4_is_multicast(sin->sin_addr.s_addr))
		return -EINVAL;
	if (sin->sin_addr.s_addr == htonl(INADDR_ANY))
		return -EDESTADDRREQ;

	rdsx_addr_from_sockaddr(addr, sin);
	*port = ntohs(sin->sin_port);
	return 0;
}

static int rdsx_bind(struct socket *sock, struct sockaddr *sockaddr, int len)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	struct in6_addr addr;
	u16 port;
	int err;

	if (rdsx_parse_address(sockaddr, len, &addr, &port))
		return -EINVAL;

	lock_sock(sock->sk);
	err = rdsx_port_bind(&rs->port, &addr, port);
	if (err == -EADDRNOTAVAIL && rs->rdma_chosen)
		err = -ENOPROTOOPT;
	release_sock(sock->sk);
	return err;
}

static int rdsx_connect(struct socket *sock, struct sockaddr *sockaddr, int len,
			int flags)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	int err;

	lock_sock(sock->sk);
	err = rdsx_parse_address(sockaddr, len, &rs->dest, &rs->dest_port);
	if (!err)
		rs->connected = true;
	release_sock(sock->sk);
	return err;
}

static int rdsx_getname(struct socket *sock, struct sockaddr *sockaddr, int peer)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	struct rdsx_port *port = &rs->port;
	int len = sizeof(struct sockaddr_in);

	lock_sock(sock->sk);
	if (peer && !rs->connected) {
		len = -ENOTCONN;
	} else if (peer) {
		len = rdsx_addr_to_sockaddr(sockaddr, &rs->dest, rs->dest_port);
	} else if (port->bound) {
		len = rdsx_addr_to_sockaddr(sockaddr, &port->key.addr,
					    port->key.number);
	} else {
		memset(sockaddr, 0, len);
		sockaddr->sa_family = rs->connected ? AF_INET : AF_UNSPEC;
	}
	release_sock(sock->sk);
	return len;
}

static __poll_t rdsx_poll(struct file *file, struct socket *sock,
			  poll_table *wait)
{
	struct rdsx_port *port = &rdsx_sock(sock)->port;
	__poll_t mask = 0;
	u64 cleared;

	sock_poll_wait(file, sock, wait);
	if (rdsx_inbox_readable(port))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (rdsx_budget_poll(port))
		mask |= EPOLLOUT | EPOLLWRNORM;

	/* With no monitor, this is how a sender learns to try again. */
	cleared = READ_ONCE(port->ports_cleared);
	if (cleared && !READ_ONCE(port->congestion_monitor)) {
		rdsx_congestion_consume(port, cleared);
		mask |= EPOLLIN | EPOLLRDNORM | EPOLLWRBAND;
	}
	return mask;
}

static int next_datagram_size(struct rdsx_sock *rs)
{
	struct rdsx_datagram *datagram;
	int size;

	mutex_lock(&rs->recv_mutex);
	datagram = rdsx_inbox_datagram(&rs->port);
	size = datagram ? datagram->payload.len : 0;
	mutex_unlock(&rs->recv_mutex);
	return size;
}

static int rdsx_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	int __user *out = (int __user *)arg;

	switch (cmd) {
	case SIOCINQ:
		return put_user(next_datagram_size(rs), out);
	case SIOCOUTQ:
		return put_user(atomic_long_read(&rs->port.send_bytes), out);
	default:
		return -ENOIOCTLCMD;
	}
}

static int rdsx_release(struct socket *sock)
{
	struct rdsx_peer *peer;
	struct rdsx_sock *rs;
	unsigned long id;

	if (!sock->sk)
		return 0;
	rs = rdsx_sock(sock);

	/* Programs count on a datagram sent just before close(). */
	xa_for_each(&rs->peers, id, peer)
		rdsx_tx_push(peer, true);
	rdsx_cancel(&rs->peers, &rs->port, NULL, RDSX_ANY_PORT);
	xa_for_each(&rs->peers, id, peer) {
		rdsx_link_unuse(peer);
		rdsx_peer_put(peer);
	}
	xa_destroy(&rs->peers);
	rdsx_port_close(&rs->port);

	sock_orphan(sock->sk);
	sock_put(sock->sk);
	sock->sk = NULL;
	return 0;
}

static const struct proto_ops ops = {
	.family		= AF_RDS,
	.owner		= THIS_MODULE,
	.release	= rdsx_release,
	.bind		= rdsx_bind,
	.connect	= rdsx_connect,
	.socketpair	= sock_no_socketpair,
	.accept		= sock_no_accept,
	.getname	= rdsx_getname,
	.poll		= rdsx_poll,
	.ioctl		= rdsx_ioctl,
	.listen		= sock_no_listen,
	.shutdown	= sock_no_shutdown,
	.setsockopt	= rdsx_setsockopt,
	.getsockopt	= rdsx_getsockopt,
	.sendmsg	= rdsx_sendmsg,
	.recvmsg	= rdsx_recvmsg,
	.mmap		= sock_no_mmap,
};

static int rdsx_create(struct net *net, struct socket *sock, int protocol,
		       int kern)
{
	struct rdsx_sock *rs;
	struct sock *sk;

	if (!READ_ONCE(is_open))
		return -EAFNOSUPPORT;
	if (sock->type != SOCK_SEQPACKET || protocol)
		return -ESOCKTNOSUPPORT;
	sk = sk_alloc(net, AF_RDS, GFP_KERNEL_ACCOUNT, &proto, kern);
	if (!sk)
		return -ENOMEM;
	sock_init_data(sock, sk);
	sock->ops = &ops;

	rs = rdsx_sock(sock);
	rdsx_port_init(&rs->port);
	xa_init(&rs->peers);
	mutex_init(&rs->recv_mutex);
	return 0;
}

static const struct net_proto_family family = {
	.family	= AF_RDS,
	.create	= rdsx_create,
	.owner	= THIS_MODULE,
};

int rdsx_family_init(void)
{
	int err = proto_register(&proto, true);

	if (err)
		return err;
	err = sock_register(&family);
	if (err == -EEXIST)
		pr_err("AF_RDS is taken by the rds module: stop its users, run 'modprobe -r rds_rdma rds_tcp rds', and load rdsx again\n");
	if (err)
		proto_unregister(&proto);
	return err == -EEXIST ? -EADDRINUSE : err;
}

/* Loading can no longer fail. */
void rdsx_family_open(void)
{
	WRITE_ONCE(is_open, true);
}

void rdsx_family_exit(void)
{
	sock_unregister(AF_RDS);
	rcu_barrier();
	proto_unregister(&proto);
}
