/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_LINK_H
#define RDSX_PEER_LINK_H

#include "peer/peer.h"

void rdsx_link_init(struct rdsx_peer *peer);
void rdsx_link_begin_exit(struct rdsx_peer *peer);
void rdsx_link_finish_exit(struct rdsx_peer *peer);

void rdsx_link_ask(struct rdsx_peer *peer);
void rdsx_link_use(struct rdsx_peer *peer);
void rdsx_link_unuse(struct rdsx_peer *peer);
bool rdsx_link_offer(struct rdsx_peer *peer, struct rdsx_conn *conn);
bool rdsx_link_is_idle(struct rdsx_peer *peer);
void rdsx_link_reset(struct rdsx_peer *peer, const char *why);
void rdsx_link_hang_up(struct rdsx_peer *peer, const char *why);
void rdsx_link_resume(struct rdsx_peer *peer);

#endif
