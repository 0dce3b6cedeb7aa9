/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_LANES_H
#define RDSX_PEER_LANES_H

#include "peer/peer.h"

struct rdsx_peer *rdsx_peer_create(const struct rdsx_peer_key *key, unsigned long id,
				   struct rdsx_census *census);
void rdsx_peer_begin_exit(struct rdsx_peer *peer);
void rdsx_peer_destroy(struct rdsx_peer *peer);

struct rdsx_link *rdsx_peer_link_for_request(struct rdsx_peer *peer, unsigned int lane, bool joins);
void rdsx_peer_arrange_soon(struct rdsx_peer *peer);
void rdsx_peer_ask(struct rdsx_peer *peer);
bool rdsx_peer_is_needed(struct rdsx_peer *peer);
void rdsx_peer_reset(struct rdsx_peer *peer, const char *why);

#endif
