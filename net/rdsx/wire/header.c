// SPDX-License-Identifier: GPL-2.0-only
/* The 48 bytes that open every frame. */

#include <linux/bitops.h>
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/string.h>
#include <net/checksum.h>

#include "base/compat.h"
#include "wire/header.h"

struct wire_header {
	__be64	seq;
	__be64	ack;
	__be32	len;
	__be16	sport;
	__be16	dport;
	u8	flags;
	u8	credits;
	u8	kind;
	u8	padding[3];
	__sum16	checksum;
	u8	extensions[RDSX_EXTENSION_BYTES];
};

static_assert(sizeof(struct wire_header) == RDSX_HEADER_BYTES);

enum extension_type {
	EXT_END		= 0,
	EXT_VERSION	= 1,
	EXT_RDMA	= 2,	/* key */
	EXT_COOKIE	= 3,	/* key, offset */
	EXT_RDMA_BYTES	= 4,
	EXT_NPATHS	= 5,
	EXT_GENERATION	= 6,
	/* Oracle's. We send the first, and only skip the others. */
	EXT_CAPABILITIES = 7,
	EXT_PORT_INDEX	= 8,
	EXT_OLD_CHECKSUM = 9,
	EXT_CHECKSUM	= 10,
	/* Mainline stops parsing at any of these. */
	EXT_WROTE	= 16,	/* address, length; qualifies EXT_RDMA */
	EXT_READ	= 17,	/* the same */
	EXT_ATOMIC	= 18,	/* key, address */
	EXT_WROTE_MORE	= 19,	/* as EXT_WROTE, after silent Writes */
	/* Earlier releases stop at these, which stand alone: key, a longer address, length. */
	EXT_FAR_WROTE	= 20,
	EXT_FAR_READ	= 21,
	EXT_FAR_WROTE_MORE = 22,
	EXT_FAR_ATOMIC	= 23,
};

#define CAPABLE_OF_HEARTBEATS	0x1

static const u8 body_bytes[] = {
	[EXT_VERSION]	 = 4,
	[EXT_RDMA]	 = 4,
	[EXT_COOKIE]	 = 8,
	[EXT_RDMA_BYTES] = 8,
	[EXT_NPATHS]	 = 2,
	[EXT_GENERATION] = 4,
	[EXT_CAPABILITIES] = 4,
	[EXT_PORT_INDEX] = 1,
	[EXT_OLD_CHECKSUM] = 8,
	[EXT_CHECKSUM]	 = 2,
	[EXT_WROTE]	 = 8,
	[EXT_READ]	 = 8,
	[EXT_ATOMIC]	 = 8,
	[EXT_WROTE_MORE] = 8,
	[EXT_FAR_WROTE ... EXT_FAR_ATOMIC] = 15,
};

static_assert(EXT_FAR_ATOMIC - EXT_FAR_WROTE == RDSX_ACCESS_ATOMIC - RDSX_ACCESS_WRITE);

static const u8 qualifier[] = {
	[RDSX_ACCESS_WRITE]	   = EXT_WROTE,
	[RDSX_ACCESS_READ]	   = EXT_READ,
	[RDSX_ACCESS_AFTER_SILENT] = EXT_WROTE_MORE,
};

static unsigned int put_extension(u8 *out, u8 type, u32 first, u32 second)
{
	out[0] = type;
	put_unaligned_be32(first, out + 1);
	if (body_bytes[type] == 8)
		put_unaligned_be32(second, out + 5);
	return 1 + body_bytes[type];
}

/* The address takes the seven bytes after the key. */
static unsigned int put_far_extension(u8 *out, const struct rdsx_access *access)
{
	out[0] = EXT_FAR_WROTE + access->kind - RDSX_ACCESS_WRITE;
	put_unaligned_be64(access->addr, out + 4);
	put_unaligned_be32(access->key, out + 1);
	put_unaligned_be32(access->len, out + 12);
	return 1 + body_bytes[EXT_FAR_WROTE];
}

/* Returns the number of bytes written, at most RDSX_EXTENSION_BYTES. */
unsigned int rdsx_extensions_encode(u8 *out, const struct rdsx_header *header,
				    bool extended)
{
	const struct rdsx_access *access = &header->access;
	unsigned int len;

	if (header->cookie)
		return put_extension(out, EXT_COOKIE, header->cookie,
				     header->cookie >> 32);
	if (access->kind == RDSX_ACCESS_NONE)
		return 0;
	if ((u64)access->addr >> 32 && extended && access->kind != RDSX_ACCESS_UNKNOWN)
		return put_far_extension(out, access);
	if (access->kind == RDSX_ACCESS_ATOMIC)
		return extended ? put_extension(out, EXT_ATOMIC, access->key,
						access->addr) : 0;

	len = put_extension(out, EXT_RDMA, access->key, 0);
	if (extended && access->kind != RDSX_ACCESS_UNKNOWN)
		len += put_extension(out + len, qualifier[access->kind], access->addr, access->len);
	return len;
}

