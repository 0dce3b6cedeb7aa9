/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_HEADER_H
#define RDSX_WIRE_HEADER_H

#include <linux/types.h>

#define RDSX_HEADER_BYTES	48
#define RDSX_EXTENSION_BYTES	16
/* Mainline's fragment size, and the unit of our larger ones. */
#define RDSX_FRAGMENT_BYTES	4096
/* All that mainline sends, and that the first release of rdsx takes. */
#define RDSX_CLASSIC_DATAGRAM	(1024 * 1024)
/* Oracle's RDS sends a page more, and its pages have up to 64 KiB. */
#define RDSX_MAX_DATAGRAM	(RDSX_CLASSIC_DATAGRAM + 64 * 1024)
#define RDSX_MAX_CREDITS	255

/* Of the addresses that a datagram can announce. */
#define RDSX_ADDRESS_BITS	56

/* One bit per port, least significant first. */
#define RDSX_CONGESTION_MAP_BYTES 8192

#define RDSX_FLAG_CONGESTION_MAP	0x01
#define RDSX_FLAG_ACK_REQUIRED		0x02
#define RDSX_FLAG_RETRANSMITTED		0x04
/* Oracle's heartbeats: numbered datagrams with no payload and no ports. */
#define RDSX_FLAG_HEARTBEAT_PING	0x08
#define RDSX_FLAG_HEARTBEAT_PONG	0x10
#define RDSX_FLAGS_HEARTBEAT		(RDSX_FLAG_HEARTBEAT_PING | RDSX_FLAG_HEARTBEAT_PONG)

/* In the length field of a greeting. */
#define RDSX_HELLO_MAGIC	0x72647378

/* Travels in a byte that is padding to mainline. */
enum rdsx_frame_kind {
	RDSX_FRAME_PLAIN,
	RDSX_FRAME_PACKED,	/* the payload is records: see pack.h */
	RDSX_FRAME_HELLO,	/* seq is the sender's incarnation */
	RDSX_FRAME_EVENT,	/* len is the key of a region just written */
	RDSX_FRAME_PROBE,	/* an ack-only frame that is a heartbeat */
	RDSX_FRAME_PIECE,	/* a fragment that is not the last, and has no number */
	RDSX_FRAME_NOTE,	/* see note.h */
	RDSX_FRAME_CALL,	/* see call.h */
	RDSX_FRAME_ANSWER,
};

enum rdsx_access_kind {
	RDSX_ACCESS_NONE,
	RDSX_ACCESS_UNKNOWN,	/* a Read or Write, somewhere in the region */
	RDSX_ACCESS_WRITE,
	RDSX_ACCESS_READ,
	RDSX_ACCESS_AFTER_SILENT,	/* as WRITE, perhaps of no bytes, and others too */
	RDSX_ACCESS_ATOMIC,
};

/**
 * struct rdsx_access - the one-sided operation that a datagram announces
 * @kind: enum rdsx_access_kind. All that mainline says or understands is NONE or UNKNOWN.
 * @addr: the remote address of its first byte; not for UNKNOWN
 * @key: of the region's cookie
 * @len: its size; not for UNKNOWN
 */
struct rdsx_access {
	u64 kind : 8;
	u64 addr : RDSX_ADDRESS_BITS;
	u32 key;
	u32 len;
};

/* A header in host order. Only one of @cookie and @access can be sent. */
struct rdsx_header {
	u64 seq;
	u64 ack;
	u64 cookie;		/* for the receiving application, or 0 */
	struct rdsx_access access;
	u32 len;		/* of the whole datagram */
	u16 sport;
	u16 dport;
	u8 flags;
	u8 credits;
	u8 kind;		/* enum rdsx_frame_kind */
};

static inline bool rdsx_is_congestion_map(const struct rdsx_header *header)
{
	return header->flags == RDSX_FLAG_CONGESTION_MAP;
}

static inline bool rdsx_header_has_extensions(const struct rdsx_header *header)
{
	return header->cookie || header->access.kind != RDSX_ACCESS_NONE;
}

/* @extended: the other end is rdsx. */
void rdsx_header_encode(void *out, const struct rdsx_header *header,
			bool extended);
int rdsx_header_decode(struct rdsx_header *header, const void *in,
		       bool extended);

unsigned int rdsx_extensions_encode(u8 *out, const struct rdsx_header *header,
				    bool extended);
void rdsx_extensions_decode(struct rdsx_header *header, const u8 *in,
			    unsigned int len, bool extended);

#endif
