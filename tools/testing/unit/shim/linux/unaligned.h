/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHIM_LINUX_UNALIGNED_H
#define SHIM_LINUX_UNALIGNED_H

#include <linux/types.h>
#include <string.h>

static inline u32 get_unaligned_be32(const void *from)
{
	__be32 value;

	memcpy(&value, from, sizeof(value));
	return be32toh(value);
}

static inline void put_unaligned_be32(u32 value, void *to)
{
	__be32 stored = htobe32(value);

	memcpy(to, &stored, sizeof(stored));
}

static inline u64 get_unaligned_be64(const void *from)
{
	__be64 value;

	memcpy(&value, from, sizeof(value));
	return be64toh(value);
}

static inline void put_unaligned_be64(u64 value, void *to)
{
	__be64 stored = htobe64(value);

	memcpy(to, &stored, sizeof(stored));
}

#endif
