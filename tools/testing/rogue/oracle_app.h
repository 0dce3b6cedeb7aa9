/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the model of Oracle's RDS asks of the application beside rdsx. That goes over
 * TCP, so that it works whatever rdsx does, in the byte order that both hosts must share.
 */
#ifndef ROGUE_ORACLE_APP_H
#define ROGUE_ORACLE_APP_H

#include "common.h"

#define ORDERS_TCP_PORT		4003
/* Their bits are in the second page of a congestion map. */
#define APP_PORT		40001
#define MODEL_PORT		40002
/* Of the datagram that brings a cookie, or follows an operation. */
#define NOTICE_BYTES		8
#define APP_REGION_BYTES	(64 * KIB)

/* A datagram, as a socket gets it. */
struct digest {
	struct in_addr from;
	__u16 port;
	__u32 len;
	__u64 hash;
	__u64 cookie;
	__u32 key;		/* of the operation before it; only the model sees that */
};

/* Whatever is sent or written is cut from pattern(.index). */
enum task {
	APP_OPEN,
	APP_CLOSE,
	APP_RCVBUF,	/* be congested above .len bytes */
	APP_SUBSCRIBE,	/* to .peer, which connects */
	APP_RESET,	/* the connection to .peer */
	APP_SEND,	/* .len bytes to .peer, with the MSG_* .flags */
	APP_SEND_LENT,	/* the same by MSG_ZEROCOPY, from many places; awaits the completion */
	APP_RECEIVE,	/* one datagram; with MSG_DONTWAIT in .flags, only if it is there */
	APP_LEND,	/* register with .flags, and send the cookie to .peer */
	APP_FREE,	/* that region; gives the hash of its bytes */
	APP_OPERATE,	/* on .len bytes at .offset of .cookie; gives the hash of the local ones */
};

struct order {
	__u32 task;
	__u32 flags;
	struct sockaddr_in peer;
	__u32 index;
	__u32 len;
	__u64 cookie;
	__u64 offset;
};

struct result {
	__s32 error;		/* a negative errno, or 0 */
	__s32 status;		/* of an operation */
	__u64 cookie;
	__u64 hash;
	struct digest datagram;
	/* The events that the socket has read since it was opened. */
	__u32 downs;
	__u32 restarts;
};

static inline __u64 hash_of(const __u8 *bytes, size_t len)
{
	struct tally tally = {};

	tally_add(&tally, (struct in_addr) {}, 0, bytes, len);
	return tally.hash;
}

#endif
