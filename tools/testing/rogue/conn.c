// SPDX-License-Identifier: GPL-2.0-only

#include <string.h>
#include <time.h>

#include "conn.h"

static void end_map(struct heard *heard)
{
	__u8 *sink = &heard->bytes[SINK_PORT / 8];

	heard->maps++;
	heard->sink_congested = *sink & 1 << SINK_PORT % 8;
	*sink &= ~(1 << SINK_PORT % 8);
	check_zero(heard->bytes, 0, MAP_BYTES, "a congestion map");
}

static void take_fragment(struct conn *conn, const struct frame *frame)
{
	struct heard *heard = &conn->heard;
	const struct frame *first = &heard->first;

	if (!heard->filled)
		heard->first = *frame;
	check(frame->flags < 2 * RETRANSMITTED, "rdsx sent the flags %#x", frame->flags);
	check(frame->seq == first->seq && first->len <= sizeof(heard->bytes) &&
	      heard->filled + frame->size <= first->len,
	      "rdsx sent %u bytes of datagram %llu after %u of the %u of %llu",
	      frame->size, frame->seq, heard->filled, first->len, first->seq);
	memcpy(heard->bytes + heard->filled, frame->payload, frame->size);
	heard->filled += frame->size;
	if (heard->filled < first->len)
		return;

	heard->filled = 0;
	if (first->flags == MAP_FLAG) {
		end_map(heard);
		return;
	}
	heard->seq = first->seq;
	conn->taken = first->seq;
	if (first->sport == QUERY_PORT)
		memcpy(&heard->answer, heard->bytes, sizeof(heard->answer));
	if (first->sport) {
		tally_add(&heard->tally, conn->qp.remote.sin_addr, first->sport,
			  heard->bytes, first->len);
	} else {
		heard->pongs++;
		heard->pong_port = first->dport;
	}
}

/* Returns whether @frame was the last fragment. */
static bool join(struct heard *heard, const struct frame *frame)
{
	struct frame *pieces = &heard->pieces;
	__u32 at = pieces->size;

	check(!at || (frame->len == pieces->len && frame->sport == pieces->sport &&
		      frame->dport == pieces->dport),
	      "rdsx has mixed the pieces of two datagrams");
	check(frame->len <= sizeof(heard->piece_bytes) &&
	      (frame->kind == PLAIN ? at + frame->size == frame->len :
	       frame->size && !(frame->size % FRAGMENT_BYTES) && at + frame->size < frame->len),
	      "rdsx sent %u bytes of kind %u after %u of %u", frame->size, frame->kind, at,
	      frame->len);
	memcpy(heard->piece_bytes + at, frame->payload, frame->size);
	*pieces = *frame;
	pieces->payload = heard->piece_bytes;
	pieces->size += at;
	heard->nr_pieces += frame->kind == PIECE;
	return frame->kind == PLAIN;
}

static void take_datagram_frame(struct conn *conn, const struct frame *frame)
{
	struct heard *heard = &conn->heard;

	if (!conn->flows || frame->flags == MAP_FLAG || frame->size == frame->len) {
		take_fragment(conn, frame);
	} else if (join(heard, frame)) {
		take_fragment(conn, &heard->pieces);
		heard->pieces.size = 0;
	}
}

static void take_note(struct heard *heard, struct note note)
{
	check(note.type != REPORT || !heard->notes[REPORT], "rdsx sent a second report");
	heard->notes[note.type]++;
	heard->note[note.type] = note;
}

static void take_outcome(struct conn *conn, struct outcome outcome)
{
	struct heard *heard = &conn->heard;

	check(heard->nr_outcomes < conn->nr_calls, "rdsx sent an answer without a call");
	heard->outcomes[heard->nr_outcomes++ % CALL_SLOTS] = outcome;
}

static void take_lookup(struct conn *conn, struct call lookup)
{
	check(conn->more_features & FEATURE_CALLS, "rdsx sent a call without its feature");
	conn->heard.nr_lookups++;
	conn->heard.lookup = lookup;
}

static void take_greeting(struct conn *conn, const __u8 *payload, __u32 size)
{
	check(size == GREETING_BYTES + (conn->rails ? NEWS_BYTES : 0U),
	      "rdsx's greeting has %u bytes", size);
	if (conn->rails)
		conn->heard.news = news_decode(payload + GREETING_BYTES);
	if (conn->flows)
		check(payload[AT_GREETING_FLAGS] == GREETS_WITH_FLOWS,
		      "rdsx's greeting has the flags %#x", payload[AT_GREETING_FLAGS]);
	else
		check_zero(payload, AT_GREETING_FLAGS, GREETING_BYTES, "a greeting without flows");
}

