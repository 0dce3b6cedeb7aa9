// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests are chained until the caller rings the doorbell, and few of them are
 * signalled: a completion stands for every request before it.
 *
 * On iWARP that holds only for Reads. A Send or Write completes once TCP has
 * it, ahead of earlier Reads, and siw may still be sending from its buffer. So
 * there only Reads are signalled, and a tiny one is added where needed.
 *
 * A request is signalled at the latest when a quarter of the slots or of the
 * staging ring has been used since the last. Whoever finds no room can
 * therefore count on a completion to come. So is the end of a slice of large
 * requests, or of a few, so that a slow link shows that it moves.
 */

#include <linux/log2.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "verbs/send_queue.h"

#define STAGE_ALIGN	8

#define MIN_SLICE	SZ_128K
#define MAX_SLICE	SZ_4M
/* Slices grow while they delay a request by less than this and a round trip. */
#define FAIR_DELAY_US	200
/*
 * Large slices hide how short a round trip is, and so would stay large. They start
 * afresh after a time, which doubles.
 */
#define FIRST_RESTART	(HZ / 10)
#define MAX_RESTART	(10 * HZ)

struct rdsx_send_slot {
	struct ib_cqe cqe;
	u32 serial;
	u32 stage_end;
	u32 load_end;
	bool loaded;		/* if it is timed: a slice or more was in flight with it */
	bool probe;
	bool doubtful;		/* its success proves only the requests before it */
	ktime_t posted_at;	/* 0 unless it is timed */
	struct ib_rdma_wr own;	/* unless the caller brought the request */
};

static struct rdsx_send_slot *slot_of(struct rdsx_send_queue *sq, u32 serial)
{
	return &sq->slots[serial & sq->slot_mask];
}

static unsigned int max_sges(const struct rdsx_send_queue *sq)
{
	return 2 * sq->depth;
}

/* After a failure too, the caller calls rdsx_sq_exit(). */
int rdsx_sq_init(struct rdsx_send_queue *sq, struct ib_qp *qp,
		 unsigned int depth, unsigned int max_inline,
		 void (*done)(struct ib_cq *cq, struct ib_wc *wc))
{
	int node = ibdev_to_node(qp->device);
	unsigned int i;

	sq->qp = qp;
	sq->depth = depth;
	sq->slot_mask = roundup_pow_of_two(depth) - 1;
	sq->max_inline = max_inline;
	sq->max_segments = qp->max_write_sge - 1;
	sq->confirm_by_read = rdma_protocol_iwarp(qp->device, qp->port);
	sq->quirks = rdsx_quirks_of(qp->device);
	sq->least_rtt_us = U32_MAX;
	sq->slice = MIN_SLICE;
	INIT_LIST_HEAD(&sq->holds);

	sq->slots = kvzalloc_node((sq->slot_mask + 1) * sizeof(*sq->slots), GFP_KERNEL, node);
	sq->sges = kvzalloc_node((max_sges(sq) + 1) * sizeof(*sq->sges), GFP_KERNEL, node);
	if (!sq->slots || !sq->sges)
		return -ENOMEM;
	for (i = 0; i <= sq->slot_mask; i++)
		sq->slots[i].cqe.done = done;
	return rdsx_stage_init(&sq->stage, qp->device);
}

/* The QP and its CQ are gone. */
void rdsx_sq_exit(struct rdsx_send_queue *sq)
{
	rdsx_stage_exit(&sq->stage);
	kvfree(sq->sges);
	kvfree(sq->slots);
}

/* The doorbell may have to add a request that it can signal. */
bool rdsx_sq_has_room(const struct rdsx_send_queue *sq, unsigned int requests)
{
	bool reserved = sq->confirm_by_read || sq->quirks->false_read_success;

	return sq->added - sq->reaped + requests + reserved <= sq->depth;
}

/**
 * rdsx_sq_stage() - find room for one Send that starts with @len bytes
 * @sq: the queue
 * @len: at most RDSX_STAGE_CHUNK
 *
 * Return: where to write them before calling rdsx_sq_add_send(), aligned to 8
 * bytes; -EAGAIN until a completion; or -ENOMEM. Nothing is reserved, so the
 * caller may change its mind.
 */
void *rdsx_sq_stage(struct rdsx_send_queue *sq, unsigned int len)
{
	u32 at = rdsx_stage_position(&sq->stage, len);
	struct rdsx_stage_chunk *chunk = rdsx_stage_chunk(&sq->stage, at);

	if (!rdsx_sq_has_room(sq, 1) || at + len - sq->stage.tail > RDSX_STAGE_BYTES)
		return ERR_PTR(-EAGAIN);
	if (unlikely(!chunk->bytes) && rdsx_stage_provide(&sq->stage, at))
		return ERR_PTR(-ENOMEM);
	return chunk->bytes + at % RDSX_STAGE_CHUNK;
}

