// SPDX-License-Identifier: GPL-2.0-only
/*
 * Frames are taken inside any call that polls the QP, posting included. So taking
 * one only queues its answer, and model_work() posts that.
 */

#include <stdlib.h>
#include <string.h>

#include "oracle_model.h"

/* Oracle's defaults. The cases shorten neither, so a slow rdsx does not fail. */
#define PONG_TIMEOUT_MS		10000
#define PASSIVE_DELAY_MS	3000
#define RETRY_MS		10
#define ASK_ACK_EVERY		16
/* Enough for the longest datagram in the smallest fragments. */
#define RING_DEPTH		320
#define DOES_HEARTBEATS		1

static const __u8 body_bytes[] = { 0, 4, 4, 8, 8, 2, 4, 4, 1, 8, 2 };

/* As Oracle does, this leaves out an extension for which there is no room. */
void extension_add(struct frame *frame, __u8 type, __u64 body)
{
	int at = 0;

	while (at < EXTENSION_BYTES && frame->extensions[at])
		at += 1 + body_bytes[frame->extensions[at]];
	if (at + 1 + body_bytes[type] > EXTENSION_BYTES)
		return;
	frame->extensions[at] = type;
	put_be(frame->extensions + at + 1, body_bytes[type], body);
}

static void read_extensions(const struct model *model, const struct frame *frame,
			    struct digest *digest)
{
	__u8 known = model->settings.generation == GENERATION_C ? EXT_SUM : EXT_CAPABILITIES - 1;

	for (int at = 0; at < EXTENSION_BYTES && frame->extensions[at];) {
		__u8 type = frame->extensions[at++];
		const __u8 *body = frame->extensions + at;

		check(type <= known, "datagram %llu has extension %u, and Oracle knows 1 to %u",
		      frame->seq, type, known);
		at += body_bytes[type];
		check(at <= EXTENSION_BYTES, "extension %u of datagram %llu does not fit", type,
		      frame->seq);
		if (type == EXT_KEY)
			digest->key = get_be(body, 4);
		if (type == EXT_COOKIE)
			digest->cookie = get_be(body + 4, 4) << 32 | get_be(body, 4);
	}
}

/* In words of the host's byte order, with the carries added in. */
static __u32 payload_sum(const __u8 *payload, __u32 len)
{
	__u64 sum = 0;

	for (__u32 at = 0; at < len; at += sizeof(__u32)) {
		__u32 word = 0;

		memcpy(&word, payload + at, len - at < sizeof(word) ? len - at : sizeof(word));
		sum += word;
	}
	while (sum >> 32)
		sum = (__u32)sum + (sum >> 32);
	return sum;
}

/* For the application. The payload must last until it is acknowledged. */
struct frame model_datagram(const struct model *model, const void *payload, __u32 len)
{
	struct frame frame = {
		.len = len,
		.sport = MODEL_PORT,
		.dport = APP_PORT,
		.payload = payload,
	};
	__u32 sum;

	if (!len || !model->settings.sum)
		return frame;
	sum = payload_sum(payload, len);
	if (model->settings.sum == EXT_OLD_SUM) {
		extension_add(&frame, EXT_OLD_SUM, (__u64)sum << 32 | 1 << 24);
		return frame;
	}
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	extension_add(&frame, EXT_SUM, ~sum);
	return frame;
}

void model_send(struct model *model, struct frame datagram)
{
	check(model->next_seq - model->acked < BACKLOG, "rdsx acknowledges nothing after %llu",
	      model->acked);
	datagram.seq = model->next_seq++;
	if (!(datagram.seq % ASK_ACK_EVERY))
		datagram.flags |= ACK_REQUIRED;
	model->outbox[datagram.seq % BACKLOG] = datagram;
}

static void send_heartbeat(struct model *model, __u8 flag)
{
	struct frame frame = { .flags = flag | ACK_REQUIRED };

	if (model->settings.generation == GENERATION_C)
		extension_add(&frame, EXT_CAPABILITIES, DOES_HEARTBEATS);
	model_send(model, frame);
}

