// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a receive completion to the inbox; all in softirq. Frames can arrive before
 * we have read the other end's handshake, so nothing here depends on it.
 *
 * A datagram that we cannot take is not acknowledged, and so comes again. A peer
 * that has flows is sent a refusal, and we drop its datagrams until it has taken
 * them back. With any other the connection ends. Errors: -EBADMSG for a broken
 * rule, -ENOBUFS for a full socket, -ENOMEM.
 */

#include <linux/rdsx.h>
#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "lane/calls.h"
#include "lane/desk.h"
#include "lane/ledger.h"
#include "lane/mainline.h"
#include "lane/paths.h"
#include "lane/rx.h"
#include "lane/tx.h"
#include "memory/service.h"
#include "port/bind.h"
#include "port/inbox.h"
#include "port/regions.h"
#include "wire/pack.h"

#define RX_GFP	(GFP_ATOMIC | __GFP_NOWARN)

static bool rx_is_duplicate(const struct rdsx_lane *lane, const struct rdsx_header *header)
{
	return header->flags & RDSX_FLAG_RETRANSMITTED && header->seq < lane->rx.expected;
}

/* Sequence numbers mean nothing from one life of the other end to the next. */
static void rx_forget_numbering(struct rdsx_lane *lane)
{
	WRITE_ONCE(lane->rx.expected, 0);
	lane->rx.arrived = 0;
	atomic64_set(&lane->rx.confirmed, 0);
}

/* Gives the sending half something to do, when this frame is done. */
static void rx_hand_over(struct rdsx_channel *channel, enum rdsx_channel_flag flag)
{
	rdsx_channel_raise(channel, flag);
	channel->rx.wants_tx = true;
}

/* We cannot take a datagram for @port, or for any if that is 0. Returns 0 or @err. */
static int rx_refuse(struct rdsx_channel *channel, u16 port, int err)
{
	struct rdsx_channel_rx *rx = &channel->rx;

	if (!rx->greeting.flows)
		return err;
	if (rx->discarding)
		return 0;
	rx->discarding = true;
	rx->our_refusal = (struct rdsx_note) { .type = RDSX_NOTE_REFUSAL, .port = port };
	rx_hand_over(channel, RDSX_CHANNEL_OWES_REFUSAL);
	return 0;
}

/* Its buffer comes from this CPU's shelf, and goes back there. */
static __always_inline struct rdsx_datagram *rx_new_datagram(struct rdsx_channel *channel, u32 len)
{
	return rdsx_datagram_create(channel->device->shelves[smp_processor_id()], len, RX_GFP);
}

/* Sets *@datagram to room for the payload of @header, or to NULL if that is of no interest. */
static __always_inline int rx_begin_datagram(struct rdsx_channel *channel,
					     const struct rdsx_header *header,
					     struct rdsx_datagram **datagram)
{
	struct rdsx_lane *lane = channel->lane;

	*datagram = NULL;
	if (header->len > RDSX_MAX_DATAGRAM)
		return -EBADMSG;
	if (!channel->rx.extended && rdsx_mainline_has_restarted(channel, header)) {
		rx_forget_numbering(lane);
		lane->association->ops->restarted(lane);
	}
	if (rdsx_is_congestion_map(header) || !header->dport || channel->rx.discarding ||
	    rx_is_duplicate(lane, header))
		return 0;
	*datagram = rx_new_datagram(channel, header->len);
	return *datagram ? 0 : rx_refuse(channel, 0, -ENOMEM);
}

/* Each of @datagram has been received, or with @err dropped. */
static noinline void rx_trace(const struct rdsx_peer_key *key, u16 dport,
			      const struct rdsx_datagram *datagram, int err)
{
	struct rdsx_view view = rdsx_datagram_first(datagram);

	do {
		struct rdsx_header header = {
			.seq = view.seq, .len = view.len, .sport = view.sport, .dport = dport,
		};

		if (err)
			trace_rdsx_datagram_dropped(key, &header, err);
		else
			trace_rdsx_datagram_received(key, &header, 0);
	} while (rdsx_view_advance(datagram, &view));
}

