// SPDX-License-Identifier: GPL-2.0-only
/*
 * Offsets and numbers are those of Documentation/wire.rst, stated anew so that
 * a parser is not its own judge. Results and encodings go to memory filled with
 * two different bytes, which shows any that is left unwritten.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <linux/unaligned.h>
#include <net/checksum.h>

#include "wire_properties.h"

#define REQUIRE(property)	require(property, #property, __LINE__)

static void require(bool holds, const char *property, int line)
{
	if (holds)
		return;
	fprintf(stderr, "# %s:%d: does not hold: %s\n", __FILE__, line, property);
	abort();
}

u8 *exact_copy(const void *bytes, size_t len)
{
	u8 *copy = malloc(len);

	if (!copy)
		abort();
	return memcpy(copy, bytes, len);
}

static bool same_access(const struct rdsx_access *a, const struct rdsx_access *b)
{
	return a->kind == b->kind && a->key == b->key && a->addr == b->addr && a->len == b->len;
}

bool same_header(const struct rdsx_header *a, const struct rdsx_header *b)
{
	return a->seq == b->seq && a->ack == b->ack && a->cookie == b->cookie &&
	       a->len == b->len && a->sport == b->sport && a->dport == b->dport &&
	       a->flags == b->flags && a->credits == b->credits && a->kind == b->kind &&
	       same_access(&a->access, &b->access);
}

bool same_handshake(const struct rdsx_handshake *a, const struct rdsx_handshake *b)
{
	return !memcmp(a->sender, b->sender, sizeof(a->sender)) &&
	       !memcmp(a->recipient, b->recipient, sizeof(a->recipient)) &&
	       a->credits == b->credits && a->scratch_key == b->scratch_key &&
	       a->frame_bytes == b->frame_bytes && a->version == b->version &&
	       a->tos == b->tos && a->features == b->features && a->lane == b->lane &&
	       a->extended == b->extended && a->ticket == b->ticket &&
	       a->fragment_bytes == b->fragment_bytes;
}

bool same_greeting(const struct rdsx_greeting *a, const struct rdsx_greeting *b)
{
	return a->age_ms == b->age_ms && a->refused_key == b->refused_key && a->port == b->port &&
	       a->culprit == b->culprit && a->flows == b->flows && a->indirect == b->indirect;
}

bool same_news(const struct rdsx_rail_news *a, const struct rdsx_rail_news *b)
{
	return a->ticket == b->ticket && a->edition == b->edition && a->failed == b->failed &&
	       a->set == b->set && a->up == b->up && !memcmp(a->rails, b->rails, sizeof(a->rails));
}

bool same_note(const struct rdsx_note *a, const struct rdsx_note *b)
{
	return a->type == b->type && a->flags == b->flags && a->port == b->port &&
	       a->key == b->key && a->taken == b->taken && a->arrived == b->arrived;
}

static bool same_operands(const struct rdsx_operands *a, const struct rdsx_operands *b)
{
	return a->swaps == b->swaps && a->compare_add == b->compare_add &&
	       a->compare_add_mask == b->compare_add_mask && a->swap == b->swap &&
	       a->swap_mask == b->swap_mask;
}

bool same_call(const struct rdsx_call *a, const struct rdsx_call *b)
{
	return a->type == b->type && a->slot == b->slot && a->key == b->key && a->id == b->id &&
	       a->addr == b->addr && a->cookie_offset == b->cookie_offset && a->len == b->len &&
	       a->span == b->span && same_operands(&a->operands, &b->operands);
}

bool same_answer(const struct rdsx_answer *a, const struct rdsx_answer *b)
{
	return a->status == b->status && a->slot == b->slot && a->flags == b->flags &&
	       a->nr_windows == b->nr_windows && a->id == b->id && a->value == b->value &&
	       a->start == b->start && a->end == b->end;
}

static u16 be16_at(const u8 *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

static u64 be64_at(const u8 *bytes)
{
	return (u64)get_unaligned_be32(bytes) << 32 | get_unaligned_be32(bytes + 4);
}

static bool has_entry(const u8 *list, size_t len, u8 type, u32 first, u32 second)
{
	u8 entry[9] = { type };

	put_unaligned_be32(first, entry + 1);
	put_unaligned_be32(second, entry + 5);
	return memmem(list, len, entry, type == 2 ? 5 : 9);
}

static void check_far_extension(const struct rdsx_header *header, const u8 *list)
{
	static const u8 kinds[] = {
		RDSX_ACCESS_WRITE, RDSX_ACCESS_READ, RDSX_ACCESS_AFTER_SILENT, RDSX_ACCESS_ATOMIC,
	};
	const struct rdsx_access *access = &header->access;
	u64 addr = 0;

	for (int at = 5; at < 12; at++)
		addr = addr << 8 | list[at];
	REQUIRE(!header->cookie && access->kind == kinds[list[0] - 20]);
	REQUIRE(access->key == get_unaligned_be32(list + 1) && access->addr == addr);
	REQUIRE(access->len == (list[0] == 23 ? 8 : get_unaligned_be32(list + 12)));
}

/* All that @header reports stands whole in the list, and the sender may say it. */
static void check_extensions(const struct rdsx_header *header, const u8 *list, size_t len,
			     bool extended)
{
	const struct rdsx_access *access = &header->access;

	/* A far one fits only if it is the whole list. */
	if (extended && len == 16 && list[0] >= 20 && list[0] <= 23) {
		check_far_extension(header, list);
		return;
	}
	REQUIRE(!((u64)access->addr >> 32));
	REQUIRE(!header->cookie || has_entry(list, len, 3, header->cookie, header->cookie >> 32));
	REQUIRE(access->kind <= (extended ? RDSX_ACCESS_ATOMIC : RDSX_ACCESS_UNKNOWN));
	switch (access->kind) {
	case RDSX_ACCESS_NONE:
		REQUIRE(!access->key && !access->addr && !access->len);
		break;
	case RDSX_ACCESS_UNKNOWN:
		REQUIRE(has_entry(list, len, 2, access->key, 0));
		REQUIRE(!access->addr && !access->len);
		break;
	case RDSX_ACCESS_WRITE:
	case RDSX_ACCESS_READ:
		REQUIRE(has_entry(list, len, 2, access->key, 0));
		REQUIRE(has_entry(list, len, access->kind == RDSX_ACCESS_WRITE ? 16 : 17,
				  access->addr, access->len));
		break;
	case RDSX_ACCESS_AFTER_SILENT:
		REQUIRE(has_entry(list, len, 2, access->key, 0));
		REQUIRE(has_entry(list, len, 19, access->addr, access->len));
		break;
	case RDSX_ACCESS_ATOMIC:
		REQUIRE(has_entry(list, len, 18, access->key, access->addr));
		REQUIRE(access->len == 8);
		break;
	}
}

