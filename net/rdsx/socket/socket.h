/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_SOCKET_H
#define RDSX_SOCKET_SOCKET_H

#include <linux/net.h>

#include "port/port.h"

struct rdsx_peer;

/* A bit above any key: see struct rdsx_sock. */
#define RDSX_SILENT_ONE_KEY	BIT_ULL(32)
#define RDSX_SILENT_ANY_KEY	U64_MAX

/**
 * struct rdsx_sock - an AF_RDS socket
 * @port: first, as it begins with the struct sock
 * @dest: the default destination, under the socket lock
 * @dest_port: and its port
 * @connected: there is one
 * @rdma_chosen: SO_RDS_TRANSPORT has been set
 * @report_errors: RDS_RECVERR
 * @peers: by id, the associations that count it as a user
 * @last_peer: the one that it sent to last
 * @deferred: the one that owes it a doorbell, or NULL
 * @silent_key: 0, or the one key that it has written to without a message, with
 *	RDSX_SILENT_ONE_KEY, or RDSX_SILENT_ANY_KEY
 * @recv_mutex: makes the inbox's one reader
 */
struct rdsx_sock {
	struct rdsx_port port;

	struct in6_addr dest;
	u16 dest_port;
	bool connected;
	bool rdma_chosen;
	bool report_errors;

	struct xarray peers;
	struct rdsx_peer *last_peer;
	struct rdsx_peer *deferred;
	atomic64_t silent_key;

	struct mutex recv_mutex;	/* see above */
};

static inline struct rdsx_sock *rdsx_sock(const struct socket *sock)
{
	return container_of(sock->sk, struct rdsx_sock, port.sk);
}

int rdsx_family_init(void);
void rdsx_family_open(void);
void rdsx_family_exit(void);

int rdsx_parse_address(const void *sockaddr, int len, struct in6_addr *addr,
		       u16 *port);

int rdsx_sendmsg(struct socket *sock, struct msghdr *msg, size_t len);
int rdsx_recvmsg(struct socket *sock, struct msghdr *msg, size_t size,
		 int flags);
int rdsx_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
		    unsigned int len);
int rdsx_getsockopt(struct socket *sock, int level, int name,
		    char __user *value, int __user *len);

#endif
