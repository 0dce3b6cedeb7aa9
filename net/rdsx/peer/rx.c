// SPDX-License-Identifier: GPL-2.0-only
/*
 * Frames in, datagrams out; all in softirq. Frames can arrive before we have
 * read the other end's handshake, so nothing here depends on it.
 *
 * A frame that we cannot take ends the connection unacknowledged, and so comes
 * again on the next. Errors: -EBADMSG for a broken rule, -ENOBUFS for a full
 * socket, -ENOMEM.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "peer/greeting.h"
#include "peer/mainline.h"
#include "peer/presence.h"
#include "peer/rx.h"
#include "port/inbox.h"
#include "port/regions.h"
#include "wire/pack.h"

#define RX_GFP	(GFP_ATOMIC | __GFP_NOWARN)

static bool is_duplicate(const struct rdsx_peer *peer,
			 const struct rdsx_header *header)
{
	return header->flags & RDSX_FLAG_RETRANSMITTED &&
	       header->seq < peer->rx_expected;
}

/* Sequence numbers mean nothing from one life of the other end to the next. */
static void forget_numbering(struct rdsx_peer *peer)
{
	WRITE_ONCE(peer->rx_expected, 0);
	atomic64_set(&peer->rx_confirmed, 0);
}

/* Sets up for the payload of @header, which may be of no interest. */
static int begin_datagram(struct rdsx_conn *conn,
			  const struct rdsx_header *header)
{
	struct rdsx_conn_rx *rx = &conn->rx;
	bool wanted;

	if (header->len > RDSX_MAX_DATAGRAM)
		return -EBADMSG;
	rx->header = *header;
	rx->missing = header->len;

	if (!rx->extended && rdsx_mainline_has_restarted(conn, header)) {
		forget_numbering(conn->peer);
		rdsx_presence_report(conn->peer, RDSX_PEER_RESTARTED);
	}
	if (rdsx_is_congestion_map(header))
		wanted = header->len == RDSX_CONGESTION_MAP_BYTES;
	else
		wanted = header->dport && !is_duplicate(conn->peer, header);
	if (!wanted)
		return 0;
	rx->datagram = rdsx_datagram_create(header->len, RX_GFP);
	return rx->datagram ? 0 : -ENOMEM;
}

/* Takes over @datagram, which came from @key's remote end. No port is no error. */
int rdsx_rx_deliver(const struct rdsx_peer_key *key, const struct rdsx_header *header,
		    struct rdsx_datagram *datagram, const struct rdsx_origin *origin)
{
	struct rdsx_port *port;
	int err = -EPIPE;

	datagram->from = key->remote;
	datagram->tos = key->tos;
	datagram->seq = header->seq;
	datagram->sport = header->sport;
	datagram->cookie = header->cookie;
	trace_rdsx_datagram_received(key, header, 0);

	rcu_read_lock();
	port = rdsx_port_find(key->net, &key->local, header->dport);
	if (port)
		err = rdsx_inbox_deliver(port, datagram, &header->access, origin);
	rcu_read_unlock();

	if (!err)
		return 0;
	trace_rdsx_datagram_dropped(key, header, err);
	rdsx_datagram_destroy(datagram);
	if (err != -EPIPE) {
		rdsx_count(datagrams_refused);
		return err;
	}
	rdsx_count(datagrams_no_port);
	return 0;
}

/* Mainline notes what to acknowledge only after a whole batch, so its acks can lag. */
static struct rdsx_origin origin_of(struct rdsx_conn *conn, bool brings_ack)
{
	return (struct rdsx_origin) {
		.due = conn->peer->key.mirror ? NULL : &conn->peer->due,
		.acked = brings_ack && conn->rx.extended ? atomic64_read(&conn->acked) : U64_MAX,
	};
}

static void take_event(struct rdsx_conn *conn, u32 key, bool brings_ack)
{
	struct rdsx_origin origin = origin_of(conn, brings_ack);

	rdsx_region_written(conn->device, conn->peer->key.net, key, &origin);
}

static void take_ping(struct rdsx_peer *peer, u16 sport)
{
	rdsx_count(pings_received);
	if (sport && rdsx_tunable(answer_pings) &&
	    !rdsx_is_congested(peer->remote_map, sport) &&
	    kfifo_put(&peer->pings, sport))
		rdsx_kick_tx(peer);
}

