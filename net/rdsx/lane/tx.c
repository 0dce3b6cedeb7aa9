// SPDX-License-Identifier: GPL-2.0-only
/*
 * From sendmsg() to the send queue: whose turn it is, and the frames of a datagram.
 * Whoever has the lane posts all that is ready, with one doorbell.
 *
 * The lane's lock works like a socket's. The completion handler, and a sender of a
 * plain datagram, hold the spinlock. A task that has to sleep, as to post an
 * operation, owns the lane instead; the handler then leaves its work to that task.
 *
 * Senders take turns, by a frame or a slice. Where several share the lane, large
 * requests are posted only two slices ahead, so small ones never meet a backlog.
 *
 * Packing needs a backlog, and gets it without a timer. A small datagram that
 * follows an unacknowledged one is signalled; until that completes, further
 * small ones wait for a frame to fill. A request and its reply meet neither.
 *
 * A message that finds nobody in line and nothing owed takes no turn, but goes at once.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "lane/flow.h"
#include "lane/frame.h"
#include "lane/mainline.h"
#include "lane/notes.h"
#include "lane/operations.h"
#include "lane/retire.h"
#include "lane/spread.h"
#include "lane/tx.h"
#include "port/budget.h"
#include "wire/pack.h"

/* How far large requests are posted ahead. A lone socket may get company at any time. */
#define SHARED_SLICES	2
#define LONE_SLICES	16

static void tx_release_payload(struct rdsx_send_hold *hold, enum ib_wc_status status)
{
	struct rdsx_message *message = container_of(hold, typeof(*message), hold);

	if (likely(status == IB_WC_SUCCESS))
		rdsx_message_unmap(message);
	else
		rdsx_message_flushed(message);
	rdsx_retire_put(message);
}

/* The last frame of @message has been added. */
static void tx_datagram_posted(struct rdsx_channel *channel, struct rdsx_message *message)
{
	const struct rdsx_header *header = &message->header;
	struct rdsx_send_queue *sq = &channel->queue.sq;
	struct rdsx_lane *lane = channel->lane;

	if (!rdsx_payload_is_small(&message->payload)) {
		message->refs++;
		message->hold.release = tx_release_payload;
		rdsx_sq_hold(sq, &message->hold, sq->added);
	}
	if (header->seq) {
		trace_rdsx_datagram_posted(&lane->association->key, header, message->resent);
		if (unlikely(rdsx_message_defers_status(message)))
			rdsx_operations_expect_status(channel, message, message->notice);
		channel->tx.last_seq = header->seq;
		/* With a shared receive queue, Oracle's RDS takes a heartbeat for a bare ack. */
		if ((header->flags & (RDSX_FLAG_ACK_REQUIRED | RDSX_FLAGS_HEARTBEAT)) ==
		    RDSX_FLAG_ACK_REQUIRED)
			atomic64_set(&channel->ack_awaited, header->seq);
		if (message->resent)
			rdsx_net_count(lane->stats, datagrams_resent);
		else
			rdsx_net_count(lane->stats, datagrams_sent);
		message->resent = true;
	}
	list_move_tail(&message->node, &lane->sent);
	if (message->sender) {
		message->sender->last_seq = header->seq;
		return;
	}
	if (message->cancelled)
		channel->tx.cancelled_seq = header->seq;
	rdsx_retire_message(lane, message, RDS_RDMA_SUCCESS);
}

static bool tx_invalidates(const struct rdsx_channel *channel, const struct rdsx_message *message)
{
	return message->invalidates && channel->remote.features & RDSX_FEATURE_INVALIDATE;
}

static noinline void tx_put_piece_header(struct rdsx_channel *channel, void *frame,
					 const struct rdsx_header *of)
{
	rdsx_frame_put_header(channel, frame, &(struct rdsx_header) {
		.kind = RDSX_FRAME_PIECE, .len = of->len, .sport = of->sport, .dport = of->dport });
}

/* Others may come between pieces, so the datagram gets its number with its last frame. */
static void tx_put_header(struct rdsx_channel *channel, void *frame, struct rdsx_header *header,
			  bool last)
{
	if (likely(!rdsx_is_congestion_map(header))) {
		if (!last && rdsx_channel_has_flows(channel)) {
			tx_put_piece_header(channel, frame, header);
			return;
		}
		if (!header->seq)
			header->seq = channel->lane->next_seq++;
	}
	rdsx_frame_put_header(channel, frame, header);
}

