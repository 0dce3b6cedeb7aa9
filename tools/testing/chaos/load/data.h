/* SPDX-License-Identifier: GPL-2.0-only */
/* Random bytes, their checksums, and buffers that rest between two uses. */
#ifndef CHAOS_DATA_H
#define CHAOS_DATA_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

#define KIB		1024
#define LARGE_BYTES	(64 * KIB)
/* Fits the default send buffer, and takes several frames on any device. */
#define MAX_BYTES	(96 * KIB)
#define POOL_BUFFERS	8

struct buffer {
	__u8 *pages;
	__u8 *data;
	__u32 length;
	/* Of what this process last stored. */
	__u64 sum;
	bool resting;
	__u32 last_operation;
};

struct pool {
	struct buffer buffers[POOL_BUFFERS];
	unsigned int taken;
};

void random_seed(__u64 seed);
__u32 random_below(__u32 limit);
__u32 random_length(void);
void random_fill(void *data, size_t length);
__u64 checksum(const void *data, size_t length);

void buffer_refill(struct buffer *buffer);
__u64 buffer_sum(const struct buffer *buffer);
void buffer_rest(struct buffer *buffer, __u32 operation);

struct buffer *pool_take(struct pool *pool, __u32 length);
void pool_recheck(struct pool *pool);

#endif
