/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_DATAGRAM_H
#define RDSX_MESSAGE_DATAGRAM_H

#include <linux/in6.h>

#include "message/payload.h"

struct rdsx_region;

/**
 * struct rdsx_datagram - an incoming datagram; it has one owner at a time
 * @node: in its port's inbox
 * @release_node: in its port's list of those that have a @spent region
 * @spent: a use-once region that must be released before anyone reads this
 * @from: the sender's address
 * @sport: and port
 * @cookie: for the application, or 0
 * @payload: its bytes
 * @storage: of @payload
 */
struct rdsx_datagram {
	struct list_head node;
	struct list_head release_node;
	struct rdsx_region *spent;
	struct in6_addr from;
	u16 sport;
	u64 cookie;
	struct rdsx_payload payload;
	u64 storage[];
};

struct rdsx_datagram *rdsx_datagram_create(u32 len, gfp_t gfp);
void rdsx_datagram_destroy(struct rdsx_datagram *datagram);
size_t rdsx_datagram_footprint(const struct rdsx_datagram *datagram);

#endif
