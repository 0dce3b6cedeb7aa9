/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_CANCEL_H
#define RDSX_PEER_CANCEL_H

#include "peer/use.h"

void rdsx_cancel(struct xarray *uses, const struct in6_addr *addr, u16 dport);
void rdsx_cancel_at_close(struct xarray *uses, bool all);

#endif
