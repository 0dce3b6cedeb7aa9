/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHIM_NET_CHECKSUM_H
#define SHIM_NET_CHECKSUM_H

#include <linux/types.h>

/* RFC 1071, in network order. @len is even and below 128 KiB. */
static inline __sum16 ip_compute_csum(const void *data, int len)
{
	const u8 *bytes = data;
	u32 sum = 0;
	int i;

	for (i = 0; i < len; i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return htobe16(~sum);
}

#endif
