/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_LEDGER_H
#define RDSX_LANE_LEDGER_H

#include "lane/lane.h"

/* Of an association or a path, for the operator. */
struct rdsx_statement {
	struct rdsx_ledger ledger;
	u64 congested_ns;
};

/*
 * The caller is the one writer of that total: the completion handler for what is
 * received, the link's work for resets, and otherwise whoever holds the lane.
 */
static inline void rdsx_ledger_add(struct rdsx_lane *lane, unsigned int total, u64 amount)
{
	atomic64_set(&lane->totals[total], atomic64_read(&lane->totals[total]) + amount);
}

static inline void rdsx_ledger_add_op(struct rdsx_lane *lane, const struct rdsx_op *op, s32 status)
{
	rdsx_ledger_add(lane, RDSX_TOTAL_OPERATIONS + status, 1);
	if (status == RDS_RDMA_SUCCESS)
		rdsx_ledger_add(lane, RDSX_TOTAL_MOVED + op->kind, op->len);
}

/* None of these sleeps. */
void rdsx_ledger_note_congestion(struct rdsx_lane *lane, bool congested);
void rdsx_ledger_book(struct rdsx_lane *lane, u8 path);
void rdsx_association_statement(struct rdsx_association *association,
				struct rdsx_statement *statement);
void rdsx_path_statement(struct rdsx_association *association, u8 path,
			 struct rdsx_statement *statement);

#endif
