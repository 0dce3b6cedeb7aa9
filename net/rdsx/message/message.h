/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_MESSAGE_H
#define RDSX_MESSAGE_MESSAGE_H

#include "base/abi.h"
#include "memory/operation.h"
#include "message/loan.h"
#include "wire/header.h"

struct rdsx_due;
struct rdsx_receipt;
struct rdsx_sender;

/* A Read or Write, then an atomic. */
#define RDSX_MESSAGE_OPS	2
/* A loan is copied if one of its fragments has more. Most devices take so many. */
#define RDSX_MOST_PIECES	3

/**
 * struct rdsx_notice - the status of an operation or a datagram
 * @node: in @due, and then in the inbox
 * @token: the program's
 * @status: RDS_RDMA_*
 * @failure_only: the program has not asked to hear of success
 * @tells_of_loss: by it the program learns that a silent Write may not have landed
 * @failed_sender: counts it until it is read; or NULL
 * @due: if not NULL, its operation has begun, and the fields below are valid
 * @after: see rdsx_order_expect()
 * @datagrams: that wait for it, under the lock of the sender's port
 * @events: and regions with an event
 *
 * It is made early, so that reporting cannot fail.
 */
struct rdsx_notice {
	struct list_head node;
	u64 token;
	s32 status;
	bool failure_only;
	bool tells_of_loss;
	struct rdsx_sender *failed_sender;

	struct rdsx_due *due;
	u64 after;
	struct list_head datagrams;
	struct list_head events;
};

struct rdsx_attachment {
	struct rdsx_op *op;		/* NULL once it has its status */
	struct rdsx_notice *notice;	/* NULL if nobody asked */
};

/**
 * struct rdsx_message - an outgoing datagram, and the operations before it
 * @payload: its bytes, unless @loan has them
 * @node: in the list of its present stage, if that has one: see lane/lane.h
 * @sender_node: among all messages of @sender
 * @op_node: in its lane's lists of operations that have begun
 * @refs: one for those lists, and one while requests use its payload
 * @position: counts the messages of @sender
 * @seq_before: the last datagram that its connection had when the operations began
 * @seq_after: the number of the first datagram after their newest request
 * @header: all that does not change from one frame to the next. It has a
 *	sequence number once it is posted.
 * @hold: keeps it until the Sends of its payload have completed
 * @attached: its operations
 * @sender: NULL for a congestion map, and for the rest of a cancelled datagram
 * @aimed_at: by the boot clock, when it got its operations; 0 if it never had any
 * @notice: for the fate of its datagram, or NULL
 * @loan: the program's pages, for MSG_ZEROCOPY; or NULL
 * @receipt: tells the program when it has those back; or NULL
 * @lent_pages: what @loan had, and counts for against the socket
 * @weight: what it takes of a packed frame, while it waits for one
 * @framed: payload bytes added on the current QP
 * @silent: only the operations are sent
 * @immediate: silent, but the Write raises an event
 * @repeatable: the program allows its Write to land twice
 * @use_once: its datagram announces a Read or Write on a use-once region
 * @invalidates: the Send may invalidate the key in @header. After a break or a long
 *	wait that could be another region's.
 * @awaits_ack: the status of its Read or Write is held until the datagram is acknowledged
 * @cancelled: not to be sent again
 * @resent: its datagram has been posted before
 * @begun: requests of its operations have been added on the current QP
 * @repeats: how often they were posted again though they might have run
 *
 * Once queued, all of it is guarded by its lane's lock.
 */
struct rdsx_message {
	struct rdsx_payload payload;
	struct list_head node;
	struct list_head sender_node;
	struct list_head op_node;
	unsigned int refs;
	u64 position;
	u64 seq_before;
	u64 seq_after;
	struct rdsx_header header;
	struct rdsx_send_hold hold;

	/* From here on, all begins as 0. */
	struct rdsx_attachment attached[RDSX_MESSAGE_OPS];
	struct rdsx_sender *sender;
	u64 aimed_at;
	struct rdsx_notice *notice;
	struct rdsx_loan *loan;
	struct rdsx_receipt *receipt;
	u32 lent_pages;
	u32 weight;
	u32 framed;
	bool silent;
	bool immediate;
	bool repeatable;
	bool use_once;
	bool invalidates;
	bool awaits_ack;
	bool cancelled;
	bool resent;
	bool begun;
	u8 repeats;
};

static inline bool rdsx_message_has_ops(const struct rdsx_message *message)
{
	return message->attached[0].op || message->attached[1].op;
}

/* Its Read or Write has run, and @notice is the status of that. */
static inline bool rdsx_message_defers_status(const struct rdsx_message *message)
{
	return message->awaits_ack && message->notice;
}

/* The first of its operations that has requests to add, or NULL. */
static inline struct rdsx_attachment *rdsx_message_next_op(struct rdsx_message *message)
{
	for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
		if (message->attached[i].op && !rdsx_op_posted(message->attached[i].op))
			return &message->attached[i];
	return NULL;
}

/* One of its operations may have had an effect on an earlier connection. */
static inline bool rdsx_message_is_touched(const struct rdsx_message *message)
{
	const struct rdsx_op *transfer = message->attached[0].op, *atomic = message->attached[1].op;

	return (transfer && transfer->touched) || (atomic && atomic->touched);
}

/* The memory that it takes, without its operations and its loan. */
static inline u32 rdsx_message_footprint(const struct rdsx_message *message)
{
	return message->payload.buffer.footprint;
}

/* Its payload is to be read from the program's pages. */
static inline bool rdsx_message_is_lent(const struct rdsx_message *message)
{
	return unlikely(message->loan) && !message->loan->copied;
}

struct rdsx_message *rdsx_message_create(struct rdsx_shelf *shelf, u32 len, gfp_t gfp);
void rdsx_message_put(struct rdsx_message *message);
int rdsx_message_borrow(struct rdsx_message *message, struct iov_iter *from);
int rdsx_message_repay(struct rdsx_message *message, gfp_t gfp);
int rdsx_message_segments(struct rdsx_message *message, struct rdsx_queue *queue, u32 *len,
			  bool exact, struct ib_sge *sge);
void rdsx_message_unmap(struct rdsx_message *message);
void rdsx_message_flushed(struct rdsx_message *message);

#endif