/* Takes over @datagram, which came from @key's remote end, on success. No port is no error. */
int rdsx_lane_deliver(const struct rdsx_peer_key *key, const struct rdsx_header *header,
		      struct rdsx_datagram *datagram, const struct rdsx_origin *origin)
{
	struct rdsx_port *port;
	int err = -EPIPE;

	datagram->from = key->remote;
	datagram->tos = key->tos;
	if (datagram->count == 1)
		datagram->seq = header->seq;
	datagram->sport = header->sport;
	datagram->cookie = header->cookie;
	if (trace_rdsx_datagram_received_enabled())
		rx_trace(key, header->dport, datagram, 0);

	rcu_read_lock();
	port = rdsx_port_find(key->net, &key->local, header->dport);
	if (port)
		err = rdsx_inbox_deliver(port, datagram, &header->access, origin);
	rcu_read_unlock();

	if (likely(!err))
		return 0;
	rx_trace(key, header->dport, datagram, err);
	if (err != -EPIPE) {
		rdsx_net_count_n(rdsx_stats_of(key->net), datagrams_refused, datagram->count);
		return err;
	}
	rdsx_net_count_n(rdsx_stats_of(key->net), datagrams_no_port, datagram->count);
	rdsx_datagram_destroy(datagram);
	return 0;
}

/* Mainline notes what to acknowledge only after a whole batch, so its acks can lag. */
static struct rdsx_origin rx_origin(struct rdsx_channel *channel, bool brings_ack)
{
	const struct rdsx_association *association = channel->lane->association;

	return (struct rdsx_origin) {
		.association = association->key.mirror ? RDSX_OWN_ADDRESS : association->id,
		.lane = channel->lane->number,
		.acked = brings_ack && channel->rx.extended ? atomic64_read(&channel->acked) :
							      U64_MAX,
		.poller = channel->queue.poller,
	};
}

/* @access may say where in the region of @key. */
static void rx_take_event(struct rdsx_channel *channel, u32 key, struct rdsx_access access,
			  bool brings_ack)
{
	struct rdsx_origin origin = rx_origin(channel, brings_ack);

	access.key = key;
	rdsx_region_written(&channel->approach, &access, &origin);
}

static bool rx_is_heartbeat(const struct rdsx_channel *channel, const struct rdsx_header *header)
{
	return header->flags & RDSX_FLAGS_HEARTBEAT && !channel->rx.extended;
}

/* A datagram for port 0. */
static noinline void rx_take_ping(struct rdsx_channel *channel, const struct rdsx_header *header)
{
	struct rdsx_lane *lane = channel->lane;
	u16 sport = header->sport;

	if (rx_is_heartbeat(channel, header)) {
		if (header->flags & RDSX_FLAG_HEARTBEAT_PONG)
			return;
		rdsx_channel_raise(channel, RDSX_CHANNEL_OWES_HEARTBEAT);
		rdsx_lane_kick(lane);
		return;
	}
	rdsx_net_count(channel->lane->stats, pings_received);
	if (sport && rdsx_tunable(answer_pings) && !rdsx_is_congested(lane->remote_map, sport) &&
	    kfifo_put(&lane->pings, sport))
		rdsx_lane_kick(lane);
}

/* All of @header's datagram has come. Takes over @datagram, which may be NULL. */
static int rx_end_datagram(struct rdsx_channel *channel, const struct rdsx_header *header,
			   struct rdsx_datagram *datagram)
{
	struct rdsx_lane *lane = channel->lane;
	const struct rdsx_peer_key *key = &lane->association->key;
	struct rdsx_origin origin = rx_origin(channel, true);
	bool duplicate = rx_is_duplicate(lane, header);
	u32 bytes = datagram ? datagram->bytes : 0;
	u64 expected = lane->rx.expected;
	int err = 0;

