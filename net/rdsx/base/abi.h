/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The numbers and layouts of AF_RDS that the module serves. The <linux/rds.h> of the
 * kernel that it is built for will not do: Oracle's has others under the same names.
 * These are mainline's, but where marked. What rdsx adds is in <linux/rdsx.h>.
 */
#ifndef RDSX_BASE_ABI_H
#define RDSX_BASE_ABI_H

#include <linux/in6.h>
#include <linux/socket.h>
#include <linux/sockios.h>
#include <linux/types.h>

#define SIOCRDSSETTOS	SIOCPROTOPRIVATE
#define SIOCRDSGETTOS	(SIOCPROTOPRIVATE + 1)

enum rds_option {
	RDS_CANCEL_SENT_TO		= 1,
	RDS_GET_MR			= 2,
	RDS_FREE_MR			= 3,
	RDS_RECVERR			= 5,
	RDS_CONG_MONITOR		= 6,
	RDS_GET_MR_FOR_DEST		= 7,
	SO_RDS_TRANSPORT		= 8,
	SO_RDS_TRANSPORT_ORACLE		= 9,
	SO_RDS_MSG_RXPATH_LATENCY	= 10,
};

enum rds_transport {
	RDS_TRANS_NONE	= -1,
	RDS_TRANS_IB	= 0,
	RDS_TRANS_COUNT	= 3,
};

enum rds_cmsg {
	RDS_CMSG_RDMA_ARGS		= 1,
	RDS_CMSG_RDMA_DEST		= 2,
	RDS_CMSG_RDMA_MAP		= 3,
	RDS_CMSG_RDMA_STATUS		= 4,
	RDS_CMSG_CONG_UPDATE		= 5,
	RDS_CMSG_ATOMIC_FADD		= 6,
	RDS_CMSG_ATOMIC_CSWP		= 7,
	RDS_CMSG_MASKED_ATOMIC_FADD	= 8,
	RDS_CMSG_MASKED_ATOMIC_CSWP	= 9,
	RDS_CMSG_RXPATH_LATENCY		= 11,
	RDS_CMSG_ZCOPY_COOKIE		= 12,
	RDS_CMSG_ZCOPY_COMPLETION	= 13,
};

#define RDS_CONG_MONITOR_MASK(port)	BIT_ULL((port) % 64)

/* Regions and operations */

#define RDS_RDMA_READWRITE	0x01
#define RDS_RDMA_USE_ONCE	0x08
#define RDS_RDMA_NOTIFY_ME	0x20
#define RDS_RDMA_SILENT		0x40

/* Macros, since tracepoints print them. */
#define RDS_RDMA_SUCCESS	0
#define RDS_RDMA_REMOTE_ERROR	1
#define RDS_RDMA_CANCELED	2
#define RDS_RDMA_DROPPED	3
#define RDS_RDMA_OTHER_ERROR	4

struct rds_iovec {
	u64 addr, bytes;
};

struct rds_get_mr_args {
	struct rds_iovec vec;
	u64 cookie_addr, flags;
};

struct rds_get_mr_for_dest_args {
	struct __kernel_sockaddr_storage destination;
	struct rds_get_mr_args region;
};

struct rds_free_mr_args {
	u64 cookie, flags;
};

struct rds_rdma_args {
	u64 cookie;
	struct rds_iovec remote_vec;
	u64 local_vec_addr, nr_local;
	u64 flags, user_token;
};

struct rds_atomic_args {
	u64 cookie, local_addr, remote_addr;
	union {
		struct {
			u64 add, nocarry_mask;
		};
		struct {
			u64 compare, swap, compare_mask, swap_mask;
		};
	};
	u64 flags, user_token;
};

/* Its length tells it from mainline's. */
struct rds_atomic_args_oracle {
	u64 cookie, local_addr, remote_addr;
	u64 swap_or_add, compare;
	u64 flags, user_token;
};

struct rds_rdma_notify {
	u64 user_token;
	s32 status;
};

#define RDS_MAX_ZCOOKIES	8

struct rds_zcopy_cookies {
	u32 num;
	u32 cookies[RDS_MAX_ZCOOKIES];
};

/* The stages of receiving that can be timed */

enum rds_rx_stage {
	RDS_MSG_RX_HDR_TO_DGRAM_START,
	RDS_MSG_RX_DGRAM_REASSEMBLE,
	RDS_MSG_RX_DGRAM_DELIVERED,
	RDS_MSG_RX_DGRAM_TRACE_MAX,
};