/* A cookie and an access can arrive together, but only the cookie is sent. */
static struct rdsx_header as_sent(struct rdsx_header header)
{
	if (header.cookie)
		header.access = (struct rdsx_access){ .kind = RDSX_ACCESS_NONE };
	return header;
}

static void check_header_is_stable(const struct rdsx_header *header, bool extended)
{
	u64 frame[RDSX_HEADER_BYTES / 8] = {}, dirty[RDSX_HEADER_BYTES / 8];
	struct rdsx_header again = {}, sent = as_sent(*header);

	memset(dirty, 0xee, sizeof(dirty));
	rdsx_header_encode(frame, header, extended);
	rdsx_header_encode(dirty, header, extended);
	REQUIRE(!memcmp(frame, dirty, sizeof(frame)));
	REQUIRE(!ip_compute_csum(frame, sizeof(frame)));
	REQUIRE(!rdsx_header_decode(&again, frame, extended));
	REQUIRE(same_header(&sent, &again));
}

static bool check_header_from(const u8 *in, bool extended)
{
	bool intact = !be16_at(in + HEADER_CHECKSUM_AT) || !ip_compute_csum(in, RDSX_HEADER_BYTES);
	bool greeting = in[HEADER_KIND_AT] == 2 && !memcmp(in + 16, "rdsx", 4);
	struct rdsx_header header;

	memset(&header, 0xee, sizeof(header));
	REQUIRE(rdsx_header_decode(&header, in, extended) == (intact ? 0 : -EBADMSG));
	if (!intact)
		return false;

	REQUIRE(header.seq == be64_at(in) && header.ack == be64_at(in + 8));
	REQUIRE(header.len == get_unaligned_be32(in + 16));
	REQUIRE(header.sport == be16_at(in + 20) && header.dport == be16_at(in + 22));
	REQUIRE(header.flags == in[24] && header.credits == in[25]);
	REQUIRE(header.kind == (extended || greeting ? in[HEADER_KIND_AT] : RDSX_FRAME_PLAIN));
	check_extensions(&header, in + HEADER_EXTENSIONS_AT, RDSX_EXTENSION_BYTES, extended);
	check_header_is_stable(&header, extended);
	return true;
}

