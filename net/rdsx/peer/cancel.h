/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_CANCEL_H
#define RDSX_PEER_CANCEL_H

#include "peer/peer.h"

#define RDSX_ANY_PORT	(-1)

unsigned long rdsx_cancel_deadline(void);
void rdsx_cancel(struct rdsx_peer *peer, struct rdsx_port *port, int dport,
		 unsigned long deadline);

#endif
