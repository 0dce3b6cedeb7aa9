/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The generic netlink family by which tools look into rdsx and act on it.
 *
 * All but the counters cover the network namespace of the netlink socket. A
 * dump has one message for each record. Later releases may add attributes,
 * flags and values: ignore those that you do not know.
 */
#ifndef _UAPI_LINUX_RDSX_NETLINK_H
#define _UAPI_LINUX_RDSX_NETLINK_H

#define RDSX_GENL_NAME		"rdsx"
#define RDSX_GENL_VERSION	1
#define RDSX_GENL_GROUP		"peers"

/* Of one address, counting itself. */
#define RDSX_MAX_RAILS		4

/**
 * enum rdsx_command - with the attributes of each; those in brackets may be absent
 * @RDSX_CMD_UNSPEC: unused
 * @RDSX_CMD_GET_PEERS: dump the associations: LOCAL, REMOTE, TOS, STATE,
 *	STATE_AGE_MS, KIND, RECONNECTS, SOCKETS, [NEEDED], SEND_BYTES, LINGERING,
 *	LINGERING_MEMORY, CONGESTED_COUNT, [CONGESTED_PORT...], the totals, after a failure
 *	[ERROR, ERROR_CAUSE, ERROR_AGE_MS, ERROR_PORT],
 *	while connected [DEVICE, EXTENSIONS, FRAME_BYTES, RTT_US, LANES], and if
 *	either end has rails [PATHS_UP, PATHS_DOWN, RAILS_LEFT]
 * @RDSX_CMD_GET_PORTS: dump the sockets: INODE, UID, [LOCAL], [REMOTE], TOS,
 *	[DEVICE], SEND_BYTES, SEND_LIMIT, SEND_MESSAGES, RECV_BYTES, RECV_LIMIT,
 *	RECV_MEMORY, REGIONS, REGION_BYTES, PINNED_BYTES, [CONGESTED], [HELD_UP]
 * @RDSX_CMD_GET_REGIONS: dump the regions, without their keys: INODE, LOCAL,
 *	DEVICE, PID, LENGTH, PINNED_BYTES, REGION_FLAGS, FIRST_PART, KEYS, ATOMICS
 * @RDSX_CMD_GET_COUNTERS: dump the whole host's counters: NAME, VALUE, and
 *	unless it counts the work of devices [NAMESPACE_VALUE]
 * @RDSX_CMD_RESET: break the connections to REMOTE, and wait until they are gone.
 *	Needs CAP_NET_ADMIN. ENOENT: there is no association with it.
 * @RDSX_CMD_FORGET: as RDSX_SO_FORGET, for REMOTE
 * @RDSX_CMD_EVENT: sent to RDSX_GENL_GROUP: EVENT, LOCAL, REMOTE, TOS, and for
 *	DOWN and UNREACHED [ERROR, ERROR_CAUSE, ERROR_PORT]
 * @RDSX_CMD_ADD_RAIL: let the address RAIL carry the traffic of LOCAL too. Needs
 *	CAP_NET_ADMIN. EEXIST: it does already. Each error has a message for people.
 * @RDSX_CMD_DEL_RAIL: undo that, for LOCAL and RAIL. ENOENT: there is no such rail.
 * @RDSX_CMD_GET_RAILS: dump the rails of each address that has any, itself first: LOCAL,
 *	RAIL, STATE, [DEVICE], [NUMA_NODE]
 * @RDSX_CMD_GET_PATHS: dump the pairs of rails that associations use or want: LOCAL,
 *	REMOTE, TOS, RAIL, REMOTE_RAIL, PATH_STATE, STATE_AGE_MS, LANES, PATH_BYTES,
 *	FAILURES, PATHS_UP, PATHS_DOWN, RAILS_LEFT, the totals, [RTT_US], [ERROR]
 * @RDSX_CMD_PATH_EVENT: sent to RDSX_GENL_GROUP when a PATH_STATE has changed, with the
 *	attributes of RDSX_CMD_GET_PATHS
 */
enum rdsx_command {
	RDSX_CMD_UNSPEC,
	RDSX_CMD_GET_PEERS,
	RDSX_CMD_GET_PORTS,
	RDSX_CMD_GET_REGIONS,
	RDSX_CMD_GET_COUNTERS,
	RDSX_CMD_RESET,
	RDSX_CMD_FORGET,
	RDSX_CMD_EVENT,
	RDSX_CMD_ADD_RAIL,
	RDSX_CMD_DEL_RAIL,
	RDSX_CMD_GET_RAILS,
	RDSX_CMD_GET_PATHS,
	RDSX_CMD_PATH_EVENT,
};

