/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_LINK_H
#define RDSX_PEER_LINK_H

#include <rdma/ib_verbs.h>

#include "peer/peer.h"

void rdsx_link_init(struct rdsx_peer *peer);
void rdsx_link_begin_exit(struct rdsx_peer *peer);
void rdsx_link_finish_exit(struct rdsx_peer *peer);

void rdsx_link_ask(struct rdsx_peer *peer);
void rdsx_link_use(struct rdsx_peer *peer);
void rdsx_link_unuse(struct rdsx_peer *peer);
bool rdsx_link_offer(struct rdsx_peer *peer, struct rdsx_conn *conn);
bool rdsx_link_is_idle(struct rdsx_peer *peer);
void rdsx_link_reset(struct rdsx_peer *peer, const char *why);
void rdsx_link_hang_up(struct rdsx_peer *peer);

enum rdsx_link_state {
	RDSX_LINK_DOWN,
	RDSX_LINK_CONNECTING,
	RDSX_LINK_UP,
};

struct rdsx_link_info {
	enum rdsx_link_state state;
	const char *last_error;	/* or NULL */
	u64 next_seq;
	bool sending;

	/* Zero unless a connection is up. */
	union ib_gid local_gid;
	union ib_gid remote_gid;
	u32 send_depth;
	u32 recv_depth;
	u32 send_sges;
	u32 max_regions;
	u32 max_region_pages;
	u8 service_level;
	bool shared_recv;
};

void rdsx_link_describe(struct rdsx_peer *peer, struct rdsx_link_info *info);

#endif
