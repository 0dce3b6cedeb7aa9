// SPDX-License-Identifier: GPL-2.0-only

#include "message/message.h"

/* It has one reference, and room for a payload of @len bytes. @shelf may be NULL. */
struct rdsx_message *rdsx_message_create(struct rdsx_shelf *shelf, u32 len, gfp_t gfp)
{
	struct rdsx_message *message = rdsx_payload_create(shelf, sizeof(*message), len, gfp);

	if (!message)
		return NULL;
	INIT_LIST_HEAD(&message->node);
	INIT_LIST_HEAD(&message->op_node);
	message->refs = 1;
	message->header = (struct rdsx_header) { .len = len };
	memset_startat(message, 0, attached);
	return message;
}

/* The last put drops, without a status, any operation that was never queued. */
void rdsx_message_put(struct rdsx_message *message)
{
	if (--message->refs)
		return;
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		struct rdsx_attachment *attachment = &message->attached[i];

		if (unlikely(attachment->op)) {
			rdsx_op_destroy(attachment->op, false);
			kfree(attachment->notice);
		}
	}
	if (unlikely(message->notice))
		kfree(message->notice);
	if (unlikely(message->loan))
		rdsx_loan_destroy(message->loan);
	rdsx_payload_destroy(&message->payload);
}

static void message_end_loan(struct rdsx_message *message)
{
	rdsx_loan_destroy(message->loan);
	message->loan = NULL;
}

/*
 * Copies the bytes of its loan. The pages go at once, or if requests use them,
 * when those have ended. Returns 0 or -ENOMEM.
 */
int rdsx_message_repay(struct rdsx_message *message, gfp_t gfp)
{
	if (rdsx_loan_copy(message->loan, &message->payload, gfp))
		return -ENOMEM;
	message->loan->copied = true;
	if (!message->loan->nr_mapped)
		message_end_loan(message);
	return 0;
}

/* As rdsx_payload_fill(), but leaves the bytes where they are if that is worth it. */
int rdsx_message_borrow(struct rdsx_message *message, struct iov_iter *from)
{
	struct rdsx_loan *loan;

	if (message->payload.len < RDSX_LEAST_LOAN || !user_backed_iter(from))
		return rdsx_payload_fill(&message->payload, from, GFP_KERNEL_ACCOUNT);
	loan = rdsx_loan_create(from);
	if (IS_ERR(loan))
		return PTR_ERR(loan);
	message->loan = loan;
	if (loan->most_pieces > RDSX_MOST_PIECES)
		return rdsx_message_repay(message, GFP_KERNEL_ACCOUNT);
	message->lent_pages = loan->nr_sg;
	return 0;
}

static int message_block_segments(struct rdsx_message *message, struct rdsx_queue *queue,
				  u32 len, struct ib_sge *sge)
{
	unsigned int first = message->framed / RDSX_BLOCK_BYTES, count = rdsx_blocks_for(len);
	struct rdsx_buffer *buffer = &message->payload.buffer;
	const struct rdsx_block *block = rdsx_buffer_blocks(buffer) + first;
	struct rdsx_device *device = queue->device;
	u32 lkey = device->pd->local_dma_lkey;

	/* What is mapped from an earlier use has been written since. */
	if (queue->needs_syncs && buffer->device == device)
		for (unsigned int i = 0; i < count && first + i < buffer->nr_mapped; i++)
			ib_dma_sync_single_for_device(device->ib, block[i].dma, RDSX_BLOCK_BYTES,
						      DMA_TO_DEVICE);
	if (!rdsx_buffer_is_mapped(buffer, device, first + count) &&
	    rdsx_buffer_map(buffer, device, first + count, DMA_TO_DEVICE))
		return -ENOMEM;

	for (unsigned int i = 0; i < count; i++)
		sge[i] = (struct ib_sge) { block[i].dma, RDSX_BLOCK_BYTES, lkey };
	sge[count - 1].length -= count * RDSX_BLOCK_BYTES - len;
	return count;
}

/**
 * rdsx_message_segments() - map and describe the next frame of a long payload
 * @message: under its lane's lock
 * @queue: that it goes to
 * @len: the frame's size, which this may lower by whole fragments
 * @exact: but must not
 * @sge: the result
 *
 * Return: the number of segments, or -ENOMEM.
 */
int rdsx_message_segments(struct rdsx_message *message, struct rdsx_queue *queue, u32 *len,
			  bool exact, struct ib_sge *sge)
{
	unsigned int most = queue->sq.max_segments;

	if (rdsx_message_is_lent(message)) {
		unsigned int needed = message->loan->most_pieces *
				      (exact ? DIV_ROUND_UP(*len, RDSX_FRAGMENT_BYTES) : 1);

		if (needed <= most && rdsx_device_takes_loans(queue->device))
			return rdsx_loan_segments(message->loan, queue->device->pd, message->framed,
						  len, sge, most);
		/* No cgroup pays for these blocks, so the socket must not keep them. */
		rdsx_shelf_disown(&message->payload.buffer);
		if (rdsx_message_repay(message, GFP_ATOMIC | __GFP_NOWARN))
			return -ENOMEM;
	}
	return message_block_segments(message, queue, *len, sge);
}

/* No request uses its payload. Mappings that cost bounce buffers, or keep the device, end. */
void rdsx_message_unmap(struct rdsx_message *message)
{
	struct rdsx_buffer *buffer = &message->payload.buffer;

	if (rdsx_message_is_lent(message))
		rdsx_loan_unmap(message->loan);
	else if (unlikely(message->loan))
		message_end_loan(message);
	if (buffer->device && buffer->device->bounces)
		rdsx_buffer_unmap(buffer);
}

/*
 * Its requests have been flushed. siw's socket may go on sending the blocks, so
 * they must never hold another datagram.
 */
void rdsx_message_flushed(struct rdsx_message *message)
{
	rdsx_message_unmap(message);
	rdsx_shelf_disown(&message->payload.buffer);
}
