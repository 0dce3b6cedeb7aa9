/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_PACK_H
#define RDSX_WIRE_PACK_H

#include "wire/header.h"

/* With its header, a packed frame is one packet at the largest MTU. */
#define RDSX_PACKED_BYTES	(RDSX_FRAGMENT_BYTES - RDSX_HEADER_BYTES)

unsigned int rdsx_record_bytes(const struct rdsx_header *header);
unsigned int rdsx_record_encode(u8 *out, const struct rdsx_header *header,
				u64 base_seq, const void *payload);
int rdsx_record_decode(struct rdsx_header *header, const u8 **payload,
		       const u8 *in, unsigned int len, u64 base_seq);

#endif
