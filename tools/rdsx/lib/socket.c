// SPDX-License-Identifier: GPL-2.0-only
/* Sockets, and all that is done by their options: settings, peers and regions. */
#include <errno.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "../librdsx.h"

/* Older copies of <linux/rds.h> lack its name. */
#define SET_TOS	SIOCPROTOPRIVATE

int rdsx_socket(union rdsx_address *local)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*local);
	int err;

	if (fd < 0)
		return -errno;
	if (!local || (!bind(fd, &local->any, rdsx_address_size(local)) &&
		       !getsockname(fd, &local->any, &size)))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

static int set_at_level(int fd, int level, int name, const void *value, socklen_t size)
{
	return setsockopt(fd, level, name, value, size) ? -errno : 0;
}

static int set_rds(int fd, int name, const void *value, socklen_t size)
{
	return set_at_level(fd, SOL_RDS, name, value, size);
}

static int set_tos(int fd, int value)
{
	uint8_t tos = value;

	if (tos != value)
		return -EINVAL;
	return ioctl(fd, SET_TOS, &tos) ? -errno : 0;
}

static int set_send_timeout(int fd, int ms)
{
	struct timeval time = { ms / 1000, ms % 1000 * 1000 };

	return set_at_level(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time));
}

static int set_linger(int fd, int seconds)
{
	struct linger linger = { .l_onoff = seconds >= 0, .l_linger = seconds };

	return set_at_level(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
}

static int set_stages(int fd, int on)
{
	struct rds_rx_trace_so stages = { on ? RDS_MSG_RX_DGRAM_TRACE_MAX : 0, { 0, 1, 2 } };

	return set_rds(fd, SO_RDS_MSG_RXPATH_LATENCY, &stages, sizeof(stages));
}

static const struct {
	int level;
	int name;
	int (*set)(int fd, int value);	/* where the kernel does not take an int */
	int least;
} options[] = {
	[RDSX_OPTION_TOS] = { .set = set_tos },
	[RDSX_OPTION_SEND_BUFFER] = { .level = SOL_SOCKET, .name = SO_SNDBUF },
	[RDSX_OPTION_RECEIVE_BUFFER] = { .level = SOL_SOCKET, .name = SO_RCVBUF },
	[RDSX_OPTION_SEND_TIMEOUT_MS] = { .set = set_send_timeout },
	[RDSX_OPTION_LINGER_S] = { .set = set_linger, .least = -1 },
	[RDSX_OPTION_BUSY_POLL_US] = { .level = SOL_SOCKET, .name = SO_BUSY_POLL },
	[RDSX_OPTION_ZEROCOPY] = { .level = SOL_SOCKET, .name = SO_ZEROCOPY },
	[RDSX_OPTION_REPORT_ERRORS] = { .level = SOL_RDS, .name = RDS_RECVERR },
	[RDSX_OPTION_CONGESTION_MONITOR] = { .level = SOL_RDS, .name = RDS_CONG_MONITOR },
	[RDSX_OPTION_UNREAD] = { .level = SOL_RDS, .name = RDSX_SO_INQ },
	[RDSX_OPTION_TIMESTAMPS] = { .level = SOL_SOCKET, .name = SO_TIMESTAMPNS },
	[RDSX_OPTION_STAGES] = { .set = set_stages },
	[RDSX_OPTION_IO_URING] = { .level = SOL_RDS, .name = RDSX_SO_IO_URING },
};

int rdsx_set_option(int fd, enum rdsx_option option, int value)
{
	if ((size_t)option >= sizeof(options) / sizeof(*options))
		return -ENOPROTOOPT;
	if (value < options[option].least)
		return -EINVAL;
	if (options[option].set)
		return options[option].set(fd, value);
	return set_at_level(fd, options[option].level, options[option].name, &value, sizeof(value));
}

int rdsx_get_device(int fd, struct rdsx_device_info *info)
{
	socklen_t size = sizeof(*info);

	return getsockopt(fd, SOL_RDS, RDSX_SO_DEVICE, info, &size) ? -errno : 0;
}

int rdsx_unacknowledged(int fd)
{
	int bytes;

	return ioctl(fd, SIOCOUTQ, &bytes) ? -errno : bytes;
}

static int set_for_peer(int fd, int name, const union rdsx_address *peer, unsigned int flags)
{
	struct rdsx_peer_args args = { .flags = flags };

	memcpy(&args.addr, peer, rdsx_address_size(peer));
	return set_rds(fd, name, &args, sizeof(args));
}

int rdsx_connect_peer(int fd, const union rdsx_address *peer, unsigned int flags)
{
	return set_for_peer(fd, RDSX_SO_PEER, peer, flags);
}

int rdsx_forget(int fd, const union rdsx_address *peer)
{
	return set_for_peer(fd, RDSX_SO_FORGET, peer, 0);
}

int rdsx_cancel(int fd, const union rdsx_address *to)
{
	return set_rds(fd, RDS_CANCEL_SENT_TO, to, rdsx_address_size(to));
}

static int reset_ipv6(int fd, const union rdsx_address *local, const union rdsx_address *peer,
		      uint8_t tos)
{
	struct rdsx_reset6_args args = { .tos = tos };
	int err;

	memcpy(args.local, &local->v6.sin6_addr, sizeof(args.local));
	if (peer)
		memcpy(args.remote, &peer->v6.sin6_addr, sizeof(args.remote));
	err = set_rds(fd, RDSX_SO_RESET6, &args, sizeof(args));
	return err == -EACCES ? -EPERM : err;
}

int rdsx_reset(int fd, const union rdsx_address *local, const union rdsx_address *peer,
	       uint8_t tos)
{
	struct rdsx_reset_args args = { .tos = tos };

	if (peer && peer->any.sa_family != local->any.sa_family)
		return -EINVAL;
	if (local->any.sa_family == AF_INET6)
		return reset_ipv6(fd, local, peer, tos);
	args.local = local->v4.sin_addr.s_addr;
	args.remote = peer ? peer->v4.sin_addr.s_addr : 0;
	return set_rds(fd, RDSX_SO_RESET, &args, sizeof(args));
}

int rdsx_register(int fd, void *addr, size_t length, unsigned int flags,
		  rds_rdma_cookie_t *cookie)
{
	struct rdsx_region_args args = {
		.addr = (uintptr_t)addr,
		.length = length,
		.cookie_addr = (uintptr_t)cookie,
		.flags = flags,
	};

	return set_rds(fd, RDSX_SO_REGISTER, &args, sizeof(args));
}

int rdsx_free(int fd, rds_rdma_cookie_t cookie)
{
	/* Without the flag, mainline leaves the key alive for a while. */
	struct rds_free_mr_args args = {
		.cookie = cookie,
		.flags = RDS_RDMA_INVALIDATE,
	};

	return set_rds(fd, RDS_FREE_MR, &args, sizeof(args));
}

int rdsx_sync(int fd, rds_rdma_cookie_t cookie, size_t offset, size_t length,
	      unsigned int direction)
{
	struct rdsx_sync_args args = {
		.cookie = cookie,
		.offset = offset,
		.length = length,
		.flags = direction,
	};

	return set_rds(fd, RDSX_SO_SYNC, &args, sizeof(args));
}