static void take_heartbeat(struct model *model, const struct frame *frame)
{
	static const __u8 capable[EXTENSION_BYTES] = { EXT_CAPABILITIES, 0, 0, 0, DOES_HEARTBEATS };
	int interval = model->settings.ping_interval_ms;
	__u8 flags = frame->flags & ~RETRANSMITTED;

	check(!frame->sport && (flags == (PING | ACK_REQUIRED) || flags == (PONG | ACK_REQUIRED)),
	      "a heartbeat has source port %u and flags %#x, not 0 and 0xa or 0x12", frame->sport,
	      frame->flags);
	check(!memcmp(frame->extensions, capable, sizeof(capable)),
	      "a heartbeat has the extensions %016llx%016llx, not 0700000001 and zeroes",
	      get_be(frame->extensions, 8), get_be(frame->extensions + 8, 8));
	if (flags & PING) {
		send_heartbeat(model, PONG);
		return;
	}
	model->pongs++;
	check(model->pongs <= model->pings, "rdsx has sent %u pongs for %u pings", model->pongs,
	      model->pings);
	model->session.pinged_at = 0;
	model->session.ping_at = rdsx_now_ms() + interval / 2 + random() % (interval + 1);
}

static void take_datagram(struct model *model, const struct frame *frame)
{
	struct digest digest = {
		.from = model->qp.remote.sin_addr,
		.port = frame->sport,
		.len = frame->len,
	};

	if (frame->seq < model->expected) {
		check(frame->flags & RETRANSMITTED,
		      "number %llu with flags %#x follows %llu, and would rewind Oracle",
		      frame->seq, frame->flags, model->expected - 1);
		model->duplicates += frame->dport == MODEL_PORT;
		return;
	}
	model->expected = frame->seq + 1;

	if (!frame->dport) {
		check(!frame->len, "a datagram for port 0 has %u bytes", frame->len);
		if (frame->flags & HEARTBEAT || !frame->sport)
			take_heartbeat(model, frame);
		else
			model_send(model, (struct frame) { .dport = frame->sport });
		return;
	}
	check(model->delivered - model->read < BACKLOG, "%d datagrams are unread", BACKLOG);
	read_extensions(model, frame, &digest);
	check(frame->dport == MODEL_PORT, "new datagram %llu, with flags %#x, is for port %u",
	      frame->seq, frame->flags, frame->dport);
	digest.hash = hash_of(model->bytes, frame->len);
	model->inbox[model->delivered++ % BACKLOG] = digest;
}

static void take_whole(struct model *model, const struct frame *first)
{
	struct session *session = &model->session;

	if (first->flags & MAP_FLAG) {
		check(first->flags == MAP_FLAG && first->len == MAP_BYTES,
		      "a congestion map has flags %#x and %u bytes", first->flags, first->len);
		memcpy(model->their_map, model->bytes, MAP_BYTES);
		session->maps++;
		return;
	}
	take_datagram(model, first);
	session->ack = first->seq;
	session->ack_due |= first->flags & ACK_REQUIRED;
}

static __u32 next_fragment(const struct session *session, __u32 left)
{
	return left < session->fragment ? left : session->fragment;
}

/* Oracle counts each as the agreed size, whatever has come. */
static void take_fragment(struct model *model, const struct frame *frame)
{
	struct session *session = &model->session;
	const struct frame *first = &session->first;
	__u32 size;

	if (!session->filled)
		session->first = *frame;
	check(frame->seq == first->seq && frame->len == first->len &&
	      frame->sport == first->sport && frame->dport == first->dport,
	      "number %llu, of %u bytes with flags %#x, comes between the fragments of %llu",
	      frame->seq, frame->len, frame->flags, first->seq);
	check(first->len <= sizeof(model->bytes), "rdsx sends a datagram of %u bytes", first->len);
	size = next_fragment(session, first->len - session->filled);
	check(frame->size == size,
	      "a fragment has %u bytes, not %u: %u agreed, at %u of %u, flags %#x",
	      frame->size, size, session->fragment, session->filled, first->len, first->flags);

	memcpy(model->bytes + session->filled, frame->payload, size);
	session->filled += size;
	if (session->filled < first->len)
		return;
	session->filled = 0;
	take_whole(model, first);
}

static void received(struct qp *qp, const __u8 *bytes, __u32 size)
{
	struct model *model = (struct model *)qp;
	struct frame frame;

	check(bytes, "rdsx sent a Write with Immediate");
	frame = frame_parse(bytes, size);
	check(frame.kind == PLAIN, "rdsx sent a frame of kind %u, which Oracle takes as plain",
	      frame.kind);
	check(frame.ack <= model->posted, "rdsx acknowledges %llu, and the last sent is %llu",
	      frame.ack, model->posted);
	if (frame.ack > model->acked)
		model->acked = frame.ack;
	if (frame.sport || frame.dport || frame.size || frame.flags)
		take_fragment(model, &frame);
}

