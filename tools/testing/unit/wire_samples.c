// SPDX-License-Identifier: GPL-2.0-only

#include <stdlib.h>
#include <string.h>

#include "wire_samples.h"

static unsigned short state[3];

/* POSIX fixes the generator, so a seed means the same on every host. */
void random_seed(u32 seed)
{
	state[0] = 0x330e;
	state[1] = seed;
	state[2] = seed >> 16;
}

u32 random32(void)
{
	return jrand48(state);
}

/* By the high bits: the low ones have short periods. */
u32 random_below(u32 bound)
{
	return (u64)random32() * bound >> 32;
}

u64 random64(void)
{
	u64 high = random32();

	return high << 32 | random32();
}

/* Mostly small values: those are types and lengths that get past the checks. */
void random_bytes(u8 *bytes, size_t len)
{
	static const unsigned int bounds[] = { 1, 1, 25, 256 };

	while (len--)
		*bytes++ = random_below(bounds[random_below(4)]);
}

struct rdsx_header random_datagram(void)
{
	struct rdsx_header header = { .seq = random64() };
	struct rdsx_access *access = &header.access;

	header.len = random_below(random_below(8) ? 16 : MAX_PACKED_DATAGRAM + 1);
	header.sport = random32();
	header.dport = random32();
	header.flags = random32();
	access->kind = random_below(RDSX_ACCESS_ATOMIC + 1);
	if (access->kind == RDSX_ACCESS_NONE) {
		header.cookie = random_below(2) ? random64() : 0;
		return header;
	}
	access->key = random32();
	if (access->kind != RDSX_ACCESS_UNKNOWN) {
		/* Of 32 to 56 bits. */
		access->addr = random_below(2) ? random32() : random64() >> (8 + random_below(24));
		access->len = access->kind == RDSX_ACCESS_ATOMIC ? 8 : random32();
	}
	return header;
}

struct rdsx_header random_header(void)
{
	struct rdsx_header header = random_datagram();

	header.ack = random64();
	header.len = random_below(4) ? random32() : RDSX_HELLO_MAGIC;
	header.credits = random32();
	header.kind = random_below(random_below(4) ? RDSX_FRAME_ANSWER + 1 : 256);
	return header;
}

struct rdsx_handshake random_handshake(bool v4)
{
	static const u16 versions[] = { RDSX_VERSION_OLDEST, 0x0400, 0x0401, RDSX_VERSION_JOIN };
	struct rdsx_handshake handshake = { .sender = V4_PREFIX, .recipient = V4_PREFIX };
	size_t prefix = v4 ? 12 : 0;

	random_bytes(handshake.sender + prefix, 16 - prefix);
	random_bytes(handshake.recipient + prefix, 16 - prefix);
	handshake.credits = random32();
	handshake.version = versions[random_below(4)];
	if (handshake.version == RDSX_VERSION_JOIN)
		handshake.ticket = random64();
	else
		handshake.fragment_bytes = random32();
	handshake.tos = random32();
	handshake.frame_bytes = RDSX_FRAGMENT_BYTES;
	handshake.extended = random_below(2);
	if (handshake.extended) {
		handshake.scratch_key = random32();
		handshake.features = random32();
		handshake.frame_bytes *= 1 + random_below(255);
	}
	if (handshake.features & RDSX_FEATURE_FLOWS)
		handshake.lane = random32();
	return handshake;
}

struct rdsx_greeting random_greeting(void)
{
	struct rdsx_greeting greeting = { .age_ms = random64() };

	greeting.refused_key = random32();
	greeting.port = random32();
	greeting.culprit = random_below(RDSX_CULPRIT_RECIPIENT + 1);
	greeting.flows = random_below(2);
	greeting.indirect = random_below(2);
	return greeting;
}

struct rdsx_rail_news random_news(void)
{
	struct rdsx_rail_news news = { .ticket = random64() };

	news.edition = random32();
	news.failed = random32();
	news.set = random_below(1 << RDSX_NEWS_SLOTS) | 1;
	news.up = random32() & news.set;
	for (int i = 0; i < RDSX_NEWS_SLOTS - 1; i++)
		random_bytes(news.rails[i], sizeof(news.rails[i]));
	return news;
}

struct rdsx_note random_note(void)
{
	struct rdsx_note note = { .type = RDSX_NOTE_REPORT + random_below(RDSX_NOTE_ACK_NOW) };

	note.flags = random32();
	note.port = random32();
	note.key = random32();
	note.addr = random64();
	note.len = random64();
	/* Near the bound, which a little damage then crosses. */
	if (note.type == RDSX_NOTE_REPORT)
		note.arrived = note.taken | random_below(4);
	return note;
}

/* With few bits set or few clear, a carry runs far and a comparison can succeed. */
static u64 random_word(void)
{
	u64 word = random64();

	for (int thinning = random_below(8); thinning; thinning--)
		word &= random64();
	return random_below(2) ? word : ~word;
}