static __always_inline bool signal_is_due(const struct rdsx_send_queue *sq)
{
	return sq->added - sq->signalled >=
	       min(rdsx_tunable(signal_interval), sq->depth / 4) ||
	       sq->stage.head - sq->stage_signalled >= RDSX_STAGE_BYTES / 4;
}

static void signal_last(struct rdsx_send_queue *sq)
{
	unsigned long now = jiffies;

	sq->chain_last->send_flags |= IB_SEND_SIGNALED;
	sq->signalled = sq->added;
	if (!slot_of(sq, sq->added - 1)->doubtful) {
		sq->proof_end = sq->added;
		sq->doubt.open = false;
	}
	sq->stage_signalled = sq->stage.head;
	sq->load_signalled = sq->load_added;
	rdsx_count_n(send_signalled, !sq->probing);

	/* One sample of the round trip in each jiffy costs next to nothing. */
	if (sq->timed_at != now) {
		sq->timed_at = now;
		slot_of(sq, sq->added - 1)->posted_at = ktime_get();
		slot_of(sq, sq->added - 1)->loaded = rdsx_sq_load(sq) >= READ_ONCE(sq->slice);
	}
}

static void post_chain(struct rdsx_send_queue *sq)
{
	rdsx_count_n(send_doorbells, !sq->probing);
	rdsx_count_n(send_requests, sq->probing ? 0 : sq->chain_len);
	/* Nothing may follow a chain that was cut short. */
	if (!sq->post_failed && ib_post_send(sq->qp, sq->chain, NULL))
		sq->post_failed = true;
	sq->chain = NULL;
	sq->chain_len = 0;
	sq->nr_sges = 0;
}

static __always_inline void make_room_in_chain(struct rdsx_send_queue *sq, unsigned int sges)
{
	if (sq->chain_len >= rdsx_tunable(chain_limit) ||
	    sq->nr_sges + sges > max_sges(sq))
		post_chain(sq);
}

static void sq_append(struct rdsx_send_queue *sq, struct ib_send_wr *wr)
{
	struct rdsx_send_slot *slot = slot_of(sq, sq->added);

	slot->serial = sq->added;
	WRITE_ONCE(sq->added, sq->added + 1);
	slot->stage_end = sq->stage.head;
	slot->load_end = sq->load_added;
	slot->probe = sq->probing;
	slot->doubtful = sq->quirks->false_read_success && wr->opcode == IB_WR_RDMA_READ &&
			 wr != &slot->own.wr;
	if (unlikely(slot->doubtful))
		sq->doubt = (struct rdsx_send_doubt) {
			.open = true, .key = rdma_wr(wr)->rkey, .addr = rdma_wr(wr)->remote_addr,
		};
	slot->posted_at = 0;
	/* An unsignalled request completes too, if it fails. */
	wr->wr_cqe = &slot->cqe;
	wr->send_flags &= ~IB_SEND_SIGNALED;

	if (sq->chain)
		sq->chain_last->next = wr;
	else
		sq->chain = wr;
	sq->chain_last = wr;
	sq->chain_len++;

	if (!sq->confirm_by_read && signal_is_due(sq))
		signal_last(sq);
}

static __always_inline struct ib_rdma_wr *own_request(struct rdsx_send_queue *sq,
						      enum ib_wr_opcode opcode, unsigned int sges)
{
	struct ib_rdma_wr *own = &slot_of(sq, sq->added)->own;

	*own = (struct ib_rdma_wr) {
		.wr.opcode = opcode,
		.wr.sg_list = &sq->sges[sq->nr_sges],
		.wr.num_sge = sges,
	};
	own->wr.sg_list[0] = (struct ib_sge) {
		.lkey = sq->qp->pd->local_dma_lkey,
	};
	sq->nr_sges += sges;
	return own;
}

/* Where the caller may write up to max_segments for its next call, rdsx_sq_add_send(). */
struct ib_sge *rdsx_sq_segments(struct rdsx_send_queue *sq)
{
	make_room_in_chain(sq, 1 + sq->max_segments);
	return &sq->sges[sq->nr_sges + 1];
}

/**
 * rdsx_sq_add_send() - add a Send of the bytes just staged
 * @sq: the queue
 * @staged: as given to rdsx_sq_stage()
 * @nr_more: mapped segments that follow them: see rdsx_sq_segments()
 * @invalidate: a key of the peer that the Send is to invalidate, or 0
 *
 * Return: the request, to which the caller may add flags until its next call.
 */