static void post_frame(struct model *model, struct frame frame)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SOLICITED };
	struct session *session = &model->session;

	frame.ack = session->ack;
	session->ack_due = false;
	if (!session->cut_after)
		return;
	if (session->cut_after != UNCUT)
		session->cut_after--;
	qp_post(&model->qp, wr, frame_encode(model->qp.send, &frame), 1);
}

static void post_datagram(struct model *model, struct frame datagram)
{
	__u32 left = datagram.len;

	for (;;) {
		datagram.size = next_fragment(&model->session, left);
		post_frame(model, datagram);
		left -= datagram.size;
		if (!left)
			return;
		datagram.payload += datagram.size;
	}
}

/* Also one that is acknowledged, as when that news was lost. */
void model_repeat(struct model *model, __u64 seq)
{
	struct frame datagram = model->outbox[seq % BACKLOG];

	datagram.flags |= RETRANSMITTED | ACK_REQUIRED;
	post_datagram(model, datagram);
}

/* Returns whether there was something to post. */
static bool post_next(struct model *model)
{
	struct frame map = { .len = MAP_BYTES, .flags = MAP_FLAG, .payload = model->map };
	struct session *session = &model->session;

	if (session->next_out <= model->acked)
		session->next_out = model->acked + 1;

	if (session->map_due) {
		session->map_due = false;
		post_datagram(model, map);
	} else if (session->next_out <= model->posted) {
		model_repeat(model, session->next_out++);
	} else if (session->next_out < model->next_seq) {
		model->posted = session->next_out++;
		post_datagram(model, model->outbox[model->posted % BACKLOG]);
	} else if (session->ack_due) {
		post_frame(model, (struct frame) {});
	} else {
		return false;
	}
	return true;
}

void model_congest(struct model *model, bool congested)
{
	model->map[MODEL_PORT / 8] = congested << MODEL_PORT % 8;
	model->session.map_due = true;
}

/* Moves bytes between rdsx's region and the start of the QP's send buffer. */
void model_operate(struct model *model, enum ibv_wr_opcode opcode, __u64 cookie, __u32 offset,
		   __u32 len)
{
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.wr.rdma = { (cookie >> 32) + offset, (__u32)cookie },
	};

	check(model->session.up, "there is no connection for an operation");
	qp_post(&model->qp, wr, len, 1);
	check(!model->qp.ended, "an operation on %u bytes at %u of cookie %#llx fails: %s", len,
	      offset, cookie, model->qp.ended);
}

/* Makes @datagram say that such an operation came before it. */
void model_announce(struct frame *datagram, enum ibv_wr_opcode opcode, __u64 cookie, __u32 len)
{
	__u32 direction = opcode == IBV_WR_RDMA_WRITE ? 1 : 2;
	bool has_room = !datagram->extensions[0];

	extension_add(datagram, EXT_KEY, (__u32)cookie);
	if (!has_room)
		return;
	extension_add(datagram, EXT_RDMA_BYTES, (__u64)len << 32 | direction << 24);
	datagram->flags |= COUNTS_RDMA;
}

bool model_is_quiet(const struct model *model)
{
	const struct session *session = &model->session;

	return session->up && model->acked == model->next_seq - 1 && !session->pinged_at &&
	       !session->map_due && !session->ack_due;
}

static bool is_lower(const struct model *model)
{
	return ntohl(model->qp.local.sin_addr.s_addr) < ntohl(model->qp.remote.sin_addr.s_addr);
}

/* Its ack is 0, since that ends with the QP. */
static void write_handshake(const struct model *model, __u8 *data, __u16 version, __u16 fragment)
{
	memset(data, 0, HANDSHAKE_BYTES);
	memcpy(data + AT_SENDER, &model->qp.local.sin_addr, 4);
	memcpy(data + AT_RECIPIENT, &model->qp.remote.sin_addr, 4);
	put_be(data + AT_VERSION, 2, version);
	put_be(data + AT_MINORS, 2, 3);
	put_be(data + AT_FRAGMENT_SIZE, 2, fragment);
}

