/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_STATUS_H
#define RDSX_PEER_STATUS_H

#include <rdma/ib_verbs.h>

#include "peer/peer.h"

struct rdsx_peer_status {
	enum rdsx_state state;
	enum rdsx_kind kind;
	struct rdsx_link_history history;
	u64 next_seq;
	u64 queued_bytes;
	u32 nr_lingering;
	u64 lingering_memory;
	u32 nr_lanes;		/* that are up */
	bool sending;

	/* Zero unless lane 0 is up. */
	char device[IB_DEVICE_NAME_MAX];
	union ib_gid local_gid;
	union ib_gid remote_gid;
	u32 extensions;
	u32 frame_bytes;
	u32 rtt_us;		/* 0 until it has been measured */
	u32 send_depth;
	u32 recv_depth;
	u32 send_sges;
	u32 max_regions;
	u32 max_region_pages;
	u8 service_level;
	bool shared_recv;
};

typedef void (*rdsx_datagram_visitor)(struct rdsx_peer *peer, const struct rdsx_header *header,
				      bool posted, void *data);

enum rdsx_state rdsx_link_describe(struct rdsx_link *link, struct rdsx_link_history *history);
void rdsx_peer_describe(struct rdsx_peer *peer, struct rdsx_peer_status *status);
u64 rdsx_peer_visit_datagrams(struct rdsx_peer *peer, rdsx_datagram_visitor visit, void *data);

#endif
