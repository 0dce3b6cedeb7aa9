/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_TABLE_H
#define RDSX_PEER_TABLE_H

#include "peer/peer.h"

int rdsx_peers_init(void);
void rdsx_peers_exit(void);

struct rdsx_peer *rdsx_peer_get(const struct rdsx_peer_key *key);
struct rdsx_peer *rdsx_peer_next(struct rdsx_peer *peer);

/* Needs no lock, and may sleep. Associations are only ever added. */
#define rdsx_for_each_peer(peer) \
	for (peer = rdsx_peer_next(NULL); peer; peer = rdsx_peer_next(peer))

#endif
