/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_SEND_QUEUE_H
#define RDSX_VERBS_SEND_QUEUE_H

#include <linux/average.h>
#include <rdma/ib_verbs.h>

#include "verbs/quirks.h"
#include "verbs/stage.h"

#define RDSX_MIN_SEND_DEPTH	96
/* The most requests that may be added in one go. */
#define RDSX_MAX_CHAIN		(RDSX_MIN_SEND_DEPTH / 3)

struct rdsx_send_slot;

DECLARE_EWMA(rtt_us, 4, 8)

/**
 * struct rdsx_send_hold - something that requests use until they complete
 * @node: in the queue's list, oldest first
 * @first: serial number of the first of these requests
 * @end: one past that of the last
 * @release: called once, by rdsx_sq_reap() or rdsx_sq_abort(). The status is
 *	IB_WC_WR_FLUSH_ERR if nothing is known of the requests' fate.
 */
struct rdsx_send_hold {
	struct list_head node;
	u32 first;
	u32 end;
	void (*release)(struct rdsx_send_hold *hold, enum ib_wc_status status);
};

/* The newest Read whose own completion would not prove it: see false_read_success. */
struct rdsx_send_doubt {
	bool open;	/* no request that would prove it is signalled */
	u32 key;
	u64 addr;
};

/*
 * One caller at a time; beside it, rdsx_sq_completed() writes only
 * the last group of fields. Requests have serial numbers, which wrap:
 * reaped <= completed <= signalled <= added.
 */
struct rdsx_send_queue {
	struct ib_qp *qp;
	const struct rdsx_quirks *quirks;
	struct rdsx_send_slot *slots;
	unsigned int depth;
	unsigned int slot_mask;
	unsigned int max_inline;
	unsigned int max_segments;	/* of a Send, after its staged bytes */
	/* Only the completion of a Read shows what the peer has taken. */
	bool confirm_by_read;
	u32 confirm_key;	/* for such a Read: of the peer's struct rdsx_scratch */
	struct ib_sge sink;	/* a byte of ours, where our own Reads land */

	u32 added;
	u32 signalled;
	u32 reaped;
	u32 proof_end;		/* as @signalled, but not counting doubtful Reads */
	struct rdsx_send_doubt doubt;
	unsigned long timed_at;	/* the jiffy in which a request was last timed */
	struct list_head holds;

	/* The requests that wait for the doorbell. */
	struct ib_send_wr *chain;
	struct ib_send_wr *chain_last;
	unsigned int chain_len;
	struct ib_sge *sges;
	unsigned int nr_sges;
	bool post_failed;
	bool probing;	/* set by the caller: these are not counted as traffic */

	struct rdsx_stage stage;
	u32 stage_signalled;

	/* Running counts of the bytes of large requests. */
	u32 load_added;
	u32 load_signalled;
	u32 load_reaped;

	u32 completed;
	u32 failed_serial;
	enum ib_wc_status failure;	/* of the first request to fail */
	struct ewma_rtt_us rtt;
	u32 least_rtt_us;
	u32 slice;	/* load between two completions; two slices keep the link busy */
	u32 restart_serial;		/* the next request when that last started afresh */
	unsigned long restarted_at;
	/* So long after that, it does so again. rdsx_sq_restart_slices() zeroes it, unlocked. */
	unsigned long restart_after;
};

int rdsx_sq_init(struct rdsx_send_queue *sq, struct ib_qp *qp,
		 unsigned int depth, unsigned int max_inline,
		 void (*done)(struct ib_cq *cq, struct ib_wc *wc));
void rdsx_sq_exit(struct rdsx_send_queue *sq);

bool rdsx_sq_has_room(const struct rdsx_send_queue *sq, unsigned int requests);
void *rdsx_sq_stage(struct rdsx_send_queue *sq, unsigned int len);
struct ib_sge *rdsx_sq_segments(struct rdsx_send_queue *sq);
struct ib_send_wr *rdsx_sq_add_send(struct rdsx_send_queue *sq, unsigned int staged,
				    unsigned int nr_more, u32 invalidate);
struct ib_send_wr *rdsx_sq_add_chain(struct rdsx_send_queue *sq,
				     struct ib_send_wr *first);
void rdsx_sq_add_guard(struct rdsx_send_queue *sq, u32 key, u64 addr);
void rdsx_sq_hold(struct rdsx_send_queue *sq, struct rdsx_send_hold *hold,
		  u32 first);
void rdsx_sq_add_load(struct rdsx_send_queue *sq, u32 bytes, unsigned int slices);
void rdsx_sq_restart_slices(struct rdsx_send_queue *sq);
int rdsx_sq_ring(struct rdsx_send_queue *sq, bool signal);

void rdsx_sq_completed(struct rdsx_send_queue *sq, const struct ib_wc *wc);
void rdsx_sq_reap(struct rdsx_send_queue *sq);
void rdsx_sq_abort(struct rdsx_send_queue *sq);

/* The bytes of large requests that have not been reaped. */
static inline u32 rdsx_sq_load(const struct rdsx_send_queue *sq)
{
	return sq->load_added - sq->load_reaped;
}

/* A completion is on its way, or has not been reaped yet. */
static inline bool rdsx_sq_awaits_completion(const struct rdsx_send_queue *sq)
{
	return (s32)(sq->signalled - sq->reaped) > 0;
}

/* A request has failed, and not merely been flushed. Any context. */
static inline bool rdsx_sq_has_own_failure(const struct rdsx_send_queue *sq)
{
	enum ib_wc_status failure = READ_ONCE(sq->failure);

	return failure && failure != IB_WC_WR_FLUSH_ERR;
}

/*
 * A target acknowledges a repeated Send or Write with the number of the last
 * packet that it has carried out. If that was an atomic whose answer got lost,
 * rxe takes the ack for the answer. A Read in between makes it retry instead.
 */
static inline bool rdsx_sq_atomic_needs_guard(const struct rdsx_send_queue *sq)
{
	return sq->quirks->acks_end_atomics && sq->added != sq->reaped;
}

/* Something is held, or counts as load, that no completion on its way will release. */
static inline bool rdsx_sq_needs_signal(const struct rdsx_send_queue *sq)
{
	const struct rdsx_send_hold *last;

	if (sq->load_added != sq->load_signalled)
		return true;
	if (list_empty(&sq->holds))
		return false;
	last = list_last_entry(&sq->holds, struct rdsx_send_hold, node);
	return (s32)(last->end - sq->signalled) > 0;
}

#endif
