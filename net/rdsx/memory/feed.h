/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_FEED_H
#define RDSX_MEMORY_FEED_H

#include "memory/pinned.h"

/* The stretches that a feed has pinned at a time, each of RDSX_SHORT_TRANSFER. */
#define RDSX_FEED_STRETCHES	8

/* The local bytes of a long transfer, pinned a little ahead of the device. */
struct rdsx_feed;

struct rdsx_feed *rdsx_feed_create(struct rdsx_device *device, const struct rds_iovec *iov,
				   unsigned int nr_iov, u32 len, bool writable);
struct rdsx_pinned *rdsx_feed_stretch(struct rdsx_feed *feed, u32 at, struct work_struct *waiter);
void rdsx_feed_advance(struct rdsx_feed *feed, u32 done);
void rdsx_feed_destroy(struct rdsx_feed *feed);

#endif