/* Adds the next frame of @message. It is framed for what the peer is now. */
static int tx_post_frame(struct rdsx_channel *channel, struct rdsx_message *message)
{
	const struct rdsx_payload *payload = &message->payload;
	u32 len = min(payload->len - message->framed, channel->tx.frame_bytes);
	u32 staged = rdsx_payload_is_small(payload) ? len : 0;
	struct rdsx_send_queue *sq = &channel->queue.sq;
	void *frame = rdsx_frame_open(channel, staged, false);
	struct rdsx_lane *lane = channel->lane;
	struct ib_send_wr *wr;
	int count = 0;
	bool last;

	if (IS_ERR(frame))
		return PTR_ERR(frame);
	if (len == staged)
		memcpy(frame + RDSX_HEADER_BYTES, payload->bytes, staged);
	else
		count = rdsx_message_segments(message, &channel->queue, &len,
					      !channel->remote.extended, rdsx_sq_segments(sq));
	if (unlikely(count < 0)) {
		/* While it is only queued, it must not keep the device. */
		if (!message->framed)
			rdsx_message_unmap(message);
		return count;
	}
	message->framed += len;
	last = message->framed == payload->len;
	tx_put_header(channel, frame, &message->header, last);

	wr = rdsx_sq_add_send(sq, RDSX_HEADER_BYTES + staged, count,
			      last && tx_invalidates(channel, message) ?
			      message->header.access.key : 0);
	/* Mainline does not look at its queue until it sees this bit. */
	wr->send_flags |= last ? IB_SEND_SOLICITED : 0;
	if (payload->len > RDSX_FRAGMENT_BYTES)
		rdsx_channel_add_load(channel, len);

	if (!last) {
		list_del_init(&message->node);
		lane->framing = message;
		return 0;
	}
	if (lane->framing == message) {
		lane->framing = NULL;
		if (message->sender)
			rdsx_sender_mark_ready(message->sender);
	}
	tx_datagram_posted(channel, message);
	return 0;
}

static int tx_post_packed_frame(struct rdsx_channel *channel)
{
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_header header = {
		.kind = RDSX_FRAME_PACKED, .seq = lane->next_seq, .len = lane->batch_bytes,
	};
	u8 *frame = rdsx_frame_open(channel, header.len, false), *at;
	struct rdsx_message *message, *next;
	struct ib_send_wr *wr;

	if (IS_ERR(frame))
		return PTR_ERR(frame);
	rdsx_frame_put_header(channel, frame, &header);
	at = frame + RDSX_HEADER_BYTES;
	list_for_each_entry_safe(message, next, &lane->batch, node) {
		message->header.seq = lane->next_seq++;
		message->weight = 0;
		at += rdsx_record_encode(at, &message->header, header.seq, message->payload.bytes);
		tx_datagram_posted(channel, message);
	}
	wr = rdsx_sq_add_send(&channel->queue.sq, at - frame, 0, 0);
	wr->send_flags |= IB_SEND_SOLICITED;
	rdsx_count(packed_frames);
	rdsx_net_count_n(lane->stats, datagrams_packed, lane->next_seq - header.seq);
	return 0;
}

/* Only a cork within (reaped, added] counts, so a stale one holds nothing back. */
static bool tx_is_corked(const struct rdsx_channel *channel)
{
	const struct rdsx_send_queue *sq = &channel->queue.sq;

	return rdsx_sq_awaits_completion(sq) &&
	       channel->tx.cork - sq->reaped - 1 < sq->added - sq->reaped;
}

/* Posts @only, or if that is NULL the batch. Where a stream is under way, it becomes the cork. */
static int tx_post_small(struct rdsx_channel *channel, struct rdsx_message *only)
{
	bool streaming = channel->tx.last_seq > atomic64_read(&channel->acked);
	int err = only ? tx_post_frame(channel, only) : tx_post_packed_frame(channel);

	if (!err && streaming && !tx_is_corked(channel)) {
		channel->tx.wants_signal = true;
		channel->tx.cork = channel->queue.sq.added;
	}
	return err;
}

