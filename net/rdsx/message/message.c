// SPDX-License-Identifier: GPL-2.0-only

#include "message/message.h"

/* It has one reference, and room for a payload of @len bytes. */
struct rdsx_message *rdsx_message_create(u32 len, gfp_t gfp)
{
	unsigned int pages = rdsx_payload_pages(len);
	struct rdsx_message *message;

	message = kmalloc(struct_size(message, storage, pages) +
			  rdsx_payload_storage(len), gfp);
	if (message)
		*message = (struct rdsx_message) {
			.node = LIST_HEAD_INIT(message->node),
			.op_node = LIST_HEAD_INIT(message->op_node),
			.refs = 1,
			.header.len = len,
			.dma = message->storage,
			.payload.len = len,
			.payload.storage = message->storage + pages,
		};
	return message;
}

/* The memory that it takes, without its operations. */
size_t rdsx_message_footprint(const struct rdsx_message *message)
{
	u32 len = message->payload.len;

	return sizeof(*message) + rdsx_payload_storage(len) + rdsx_payload_pages(len) * PAGE_SIZE;
}

/* The last put drops, without a status, any operation that was never queued. */
void rdsx_message_put(struct rdsx_message *message)
{
	if (--message->refs)
		return;
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		struct rdsx_attachment *attachment = &message->attached[i];

		if (attachment->op) {
			rdsx_op_destroy(attachment->op, false);
			kfree(attachment->notice);
		}
	}
	kfree(message->notice);
	rdsx_payload_free(&message->payload);
	kfree(message);
}

static size_t page_bytes(const struct rdsx_message *message, unsigned int index)
{
	return min_t(size_t, message->payload.len - index * PAGE_SIZE, PAGE_SIZE);
}

/* Maps the payload up to byte @end, as far as it is not. Returns 0 or -ENOMEM. */
int rdsx_message_map(struct rdsx_message *message, struct ib_device *ib, u32 end)
{
	message->ib = ib;
	for (u32 i = message->mapped; i < DIV_ROUND_UP(end, PAGE_SIZE); i++) {
		message->dma[i] = ib_dma_map_page(ib, message->payload.pages[i],
						  0, page_bytes(message, i),
						  DMA_TO_DEVICE);
		if (ib_dma_mapping_error(ib, message->dma[i]))
			return -ENOMEM;
		message->mapped++;
	}
	return 0;
}

void rdsx_message_unmap(struct rdsx_message *message)
{
	while (message->mapped) {
		u32 i = --message->mapped;

		ib_dma_unmap_page(message->ib, message->dma[i], page_bytes(message, i),
				  DMA_TO_DEVICE);
	}
}
