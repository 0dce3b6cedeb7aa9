// SPDX-License-Identifier: GPL-2.0-only
/* Encoding takes any nonsense. Decoding fails on any byte that has no meaning. */

#include <string.h>

#include "bytes.h"
#include "fail.h"

void put_be(__u8 *out, int size, __u64 value)
{
	for (; size--; value >>= 8)
		out[size] = value;
}

__u64 get_be(const __u8 *in, int size)
{
	__u64 value = 0;

	while (size--)
		value = value << 8 | *in++;
	return value;
}

void check_zero(const __u8 *bytes, size_t from, size_t to, const char *what)
{
	for (size_t at = from; at < to; at++)
		check(!bytes[at], "rdsx sent %#x, not 0, in byte %zu of %s",
		      bytes[at], at, what);
}

bool is_fragment_size(__u32 size)
{
	return size == FRAGMENT_BYTES || size == 2 * FRAGMENT_BYTES || size == LARGEST_FRAGMENT;
}

/* A join has it in place of the mask of versions, the fragment size and the reserved bytes. */
void put_ticket(__u8 *handshake, __u64 ticket)
{
	put_be(handshake + AT_MINORS, 2, ticket >> 48);
	put_be(handshake + AT_FRAGMENT_SIZE, 6, ticket);
}

__u64 get_ticket(const __u8 *handshake)
{
	return get_be(handshake + AT_MINORS, 2) << 48 | get_be(handshake + AT_FRAGMENT_SIZE, 6);
}

void news_encode(__u8 *out, const struct news *news)
{
	put_be(out, 8, news->ticket);
	put_be(out + 8, 4, news->edition);
	put_be(out + 12, 2, news->failed);
	out[14] = news->set;
	out[15] = news->up;
	memcpy(out + 16, news->rails, sizeof(news->rails));
}

/* The target has no rails. */
struct news news_decode(const __u8 *in)
{
	check(in[14] == 1 && in[15] == 1, "rdsx has the rails %#x, and %#x up", in[14], in[15]);
	check_zero(in, 16, NEWS_BYTES, "news without rails");
	return (struct news) {
		.ticket = get_be(in, 8),
		.edition = get_be(in + 8, 4),
		.failed = get_be(in + 12, 2),
		.set = in[14],
		.up = in[15],
	};
}

