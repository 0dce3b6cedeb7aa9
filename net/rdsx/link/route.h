/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_ROUTE_H
#define RDSX_LINK_ROUTE_H

#include "link/link.h"

extern const char * const rdsx_lane_goes_home;

bool rdsx_route_admit(struct rdsx_association *association, struct rdsx_route *route);
bool rdsx_home_has_links(struct rdsx_link *link);

/* For the link's work. */
struct rdsx_route rdsx_route_choose(struct rdsx_link *link);
void rdsx_route_came_up(struct rdsx_conn *conn);
void rdsx_route_check(struct rdsx_conn *conn);
void rdsx_route_ended(struct rdsx_conn *conn);

static inline struct rdsx_route rdsx_first_route(const struct rdsx_peer_key *key)
{
	return (struct rdsx_route) { .local = key->local, .remote = key->remote };
}

#endif