static noinline int tx_empty_batch(struct rdsx_channel *channel)
{
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *first = list_first_entry(&lane->batch, struct rdsx_message, node);
	int err = tx_post_small(channel, list_is_singular(&lane->batch) ? first : NULL);

	if (err)
		return err;
	first->weight = 0;
	lane->batch_bytes = 0;
	return 0;
}

static int tx_post_batch(struct rdsx_channel *channel)
{
	return channel->lane->batch_bytes ? tx_empty_batch(channel) : 0;
}

static int tx_add_to_batch(struct rdsx_channel *channel, struct rdsx_message *message)
{
	unsigned int weight = rdsx_record_bytes(&message->header);
	struct rdsx_lane *lane = channel->lane;
	int err = lane->batch_bytes + weight > RDSX_PACKED_BYTES ? tx_post_batch(channel) : 0;

	if (err)
		return err;
	message->weight = weight;
	lane->batch_bytes += weight;
	list_move_tail(&message->node, &lane->batch);
	return 0;
}

/* The datagram of a Write vouches for it, and so follows at once. That of a Read can wait. */
static __always_inline bool tx_may_batch(struct rdsx_channel *channel,
					 const struct rdsx_message *message)
{
	if (!rdsx_payload_is_small(&message->payload) || !rdsx_channel_packs(channel))
		return false;
	return !message->aimed_at ||
	       !(message->silent || rdsx_message_has_ops(message) ||
		 tx_invalidates(channel, message) ||
		 rdsx_operations_await_greeting(channel, message) ||
		 rdsx_message_is_outdated(channel->lane, message));
}

/* Whether a large request may be added. If not, a completion or the device will call. */
static bool tx_takes_load(struct rdsx_channel *channel)
{
	unsigned int slices = rdsx_lane_is_shared(channel->lane) ? SHARED_SLICES : LONE_SLICES;
	const struct rdsx_send_queue *sq = &channel->queue.sq;

	return rdsx_sq_load(sq) < slices * READ_ONCE(sq->slice) &&
	       rdsx_queue_takes_load(&channel->queue);
}

static bool tx_is_overlong(const struct rdsx_channel *channel, const struct rdsx_message *message)
{
	return unlikely(message->payload.len > channel->tx.longest_datagram);
}

/* It was queued before the handshake. Sent, it would end every connection. */
static noinline int tx_drop_overlong(struct rdsx_lane *lane, struct rdsx_message *message)
{
	/* Ending an operation can sleep. */
	if (rdsx_message_has_ops(message) && !lane->owned) {
		rdsx_lane_kick(lane);
		return -EINPROGRESS;
	}
	rdsx_net_count(lane->stats, datagrams_overlong);
	rdsx_retire_unpostable(lane, message);
	return 0;
}

/* The operations of @message, if any, are posted. A silent one has an event for a datagram. */
static int tx_post_datagram(struct rdsx_channel *channel, struct rdsx_message *message)
{
	struct rdsx_lane *lane = channel->lane;
	int err;

	if (!message->begun && rdsx_message_is_outdated(lane, message)) {
		rdsx_net_count(lane->stats, operations_withheld);
		rdsx_retire_message(lane, message, RDS_RDMA_REMOTE_ERROR);
		return 0;
	}
	if (!message->silent)
		return tx_post_frame(channel, message);

	err = rdsx_frame_control(channel, (struct rdsx_header) {
		.kind = RDSX_FRAME_EVENT,
		.len = message->header.access.key,
		.access = message->header.access,
	});
	if (!err && rdsx_message_has_ops(message))
		list_del_init(&message->node);
	else if (!err)
		rdsx_retire_message(lane, message, RDS_RDMA_SUCCESS);
	return err;
}

/*
 * The line in which the next request of @message waits for its turn; NULL if it is
 * small. Only one datagram can be in several frames at a time.
 */
static struct list_head *tx_line_for(struct rdsx_channel *channel, struct rdsx_message *message)
{
	const struct rdsx_attachment *next = rdsx_message_next_op(message);

	if ((next ? next->op->len : message->payload.len) <= RDSX_FRAGMENT_BYTES)
		return NULL;
	return !next && (message->payload.len > channel->tx.frame_bytes || message->loan) ?
	       &channel->lane->lengthy : &channel->lane->bulky;
}

