/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_CANCEL_H
#define RDSX_PEER_CANCEL_H

#include "peer/peer.h"

#define RDSX_ANY_PORT	(-1)

void rdsx_cancel(struct xarray *peers, struct rdsx_port *port,
		 const struct in6_addr *addr, int dport);
void rdsx_cancel_at_close(struct xarray *peers, struct rdsx_port *port);

#endif
