// SPDX-License-Identifier: GPL-2.0-only
/*
 * The payload of a packed frame is a run of records with no padding: a short
 * header, its extensions, then one whole datagram.
 */

#include <linux/errno.h>
#include <linux/string.h>

#include "base/compat.h"
#include "wire/pack.h"

unsigned int rdsx_record_bytes(const struct rdsx_header *header)
{
	u8 extensions[RDSX_EXTENSION_BYTES];

	return sizeof(struct rdsx_record) +
	       rdsx_extensions_encode(extensions, header, true) + header->len;
}

/* Writes and returns rdsx_record_bytes(). */
unsigned int rdsx_record_encode(u8 *out, const struct rdsx_header *header,
				u64 base_seq, const void *payload)
{
	struct rdsx_record *wire = (struct rdsx_record *)out;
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
	struct rdsx_record wire;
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

/* The run that lies within the @len bytes at @in, and begins there. It may be empty. */
struct rdsx_run rdsx_records_run(const u8 *in, unsigned int len)
{
	const struct rdsx_record *first = (const struct rdsx_record *)in;
	struct rdsx_run run = {};

	while (len - run.size >= sizeof(*first)) {
		const struct rdsx_record *record = (const struct rdsx_record *)(in + run.size);
		unsigned int size = sizeof(*record) + be16_to_cpu(record->len);

		if (size > len - run.size || !record->dport || record->dport != first->dport ||
		    record->flags & ~RDSX_FLAG_ACK_REQUIRED || record->extension_bytes)
			break;
		run.count++;
		run.last = run.size;
		run.size += size;
		run.flags |= record->flags;
	}
	return run;
}