static bool tx_line_may_go(struct rdsx_channel *channel, const struct list_head *line)
{
	return !(line == &channel->lane->lengthy && channel->lane->framing) &&
	       tx_takes_load(channel);
}

/* Posts one frame or slice of @message, or has it wait. Its sender has come from line @from. */
static int tx_post_step(struct rdsx_channel *channel, struct rdsx_message *message,
			const struct list_head *from)
{
	struct rdsx_lane *lane = channel->lane;
	struct list_head *line;
	int err;

	if (message->sender == &lane->pongs &&
	    rdsx_is_congested(lane->remote_map, message->header.dport)) {
		rdsx_retire_cancelled(lane, message);
		return 0;
	}
	if (tx_may_batch(channel, message))
		return tx_add_to_batch(channel, message);
	if (tx_is_overlong(channel, message))
		return tx_drop_overlong(lane, message);

	line = tx_line_for(channel, message);
	if (line && line != from && !(list_empty(line) && tx_line_may_go(channel, line))) {
		list_add_tail(&message->sender->turn, line);
		return 0;
	}
	err = tx_post_batch(channel) ?: rdsx_operations_await_greeting(channel, message);
	if (err)
		return err;
	if (!rdsx_message_next_op(message))
		return tx_post_datagram(channel, message);
	return rdsx_operations_post(channel, message, rdsx_lane_is_shared(lane) ?
				    READ_ONCE(channel->queue.sq.slice) : RDSX_SHORT_TRANSFER);
}

/* As a rule that is the head of its queue. lane/flow.c has the exceptions. */
static struct rdsx_message *tx_next_message(struct rdsx_lane *lane, struct rdsx_sender *sender)
{
	struct rdsx_message *head = list_first_entry_or_null(&sender->queue, typeof(*head), node);

	if (likely(head && rdsx_sender_only_queues(sender) && !lane->framing &&
		   !rdsx_is_congested(lane->remote_map, head->header.dport)))
		return head;
	return rdsx_sender_next(sender);
}

/* Serves the first sender of @line. An error ends the pass, and the sender keeps its place. */
static int tx_take_turn(struct rdsx_channel *channel, struct list_head *line)
{
	struct rdsx_sender *sender = list_first_entry(line, struct rdsx_sender, turn);
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *message = tx_next_message(lane, sender);
	bool writing;
	int err;

	list_del_init(&sender->turn);
	if (!message)
		return 0;
	writing = !IS_ERR(message) && rdsx_message_next_op(message);
	err = PTR_ERR_OR_ZERO(message) ?: tx_post_step(channel, message, line);

	if (err == -ENOMEM) {	/* the others may need no memory */
		list_move_tail(&sender->turn, &lane->postponed);
		return 0;
	}
	if (err)
		list_move(&sender->turn, line);
	else if (writing && list_empty(&sender->turn) && rdsx_sender_owes_datagram(sender))
		list_add(&sender->turn, &lane->ready);
	else if (rdsx_sender_has_more(sender))
		rdsx_sender_mark_ready(sender);
	return err;
}

/* Only pieces let other datagrams come between, and a cancelled one must not be overtaken. */
static bool tx_framing_is_exclusive(const struct rdsx_channel *channel)
{
	const struct rdsx_message *framing = channel->lane->framing;

	return framing && (!rdsx_channel_has_flows(channel) || !framing->sender);
}

static bool tx_has_large_requests(const struct rdsx_lane *lane)
{
	return lane->framing || !list_empty(&lane->bulky) || !list_empty(&lane->lengthy);
}

/* The turn of a large request, if one may go. Returns -ENODATA if none has. */
static int tx_take_large_turn(struct rdsx_channel *channel)
{
	struct rdsx_lane *lane = channel->lane;
	int err;

	if (!tx_has_large_requests(lane) || !tx_takes_load(channel))
		return -ENODATA;
	channel->tx.long_rests = (lane->framing || !list_empty(&lane->lengthy)) &&
				 (list_empty(&lane->bulky) || !channel->tx.long_rests);
	if (!channel->tx.long_rests)
		return tx_take_turn(channel, &lane->bulky);
	if (!lane->framing)
		return tx_take_turn(channel, &lane->lengthy);
	err = tx_post_frame(channel, lane->framing);
	if (err != -ENOMEM)
		return err;
	rdsx_lane_settle_later(lane);
	return -ENODATA;
}