	if (rdsx_is_congestion_map(header)) {
		rdsx_net_count_n(channel->lane->stats, congestion_maps_received,
				 header->len == RDSX_CONGESTION_MAP_BYTES);
		return 0;
	}
	if (!duplicate) {
		lane->rx.arrived = max(lane->rx.arrived, header->seq);
		lane->rx.missed_frames = false;
	}
	if (!duplicate && !channel->rx.discarding) {
		/* First, since the reader may ask RDS_INFO for it at once. */
		WRITE_ONCE(lane->rx.expected, header->seq + 1);
		if (datagram)
			err = rdsx_lane_deliver(key, header, datagram, &origin);
	} else if (datagram) {
		rdsx_datagram_destroy(datagram);
	}
	if (unlikely(err)) {
		WRITE_ONCE(lane->rx.expected, expected);
		rdsx_datagram_destroy(datagram);
		return rx_refuse(channel, header->dport, err);
	}
	if (channel->rx.discarding)
		return 0;

	if (duplicate) {
		rdsx_net_count(channel->lane->stats, datagrams_duplicate);
		trace_rdsx_datagram_dropped(key, header, -EALREADY);
	} else if (!header->dport) {
		rx_take_ping(channel, header);
	} else {
		rdsx_ledger_add(lane, RDSX_TOTAL_RECEIVED, bytes);
	}
	atomic64_set(&channel->ack_due, header->seq);
	return 0;
}

/* The ack goes with the next frame. Unless asked, we wait a little for one. */
static void rx_plan_ack(struct rdsx_channel *channel, bool asked)
{
	if (asked) {
		rdsx_net_count(channel->lane->stats, ack_requests_received);
		atomic_set_release(&channel->ack_asked, true);
		channel->rx.wants_tx = true;
	} else {
		rdsx_lane_settle_later(channel->lane);
	}
}

/* The bytes of a congestion map from @at on. They need no memory, so this cannot fail. */
static void rx_take_map(struct rdsx_channel *channel, const struct rdsx_header *header,
			struct rdsx_recv_buffer *buffer, u32 at, u32 len)
{
	struct rdsx_lane *lane = channel->lane;

	if (header->len != RDSX_CONGESTION_MAP_BYTES)
		return;
	if (rdsx_congestion_update(lane->association->key.net, lane->remote_map, at,
				   buffer->blocks, len))
		rx_hand_over(channel, RDSX_CHANNEL_PORTS_CLEARED);
	if (at + len == header->len)
		rdsx_ledger_note_congestion(lane, memchr_inv(lane->remote_map, 0, header->len));
}

/* Memory is short for *@datagram. */
static int rx_give_up(struct rdsx_channel *channel, struct rdsx_datagram **datagram)
{
	rdsx_datagram_destroy(*datagram);
	*datagram = NULL;
	return rx_refuse(channel, 0, -ENOMEM);
}

/* The first @len bytes of @buffer are those of *@datagram from @at on. That may be NULL. */
static int rx_take_bytes(struct rdsx_channel *channel, struct rdsx_datagram **datagram,
			 struct rdsx_recv_buffer *buffer, u32 at, u32 len)
{
	struct rdsx_payload *payload;

	if (!*datagram)
		return 0;
	payload = &(*datagram)->payload;
	if (rdsx_payload_is_small(payload))
		memcpy(payload->bytes + at, buffer->blocks[0], len);
	else if (rdsx_recv_exchange(channel->device, buffer, rdsx_blocks_for(len),
				    &payload->buffer, at / RDSX_BLOCK_BYTES))
		return rx_give_up(channel, datagram);
	return 0;
}

/* Whole datagrams may come between pieces, but not between other fragments. */
static bool rx_may_interleave(const struct rdsx_channel_rx *rx)
{
	return !rx->missing || rx->header.kind == RDSX_FRAME_PIECE;
}

static int rx_take_whole(struct rdsx_channel *channel, const struct rdsx_header *header,
			 struct rdsx_recv_buffer *buffer)
{
	struct rdsx_datagram *datagram;
	int err;

	if (unlikely(rdsx_is_congestion_map(header)))
		rx_take_map(channel, header, buffer, 0, header->len);
	err = rx_begin_datagram(channel, header, &datagram) ?:
	      rx_take_bytes(channel, &datagram, buffer, 0, header->len) ?:
	      rx_end_datagram(channel, header, datagram);
	if (!err && !rdsx_is_congestion_map(header))
		rx_plan_ack(channel, header->flags & RDSX_FLAG_ACK_REQUIRED);
	return err;
}

