/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_PEERS_H
#define RDSX_SOCKET_PEERS_H

#include <linux/rdsx.h>

#include "peer/peer.h"
#include "socket/socket.h"

struct rdsx_sender *rdsx_sock_find_sender(struct rdsx_sock *rs, const struct rdsx_address *addr);
int rdsx_sock_set_tos(struct rdsx_sock *rs, u8 tos);
int rdsx_sock_approach(struct rdsx_sock *rs, const struct rdsx_peer_args *args);
int rdsx_sock_reset(struct rdsx_sock *rs, const struct in6_addr *local,
		    const struct in6_addr *remote, u8 tos);
int rdsx_sock_forget(struct rdsx_sock *rs, const struct rdsx_peer_args *args);
void rdsx_sock_leave_peers(struct rdsx_sock *rs);

/* The bound socket is a user of the association from here until it closes. */
static inline struct rdsx_sender *rdsx_sock_sender(struct rdsx_sock *rs,
						   const struct rdsx_address *addr)
{
	struct rdsx_sender *sender = READ_ONCE(rs->last_sender);

	if (sender && rdsx_addr_equal(&rdsx_peer_of_sender(sender)->association.key.remote, addr))
		return sender;
	return rdsx_sock_find_sender(rs, addr);
}

#endif
