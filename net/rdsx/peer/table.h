/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_TABLE_H
#define RDSX_PEER_TABLE_H

#include "peer/peer.h"

int rdsx_peers_init(void);
void rdsx_peers_exit(void);

struct rdsx_peer *rdsx_peer_get(const struct rdsx_peer_key *key, kuid_t user);
struct rdsx_peer *rdsx_peer_get_existing(const struct rdsx_peer_key *key);
struct rdsx_sender *rdsx_peer_find_sender(struct xarray *senders, const struct rdsx_peer_key *key);
int rdsx_peers_forget(struct net *net, const struct rdsx_address *remote);
int rdsx_peers_reset(struct net *net, const struct rdsx_address *remote);
void rdsx_peers_visit(struct net *net,
		      void (*visit)(struct rdsx_peer *peer, void *data), void *data);

static inline void rdsx_peer_put(struct rdsx_peer *peer)
{
	atomic_dec_return_release(&peer->refs);
}

#endif
