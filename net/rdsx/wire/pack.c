// SPDX-License-Identifier: GPL-2.0-only
/*
 * The payload of a packed frame is a run of records with no padding: a short
 * header, its extensions, then one whole datagram.
 */

#include <linux/errno.h>
#include <linux/string.h>

#include "base/compat.h"
#include "wire/pack.h"

struct wire_record {
	__be32	seq_offset;	/* from the frame's sequence number */
	__be16	len;
	__be16	sport;
	__be16	dport;
	u8	flags;
	u8	extension_bytes;
} __packed;

unsigned int rdsx_record_bytes(const struct rdsx_header *header)
{
	u8 extensions[RDSX_EXTENSION_BYTES];

	return sizeof(struct wire_record) +
	       rdsx_extensions_encode(extensions, header, true) + header->len;
}

/* Writes and returns rdsx_record_bytes(). */
unsigned int rdsx_record_encode(u8 *out, const struct rdsx_header *header,
				u64 base_seq, const void *payload)
{
	struct wire_record *wire = (struct wire_record *)out;
	unsigned int at = sizeof(*wire);

	wire->seq_offset = cpu_to_be32(header->seq - base_seq);
	wire->len = cpu_to_be16(header->len);
	wire->sport = cpu_to_be16(header->sport);
	wire->dport = cpu_to_be16(header->dport);
	wire->flags = header->flags;
	wire->extension_bytes = rdsx_extensions_encode(out + at, header, true);
	at += wire->extension_bytes;
	memcpy(out + at, payload, header->len);
	return at + header->len;
}

/**
 * rdsx_record_decode() - parse the next record
 * @header: the result
 * @payload: set to where its datagram lies within @in
 * @in: what is left of the frame
 * @len: its size
 * @base_seq: the sequence number in the frame's header
 *
 * Return: the record's size, or -EBADMSG.
 */
int rdsx_record_decode(struct rdsx_header *header, const u8 **payload,
		       const u8 *in, unsigned int len, u64 base_seq)
{
	struct wire_record wire;
	unsigned int at;

	if (len < sizeof(wire))
		return -EBADMSG;
	memcpy(&wire, in, sizeof(wire));

	*header = (struct rdsx_header) {
		.seq = base_seq + be32_to_cpu(wire.seq_offset),
		.len = be16_to_cpu(wire.len),
		.sport = be16_to_cpu(wire.sport),
		.dport = be16_to_cpu(wire.dport),
		.flags = wire.flags,
	};
	at = sizeof(wire) + wire.extension_bytes;
	if (wire.extension_bytes > RDSX_EXTENSION_BYTES ||
	    at + header->len > len)
		return -EBADMSG;

	rdsx_extensions_decode(header, in + sizeof(wire), wire.extension_bytes,
			       true);
	*payload = in + at;
	return at + header->len;
}