static bool rx_continues(const struct rdsx_channel_rx *rx, const struct rdsx_header *header,
			 u32 len)
{
	const struct rdsx_header *first = &rx->header;

	if (header->len != first->len || header->sport != first->sport ||
	    header->dport != first->dport)
		return false;
	if (first->kind != RDSX_FRAME_PIECE)
		return header->kind == RDSX_FRAME_PLAIN && header->seq == first->seq;
	return header->kind == RDSX_FRAME_PIECE ||
	       (len >= rx->missing && !rdsx_is_congestion_map(header));
}

static int rx_take_fragment(struct rdsx_channel *channel, const struct rdsx_header *header,
			    struct rdsx_recv_buffer *buffer, u32 len)
{
	bool piece = header->kind == RDSX_FRAME_PIECE;
	struct rdsx_channel_rx *rx = &channel->rx;
	struct rdsx_datagram *datagram;
	int err = 0;
	u32 at;

	if (!rx->missing) {
		rx->header = *header;
		rx->header.flags = piece ? 0 : header->flags;
		rx->missing = header->len;
		err = rx_begin_datagram(channel, &rx->header, &rx->datagram);
	} else if (!rx_continues(rx, header, len)) {
		err = -EBADMSG;
	}
	if (!err && (len < rx->missing ? !len || len % RDSX_FRAGMENT_BYTES : piece))
		err = -EBADMSG;
	len = min(len, rx->missing);
	at = rx->header.len - rx->missing;
	err = err ?: rx_take_bytes(channel, &rx->datagram, buffer, at, len);
	if (err)
		return err;
	if (rdsx_is_congestion_map(&rx->header))
		rx_take_map(channel, &rx->header, buffer, at, len);
	rx->missing -= len;
	WRITE_ONCE(rx->waiting_since, rx->missing ? jiffies | 1 : 0);
	if (rx->missing)
		return 0;

	/* After pieces the last header counts, and otherwise the first. */
	if (rx->header.kind != RDSX_FRAME_PIECE)
		header = &rx->header;
	datagram = rx->datagram;
	rx->datagram = NULL;
	err = rx_end_datagram(channel, header, datagram);
	if (!err && !rdsx_is_congestion_map(header))
		rx_plan_ack(channel, header->flags & RDSX_FLAG_ACK_REQUIRED);
	return err;
}

/* These two take what begins at @in, within @len bytes, and return its size or an error. */

static int rx_take_record(struct rdsx_channel *channel, const u8 *in, u32 len, u64 base_seq,
			  u8 *flags)
{
	struct rdsx_datagram *datagram;
	struct rdsx_header header;
	const u8 *payload;
	int size = rdsx_record_decode(&header, &payload, in, len, base_seq), err;

	if (size < 0 || rdsx_is_congestion_map(&header))
		return -EBADMSG;
	*flags |= header.flags;
	err = rx_begin_datagram(channel, &header, &datagram);
	if (datagram && rdsx_payload_set(&datagram->payload, payload, RX_GFP))
		err = rx_give_up(channel, &datagram);
	return err ?: rx_end_datagram(channel, &header, datagram) ?: size;
}

/*
 * A run of datagrams for one port is delivered as one. If it is all of a long frame, it
 * takes the frame's block. Otherwise it is copied, in parts that make small payloads.
 */
static int rx_take_run(struct rdsx_channel *channel, struct rdsx_recv_buffer *buffer,
		       const u8 *in, u32 len, u64 base_seq, u8 *flags)
{
	struct rdsx_run run = in == buffer->blocks[0] ? rdsx_records_run(in, len) :
							(struct rdsx_run) {};
	bool whole = run.size == len;
	struct rdsx_datagram *datagram;
	struct rdsx_header last;
	const u8 *payload;
	int err = 0;

	if (!whole)
		run = rdsx_records_run(in, min_t(u32, len, RDSX_SMALL_PAYLOAD));
	datagram = run.count > 1 && !channel->rx.discarding ? rx_new_datagram(channel, run.size) :
							      NULL;
	if (!datagram)
		return rx_take_record(channel, in, len, base_seq, flags);
	datagram->count = run.count;
	datagram->bytes = run.size - run.count * sizeof(struct rdsx_record);
	datagram->seq = base_seq;
	*flags |= run.flags;
	rdsx_record_decode(&last, &payload, in + run.last, run.size - run.last, base_seq);
	if (whole)
		err = rx_take_bytes(channel, &datagram, buffer, 0, len);
	else
		memcpy(datagram->payload.bytes, in, run.size);
	return err ?: rx_end_datagram(channel, &last, datagram) ?: run.size;
}

