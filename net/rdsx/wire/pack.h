/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_PACK_H
#define RDSX_WIRE_PACK_H

#include "wire/header.h"

/* With its header, a packed frame is one packet at the largest MTU. */
#define RDSX_PACKED_BYTES	(RDSX_FRAGMENT_BYTES - RDSX_HEADER_BYTES)

/* Its extensions follow, and then the datagram. */
struct rdsx_record {
	__be32	seq_offset;	/* from the frame's sequence number */
	__be16	len;
	__be16	sport;
	__be16	dport;
	u8	flags;
	u8	extension_bytes;
} __packed;

/**
 * struct rdsx_run - records in a row, for one port, that are plain datagrams
 * @count: how many
 * @size: of all of them
 * @last: where the last one begins
 * @flags: those that any of them has
 */
struct rdsx_run {
	unsigned int count;
	unsigned int size;
	unsigned int last;
	u8 flags;
};

struct rdsx_run rdsx_records_run(const u8 *in, unsigned int len);
unsigned int rdsx_record_bytes(const struct rdsx_header *header);
unsigned int rdsx_record_encode(u8 *out, const struct rdsx_header *header,
				u64 base_seq, const void *payload);
int rdsx_record_decode(struct rdsx_header *header, const u8 **payload,
		       const u8 *in, unsigned int len, u64 base_seq);

#endif
