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
/* That a handshake can offer. */
#define LARGEST_FRAGMENT	16384
#define PACKED_BYTES	4048
#define MAP_BYTES	8192
#define GREETING_MAGIC	0x72647378
#define GREETING_BYTES	16
#define NEWS_BYTES	64
#define NOTE_BYTES	24
#define CALL_BYTES	56
#define CALL_SLOTS	64
#define ANSWER_BYTES	40
#define WINDOW_BYTES	8
#define CHART_WINDOWS	128
#define SIGNATURE	0xd578
#define VERSION_JOIN	0x7801
/* Those of every release. */
#define FIRST_FEATURES	0x07
#define FEATURE_FLOWS	0x08
#define FEATURE_CALLS	0x10
/* Plain ones, and masked ones. */
#define FEATURE_ATOMICS	0x60
#define FEATURE_RAILS	0x80
#define ALL_FEATURES	0xff
/* In a cookie's offset. */
#define CHARTED		0x40000000

/* Offsets in the handshake of IPv4. */
enum {
	AT_SENDER = 0,
	AT_RECIPIENT = 4,
	AT_VERSION = 8,
	AT_MINORS = 10,
	AT_TOS = 12,
	AT_LANE = 13,
	AT_FRAGMENT_SIZE = 14,
	AT_RESERVED = 16,
	AT_SCRATCH_KEY = 20,
	AT_CREDITS = 24,
	AT_SIGNATURE = 28,
	AT_FEATURES = 30,
	AT_FRAME_UNITS = 31,
	HANDSHAKE_BYTES = 32,
	/* All that a request has room for on IB and RoCE. */
	LONGEST_HANDSHAKE = 56,
};

/* Offsets in the payload of a greeting. */
enum { AT_GREETING_FLAGS = 11, AT_REFUSED_KEY = 12 };
enum { GREETS_WITH_FLOWS = 1 };

enum { PLAIN, PACKED, GREETING, EVENT, PROBE, PIECE, NOTE, CALL, ANSWER, NR_KINDS };
enum { MAP_FLAG = 1, ACK_REQUIRED = 2, RETRANSMITTED = 4 };
/* The flags that Oracle's RDS adds. */
enum { PING = 0x08, PONG = 0x10, HEARTBEAT = PING | PONG, COUNTS_RDMA = 0x20 };
enum { EXT_KEY = 2, EXT_COOKIE = 3, EXT_WROTE = 16, EXT_READ, EXT_ATOMIC, EXT_WROTE_MORE };
enum { EXT_FAR_WROTE = 20, EXT_FAR_READ, EXT_FAR_WROTE_MORE, EXT_FAR_ATOMIC, END_OF_EXTENSIONS };
enum { REPORT = 1, REFUSAL, RESUME, CHECK, VERDICT, ACK_NOW, END_OF_NOTES };
/* The flags of a report, of a check and of a verdict. */
enum { QP_REFUSED = 1, KEY_ALIVE = 2 };
enum { READS = 1, WRITES = 2 };
enum { ALLOWED = 1 };
enum { LOOKUP = 1, ADD, SWAP, SYNC, END_OF_CALLS };
enum { DONE, REFUSED, FAILED, LOST, END_OF_STATUSES };
/* The flags of a chart are READS, WRITES and these. */
enum { WANTS_RANGES = 4, SERVES_ONCE = 8, WANTS_SYNCS = 16 };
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

/* Follows the greeting, between ends with FEATURE_RAILS. */
struct news {
	__u64 ticket;
	__u32 edition;
	__u16 failed;
	__u8 set;
	__u8 up;
	__u8 rails[3][16];	/* from slot 1 on */
};

struct note {
	__u8 type;
	__u8 flags;
	__u16 port;
	__u32 key;
	union { __u64 taken, addr; };
	union { __u64 arrived, len; };
};

struct call {
	__u8 type;
	__u8 slot;
	__u32 key;
	__u64 id;
	__u64 addr;
	union { __u64 cookie_offset, add, compare, len; };
	union { __u64 span, no_carry, compare_mask; };
	__u64 swap;
	__u64 swap_mask;
};

/* The answer to a call, with the first window of its chart. */
struct outcome {
	__u8 status;
	__u8 slot;
	__u8 flags;
	__u8 nr_windows;
	__u64 id;
	__u64 value;
	__u64 start;
	__u64 end;
	__u32 window_len;
	__u32 window_key;
};

void put_be(__u8 *out, int size, __u64 value);
__u64 get_be(const __u8 *in, int size);
void check_zero(const __u8 *bytes, size_t from, size_t to, const char *what);

bool is_fragment_size(__u32 size);
void put_ticket(__u8 *handshake, __u64 ticket);
__u64 get_ticket(const __u8 *handshake);
void news_encode(__u8 *out, const struct news *news);
struct news news_decode(const __u8 *in);
__u32 frame_encode(__u8 *out, const struct frame *frame);
struct frame frame_parse(const __u8 *in, __u32 size);
struct frame frame_decode(const __u8 *in, __u32 size);
__u32 record_encode(__u8 *out, const struct frame *record, __u64 base_seq,
		    __u8 extension_bytes);
struct frame record_take(struct frame *packed);
struct frame packed(const struct frame *record);
struct frame note_frame(struct note note);
struct note note_decode(const __u8 *in);
struct frame call_frame(struct call call);
struct call lookup_decode(const __u8 *in, __u32 size);
struct frame outcome_frame(struct outcome outcome);
struct outcome outcome_decode(const __u8 *in, __u32 size);

#endif
