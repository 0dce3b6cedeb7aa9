/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * What rdsx adds to the AF_RDS interface of <linux/rds.h>.
 *
 * Every structure has one layout on 32 and 64 bits. Unknown flags, and
 * reserved fields that are not zero, give EINVAL. A structure may grow at its
 * end: the kernel accepts a longer one if the excess is zero.
 */
#ifndef _UAPI_LINUX_RDSX_H
#define _UAPI_LINUX_RDSX_H

#ifndef __KERNEL__
#include <linux/rds.h>
#endif
#include <linux/socket.h>
#include <linux/types.h>

/* Socket options, level SOL_RDS. 0x7800 is far from mainline's and Oracle's. */
#define RDSX_SO_REGISTER	0x7801	/* set: struct rdsx_region_args */
#define RDSX_SO_SYNC		0x7802	/* set: struct rdsx_sync_args */
#define RDSX_SO_DEVICE		0x7803	/* get: struct rdsx_device_info */
#define RDSX_SO_PEER		0x7804	/* set: struct rdsx_peer_args */
#define RDSX_SO_FORGET		0x7805	/* set: struct rdsx_peer_args */
#define RDSX_SO_IO_URING	0x7806	/* set and get: int */

/*
 * With RDSX_SO_IO_URING, a receive that would return 0 returns one zero byte
 * instead, and has this among its message flags. It is the bit of MSG_EOR.
 */
#define RDSX_MSG_EMPTY		0x80

/* Control messages, level SOL_RDS. */
#define RDSX_CMSG_RDMA_OPTIONS	0x7801	/* send: struct rdsx_rdma_options */
#define RDSX_CMSG_REGION_EVENT	0x7802	/* receive: struct rdsx_region_event */
#define RDSX_CMSG_PEER_EVENT	0x7803	/* receive: struct rdsx_peer_event */

#define RDSX_REGION_READ_ONLY	0x1	/* peers may only Read */
#define RDSX_REGION_WRITE_ONLY	0x2	/* peers may only Write */
#define RDSX_REGION_USE_ONCE	0x4	/* as RDS_RDMA_USE_ONCE */
#define RDSX_REGION_EVENTS	0x8	/* report immediate Writes */
#define RDSX_REGION_EVENT_RANGES 0x10	/* the same, and say which bytes they wrote */

/**
 * struct rdsx_region_args - RDS_GET_MR with narrower rights or with events
 * @addr: the region's first byte
 * @length: its size in bytes
 * @cookie_addr: where to store its rds_rdma_cookie_t
 * @flags: RDSX_REGION_*; READ_ONLY excludes WRITE_ONLY and both kinds of events
 * @reserved: zero
 *
 * RDS_FREE_MR releases the region. The removal of its device does not.
 */
struct rdsx_region_args {
	__aligned_u64	addr;
	__aligned_u64	length;
	__aligned_u64	cookie_addr;
	__u32		flags;
	__u32		reserved[5];
};

#define RDSX_SYNC_FOR_CPU	0x1	/* make peers' Writes visible here */
#define RDSX_SYNC_FOR_DEVICE	0x2	/* make local stores visible to peers */

/**
 * struct rdsx_sync_args - hand bytes of a region over; the key stays alive
 * @cookie: a region of this socket
 * @offset: of the first byte, from the start of the region
 * @length: in bytes; the range must lie within the region
 * @flags: exactly one RDSX_SYNC_*
 * @reserved: zero
 */
struct rdsx_sync_args {
	__aligned_u64	cookie;
	__aligned_u64	offset;
	__aligned_u64	length;
	__u32		flags;
	__u32		reserved[5];
};

/* Raise a region event in place of a message. For Writes with no payload. */
#define RDSX_RDMA_IMMEDIATE	0x1
/*
 * The one local vector lies in a region, and its address is an offset into
 * that. Nothing is pinned or mapped. Until the operation has ended, RDS_FREE_MR
 * of that region gives EBUSY.
 */
#define RDSX_RDMA_LOCAL_REGION	0x2
/*
 * The Write may land twice. If its connection breaks, it is posted again, where
 * it would end as RDS_RDMA_DROPPED. Its datagram still arrives once, after it.
 */
#define RDSX_RDMA_REPEATABLE	0x4

/**
 * struct rdsx_rdma_options - qualifies the RDS_CMSG_RDMA_ARGS beside it
 * @local_cookie: with RDSX_RDMA_LOCAL_REGION, a region of this socket that is
 *	not use-once, and for a Read not read-only; otherwise zero
 * @flags: RDSX_RDMA_*
 * @reserved: zero
 */
struct rdsx_rdma_options {
	__aligned_u64	local_cookie;
	__u32		flags;
	__u32		reserved[5];
};

#define RDSX_EVENT_RANGE	0x1	/* only the range has changed, and is synced */

/**
 * struct rdsx_region_event - a region may have changed, and is synced for the CPU
 * @cookie: the region
 * @flags: RDSX_EVENT_RANGE, if it has RDSX_REGION_EVENT_RANGES
 * @reserved: zero
 * @offset: with that flag, of the range's first byte in the region; otherwise zero
 * @length: likewise, its size
 *
 * Arrives like RDS_CMSG_RDMA_STATUS: in a recvmsg() that returns 0 and no
 * address. One event stands for any number of Writes.
 */
struct rdsx_region_event {
	__aligned_u64	cookie;
	__u32		flags;
	__u32		reserved[1];
	__aligned_u64	offset;
	__aligned_u64	length;
};

