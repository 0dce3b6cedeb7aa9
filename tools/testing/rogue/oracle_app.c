// SPDX-License-Identifier: GPL-2.0-only
/*
 * An application on the rdsx under test, which does what oracle_peer orders. It uses
 * nothing but a socket, and of that only what every release has.
 */

#include <err.h>
#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "oracle_app.h"

#define BUFFER_BYTES	(4 * MIB)
#define PIECE_BYTES	2100
#define PIECE_STRIDE	4096
/* Gives up before the peer does, which can then say what was missing. */
#define PATIENCE_MS	(WAIT_MS / 2)

static struct sockaddr_in local;
static int fd = -1;
static __u32 downs, restarts;
static alignas(REGION_BYTES) __u8 region[APP_REGION_BYTES];
static alignas(REGION_BYTES) __u8 operand[MIB];
static __u8 received[LONGEST_DATAGRAM];

static int set_option(int option, int value)
{
	return setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value)) ? -errno : 0;
}

static int open_socket(void)
{
	struct sockaddr_in name = with_port(local, APP_PORT);

	downs = 0;
	restarts = 0;
	fd = rdsx_open(&name);
	if (fd < 0)
		return fd;
	return set_option(SO_SNDBUFFORCE, BUFFER_BYTES) ?: set_option(SO_RCVBUFFORCE, BUFFER_BYTES);
}

static int reset(struct in_addr peer)
{
	struct rdsx_reset_args args = { .local = local.sin_addr.s_addr, .remote = peer.s_addr };

	return setsockopt(fd, SOL_RDS, RDSX_SO_RESET, &args, sizeof(args)) ? -errno : 0;
}

/* Counts the events on the way. */
static int next_item(struct rdsx_item *item, enum rdsx_item_kind kind, int ms)
{
	for (;;) {
		int error = rdsx_receive(fd, received, sizeof(received), item, ms);

		if (error)
			return error;
		if (item->kind != RDSX_ITEM_PEERS)
			return item->kind == kind ? 0 : -ENOMSG;
		for (unsigned int i = 0; i < item->count; i++) {
			downs += item->peers[i].event == RDSX_PEER_DOWN;
			restarts += item->peers[i].event == RDSX_PEER_RESTARTED;
		}
	}
}

static int receive(struct digest *digest, int ms)
{
	struct rdsx_item item;
	int error = next_item(&item, RDSX_ITEM_DATAGRAM, ms);

	if (error)
		return error;
	if (item.length > sizeof(received))
		return -EMSGSIZE;
	*digest = (struct digest) {
		.from = item.from.sin_addr,
		.port = ntohs(item.from.sin_port),
		.len = item.length,
		.hash = hash_of(received, item.length),
		.cookie = item.cookie,
	};
	return 0;
}

static int lend(const struct order *order, struct result *result)
{
	struct rdsx_message message = { &order->peer, pattern(order->index), NOTICE_BYTES, 0 };
	rds_rdma_cookie_t cookie;
	int error;

	memcpy(region, pattern(order->index), sizeof(region));
	error = rdsx_register(fd, region, sizeof(region), order->flags, &cookie);
	if (error)
		return error;
	result->cookie = cookie;
	return rdsx_send_cookie(fd, &message, cookie);
}

static int operate(const struct order *order, struct result *result)
{
	struct rdsx_message message = { &order->peer, pattern(order->index), NOTICE_BYTES, 0 };
	struct rdsx_operation operation = {
		.cookie = order->cookie,
		.offset = order->offset,
		.local = operand,
		.length = order->len,
		.flags = order->flags | RDS_RDMA_NOTIFY_ME,
	};
	struct rdsx_item item;
	int error;

	if (order->len > sizeof(operand))
		return -EMSGSIZE;
	memcpy(operand, pattern(order->index), order->len);
	error = rdsx_post(fd, &message, &operation) ?:
		next_item(&item, RDSX_ITEM_STATUSES, PATIENCE_MS);
	if (error)
		return error;
	result->status = item.statuses[0].status;
	result->hash = hash_of(operand, order->len);
	return 0;
}

/* Two or three pieces in each 4096 bytes: few enough not to be copied at once. */
static int send_lent(const struct order *order)
{
	static struct iovec pieces[sizeof(operand) / PIECE_STRIDE];
	struct msghdr message = {
		.msg_name = (void *)&order->peer,
		.msg_namelen = sizeof(order->peer),
		.msg_iov = pieces,
	};
	struct rdsx_item completion;
	int error;

	if (order->len > ARRAY_SIZE(pieces) * PIECE_BYTES)
		return -ERANGE;
	for (__u32 at = 0; at < order->len; at += PIECE_BYTES) {
		struct iovec *piece = &pieces[message.msg_iovlen];

		piece->iov_base = operand + message.msg_iovlen++ * PIECE_STRIDE;
		piece->iov_len = order->len - at < PIECE_BYTES ? order->len - at : PIECE_BYTES;
		memcpy(piece->iov_base, pattern(order->index) + at, piece->iov_len);
	}
	error = set_option(SO_ZEROCOPY, 1);
	if (!error && sendmsg(fd, &message, MSG_ZEROCOPY) < 0)
		error = -errno;
	/* To the library, a completion is an empty datagram. */
	return error ?: next_item(&completion, RDSX_ITEM_DATAGRAM, PATIENCE_MS);
}

static int obey(const struct order *order, struct result *result)
{
	struct rdsx_message message = {
		&order->peer, pattern(order->index), order->len, order->flags,
	};
	int error;

	switch (order->task) {
	case APP_OPEN:
		return open_socket();
	case APP_CLOSE:
		return close(fd) ? -errno : 0;
	case APP_RCVBUF:
		return set_option(SO_RCVBUFFORCE, order->len);
	case APP_SUBSCRIBE:
		return rdsx_subscribe(fd, &order->peer);
	case APP_RESET:
		return reset(order->peer.sin_addr);
	case APP_SEND:
		return order->len > LONGEST_DATAGRAM ? -ERANGE : rdsx_send(fd, &message);
	case APP_SEND_LENT:
		return send_lent(order);
	case APP_RECEIVE:
		return receive(&result->datagram, order->flags & MSG_DONTWAIT ? 0 : PATIENCE_MS);
	case APP_LEND:
		return lend(order, result);
	case APP_FREE:
		error = rdsx_free(fd, order->cookie);
		result->hash = hash_of(region, sizeof(region));
		return error;
	case APP_OPERATE:
		return operate(order, result);
	}
	return -EOPNOTSUPP;
}

static int accept_peer(void)
{
	struct sockaddr_in name = with_port(local, ORDERS_TCP_PORT);
	int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1, peer;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, (struct sockaddr *)&name, sizeof(name)) || listen(listener, 1))
		err(1, "give an address of this host: TCP port %d", ORDERS_TCP_PORT);
	puts("ready");
	fflush(stdout);
	peer = accept(listener, NULL, NULL);
	if (peer < 0)
		err(1, "accept");
	close(listener);
	return peer;
}

int main(int argc, char **argv)
{
	struct order order;
	int peer;

	if (argc != 2)
		errx(2, "give an address: oracle_app TARGET");
	local = parse_address(argv[1]);
	peer = accept_peer();
	while (recv(peer, &order, sizeof(order), MSG_WAITALL) == sizeof(order)) {
		struct result result = {};

		result.error = obey(&order, &result);
		result.downs = downs;
		result.restarts = restarts;
		if (send(peer, &result, sizeof(result), MSG_NOSIGNAL) != sizeof(result))
			err(1, "cannot answer");
	}
	return 0;
}
