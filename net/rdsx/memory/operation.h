/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_OPERATION_H
#define RDSX_MEMORY_OPERATION_H

#include <linux/rds.h>
#include <linux/scatterlist.h>
#include <rdma/rw.h>

#include "memory/region.h"
#include "verbs/answer_mark.h"
#include "verbs/queue.h"

enum rdsx_op_kind {
	RDSX_OP_READ,
	RDSX_OP_WRITE,
	RDSX_OP_ATOMIC,
};

/* The operands of an atomic, as struct ib_atomic_wr names them. */
struct rdsx_atomic {
	enum ib_wr_opcode opcode;
	u64 compare_add;
	u64 compare_add_mask;
	u64 swap;
	u64 swap_mask;
};

struct rdsx_op_progress {
	unsigned int segments;
	u32 bytes;
};

/* The requests for one run of an operation's segments, on one QP. */
struct rdsx_op_part {
	struct rdsx_send_hold hold;
	struct rdsx_op *op;
	struct ib_qp *qp;
	struct scatterlist *sg;
	unsigned int nr_sg;
	u32 len;
	struct ib_sge sge;	/* of @atomic or @rdma */
	union {
		struct rdma_rw_ctx rw;
		struct ib_atomic_wr atomic;
		struct ib_rdma_wr rdma;
	};
};

/**
 * struct rdsx_op - a Read, Write or atomic, and the pinned memory at its near end
 * @kind: which
 * @key: of the remote region
 * @remote_addr: of its first byte there
 * @len: in bytes
 * @atomic: for RDSX_OP_ATOMIC
 * @mark: on the word for its result
 * @region: if not NULL, its near end, in place of @sg
 * @region_offset: where in that
 * @nr_pages: size of @pages
 * @pages: pinned for as long as the operation exists
 * @nr_sg: size of @sg
 * @posted: what requests have been added for
 * @done: and what of that is known to have succeeded
 * @parts_in_flight: parts whose requests have not been released
 * @failure: why a part did not succeed, or IB_WC_SUCCESS
 * @touched: its far end may have seen some of it
 * @checked: the peer has said that it would allow it
 * @unanswered: an atomic has ended without its old value, so it cannot succeed
 * @first_part: saves an allocation; most operations have no other
 * @sg: the local bytes, adjacent ones merged
 *
 * Once it is queued, its lane's lock guards it.
 */
struct rdsx_op {
	enum rdsx_op_kind kind;
	u32 key;
	u64 remote_addr;
	u32 len;
	struct rdsx_atomic atomic;
	struct rdsx_answer_mark mark;

	struct rdsx_region *region;
	u32 region_offset;
	unsigned int nr_pages;
	struct page **pages;
	unsigned int nr_sg;

	struct rdsx_op_progress posted;
	struct rdsx_op_progress done;
	unsigned int parts_in_flight;
	enum ib_wc_status failure;
	bool touched;
	bool checked;
	bool unanswered;
	struct rdsx_op_part first_part;
	struct scatterlist sg[];
};

struct rdsx_op *rdsx_op_create(const struct rdsx_device *device,
			       enum rdsx_op_kind kind,
			       const struct rds_iovec *iov, unsigned int nr_iov);
struct rdsx_op *rdsx_op_create_borrowed(struct rdsx_region *region, enum rdsx_op_kind kind,
					const struct rds_iovec *range);
bool rdsx_op_destroy_sleeps(const struct rdsx_op *op);
void rdsx_op_destroy(struct rdsx_op *op, bool may_sleep);
void rdsx_op_part_posted(struct rdsx_op_part *part, struct rdsx_send_queue *sq,
			 u32 first_serial);
void rdsx_op_part_ended(struct rdsx_op_part *part, enum ib_wc_status status);
void rdsx_op_rewind(struct rdsx_op *op, bool may_have_run);

static inline bool rdsx_op_posted(const struct rdsx_op *op)
{
	return op->posted.bytes == op->len;
}

static inline bool rdsx_op_confirmed(const struct rdsx_op *op)
{
	return op->done.bytes == op->len;
}

#endif