static noinline int rx_take_packed(struct rdsx_channel *channel, const struct rdsx_header *frame,
				   struct rdsx_recv_buffer *buffer, u32 len)
{
	const u8 *in = buffer->blocks[0];
	u8 flags = 0;
	int size;

	if (!rx_may_interleave(&channel->rx) || len != frame->len || len > RDSX_PACKED_BYTES)
		return -EBADMSG;
	for (; len; in += size, len -= size) {
		size = rx_take_run(channel, buffer, in, len, frame->seq, &flags);
		if (size < 0)
			return size;
	}
	rx_plan_ack(channel, flags & RDSX_FLAG_ACK_REQUIRED);
	return 0;
}

/* Leaves @note in @slot for the lane's work, unless the last one is still there. */
static int rx_pass_note(struct rdsx_channel *channel, enum rdsx_channel_flag flag,
			struct rdsx_note *slot, const struct rdsx_note *note)
{
	if (rdsx_channel_has(channel, flag))
		return -EBADMSG;
	*slot = *note;
	rdsx_channel_raise(channel, flag);
	rdsx_lane_kick(channel->lane);
	return 0;
}

static noinline int rx_take_note(struct rdsx_channel *channel, const void *payload, u32 len)
{
	struct rdsx_channel_rx *rx = &channel->rx;
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_note note;

	if (!rx->greeting.flows || rdsx_note_decode(&note, payload, len))
		return -EBADMSG;

	switch (note.type) {
	case RDSX_NOTE_REPORT:
		if (rx->reported)
			return -EBADMSG;
		rx->reported = true;
		return rx_pass_note(channel, RDSX_CHANNEL_GOT_REPORT, &rx->their_report, &note);
	case RDSX_NOTE_REFUSAL:
		rdsx_net_count(channel->lane->stats, refusals_received);
		if (note.port) {
			set_bit_le(note.port, lane->remote_map->words);
			rdsx_ledger_note_congestion(lane, true);
		}
		return rx_pass_note(channel, RDSX_CHANNEL_GOT_REFUSAL, &rx->their_refusal, &note);
	case RDSX_NOTE_RESUME:
		if (!rx->discarding || rx->missing ||
		    rdsx_channel_has(channel, RDSX_CHANNEL_OWES_REFUSAL))
			return -EBADMSG;
		rx->discarding = false;
		return 0;
	case RDSX_NOTE_CHECK:
		if (rdsx_channel_has(channel, RDSX_CHANNEL_OWES_VERDICT))
			return -EBADMSG;
		rx->our_verdict = (struct rdsx_note) { .type = RDSX_NOTE_VERDICT };
		if (rdsx_region_allows(&channel->approach, &note))
			rx->our_verdict.flags = RDSX_VERDICT_ALLOWED;
		rx_hand_over(channel, RDSX_CHANNEL_OWES_VERDICT);
		return 0;
	case RDSX_NOTE_VERDICT:
		if (!rdsx_channel_has(channel, RDSX_CHANNEL_CHECKING))
			return -EBADMSG;
		return rx_pass_note(channel, RDSX_CHANNEL_GOT_VERDICT, &rx->their_verdict, &note);
	default:
		rx_plan_ack(channel, true);
		return 0;
	}
}