/* Posts the next thing that may go. Returns -ENODATA if there is none. */
static int tx_post_next(struct rdsx_channel *channel, bool open)
{
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_message *message;
	struct rdsx_sender *first;
	int err;

	if (unlikely(lane->framing) && (!open || tx_framing_is_exclusive(channel)))
		return tx_post_frame(channel, lane->framing);
	if (unlikely(READ_ONCE(lane->map_stale)) && !lane->framing)
		return rdsx_frame_begin_map(lane);
	if (!open)
		return -ENODATA;
	if (unlikely(!list_empty(&lane->resend))) {
		message = list_first_entry(&lane->resend, struct rdsx_message, node);
		if (tx_is_overlong(channel, message))
			return tx_drop_overlong(lane, message);
		return rdsx_operations_await_greeting(channel, message) ?:
		       tx_post_datagram(channel, message);
	}

	/* Large requests go first, but for a datagram that vouches for the Write before it. */
	first = list_first_entry_or_null(&lane->ready, struct rdsx_sender, turn);
	if (!first || !rdsx_sender_owes_datagram(first)) {
		err = tx_take_large_turn(channel);
		if (err != -ENODATA)
			return err;
	}
	return first ? tx_take_turn(channel, &lane->ready) : -ENODATA;
}

/* Whether the senders' messages may be posted. */
static __always_inline bool tx_is_open(const struct rdsx_channel *channel)
{
	/* A further lane must know which life of the peer it has posted to. */
	return !channel->lane->unsettled && !test_bit(RDSX_CHANNEL_GOT_REFUSAL, &channel->flags) &&
	       (!channel->lane->number || rdsx_channel_has(channel, RDSX_CHANNEL_HEARD));
}

/*
 * Whether unsignalled requests are to be signalled now. Otherwise that is left to
 * more traffic, or to the pass that follows a completion on its way.
 */
static bool tx_must_signal(const struct rdsx_channel *channel, bool open, bool settle)
{
	const struct rdsx_send_queue *sq = &channel->queue.sq;

	if (open && (rdsx_sq_awaits_completion(sq) ||
		     !(settle || tx_has_large_requests(channel->lane))))
		return false;
	return rdsx_sq_needs_signal(sq);
}

/* Posts the senders' messages, but for a batch that is not full. */
static int tx_post_messages(struct rdsx_channel *channel, bool open)
{
	int err;

	do
		err = tx_post_next(channel, open);
	while (!err);
	return err == -ENODATA ? 0 : err;
}

/* Takes the peer's request for an ack, unless that has to wait. */
static bool tx_ack_is_due(struct rdsx_channel *channel, bool settle)
{
	if (!settle && !atomic_read(&channel->ack_asked))
		return false;
	return !rdsx_mainline_ack_in_flight(channel) &&
	       (settle || atomic_xchg(&channel->ack_asked, 0));
}

/* Adds the batch if it is to go, and the frames that acks, credits and signals need. */
static int tx_complete_chain(struct rdsx_channel *channel, enum rdsx_push push, bool open, int err)
{
	struct rdsx_send_queue *sq = &channel->queue.sq;
	bool settle = push == RDSX_PUSH_SETTLE, signal;
	bool ack = tx_ack_is_due(channel, settle);
	struct rdsx_lane *lane = channel->lane;

	/* If a frame has to go anyway, it may as well hold what is waiting. */
	if (lane->batch_bytes && open && !err &&
	    (ack || push == RDSX_PUSH_ALL || channel->tx.wants_ack || !tx_is_corked(channel)))
		err = tx_empty_batch(channel);
	channel->tx.out_of_room = err == -EAGAIN;
	if (unlikely(!list_empty(&lane->leaving)))
		rdsx_spread_serve_leavers(channel);

	signal = tx_must_signal(channel, open, settle);
	channel->tx.wants_signal |= signal;
	if (settle && !channel->remote.extended)
		rdsx_mainline_settle(channel);
	else if (ack && !channel->remote.extended)
		rdsx_mainline_ack(channel);
	if ((ack || signal || channel->credited) &&
	    rdsx_frame_ack(channel, ack, signal && !sq->chain) == -ENOMEM)
		return -ENOMEM;
	return err;
}

