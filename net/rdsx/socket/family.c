// SPDX-License-Identifier: GPL-2.0-only
/* The address family, and the socket calls that are not about one message. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/compat.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sockios.h>
#include <asm/ioctls.h>

#include "port/bind.h"
#include "port/budget.h"
#include "port/congestion.h"
#include "port/inbox.h"
#include "socket/family.h"
#include "socket/name.h"
#include "socket/peers.h"
#include "socket/recvmsg.h"
#include "socket/sendmsg.h"
#include "socket/sockopt.h"
#include "socket/stamps.h"

#define PORT_CLEARED	(EPOLLIN | EPOLLRDNORM | EPOLLWRBAND)

/* No owner: a closed socket would hold the module for an RCU grace period. */
static struct proto proto = {
	.name = "RDSX",
	.obj_size = sizeof(struct rdsx_sock),
};

/* A module that fails to load is freed, whatever sockets it has made. */
static bool is_open;

static __poll_t rdsx_poll(struct file *file, struct socket *sock,
			  poll_table *wait)
{
	struct rdsx_port *port = &rdsx_sock(sock)->port;
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);
	if (rdsx_inbox_readable(port))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (rdsx_budget_poll(port) && !timer_pending(&port->stall))
		mask |= EPOLLOUT | EPOLLWRNORM;
	if (!(mask & EPOLLIN) || !(mask & EPOLLOUT))
		rdsx_port_stop_polling(port);

	/* With no monitor, this is how a sender learns to try again. */
	if (rdsx_congestion_hints(port))
		mask |= PORT_CLEARED;
	return mask;
}

static int tell_next_size(struct rdsx_sock *rs, int __user *out)
{
	struct rdsx_datagram *datagram;
	int size;

	if (mutex_lock_killable(&rs->recv_mutex))
		return -EINTR;
	datagram = rdsx_inbox_datagram(&rs->port);
	size = datagram ? rdsx_datagram_first(datagram).len : 0;
	mutex_unlock(&rs->recv_mutex);
	return put_user(size, out);
}

static int rdsx_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	u8 __user *tos = (u8 __user *)arg;
	int __user *out = (int __user *)arg;
	u8 value;

	switch (cmd) {
	case SIOCINQ:
		return tell_next_size(rs, out);
	case SIOCOUTQ:
		return put_user(atomic_long_read(&rs->port.send_bytes), out);
	case SIOCRDSSETTOS:
		return get_user(value, tos) ?: rdsx_sock_set_tos(rs, value);
	case SIOCRDSGETTOS:
		return put_user(READ_ONCE(rs->tos), tos);
	default:
		return -ENOIOCTLCMD;
	}
}

#ifdef CONFIG_COMPAT
static int rdsx_compat_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	return rdsx_ioctl(sock, cmd, (unsigned long)compat_ptr(arg));
}
#endif

static int rdsx_release(struct socket *sock)
{
	struct rdsx_sock *rs;

	if (!sock->sk)
		return 0;
	rs = rdsx_sock(sock);

	rdsx_sockets_remove(rs);
	rdsx_sock_leave_peers(rs);
	rdsx_unbind(rs);
	rdsx_stamps_close(rs);
	kfree(rs->port.spare_op);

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
#ifdef CONFIG_COMPAT
	.compat_ioctl	= rdsx_compat_ioctl,
#endif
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
	xa_init(&rs->senders);
	xa_init(&rs->watches);
	mutex_init(&rs->recv_mutex);
	rdsx_sockets_add(rs);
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