struct rdsx_operands random_operands(bool swaps)
{
	struct rdsx_operands operands = { .swaps = swaps, .compare_add = random_word() };

	operands.compare_add_mask = random_word();
	if (swaps) {
		operands.swap = random_word();
		operands.swap_mask = random_word();
	}
	return operands;
}

struct rdsx_call random_call(void)
{
	struct rdsx_call call = { .type = RDSX_CALL_LOOKUP + random_below(RDSX_CALL_SYNC) };

	call.slot = random_below(RDSX_CALL_SLOTS);
	call.key = random32();
	call.id = random64();
	call.addr = random64();
	if (call.type == RDSX_CALL_LOOKUP) {
		call.cookie_offset = random32();
		call.span = random32();
	} else if (call.type == RDSX_CALL_SYNC) {
		call.len = random32();
	} else {
		call.operands = random_operands(call.type == RDSX_CALL_SWAP);
	}
	return call;
}

struct rdsx_answer random_answer(void)
{
	struct rdsx_answer answer = { .status = random_below(RDSX_ANSWER_LOST + 1) };

	answer.slot = random_below(RDSX_CALL_SLOTS);
	answer.flags = random32();
	/* Mostly few, or damage would seldom hit anything but windows. */
	answer.nr_windows = random_below(random_below(4) ? 3 : RDSX_CHART_WINDOWS + 1);
	answer.id = random64();
	answer.value = random64();
	answer.start = random64();
	answer.end = random64();
	return answer;
}

/* A list that no encoder makes: several of theirs and stray types, cut off at @len. */
static void mix_extensions(u8 *list, size_t len)
{
	u8 mixed[2 * RDSX_EXTENSION_BYTES];
	size_t at = 0;

	while (at < len) {
		struct rdsx_header header = random_datagram();

		if (random_below(4))
			at += rdsx_extensions_encode(mixed + at, &header, true);
		else
			mixed[at++] = random_below(25);
	}
	memcpy(list, mixed, len);
}

size_t sample_header(u8 *out)
{
	struct rdsx_header header = random_header();
	u64 frame[RDSX_HEADER_BYTES / 8];

	rdsx_header_encode(frame, &header, random_below(4));
	memcpy(out, frame, sizeof(frame));
	if (!random_below(4)) {
		memset(out + HEADER_CHECKSUM_AT, 0, sizeof(__sum16));
		mix_extensions(out + HEADER_EXTENSIONS_AT, RDSX_EXTENSION_BYTES);
	}
	return sizeof(frame);
}

size_t sample_handshake(u8 *out)
{
	bool v4 = random_below(2);
	struct rdsx_handshake handshake = random_handshake(v4);

	return rdsx_handshake_encode(out, &handshake, v4);
}

size_t sample_pack(u8 *out)
{
	static const u8 payload[MAX_PACKED_DATAGRAM];
	u64 base_seq = random64();
	__be64 stored = cpu_to_be64(base_seq);
	size_t len = PACK_SEQ_BYTES;

	memcpy(out, &stored, sizeof(stored));
	do {
		struct rdsx_header header = random_datagram();
		u8 *record = out + len;

		header.seq = base_seq + random32();
		if (len + rdsx_record_bytes(&header) > SAMPLE_BYTES)
			break;
		len += rdsx_record_encode(record, &header, base_seq, payload);
		/* The last fixed byte is the size of the extensions. */
		if (!random_below(4))
			mix_extensions(record + RECORD_FIXED_BYTES, record[RECORD_FIXED_BYTES - 1]);
	} while (random_below(3));
	return len;
}

size_t sample_news(u8 *out)
{
	struct rdsx_greeting greeting = random_greeting();
	struct rdsx_rail_news news = random_news();

	rdsx_greeting_encode(out, &greeting);
	rdsx_news_encode(out, &news);
	return RDSX_GREETING_BYTES + RDSX_NEWS_BYTES;
}

/* With news, or without. */
size_t sample_greeting(u8 *out)
{
	size_t len = sample_news(out);

	return random_below(2) ? len : RDSX_GREETING_BYTES;
}

size_t sample_note(u8 *out)
{
	struct rdsx_note note = random_note();

	rdsx_note_encode(out, &note);
	return RDSX_NOTE_BYTES;
}

size_t sample_as_call(u8 *out)
{
	struct rdsx_call call = random_call();

	rdsx_call_encode(out, &call);
	return RDSX_CALL_BYTES;
}

size_t sample_as_answer(u8 *out)
{
	struct rdsx_answer answer = random_answer();
	size_t chart_bytes = answer.nr_windows * RDSX_WINDOW_BYTES;

	rdsx_answer_encode(out, &answer);
	random_bytes(out + RDSX_ANSWER_BYTES, chart_bytes);
	return RDSX_ANSWER_BYTES + chart_bytes;
}

size_t sample_call(u8 *out)
{
	return random_below(2) ? sample_as_call(out) : sample_as_answer(out);
}