static int end_datagram(struct rdsx_conn *conn)
{
	struct rdsx_datagram *datagram = conn->rx.datagram;
	const struct rdsx_header *header = &conn->rx.header;
	struct rdsx_peer *peer = conn->peer;

	conn->rx.datagram = NULL;
	if (rdsx_is_congestion_map(header)) {
		if (!datagram)
			return 0;
		rdsx_count(congestion_maps_received);
		rdsx_congestion_update(peer->key.net, peer->remote_map,
				       &datagram->payload);
		rdsx_datagram_destroy(datagram);
		return 0;
	}

	if (is_duplicate(peer, header)) {
		rdsx_count(datagrams_duplicate);
		trace_rdsx_datagram_dropped(&peer->key, header, -EALREADY);
	} else {
		struct rdsx_origin origin = origin_of(conn, true);
		int err = datagram ? rdsx_rx_deliver(&peer->key, header, datagram, &origin) : 0;

		if (err)
			return err;
		if (!header->dport)
			take_ping(peer, header->sport);
		WRITE_ONCE(peer->rx_expected, header->seq + 1);
	}

	atomic64_set(&conn->ack_due, header->seq);
	return 0;
}

/* The ack goes with the next frame. Unless asked, we wait a little for one. */
static void plan_ack(struct rdsx_conn *conn, bool asked)
{
	if (asked) {
		rdsx_count(ack_requests_received);
		atomic_set_release(&conn->ack_asked, true);
		rdsx_kick_tx(conn->peer);
	} else {
		rdsx_settle_later(conn->peer);
	}
}

static int take_bytes(struct rdsx_conn *conn, struct rdsx_recv_buffer *buffer,
		      u32 len)
{
	struct rdsx_payload *payload = &conn->rx.datagram->payload;
	unsigned int i;
	u32 part;

	for (i = 0; len; i++, len -= part) {
		part = min_t(u32, len, PAGE_SIZE);
		if (rdsx_payload_takes_page(payload)) {
			struct page *page = rdsx_recv_take_page(conn->queue.pool,
								buffer, i);

			if (!page)
				return -ENOMEM;
			rdsx_payload_add_page(payload, page, part);
		} else if (rdsx_payload_add(payload, page_address(buffer->pages[i]),
					    part, RX_GFP)) {
			return -ENOMEM;
		}
	}
	return 0;
}

static int take_fragment(struct rdsx_conn *conn, const struct rdsx_header *header,
			 struct rdsx_recv_buffer *buffer, u32 len)
{
	struct rdsx_conn_rx *rx = &conn->rx;
	const struct rdsx_header *first = &rx->header;
	int err = 0;

	if (!rx->missing)
		err = begin_datagram(conn, header);
	else if (header->seq != first->seq || header->len != first->len ||
		 header->sport != first->sport || header->dport != first->dport)
		err = -EBADMSG;
	if (err)
		return err;

	if (len < rx->missing && (!len || len % RDSX_FRAGMENT_BYTES))
		return -EBADMSG;
	len = min(len, rx->missing);
	if (rx->datagram && take_bytes(conn, buffer, len))
		return -ENOMEM;
	rx->missing -= len;
	WRITE_ONCE(rx->waiting_since, rx->missing ? jiffies | 1 : 0);
	if (rx->missing)
		return 0;

	err = end_datagram(conn);
	if (!err && !rdsx_is_congestion_map(first))
		plan_ack(conn, first->flags & RDSX_FLAG_ACK_REQUIRED);
	return err;
}

static int take_packed(struct rdsx_conn *conn, const struct rdsx_header *frame,
		       const u8 *records, u32 len)
{
	struct rdsx_conn_rx *rx = &conn->rx;
	struct rdsx_header header;
	const u8 *payload;
	bool asked = false;
	int size, err;

	if (rx->missing || len != frame->len || len > RDSX_PACKED_BYTES)
		return -EBADMSG;

	for (; len; records += size, len -= size) {
		size = rdsx_record_decode(&header, &payload, records, len,
					  frame->seq);
		if (size < 0 || rdsx_is_congestion_map(&header))
			return -EBADMSG;
		err = begin_datagram(conn, &header);
		if (!err && rx->datagram)
			err = rdsx_payload_add(&rx->datagram->payload, payload,
					       header.len, RX_GFP);
		rx->missing = 0;
		err = err ?: end_datagram(conn);
		if (err)
			return err;
		asked |= header.flags & RDSX_FLAG_ACK_REQUIRED;
	}
	plan_ack(conn, asked);
	return 0;
}