/* Returns the fragment size that rdsx's request or reply leads to. */
static __u32 read_handshake(const struct model *model, const __u8 *data, __u32 len)
{
	__u32 ours = model->settings.largest_fragment, theirs = get_be(data + AT_FRAGMENT_SIZE, 2);
	__u32 smaller = ours < theirs ? ours : theirs;

	check(len >= HANDSHAKE_BYTES, "rdsx's handshake has %u bytes", len);
	check(!memcmp(data + AT_SENDER, &model->qp.remote.sin_addr, 4) &&
	      !memcmp(data + AT_RECIPIENT, &model->qp.local.sin_addr, 4) && !data[AT_TOS],
	      "rdsx's handshake has the addresses %016llx and TOS %u", get_be(data, 8),
	      data[AT_TOS]);
	check(!get_be(data + AT_RESERVED, 8),
	      "Oracle would take %#llx in rdsx's handshake as an ack",
	      get_be(data + AT_RESERVED, 8));
	/* Equal offers stand, even odd ones, at any version. */
	if (ours == theirs)
		return ours;
	check(get_be(data + AT_VERSION, 2) >= VERSION_4_1,
	      "Oracle logs an error: version %u.%u, with fragment size %u against its %u",
	      data[AT_VERSION], data[AT_VERSION + 1], theirs, ours);
	return is_fragment_size(smaller) ? smaller : FRAGMENT_BYTES;
}

static void begin_session(struct model *model, bool ours)
{
	model->session = (struct session) {
		.ours = ours,
		.since = rdsx_now_ms(),
		.cut_after = UNCUT,
		.map_due = true,
	};
}

/* Sends its request now, whichever address it has. */
void model_connect(struct model *model)
{
	__u8 data[HANDSHAKE_BYTES];

	qp_shut_down(&model->qp);
	begin_session(model, true);
	model->connect_at = model->session.since;
	write_handshake(model, data, model->settings.version, model->settings.largest_fragment);
	qp_request(&model->qp, data, sizeof(data), RING_DEPTH);
}

static void come_up(struct model *model)
{
	struct session *session = &model->session;
	const __u8 *data = model->qp.data;
	__u16 version = get_be(data + AT_VERSION, 2);

	if (session->ours) {
		check(version == model->settings.version,
		      "rdsx replies with version %#x to a request of %#x", version,
		      model->settings.version);
		session->fragment = read_handshake(model, data, model->qp.data_len);
	}
	session->up = true;
	session->since = rdsx_now_ms();
	session->ping_at = session->since;
	model->connect_at = session->since;
	model->connections++;
}

/* The lower address connects again at once, and the higher leaves it time for that. */
void model_break(struct model *model)
{
	int delay = !is_lower(model) ? PASSIVE_DELAY_MS : model->session.up ? 0 : RETRY_MS;

	qp_shut_down(&model->qp);
	model->session = (struct session) {};
	if (model->connect_at)
		model->connect_at = rdsx_now_ms() + delay;
}

/* It keeps its sequence numbers, and still accepts. */
void model_stop(struct model *model)
{
	model->connect_at = 0;
	model_break(model);
}

static void lose_connection(struct model *model, const char *why)
{
	const struct frame *oldest = &model->outbox[(model->acked + 1) % BACKLOG];

	if (model->session.up && !model->settings.may_break) {
		check(model->acked < model->posted, "the connection has ended (%s)", why);
		fail("the connection has ended (%s), with %u bytes and flags %#x unacknowledged",
		     why, oldest->len, oldest->flags);
	}
	model->rejected += model->session.ours && model->qp.rejected;
	model_break(model);
}

static void accept_only_3_1(struct model *model, struct incoming *incoming)
{
	__u8 data[HANDSHAKE_BYTES];

	if (get_be(incoming->data + AT_VERSION, 2) != VERSION_3_1) {
		incoming_reject(incoming, NULL, 0);
		return;
	}
	begin_session(model, false);
	model->session.fragment = FRAGMENT_BYTES;
	write_handshake(model, data, VERSION_3_1, 0);
	if (!qp_answer(&model->qp, incoming, data, sizeof(data)))
		model_break(model);
}

static void accept_request(struct model *model, struct incoming *incoming)
{
	const __u8 *theirs = incoming->data;
	__u8 data[HANDSHAKE_BYTES];

	if (model->settings.has_only_3_1) {
		accept_only_3_1(model, incoming);
		return;
	}
	/* Oracle would take 3.1, but logs an error unless both offer the same size. */
	check(theirs[AT_VERSION] == 4 && get_be(theirs + AT_MINORS, 2) & 2,
	      "rdsx proposes version %u.%u with mask %#llx and fragment size %llu, not 4.1",
	      theirs[AT_VERSION], theirs[AT_VERSION + 1], get_be(theirs + AT_MINORS, 2),
	      get_be(theirs + AT_FRAGMENT_SIZE, 2));
	begin_session(model, false);
	model->session.fragment = read_handshake(model, theirs, incoming->len);
	write_handshake(model, data, VERSION_4_1, model->session.fragment);
	if (!qp_answer(&model->qp, incoming, data, sizeof(data)))
		model_break(model);
}

