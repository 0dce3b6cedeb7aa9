/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_OPERATION_H
#define RDSX_MEMORY_OPERATION_H

#include <linux/rds.h>
#include <linux/scatterlist.h>
#include <rdma/rw.h>

#include "verbs/answer_mark.h"
#include "verbs/queue.h"

struct rdsx_region;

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

/* The requests for one run of an operation's segments, on one QP. */
struct rdsx_op_part {
	struct rdsx_send_hold hold;
	struct rdsx_op *op;
	struct ib_qp *qp;
	struct scatterlist *sg;
	unsigned int nr_sg;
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
 * @region: if not NULL, its near end, which counts as one segment
 * @region_offset: where in that
 * @nr_pages: size of @pages
 * @pages: pinned for as long as the operation exists
 * @nr_sg: size of @sg
 * @sg_posted: segments for which requests have been added
 * @bytes_posted: their size
 * @parts_in_flight: parts whose requests have not been released
 * @failure: why a part did not succeed, or IB_WC_SUCCESS
 * @unanswered: an atomic has ended without its old value, so it cannot succeed
 * @first_part: saves an allocation; most operations have no other
 * @sg: the local bytes, adjacent ones merged
 *
 * An operation is posted to one QP at most, under that QP's send lock.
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

	unsigned int sg_posted;
	u32 bytes_posted;
	unsigned int parts_in_flight;
	enum ib_wc_status failure;
	bool unanswered;
	struct rdsx_op_part first_part;
	struct scatterlist sg[];
};

struct rdsx_op *rdsx_op_create(const struct rdsx_device *device,
			       enum rdsx_op_kind kind,
			       const struct rds_iovec *iov, unsigned int nr_iov);
void rdsx_op_destroy(struct rdsx_op *op);
void rdsx_op_part_posted(struct rdsx_op_part *part, struct rdsx_send_queue *sq,
			 u32 first_serial, u32 bytes);
void rdsx_op_part_ended(struct rdsx_op_part *part, enum ib_wc_status status);

static inline bool rdsx_op_begun(const struct rdsx_op *op)
{
	return op->sg_posted;
}

static inline bool rdsx_op_posted(const struct rdsx_op *op)
{
	return op->sg_posted == op->nr_sg;
}

static inline bool rdsx_op_confirmed(const struct rdsx_op *op)
{
	return rdsx_op_posted(op) && !op->parts_in_flight && !op->failure;
}

#endif