static bool check_header_from_both(const u8 *in)
{
	check_header_from(in, false);
	return check_header_from(in, true);
}

bool check_header(const u8 *input, size_t len)
{
	__sum16 checksum;
	bool accepted;
	u8 *in;

	/* The receive path refuses these before it calls the parser. */
	if (len < RDSX_HEADER_BYTES)
		return false;
	in = exact_copy(input, RDSX_HEADER_BYTES);
	accepted = check_header_from_both(in);

	/* A mutation spoils the checksum, so try with none and with the right one too. */
	memset(in + HEADER_CHECKSUM_AT, 0, sizeof(checksum));
	REQUIRE(check_header_from_both(in));
	checksum = ip_compute_csum(in, RDSX_HEADER_BYTES);
	memcpy(in + HEADER_CHECKSUM_AT, &checksum, sizeof(checksum));
	REQUIRE(check_header_from_both(in));
	free(in);
	return accepted;
}

/* The manual's table; 0 is a refusal. */
static u16 settled_version(u16 version, u16 mask, bool request)
{
	if (version < 0x0100)
		return request ? 0x0400 : 0x0401;
	if (version == 0x0301 || version == 0x7801 || (version > 0x0301 && !request))
		return version;
	if (version >= 0x0400 && version < 0x0500 && (mask & 3))
		return mask & 2 ? 0x0401 : 0x0400;
	return 0;
}

/* @rest follows the addresses, and is filled up with zeroes. */
static int expect_handshake(struct rdsx_handshake *expected, const u8 *rest, bool request)
{
	expected->version = settled_version(be16_at(rest), be16_at(rest + 2), request);
	expected->tos = rest[4];
	expected->credits = get_unaligned_be32(rest + 16);
	expected->extended = be16_at(rest + 20) == 0xd578;
	expected->frame_bytes = 4096;
	if (expected->version == 0x7801)
		expected->ticket = (u64)be16_at(rest + 2) << 48 | (u64)be16_at(rest + 6) << 32 |
				   get_unaligned_be32(rest + 8);
	else
		expected->fragment_bytes = be16_at(rest + 6);
	if (expected->extended) {
		expected->scratch_key = get_unaligned_be32(rest + 12);
		expected->features = rest[22];
		expected->lane = rest[22] & 0x08 ? rest[5] : 0;
		expected->frame_bytes *= rest[23];
	}
	if (!expected->version)
		return -EPROTONOSUPPORT;
	return expected->frame_bytes ? 0 : -EBADMSG;
}

/* It is read back as a reply, since that is where a settled version is sent. */
static void check_handshake_is_stable(const struct rdsx_handshake *handshake, bool v4)
{
	u8 bytes[RDSX_HANDSHAKE_BYTES] = {}, dirty[RDSX_HANDSHAKE_BYTES];
	unsigned int len = rdsx_handshake_encode(bytes, handshake, v4);
	struct rdsx_handshake again = {};

	REQUIRE(len == (v4 ? 32 : 56));
	memset(dirty, 0xee, sizeof(dirty));
	rdsx_handshake_encode(dirty, handshake, v4);
	REQUIRE(!memcmp(bytes, dirty, len));
	REQUIRE(!rdsx_handshake_decode(&again, bytes, len, v4, false));
	REQUIRE(same_handshake(handshake, &again));
}

