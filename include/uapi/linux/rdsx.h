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

#include <linux/rds.h>
#include <linux/types.h>

/* Socket options, level SOL_RDS. 0x7800 is far from mainline's and Oracle's. */
#define RDSX_SO_REGISTER	0x7801	/* set: struct rdsx_region_args */
#define RDSX_SO_SYNC		0x7802	/* set: struct rdsx_sync_args */
#define RDSX_SO_DEVICE		0x7803	/* get: struct rdsx_device_info */

/* Control messages, level SOL_RDS. */
#define RDSX_CMSG_RDMA_OPTIONS	0x7801	/* send: struct rdsx_rdma_options */
#define RDSX_CMSG_REGION_EVENT	0x7802	/* receive: struct rdsx_region_event */

#define RDSX_REGION_READ_ONLY	0x1	/* peers may only Read */
#define RDSX_REGION_WRITE_ONLY	0x2	/* peers may only Write */
#define RDSX_REGION_USE_ONCE	0x4	/* as RDS_RDMA_USE_ONCE */
#define RDSX_REGION_EVENTS	0x8	/* report immediate Writes */

/**
 * struct rdsx_region_args - RDS_GET_MR with narrower rights or with events
 * @addr: the region's first byte
 * @length: its size in bytes
 * @cookie_addr: where to store its rds_rdma_cookie_t
 * @flags: RDSX_REGION_*; READ_ONLY excludes WRITE_ONLY and EVENTS
 * @reserved: zero
 *
 * RDS_FREE_MR releases the region.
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

/**
 * struct rdsx_region_event - a region may have changed, and is synced for the CPU
 * @cookie: the region
 * @flags: none yet
 * @reserved: zero
 *
 * Arrives like RDS_CMSG_RDMA_STATUS: in a recvmsg() that returns 0 and no
 * address. One event stands for any number of Writes.
 */
struct rdsx_region_event {
	__aligned_u64	cookie;
	__u32		flags;
	__u32		reserved[5];
};

#define RDSX_DEVICE_IWARP		0x1
#define RDSX_DEVICE_ATOMICS		0x2
#define RDSX_DEVICE_MASKED_ATOMICS	0x4

/**
 * struct rdsx_device_info - the device that serves a bound socket
 * @name: as `rdma link` shows it, NUL-terminated
 * @flags: RDSX_DEVICE_*; ignore those you do not know
 * @max_region_pages: a region that touches more pages gives EMSGSIZE
 * @max_direct_read: a Read into more segments than this goes through a
 *	registration; 0 if every Read does, UINT32_MAX if none does
 * @reserved: zero
 */
struct rdsx_device_info {
	char		name[64];
	__u32		flags;
	__u32		max_region_pages;
	__u32		max_direct_read;
	__u32		reserved[13];
};

#endif /* _UAPI_LINUX_RDSX_H */
