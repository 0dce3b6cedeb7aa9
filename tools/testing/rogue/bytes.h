/* SPDX-License-Identifier: GPL-2.0-only */
/* The layouts of Documentation/wire.rst. No code is shared with the module. */
#ifndef ROGUE_BYTES_H
#define ROGUE_BYTES_H

#include "common.h"

#define CM_PORT		18634
#define HEADER_BYTES	48
#define EXTENSION_BYTES	16
#define RECORD_BYTES	12
#define FRAGMENT_BYTES	4096
#define PACKED_BYTES	4048
#define MAP_BYTES	8192
#define GREETING_MAGIC	0x72647378
#define GREETING_BYTES	16
#define SIGNATURE	0xd578
#define ALL_FEATURES	0x07

/* Offsets in the handshake of IPv4. */
enum {
	AT_SENDER = 0,
	AT_RECIPIENT = 4,
	AT_VERSION = 8,
	AT_MINORS = 10,
	AT_TOS = 12,
	AT_RESERVED = 13,
	AT_SCRATCH_KEY = 20,
	AT_CREDITS = 24,
	AT_SIGNATURE = 28,
	AT_FEATURES = 30,
	AT_FRAME_UNITS = 31,
	HANDSHAKE_BYTES = 32,
	/* All that a request has room for on IB and RoCE. */
	LONGEST_HANDSHAKE = 56,
};

enum { PLAIN, PACKED, GREETING, EVENT, PROBE, NR_KINDS };
enum { MAP_FLAG = 1, ACK_REQUIRED = 2, RETRANSMITTED = 4 };
enum { EXT_KEY = 2, EXT_COOKIE = 3, EXT_WROTE = 16, EXT_READ, EXT_ATOMIC, EXT_WROTE_MORE };
enum checksum { RIGHT_CHECKSUM, NO_CHECKSUM, WRONG_CHECKSUM };

/* A frame, or a record of a packed one. */
struct frame {
	__u64 seq;
	__u64 ack;
	__u32 len;
	__u16 sport;
	__u16 dport;
	__u8 flags;
	__u8 credits;
	__u8 kind;
	__u8 reserved;		/* fills bytes 27 to 29 */
	enum checksum checksum;
	__u8 extensions[EXTENSION_BYTES];
	const __u8 *payload;
	__u32 size;		/* of the payload */
	__u32 cut;		/* bytes to leave off the end */
	__u32 invalidate;	/* a key, for a Send with Invalidate */
};

void put_be(__u8 *out, int size, __u64 value);
__u64 get_be(const __u8 *in, int size);
void check_zero(const __u8 *bytes, size_t from, size_t to, const char *what);

__u32 frame_encode(__u8 *out, const struct frame *frame);
struct frame frame_decode(const __u8 *in, __u32 size);
__u32 record_encode(__u8 *out, const struct frame *record, __u64 base_seq,
		    __u8 extension_bytes);
struct frame record_take(struct frame *packed);

#endif
