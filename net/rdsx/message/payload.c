// SPDX-License-Identifier: GPL-2.0-only

#include "message/payload.h"

/* The slow half of rdsx_payload_fill(). */
int rdsx_payload_fill_blocks(struct rdsx_payload *payload, struct iov_iter *from, gfp_t gfp)
{
	const struct rdsx_block *block = rdsx_buffer_blocks(&payload->buffer);
	u32 left = payload->len, part;

	if (rdsx_shelf_supply(&payload->buffer, rdsx_blocks_for(left), gfp))
		return -ENOMEM;
	for (; left; left -= part, block++) {
		part = min_t(u32, left, RDSX_BLOCK_BYTES);
		if (_copy_from_iter(block->bytes, part, from) != part)
			return -EFAULT;
	}
	return 0;
}

/* And of rdsx_payload_read(). */
int rdsx_payload_read_blocks(const struct rdsx_payload *payload, struct iov_iter *to, u32 len)
{
	const struct rdsx_block *block = rdsx_buffer_blocks(&payload->buffer);
	u32 part;

	for (; len; len -= part, block++) {
		part = min_t(u32, len, RDSX_BLOCK_BYTES);
		if (_copy_to_iter(block->bytes, part, to) != part)
			return -EFAULT;
	}
	return 0;
}

/* Fills all of it from kernel memory. Returns 0 or -ENOMEM. */
int rdsx_payload_set(struct rdsx_payload *payload, const void *bytes, gfp_t gfp)
{
	struct kvec vec = { .iov_base = (void *)bytes, .iov_len = payload->len };
	struct iov_iter from;

	if (rdsx_payload_is_small(payload)) {
		memcpy(payload->bytes, bytes, payload->len);
		return 0;
	}
	/* The CPU must not write to what is mapped for receiving. */
	rdsx_buffer_unmap(&payload->buffer);
	iov_iter_kvec(&from, ITER_SOURCE, &vec, 1, payload->len);
	return rdsx_payload_fill_blocks(payload, &from, gfp);
}

/* Fills @to from a payload of the same length, which may be left without its bytes. */
void rdsx_payload_move(struct rdsx_payload *to, struct rdsx_payload *from)
{
	if (rdsx_payload_is_small(from))
		memcpy(to->bytes, from->bytes, from->len);
	else
		rdsx_buffers_trade(&to->buffer, &from->buffer);
}