/* Rings the doorbell, and sees to what a pass that has ended with @err leaves. */
static void tx_end_pass(struct rdsx_channel *channel, enum rdsx_push push, bool open, int err)
{
	struct rdsx_send_queue *sq = &channel->queue.sq;
	struct rdsx_lane *lane = channel->lane;

	if (likely(channel->tx.greeted))
		err = tx_complete_chain(channel, push, open, err);
	if (rdsx_sq_ring(sq, channel->tx.wants_signal))
		rdsx_channel_fail(channel, "cannot post");
	channel->tx.wants_signal = false;
	/* Otherwise the work item, which may post operations, goes on with this turn. */
	if (err != -EINPROGRESS || !work_pending(&lane->work))
		rdsx_queue_end_turn(&channel->queue);
	if (unlikely(rdsx_queue_wants_probe(&channel->queue)) && !rdsx_sq_awaits_completion(sq))
		rdsx_frame_probe(channel);

	channel->tx.short_of_memory = err == -ENOMEM;
	if (err == -ENOMEM || rdsx_sq_needs_signal(sq) || !list_empty(&lane->postponed) ||
	    (!channel->remote.extended && rdsx_mainline_is_unsettled(channel)))
		rdsx_lane_settle_later(lane);
}

/* Whether a pass would find nothing to post, but for the batch and what ends a chain. */
static __always_inline bool tx_is_idle(const struct rdsx_channel *channel)
{
	const struct rdsx_lane *lane = channel->lane;

	return list_empty(&lane->ready) && !tx_has_large_requests(lane) &&
	       list_empty(&lane->resend) && !READ_ONCE(lane->map_stale) && channel->tx.greeted &&
	       !(READ_ONCE(channel->flags) & RDSX_NOTE_FLAGS) && tx_is_open(channel) &&
	       !READ_ONCE(channel->error) && !rdsx_channel_may_have_moved(channel);
}

static noinline void tx_full_pass(struct rdsx_channel *channel, enum rdsx_push push)
{
	bool settle = push == RDSX_PUSH_SETTLE, open;
	struct rdsx_lane *lane = channel->lane;
	int err = 0;

	if (unlikely(rdsx_channel_may_have_moved(channel))) {
		lane->association->ops->attend_link(lane);
		rdsx_lane_settle_later(lane);
		return;
	}
	if (unlikely(!channel->tx.greeted)) {
		err = rdsx_frame_greeting(channel);
		channel->tx.greeted = !err;
	}
	if (unlikely(READ_ONCE(channel->flags) & RDSX_NOTE_FLAGS) && !err)
		err = rdsx_notes_serve(channel, settle);
	if (settle)
		list_splice_tail_init(&lane->postponed, &lane->ready);
	open = tx_is_open(channel);
	tx_end_pass(channel, push, open, err ?: tx_post_messages(channel, open));
}

/* One pass: reaps, posts, and rings the doorbell. */
static void tx_transmit(struct rdsx_lane *lane, enum rdsx_push push)
{
	struct rdsx_channel *channel = lane->channel;

	rdsx_lane_assert_held(lane);
	if (!channel || READ_ONCE(channel->error))
		return;
	rdsx_retire_finished(channel);
	if (push != RDSX_PUSH_SETTLE && tx_is_idle(channel))
		tx_end_pass(channel, push, true, 0);
	else
		tx_full_pass(channel, push);
}

void rdsx_lane_own_nested(struct rdsx_lane *lane, unsigned int subclass)
{
	mutex_lock_nested(&lane->owner_mutex, subclass);
	spin_lock_bh(&lane->lock);
	lane->owned = true;
	spin_unlock_bh(&lane->lock);
}

/* Owns the lane of @sender, and returns it. */
struct rdsx_lane *rdsx_lane_own_for(struct rdsx_sender *sender)
{
	for (;;) {
		struct rdsx_lane *lane = READ_ONCE(sender->lane);

		rdsx_lane_own(lane);
		if (likely(lane == READ_ONCE(sender->lane)))
			return lane;
		rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
	}
}

