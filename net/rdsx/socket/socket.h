/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_SOCKET_H
#define RDSX_SOCKET_SOCKET_H

#include <linux/net.h>

#include "base/abi.h"
#include "port/port.h"

struct rdsx_sender;

/* A bit above any key: see struct rdsx_sock. */
#define RDSX_SILENT_ONE_KEY	BIT_ULL(32)
#define RDSX_SILENT_ANY_KEY	U64_MAX

/**
 * struct rdsx_sock - an AF_RDS socket
 * @port: first, as it begins with the struct sock
 * @node: in the list of all
 * @dest: the default destination; changed under the socket lock and the port's
 * @dest_port: and its port
 * @connected: there is one
 * @rdma_chosen: SO_RDS_TRANSPORT has been set
 * @tos: of its associations; under the socket lock until @tos_fixed
 * @tos_fixed: it has chosen one
 * @report_errors: RDS_RECVERR
 * @tells_unread: RDSX_SO_INQ
 * @trace: SO_RDS_MSG_RXPATH_LATENCY, under @recv_mutex
 * @senders: by the ids of their associations
 * @watches: by the same ids, its subscriptions; under @recv_mutex
 * @last_sender: the one that it has sent by last
 * @deferred: the one that owes it a doorbell, or NULL
 * @silent_key: 0, or the one key that it has written to without a message, with
 *	RDSX_SILENT_ONE_KEY, or RDSX_SILENT_ANY_KEY
 * @repeats_writes: it has used RDSX_RDMA_REPEATABLE. Set without a lock, and never cleared.
 * @recv_mutex: makes the inbox's one reader
 */
struct rdsx_sock {
	struct rdsx_port port;
	struct list_head node;

	struct rdsx_address dest;
	u16 dest_port;
	bool connected;
	bool rdma_chosen;
	u8 tos;
	bool tos_fixed;
	bool report_errors;
	bool tells_unread;
	struct rds_rx_trace_so trace;

	struct xarray senders;
	struct xarray watches;
	struct rdsx_sender *last_sender;
	struct rdsx_sender *deferred;
	atomic64_t silent_key;
	bool repeats_writes;

	struct mutex recv_mutex;	/* see above */
};

static inline struct rdsx_sock *rdsx_sock(const struct socket *sock)
{
	return container_of(sock->sk, struct rdsx_sock, port.sk);
}

/* What SO_RDS_TRANSPORT reads for a loopback address; mainline has no name for it. */
#define RDSX_TRANS_LOOPBACK	3

static inline int rdsx_sock_transport(const struct rdsx_sock *rs)
{
	if (rdsx_port_is_bound(&rs->port))
		return rdsx_addr_is_loopback(&rs->port.key.addr) ? RDSX_TRANS_LOOPBACK :
								   RDS_TRANS_IB;
	return READ_ONCE(rs->rdma_chosen) ? RDS_TRANS_IB : RDS_TRANS_NONE;
}

void rdsx_sockets_add(struct rdsx_sock *rs);
void rdsx_sockets_remove(struct rdsx_sock *rs);
void rdsx_sockets_visit(struct net *net,
			void (*visit)(struct rdsx_sock *rs, void *data), void *data);

#endif