static void take_first_frame(struct rdsx_conn *conn, const struct rdsx_header *header,
			     const void *payload, u32 len)
{
	struct rdsx_peer *peer = conn->peer;
	u64 incarnation;

	conn->rx.begun = true;
	conn->rx.extended = header->kind == RDSX_FRAME_HELLO;
	incarnation = conn->rx.extended ? header->seq : 0;
	rdsx_greeting_take(conn, payload, conn->rx.extended ? len : 0,
			   incarnation != peer->rx_incarnation);
	if (incarnation != peer->rx_incarnation) {
		peer->rx_incarnation = incarnation;
		forget_numbering(peer);
		if (peer->rx_heard)
			rdsx_presence_report(peer, RDSX_PEER_RESTARTED);
	}
	peer->rx_heard = true;
	smp_store_release(&peer->was_rdsx, conn->rx.extended); /* after born_at */
}

static void take_ack_and_credits(struct rdsx_conn *conn,
				 const struct rdsx_header *header)
{
	u64 acked = atomic64_read(&conn->acked);

	if (header->ack > acked) {
		atomic64_set(&conn->acked, header->ack);
		/* Unless a sender may be waiting, the next send reaps this. */
		if (acked < atomic64_read(&conn->ack_awaited))
			rdsx_kick_tx(conn->peer);
		else
			rdsx_settle_later(conn->peer);
	}

	if (conn->credited && header->credits &&
	    atomic_fetch_add(header->credits, &conn->credits) < 2)
		rdsx_kick_tx(conn->peer);
}

static int take_frame(struct rdsx_conn *conn, struct rdsx_recv_buffer *buffer,
		      u32 len)
{
	struct rdsx_header header;

	if (len < RDSX_HEADER_BYTES)
		return -EBADMSG;
	if (rdsx_header_decode(&header, buffer->head, conn->rx.extended)) {
		rdsx_count(bad_checksums);
		return -EBADMSG;
	}
	rdsx_count_n(recv_completions, header.kind != RDSX_FRAME_PROBE);
	len -= RDSX_HEADER_BYTES;

	if (unlikely(!conn->rx.begun))
		take_first_frame(conn, &header, page_address(buffer->pages[0]), len);
	take_ack_and_credits(conn, &header);

	switch (header.kind) {
	case RDSX_FRAME_PLAIN:
		if (len || header.sport || header.dport)
			return take_fragment(conn, &header, buffer, len);
		rdsx_count(ack_frames_received);
		return 0;
	case RDSX_FRAME_PACKED:
		return take_packed(conn, &header, page_address(buffer->pages[0]),
				   len);
	case RDSX_FRAME_HELLO:
		return 0;
	case RDSX_FRAME_PROBE:
		rdsx_count(probes_received);
		return 0;
	case RDSX_FRAME_EVENT:
		take_event(conn, header.len, true);
		return 0;
	default:
		return -EBADMSG;
	}
}

static void refuse(struct rdsx_conn *conn, int err)
{
	set_bit(RDSX_CONN_REFUSING, &conn->events);
	if (err == -EBADMSG)
		rdsx_count(protocol_errors);
	rdsx_conn_fail(conn, err == -EBADMSG ? "malformed frame" :
			     err == -ENOBUFS ? "a socket is full" :
					       "out of memory");
}

/* One successful receive completion. */
void rdsx_rx(struct rdsx_conn *conn, struct rdsx_recv_buffer *buffer,
	     unsigned int len, const struct ib_wc *wc)
{
	int err;

	/* That has happened, whatever we make of the frame. */
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		rdsx_region_invalidated(conn->device, wc->ex.invalidate_rkey);

	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM) {
		rdsx_count(recv_completions);
		take_event(conn, be32_to_cpu(wc->ex.imm_data), false);
	} else if (!test_bit(RDSX_CONN_REFUSING, &conn->events)) {
		err = take_frame(conn, buffer, len);
		if (err)
			refuse(conn, err);
	}
}

/* The QP is gone. */
void rdsx_rx_end(struct rdsx_conn *conn)
{
	const struct rdsx_peer_key *key = &conn->peer->key;
	struct rdsx_origin origin = origin_of(conn, false);

	if (conn->rx.datagram)
		rdsx_datagram_destroy(conn->rx.datagram);
	/* A peer that can raise events greets us before it writes. */
	if (conn->rx.begun || conn->state == RDSX_CONN_UP)
		rdsx_regions_maybe_written(conn->device, key->net, &key->local,
					   conn->rx.extended ? &origin : NULL);
}
