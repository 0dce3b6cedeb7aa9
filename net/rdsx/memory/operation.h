/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_OPERATION_H
#define RDSX_MEMORY_OPERATION_H

#include <rdma/rw.h>

#include "memory/feed.h"
#include "memory/region.h"
#include "verbs/answer_mark.h"
#include "verbs/queue.h"
#include "wire/call.h"

#define RDSX_MAX_TRANSFER	SZ_1G

enum rdsx_op_kind {
	RDSX_OP_READ,
	RDSX_OP_WRITE,
	RDSX_OP_ATOMIC,
	RDSX_OP_KINDS
};

/* So many @bytes: the first @segments of a list, and @skip of the next. */
struct rdsx_op_progress {
	u32 bytes;
	unsigned int segments;
	u32 skip;
};

/* The requests for one run of an operation's segments, on one QP. */
struct rdsx_op_part {
	struct rdsx_send_hold hold;
	struct rdsx_op *op;
	union {
		struct ib_qp *qp;
		struct rdsx_opening *opening;	/* if its near end is a region */
	};
	struct scatterlist *sg;
	unsigned int nr_sg;
	u32 len;
	union {
		struct ib_sge sge;		/* of @atomic or @rdma */
		struct scatterlist piece;	/* for @sg, if that is only part of a segment */
	};
	union {
		struct rdma_rw_ctx rw;
		struct ib_atomic_wr atomic;
		struct ib_rdma_wr rdma;
	};
};

/**
 * struct rdsx_op - a Read, Write or atomic, and the pinned memory at its near end
 * @kind: which
 * @len: in bytes
 * @cookie: of the remote region
 * @offset: of its first byte, from the address in @cookie
 * @remote_addr: of that byte
 * @key: for its next bytes
 * @reach: so many of its bytes, from the first on, are not beyond that key
 * @operands: for RDSX_OP_ATOMIC
 * @mark: on the word for its result
 * @region: if not NULL, its near end
 * @region_offset: where in that
 * @synced: bytes of that which a Read has brought, and the CPU has got
 * @feed: if not NULL, its near end
 * @starved_at: since when that has kept it waiting, in jiffies; or 0
 * @own: otherwise this is
 * @list: @own, or the stretch of @feed that its next bytes are in
 * @nr_pages: what it counts for against its socket
 * @spare: where its memory is left for the next, if that is free; or NULL
 * @posted: what requests have been added for
 * @done: and the bytes of that which are known to have succeeded
 * @ever_posted: the most bytes that were posted on an earlier QP
 * @parts_in_flight: parts whose requests have not been released
 * @failure: why a part did not succeed, or IB_WC_SUCCESS
 * @verdict: if not 0, no more of it is posted, and this is why
 * @slot: see struct rdsx_calls; 0 if it has none
 * @plain: it is a short transfer that needs no chart
 * @awaits_writes: it is an atomic, and a Write that is repeated must not land after it
 * @indirect: it has met a connection on which every cookie is looked up
 * @charted: @remote_addr and @key are from a chart
 * @tells_range: whose region wants to know what an immediate Write has written
 * @relayed: a chart has said that its Write is to end with a sync call
 * @owes_sync: and that has not been answered, so it does not count as posted
 * @setbacks: its lookups that have failed on this connection
 * @touched: its far end may have seen some of it
 * @checked: the peer has said that it would allow it
 * @peer_has_synced: what it has written before its @verdict
 * @left_unsynced: it is a Write that was taken back half way, while its connection stayed up.
 *	This counts only if it is cancelled before it begins again.
 * @unanswered: an atomic has ended without its old value, so it cannot succeed
 * @first_part: saves an allocation; most operations have no other
 * @room: for the lists of @own
 *
 * Once it is queued, its lane's lock guards it.
 */
struct rdsx_op {
	enum rdsx_op_kind kind;
	u32 len;
	u64 cookie;
	u64 offset;
	u64 remote_addr;
	u32 key;
	u32 reach;
	struct rdsx_operands operands;
	struct rdsx_answer_mark mark;

	struct rdsx_region *region;
	u64 region_offset;
	u32 synced;
	struct rdsx_feed *feed;
	unsigned long starved_at;
	struct rdsx_pinned own;
	struct rdsx_pinned *list;
	unsigned int nr_pages;
	struct rdsx_op **spare;

	struct rdsx_op_progress posted;
	u32 done;
	u32 ever_posted;
	unsigned int parts_in_flight;
	enum ib_wc_status failure;
	u8 verdict;
	u8 slot;
	bool plain;
	bool awaits_writes;
	bool indirect;
	bool charted;
	bool tells_range;
	bool relayed;
	bool owes_sync;
	u8 setbacks;
	bool touched;
	bool checked;
	bool peer_has_synced;
	bool left_unsynced;
	bool unanswered;
	struct rdsx_op_part first_part;
	struct scatterlist room[];
};

struct rdsx_op *rdsx_op_create(struct rdsx_device *device, enum rdsx_op_kind kind,
			       const struct rds_iovec *iov, unsigned int nr_iov,
			       struct rdsx_op **spare);
struct rdsx_op *rdsx_op_create_borrowed(struct rdsx_region *region, enum rdsx_op_kind kind,
					const struct rds_iovec *range);
bool rdsx_op_destroy_sleeps(const struct rdsx_op *op);
void rdsx_op_destroy(struct rdsx_op *op, bool may_sleep);
void rdsx_op_sync_landed(struct rdsx_op *op, u32 bytes);
int rdsx_op_fetch(struct rdsx_op *op, struct work_struct *waiter);
void rdsx_op_rewind(struct rdsx_op *op, bool may_have_run);

/* Sets its far end: the byte at @offset from the address in @cookie. */
static inline void rdsx_op_aim(struct rdsx_op *op, u64 cookie, u64 offset)
{
	op->cookie = cookie;
	op->offset = offset;
	op->remote_addr = rdsx_cookie_offset(cookie) + offset;
	op->key = rdsx_cookie_key(cookie);
	op->reach = op->len;
	op->plain = op->kind != RDSX_OP_ATOMIC && op->len <= RDSX_SHORT_TRANSFER &&
		    !(rdsx_cookie_offset(cookie) & RDSX_OFFSET_CHARTED);
}

/* The requests of @part, from @first_serial on, have just been added. */
static inline void rdsx_op_part_posted(struct rdsx_op_part *part, struct rdsx_send_queue *sq,
				       u32 first_serial)
{
	part->op->posted.bytes += part->len;
	part->op->parts_in_flight++;
	rdsx_sq_hold(sq, &part->hold, first_serial);
}

/* The device is done with @part, and it is unmapped. Parts end in order. */
static inline void rdsx_op_part_ended(struct rdsx_op_part *part, enum ib_wc_status status)
{
	struct rdsx_op *op = part->op;

	op->parts_in_flight--;
	if (!op->failure)
		op->failure = status;
	if (op->failure)
		return;
	op->done += part->len;
	if (unlikely(op->feed))
		rdsx_feed_advance(op->feed, op->done);
}

static inline bool rdsx_op_posted(const struct rdsx_op *op)
{
	return op->posted.bytes == op->len && !op->owes_sync;
}

static inline bool rdsx_op_confirmed(const struct rdsx_op *op)
{
	return op->done == op->len;
}

#endif