enum rdsx_attribute {
	RDSX_A_UNSPEC,
	RDSX_A_PAD,
	/* A struct sockaddr_in or sockaddr_in6. A peer's port is 0, or ignored. */
	RDSX_A_LOCAL,
	RDSX_A_REMOTE,
	RDSX_A_TOS,		/* u8 */
	RDSX_A_DEVICE,		/* string */
	RDSX_A_STATE,		/* u8: enum rdsx_state */
	RDSX_A_STATE_AGE_MS,	/* u64: since it came up, or since it last was up */
	RDSX_A_KIND,		/* u8: enum rdsx_kind */
	RDSX_A_EXTENSIONS,	/* u32: RDSX_EXTENSION_* */
	RDSX_A_FRAME_BYTES,	/* u32: the largest payload of one Send */
	RDSX_A_RECONNECTS,	/* u64: connections that came up after the first */
	RDSX_A_ERROR,		/* string: for people; the words may change */
	RDSX_A_ERROR_CAUSE,	/* u8: enum rdsx_cause */
	RDSX_A_ERROR_AGE_MS,	/* u64 */
	RDSX_A_RTT_US,		/* u32: smoothed; absent until it has been measured */
	RDSX_A_SOCKETS,		/* u32: open ones that use the association */
	RDSX_A_CONGESTED_COUNT,	/* u32: ports at the peer that take no more */
	RDSX_A_CONGESTED_PORT,	/* u16: repeated, for the first 32 of them */
	RDSX_A_INODE,		/* u64: of the socket, as in /proc/PID/fd */
	RDSX_A_UID,		/* u32 */
	RDSX_A_SEND_BYTES,	/* u64: payload that is not yet acknowledged */
	RDSX_A_SEND_LIMIT,	/* u64: where sends begin to block */
	RDSX_A_SEND_MESSAGES,	/* u32: unacknowledged messages and unread statuses */
	RDSX_A_RECV_BYTES,	/* u64: payload that is not yet read */
	RDSX_A_RECV_LIMIT,	/* u64: where the port becomes congested */
	RDSX_A_RECV_MEMORY,	/* u64: what those datagrams take */
	RDSX_A_CONGESTED,	/* flag: peers have been told to stop */
	RDSX_A_HELD_UP,		/* flag: a send has met a port that is still congested */
	RDSX_A_REGIONS,		/* u32 */
	RDSX_A_PINNED_BYTES,	/* u64: for a region, or for a socket's operations */
	RDSX_A_PID,		/* u32: that registered it; 0 if the reader cannot see it */
	RDSX_A_LENGTH,		/* u64 */
	RDSX_A_REGION_FLAGS,	/* u32: RDSX_REGION_* of <linux/rdsx.h> */
	RDSX_A_NAME,		/* string */
	RDSX_A_VALUE,		/* u64 */
	RDSX_A_EVENT,		/* u8: RDSX_PEER_* of <linux/rdsx.h>, or the one below */
	RDSX_A_LINGERING,	/* u32: unacknowledged datagrams of closed sockets */
	RDSX_A_LINGERING_MEMORY, /* u64: what they count against linger_kib */
	RDSX_A_ERROR_PORT,	/* u16: which used the bad cookie, if that is known */
	RDSX_A_LANES,		/* u32: connections that are up, whichever end opened them */
	RDSX_A_FIRST_PART,	/* u64: bytes that mainline and earlier releases reach */
	RDSX_A_KEYS,		/* u32: that a region takes of its DEVICE; 0 if it has left */
	RDSX_A_ATOMICS,		/* u8: enum rdsx_atomics */
	RDSX_A_RAIL,		/* as RDSX_A_LOCAL: an address that carries its traffic */
	RDSX_A_REMOTE_RAIL,	/* the same for RDSX_A_REMOTE */
	RDSX_A_NUMA_NODE,	/* u32: of the device */
	RDSX_A_PATH_STATE,	/* u8: enum rdsx_path_state */
	RDSX_A_PATH_BYTES,	/* u64: that this host's sockets have sent, written and read */
	RDSX_A_FAILURES,	/* u32: how often it has stopped working */
	RDSX_A_PATHS_UP,	/* u32: of the association, those that are up or resting */
	RDSX_A_PATHS_DOWN,	/* u32: and those that are down */
	RDSX_A_RAILS_LEFT,	/* u32: under PATHS_UP, at the end with fewest that has several */
	RDSX_A_NAMESPACE_VALUE,	/* u64: the part of RDSX_A_VALUE that is the reader's namespace's */
	RDSX_A_REGION_BYTES,	/* u64: pinned for all regions of a socket */
	RDSX_A_NEEDED,		/* flag: something is queued for it, or RDSX_SO_PEER keeps it */