/* Answers the peer's greeting with what the earlier connections have brought us. */
static void rx_prepare_report(struct rdsx_channel *channel)
{
	const struct rdsx_greeting *greeting = &channel->rx.greeting;
	const struct rdsx_lane_rx *rx = &channel->lane->rx;
	bool refused = (rx->saw_refusal || greeting->culprit) && !rx->missed_frames;
	bool alive = greeting->refused_key &&
		     rdsx_region_is_alive(&channel->approach, greeting->refused_key);

	channel->rx.our_report = (struct rdsx_note) {
		.type = RDSX_NOTE_REPORT,
		.flags = (refused ? RDSX_REPORT_REFUSED : 0) | (alive ? RDSX_REPORT_KEY_ALIVE : 0),
		.taken = rx->expected ? rx->expected - 1 : 0,
		.arrived = rx->arrived,
	};
	rx_hand_over(channel, RDSX_CHANNEL_OWES_REPORT);
}

/* See rdsx_frame_greeting() for the age. */
static noinline void rx_take_first_frame(struct rdsx_channel *channel,
					 const struct rdsx_header *header, const void *payload,
					 u32 len)
{
	struct rdsx_greeting *greeting = &channel->rx.greeting;
	bool extended = header->kind == RDSX_FRAME_HELLO;
	u64 incarnation = extended ? header->seq : 0;
	struct rdsx_lane *lane = channel->lane;

	channel->rx.begun = true;
	channel->rx.extended = extended;
	rdsx_greeting_decode(greeting, payload, extended ? len : 0);
	channel->rx.indirect = greeting->indirect;
	if (incarnation != lane->rx.incarnation) {
		u64 now = ktime_get_boottime_ns();
		u64 age = min(greeting->age_ms, div_u64(now, NSEC_PER_MSEC)) * NSEC_PER_MSEC;

		if (greeting->age_ms || lane->rx.heard)
			atomic64_set(&lane->rx.born_at, now - age);
		lane->rx.incarnation = incarnation;
		rx_forget_numbering(lane);
		if (lane->rx.heard)
			lane->association->ops->restarted(lane);
	}
	lane->rx.heard = true;
	smp_store_release(&lane->rx.was_rdsx, extended); /* after born_at */
	if (greeting->flows)
		rx_prepare_report(channel);
}

/* The first greeting, or a later one. A connection can become direct, but never indirect. */
static noinline int rx_take_news(struct rdsx_channel *channel, const void *payload, u32 len)
{
	struct rdsx_greeting greeting;
	struct rdsx_rail_news news;

	if (!channel->rx.extended || !rdsx_news_decode(&news, payload, len))
		return 0;
	rdsx_greeting_decode(&greeting, payload, len);
	if (!greeting.indirect)
		WRITE_ONCE(channel->rx.indirect, false);
	return rdsx_paths_take_news(channel, &news);
}

static void rx_take_ack_and_credits(struct rdsx_channel *channel, const struct rdsx_header *header)
{
	u64 acked = atomic64_read(&channel->acked);

	if (header->ack > acked) {
		atomic64_set(&channel->acked, header->ack);
		/* Unless a sender may be waiting, the next send reaps this. */
		if (acked < atomic64_read(&channel->ack_awaited))
			channel->rx.wants_tx = true;
		else
			rdsx_lane_settle_later(channel->lane);
	}
	if (channel->credited && header->credits &&
	    atomic_fetch_add(header->credits, &channel->credits) < 2)
		channel->rx.wants_tx = true;
}

