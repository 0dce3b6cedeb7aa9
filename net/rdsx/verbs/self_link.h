/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_SELF_LINK_H
#define RDSX_VERBS_SELF_LINK_H

#include <rdma/rdma_cm.h>

#include "base/address.h"

/* Of every connection. rxe takes 7 for no limit, and would never report a dead peer. */
#define RDSX_TRANSPORT_RETRIES	6
/* Requests that may be outstanding on a self link. */
#define RDSX_SELF_LINK_DEPTH	95

/* An RC connection from a device to itself. It carries local requests and atomics. */
struct rdsx_self_link;

struct rdsx_self_link *rdsx_self_link_create(struct ib_pd *pd, struct net *net,
					     const struct rdsx_address *addr);
struct ib_qp *rdsx_self_link_qp(const struct rdsx_self_link *link);
void rdsx_self_link_destroy(struct rdsx_self_link *link);

#endif