struct ib_send_wr *rdsx_sq_add_send(struct rdsx_send_queue *sq, unsigned int staged,
				    unsigned int nr_more, u32 invalidate)
{
	u32 at = rdsx_stage_position(&sq->stage, staged), offset = at % RDSX_STAGE_CHUNK;
	const struct rdsx_stage_chunk *chunk = rdsx_stage_chunk(&sq->stage, at);
	struct ib_send_wr *wr;
	struct ib_sge *sge;

	if (!nr_more)
		make_room_in_chain(sq, 1);
	wr = &own_request(sq, invalidate ? IB_WR_SEND_WITH_INV : IB_WR_SEND,
			  1 + nr_more)->wr;
	wr->ex.invalidate_rkey = invalidate;
	sge = wr->sg_list;
	sge->length = staged;

	if (!nr_more && staged <= sq->max_inline &&
	    !(invalidate && sq->quirks->inline_plain_only)) {
		sge->addr = (uintptr_t)chunk->bytes + offset;
		wr->send_flags = IB_SEND_INLINE;
		rdsx_count_n(send_inline, !sq->probing);
	} else {
		sge->addr = chunk->dma + offset;
		ib_dma_sync_single_for_device(sq->qp->device, sge->addr, staged,
					      DMA_TO_DEVICE);
	}

	sq->stage.head = ALIGN(at + staged, STAGE_ALIGN);
	sq_append(sq, wr);
	return wr;
}

/*
 * Adds requests that the caller keeps until the doorbell has rung, and for
 * which it has checked rdsx_sq_has_room(). Returns the last.
 */
struct ib_send_wr *rdsx_sq_add_chain(struct rdsx_send_queue *sq,
				     struct ib_send_wr *first)
{
	struct ib_send_wr *wr;

	make_room_in_chain(sq, 0);
	for (wr = first; wr; wr = wr->next)
		sq_append(sq, wr);
	return sq->chain_last;
}

static void add_tiny_read(struct rdsx_send_queue *sq, u32 key, u64 addr)
{
	struct ib_rdma_wr *read = own_request(sq, IB_WR_RDMA_READ, 1);

	read->rkey = key;
	read->remote_addr = addr;
	*read->wr.sg_list = sq->sink;
	sq_append(sq, &read->wr);
}

/*
 * Adds a Read of the byte at @addr, which only has to be answered. After an
 * empty one, rxe could not answer any earlier Read a second time. The caller
 * has checked rdsx_sq_has_room().
 */
void rdsx_sq_add_guard(struct rdsx_send_queue *sq, u32 key, u64 addr)
{
	make_room_in_chain(sq, 1);
	add_tiny_read(sq, key, addr);
	rdsx_count(guard_requests);
}

/* Keeps @hold until the requests from serial @first to the newest complete. */
void rdsx_sq_hold(struct rdsx_send_queue *sq, struct rdsx_send_hold *hold,
		  u32 first)
{
	hold->first = first;
	hold->end = sq->added;
	list_add_tail(&hold->node, &sq->holds);
}

static void end_with_read(struct rdsx_send_queue *sq)
{
	if (sq->chain_last->opcode == IB_WR_RDMA_READ ||
	    sq->chain_last->opcode == IB_WR_RDMA_READ_WITH_INV)
		return;
	add_tiny_read(sq, sq->confirm_key, 0);
	rdsx_count_n(confirm_requests, !sq->probing);
}

/*
 * The requests just added carry so many @bytes, and leave room for one more. A
 * completion is due after so many @slices.
 */
void rdsx_sq_add_load(struct rdsx_send_queue *sq, u32 bytes, unsigned int slices)
{
	sq->load_added += bytes;
	slot_of(sq, sq->added - 1)->load_end = sq->load_added;
	if (sq->load_added - sq->load_signalled < slices * READ_ONCE(sq->slice))
		return;
	if (sq->confirm_by_read)
		end_with_read(sq);
	if (sq->signalled != sq->added)
		signal_last(sq);
	sq->load_signalled = sq->load_added;
}

/*
 * A doubtful Read needs a signalled request after it. While a completion is on its
 * way, the guard can wait for that: it usually brings traffic that does as well.
 * Returns whether to signal the newest request.
 */
static bool arrange_proof(struct rdsx_send_queue *sq)
{
	if (!slot_of(sq, sq->added - 1)->doubtful)
		return true;
	if ((s32)(sq->proof_end - sq->reaped) > 0)
		return false;
	rdsx_sq_add_guard(sq, sq->doubt.key, sq->doubt.addr);
	return true;
}

/**
 * rdsx_sq_ring() - post all that has been added
 * @sq: the queue
 * @signal: the caller wants to hear when the peer has taken it
 *
 * It is also to be called after each completion, with nothing added.
 *
 * Return: 0, or -EIO if the QP has refused a request, now or earlier.
 */