static bool check_handshake_as(const u8 *in, size_t len, bool v4, bool request)
{
	struct rdsx_handshake got, expected = { .sender = V4_PREFIX, .recipient = V4_PREFIX };
	u8 padded[RDSX_HANDSHAKE_BYTES] = {};
	size_t address = v4 ? 4 : 16;
	int err;

	memset(&got, 0xee, sizeof(got));
	err = rdsx_handshake_decode(&got, in, len, v4, request);
	if (len < (v4 ? 28 : 52)) {
		REQUIRE(err == -EBADMSG);
		return false;
	}
	memcpy(padded, in, len < sizeof(padded) ? len : sizeof(padded));
	memcpy(expected.sender + 16 - address, padded, address);
	memcpy(expected.recipient + 16 - address, padded + address, address);
	REQUIRE(err == expect_handshake(&expected, padded + 2 * address, request));
	if (err)
		return false;

	REQUIRE(same_handshake(&expected, &got));
	check_handshake_is_stable(&got, v4);
	return true;
}

bool check_handshake(const u8 *input, size_t len)
{
	u8 *in = exact_copy(input, len);
	bool accepted = false;

	for (int v4 = 0; v4 < 2; v4++) {
		accepted |= check_handshake_as(in, len, v4, true);
		accepted |= check_handshake_as(in, len, v4, false);
	}
	free(in);
	return accepted;
}

static void check_record_is_stable(const struct rdsx_header *header, const u8 *payload,
				   u64 base_seq, int received_size)
{
	struct rdsx_header again = {}, sent = as_sent(*header);
	int size = rdsx_record_bytes(header);
	const u8 *payload_again;
	u8 *bytes, *dirty;

	REQUIRE(size <= received_size);
	bytes = calloc(size, 1);
	dirty = malloc(size);
	REQUIRE(bytes && dirty);
	memset(dirty, 0xee, size);
	REQUIRE((int)rdsx_record_encode(bytes, header, base_seq, payload) == size);
	rdsx_record_encode(dirty, header, base_seq, payload);
	REQUIRE(!memcmp(bytes, dirty, size));
	REQUIRE(rdsx_record_decode(&again, &payload_again, bytes, size, base_seq) == size);
	REQUIRE(same_header(&sent, &again));
	REQUIRE(!memcmp(payload, payload_again, header->len));
	REQUIRE(rdsx_record_decode(&again, &payload_again, bytes, size - 1, base_seq) == -EBADMSG);
	free(dirty);
	free(bytes);
}

static int expected_record_size(const u8 *in, size_t len)
{
	size_t size;

	if (len < RECORD_FIXED_BYTES || in[11] > 16)
		return -EBADMSG;
	size = RECORD_FIXED_BYTES + in[11] + be16_at(in + 4);
	return size <= len ? (int)size : -EBADMSG;
}

static int check_record(const u8 *in, size_t len, u64 base_seq)
{
	struct rdsx_header header;
	const u8 *payload = NULL;
	int size;

	memset(&header, 0xee, sizeof(header));
	size = rdsx_record_decode(&header, &payload, in, len, base_seq);
	REQUIRE(size == expected_record_size(in, len));
	if (size < 0)
		return size;

	REQUIRE(header.seq == base_seq + get_unaligned_be32(in));
	REQUIRE(header.len == be16_at(in + 4) && payload + header.len == in + size);
	REQUIRE(header.sport == be16_at(in + 6) && header.dport == be16_at(in + 8));
	REQUIRE(header.flags == in[10]);
	REQUIRE(!header.ack && !header.credits && header.kind == RDSX_FRAME_PLAIN);
	check_extensions(&header, in + RECORD_FIXED_BYTES, in[11], true);
	check_record_is_stable(&header, payload, base_seq, size);
	return size;
}

bool check_pack(const u8 *input, size_t len)
{
	size_t at = PACK_SEQ_BYTES;
	int size = -EBADMSG;
	u8 *in;

	in = exact_copy(input, len);
	for (; at < len; at += size) {
		size = check_record(in + at, len - at, be64_at(in));
		if (size < 0)
			break;
	}
	free(in);
	return size > 0;
}

static void check_news_is_stable(const struct rdsx_rail_news *news, const u8 *said)
{
	u8 *again = exact_copy(said, 80);

	for (int fill = 0; fill <= 0xee; fill += 0xee) {
		/* The greeting before it has to stay. */
		memset(again + 16, fill, 64);
		rdsx_news_encode(again, news);
		REQUIRE(!memcmp(said, again, 80));
	}
	free(again);
}

