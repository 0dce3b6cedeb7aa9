/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_LOOPBACK_H
#define RDSX_PEER_LOOPBACK_H

#include "peer/peer.h"

void rdsx_loopback_init(struct rdsx_peer *peer);
void rdsx_loopback_start(struct rdsx_peer *peer);
int rdsx_loopback_send(struct rdsx_peer *peer, struct rdsx_port *port,
		       struct rdsx_message *message);

#endif
