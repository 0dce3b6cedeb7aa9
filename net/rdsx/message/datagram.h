/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_DATAGRAM_H
#define RDSX_MESSAGE_DATAGRAM_H

#include <linux/rds.h>

#include "base/address.h"
#include "message/payload.h"
#include "wire/header.h"

struct rdsx_region;

/**
 * struct rdsx_datagram - an incoming datagram; it has one owner at a time
 * @node: in its port's inbox
 * @unready_node: in its port's list of those that have a @region
 * @region: which must be synced or released before anyone reads this
 * @access: what the sender did to it
 * @from: the sender's address
 * @sport: and port
 * @tos: of its association
 * @seq: its sequence number
 * @cookie: for the application, or 0
 * @queued_at: by the wall clock, if its socket wanted to know; otherwise 0
 * @stage_began: for RDS_CMSG_RXPATH_LATENCY, by rdsx_trace_clock()
 * @payload: its bytes
 * @storage: of @payload
 */
struct rdsx_datagram {
	struct list_head node;
	struct list_head unready_node;
	struct rdsx_region *region;
	struct rdsx_access access;
	struct rdsx_address from;
	u16 sport;
	u8 tos;
	u64 seq;
	u64 cookie;
	ktime_t queued_at;
	u64 stage_began[RDS_MSG_RX_DGRAM_TRACE_MAX];
	struct rdsx_payload payload;
	u64 storage[];
};

/* Sockets that ask for RDS_CMSG_RXPATH_LATENCY. */
extern atomic_t rdsx_tracing_sockets;

/* A datagram is begun before its socket is known. 0 while none would care. */
static inline u64 rdsx_trace_clock(void)
{
	return unlikely(atomic_read(&rdsx_tracing_sockets)) ? ktime_get_ns() : 0;
}

struct rdsx_datagram *rdsx_datagram_create(u32 len, gfp_t gfp);
void rdsx_datagram_destroy(struct rdsx_datagram *datagram);
size_t rdsx_datagram_footprint(const struct rdsx_datagram *datagram);

#endif