bool check_news(const u8 *input, size_t len)
{
	u8 *in = exact_copy(input, len);
	struct rdsx_rail_news got;
	u8 said[80];

	memset(&got, 0xee, sizeof(got));
	REQUIRE(rdsx_news_decode(&got, in, len) == (len >= sizeof(said)));
	free(in);
	if (len < sizeof(said))
		return false;

	memcpy(said, input, sizeof(said));
	/* There are four slots. The first is always set, and only a set one is up. */
	said[30] = said[30] % 16 | 1;
	said[31] &= said[30];
	REQUIRE(got.ticket == be64_at(said + 16) && got.edition == get_unaligned_be32(said + 24));
	REQUIRE(got.failed == be16_at(said + 28) && got.set == said[30] && got.up == said[31]);
	REQUIRE(!memcmp(got.rails, said + 32, 48));
	check_news_is_stable(&got, said);
	return true;
}

bool check_greeting(const u8 *input, size_t len)
{
	u8 *in = exact_copy(input, len);
	u8 said[16] = {}, again[16];
	struct rdsx_greeting got;

	memset(&got, 0xee, sizeof(got));
	rdsx_greeting_decode(&got, in, len);
	free(in);
	if (len >= sizeof(said))
		memcpy(said, input, sizeof(said));
	/* The other flags are reserved. */
	said[11] &= 0x03;

	REQUIRE(got.age_ms == be64_at(said) && got.port == be16_at(said + 8));
	REQUIRE(got.culprit == said[10] && got.flows == (said[11] & 1));
	REQUIRE(got.indirect == said[11] >> 1);
	REQUIRE(got.refused_key == get_unaligned_be32(said + 12));
	for (int fill = 0; fill <= 0xee; fill += 0xee) {
		memset(again, fill, sizeof(again));
		rdsx_greeting_encode(again, &got);
		REQUIRE(!memcmp(said, again, sizeof(said)));
	}
	check_news(input, len);
	return len >= sizeof(said);
}

static bool is_note(const u8 *in, size_t len)
{
	if (len < 24 || in[0] < 1 || in[0] > 6)
		return false;
	return in[0] != 1 || be64_at(in + 8) <= be64_at(in + 16);
}

bool check_note(const u8 *input, size_t len)
{
	u8 *in = exact_copy(input, len);
	struct rdsx_note got;
	u8 again[24];
	int err;

	memset(&got, 0xee, sizeof(got));
	err = rdsx_note_decode(&got, in, len);
	free(in);
	REQUIRE(err == (is_note(input, len) ? 0 : -EBADMSG));
	if (err)
		return false;

	REQUIRE(got.type == input[0] && got.flags == input[1]);
	REQUIRE(got.port == be16_at(input + 2) && got.key == get_unaligned_be32(input + 4));
	REQUIRE(got.taken == be64_at(input + 8) && got.addr == got.taken);
	REQUIRE(got.arrived == be64_at(input + 16) && got.len == got.arrived);
	for (int fill = 0; fill <= 0xee; fill += 0xee) {
		memset(again, fill, sizeof(again));
		rdsx_note_encode(again, &got);
		REQUIRE(!memcmp(input, again, sizeof(again)));
	}
	return true;
}

static u64 sum_by_bits(u64 old, u64 add, u64 no_carry)
{
	unsigned int carry = 0;
	u64 sum = 0;

	for (int bit = 0; bit < 64; bit++) {
		unsigned int column = (old >> bit & 1) + (add >> bit & 1) + carry;

		sum |= (u64)(column % 2) << bit;
		carry = no_carry >> bit & 1 ? 0 : column / 2;
	}
	return sum;
}

u64 result_by_bits(const struct rdsx_operands *operands, u64 old)
{
	u64 result = 0;

	if (!operands->swaps)
		return sum_by_bits(old, operands->compare_add, operands->compare_add_mask);
	for (int bit = 0; bit < 64; bit++) {
		u64 source = operands->swap_mask >> bit & 1 ? operands->swap : old;

		if (operands->compare_add_mask >> bit & 1 &&
		    (old >> bit & 1) != (operands->compare_add >> bit & 1))
			return old;
		result |= (source >> bit & 1) << bit;
	}
	return result;
}

/* @said has 0 in its reserved bytes. */
static struct rdsx_call expected_call(const u8 *said)
{
	struct rdsx_call call = {
		.type = said[0],
		.slot = said[1],
		.key = get_unaligned_be32(said + 4),
		.id = be64_at(said + 8),
		.addr = be64_at(said + 16),
	};

