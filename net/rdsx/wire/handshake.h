/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_HANDSHAKE_H
#define RDSX_WIRE_HANDSHAKE_H

#include <linux/types.h>

#define RDSX_CM_PORT		18634
#define RDSX_CM_PORT_V6		16385
/* For IPv6. With IPv4 addresses it is 32. */
#define RDSX_HANDSHAKE_BYTES	56

#define RDSX_VERSION_PROPOSED	0x0401
/* The only one that mainline has before Linux 5.1. */
#define RDSX_VERSION_OLDEST	0x0301
/* Of a join, which names an association by a ticket. Any end without rails rejects it. */
#define RDSX_VERSION_JOIN	0x7801

/* What an rdsx end is willing to receive. */
#define RDSX_FEATURE_PACKED	0x01
#define RDSX_FEATURE_INVALIDATE	0x02	/* Send with Invalidate */
#define RDSX_FEATURE_EVENTS	0x04	/* Write with Immediate, event frames */
#define RDSX_FEATURE_FLOWS	0x08	/* pieces, notes and further lanes */
#define RDSX_FEATURE_CALLS	0x10	/* lookups, and atomics for its kernel to do */
#define RDSX_FEATURE_ATOMICS	0x20	/* plain atomics from the other end's adapter */
#define RDSX_FEATURE_MASKED	0x40	/* and masked ones */
#define RDSX_FEATURE_RAILS	0x80	/* news of rails, joins, and lookups of any cookie */

/* The private data of a connect request or reply, in host order. */
struct rdsx_handshake {
	u8 sender[16];		/* IPv4 is v4-mapped */
	u8 recipient[16];
	u64 ticket;		/* in a join, the one that the recipient has given out */
	u32 credits;
	u32 scratch_key;	/* on iWARP, for confirming Reads; otherwise 0 */
	u32 frame_bytes;	/* the largest payload that the sender can take */
	u16 fragment_bytes;	/* Oracle's field. 0 from mainline, the first rdsx and in a join. */
	u16 version;
	u8 tos;
	u8 features;
	u8 lane;		/* 0 without RDSX_FEATURE_FLOWS */
	bool extended;		/* the sender is rdsx */
};

static inline bool rdsx_handshake_is_oracles(const struct rdsx_handshake *handshake)
{
	return handshake->fragment_bytes && !handshake->extended;
}

u32 rdsx_handshake_longest_datagram(const struct rdsx_handshake *handshake);
u16 rdsx_fragment_offer(u32 room);
u16 rdsx_fragment_agreed(u32 room, const struct rdsx_handshake *theirs);

unsigned int rdsx_handshake_encode(void *out,
				   const struct rdsx_handshake *handshake, bool v4);
int rdsx_handshake_decode(struct rdsx_handshake *handshake, const void *in,
			  unsigned int len, bool v4, bool request);

#endif
