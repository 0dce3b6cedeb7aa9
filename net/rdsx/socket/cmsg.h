/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_CMSG_H
#define RDSX_SOCKET_CMSG_H

#include <linux/rdsx.h>

#include "memory/registration.h"
#include "message/message.h"
#include "peer/peer.h"
#include "socket/socket.h"
#include "wire/handshake.h"

/* The control messages of one sendmsg(), copied out and checked. */
struct rdsx_cmsgs {
	bool has_rdma;
	bool has_atomic;
	bool has_map;
	bool has_dest;
	bool has_options;
	bool has_status;
	bool has_zcopy;
	int atomic_type;
	u32 zcopy_cookie;
	struct rds_rdma_args rdma;
	struct rds_atomic_args atomic;
	struct rds_get_mr_args map;
	u64 dest;
	struct rdsx_rdma_options options;
	struct rdsx_send_args status;
};

int rdsx_cmsgs_parse(struct rdsx_cmsgs *cmsgs, struct msghdr *msg, size_t len);
int rdsx_cmsgs_apply(struct rdsx_sock *rs, const struct rdsx_cmsgs *cmsgs,
		     struct rdsx_message *message, const struct rdsx_peer *peer, bool nonblocking);

u8 __rdsx_cmsgs_features(struct rdsx_port *port, const struct rdsx_cmsgs *cmsgs);

/* The RDSX_FEATURE_* that the peer must have for this message. */
static inline u8 rdsx_cmsgs_features(struct rdsx_port *port, const struct rdsx_cmsgs *cmsgs)
{
	if (cmsgs->has_atomic)
		return __rdsx_cmsgs_features(port, cmsgs);
	return cmsgs->options.flags & RDSX_RDMA_IMMEDIATE ? RDSX_FEATURE_EVENTS : 0;
}

/* Whatever its flags, a classic registration grants every right. */
static inline struct rdsx_region_spec rdsx_classic_spec(const struct rds_get_mr_args *args)
{
	return (struct rdsx_region_spec) {
		.addr = args->vec.addr,
		.len = args->vec.bytes,
		.cookie_out = u64_to_user_ptr(args->cookie_addr),
		.flags = args->flags & RDS_RDMA_USE_ONCE ? RDSX_REGION_USE_ONCE : 0,
	};
}

#endif
