/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_CANCEL_H
#define RDSX_LANE_CANCEL_H

#include "lane/lane.h"

/* A socket keeps its senders in an array, by the ids of their associations. */
struct rdsx_sender *rdsx_sender_open(struct rdsx_lane *lane, struct rdsx_port *port);
void rdsx_senders_cancel(struct xarray *senders, const struct in6_addr *addr, u16 dport);
void rdsx_senders_finish(struct xarray *senders, const struct sock *sk);
void rdsx_sender_close(struct rdsx_sender *sender);

/* The caller owns the lane. */
bool rdsx_lingering_expire(struct rdsx_lane *lane, bool all);

#endif
