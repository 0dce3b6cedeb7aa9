// SPDX-License-Identifier: GPL-2.0-only

#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/stddef.h>
#include <linux/string.h>

#include "base/compat.h"
#include "wire/handshake.h"
#include "wire/header.h"

#define SIGNATURE	0xd578
#define MINOR_4_0	0x0001
#define MINOR_4_1	0x0002

#define V4_BYTES	4
#define V6_BYTES	16

/*
 * Follows the addresses of the sender and of the recipient. A join has its ticket in
 * @minor_mask, @fragment_bytes and @unused.
 */
struct wire_handshake {
	__be16	version;
	__be16	minor_mask;
	u8	tos;
	u8	lane;
	__be16	fragment_bytes;
	/* To mainline, which has no iWARP, these two are an ack that must be 0. */
	__be32	unused;
	__be32	scratch_key;
	__be32	credits;
	/* To mainline the rest is padding, and absent on 32-bit x86. */
	__be16	signature;
	u8	features;
	u8	frame_units;
};

static_assert(2 * V6_BYTES + sizeof(struct wire_handshake) == RDSX_HANDSHAKE_BYTES);

/* Returns the number of bytes written. */
unsigned int rdsx_handshake_encode(void *out,
				   const struct rdsx_handshake *handshake, bool v4)
{
	unsigned int size = v4 ? V4_BYTES : V6_BYTES;
	struct wire_handshake wire = {
		.version = cpu_to_be16(handshake->version),
		.minor_mask = cpu_to_be16(MINOR_4_0 | MINOR_4_1),
		.tos = handshake->tos,
		.fragment_bytes = cpu_to_be16(handshake->fragment_bytes),
		.credits = cpu_to_be32(handshake->credits),
	};

	if (handshake->extended) {
		wire.signature = cpu_to_be16(SIGNATURE);
		wire.features = handshake->features;
		wire.lane = handshake->lane;
		wire.scratch_key = cpu_to_be32(handshake->scratch_key);
		wire.frame_units = handshake->frame_bytes / RDSX_FRAGMENT_BYTES;
	}
	if (handshake->version == RDSX_VERSION_JOIN) {
		wire.minor_mask = cpu_to_be16(handshake->ticket >> 48);
		wire.fragment_bytes = cpu_to_be16(handshake->ticket >> 32);
		wire.unused = cpu_to_be32(handshake->ticket);
	}
	memcpy(out, handshake->sender + V6_BYTES - size, size);
	memcpy(out + size, handshake->recipient + V6_BYTES - size, size);
	memcpy(out + 2 * size, &wire, sizeof(wire));
	return 2 * size + sizeof(wire);
}

/* @address is zero. */
static void decode_address(u8 *address, const void *in, unsigned int size)
{
	if (size == V4_BYTES)
		memset(address + V6_BYTES - V4_BYTES - 2, 0xff, 2);
	memcpy(address + V6_BYTES - size, in, size);
}

/* The version that the connection will have, or 0 if there is none. */
static u16 settle_version(const struct wire_handshake *wire, bool request)
{
	u16 version = be16_to_cpu(wire->version);
	u16 minors = be16_to_cpu(wire->minor_mask);

	if (version >> 8 == 0)
		return request ? 0x0400 : 0x0401;
	if (!request)
		return version >= RDSX_VERSION_OLDEST ? version : 0;
	if (version == RDSX_VERSION_OLDEST || version == RDSX_VERSION_JOIN)
		return version;
	if (version >> 8 != 4)
		return 0;
	if (minors & MINOR_4_1)
		return 0x0401;
	return minors & MINOR_4_0 ? 0x0400 : 0;
}

/**
 * rdsx_handshake_decode() - parse the other end's private data
 * @handshake: the result; its version is the one to answer a request with
 * @in: the private data
 * @len: its size, which IB and RoCE round up with zeroes
 * @v4: the connection is between IPv4 addresses
 * @request: it came in a request, not in a reply
 *
 * Return: 0, -EBADMSG or -EPROTONOSUPPORT.
 */
int rdsx_handshake_decode(struct rdsx_handshake *handshake, const void *in,
			  unsigned int len, bool v4, bool request)
{
	unsigned int size = v4 ? V4_BYTES : V6_BYTES;
	struct wire_handshake wire = {};

	if (len < 2 * size + offsetof(struct wire_handshake, signature))
		return -EBADMSG;
	len -= 2 * size;
	memcpy(&wire, in + 2 * size, len < sizeof(wire) ? len : sizeof(wire));

	*handshake = (struct rdsx_handshake) {
		.credits = be32_to_cpu(wire.credits),
		.frame_bytes = RDSX_FRAGMENT_BYTES,
		.version = settle_version(&wire, request),
		.tos = wire.tos,
	};
	decode_address(handshake->sender, in, size);
	decode_address(handshake->recipient, in + size, size);
	if (!handshake->version)
		return -EPROTONOSUPPORT;
	if (handshake->version == RDSX_VERSION_JOIN)
		handshake->ticket = (u64)be16_to_cpu(wire.minor_mask) << 48 |
				    (u64)be16_to_cpu(wire.fragment_bytes) << 32 |
				    be32_to_cpu(wire.unused);
	else
		handshake->fragment_bytes = be16_to_cpu(wire.fragment_bytes);
	if (wire.signature != cpu_to_be16(SIGNATURE))
		return 0;
	if (!wire.frame_units)
		return -EBADMSG;

	handshake->extended = true;
	handshake->features = wire.features;
	if (wire.features & RDSX_FEATURE_FLOWS)
		handshake->lane = wire.lane;
	handshake->scratch_key = be32_to_cpu(wire.scratch_key);
	handshake->frame_bytes = wire.frame_units * RDSX_FRAGMENT_BYTES;
	return 0;
}

/* Only the first release of rdsx, which states no fragment size, refuses a longer one. */
u32 rdsx_handshake_longest_datagram(const struct rdsx_handshake *handshake)
{
	return handshake->extended && !handshake->fragment_bytes &&
	       handshake->version != RDSX_VERSION_JOIN ? RDSX_CLASSIC_DATAGRAM : RDSX_MAX_DATAGRAM;
}

/* The largest of Oracle's fragment sizes that fits in @room. */
u16 rdsx_fragment_offer(u32 room)
{
	return RDSX_FRAGMENT_BYTES << ((room >= 2 * RDSX_FRAGMENT_BYTES) +
				       (room >= 4 * RDSX_FRAGMENT_BYTES));
}

/*
 * The size of every fragment but the last, with a peer that is not rdsx. Oracle's RDS
 * does not round an odd size down, and below version 4.1 it does not bargain.
 */
u16 rdsx_fragment_agreed(u32 room, const struct rdsx_handshake *theirs)
{
	u16 ours = rdsx_fragment_offer(room), size = theirs->fragment_bytes;

	if (size > ours && theirs->version >= RDSX_VERSION_PROPOSED)
		return ours;
	return size <= ours && size == rdsx_fragment_offer(size) ? size : RDSX_FRAGMENT_BYTES;
}
