/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_MESSAGE_H
#define RDSX_MESSAGE_MESSAGE_H

#include <linux/rds.h>

#include "memory/operation.h"
#include "message/payload.h"
#include "wire/header.h"

struct rdsx_due;
struct rdsx_port;
struct rdsx_use;

/* A Read or Write, then an atomic. */
#define RDSX_MESSAGE_OPS	2

/**
 * struct rdsx_notice - the status of an operation or a datagram
 * @node: in @due, and then in the inbox
 * @token: the program's
 * @status: RDS_RDMA_*
 * @failure_only: the program has not asked to hear of success
 * @tells_of_loss: by it the program learns that a silent Write may not have landed
 * @failed_use: counts it until it is read; or NULL
 * @due: if not NULL, its operation has begun, and the fields below are valid
 * @port: the sender
 * @after: see rdsx_order_expect()
 * @datagrams: that wait for it, under the lock of @port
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
	struct rdsx_use *failed_use;

	struct rdsx_due *due;
	struct rdsx_port *port;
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
 * @node: in its association's lists
 * @refs: one for those lists, and one while requests use it
 * @owner: that association
 * @weight: what it adds to the weight of that association's queue
 * @port: the sender; NULL for the module's own messages, and once cancelled or left
 * @use: the sender's of that association, for as long as it has @port
 * @position: its sequence number, or if @silent that of the next datagram
 * @aimed_at: by the boot clock, when it got its operations; 0 if it never had any
 * @expires: if it @lingers, when it is given up, in jiffies
 * @header: all that does not change from one frame to the next
 * @attached: its operations
 * @notice: for the fate of a datagram without operations, or NULL
 * @silent: only the operations are sent, and there is no sequence number
 * @immediate: silent, but the Write raises an event
 * @invalidates: the Send may invalidate the key in @header
 * @cancelled: not to be sent again
 * @lingers: its socket has closed
 * @begun: requests for it have been added on the current QP
 * @posted: all of them have
 * @mapped: @dma is valid
 * @framed: payload bytes added on the current QP
 * @hold: keeps it until its requests have completed
 * @ib: the device that @dma is for
 * @dma: the address of each page of @payload
 * @payload: its bytes
 * @storage: of @dma and @payload
 *
 * Once queued, all of it is guarded by its association's send lock.
 */
struct rdsx_message {
	struct list_head node;
	unsigned int refs;
	unsigned int weight;
	void *owner;
	struct rdsx_port *port;
	struct rdsx_use *use;
	u64 position;
	u64 aimed_at;
	unsigned long expires;
	struct rdsx_header header;
	struct rdsx_attachment attached[RDSX_MESSAGE_OPS];
	struct rdsx_notice *notice;

	bool silent;
	bool immediate;
	bool invalidates;
	bool cancelled;
	bool lingers;
	bool begun;
	bool posted;
	bool mapped;
	u32 framed;

	struct rdsx_send_hold hold;
	struct ib_device *ib;
	u64 *dma;
	struct rdsx_payload payload;
	u64 storage[];
};

static inline bool rdsx_message_has_ops(const struct rdsx_message *message)
{
	return message->attached[0].op || message->attached[1].op;
}

struct rdsx_message *rdsx_message_create(u32 len, gfp_t gfp);
size_t rdsx_message_footprint(const struct rdsx_message *message);
void rdsx_message_put(struct rdsx_message *message);
int rdsx_message_map(struct rdsx_message *message, struct ib_device *ib);
void rdsx_message_unmap(struct rdsx_message *message);

#endif