#define RDSX_DEVICE_IWARP		0x1
/* The adapter does the plain atomics, and the masked ones, with any peer that allows it. */
#define RDSX_DEVICE_ATOMICS		0x2
#define RDSX_DEVICE_MASKED_ATOMICS	0x4
/* Every atomic works with a peer that has this flag too. */
#define RDSX_DEVICE_PEER_ATOMICS	0x8
/* The CPU does the atomics on this device's regions, and not the adapter. */
#define RDSX_DEVICE_CPU_ATOMICS		0x10

/**
 * struct rdsx_device_info - the device that serves a bound socket
 * @name: as `rdma link` shows it, NUL-terminated
 * @flags: RDSX_DEVICE_*; ignore those you do not know
 * @max_region_pages: mainline and earlier releases reach only so many pages of a region
 * @max_direct_read: a Read into more segments than this goes through a
 *	registration; 0 if every Read does, UINT32_MAX if none does
 * @max_transfer_bytes: a longer Read or Write gives EMSGSIZE
 * @max_region_bytes: so does a larger region
 * @reserved: zero
 *
 * If the socket's address has rails, it is the device of the first that works.
 */
struct rdsx_device_info {
	char		name[64];
	__u32		flags;
	__u32		max_region_pages;
	__u32		max_direct_read;
	__u32		max_transfer_bytes;
	__aligned_u64	max_region_bytes;
	__u32		reserved[10];
};

#define RDSX_PEER_EVENTS	0x1	/* report what happens to the connection */

/**
 * struct rdsx_peer_args - connect to a peer ahead of the first datagram
 * @addr: a struct sockaddr_in or sockaddr_in6; its port is ignored
 * @flags: RDSX_PEER_EVENTS subscribes, and its absence unsubscribes
 * @reserved: zero
 *
 * The call does not wait. The connection is kept up until the socket closes.
 *
 * RDSX_SO_FORGET takes the same structure, with no flags, and ends every
 * association with that peer. It needs CAP_NET_ADMIN.
 */
struct rdsx_peer_args {
	struct __kernel_sockaddr_storage addr;
	__u32		flags;
	__u32		reserved[7];
};

#define RDSX_PEER_UP		1	/* connected; also at once if it already is */
#define RDSX_PEER_DOWN		2	/* lost, silent, or not to be reached on any rail */
#define RDSX_PEER_RESTARTED	3	/* it has forgotten us, as after a reboot */
/* 4 is taken by <linux/rdsx_netlink.h>. */

/**
 * struct rdsx_peer_event - news of a peer that the socket has subscribed to
 * @addr: the peer, with port 0
 * @event: RDSX_PEER_UP, _DOWN or _RESTARTED; ignore those you do not know
 * @reserved: zero
 *
 * Arrives like RDS_CMSG_RDMA_STATUS: in a recvmsg() that returns 0 and no
 * address. Of a peer's unread events only the newest of each kind is kept, so
 * the last UP or DOWN is its present state.
 */
struct rdsx_peer_event {
	struct __kernel_sockaddr_storage addr;
	__u32		event;
	__u32		reserved[7];
};

/*
 * Calls of Oracle's RDS, with its numbers and layouts. Like the classic
 * structures, these ignore unknown flags.
 */

/* set: struct rdsx_reset_args. Its length tells it from SO_RDS_TRANSPORT. */
#define RDSX_SO_RESET		8
#define RDSX_SO_RESET6		11	/* set: struct rdsx_reset6_args */
#define RDSX_SO_INQ		12	/* set and get: int; asks for RDSX_CMSG_INQ */
#define RDSX_CMSG_SEND_STATUS	10	/* send: struct rdsx_send_args */
/* receive: an int, the payload bytes that are still unread. Mainline's 12 is only sent. */
#define RDSX_CMSG_INQ		12

/* In struct rds_rdma_args: success is told when the peer has acknowledged the datagram. */
#define RDSX_RDMA_REMOTE_COMPLETE	0x80

/**
 * struct rdsx_reset_args - break one connection; needs CAP_NET_ADMIN
 * @tos: of the association
 * @pad: ignored
 * @local: its IPv4 address on this host
 * @remote: the peer's, or 0 for every peer and TOS of @local
 */
struct rdsx_reset_args {
	__u8		tos;
	__u8		pad[3];
	__be32		local;
	__be32		remote;
};

/**
 * struct rdsx_reset6_args - the same for IPv6
 * @tos: of the association
 * @pad: ignored
 * @local: its address on this host, a struct in6_addr
 * @remote: the peer's, or all 0 for every peer and TOS of @local
 */
struct rdsx_reset6_args {
	__u8		tos;
	__u8		pad[3];
	__be32		local[4];
	__be32		remote[4];
};

#define RDSX_SEND_NOTIFY_ME	0x100

/**
 * struct rdsx_send_args - ask for an RDS_CMSG_RDMA_STATUS for a datagram
 * @user_token: comes back in the status
 * @flags: without RDSX_SEND_NOTIFY_ME, only what RDS_RECVERR asks for is told
 *
 * Success means that the peer's kernel has acknowledged the datagram. An
 * operation has its own status, and cannot have this one too.
 */
struct rdsx_send_args {
	__aligned_u64	user_token;
	__aligned_u64	flags;
};

#endif /* _UAPI_LINUX_RDSX_H */