static __u16 header_sum(const __u8 *header)
{
	__u32 sum = 0;

	for (int at = 0; at < HEADER_BYTES; at += 2)
		sum += get_be(header + at, 2);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

/* Returns the size of the Send. */
__u32 frame_encode(__u8 *out, const struct frame *frame)
{
	__u16 checksum;

	put_be(out, 8, frame->seq);
	put_be(out + 8, 8, frame->ack);
	put_be(out + 16, 4, frame->len);
	put_be(out + 20, 2, frame->sport);
	put_be(out + 22, 2, frame->dport);
	out[24] = frame->flags;
	out[25] = frame->credits;
	out[26] = frame->kind;
	memset(out + 27, frame->reserved, 3);
	put_be(out + 30, 2, 0);
	memcpy(out + 32, frame->extensions, EXTENSION_BYTES);

	checksum = ~header_sum(out);
	/* Not 0, which would go unchecked. */
	if (frame->checksum == WRONG_CHECKSUM)
		checksum = checksum == 1 ? 2 : 1;
	if (frame->checksum != NO_CHECKSUM)
		put_be(out + 30, 2, checksum);

	if (frame->size)
		memcpy(out + HEADER_BYTES, frame->payload, frame->size);
	return HEADER_BYTES + frame->size - frame->cut;
}

/* The bytes that one of the lists which rdsx may send takes up. None is far: we give no chart. */
static __u32 extensions_size(const __u8 *list)
{
	if (list[0] == EXT_COOKIE || list[0] == EXT_ATOMIC)
		return 9;
	if (list[0] == EXT_KEY)
		return list[5] == EXT_WROTE || list[5] == EXT_READ ||
		       list[5] == EXT_WROTE_MORE ? 14 : 5;
	return 0;
}

static void check_unused_fields(const struct frame *frame, const __u8 *in)
{
	bool empty = frame->kind == PLAIN && !frame->size && !frame->sport && !frame->dport;

	check_zero(in, 27, 30, "a header");
	check_zero(in, 32 + extensions_size(in + 32), HEADER_BYTES, "a header");
	if (frame->kind == PIECE) {
		check_zero(in, 24, 25, "the header of a piece");
		check_zero(in, 32, HEADER_BYTES, "the header of a piece");
	} else if (empty || frame->kind != PLAIN) {
		check_zero(in, 20, 25, "a header without a datagram");
		check_zero(in, 32, HEADER_BYTES, "a header without a datagram");
		check(frame->kind == ANSWER ? frame->size >= ANSWER_BYTES :
		      frame->kind == GREETING ? frame->size >= GREETING_BYTES :
		      frame->size == (frame->kind == PACKED ? frame->len :
				      frame->kind == CALL ? CALL_BYTES :
				      frame->kind == NOTE ? NOTE_BYTES : 0),
		      "a frame of kind %u and length %u has a payload of %u",
		      frame->kind, frame->len, frame->size);
	}
	if (empty || frame->kind == PROBE || frame->kind >= NOTE)
		check_zero(in, 16, 20, "a frame without a length");
	if (empty || frame->kind >= EVENT)
		check_zero(in, 0, 8, "a frame without a number");
	if (frame->flags & MAP_FLAG)
		check(frame->flags == MAP_FLAG && frame->len == MAP_BYTES && !frame->seq &&
		      !frame->sport && !frame->dport && !in[32],
		      "a map has flags %#x, length %u, number %llu, ports %u and %u",
		      frame->flags, frame->len, frame->seq, frame->sport, frame->dport);
}

/* Checks only what every RDS does. */
struct frame frame_parse(const __u8 *in, __u32 size)
{
	struct frame frame = {
		.seq = get_be(in, 8),
		.ack = get_be(in + 8, 8),
		.len = get_be(in + 16, 4),
		.sport = get_be(in + 20, 2),
		.dport = get_be(in + 22, 2),
		.flags = in[24],
		.credits = in[25],
		.kind = in[26],
		.payload = in + HEADER_BYTES,
		.size = size - HEADER_BYTES,
	};

	check(size >= HEADER_BYTES, "rdsx sent a frame of %u bytes", size);
	check(header_sum(in) == 0xffff, "rdsx sent a wrong checksum");
	memcpy(frame.extensions, in + 32, EXTENSION_BYTES);
	return frame;
}

struct frame frame_decode(const __u8 *in, __u32 size)
{
	struct frame frame = frame_parse(in, size);

	check(frame.kind < NR_KINDS, "rdsx sent a frame of kind %u", frame.kind);
	check_unused_fields(&frame, in);
	return frame;
}

/* Returns the record's size. Extensions beyond the sixteenth byte are 0. */
__u32 record_encode(__u8 *out, const struct frame *record, __u64 base_seq,
		    __u8 extension_bytes)
{
	put_be(out, 4, record->seq - base_seq);
	put_be(out + 4, 2, record->len);
	put_be(out + 6, 2, record->sport);
	put_be(out + 8, 2, record->dport);
	out[10] = record->flags;
	out[11] = extension_bytes;
	for (int i = 0; i < extension_bytes; i++)
		out[RECORD_BYTES + i] = i < EXTENSION_BYTES ? record->extensions[i] : 0;
	if (record->size)
		memcpy(out + RECORD_BYTES + extension_bytes, record->payload, record->size);
	return RECORD_BYTES + extension_bytes + record->size;
}

/* Takes the first record off the payload of @packed. */
struct frame record_take(struct frame *packed)
{
	const __u8 *in = packed->payload;
	struct frame record = {
		.seq = packed->seq + get_be(in, 4),
		.len = get_be(in + 4, 2),
		.sport = get_be(in + 6, 2),
		.dport = get_be(in + 8, 2),
		.flags = in[10],
		.payload = in + RECORD_BYTES + in[11],
	};
	__u32 size = RECORD_BYTES + in[11] + record.len;

	check(size <= packed->size, "a record of %u bytes has only %u", size, packed->size);
	check(!in[11] || in[11] == extensions_size(in + RECORD_BYTES),
	      "a record's %u bytes of extensions are not one list", in[11]);
	record.size = record.len;
	packed->payload += size;
	packed->size -= size;
	return record;
}

/* A packed frame of one good record, with room for more. */
struct frame packed(const struct frame *record)
{
	static __u8 records[2 * PACKED_BYTES];
	__u32 size = record_encode(records, record, record->seq, 0);

	return (struct frame) { .kind = PACKED, .seq = record->seq, .len = size,
				.payload = records, .size = size };
}

/* The payload lasts until the next call, and may be lengthened to a fragment. */
struct frame note_frame(struct note note)
{
	static __u8 bytes[FRAGMENT_BYTES];

	bytes[0] = note.type;
	bytes[1] = note.flags;
	put_be(bytes + 2, 2, note.port);
	put_be(bytes + 4, 4, note.key);
	put_be(bytes + 8, 8, note.taken);
	put_be(bytes + 16, 8, note.arrived);
	return (struct frame) { .kind = NOTE, .payload = bytes, .size = NOTE_BYTES };
}

struct note note_decode(const __u8 *in)
{
	static const __u8 known_flags[END_OF_NOTES] = {
		[REPORT] = QP_REFUSED | KEY_ALIVE, [CHECK] = READS | WRITES, [VERDICT] = ALLOWED,
	};
	struct note note = {
		.type = in[0],
		.flags = in[1],
		.port = get_be(in + 2, 2),
		.key = get_be(in + 4, 4),
		.taken = get_be(in + 8, 8),
		.arrived = get_be(in + 16, 8),
	};

	check(note.type >= REPORT && note.type < END_OF_NOTES &&
	      !(note.flags & ~known_flags[note.type]),
	      "rdsx sent a note of type %u with the flags %#x", note.type, note.flags);
	if (note.type != REFUSAL)
		check_zero(in, 2, 4, "a note without a port");
	if (note.type != CHECK)
		check_zero(in, 4, note.type == REPORT ? 8 : NOTE_BYTES, "a note");
	return note;
}

/* The payload is as that of note_frame(). */
struct frame call_frame(struct call call)
{
	static __u8 bytes[FRAGMENT_BYTES];

	bytes[0] = call.type;
	bytes[1] = call.slot;
	put_be(bytes + 4, 4, call.key);
	put_be(bytes + 8, 8, call.id);
	put_be(bytes + 16, 8, call.addr);
	put_be(bytes + 24, 8, call.compare);
	put_be(bytes + 32, 8, call.compare_mask);
	put_be(bytes + 40, 8, call.swap);
	put_be(bytes + 48, 8, call.swap_mask);
	return (struct frame) { .kind = CALL, .payload = bytes, .size = CALL_BYTES };
}

/* Nothing that the witness does needs another call. */
struct call lookup_decode(const __u8 *in, __u32 size)
{
	check(size == CALL_BYTES && in[0] == LOOKUP && in[1] < CALL_SLOTS,
	      "rdsx sent a call of %u bytes, type %u and slot %u", size, in[0], in[1]);
	check_zero(in, 2, 4, "a lookup");
	check_zero(in, 24, 28, "a lookup");
	check_zero(in, 32, 36, "a lookup");
	check_zero(in, 40, CALL_BYTES, "a lookup");
	return (struct call) {
		.type = LOOKUP,
		.slot = in[1],
		.key = get_be(in + 4, 4),
		.id = get_be(in + 8, 8),
		.addr = get_be(in + 16, 8),
		.cookie_offset = get_be(in + 28, 4),
		.span = get_be(in + 36, 4),
	};
}

/* All its windows are like the first. */
struct frame outcome_frame(struct outcome outcome)
{
	static __u8 bytes[FRAGMENT_BYTES];
	__u32 size = ANSWER_BYTES;

	bytes[0] = outcome.status;
	bytes[1] = outcome.slot;
	bytes[2] = outcome.flags;
	bytes[3] = outcome.nr_windows;
	put_be(bytes + 8, 8, outcome.id);
	put_be(bytes + 16, 8, outcome.value);
	put_be(bytes + 24, 8, outcome.start);
	put_be(bytes + 32, 8, outcome.end);
	for (int i = 0; i < outcome.nr_windows; i++, size += WINDOW_BYTES) {
		put_be(bytes + size, 4, outcome.window_len);
		put_be(bytes + size + 4, 4, outcome.window_key);
	}
	return (struct frame) { .kind = ANSWER, .payload = bytes, .size = size };
}

struct outcome outcome_decode(const __u8 *in, __u32 size)
{
	struct outcome outcome = {
		.status = in[0],
		.slot = in[1],
		.flags = in[2],
		.nr_windows = in[3],
		.id = get_be(in + 8, 8),
		.value = get_be(in + 16, 8),
		.start = get_be(in + 24, 8),
		.end = get_be(in + 32, 8),
	};

	check(outcome.status < END_OF_STATUSES && outcome.slot < CALL_SLOTS &&
	      outcome.flags < 2 * WANTS_SYNCS,
	      "rdsx sent an answer with status %u, slot %u and the flags %#x", outcome.status,
	      outcome.slot, outcome.flags);
	check(in[3] <= CHART_WINDOWS && size - ANSWER_BYTES == (__u32)in[3] * WINDOW_BYTES,
	      "rdsx sent an answer of %u bytes with %u windows", size, in[3]);
	check_zero(in, 4, 8, "an answer");
	if (outcome.status != DONE)
		check_zero(in, 16, size, "the answer to a call that was not done");
	if (outcome.nr_windows) {
		outcome.window_len = get_be(in + ANSWER_BYTES, 4);
		outcome.window_key = get_be(in + ANSWER_BYTES + 4, 4);
	} else {
		check_zero(in, 2, 3, "an answer without a chart");
		check_zero(in, 24, ANSWER_BYTES, "an answer without a chart");
	}
	return outcome;
}
