// SPDX-License-Identifier: GPL-2.0-only
/* Socket addresses: a socket's own, and those that it sends to. */

#include "link/listen.h"
#include "port/bind.h"
#include "socket/name.h"
#include "verbs/rails.h"

static __always_inline int parse_name(const void *name, int len, struct rdsx_address *addr,
				      u16 *port)
{
	const sa_family_t *family = name;
	bool v4;

	if (len < (int)sizeof(*family))
		return -EINVAL;
	v4 = *family == AF_INET;
	if (!v4 && *family != AF_INET6)
		return -EAFNOSUPPORT;
	if (len < (v4 ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6)))
		return -EINVAL;
	*port = rdsx_addr_from_sockaddr(addr, name);

	if (!rdsx_addr_is_unicast(addr)) {
		if (!v4)
			return -EPROTOTYPE;
		return rdsx_addr_v4(addr) == htonl(INADDR_ANY) ? -EDESTADDRREQ : -EINVAL;
	}
	return !rdsx_addr_is_v4(addr) && rdsx_addr_needs_scope(addr) && !addr->scope ? -EINVAL : 0;
}

/* Accepts one host's address. The errors are those of connect(). */
int rdsx_parse_name(const void *name, int len, struct rdsx_address *addr, u16 *port)
{
	return parse_name(name, len, addr, port);
}

static bool scopes_differ(const struct rdsx_address *a, const struct rdsx_address *b)
{
	return a->scope && b->scope && a->scope != b->scope;
}

static int bind_to_device(struct rdsx_sock *rs, const struct rdsx_address *addr,
			  u16 port)
{
	int epoch = atomic_read(&rdsx_address_epoch);
	struct net *net = sock_net(&rs->port.sk);
	struct rdsx_address *rail = &rs->port.rail;
	struct rdsx_device *device;
	int err;

	device = rdsx_device_on_rails(net, addr, rail);
	if (IS_ERR(device))
		return PTR_ERR(device) == -ENOMEM ? -ENOMEM : -EADDRNOTAVAIL;
	rs->port.device_epoch = epoch;
	err = rdsx_listen_hold(net, rail);
	if (!err) {
		err = rdsx_device_try_out(device, net, rail) ?:
		      rdsx_port_bind(&rs->port, addr, port, device);
		if (err)
			rdsx_listen_release(net);
	}
	rdsx_device_put(device);
	return err;
}

int rdsx_bind(struct socket *sock, struct sockaddr_unsized *name, int len)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	struct rdsx_address addr;
	u16 port;
	int err;

	if (rdsx_parse_name(name, len, &addr, &port))
		return -EINVAL;

	lock_sock(sock->sk);
	if (rs->port.bound || scopes_differ(&addr, &rs->dest))
		err = -EINVAL;
	else if (!rdsx_addr_is_loopback(&addr))
		err = bind_to_device(rs, &addr, port);
	else if (rs->rdma_chosen)
		err = -EADDRNOTAVAIL;
	else
		err = rdsx_port_bind(&rs->port, &addr, port, NULL);
	if (err == -EADDRNOTAVAIL && rs->rdma_chosen)
		err = -ENOPROTOOPT;
	release_sock(sock->sk);
	return err;
}

/* The socket is closing, and has left its associations. */
void rdsx_unbind(struct rdsx_sock *rs)
{
	bool listening = rs->port.device;

	rdsx_port_close(&rs->port);
	if (listening)
		rdsx_listen_release(sock_net(&rs->port.sk));
}

int rdsx_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	struct rdsx_address addr;
	u16 port;
	int err;

	err = rdsx_parse_name(name, len, &addr, &port);
	if (err)
		return err;

	lock_sock(sock->sk);
	if (rs->port.bound && scopes_differ(&addr, &rs->port.key.addr)) {
		err = -EINVAL;
	} else {
		spin_lock_bh(&rs->port.lock);
		rs->dest = addr;
		rs->dest_port = port;
		spin_unlock_bh(&rs->port.lock);
		rs->connected = true;
	}
	release_sock(sock->sk);
	return err;
}

int rdsx_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	struct rdsx_port *port = &rs->port;
	int len;

	lock_sock(sock->sk);
	if (peer && !rs->connected) {
		len = -ENOTCONN;
	} else if (peer) {
		len = rdsx_addr_to_sockaddr(name, &rs->dest, rs->dest_port);
	} else if (port->bound) {
		len = rdsx_addr_to_sockaddr(name, &port->key.addr, port->key.number);
	} else {
		bool v6 = rs->connected && !rdsx_addr_is_v4(&rs->dest);

		len = v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
		memset(name, 0, len);
		if (rs->connected)
			name->sa_family = v6 ? AF_INET6 : AF_INET;
	}
	release_sock(sock->sk);
	return len;
}

/* Where @rs may send: to @name, or with @len 0 to its default. Errors of sendmsg(). */
int rdsx_destination(struct rdsx_sock *rs, const void *name, int len,
		     struct rdsx_address *addr, u16 *port)
{
	const struct rdsx_address *own = &rs->port.key.addr;
	bool known = true;

	if (!len) {
		lock_sock(&rs->port.sk);
		*addr = rs->dest;
		*port = rs->dest_port;
		known = rs->connected;
		release_sock(&rs->port.sk);
	} else if (parse_name(name, len, addr, port)) {
		return -EINVAL;
	}

	if (!known || !rdsx_port_is_bound(&rs->port))
		return -ENOTCONN;
	if (rdsx_addr_is_v4(addr) != rdsx_addr_is_v4(own))
		return -EOPNOTSUPP;
	return scopes_differ(addr, own) ? -EINVAL : 0;
}