	if (call.type == 1) {
		call.cookie_offset = get_unaligned_be32(said + 28);
		call.span = get_unaligned_be32(said + 36);
		return call;
	}
	if (call.type == 4) {
		call.len = get_unaligned_be32(said + 28);
		return call;
	}
	call.operands.swaps = call.type == 3;
	call.operands.compare_add = be64_at(said + 24);
	call.operands.compare_add_mask = be64_at(said + 32);
	call.operands.swap = be64_at(said + 40);
	call.operands.swap_mask = be64_at(said + 48);
	return call;
}

/* A swap would hardly ever match @other, so it meets a word that matches as well. */
static void check_results(const struct rdsx_operands *operands, u64 other)
{
	u64 matching = operands->compare_add ^ (other & ~operands->compare_add_mask);

	REQUIRE(rdsx_operands_result(operands, other) == result_by_bits(operands, other));
	REQUIRE(rdsx_operands_result(operands, matching) == result_by_bits(operands, matching));
}

bool check_as_call(const u8 *input, size_t len)
{
	bool valid = len >= 56 && input[0] >= 1 && input[0] <= 4 && input[1] < 64;
	u8 *in = exact_copy(input, len);
	struct rdsx_call got, expected;
	u8 said[56], again[56];

	memset(&got, 0xee, sizeof(got));
	REQUIRE(rdsx_call_decode(&got, in, len) == (valid ? 0 : -EBADMSG));
	free(in);
	if (!valid)
		return false;

	memcpy(said, input, sizeof(said));
	memset(said + 2, 0, 2);
	if (said[0] == 1 || said[0] == 4) {
		memset(said + 24, 0, 4);
		memset(said + 32, 0, 4);
		memset(said + 40, 0, 16);
	}
	if (said[0] == 4)
		memset(said + 36, 0, 4);
	expected = expected_call(said);
	REQUIRE(same_call(&expected, &got));
	for (int fill = 0; fill <= 0xee; fill += 0xee) {
		memset(again, fill, sizeof(again));
		rdsx_call_encode(again, &got);
		REQUIRE(!memcmp(said, again, sizeof(said)));
	}
	check_results(&got.operands, got.id);
	return true;
}

/* @said is the answer and its windows, with 0 in the reserved bytes. */
static void check_answer_is_stable(const struct rdsx_answer *answer, const u8 *said, size_t size)
{
	u8 *again = exact_copy(said, size);

	for (int fill = 0; fill <= 0xee; fill += 0xee) {
		memset(again, fill, size);
		/* The windows first, as the module does it. */
		for (unsigned int i = 0; i < answer->nr_windows; i++) {
			struct rdsx_chart_entry entry = rdsx_chart_entry_decode(said, i);

			REQUIRE(entry.len == get_unaligned_be32(said + 40 + 8 * i));
			REQUIRE(entry.key == get_unaligned_be32(said + 44 + 8 * i));
			rdsx_chart_entry_encode(again, i, entry);
		}
		rdsx_answer_encode(again, answer);
		REQUIRE(!memcmp(said, again, size));
	}
	free(again);
}

bool check_as_answer(const u8 *input, size_t len)
{
	size_t size = 40 + (len >= 40 ? 8 * input[3] : 0);
	bool valid = len >= size && input[0] <= 3 && input[1] < 64 && input[3] <= 128;
	u8 *in = exact_copy(input, len);
	struct rdsx_answer got;

	memset(&got, 0xee, sizeof(got));
	REQUIRE(rdsx_answer_decode(&got, in, len) == (valid ? 0 : -EBADMSG));
	if (valid) {
		REQUIRE(got.status == in[0] && got.slot == in[1]);
		REQUIRE(got.flags == in[2] && got.nr_windows == in[3]);
		REQUIRE(got.id == be64_at(in + 8) && got.value == be64_at(in + 16));
		REQUIRE(got.start == be64_at(in + 24) && got.end == be64_at(in + 32));
		memset(in + 4, 0, 4);
		check_answer_is_stable(&got, in, size);
	}
	free(in);
	return valid;
}

bool check_call(const u8 *input, size_t len)
{
	bool accepted = check_as_call(input, len);

	return check_as_answer(input, len) || accepted;
}