/* A greeting comes first. Another can come only to bring news. */
static bool may_come_next(const struct conn *conn, __u8 kind)
{
	if (!conn->extended)
		return kind == PLAIN;
	return conn->heard.frames ? kind != GREETING || conn->rails : kind == GREETING;
}

static void received(struct qp *qp, const __u8 *bytes, __u32 size)
{
	struct conn *conn = (struct conn *)qp;
	struct heard *heard = &conn->heard;
	struct frame frame;

	if (!bytes) {
		heard->events++;
		return;
	}
	frame = frame_decode(bytes, size);
	check(may_come_next(conn, frame.kind), "frame %u from rdsx is of kind %u", heard->frames,
	      frame.kind);
	check(conn->flows || frame.kind < PIECE, "rdsx sent kind %u without its feature",
	      frame.kind);
	if (!device.iwarp)
		check_zero(bytes, 25, 26, "a header, on a fabric without credits");
	heard->frames++;
	heard->ack = frame.ack;
	heard->events += frame.kind == EVENT;
	conn->credits += frame.credits;

	if (frame.kind == GREETING)
		take_greeting(conn, frame.payload, frame.size);
	if (frame.kind == NOTE)
		take_note(heard, note_decode(frame.payload));
	if (frame.kind == CALL)
		take_lookup(conn, lookup_decode(frame.payload, frame.size));
	if (frame.kind == ANSWER)
		take_outcome(conn, outcome_decode(frame.payload, frame.size));
	if (frame.kind == PIECE ||
	    (frame.kind == PLAIN && (frame.size || frame.sport || frame.dport)))
		take_datagram_frame(conn, &frame);
	while (frame.kind == PACKED && frame.size) {
		struct frame record = record_take(&frame);

		take_fragment(conn, &record);
	}
}

void conn_init(struct conn *conn, const char *name, struct sockaddr_in local,
	       struct sockaddr_in remote)
{
	conn->name = name;
	conn->incarnation = (__u64)time(NULL) << 32 | rdsx_now_ms() | 1;
	conn->address = local.sin_addr;
	conn->news = (struct news) { .ticket = ~conn->incarnation, .set = 1, .up = 1 };
	conn->next_seq = 1;
	conn->qp.local = local;
	conn->qp.remote = with_port(remote, CM_PORT);
	conn->qp.received = received;
}

struct offer conn_offer(const struct conn *conn)
{
	struct offer offer = { .len = HANDSHAKE_BYTES, .buffers = RECV_DEPTH };

	memcpy(offer.bytes + AT_SENDER, &conn->address, 4);
	memcpy(offer.bytes + AT_RECIPIENT, &conn->qp.remote.sin_addr, 4);
	put_be(offer.bytes + AT_VERSION, 2, 0x0301);
	put_be(offer.bytes + AT_MINORS, 2, 3);
	if (device.iwarp) {
		put_be(offer.bytes + AT_SCRATCH_KEY, 4, device.scratch_key);
		put_be(offer.bytes + AT_CREDITS, 4, RECV_DEPTH);
	}
	put_be(offer.bytes + AT_SIGNATURE, 2, SIGNATURE);
	offer.bytes[AT_FEATURES] = FIRST_FEATURES | conn->more_features;
	offer.bytes[AT_FRAME_UNITS] = 1;
	return offer;
}

static void reset(struct conn *conn, const struct offer *offer)
{
	conn->extended = offer->len >= HANDSHAKE_BYTES &&
			 get_be(offer->bytes + AT_SIGNATURE, 2) == SIGNATURE;
	conn->flows = conn->extended && offer->bytes[AT_FEATURES] & FEATURE_FLOWS;
	conn->rails = conn->extended && offer->bytes[AT_FEATURES] & FEATURE_RAILS;
	conn->joins = get_be(offer->bytes + AT_VERSION, 2) == VERSION_JOIN;
	conn->withholds_acks = false;
	conn->nr_calls = 0;
	conn->credits = 0;
	conn->heard = (struct heard) {};
}