	/* The totals of an association or a path. They only grow. */
	RDSX_A_BYTES_SENT,	/* u64: payload that the peer has acknowledged */
	RDSX_A_BYTES_RECEIVED,	/* u64: payload */
	RDSX_A_BYTES_READ,	/* u64: by this host's Reads that have succeeded */
	RDSX_A_BYTES_WRITTEN,	/* u64: likewise */
	RDSX_A_OPERATIONS,	/* u64 array: this host's that have ended, by RDS_RDMA_* status */
	RDSX_A_RESETS,		/* u64 array: lost connections, by enum rdsx_reset_cause */
	RDSX_A_CONGESTED_MS,	/* u64: while some port of the peer was known to be congested */

	__RDSX_A_MAX,
	RDSX_A_MAX = __RDSX_A_MAX - 1
};

/* Our attempt to connect has ended, for another reason than the one before. */
#define RDSX_PEER_UNREACHED	4

enum rdsx_state {
	RDSX_STATE_DOWN,
	RDSX_STATE_CONNECTING,
	RDSX_STATE_UP,
};

/* Of a path: a rail of this host and one of the peer. */
enum rdsx_path_state {
	RDSX_PATH_IDLE,		/* it has no connection, and no fault is known */
	RDSX_PATH_UP,
	RDSX_PATH_RESTING,	/* up, but it has failed lately and is only a reserve for now */
	RDSX_PATH_DOWN,
};

/* What the peer ran when last a connection came up. */
enum rdsx_kind {
	RDSX_KIND_UNKNOWN,
	RDSX_KIND_MAINLINE,
	RDSX_KIND_RDSX,
	RDSX_KIND_LOOPBACK,
	RDSX_KIND_ORACLE,
};

/* Who does the atomics on a region. */
enum rdsx_atomics {
	RDSX_ATOMICS_NONE,	/* its rights exclude them */
	RDSX_ATOMICS_BY_ADAPTER,
	RDSX_ATOMICS_BY_CPU,
};

enum rdsx_cause {
	RDSX_CAUSE_OTHER,
	RDSX_CAUSE_UNRESOLVED,	/* no route, or no neighbour with that address */
	RDSX_CAUSE_NO_ANSWER,	/* to a request to connect */
	RDSX_CAUSE_NO_LISTENER,	/* the host answers, but has no RDS over RDMA */
	/* An operation had a dead cookie, or a wrong range or rights. */
	RDSX_CAUSE_OUR_BAD_COOKIE,
	RDSX_CAUSE_PEER_BAD_COOKIE,
};

/* Why a connection that was up has ended, as far as this host could tell then. */
enum rdsx_reset_cause {
	RDSX_RESET_OTHER,
	RDSX_RESET_SILENCE,	/* the peer or the path has stopped answering */
	RDSX_RESET_TRANSPORT,	/* the device has reported an error, such as too many retries */
	RDSX_RESET_DEVICE,	/* a device has gone, or has lost its link */
	RDSX_RESET_BY_PEER,
	RDSX_RESET_ON_REQUEST,	/* of an operator or a program here, or by its last close() */
	RDSX_RESET_OUR_BAD_COOKIE,
	RDSX_RESET_PEER_BAD_COOKIE,

	__RDSX_RESET_CAUSES
};

#define RDSX_EXTENSION_LARGE_FRAMES	0x01
#define RDSX_EXTENSION_PACKING		0x02
#define RDSX_EXTENSION_INVALIDATION	0x04
#define RDSX_EXTENSION_EVENTS		0x08
#define RDSX_EXTENSION_INCARNATION	0x10
#define RDSX_EXTENSION_FLOWS		0x20
#define RDSX_EXTENSION_CALLS		0x40
#define RDSX_EXTENSION_RAILS		0x80

#endif /* _UAPI_LINUX_RDSX_NETLINK_H */
