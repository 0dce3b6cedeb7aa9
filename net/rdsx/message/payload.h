/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_PAYLOAD_H
#define RDSX_MESSAGE_PAYLOAD_H

#include <linux/mm.h>
#include <linux/uio.h>

/* Up to here a payload lies within its message, and is copied into frames. */
#define RDSX_SMALL_PAYLOAD	1024

/* The bytes of a datagram. @storage comes from whoever embeds this. */
struct rdsx_payload {
	u32 len;
	u32 filled;
	union {
		void *storage;
		u8 *bytes;
		struct page **pages;	/* all full but the last */
	};
};

static inline bool rdsx_payload_is_small(const struct rdsx_payload *payload)
{
	return payload->len <= RDSX_SMALL_PAYLOAD;
}

static inline unsigned int rdsx_payload_pages(u32 len)
{
	return len <= RDSX_SMALL_PAYLOAD ? 0 : DIV_ROUND_UP(len, PAGE_SIZE);
}

static inline size_t rdsx_payload_storage(u32 len)
{
	return rdsx_payload_pages(len) * sizeof(struct page *) ?: len;
}

/* Whether a page that starts with the next bytes can be taken in as it is. */
static inline bool rdsx_payload_takes_page(const struct rdsx_payload *payload)
{
	return !rdsx_payload_is_small(payload) && PAGE_ALIGNED(payload->filled);
}

void rdsx_payload_add_page(struct rdsx_payload *payload, struct page *page,
			   u32 len);
int rdsx_payload_fill(struct rdsx_payload *payload, struct iov_iter *from,
		      u32 len, gfp_t gfp);
int rdsx_payload_add(struct rdsx_payload *payload, const void *bytes, u32 len,
		     gfp_t gfp);
void rdsx_payload_share(struct rdsx_payload *to, const struct rdsx_payload *from);
int rdsx_payload_read(const struct rdsx_payload *payload, struct iov_iter *to,
		      u32 len);
void rdsx_payload_free(struct rdsx_payload *payload);

#endif
