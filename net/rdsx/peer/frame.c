// SPDX-License-Identifier: GPL-2.0-only
/*
 * Messages into Sends. This happens as they are posted, for that connection: the
 * peer may come back as mainline with our messages still unacknowledged.
 */

#include "base/stats.h"
#include "peer/frame.h"
#include "wire/pack.h"

/*
 * Returns where a frame with @staged_payload bytes after its header goes, or
 * NULL. The last credit is kept for a frame that does nothing but grant some,
 * or both ends could run dry.
 */
static void *open_frame(struct rdsx_conn *conn, unsigned int staged_payload,
			bool may_use_last_credit)
{
	if (conn->credited &&
	    atomic_read(&conn->credits) < (may_use_last_credit ? 1 : 2))
		return NULL;
	return rdsx_sq_stage(&conn->queue.sq, RDSX_HEADER_BYTES + staged_payload);
}

/* Every frame carries the newest ack, and what credits there are. */
static void put_header(struct rdsx_conn *conn, void *frame,
		       struct rdsx_header *header)
{
	header->ack = atomic64_read(&conn->ack_due);
	conn->tx.ack_sent = header->ack;

	if (conn->credited) {
		header->credits = min(atomic_read(&conn->to_grant),
				      RDSX_MAX_CREDITS);
		atomic_sub(header->credits, &conn->to_grant);
		atomic_dec(&conn->credits);
	}
	rdsx_header_encode(frame, header, conn->remote.extended);
}

/* A frame with no datagram: an ack, a greeting, a probe, an event or a reminder. */
int rdsx_frame_control_with(struct rdsx_conn *conn, struct rdsx_header header,
			    const void *payload, unsigned int len)
{
	struct ib_send_wr *wr;
	void *frame;

	frame = open_frame(conn, len, atomic_read(&conn->to_grant));
	if (!frame)
		return -EAGAIN;
	put_header(conn, frame, &header);
	memcpy(frame + RDSX_HEADER_BYTES, payload, len);

	wr = rdsx_sq_add_send(&conn->queue.sq, RDSX_HEADER_BYTES + len, NULL, 0, 0);
	wr->send_flags |= IB_SEND_SOLICITED;
	if (!conn->queue.sq.probing) {
		rdsx_count(control_frames);
		rdsx_count_n(ack_frames_sent, header.kind == RDSX_FRAME_PLAIN && !header.dport);
	}
	return 0;
}

static unsigned int page_segments(struct rdsx_conn *conn,
				  const struct rdsx_message *message, u32 len,
				  struct ib_sge *sge)
{
	unsigned int count = 0;
	u32 at, part;

	for (at = message->framed; len; at += part, len -= part) {
		part = min_t(u32, len, PAGE_SIZE - offset_in_page(at));
		sge[count++] = (struct ib_sge) {
			.addr = message->dma[at >> PAGE_SHIFT] + offset_in_page(at),
			.length = part,
			.lkey = conn->device->pd->local_dma_lkey,
		};
	}
	return count;
}

/* Only while the operation is this QP's: later the key may be another's. */
static u32 key_to_invalidate(const struct rdsx_conn *conn,
			     const struct rdsx_message *message)
{
	if (message->invalidates && message->attached[0].op &&
	    message->framed == message->payload.len &&
	    conn->remote.features & RDSX_FEATURE_INVALIDATE)
		return message->header.access.key;
	return 0;
}

static struct ib_send_wr *add_fragment(struct rdsx_conn *conn,
				       struct rdsx_message *message)
{
	const struct rdsx_payload *payload = &message->payload;
	u32 len = min(payload->len - message->framed, conn->tx.frame_bytes);
	u32 staged = rdsx_payload_is_small(payload) ? len : 0;
	struct ib_sge sge[RDSX_MAX_FRAME_PAGES + 1];
	struct rdsx_header header = message->header;
	unsigned int count;
	void *frame;

	frame = open_frame(conn, staged, false);
	if (!frame)
		return NULL;
	put_header(conn, frame, &header);
	memcpy(frame + RDSX_HEADER_BYTES, payload->bytes, staged);
	count = page_segments(conn, message, len - staged, sge);

	message->begun = true;
	message->framed += len;
	return rdsx_sq_add_send(&conn->queue.sq, RDSX_HEADER_BYTES + staged, sge,
				count, key_to_invalidate(conn, message));
}

/*
 * Adds the fragments of @message that are still to go; 0 means all. With @fence
 * the datagram is not complete before the Reads and atomics ahead of it are.
 */
int rdsx_frame_message(struct rdsx_conn *conn, struct rdsx_message *message,
		       bool fence)
{
	struct ib_send_wr *wr;
	int err;

	err = rdsx_message_map(message, conn->device->ib);
	if (err)
		return err;

	do {
		wr = add_fragment(conn, message);
		if (!wr)
			return -EAGAIN;
	} while (message->framed < message->payload.len);

	/* Mainline does not look at its queue until it sees this bit. */
	wr->send_flags |= IB_SEND_SOLICITED;
	if (fence)
		wr->send_flags |= IB_SEND_FENCE;
	return 0;
}

bool rdsx_frame_can_pack(const struct rdsx_message *message)
{
	return rdsx_payload_is_small(&message->payload) && !message->aimed_at;
}

/*
 * Adds one frame with the first messages of @queue, of which the very first can
 * be packed. Returns how many went into it.
 */
int rdsx_frame_packed(struct rdsx_conn *conn, struct list_head *queue)
{
	struct rdsx_message *message, *first;
	struct rdsx_header header = { .kind = RDSX_FRAME_PACKED };
	struct ib_send_wr *wr;
	int i, count = 0;
	u8 *frame, *at;

	first = list_first_entry(queue, struct rdsx_message, node);
	header.seq = first->header.seq;
	list_for_each_entry(message, queue, node) {
		u32 len = header.len + rdsx_record_bytes(&message->header);

		if (!rdsx_frame_can_pack(message) || len > RDSX_PACKED_BYTES ||
		    message->header.seq - header.seq > U32_MAX)
			break;
		header.len = len;
		count++;
	}
	if (count == 1)
		return rdsx_frame_message(conn, first, false) ?: 1;

	frame = open_frame(conn, header.len, false);
	if (!frame)
		return -EAGAIN;
	put_header(conn, frame, &header);
	at = frame + RDSX_HEADER_BYTES;
	for (i = 0, message = first; i < count; i++) {
		at += rdsx_record_encode(at, &message->header, header.seq,
					 message->payload.bytes);
		message->begun = true;
		message = list_next_entry(message, node);
	}

	wr = rdsx_sq_add_send(&conn->queue.sq, at - frame, NULL, 0, 0);
	wr->send_flags |= IB_SEND_SOLICITED;
	rdsx_count(packed_frames);
	rdsx_count_n(datagrams_packed, count);
	return count;
}