static void read_handshake(struct conn *conn, bool signed_by_rdsx, __u8 lane)
{
	const struct qp *qp = &conn->qp;
	const __u8 *data = qp->data;
	__u32 fragment = get_be(data + AT_FRAGMENT_SIZE, 2);

	check(qp->data_len >= HANDSHAKE_BYTES, "rdsx's handshake has %u bytes", qp->data_len);
	check(!memcmp(data + AT_SENDER, &qp->remote.sin_addr, 4) &&
	      !memcmp(data + AT_RECIPIENT, &conn->address, 4),
	      "rdsx's handshake has the addresses %016llx", get_be(data, 8));
	check(conn->joins || get_be(data + AT_MINORS, 2) == 3, "rdsx's mask of versions is %#llx",
	      get_be(data + AT_MINORS, 2));
	check(!data[AT_TOS] && data[AT_LANE] == lane, "rdsx's handshake has TOS %u and lane %u",
	      data[AT_TOS], data[AT_LANE]);
	check(conn->joins || !fragment || is_fragment_size(fragment),
	      "rdsx's handshake has the fragment size %u", fragment);
	check_zero(data, conn->joins ? AT_SCRATCH_KEY : AT_RESERVED,
		   device.iwarp ? AT_SCRATCH_KEY : AT_SIGNATURE, "a handshake");
	check_zero(data, signed_by_rdsx ? HANDSHAKE_BYTES : AT_SIGNATURE, qp->data_len,
		   "a handshake");
	/* Whether it offers atomics is up to its device. */
	if (signed_by_rdsx)
		check(get_be(data + AT_SIGNATURE, 2) == SIGNATURE &&
		      (data[AT_FEATURES] | FEATURE_ATOMICS) == ALL_FEATURES,
		      "rdsx's signature and features are %#llx", get_be(data + AT_SIGNATURE, 3));

	conn->frame_bytes = (data[AT_FRAME_UNITS] ?: 1) * FRAGMENT_BYTES;
	conn->credits += get_be(data + AT_CREDITS, 4);
}

/* Gives up any earlier connection. Returns whether rdsx has accepted. */
bool conn_request(struct conn *conn, const struct offer *offer)
{
	reset(conn, offer);
	qp_connect(&conn->qp, offer->bytes, offer->len, offer->buffers);
	if (conn->qp.established)
		read_handshake(conn, conn->extended, conn->flows ? offer->bytes[AT_LANE] : 0);
	else
		check_zero(conn->qp.data, 0, conn->qp.data_len, "a reject");
	return conn->qp.established;
}

void conn_accept(struct conn *conn, const struct offer *offer)
{
	reset(conn, offer);
	qp_accept(&conn->qp, offer->bytes, offer->len);
	read_handshake(conn, true, 0);
}

/* The payload lasts until the next call. */
struct frame conn_greeting(struct conn *conn, const struct news *news)
{
	static __u8 payload[GREETING_BYTES + NEWS_BYTES];

	payload[AT_GREETING_FLAGS] = GREETS_WITH_FLOWS;
	put_be(payload + AT_REFUSED_KEY, 4, conn->refused_key);
	conn->refused_key = 0;
	news_encode(payload + GREETING_BYTES, news);
	return (struct frame) {
		.kind = GREETING,
		.seq = conn->incarnation,
		.len = GREETING_MAGIC,
		.payload = payload,
		.size = !conn->flows ? 0 : conn->rails ? sizeof(payload) : GREETING_BYTES,
	};
}

/* On iWARP rdsx stays silent until it has had a frame, of whatever kind. */
void conn_greet(struct conn *conn)
{
	struct frame greeting = conn_greeting(conn, &conn->news);

	conn_try_frame(conn, conn->extended ? greeting : (struct frame) {});
}

/* On return rdsx counts the connection as up. */
void conn_exchange_maps(struct conn *conn)
{
	conn_send_map(conn, MAP_BYTES, 0);
	AWAIT(conn, conn->heard.maps);
}

void conn_report(struct conn *conn, __u64 taken)
{
	conn_note(conn, (struct note) { .type = REPORT, .taken = taken, .arrived = taken });
	AWAIT(conn, conn->heard.notes[REPORT]);
}

/* What follows the greeting. */
void conn_start(struct conn *conn)
{
	conn_exchange_maps(conn);
	if (conn->flows)
		conn_report(conn, conn->taken);
}

/*
 * Takes one step. Posting takes completions too, so rdsx may have no credit left
 * for the frame that a wait would end with.
 */