void rdsx_lane_disown(struct rdsx_lane *lane, enum rdsx_push push)
{
	if (push != RDSX_PUSH_NOTHING)
		tx_transmit(lane, push);
	spin_lock_bh(&lane->lock);
	lane->owned = false;
	if (lane->missed) {
		lane->missed = false;
		tx_transmit(lane, RDSX_PUSH_READY);
	}
	spin_unlock_bh(&lane->lock);
	mutex_unlock(&lane->owner_mutex);
}

/* There are completions, acks or credits to act on. */
void rdsx_lane_serve(struct rdsx_lane *lane)
{
	spin_lock_bh(&lane->lock);
	if (lane->owned)
		lane->missed = true;
	else
		tx_transmit(lane, RDSX_PUSH_READY);
	spin_unlock_bh(&lane->lock);
}

/* A while has passed. What needs an owner, or memory that was short, is left to the work. */
void rdsx_lane_settle(struct rdsx_lane *lane)
{
	struct rdsx_channel *channel;

	spin_lock_bh(&lane->lock);
	channel = lane->owned ? NULL : lane->channel;
	if (channel && !channel->tx.short_of_memory && list_empty(&lane->postponed) &&
	    !(READ_ONCE(channel->flags) & RDSX_NOTE_FLAGS)) {
		tx_transmit(lane, RDSX_PUSH_SETTLE);
	} else if (lane->owned || channel) {
		atomic_set(&lane->work_settles, true);
		rdsx_lane_kick(lane);
	}
	spin_unlock_bh(&lane->lock);
}

/* Enters @message in the books, and charges the socket for it. */
static __always_inline void tx_enter_message(struct rdsx_sender *sender,
					     struct rdsx_message *message)
{
	struct rdsx_lane *lane = sender->lane;

	rdsx_lane_assert_held(lane);
	if (sender->port)
		rdsx_budget_charge(sender->port, message);
	message->sender = sender;
	message->position = sender->next_position++;
	list_add_tail(&message->sender_node, &sender->messages);
	sender->queued_bytes += message->payload.len;
	WRITE_ONCE(sender->nr_messages, sender->nr_messages + 1);
	WRITE_ONCE(lane->nr_messages, lane->nr_messages + 1);

	if (message->silent)
		return;
	trace_rdsx_datagram_queued(&lane->association->key, &message->header, 0);
	if (unlikely(sender->loss_untold || atomic_read(&sender->losses_unheard)))
		sender->doomed_until = sender->next_position;
}

static void tx_line_up(struct rdsx_sender *sender, struct rdsx_message *message)
{
	list_add_tail(&message->node, &sender->queue);
	rdsx_sender_mark_ready(sender);
}

/* Queues one of the module's own messages. */
void rdsx_lane_enqueue(struct rdsx_sender *sender, struct rdsx_message *message)
{
	tx_enter_message(sender, message);
	tx_line_up(sender, message);
}

/*
 * Mainline acknowledges only on request, so the message that fills a socket has
 * to ask. Asking each quarter of the way keeps it from filling.
 */
static void tx_ask_for_ack(struct rdsx_lane *lane, struct rdsx_port *port,
			   struct rdsx_message *message)
{
	if (lane->nr_messages == 1) {
		lane->unasked_bytes = 0;
		lane->unasked_messages = 0;
	}
	lane->unasked_bytes += message->payload.len;

	if (lane->unasked_messages++ >= rdsx_tunable(ack_messages) ||
	    lane->unasked_bytes >= min(rdsx_port_send_limit(port) / 4, rdsx_tunable(ack_bytes)) ||
	    message->notice || message->receipt || message->awaits_ack ||
	    !rdsx_budget_has_room(port)) {
		message->header.flags |= RDSX_FLAG_ACK_REQUIRED;
		lane->unasked_bytes = 0;
		lane->unasked_messages = 0;
		rdsx_net_count(lane->stats, ack_requests_sent);
	}
}

/* Whether it would be the turn of @message, if that were queued. */
static bool tx_way_is_clear(const struct rdsx_channel *channel, const struct rdsx_message *message)
{
	const struct rdsx_sender *sender = message->sender;

	return tx_is_idle(channel) && list_empty(&sender->turn) && list_empty(&sender->queue) &&
	       rdsx_sender_only_queues(sender) &&
	       !rdsx_is_congested(channel->lane->remote_map, message->header.dport);
}