struct rds_rx_trace_so {
	u8 rx_traces;
	u8 rx_trace_pos[RDS_MSG_RX_DGRAM_TRACE_MAX];
};

struct rds_cmsg_rx_trace {
	struct rds_rx_trace_so stages;
	u64 nanoseconds[RDS_MSG_RX_DGRAM_TRACE_MAX];
};

/* The tables of getsockopt(). Oracle has made some records longer, and we have not. */

enum rds_table {
	RDS_INFO_FIRST			= 10000,
	RDS_INFO_COUNTERS		= 10000,
	RDS_INFO_CONNECTIONS		= 10001,
	RDS_INFO_SEND_MESSAGES		= 10003,
	RDS_INFO_RETRANS_MESSAGES	= 10004,
	RDS_INFO_RECV_MESSAGES		= 10005,
	RDS_INFO_SOCKETS		= 10006,
	RDS_INFO_IB_CONNECTIONS		= 10008,
	RDS6_INFO_CONNECTIONS		= 10011,
	RDS6_INFO_SEND_MESSAGES		= 10012,
	RDS6_INFO_RETRANS_MESSAGES	= 10013,
	RDS6_INFO_RECV_MESSAGES		= 10014,
	RDS6_INFO_SOCKETS		= 10015,
	RDS6_INFO_IB_CONNECTIONS	= 10017,
	RDS_INFO_CONN_PATHS		= 10020,	/* these two are Oracle's */
	RDS6_INFO_CONN_PATHS		= 10021,
	RDS_INFO_LAST			= 10021,
};

#define RDS_INFO_CONNECTION_FLAG_SENDING	0x1
#define RDS_INFO_CONNECTION_FLAG_CONNECTING	0x2
#define RDS_INFO_CONNECTION_FLAG_CONNECTED	0x4

struct rds_info_counter {
	char name[32];
	u64 value;
} __packed;

struct rds_info_connection {
	u64 next_tx_seq, next_rx_seq;
	__be32 local, remote;
	char transport[16];
	u8 flags, tos;
} __packed;

struct rds6_info_connection {
	u64 next_tx_seq, next_rx_seq;
	struct in6_addr local, remote;
	char transport[16];
	u8 flags;
} __packed;

struct rds_info_message {
	u64 seq;
	u32 len;
	__be32 local, remote;
	__be16 local_port, remote_port;
	u8 flags, tos;
} __packed;

struct rds6_info_message {
	u64 seq;
	u32 len;
	struct in6_addr local, remote;
	__be16 local_port, remote_port;
	u8 flags, tos;
} __packed;

struct rds_info_socket {
	u32 send_limit;
	__be32 local, remote;
	__be16 local_port, remote_port;
	u32 recv_limit;
	u64 inode;
} __packed;

struct rds6_info_socket {
	u32 send_limit;
	struct in6_addr local, remote;
	__be16 local_port, remote_port;
	u32 recv_limit;
	u64 inode;
} __packed;

struct rds_info_queue_pair {
	u8 local_gid[16], remote_gid[16];
	u32 send_depth, recv_depth, send_sges;
	u32 max_regions, max_region_pages;
	u8 tos, service_level;
	u32 cached_buffers;
};

struct rds_info_rdma_connection {
	__be32 local, remote;
	struct rds_info_queue_pair pair;
};

struct rds6_info_rdma_connection {
	struct in6_addr local, remote;
	struct rds_info_queue_pair pair;
};

/* As rds-info numbers them. From 14 on, Oracle's kernel has other numbers. */
enum rds_drop_reason {
	RDS_DROP_NONE			= 0,
	RDS_DROP_USER_RESET		= 1,
	RDS_DROP_HEARTBEAT_TIMEOUT	= 6,
	RDS_DROP_CONNECT_TIMEOUT	= 7,
	RDS_DROP_QP_EVENT		= 11,
	RDS_DROP_REPLACED		= 12,
	RDS_DROP_ADDRESS_ERROR		= 21,
	RDS_DROP_REJECTED		= 24,
	RDS_DROP_DISCONNECTED		= 26,
};

/* Times are seconds since 1970, or 0 for never. */
struct rds_info_path {
	s64 tried_at, up_at, lost_at;
	u32 reason, attempts, index;
	u8 flags;
} __packed;

struct rds_info_paths {
	struct in6_addr local, remote;
	char transport[16];
	u8 tos, count;
	struct rds_info_path paths[8];
} __packed;

#endif