static bool grant_or_poll(struct conn *conn, int64_t deadline)
{
	if (!device.iwarp || conn->qp.reposted < RECV_DEPTH / 4 || conn->credits <= 0)
		return qp_poll(&conn->qp, deadline);
	conn_try_frame(conn, (struct frame) {});
	return true;
}

void conn_serve(struct conn *conn, int64_t deadline, const char *awaited)
{
	check(!conn->qp.ended, "the %s's connection has ended (%s) before %s",
	      conn->name, conn->qp.ended, awaited);
	check(grant_or_poll(conn, deadline), "the %s waits in vain for %s", conn->name, awaited);
}

/* Whether the connection is still there after so long. */
bool conn_lasts(struct conn *conn, int ms)
{
	int64_t deadline = rdsx_now_ms() + ms;

	while (!conn->qp.ended)
		if (!grant_or_poll(conn, deadline))
			break;
	return !conn->qp.ended;
}

/* The next datagram for the sink, as one frame. */
struct frame conn_datagram(struct conn *conn, __u32 len)
{
	__u64 seq = conn->next_seq++;

	return (struct frame) {
		.seq = seq,
		.len = len,
		.sport = ROGUE_PORT,
		.dport = SINK_PORT,
		.flags = ACK_REQUIRED,
		.payload = pattern(seq),
		.size = len,
	};
}

/* The first fragment of a map that claims @len bytes. */
struct frame start_of_map(__u32 len)
{
	return (struct frame) {
		.len = len,
		.flags = MAP_FLAG,
		.payload = pattern(0),
		.size = FRAGMENT_BYTES,
	};
}

/* One fragment's worth of @datagram. */
struct frame piece_of(struct frame datagram, __u32 at)
{
	return (struct frame) {
		.kind = PIECE,
		.len = datagram.len,
		.sport = datagram.sport,
		.dport = datagram.dport,
		.payload = datagram.payload + at,
		.size = FRAGMENT_BYTES,
	};
}

/* Adds the true ack and credits, where @frame has none. The QP may be dead. */
void conn_try_frame(struct conn *conn, struct frame frame)
{
	struct ibv_send_wr wr = {
		.opcode = frame.invalidate ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
		.send_flags = IBV_SEND_SOLICITED,
		.invalidate_rkey = frame.invalidate,
		/* That is where siw's library looks for it. */
		.wr.rdma.rkey = frame.invalidate,
	};

	if (!frame.ack && !conn->withholds_acks)
		frame.ack = conn->heard.seq;
	if (device.iwarp && !frame.credits) {
		frame.credits = conn->qp.reposted;
		conn->qp.reposted -= frame.credits;
	}
	conn->credits--;
	conn->nr_calls += frame.kind == CALL;
	qp_post(&conn->qp, wr, frame_encode(conn->qp.send, &frame), 1);
}

static void check_alive(const struct conn *conn)
{
	check(!conn->qp.ended, "the %s's connection has ended too early (%s)",
	      conn->name, conn->qp.ended);
}

void conn_frame(struct conn *conn, struct frame frame)
{
	check_alive(conn);
	if (device.iwarp)
		AWAIT(conn, conn->credits > 1);
	conn_try_frame(conn, frame);
}

void conn_note(struct conn *conn, struct note note)
{
	conn_frame(conn, note_frame(note));
}

/* In plain fragments as large as rdsx takes. */
void conn_send(struct conn *conn, struct frame datagram)
{
	__u32 left = datagram.size;

	do {
		datagram.size = left < conn->frame_bytes ? left : conn->frame_bytes;
		conn_frame(conn, datagram);
		datagram.payload += datagram.size;
		left -= datagram.size;
	} while (left);
}

/* @len is at most twice that of a true map. */
void conn_send_map(struct conn *conn, __u32 len, __u8 fill)
{
	__u8 map[2 * MAP_BYTES];
	struct frame frame = { .len = len, .flags = MAP_FLAG, .payload = map, .size = len };

	memset(map, fill, len);
	conn_send(conn, frame);
}

/* To the start of a region. No byte that it writes is 0. */
void conn_write(struct conn *conn, __u64 cookie, const __u32 *immediate)
{
	struct ibv_send_wr wr = {
		.opcode = immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
		.imm_data = immediate ? htonl(*immediate) : 0,
		.wr.rdma = { cookie >> 32, (__u32)cookie },
	};

	check_alive(conn);
	memcpy(conn->qp.send, pattern(0), WRITE_BYTES);
	qp_post(&conn->qp, wr, WRITE_BYTES, 1);
}
