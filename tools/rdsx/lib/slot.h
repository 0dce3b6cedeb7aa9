/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The layout of a snapshot region; pure functions. Hosts of any byte order and
 * version share it, so a change needs a new RDSX_SLOT_VERSION.
 * Documentation/tool.rst has the table.
 */
#ifndef RDSX_LIB_SLOT_H
#define RDSX_LIB_SLOT_H

#include "../librdsx.h"

#define RDSX_SLOTS		8
#define RDSX_SLOT_VERSION	1
#define RDSX_SLOT_HEADER	32
#define RDSX_SLOT_ALIGN		64

/* The distance from one slot to the next. */
static inline size_t rdsx_slot_size(size_t capacity)
{
	return (RDSX_SLOT_HEADER + capacity + RDSX_SLOT_ALIGN - 1) & -(size_t)RDSX_SLOT_ALIGN;
}

uint64_t rdsx_crc64(const void *data, size_t length);
size_t rdsx_slot_encode(void *slot, size_t capacity, const struct rdsx_snapshot *value);
bool rdsx_slot_decode(const void *slot, size_t capacity, struct rdsx_snapshot *value);
bool rdsx_slot_take_newest(const void *region, size_t capacity, void *copies,
			   struct rdsx_snapshot *value);

#endif