static void get_extension(struct rdsx_header *header, u8 type, const u8 *body)
{
	struct rdsx_access *access = &header->access;

	switch (type) {
	case EXT_RDMA:
		*access = (struct rdsx_access) {
			.kind = RDSX_ACCESS_UNKNOWN,
			.key = get_unaligned_be32(body),
		};
		break;
	case EXT_COOKIE:
		header->cookie = get_unaligned_be32(body) |
				 (u64)get_unaligned_be32(body + 4) << 32;
		break;
	case EXT_WROTE:
	case EXT_READ:
	case EXT_WROTE_MORE:
		if (access->kind != RDSX_ACCESS_UNKNOWN)
			break;
		access->kind = type == EXT_WROTE ? RDSX_ACCESS_WRITE :
			       type == EXT_READ ? RDSX_ACCESS_READ : RDSX_ACCESS_AFTER_SILENT;
		access->addr = get_unaligned_be32(body);
		access->len = get_unaligned_be32(body + 4);
		break;
	case EXT_ATOMIC:
		access->kind = RDSX_ACCESS_ATOMIC;
		access->key = get_unaligned_be32(body);
		access->addr = get_unaligned_be32(body + 4);
		access->len = sizeof(u64);
		break;
	case EXT_FAR_WROTE ... EXT_FAR_ATOMIC:
		access->kind = RDSX_ACCESS_WRITE + type - EXT_FAR_WROTE;
		access->key = get_unaligned_be32(body);
		access->addr = get_unaligned_be64(body + 3);
		access->len = type == EXT_FAR_ATOMIC ? sizeof(u64) : get_unaligned_be32(body + 11);
		break;
	}
}

/* Entries carry no length, so an unknown or cut one ends the list. */
void rdsx_extensions_decode(struct rdsx_header *header, const u8 *in,
			    unsigned int len, bool extended)
{
	unsigned int known = extended ? sizeof(body_bytes) : EXT_WROTE;
	unsigned int at = 0;

	header->cookie = 0;
	header->access = (struct rdsx_access) { .kind = RDSX_ACCESS_NONE };
	while (at < len) {
		u8 type = in[at++];

		if (type == EXT_END || type >= known ||
		    body_bytes[type] > len - at)
			break;
		get_extension(header, type, in + at);
		at += body_bytes[type];
	}
}

/* @out must be aligned to 8 bytes. */
void rdsx_header_encode(void *out, const struct rdsx_header *header,
			bool extended)
{
	struct wire_header *wire = out;

	*wire = (struct wire_header) {
		.seq = cpu_to_be64(header->seq),
		.ack = cpu_to_be64(header->ack),
		.len = cpu_to_be32(header->len),
		.sport = cpu_to_be16(header->sport),
		.dport = cpu_to_be16(header->dport),
		.flags = header->flags,
		.credits = header->credits,
		.kind = header->kind,
	};
	if (rdsx_header_has_extensions(header))
		rdsx_extensions_encode(wire->extensions, header, extended);
	else if (header->flags & RDSX_FLAG_HEARTBEAT_PONG)
		put_extension(wire->extensions, EXT_CAPABILITIES, CAPABLE_OF_HEARTBEATS, 0);
	wire->checksum = ip_compute_csum(wire, sizeof(*wire));
}

/**
 * rdsx_header_decode() - check and parse a header
 * @header: the result
 * @in: RDSX_HEADER_BYTES, aligned to 8
 * @extended: the sender has greeted us as rdsx. Until it has, the greeting is
 *	the only extension that we recognise.
 *
 * Return: 0, or -EBADMSG if the checksum is wrong.
 */
int rdsx_header_decode(struct rdsx_header *header, const void *in,
		       bool extended)
{
	const struct wire_header *wire = in;

	if (wire->checksum && ip_compute_csum(wire, sizeof(*wire)))
		return -EBADMSG;

	header->seq = be64_to_cpu(wire->seq);
	header->ack = be64_to_cpu(wire->ack);
	header->len = be32_to_cpu(wire->len);
	header->sport = be16_to_cpu(wire->sport);
	header->dport = be16_to_cpu(wire->dport);
	header->flags = wire->flags;
	header->credits = wire->credits;
	header->kind = wire->kind;
	if (!extended && (wire->kind != RDSX_FRAME_HELLO ||
			  header->len != RDSX_HELLO_MAGIC))
		header->kind = RDSX_FRAME_PLAIN;
	rdsx_extensions_decode(header, wire->extensions,
			       sizeof(wire->extensions), extended);
	return 0;
}
