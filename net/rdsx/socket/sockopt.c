// SPDX-License-Identifier: GPL-2.0-only

#include <linux/rdsx.h>

#include "lane/cancel.h"
#include "port/regions.h"
#include "socket/cmsg.h"
#include "socket/info.h"
#include "socket/peers.h"
#include "socket/sockopt.h"
#include "socket/stamps.h"

/* The classic structures come in exactly one size. */
static int copy_classic(void *to, size_t size, sockptr_t value, unsigned int len)
{
	return len == size ? copy_safe_from_sockptr(to, size, value, len) : -EINVAL;
}

/* Ours may come longer, if all beyond the first @used bytes is zero. */
static int copy_growable(void *to, size_t size, size_t used, sockptr_t value,
			 unsigned int len)
{
	int zeroed;

	if (len < size || len > PAGE_SIZE)
		return -EINVAL;
	zeroed = check_zeroed_sockptr(value, used, len - used);
	if (zeroed < 0 || copy_from_sockptr(to, value, used))
		return -EFAULT;
	return zeroed ? 0 : -EINVAL;
}

static int add_region(struct rdsx_sock *rs, struct rdsx_region_spec spec)
{
	u64 cookie;
	int err = rdsx_port_add_region(&rs->port, &spec, &cookie);

	return err == -ENOBUFS ? -ENOMEM : err;
}

static int get_mr(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_args args;

	return copy_classic(&args, sizeof(args), value, len) ?:
	       add_region(rs, rdsx_classic_spec(&args));
}

/* A key works for every peer of the device, so the destination is not needed. */
static int get_mr_for_dest(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_for_dest_args args;

	return copy_classic(&args, sizeof(args), value, len) ?:
	       add_region(rs, rdsx_classic_spec(&args.region));
}

static int register_region(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	const u32 for_writes = RDSX_REGION_WRITE_ONLY | RDSX_REGION_EVENTS |
			       RDSX_REGION_EVENT_RANGES;
	struct rdsx_region_args args;
	int err = copy_growable(&args, sizeof(args),
				offsetof(typeof(args), reserved), value, len);

	if (err)
		return err;
	if (args.flags & ~(RDSX_REGION_READ_ONLY | RDSX_REGION_USE_ONCE | for_writes) ||
	    (args.flags & RDSX_REGION_READ_ONLY && args.flags & for_writes))
		return -EINVAL;

	if (args.flags & RDSX_REGION_EVENT_RANGES)
		args.flags |= RDSX_REGION_EVENTS;
	return add_region(rs, (struct rdsx_region_spec) {
		.addr = args.addr,
		.len = args.length,
		.cookie_out = u64_to_user_ptr(args.cookie_addr),
		.flags = args.flags,
	});
}

static int free_mr(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_free_mr_args args;
	int err = copy_classic(&args, sizeof(args), value, len);

	if (err)
		return err;
	/* This asks to invalidate all released regions. They already are. */
	if (!args.cookie)
		return rdsx_sock_transport(rs) == RDS_TRANS_IB ? 0 : -EINVAL;
	return rdsx_port_free_region(&rs->port, args.cookie);
}

static int sync_region(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct rdsx_sync_args args;
	int err = copy_growable(&args, sizeof(args),
				offsetof(typeof(args), reserved), value, len);

	if (err)
		return err;
	if (args.flags != RDSX_SYNC_FOR_CPU && args.flags != RDSX_SYNC_FOR_DEVICE)
		return -EINVAL;
	return rdsx_port_sync_region(&rs->port, args.cookie, args.offset,
				     args.length, args.flags == RDSX_SYNC_FOR_CPU);
}

static int cancel_sent_to(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct sockaddr_in6 name;
	struct rdsx_address addr;
	u16 port;

	if (!rdsx_port_is_bound(&rs->port))
		return -ENOTCONN;
	if (len < sizeof(struct sockaddr_in))
		return -EINVAL;
	if (copy_from_sockptr(&name, value, min_t(size_t, len, sizeof(name))))
		return -EFAULT;
	if (name.sin6_family == AF_INET6 && len < sizeof(name))
		return -EINVAL;

	port = rdsx_addr_from_sockaddr(&addr, &name);
	rdsx_senders_cancel(&rs->senders, &addr.ip, port);
	return 0;
}

static int with_peer_args(struct rdsx_sock *rs, sockptr_t value, unsigned int len,
			  int (*act)(struct rdsx_sock *rs,
				     const struct rdsx_peer_args *args))
{
	struct rdsx_peer_args args;

	return copy_growable(&args, sizeof(args), offsetof(typeof(args), reserved),
			     value, len) ?:
	       act(rs, &args);
}

static int reset_peer(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct in6_addr local, remote;
	struct rdsx_reset_args args;
	int err = copy_classic(&args, sizeof(args), value, len);

	if (err)
		return err;
	ipv6_addr_set_v4mapped(args.local, &local);
	ipv6_addr_set_v4mapped(args.remote, &remote);
	return rdsx_sock_reset(rs, &local, args.remote ? &remote : NULL, args.tos);
}

static int reset_peer6(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct in6_addr local, remote;
	struct rdsx_reset6_args args;
	int err = copy_classic(&args, sizeof(args), value, len);

	if (err)
		return err;
	memcpy(&local, args.local, sizeof(local));
	memcpy(&remote, args.remote, sizeof(remote));
	err = rdsx_sock_reset(rs, &local, ipv6_addr_any(&remote) ? NULL : &remote, args.tos);
	/* That is Oracle's errno. Our reset for IPv4 was released with the other. */
	return err == -EPERM ? -EACCES : err;
}

static int trace_latency(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_rx_trace_so trace;

	return copy_classic(&trace, sizeof(trace), value, len) ?:
	       rdsx_stamps_trace(rs, &trace);
}

