// SPDX-License-Identifier: GPL-2.0-only

#include "message/payload.h"

/* So many are cheaper to free one by one than as a batch. */
#define FEW_PAGES	4

/* Takes over @page, whose first @len bytes are the payload's next. */
void rdsx_payload_add_page(struct rdsx_payload *payload, struct page *page,
			   u32 len)
{
	payload->pages[payload->filled >> PAGE_SHIFT] = page;
	payload->filled += len;
}

/* Appends @len bytes, which must fit. Returns 0, -ENOMEM or -EFAULT. */
int rdsx_payload_fill(struct rdsx_payload *payload, struct iov_iter *from,
		      u32 len, gfp_t gfp)
{
	u32 part;

	if (rdsx_payload_is_small(payload)) {
		if (!copy_from_iter_full(payload->bytes + payload->filled, len,
					 from))
			return -EFAULT;
		payload->filled += len;
		return 0;
	}

	for (; len; len -= part) {
		struct page **page = &payload->pages[payload->filled >> PAGE_SHIFT];
		u32 offset = offset_in_page(payload->filled);

		if (!offset)
			*page = alloc_pages_node(NUMA_NO_NODE, gfp, 0);
		if (!*page)
			return -ENOMEM;
		part = min_t(u32, len, PAGE_SIZE - offset);
		payload->filled += part;
		if (copy_page_from_iter(*page, offset, part, from) != part)
			return -EFAULT;
	}
	return 0;
}

/* As rdsx_payload_fill(), from kernel memory. */
int rdsx_payload_add(struct rdsx_payload *payload, const void *bytes, u32 len,
		     gfp_t gfp)
{
	struct kvec vec = { .iov_base = (void *)bytes, .iov_len = len };
	struct iov_iter from;

	if (rdsx_payload_is_small(payload)) {
		memcpy(payload->bytes + payload->filled, bytes, len);
		payload->filled += len;
		return 0;
	}
	iov_iter_kvec(&from, ITER_SOURCE, &vec, 1, len);
	return rdsx_payload_fill(payload, &from, len, gfp);
}

/* Fills an empty payload from a full one of the same length. */
void rdsx_payload_share(struct rdsx_payload *to, const struct rdsx_payload *from)
{
	memcpy(to->storage, from->storage, rdsx_payload_storage(from->len));
	for (unsigned int i = 0; i < rdsx_payload_pages(from->len); i++)
		get_page(from->pages[i]);
	to->filled = from->len;
}

/* Copies out the first @len bytes. Returns 0 or -EFAULT. */
int rdsx_payload_read(const struct rdsx_payload *payload, struct iov_iter *to,
		      u32 len)
{
	struct page **page = payload->pages;
	u32 part;

	if (rdsx_payload_is_small(payload))
		return copy_to_iter(payload->bytes, len, to) == len ? 0 : -EFAULT;

	for (; len; len -= part) {
		part = min_t(u32, len, PAGE_SIZE);
		if (copy_page_to_iter(*page++, 0, part, to) != part)
			return -EFAULT;
	}
	return 0;
}

void rdsx_payload_free(struct rdsx_payload *payload)
{
	unsigned int count = DIV_ROUND_UP(payload->filled, PAGE_SIZE);

	if (rdsx_payload_is_small(payload))
		return;
	if (count > FEW_PAGES)
		release_pages(payload->pages, count);
	else
		while (count--)
			put_page(payload->pages[count]);
}