static void reject_request(struct incoming *incoming)
{
	const int try_again = 1;

	incoming_reject(incoming, &try_again, sizeof(try_again));
}

static void judge_request(struct model *model, struct incoming *incoming)
{
	if (model->qp.open.id) {
		if (is_lower(model) &&
		    rdsx_now_ms() - model->session.since < model->settings.yield_after_ms) {
			reject_request(incoming);
			return;
		}
		lose_connection(model, "rdsx has sent a new request");
	}
	accept_request(model, incoming);
}

/* The request that was held arrives. */
void model_release_request(struct model *model)
{
	model->settings.holds_requests = false;
	judge_request(model, &model->held);
}

static void take_request(struct model *model)
{
	struct incoming incoming;

	if (!incoming_take(&incoming, model->listener, 0))
		return;
	if (!model->settings.holds_requests) {
		judge_request(model, &incoming);
		return;
	}
	if (model->held.id)
		reject_request(&model->held);
	model->held = incoming;
}

/* Returns when it is next due. Generation C would spare a peer that never answers. */
static int64_t keep_heartbeat(struct model *model)
{
	struct session *session = &model->session;
	int64_t now = rdsx_now_ms();

	if (session->pinged_at) {
		check(now - session->pinged_at <= PONG_TIMEOUT_MS,
		      "a heartbeat has had no pong for %d s; rdsx has acknowledged %llu of %llu",
		      PONG_TIMEOUT_MS / 1000, model->acked, model->posted);
		return session->pinged_at + PONG_TIMEOUT_MS + 1;
	}
	if (!model->settings.ping_interval_ms)
		return INT64_MAX;
	if (now < session->ping_at)
		return session->ping_at;
	session->pinged_at = now;
	model->pings++;
	send_heartbeat(model, PING);
	return 0;
}

/* Takes one step. Returns when the next is due, which is 0 unless there was none to take. */
static int64_t step(struct model *model)
{
	struct qp *qp = &model->qp;

	if (!qp->open.id) {
		if (!model->connect_at || rdsx_now_ms() < model->connect_at)
			return model->connect_at ?: INT64_MAX;
		model_connect(model);
	} else if (qp->ended) {
		lose_connection(model, qp->ended);
	} else if (!qp_poll(qp, 0)) {
		if (!model->session.up)
			return INT64_MAX;
		if (!post_next(model))
			return keep_heartbeat(model);
	}
	return 0;
}

/* Returns until when the caller may sleep on the MODEL_FDS @fds, before model_wake(). */
int64_t model_work(struct model *model, struct pollfd *fds)
{
	const struct handles *open = &model->qp.open;
	int64_t due = step(model);

	fds[0] = (struct pollfd) { open->id ? open->completions->fd : -1, POLLIN, 0 };
	fds[1] = (struct pollfd) { open->id ? open->events->fd : -1, POLLIN, 0 };
	fds[2] = (struct pollfd) { model->listener->channel->fd, POLLIN, 0 };
	return due;
}

void model_wake(struct model *model, const struct pollfd *fds)
{
	struct qp *qp = &model->qp;

	/* That returns at once. A request waits until the QP's news has had its effect. */
	if (fds[0].revents || fds[1].revents)
		qp_poll(qp, rdsx_now_ms() + RETRY_MS);
	else if (fds[2].revents)
		take_request(model);
	/* The reply gives the fragment size, which the next poll may need. */
	if (qp->open.id && qp->established && !model->session.up)
		come_up(model);
}

void model_init(struct model *model, const char *name, struct sockaddr_in local,
		struct sockaddr_in remote)
{
	model->name = name;
	model->next_seq = 1;
	model->qp.local = local;
	model->qp.remote = with_port(remote, CM_PORT);
	model->qp.received = received;
	model->qp.depth = RING_DEPTH;
	model->qp.buffer_bytes = HEADER_BYTES + LARGEST_FRAGMENT;
	model->listener = listen_at(local);
}