static int choose_transport(struct rdsx_sock *rs, sockptr_t value, unsigned int len)
{
	struct sock *sk = &rs->port.sk;
	int transport, err;

	lock_sock(sk);
	if (rs->rdma_chosen || rs->port.bound)
		err = -EOPNOTSUPP;
	else
		err = copy_classic(&transport, sizeof(transport), value, len);
	if (!err && (transport < 0 || transport >= RDS_TRANS_COUNT))
		err = -EINVAL;
	else if (!err && transport != RDS_TRANS_IB)
		err = -ENOPROTOOPT;
	else if (!err)
		WRITE_ONCE(rs->rdma_chosen, true);
	release_sock(sk);
	return err;
}

static int set_switch(struct rdsx_sock *rs, int name, sockptr_t value,
		      unsigned int len)
{
	int on, err = copy_safe_from_sockptr(&on, sizeof(on), value, len);

	if (err)
		return err;
	if (name == RDS_RECVERR)
		WRITE_ONCE(rs->report_errors, on);
	else if (name == RDSX_SO_INQ)
		WRITE_ONCE(rs->tells_unread, on);
	else if (name == RDSX_SO_IO_URING)
		WRITE_ONCE(rs->port.for_io_uring, on);
	else
		rdsx_congestion_monitor(&rs->port, on);
	return 0;
}

int rdsx_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
		    unsigned int len)
{
	struct rdsx_sock *rs = rdsx_sock(sock);

	if (level != SOL_RDS)
		return -ENOPROTOOPT;

	switch (name) {
	case RDS_CANCEL_SENT_TO:
		return cancel_sent_to(rs, value, len);
	case RDS_GET_MR:
		return get_mr(rs, value, len);
	case RDS_GET_MR_FOR_DEST:
		return get_mr_for_dest(rs, value, len);
	case RDS_FREE_MR:
		return free_mr(rs, value, len);
	case RDS_RECVERR:
	case RDS_CONG_MONITOR:
	case RDSX_SO_INQ:
	case RDSX_SO_IO_URING:
		return set_switch(rs, name, value, len);
	case SO_RDS_TRANSPORT:	/* and RDSX_SO_RESET */
		return len == sizeof(struct rdsx_reset_args) ?
		       reset_peer(rs, value, len) : choose_transport(rs, value, len);
	case SO_RDS_TRANSPORT_ORACLE:
		return choose_transport(rs, value, len);
	case RDSX_SO_RESET6:
		return reset_peer6(rs, value, len);
	case SO_RDS_MSG_RXPATH_LATENCY:
		return trace_latency(rs, value, len);
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMP_NEW:
		return len == sizeof(int) ?
		       sock_setsockopt(sock, SOL_SOCKET, name, value, len) : -EINVAL;
	case RDSX_SO_PEER:
		return with_peer_args(rs, value, len, rdsx_sock_approach);
	case RDSX_SO_FORGET:
		return with_peer_args(rs, value, len, rdsx_sock_forget);
	case RDSX_SO_REGISTER:
		return register_region(rs, value, len);
	case RDSX_SO_SYNC:
		return sync_region(rs, value, len);
	default:
		return -ENOPROTOOPT;
	}
}

static int give_option(char __user *value, int __user *len, const void *from, int size)
{
	int room;

	if (get_user(room, len))
		return -EFAULT;
	if (room < size)
		return -EINVAL;
	return copy_to_user(value, from, size) || put_user(size, len) ? -EFAULT : 0;
}

static int describe_device(struct rdsx_sock *rs, char __user *value,
			   int __user *len)
{
	struct rdsx_device_info info = {};
	struct rdsx_device *device;

	if (!rdsx_port_is_bound(&rs->port))
		return -ENOTCONN;
	device = rdsx_port_device(&rs->port, NULL);
	if (IS_ERR(device))
		return PTR_ERR(device);

	strscpy(info.name, device->name, sizeof(info.name));
	info.flags = (device->iwarp ? RDSX_DEVICE_IWARP : 0) |
		     (device->atomics ? RDSX_DEVICE_ATOMICS : RDSX_DEVICE_CPU_ATOMICS) |
		     (device->masked_atomics ? RDSX_DEVICE_MASKED_ATOMICS : 0) |
		     RDSX_DEVICE_PEER_ATOMICS;
	info.max_region_pages = device->max_region_pages;
	info.max_region_bytes = rdsx_max_region_bytes(device);
	info.max_transfer_bytes = RDSX_MAX_TRANSFER;
	info.max_direct_read = device->max_direct_read;
	rdsx_device_put(device);
	return give_option(value, len, &info, sizeof(info));
}

int rdsx_getsockopt(struct socket *sock, int level, int name,
		    char __user *value, int __user *len)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	int number;

	if (level != SOL_RDS)
		return -ENOPROTOOPT;

	switch (name) {
	case RDS_RECVERR:
		number = READ_ONCE(rs->report_errors);
		return give_option(value, len, &number, sizeof(number));
	case RDSX_SO_IO_URING:
		number = READ_ONCE(rs->port.for_io_uring);
		return give_option(value, len, &number, sizeof(number));
	case RDSX_SO_INQ:
		number = READ_ONCE(rs->tells_unread);
		return give_option(value, len, &number, sizeof(number));
	case SO_RDS_TRANSPORT:
	case SO_RDS_TRANSPORT_ORACLE:
		number = rdsx_sock_transport(rs);
		return give_option(value, len, &number, sizeof(number));
	case RDSX_SO_DEVICE:
		return describe_device(rs, value, len);
	case RDS_INFO_FIRST ... RDS_INFO_LAST:
		return rdsx_info(sock_net(sock->sk), name, value, len);
	default:
		return -ENOPROTOOPT;
	}
}
