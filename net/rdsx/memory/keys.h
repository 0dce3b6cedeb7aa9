/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_KEYS_H
#define RDSX_MEMORY_KEYS_H

#include "memory/area.h"

/**
 * struct rdsx_window - a range of a region that one key covers
 * @start: its offset in the region
 * @len: in bytes
 * @key: for peers
 * @mr: until the key is killed
 */
struct rdsx_window {
	u64 start;
	u32 len;
	u32 key;
	struct rdsx_mr *mr;
};

/**
 * struct rdsx_keys - what opens a region on a device
 * @first: at its home, the key of its cookie. It covers the first part.
 * @nr_windows: 0 at the home of a region that is not charted
 * @windows: then those that cover all of it, in order
 *
 * Only the MRs change once the region is valid.
 */
struct rdsx_keys {
	struct rdsx_window first;
	unsigned int nr_windows;
	struct rdsx_window *windows;
};

/* The device and the area that keys are for. An address of the device is @local, in @net. */
struct rdsx_key_order {
	struct rdsx_device *device;
	const struct rdsx_area *area;
	struct net *net;
	const struct rdsx_address *local;
	u32 cookie_offset;
	u64 base;	/* the address of the first byte in the windows */
	int access;
};

/* @keys begins zeroed. After a failure too, it ends by rdsx_keys_kill() and a kvfree(). */
int rdsx_keys_make_first(struct rdsx_keys *keys, const struct rdsx_key_order *order);
int rdsx_keys_make_windows(struct rdsx_keys *keys, const struct rdsx_key_order *order);
int rdsx_keys_register(struct rdsx_keys *keys, const struct rdsx_key_order *order);
void rdsx_keys_kill(struct rdsx_keys *keys, struct rdsx_device *device, bool registered,
		    bool first_is_valid);

u64 rdsx_choose_far_base(const struct rdsx_area *area);
const struct rdsx_window *rdsx_keys_window(const struct rdsx_keys *keys, u64 offset);

#endif