static int rx_take_frame(struct rdsx_channel *channel, struct rdsx_recv_buffer *buffer, u32 len)
{
	const void *payload = buffer->blocks[0];
	struct rdsx_channel_rx *rx = &channel->rx;
	struct rdsx_header header;

	if (len < RDSX_HEADER_BYTES)
		return -EBADMSG;
	if (rdsx_header_decode(&header, buffer->head, rx->extended)) {
		rdsx_net_count(channel->lane->stats, bad_checksums);
		return -EBADMSG;
	}
	rdsx_count_n(recv_completions, header.kind != RDSX_FRAME_PROBE);
	len -= RDSX_HEADER_BYTES;

	if (unlikely(!rx->begun))
		rx_take_first_frame(channel, &header, payload, len);
	/* The peer takes this lane for its only one, and sends what lane 0 has had. */
	if (unlikely(channel->lane->number && !rx->greeting.flows))
		return -EBADMSG;
	rx_take_ack_and_credits(channel, &header);

	switch (header.kind) {
	case RDSX_FRAME_PLAIN:
		if (!len && !header.sport && !header.dport && !rx_is_heartbeat(channel, &header)) {
			rdsx_net_count(channel->lane->stats, ack_frames_received);
			return 0;
		}
		return len >= header.len && rx_may_interleave(rx) ?
		       rx_take_whole(channel, &header, buffer) :
		       rx_take_fragment(channel, &header, buffer, len);
	case RDSX_FRAME_PIECE:
		return rx->greeting.flows ? rx_take_fragment(channel, &header, buffer, len) :
					    -EBADMSG;
	case RDSX_FRAME_PACKED:
		return rx_take_packed(channel, &header, buffer, len);
	case RDSX_FRAME_NOTE:
		return rx_take_note(channel, payload, len);
	case RDSX_FRAME_CALL:
		return rx->greeting.flows ? rdsx_desk_take_call(channel, payload, len) : -EBADMSG;
	case RDSX_FRAME_ANSWER:
		return rdsx_calls_take_answer(channel, payload, len);
	case RDSX_FRAME_HELLO:
		return rx_take_news(channel, payload, len);
	case RDSX_FRAME_PROBE:
		rdsx_net_count(channel->lane->stats, probes_received);
		return 0;
	case RDSX_FRAME_EVENT:
		rx_take_event(channel, header.len, header.access, true);
		return 0;
	default:
		return -EBADMSG;
	}
}

/* Takes one successful receive completion. The queue posts @buffer again afterwards. */
void rdsx_lane_received(struct rdsx_queue *queue, struct rdsx_recv_buffer *buffer,
			unsigned int len, const struct ib_wc *wc)
{
	struct rdsx_channel *channel = container_of(queue, typeof(*channel), queue);
	struct rdsx_lane *lane = channel->lane;
	int err = 0;

	WRITE_ONCE(channel->heard_at, jiffies);
	/* That has happened, whatever we make of the frame. */
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		rdsx_region_invalidated(channel->device, wc->ex.invalidate_rkey);

	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM) {
		rdsx_count(recv_completions);
		rx_take_event(channel, be32_to_cpu(wc->ex.imm_data), (struct rdsx_access) {},
			      false);
	} else if (!test_bit(RDSX_CHANNEL_DEAF, &channel->flags)) {
		err = rx_take_frame(channel, buffer, len);
	}
	if (unlikely(err == -EBADMSG)) {
		rdsx_channel_rule_broken(channel, "malformed frame");
	} else if (unlikely(err)) {
		set_bit(RDSX_CHANNEL_DEAF, &channel->flags);
		rdsx_channel_fail(channel, err == -ENOBUFS ? "a socket is full" : "out of memory");
	}
	if (unlikely(!test_bit(RDSX_CHANNEL_HEARD, &channel->flags))) {
		rx_hand_over(channel, RDSX_CHANNEL_HEARD);
		lane->association->ops->attend_link(lane);
	}
	if (channel->rx.wants_tx || unlikely(READ_ONCE(lane->map_stale))) {
		channel->rx.wants_tx = false;
		rdsx_lane_serve(lane);
	}
}

/* The QP is gone. */
void rdsx_lane_rx_end(struct rdsx_channel *channel, bool was_up)
{
	const struct rdsx_peer_key *key = &channel->lane->association->key;
	struct rdsx_origin origin = rx_origin(channel, false);
	const struct rdsx_queue *queue = &channel->queue;
	struct rdsx_lane_rx *rx = &channel->lane->rx;

	if (channel->rx.begun)
		rdsx_desk_clear(channel->lane);
	if (channel->rx.datagram)
		rdsx_datagram_destroy(channel->rx.datagram);
	/* A peer that can raise events greets us before it writes. */
	if (!channel->rx.begun && !was_up)
		return;
	rx->saw_refusal = queue->refused_access || queue->failure == IB_WC_REM_ACCESS_ERR;
	rx->missed_frames |= !queue->drained || test_bit(RDSX_CHANNEL_DEAF, &channel->flags);
	rdsx_regions_maybe_written(key->net, &key->local, channel->rx.extended ? &origin : NULL);
}