/* A Write and its datagram, or one other step. Returns whether that was all. */
static bool tx_post_steps(struct rdsx_channel *channel, struct rdsx_message *message)
{
	struct rdsx_sender *sender = message->sender;
	int err;

	list_add_tail(&message->node, &sender->queue);
	do
		err = tx_post_step(channel, message, NULL);
	while (!err && list_empty(&sender->turn) && rdsx_sender_owes_datagram(sender));
	if (!rdsx_sender_has_more(sender))
		return !channel->lane->framing;
	rdsx_sender_mark_ready(sender);
	return false;
}

/* The way is clear for @message. Returns whether that has left nothing for a pass to do. */
static bool tx_post_at_once(struct rdsx_channel *channel, struct rdsx_message *message,
			    enum rdsx_push push)
{
	bool waits = push == RDSX_PUSH_READY && tx_is_corked(channel);
	int err;

	if (message->aimed_at || !tx_may_batch(channel, message)) {
		if (!tx_post_steps(channel, message))
			return false;
	} else {
		err = waits || channel->lane->batch_bytes ? tx_add_to_batch(channel, message) :
							    tx_post_small(channel, message);
		if (unlikely(err)) {
			tx_line_up(message->sender, message);
			return false;
		}
		/* The cork's completion brings the next pass. */
		if (waits && !channel->queue.sq.chain && !atomic_read(&channel->ack_asked))
			return true;
	}
	tx_end_pass(channel, push, true, 0);
	return true;
}

/* A status comes by this lane, but an answer by the one on which the peer sends. */
static void tx_direct_polling(const struct rdsx_sender *sender, const struct rdsx_message *message)
{
	struct rdsx_port *port = sender->port;

	if (!rdsx_message_has_ops(message) && !message->notice && !message->receipt &&
	    READ_ONCE(port->heard_from) == sender->due.association)
		return;
	WRITE_ONCE(port->heard_from, ULONG_MAX);
	WRITE_ONCE(port->poller, sender->lane->channel->queue.poller->id);
}

static void tx_send(struct rdsx_sender *sender, struct rdsx_message *message, bool more)
{
	struct rdsx_lane *lane = sender->lane;
	struct rdsx_channel *channel = lane->channel;
	enum rdsx_push push;

	if (likely(channel)) {
		rdsx_retire_finished(channel);
		if (unlikely(rdsx_port_poll_us(sender->port)))
			tx_direct_polling(sender, message);
		rdsx_port_relies_on(sender->port, channel->queue.poller);
	}
	tx_enter_message(sender, message);
	if (!message->silent)
		tx_ask_for_ack(lane, sender->port, message);
	if (unlikely(READ_ONCE(lane->association->paths)))
		rdsx_spread_weigh_send(sender, message);
	rdsx_spread_note_send(sender);
	push = message->header.flags & RDSX_FLAG_ACK_REQUIRED ? RDSX_PUSH_ALL : RDSX_PUSH_READY;

	if (unlikely(more || !channel) || !tx_way_is_clear(channel, message))
		tx_line_up(sender, message);
	else if (tx_post_at_once(channel, message, push))
		return;
	/* The link may have stopped trying. It starts again only if it sees the message. */
	if (!channel)
		lane->association->ops->attend_link(lane);
	if (more)
		rdsx_lane_settle_later(lane);
	else
		tx_transmit(lane, push);
}

/**
 * rdsx_lane_send() - queue a message, and post it if that can be done now
 * @sender: its socket's
 * @message: is taken over
 * @more: leave the doorbell to the next message
 */
void rdsx_lane_send(struct rdsx_sender *sender, struct rdsx_message *message, bool more)
{
	struct rdsx_lane *lane = READ_ONCE(sender->lane);

	if (!rdsx_message_has_ops(message)) {
		spin_lock_bh(&lane->lock);
		if (likely(!lane->owned && lane == READ_ONCE(sender->lane))) {
			tx_send(sender, message, more);
			spin_unlock_bh(&lane->lock);
			return;
		}
		spin_unlock_bh(&lane->lock);
	}
	lane = rdsx_lane_own_for(sender);
	if (unlikely(sender->dropped_write))
		rdsx_sender_doom_next_atomic(sender);
	tx_send(sender, message, more);
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
}
