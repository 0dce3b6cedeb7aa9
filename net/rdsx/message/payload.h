/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_PAYLOAD_H
#define RDSX_MESSAGE_PAYLOAD_H

#include <linux/uio.h>

#include "verbs/shelf.h"

/* Up to here a payload lies within its message, and is copied into frames. */
#define RDSX_SMALL_PAYLOAD	1024

/**
 * struct rdsx_payload - the bytes of a datagram; comes first in its owner
 * @buffer: the owner's memory. A long payload is in its blocks.
 * @len: its size
 * @bytes: a small one, behind the owner
 *
 * Beyond what has been filled in lie the bytes of earlier datagrams.
 */
struct rdsx_payload {
	struct rdsx_buffer buffer;
	u32 len;
	u8 *bytes;
};

static inline bool rdsx_payload_is_small(const struct rdsx_payload *payload)
{
	return payload->len <= RDSX_SMALL_PAYLOAD;
}

/* Memory for an owner of @owner_size, with a payload of @len that is not filled yet; or NULL. */
static inline void *rdsx_payload_create(struct rdsx_shelf *shelf, size_t owner_size, u32 len,
					gfp_t gfp)
{
	unsigned int class = len <= RDSX_SMALL_PAYLOAD ? rdsx_class_of_bytes(owner_size + len) :
			     rdsx_class_of_blocks(rdsx_blocks_for(len));
	struct rdsx_payload *payload = (void *)rdsx_shelf_take(shelf, class, gfp);

	BUILD_BUG_ON(owner_size > RDSX_BUFFER_HEAD);
	if (payload) {
		payload->len = len;
		payload->bytes = (void *)payload + owner_size;
	}
	return payload;
}

/* Frees its owner too. */
static inline void rdsx_payload_destroy(struct rdsx_payload *payload)
{
	rdsx_shelf_return(&payload->buffer);
}

int rdsx_payload_fill_blocks(struct rdsx_payload *payload, struct iov_iter *from, gfp_t gfp);
int rdsx_payload_read_blocks(const struct rdsx_payload *payload, struct iov_iter *to, u32 len);
int rdsx_payload_set(struct rdsx_payload *payload, const void *bytes, gfp_t gfp);
void rdsx_payload_move(struct rdsx_payload *to, struct rdsx_payload *from);

/*
 * These two go by lengths that the payload was made for. Hardened usercopy would
 * check them again, for more than a small copy costs.
 */

/* Fills all of it. Returns 0, -ENOMEM or -EFAULT. */
static inline int rdsx_payload_fill(struct rdsx_payload *payload, struct iov_iter *from,
				    gfp_t gfp)
{
	if (!rdsx_payload_is_small(payload))
		return rdsx_payload_fill_blocks(payload, from, gfp);
	return _copy_from_iter(payload->bytes, payload->len, from) == payload->len ? 0 : -EFAULT;
}

/* For a payload of at most one block. */
static inline const u8 *rdsx_payload_start(const struct rdsx_payload *payload)
{
	return rdsx_payload_is_small(payload) ? payload->bytes :
						rdsx_buffer_blocks(&payload->buffer)->bytes;
}

/* Copies out @len of its bytes. Unless all is in one block, @at is 0. Returns 0 or -EFAULT. */
static inline int rdsx_payload_read(const struct rdsx_payload *payload, u32 at, u32 len,
				    struct iov_iter *to)
{
	if (len > RDSX_BLOCK_BYTES)
		return rdsx_payload_read_blocks(payload, to, len);
	return _copy_to_iter(rdsx_payload_start(payload) + at, len, to) == len ? 0 : -EFAULT;
}

#endif