int rdsx_sq_ring(struct rdsx_send_queue *sq, bool signal)
{
	if (unlikely(sq->doubt.open))
		signal = arrange_proof(sq);
	if (sq->chain) {
		if (sq->signalled != sq->added && (signal || signal_is_due(sq))) {
			if (sq->confirm_by_read)
				end_with_read(sq);
			signal_last(sq);
		}
		post_chain(sq);
	}
	return sq->post_failed ? -EIO : 0;
}

/* The next completion makes slices small again. Any context. */
void rdsx_sq_restart_slices(struct rdsx_send_queue *sq)
{
	WRITE_ONCE(sq->restart_after, 0);
}

static void adapt_slice(struct rdsx_send_queue *sq, const struct rdsx_send_slot *slot, u32 rtt_us)
{
	unsigned long after = READ_ONCE(sq->restart_after);
	u32 slice = sq->slice;

	if (jiffies - sq->restarted_at >= after) {
		WRITE_ONCE(sq->restart_after, clamp_t(long, 2 * after, FIRST_RESTART, MAX_RESTART));
		sq->restarted_at = jiffies;
		sq->restart_serial = READ_ONCE(sq->added);
		slice = MIN_SLICE;
	} else if (!slot->loaded || sq->restart_serial - slot->serial - 1 < sq->depth) {
		return;		/* it says nothing of slices of this size */
	} else if (rtt_us < 2 * sq->least_rtt_us + FAIR_DELAY_US) {
		slice *= 2;
	} else {
		slice -= slice / 4;
	}
	WRITE_ONCE(sq->slice, clamp_t(u32, slice, MIN_SLICE, MAX_SLICE));
}

static void take_rtt_sample(struct rdsx_send_queue *sq, const struct rdsx_send_slot *slot)
{
	u32 rtt_us = ktime_us_delta(ktime_get(), slot->posted_at) + 1;

	ewma_rtt_us_add(&sq->rtt, rtt_us);
	sq->least_rtt_us = min(sq->least_rtt_us, rtt_us);
	adapt_slice(sq, slot, rtt_us);
}

/* Takes note of a completion, in the CQ's context. */
void rdsx_sq_completed(struct rdsx_send_queue *sq, const struct ib_wc *wc)
{
	const struct rdsx_send_slot *slot;

	slot = container_of(wc->wr_cqe, struct rdsx_send_slot, cqe);
	rdsx_count_n(send_completions, !slot->probe);
	if (sq->failure)
		return;

	if (wc->status == IB_WC_SUCCESS) {
		if (slot->posted_at)
			take_rtt_sample(sq, slot);
		/* Pairs with rdsx_sq_reap(), which lets the slot be reused. */
		smp_store_release(&sq->completed, slot->serial + !slot->doubtful);
		return;
	}

	WRITE_ONCE(sq->failure,
		   sq->quirks->misplaces_errors ? IB_WC_WR_FLUSH_ERR : wc->status);
	sq->failed_serial = slot->serial;
	/* Drivers differ in which requests they flush, so a flush proves nothing. */
	if (sq->failure != IB_WC_WR_FLUSH_ERR && !sq->confirm_by_read)
		smp_store_release(&sq->completed, slot->serial); /* as above */
}

/* Frees the slots, staged bytes and holds of all that has succeeded. */
void rdsx_sq_reap(struct rdsx_send_queue *sq)
{
	/* Pairs with rdsx_sq_completed(). */
	u32 completed = smp_load_acquire(&sq->completed);
	struct rdsx_send_hold *hold, *next;

	if (completed == sq->reaped)
		return;
	sq->stage.tail = slot_of(sq, completed - 1)->stage_end;
	sq->load_reaped = slot_of(sq, completed - 1)->load_end;
	sq->reaped = completed;

	list_for_each_entry_safe(hold, next, &sq->holds, node) {
		if ((s32)(hold->end - completed) > 0)
			break;
		list_del(&hold->node);
		hold->release(hold, IB_WC_SUCCESS);
	}
}

/* Releases every hold. The QP has been drained, but still exists. */
void rdsx_sq_abort(struct rdsx_send_queue *sq)
{
	struct rdsx_send_hold *hold, *next;

	rdsx_sq_reap(sq);
	list_for_each_entry_safe(hold, next, &sq->holds, node) {
		bool failed_here = sq->failure &&
			sq->failed_serial - hold->first < hold->end - hold->first;

		list_del(&hold->node);
		hold->release(hold, failed_here ? sq->failure :
						  IB_WC_WR_FLUSH_ERR);
	}
}
