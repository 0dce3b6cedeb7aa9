// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's wire code, on the host. The golden bytes are worked out from the
 * protocol, not captured from the encoder: a change to one breaks old peers.
 */
#include "kselftest_harness.h"

#include "wire_properties.h"

#define SEQ		0x0102030405060708ULL
#define SEQ_BYTES	"\x01\x02\x03\x04\x05\x06\x07\x08"
#define ZERO_BYTES	"\0\0\0\0\0\0\0\0"
#define KEY		0xaabbccdd
#define KEY_BYTES	"\xaa\xbb\xcc\xdd"
#define COOKIE		0x00000123aabbccddULL
#define COOKIE_BYTES	"\x03" KEY_BYTES "\0\0\x01\x23"
#define RANGE_BYTES	"\x80\0\x01\x23\0\0\x20\0"
#define FAR		0x61626364656668ULL
/* The key and the address of a far extension. */
#define FAR_BYTES	KEY_BYTES "\x61\x62\x63\x64\x65\x66\x68"
#define ACCESS(what, at, size)	.access = { .kind = what, .addr = at, .key = KEY, .len = size }
#define MAPPED_1	"\0\0\0\0\0\0\0\0\0\0\xff\xff\x0a\x4d\0\x01"
#define MAPPED_2	"\0\0\0\0\0\0\0\0\0\0\xff\xff\x0a\x4d\0\x02"
#define PORTS		.sport = 4000, .dport = 4001
#define PORT_BYTES	"\x0f\xa0\x0f\xa1"
#define DATA		.seq = SEQ, .ack = 0x1112131415161718, .len = 0x12345, PORTS, \
			.flags = RDSX_FLAG_ACK_REQUIRED | RDSX_FLAG_RETRANSMITTED, .credits = 7
/* Up to the checksum. */
#define DATA_BYTES	SEQ_BYTES "\x11\x12\x13\x14\x15\x16\x17\x18\0\x01\x23\x45" \
			PORT_BYTES "\x06\x07\0\0\0\0"

enum {
	PLAIN, WITH_COOKIE, WITH_RDMA, ACK, MAP,
	WROTE, READ, ATOMIC, HELLO, EVENT, PACKED, MORE, PROBE, PIECE, NOTE, CALL, ANSWER,
	FAR_WROTE, FAR_READ, FAR_MORE, FAR_ATOMIC, RANGE_EVENT,
};

/* Those before WROTE are mainline's own. */
static const struct rdsx_header headers[] = {
	[PLAIN]		= { DATA },
	[WITH_COOKIE]	= { DATA, .cookie = COOKIE },
	[WITH_RDMA]	= { DATA, ACCESS(RDSX_ACCESS_UNKNOWN, 0, 0) },
	[ACK]		= { .ack = 9 },
	[MAP]		= { .len = RDSX_CONGESTION_MAP_BYTES, .flags = RDSX_FLAG_CONGESTION_MAP },
	[WROTE]		= { DATA, ACCESS(RDSX_ACCESS_WRITE, 0x80000123, 0x2000) },
	[READ]		= { DATA, ACCESS(RDSX_ACCESS_READ, 0x80000123, 0x2000) },
	[ATOMIC]	= { DATA, ACCESS(RDSX_ACCESS_ATOMIC, 0x80000128, 8) },
	[HELLO]		= { .kind = RDSX_FRAME_HELLO, .seq = SEQ, .len = RDSX_HELLO_MAGIC },
	[EVENT]		= { .kind = RDSX_FRAME_EVENT, .len = KEY },
	[PACKED]	= { .kind = RDSX_FRAME_PACKED, .seq = SEQ, .len = 38 },
	[MORE]		= { DATA, ACCESS(RDSX_ACCESS_AFTER_SILENT, 0x80000123, 0x2000) },
	[PROBE]		= { .kind = RDSX_FRAME_PROBE, .ack = 9 },
	[PIECE]		= { .kind = RDSX_FRAME_PIECE, .len = 0x12345, PORTS },
	[NOTE]		= { .kind = RDSX_FRAME_NOTE, .ack = 9 },
	[CALL]		= { .kind = RDSX_FRAME_CALL, .ack = 9 },
	[ANSWER]	= { .kind = RDSX_FRAME_ANSWER, .ack = 9 },
	[FAR_WROTE]	= { DATA, ACCESS(RDSX_ACCESS_WRITE, FAR, 0x2000) },
	[FAR_READ]	= { DATA, ACCESS(RDSX_ACCESS_READ, FAR, 0x2000) },
	[FAR_MORE]	= { DATA, ACCESS(RDSX_ACCESS_AFTER_SILENT, FAR, 0x2000) },
	[FAR_ATOMIC]	= { DATA, ACCESS(RDSX_ACCESS_ATOMIC, FAR, 8) },
	[RANGE_EVENT]	= { .kind = RDSX_FRAME_EVENT, .len = KEY,
			    ACCESS(RDSX_ACCESS_WRITE, FAR, 0x2000) },
};

static const u8 golden[][RDSX_HEADER_BYTES] = {
	[PLAIN]		= DATA_BYTES "\x57\x09",
	[WITH_COOKIE]	= DATA_BYTES "\x97\x90" COOKIE_BYTES,
	[WITH_RDMA]	= DATA_BYTES "\xbb\x91\x02" KEY_BYTES,
	[ACK]		= { [15] = 9, [30] = 0xff, 0xf6 },
	[MAP]		= { [18] = 0x20, [24] = 0x01, [30] = 0xde, 0xff },
	[WROTE]		= DATA_BYTES "\x1a\x5e\x02" KEY_BYTES "\x10" RANGE_BYTES,
	[READ]		= DATA_BYTES "\x1a\x5d\x02" KEY_BYTES "\x11" RANGE_BYTES,
	[ATOMIC]	= DATA_BYTES "\x83\x10\x12" KEY_BYTES "\x80\0\x01\x28",
	[HELLO]		= { 1, 2, 3, 4, 5, 6, 7, 8, [16] = 'r', 'd', 's', 'x', [26] = 2,
			    [30] = 0x08, 0x0f },
	[EVENT]		= { [16] = 0xaa, 0xbb, 0xcc, 0xdd, [26] = 3, [30] = 0x85, 0x66 },
	[PACKED]	= { 1, 2, 3, 4, 5, 6, 7, 8, [19] = 38, [26] = 1, [30] = 0xee, 0xc5 },
	[MORE]		= DATA_BYTES "\x1a\x5b\x02" KEY_BYTES "\x13" RANGE_BYTES,
	[PROBE]		= { [15] = 9, [26] = 4, [30] = 0xfb, 0xf6 },
	[PIECE]		= { [17] = 0x01, 0x23, 0x45, 0x0f, 0xa0, 0x0f, 0xa1, [26] = 5,
			    [30] = 0xb8, 0x78 },
	[NOTE]		= { [15] = 9, [26] = 6, [30] = 0xf9, 0xf6 },
	[CALL]		= { [15] = 9, [26] = 7, [30] = 0xf8, 0xf6 },
	[ANSWER]	= { [15] = 9, [26] = 8, [30] = 0xf7, 0xf6 },
	[FAR_WROTE]	= DATA_BYTES "\x5b\xff\x14" FAR_BYTES "\0\0\x20\0",
	[FAR_READ]	= DATA_BYTES "\x5a\xff\x15" FAR_BYTES "\0\0\x20\0",
	[FAR_MORE]	= DATA_BYTES "\x59\xff\x16" FAR_BYTES "\0\0\x20\0",
	[FAR_ATOMIC]	= DATA_BYTES "\x78\xf7\x17" FAR_BYTES "\0\0\0\x08",
	[RANGE_EVENT]	= ZERO_BYTES ZERO_BYTES KEY_BYTES "\0\0\0\0\0\0\3\0\0\0\x8a\x5c"
			  "\x14" FAR_BYTES "\0\0\x20\0",
};

static const u8 golden_records[14 + 24] =
	"\0\0\0\0\0\x02" PORT_BYTES "\0\0hi"	/* then one with a cookie */
	"\0\0\0\x03\0\x03" PORT_BYTES "\x06\x09" COOKIE_BYTES "bye";

/* As IB delivers a request: filled up with zeroes. */
static const u8 mainline_request[56] = { 10, 77, 0, 1, 10, 77, 0, 2, 3, 1, 0, 3, 5 };
static const u8 rdsx_request[32] = {
	10, 77, 0, 1, 10, 77, 0, 2, 3, 1, 0, 3, 5, [24] = 0, 0, 0x01, 0x02, 0xd5, 0x78, 0x07, 8,
};

static const u8 lane_request[32] = {
	10, 77, 0, 1, 10, 77, 0, 2, 3, 1, 0, 3, 5, 9, [26] = 0x01, 0x02, 0xd5, 0x78, 0x0f, 8,
};

/* The ticket is SEQ. */
static const u8 join_request[32] = {
	10, 77, 0, 1, 10, 77, 0, 2, 0x78, 0x01, 1, 2, 5, 9, 3, 4, 5, 6, 7, 8,
	0xaa, 0xbb, 0xcc, 0xdd, 0, 0, 0x01, 0x02, 0xd5, 0x78, 0x88, 8,
};

/* The last byte of each row is beyond the note. */
static const struct {
	struct rdsx_note note;
	u8 bytes[RDSX_NOTE_BYTES + 1];
} notes[] = {
	{ { .type = RDSX_NOTE_REPORT }, "\1" },
	{ { .type = RDSX_NOTE_REPORT, .flags = RDSX_REPORT_REFUSED, .taken = 9, .arrived = SEQ },
	  "\1\1\0\0\0\0\0\0\0\0\0\0\0\0\0\x09" SEQ_BYTES "\xff" },
	{ { .type = RDSX_NOTE_REPORT, .flags = RDSX_REPORT_KEY_ALIVE }, "\1\2" },
	{ { .type = RDSX_NOTE_REFUSAL, .port = 4001 }, "\2\0\x0f\xa1" },
	{ { .type = RDSX_NOTE_RESUME }, "\3" },
	{ { .type = RDSX_NOTE_CHECK, .flags = RDSX_CHECK_READS, .key = KEY, .addr = SEQ, .len = 8 },
	  "\4\1\0\0" KEY_BYTES SEQ_BYTES "\0\0\0\0\0\0\0\x08\xff" },
	{ { .type = RDSX_NOTE_CHECK, .flags = RDSX_CHECK_WRITES }, "\4\2" },
	{ { .type = RDSX_NOTE_VERDICT, .flags = RDSX_VERDICT_ALLOWED }, "\5\1" },
	{ { .type = RDSX_NOTE_ACK_NOW }, "\6" },
};

/* Likewise. */
static const struct {
	struct rdsx_call call;
	u8 bytes[RDSX_CALL_BYTES + 1];
} calls[] = {
	{ { .type = RDSX_CALL_LOOKUP, .key = KEY, .id = SEQ, .addr = 0x1234567890,
	    .cookie_offset = 0xc0005123 },
	  "\1\0\0\0" KEY_BYTES SEQ_BYTES
	  "\0\0\0\x12\x34\x56\x78\x90"
	  "\0\0\0\0\xc0\0\x51\x23" ZERO_BYTES ZERO_BYTES ZERO_BYTES "\xff" },
	{ { .type = RDSX_CALL_LOOKUP, .key = KEY, .id = SEQ, .cookie_offset = 0x123,
	    .span = 0x81020304 },
	  "\1\0\0\0" KEY_BYTES SEQ_BYTES ZERO_BYTES
	  "\0\0\0\0\0\0\x01\x23"
	  "\0\0\0\0\x81\x02\x03\x04" ZERO_BYTES ZERO_BYTES "\xff" },
	{ { .type = RDSX_CALL_ADD, .slot = 5, .key = KEY, .id = SEQ, .addr = 0x80000128,
	    .operands = { .compare_add = -2ULL, .compare_add_mask = 0x8000000080000000 } },
	  "\2\5\0\0" KEY_BYTES SEQ_BYTES
	  "\0\0\0\0\x80\0\x01\x28"
	  "\xff\xff\xff\xff\xff\xff\xff\xfe"
	  "\x80\0\0\0\x80\0\0\0" ZERO_BYTES ZERO_BYTES "\xff" },
	{ { .type = RDSX_CALL_SWAP, .slot = 63, .key = KEY, .id = SEQ, .addr = FAR,
	    .operands = { true, 0x1112131415161718, 0x2122232425262728, 0x3132333435363738,
			  0x4142434445464748 } },
	  "\3\x3f\0\0" KEY_BYTES SEQ_BYTES
	  "\0\x61\x62\x63\x64\x65\x66\x68"
	  "\x11\x12\x13\x14\x15\x16\x17\x18"
	  "\x21\x22\x23\x24\x25\x26\x27\x28"
	  "\x31\x32\x33\x34\x35\x36\x37\x38"
	  "\x41\x42\x43\x44\x45\x46\x47\x48\xff" },
	{ { .type = RDSX_CALL_SYNC, .slot = 1, .key = KEY, .id = SEQ, .addr = FAR,
	    .len = 0x1234567 },
	  "\4\1\0\0" KEY_BYTES SEQ_BYTES
	  "\0\x61\x62\x63\x64\x65\x66\x68"
	  "\0\0\0\0\x01\x23\x45\x67" ZERO_BYTES ZERO_BYTES ZERO_BYTES "\xff" },
};

/* Each row has at least one byte beyond the answer and its chart. */
static const struct {
	struct rdsx_answer answer;
	struct rdsx_chart_entry chart[2];
	u8 bytes[RDSX_ANSWER_BYTES + 2 * RDSX_WINDOW_BYTES + 1];
} answers[] = {
	{ { .status = RDSX_ANSWER_DONE, .slot = 63, .id = SEQ, .value = 0x1112131415161718 }, {},
	  "\0\x3f\0\0\0\0\0\0" SEQ_BYTES "\x11\x12\x13\x14\x15\x16\x17\x18"
	  ZERO_BYTES ZERO_BYTES "\xff" },
	{ { .status = RDSX_ANSWER_REFUSED }, {}, "\1" },
	{ { .status = RDSX_ANSWER_FAILED }, {}, "\2" },
	{ { .status = RDSX_ANSWER_LOST }, {}, "\3" },
	{ { .flags = RDSX_CHART_READS }, {}, "\0\0\1" },
	{ { .flags = RDSX_CHART_WRITES }, {}, "\0\0\2" },
	{ { .flags = RDSX_CHART_ONCE }, {}, "\0\0\x08" },
	{ { .flags = RDSX_CHART_SYNCS }, {}, "\0\0\x10" },
	/* The last chart of a region of 0x8100edd bytes. */
	{ { .slot = 5, .flags = RDSX_CHART_READS | RDSX_CHART_WRITES | RDSX_CHART_RANGES,
	    .nr_windows = 2, .id = SEQ, .value = 0x40000000200123, .start = 0x40000008200000,
	    .end = 0x40000008301000 },
	  { { .len = 0x100000, .key = KEY }, { .len = 0x1000, .key = 0x01020304 } },
	  "\0\5\7\2\0\0\0\0" SEQ_BYTES "\0\x40\0\0\0\x20\x01\x23"
	  "\0\x40\0\0\x08\x20\0\0"
	  "\0\x40\0\0\x08\x30\x10\0"
	  "\0\x10\0\0" KEY_BYTES "\0\0\x10\0\1\2\3\4\xff" },
};

static bool encodes_as(const struct rdsx_header *header, bool extended, const u8 *bytes)
{
	u64 frame[RDSX_HEADER_BYTES / 8];

	memset(frame, 0xee, sizeof(frame));
	rdsx_header_encode(frame, header, extended);
	return !memcmp(frame, bytes, sizeof(frame));
}

static int decode(struct rdsx_header *header, const void *bytes, bool extended)
{
	u64 frame[RDSX_HEADER_BYTES / 8];

	memcpy(frame, bytes, sizeof(frame));
	memset(header, 0xee, sizeof(*header));
	return rdsx_header_decode(header, frame, extended);
}

static bool decodes_as(const void *bytes, bool extended, const struct rdsx_header *expected)
{
	struct rdsx_header header;

	return !decode(&header, bytes, extended) && same_header(&header, expected);
}

TEST(headers_match_golden_bytes)
{
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		for (int extended = i >= WROTE; extended < 2; extended++) {
			EXPECT_TRUE(encodes_as(&headers[i], extended, golden[i]))
				TH_LOG("row %zu, extended %d", i, extended);
			EXPECT_TRUE(decodes_as(golden[i], extended, &headers[i]))
				TH_LOG("row %zu, extended %d", i, extended);
		}
	}
}

TEST(mainline_is_sent_only_its_own_extensions)
{
	EXPECT_TRUE(encodes_as(&headers[WROTE], false, golden[WITH_RDMA]));
	EXPECT_TRUE(encodes_as(&headers[READ], false, golden[WITH_RDMA]));
	EXPECT_TRUE(encodes_as(&headers[ATOMIC], false, golden[PLAIN]));
	EXPECT_TRUE(encodes_as(&headers[FAR_WROTE], false, golden[WITH_RDMA]));
	EXPECT_TRUE(encodes_as(&headers[FAR_ATOMIC], false, golden[PLAIN]));
}

TEST(only_a_greeting_is_recognised_before_the_greeting)
{
	static const u8 no_magic[RDSX_HEADER_BYTES] = { [15] = 9, [26] = 2 };

	EXPECT_TRUE(decodes_as(golden[HELLO], false, &headers[HELLO]));
	EXPECT_TRUE(decodes_as(no_magic, false, &headers[ACK]));
	EXPECT_TRUE(decodes_as(golden[NOTE], false, &headers[ACK]));
	EXPECT_TRUE(decodes_as(golden[EVENT], false, &(struct rdsx_header){ .len = KEY }));
	EXPECT_TRUE(decodes_as(golden[WROTE], false, &headers[WITH_RDMA]));
	EXPECT_TRUE(decodes_as(golden[ATOMIC], false, &headers[PLAIN]));
	EXPECT_TRUE(decodes_as(golden[CALL], false, &headers[ACK]));
	EXPECT_TRUE(decodes_as(golden[ANSWER], false, &headers[ACK]));
	for (int i = FAR_WROTE; i <= FAR_ATOMIC; i++)
		EXPECT_TRUE(decodes_as(golden[i], false, &headers[PLAIN]));
}

/* Earlier releases understand only the others. */
TEST(far_extensions_begin_at_4_gib)
{
	static const struct {
		struct rdsx_header header;
		unsigned int len;
		u8 list[RDSX_EXTENSION_BYTES];
	} rows[] = {
		{ { ACCESS(RDSX_ACCESS_READ, 0xffffffff, 1) }, 14,
		  "\x02" KEY_BYTES "\x11\xff\xff\xff\xff\0\0\0\1" },
		{ { ACCESS(RDSX_ACCESS_READ, 1ULL << 32, 1) }, 16,
		  "\x15" KEY_BYTES "\0\0\1\0\0\0\0\0\0\0\1" },
		{ { ACCESS(RDSX_ACCESS_READ, (1ULL << 56) - 1, 1) }, 16,
		  "\x15" KEY_BYTES "\xff\xff\xff\xff\xff\xff\xff\0\0\0\1" },
		{ { ACCESS(RDSX_ACCESS_UNKNOWN, FAR, 1) }, 5, "\x02" KEY_BYTES },
	};
	u8 out[RDSX_EXTENSION_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		EXPECT_TRUE(rdsx_extensions_encode(out, &rows[i].header, true) == rows[i].len &&
			    !memcmp(rows[i].list, out, rows[i].len))
			TH_LOG("row %zu", i);
	}
}

TEST(far_atomic_has_8_bytes_whatever_it_says)
{
	static const u8 bytes[RDSX_HEADER_BYTES] = DATA_BYTES "\0\0\x17" FAR_BYTES "\1\2\3\4";

	EXPECT_TRUE(decodes_as(bytes, true, &headers[FAR_ATOMIC]));
}

TEST(greeting_payload)
{
	static const u8 bytes[RDSX_GREETING_BYTES + 1] = SEQ_BYTES "\x0f\xa0\2\1" KEY_BYTES "\xff";
	static const struct rdsx_greeting nothing, whole = {
		.age_ms = SEQ,
		.port = 4000,
		.culprit = RDSX_CULPRIT_RECIPIENT,
		.flows = true,
		.refused_key = KEY,
	};
	struct rdsx_greeting got;
	u8 out[RDSX_GREETING_BYTES];

	rdsx_greeting_encode(out, &whole);
	EXPECT_EQ(0, memcmp(out, bytes, sizeof(out)));
	for (unsigned int len = 0; len <= sizeof(bytes); len++) {
		rdsx_greeting_decode(&got, bytes, len);
		EXPECT_TRUE(same_greeting(len >= RDSX_GREETING_BYTES ? &whole : &nothing, &got))
			TH_LOG("%u bytes", len);
	}
}

TEST(greeting_without_flows_is_that_of_earlier_releases)
{
	u8 bytes[RDSX_GREETING_BYTES] = SEQ_BYTES "\x0f\xa0\1", out[RDSX_GREETING_BYTES];
	struct rdsx_greeting got, old = {
		.age_ms = SEQ,
		.port = 4000,
		.culprit = RDSX_CULPRIT_SENDER,
	};

	rdsx_greeting_encode(out, &old);
	EXPECT_EQ(0, memcmp(out, bytes, sizeof(out)));
	/* Unknown flags mean nothing. */
	bytes[11] = 0xfc;
	rdsx_greeting_decode(&got, bytes, sizeof(bytes));
	EXPECT_TRUE(same_greeting(&old, &got));
}

TEST(indirect_is_the_second_flag_of_a_greeting)
{
	for (int flags = 0; flags < 4; flags++) {
		struct rdsx_greeting got, sent = { .flows = flags & 1, .indirect = flags & 2 };
		u8 bytes[RDSX_GREETING_BYTES] = { [11] = flags }, out[RDSX_GREETING_BYTES];

		rdsx_greeting_encode(out, &sent);
		rdsx_greeting_decode(&got, bytes, sizeof(bytes));
		EXPECT_TRUE(!memcmp(out, bytes, sizeof(out)) && same_greeting(&sent, &got))
			TH_LOG("flags %d", flags);
	}
}

static bool decode_news(struct rdsx_rail_news *news, const u8 *bytes, size_t len)
{
	u8 *copy = exact_copy(bytes, len);
	bool found = rdsx_news_decode(news, copy, len);

	free(copy);
	return found;
}

TEST(news_follows_the_greeting)
{
	static const u8 bytes[16 + 64 + 1] =
		"sixteen bytes..." SEQ_BYTES KEY_BYTES "\x80\x21\x0b\x09"
		MAPPED_1 ZERO_BYTES ZERO_BYTES MAPPED_2 "\xff";
	static const struct rdsx_rail_news news = {
		.ticket = SEQ,
		.edition = KEY,
		.failed = 0x8021,
		.set = 0x0b,
		.up = 0x09,
		.rails = { MAPPED_1, "", MAPPED_2 },
	};
	u8 out[16 + 64] = "sixteen bytes...";
	struct rdsx_rail_news got;

	rdsx_news_encode(out, &news);
	EXPECT_EQ(0, memcmp(out, bytes, sizeof(out)));
	for (size_t len = 0; len < sizeof(out); len++) {
		EXPECT_FALSE(decode_news(&got, bytes, len))
			TH_LOG("cut to %zu bytes", len);
	}
	for (size_t len = sizeof(out); len <= sizeof(bytes); len++) {
		EXPECT_TRUE(decode_news(&got, bytes, len) && same_news(&news, &got))
			TH_LOG("%zu bytes", len);
	}
}

TEST(news_has_slot_0_and_no_rail_up_that_is_not_set)
{
	/* The bits for "set" and "up" as they are sent, and as they are read. */
	static const u8 rows[][4] = {
		{ 0x00, 0x00, 0x01, 0x00 }, { 0x00, 0xff, 0x01, 0x01 }, { 0x04, 0x0e, 0x05, 0x04 },
		{ 0xf0, 0xf0, 0x01, 0x00 }, { 0xff, 0xff, 0x0f, 0x0f }, { 0x0f, 0x02, 0x0f, 0x02 },
	};
	struct rdsx_rail_news got;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		u8 bytes[80] = { [30] = rows[i][0], rows[i][1] };

		ASSERT_TRUE(decode_news(&got, bytes, sizeof(bytes)));
		EXPECT_TRUE(got.set == rows[i][2] && got.up == rows[i][3])
			TH_LOG("row %zu gives %#x and %#x", i, got.set, got.up);
	}
}

static int decode_note(struct rdsx_note *note, const u8 *bytes, size_t len)
{
	u8 *copy = exact_copy(bytes, len);
	int err = rdsx_note_decode(note, copy, len);

	free(copy);
	return err;
}

TEST(notes_match_golden_bytes)
{
	struct rdsx_note got;
	u8 out[24];

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++) {
		memset(out, 0xee, sizeof(out));
		rdsx_note_encode(out, &notes[i].note);
		EXPECT_EQ(0, memcmp(notes[i].bytes, out, sizeof(out)))
			TH_LOG("row %zu", i);
		for (size_t len = sizeof(out); len <= sizeof(notes[i].bytes); len++) {
			EXPECT_TRUE(!decode_note(&got, notes[i].bytes, len) &&
				    same_note(&notes[i].note, &got))
				TH_LOG("row %zu, %zu bytes", i, len);
		}
	}
}

TEST(short_and_unknown_notes_are_refused)
{
	u8 bytes[RDSX_NOTE_BYTES] = { 6 };
	struct rdsx_note got;

	for (size_t len = 0; len < 24; len++) {
		EXPECT_EQ(-EBADMSG, decode_note(&got, bytes, len))
			TH_LOG("cut to %zu bytes", len);
	}
	for (int type = 0; type < 256; type++) {
		bytes[0] = type;
		EXPECT_EQ(type >= 1 && type <= 6 ? 0 : -EBADMSG,
			  decode_note(&got, bytes, sizeof(bytes)))
			TH_LOG("type %d", type);
	}
}

TEST(report_cannot_have_taken_more_than_arrived)
{
	static const u8 all[RDSX_NOTE_BYTES] = { 1, [15] = 9, [23] = 9 };
	static const u8 one_more[RDSX_NOTE_BYTES] = { 1, [15] = 10, [23] = 9 };
	static const u8 top_bit[RDSX_NOTE_BYTES] = { 1, [8] = 0x80, [23] = 9 };
	struct rdsx_note got;

	EXPECT_EQ(0, decode_note(&got, all, sizeof(all)));
	EXPECT_EQ(-EBADMSG, decode_note(&got, one_more, sizeof(one_more)));
	EXPECT_EQ(-EBADMSG, decode_note(&got, top_bit, sizeof(top_bit)));
}

static int decode_call(struct rdsx_call *call, const u8 *bytes, size_t len)
{
	u8 *copy = exact_copy(bytes, len);
	int err = rdsx_call_decode(call, copy, len);

	free(copy);
	return err;
}

TEST(calls_match_golden_bytes)
{
	struct rdsx_call got;
	u8 out[56];

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		memset(out, 0xee, sizeof(out));
		rdsx_call_encode(out, &calls[i].call);
		EXPECT_EQ(0, memcmp(calls[i].bytes, out, sizeof(out)))
			TH_LOG("row %zu", i);
		for (size_t len = sizeof(out); len <= sizeof(calls[i].bytes); len++) {
			EXPECT_TRUE(!decode_call(&got, calls[i].bytes, len) &&
				    same_call(&calls[i].call, &got))
				TH_LOG("row %zu, %zu bytes", i, len);
		}
	}
}

TEST(reserved_bytes_of_a_call_are_not_read)
{
	u8 bytes[RDSX_CALL_BYTES];
	struct rdsx_call got;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		memcpy(bytes, calls[i].bytes, sizeof(bytes));
		memset(bytes + 2, 0xff, 2);
		if (bytes[0] == 1 || bytes[0] == 4) {
			memset(bytes + 24, 0xff, 4);
			memset(bytes + 32, 0xff, 4);
			memset(bytes + 40, 0xff, 16);
		}
		if (bytes[0] == 4)
			memset(bytes + 36, 0xff, 4);
		EXPECT_TRUE(!decode_call(&got, bytes, sizeof(bytes)) &&
			    same_call(&calls[i].call, &got))
			TH_LOG("row %zu", i);
	}
}

TEST(malformed_calls_are_refused)
{
	struct rdsx_call got;

	for (size_t len = 0; len < 56; len++) {
		EXPECT_EQ(-EBADMSG, decode_call(&got, calls[0].bytes, len))
			TH_LOG("cut to %zu bytes", len);
	}
	for (int value = 0; value < 256; value++) {
		u8 typed[RDSX_CALL_BYTES] = { value }, slotted[RDSX_CALL_BYTES] = { 1, value };

		EXPECT_EQ(value >= 1 && value <= 4 ? 0 : -EBADMSG,
			  decode_call(&got, typed, sizeof(typed)))
			TH_LOG("type %d", value);
		EXPECT_EQ(value < 64 ? 0 : -EBADMSG, decode_call(&got, slotted, sizeof(slotted)))
			TH_LOG("slot %d", value);
	}
}

static int decode_answer(struct rdsx_answer *answer, const u8 *bytes, size_t len)
{
	u8 *copy = exact_copy(bytes, len);
	int err = rdsx_answer_decode(answer, copy, len);

	free(copy);
	return err;
}

TEST(answers_match_golden_bytes)
{
	u8 out[sizeof(answers[0].bytes)];
	struct rdsx_chart_entry entry;
	struct rdsx_answer got;

	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		const struct rdsx_answer *answer = &answers[i].answer;
		size_t size = 40 + 8 * answer->nr_windows;

		memset(out, 0xee, sizeof(out));
		rdsx_answer_encode(out, answer);
		for (int w = 0; w < answer->nr_windows; w++) {
			entry = rdsx_chart_entry_decode(answers[i].bytes, w);
			EXPECT_EQ(answers[i].chart[w].len, entry.len);
			EXPECT_EQ(answers[i].chart[w].key, entry.key);
			rdsx_chart_entry_encode(out, w, answers[i].chart[w]);
		}
		EXPECT_TRUE(!memcmp(answers[i].bytes, out, size) && out[size] == 0xee)
			TH_LOG("row %zu", i);
		for (size_t len = size; len <= size + 1; len++) {
			EXPECT_TRUE(!decode_answer(&got, answers[i].bytes, len) &&
				    same_answer(answer, &got))
				TH_LOG("row %zu, %zu bytes", i, len);
		}
	}
}

TEST(malformed_answers_are_refused)
{
	struct rdsx_answer got;

	for (size_t len = 0; len < 40; len++) {
		EXPECT_EQ(-EBADMSG, decode_answer(&got, answers[0].bytes, len))
			TH_LOG("cut to %zu bytes", len);
	}
	for (int value = 0; value < 256; value++) {
		u8 stated[RDSX_ANSWER_BYTES] = { value }, slotted[RDSX_ANSWER_BYTES] = { 0, value };

		EXPECT_EQ(value <= 3 ? 0 : -EBADMSG, decode_answer(&got, stated, sizeof(stated)))
			TH_LOG("status %d", value);
		EXPECT_EQ(value < 64 ? 0 : -EBADMSG, decode_answer(&got, slotted, sizeof(slotted)))
			TH_LOG("slot %d", value);
	}
}

TEST(chart_is_whole_and_has_at_most_128_windows)
{
	u8 bytes[40 + 8 * 255] = {};
	struct rdsx_answer got;

	for (int count = 0; count < 256; count++) {
		bytes[3] = count;
		EXPECT_EQ(count <= 128 ? 0 : -EBADMSG, decode_answer(&got, bytes, 40 + 8 * count))
			TH_LOG("%d windows", count);
		EXPECT_EQ(-EBADMSG, decode_answer(&got, bytes, 39 + 8 * count))
			TH_LOG("%d windows, a byte short", count);
	}
}

/* These hold the reference too, by which the other tests judge. */
TEST(atomics_give_known_results)
{
	static const struct {
		struct rdsx_operands operands;
		u64 old, result;
		bool masked;
	} rows[] = {
		{ { .compare_add = 1 }, 0xffffffff, 0x100000000, false },
		{ { .compare_add = 2 }, ~0ULL, 1, false },
		/* A carry goes into a marked bit, but not out of it. */
		{ { .compare_add = 1, .compare_add_mask = 0x80 }, 0x17f, 0x180, true },
		{ { .compare_add = 1, .compare_add_mask = 0x80 }, 0x1ff, 0x100, true },
		{ { .compare_add = 0x80, .compare_add_mask = 0x80 }, 0x180, 0x100, true },
		{ { .compare_add = 0x6, .compare_add_mask = ~0ULL }, 0xc, 0xa, true },
		{ { true, 7, ~0ULL, 9, ~0ULL }, 7, 9, false },
		{ { true, 7, ~0ULL, 9, ~0ULL }, 1ULL << 63 | 7, 1ULL << 63 | 7, false },
		{ { true, 0xa4, 0x0f, 9, ~0ULL }, 0x1234, 9, true },
		{ { true, 0x35, 0x0f, 9, ~0ULL }, 0x1234, 0x1234, true },
		{ { true, 0x1234, ~0ULL, 0xabcd, 0xff00 }, 0x1234, 0xab34, true },
		{ { true, 0, 0, 0xabcd, 0x00f0 }, 0x1234, 0x12c4, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct rdsx_operands *operands = &rows[i].operands;

		EXPECT_EQ(rows[i].result, rdsx_operands_result(operands, rows[i].old))
			TH_LOG("row %zu", i);
		EXPECT_EQ(rows[i].result, result_by_bits(operands, rows[i].old))
			TH_LOG("row %zu, by the reference", i);
		EXPECT_EQ(rows[i].masked, rdsx_operands_are_masked(operands))
			TH_LOG("row %zu", i);
	}
}

/* Every value of the operands and the word, in the lowest, middle and highest three bits. */
TEST(small_atomics_match_the_reference)
{
	static const int shifts[] = { 0, 30, 61 };

	for (u64 n = 0; n < ARRAY_SIZE(shifts) << 16; n++) {
		int shift = shifts[n >> 16];
		u64 old = (n & 7) << shift;
		struct rdsx_operands operands = {
			.compare_add = (n >> 3 & 7) << shift,
			.compare_add_mask = (n >> 6 & 7) << shift,
			.swap = (n >> 9 & 7) << shift,
			.swap_mask = (n >> 12 & 7) << shift,
			.swaps = n >> 15 & 1,
		};

		ASSERT_EQ(result_by_bits(&operands, old), rdsx_operands_result(&operands, old))
			TH_LOG("case %#llx", n);
	}
}

TEST(checksum_catches_every_flipped_bit)
{
	struct rdsx_header header;
	u8 bytes[RDSX_HEADER_BYTES];

	for (size_t bit = 0; bit < 8 * sizeof(bytes); bit++) {
		memcpy(bytes, golden[WROTE], sizeof(bytes));
		bytes[bit / 8] ^= 1 << bit % 8;
		EXPECT_EQ(-EBADMSG, decode(&header, bytes, true))
			TH_LOG("bit %zu", bit);
	}
}

/* The checksum is left at 0, which means "do not check". */
TEST(extension_lists_are_parsed_as_far_as_they_make_sense)
{
	static const struct {
		u8 list[RDSX_EXTENSION_BYTES];
		int header;
	} rows[] = {
		{ "\x01\3\3\3\3" COOKIE_BYTES, WITH_COOKIE },
		{ "\x05\3\3\x06\3\3\3\3\x02" KEY_BYTES, WITH_RDMA },
		{ "\x04\3\3\3\3\3\3\3\3\x02" KEY_BYTES, WITH_RDMA },
		{ "\x0b\x0c\x0d\x0e\x0b\x0c\x0f" COOKIE_BYTES, WITH_COOKIE },	/* just fits */
		{ "\17\17\17\17\17\17\17\17\x03" KEY_BYTES "\1\1\1", PLAIN },	/* one short */
		{ "\x07\3\3\3\3\x08\3" COOKIE_BYTES, WITH_COOKIE },
		{ "\x09\3\3\3\3\3\3\3\3\x02" KEY_BYTES, WITH_RDMA },
		{ "\x0a\3\3" COOKIE_BYTES, WITH_COOKIE },
		{ "\0" COOKIE_BYTES, PLAIN },
		{ "\x18" COOKIE_BYTES, PLAIN },
		{ "\17\x14" FAR_BYTES "\0\0\x20", PLAIN },			/* one short */
		{ "\x02" KEY_BYTES "\x14" COOKIE_BYTES, WITH_RDMA },
		{ "\x02" KEY_BYTES "\xff" COOKIE_BYTES, WITH_RDMA },
		{ "\x10" RANGE_BYTES, PLAIN },					/* of no key */
	};
	u8 bytes[RDSX_HEADER_BYTES] = DATA_BYTES;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		memcpy(bytes + 32, rows[i].list, sizeof(rows[i].list));
		EXPECT_TRUE(decodes_as(bytes, false, &headers[rows[i].header]))
			TH_LOG("row %zu from mainline", i);
		EXPECT_TRUE(decodes_as(bytes, true, &headers[rows[i].header]))
			TH_LOG("row %zu from rdsx", i);
	}
}

TEST(no_checksum_of_oracles_hides_a_cookie)
{
	u8 bytes[RDSX_HEADER_BYTES] = DATA_BYTES "\0\0\x0a\0\0" COOKIE_BYTES;

	for (unsigned int sum = 0; sum <= 0xffff; sum++) {
		bytes[33] = sum >> 8;
		bytes[34] = sum;
		ASSERT_TRUE(decodes_as(bytes, false, &headers[WITH_COOKIE]))
			TH_LOG("checksum %04x", sum);
	}
}

TEST(heartbeat_pong_says_that_we_do_heartbeats)
{
	struct rdsx_header pong = { .flags = RDSX_FLAG_HEARTBEAT_PONG | RDSX_FLAG_ACK_REQUIRED };
	static const u8 list[RDSX_EXTENSION_BYTES] = "\7\0\0\0\1";
	u64 frame[RDSX_HEADER_BYTES / 8];

	rdsx_header_encode(frame, &pong, false);
	EXPECT_EQ(0x12, ((u8 *)frame)[24]);
	EXPECT_EQ(0, memcmp(list, (u8 *)frame + 32, sizeof(list)));
}

TEST(key_and_cookie_can_arrive_together)
{
	static const u8 bytes[RDSX_HEADER_BYTES] = DATA_BYTES "\0\0\x02" KEY_BYTES COOKIE_BYTES;
	struct rdsx_header both = headers[WITH_RDMA];

	both.cookie = COOKIE;
	EXPECT_TRUE(decodes_as(bytes, false, &both));
}

TEST(key_after_an_atomic_inherits_no_range)
{
	static const u8 bytes[RDSX_HEADER_BYTES] =
		DATA_BYTES "\0\0\x12\1\2\3\4\5\6\7\x08\x02" KEY_BYTES;

	EXPECT_TRUE(decodes_as(bytes, true, &headers[WITH_RDMA]));
}

TEST(records_match_golden_bytes)
{
	static const struct rdsx_header records[] = {
		{ .seq = SEQ, .len = 2, PORTS },
		{ .seq = SEQ + 3, .len = 3, PORTS, .flags = 0x06, .cookie = COOKIE },
	};
	static const char * const payloads[] = { "hi", "bye" };
	u8 bytes[sizeof(golden_records)];
	struct rdsx_header header;
	const u8 *payload;
	size_t at = 0;

	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		int size = rdsx_record_encode(bytes + at, &records[i], SEQ, payloads[i]);

		ASSERT_EQ(size, rdsx_record_decode(&header, &payload, golden_records + at,
						   sizeof(bytes) - at, SEQ));
		ASSERT_TRUE(same_header(&records[i], &header));
		EXPECT_EQ(0, memcmp(payloads[i], payload, header.len));
		at += size;
	}
	ASSERT_EQ(sizeof(bytes), at);
	EXPECT_EQ(0, memcmp(golden_records, bytes, at));
	EXPECT_EQ(4048, RDSX_PACKED_BYTES);
}

static int record_size(const u8 *bytes, size_t len)
{
	u8 *copy = exact_copy(bytes, len);
	struct rdsx_header header;
	const u8 *payload;
	int size = rdsx_record_decode(&header, &payload, copy, len, SEQ);

	free(copy);
	return size;
}

TEST(malformed_records_are_refused)
{
	static const u8 most_extensions[64] = { [11] = 16 };
	static const u8 too_many_extensions[64] = { [11] = 17 };
	static const u8 longest_payload[64] = { [4] = 0xff, 0xff };

	for (size_t len = 0; len < 24; len++) {
		EXPECT_EQ(-EBADMSG, record_size(golden_records + 14, len))
			TH_LOG("cut to %zu bytes", len);
	}
	EXPECT_EQ(28, record_size(most_extensions, 64));
	EXPECT_EQ(-EBADMSG, record_size(too_many_extensions, 64));
	EXPECT_EQ(-EBADMSG, record_size(longest_payload, 64));
}

TEST(cut_extension_does_not_reach_into_the_payload)
{
	static const u8 bytes[21] = "\0\0\0\0\0\x01" PORT_BYTES "\0\x08" COOKIE_BYTES;
	struct rdsx_header header;
	const u8 *payload;

	ASSERT_EQ(21, rdsx_record_decode(&header, &payload, bytes, sizeof(bytes), SEQ));
	EXPECT_EQ(0U, header.cookie);
	EXPECT_EQ(0x23, *payload);
}

TEST(record_carries_a_far_extension)
{
	static const u8 bytes[29] =
		"\0\0\0\0\0\x01" PORT_BYTES "\0\x10\x14" FAR_BYTES "\0\0\x20\0!";
	struct rdsx_header got, sent = {
		.seq = SEQ, .len = 1, PORTS, ACCESS(RDSX_ACCESS_WRITE, FAR, 0x2000),
	};
	u8 out[sizeof(bytes)];
	const u8 *payload;

	ASSERT_EQ(sizeof(bytes), rdsx_record_bytes(&sent));
	rdsx_record_encode(out, &sent, SEQ, "!");
	EXPECT_EQ(0, memcmp(bytes, out, sizeof(bytes)));
	ASSERT_EQ(29, rdsx_record_decode(&got, &payload, bytes, sizeof(bytes), SEQ));
	EXPECT_TRUE(same_header(&sent, &got) && *payload == '!');
}

static int decode_handshake(struct rdsx_handshake *handshake, const u8 *bytes, size_t len,
			    bool request)
{
	u8 *copy = exact_copy(bytes, len);
	int err = rdsx_handshake_decode(handshake, copy, len, true, request);

	free(copy);
	return err;
}

TEST(scratch_key_is_for_rdsx_only)
{
	struct rdsx_handshake seen, ours = {
		.version = RDSX_VERSION_PROPOSED,
		.frame_bytes = RDSX_FRAGMENT_BYTES,
		.scratch_key = 0x01020304,
		.extended = true,
	};
	u8 bytes[RDSX_HANDSHAKE_BYTES];

	rdsx_handshake_encode(bytes, &ours, true);
	EXPECT_EQ(0, memcmp(bytes + 16, "\0\0\0\0\1\2\3\4", 8));
	ASSERT_EQ(0, rdsx_handshake_decode(&seen, bytes, sizeof(bytes), true, true));
	EXPECT_EQ(ours.scratch_key, seen.scratch_key);

	ours.extended = false;
	rdsx_handshake_encode(bytes, &ours, true);
	EXPECT_EQ(0, memcmp(bytes + 16, "\0\0\0\0\0\0\0\0", 8));
}

TEST(handshakes_encode_to_golden_bytes)
{
	struct rdsx_handshake ours = {
		.sender = MAPPED_1,
		.recipient = MAPPED_2,
		.frame_bytes = 32768,
		.version = RDSX_VERSION_OLDEST,
		.tos = 5,
		.features = RDSX_FEATURE_PACKED | RDSX_FEATURE_INVALIDATE | RDSX_FEATURE_EVENTS,
	};
	u8 bytes[sizeof(rdsx_request)];

	memset(bytes, 0xee, sizeof(bytes));
	EXPECT_EQ(sizeof(bytes), rdsx_handshake_encode(bytes, &ours, true));
	EXPECT_EQ(0, memcmp(mainline_request, bytes, sizeof(bytes)));
	ours.extended = true;
	ours.credits = 0x102;
	rdsx_handshake_encode(bytes, &ours, true);
	EXPECT_EQ(0, memcmp(rdsx_request, bytes, sizeof(bytes)));
	ours.features |= RDSX_FEATURE_FLOWS;
	ours.lane = 9;
	rdsx_handshake_encode(bytes, &ours, true);
	EXPECT_EQ(0, memcmp(lane_request, bytes, sizeof(bytes)));
	ours.extended = false;
	ours.credits = 0;
	rdsx_handshake_encode(bytes, &ours, true);
	EXPECT_EQ(0, memcmp(mainline_request, bytes, sizeof(bytes)));
}

TEST(join_matches_golden_bytes)
{
	struct rdsx_handshake theirs, ours = {
		.sender = MAPPED_1,
		.recipient = MAPPED_2,
		.ticket = SEQ,
		.credits = 0x102,
		.scratch_key = KEY,
		.frame_bytes = 32768,
		.version = RDSX_VERSION_JOIN,
		.tos = 5,
		.features = RDSX_FEATURE_FLOWS | RDSX_FEATURE_RAILS,
		.lane = 9,
		.extended = true,
	};
	u8 bytes[sizeof(join_request)];

	memset(bytes, 0xee, sizeof(bytes));
	EXPECT_EQ(sizeof(bytes), rdsx_handshake_encode(bytes, &ours, true));
	EXPECT_EQ(0, memcmp(join_request, bytes, sizeof(bytes)));
	for (int request = 0; request < 2; request++) {
		ASSERT_EQ(0, decode_handshake(&theirs, join_request, sizeof(bytes), request));
		EXPECT_TRUE(same_handshake(&ours, &theirs));
	}
}

/* To mainline some of its bytes are an ack, and others the mask of versions. */
TEST(only_a_join_has_a_ticket)
{
	struct rdsx_handshake seen;
	u8 bytes[sizeof(join_request)];

	ASSERT_EQ(0, decode_handshake(&seen, lane_request, sizeof(lane_request), true));
	seen.ticket = ~0ULL;
	rdsx_handshake_encode(bytes, &seen, true);
	EXPECT_EQ(0, memcmp(lane_request, bytes, sizeof(bytes)));

	memcpy(bytes, join_request, sizeof(bytes));
	bytes[8] = 0x03;
	ASSERT_EQ(0, decode_handshake(&seen, bytes, sizeof(bytes), true));
	EXPECT_EQ(0U, seen.ticket);
}

TEST(calls_and_atomics_have_their_feature_bits)
{
	struct rdsx_handshake theirs;
	u8 bytes[sizeof(lane_request)];

	memcpy(bytes, lane_request, sizeof(bytes));
	bytes[30] = 0x10;
	ASSERT_EQ(0, decode_handshake(&theirs, bytes, sizeof(bytes), true));
	EXPECT_EQ(RDSX_FEATURE_CALLS, theirs.features);
	bytes[30] = 0x20;
	ASSERT_EQ(0, decode_handshake(&theirs, bytes, sizeof(bytes), true));
	EXPECT_EQ(RDSX_FEATURE_ATOMICS, theirs.features);
}

TEST(lane_counts_only_with_its_feature)
{
	struct rdsx_handshake theirs;
	u8 bytes[sizeof(lane_request)];

	memcpy(bytes, lane_request, sizeof(bytes));
	for (int request = 0; request < 2; request++) {
		ASSERT_EQ(0, decode_handshake(&theirs, bytes, sizeof(bytes), request));
		EXPECT_EQ(9, theirs.lane);
	}
	bytes[30] = 0xf7;
	ASSERT_EQ(0, decode_handshake(&theirs, bytes, sizeof(bytes), true));
	EXPECT_EQ(0, theirs.lane);
	/* The feature, but no signature. */
	memcpy(bytes + 28, "\xd5\x79\x0f", 3);
	ASSERT_EQ(0, decode_handshake(&theirs, bytes, sizeof(bytes), true));
	EXPECT_EQ(0, theirs.lane);
}

TEST(ipv6_handshake_differs_only_in_its_addresses)
{
	struct rdsx_handshake seen;
	u8 golden[RDSX_HANDSHAKE_BYTES] = { 0xfd, [15] = 1, 0xfe, 0x80, [31] = 2 };
	u8 bytes[sizeof(golden)];

	memcpy(golden + 32, lane_request + 8, sizeof(lane_request) - 8);
	ASSERT_EQ(0, rdsx_handshake_decode(&seen, golden, sizeof(golden), false, true));
	EXPECT_EQ(0, memcmp(golden, seen.sender, 16));
	EXPECT_EQ(0, memcmp(golden + 16, seen.recipient, 16));
	EXPECT_EQ(5, seen.tos);
	EXPECT_EQ(9, seen.lane);
	EXPECT_EQ(sizeof(bytes), rdsx_handshake_encode(bytes, &seen, false));
	EXPECT_EQ(0, memcmp(golden, bytes, sizeof(bytes)));
	EXPECT_EQ(-EBADMSG, rdsx_handshake_decode(&seen, golden, 51, false, true));
}

TEST(rdsx_handshake_is_understood)
{
	struct rdsx_handshake theirs;

	ASSERT_EQ(0, decode_handshake(&theirs, rdsx_request, sizeof(rdsx_request), true));
	EXPECT_EQ(0, memcmp(MAPPED_1, theirs.sender, 16));
	EXPECT_EQ(0, memcmp(MAPPED_2, theirs.recipient, 16));
	EXPECT_EQ(5, theirs.tos);
	EXPECT_EQ(0x102U, theirs.credits);
	EXPECT_EQ(32768U, theirs.frame_bytes);
	EXPECT_EQ(0x07, theirs.features);
	EXPECT_TRUE(theirs.extended);
}

TEST(without_the_signature_the_peer_is_mainline)
{
	struct rdsx_handshake theirs;
	u8 bytes[sizeof(mainline_request)];

	memcpy(bytes, mainline_request, sizeof(bytes));
	memcpy(bytes + 28, "\xd5\x79\x07\x08", 4);
	/* Mainline on 32-bit x86 sends 28 bytes. */
	for (size_t len = 28; len <= sizeof(bytes); len++) {
		ASSERT_EQ(0, decode_handshake(&theirs, bytes, len, true));
		EXPECT_FALSE(theirs.extended);
		EXPECT_EQ(0, theirs.features);
		EXPECT_EQ(4096U, theirs.frame_bytes);
	}
}

TEST(fragment_size_tells_the_peers_apart)
{
	struct rdsx_handshake theirs;
	u8 bytes[sizeof(rdsx_request)];

	for (int i = 0; i < 4; i++) {
		bool signature = i & 1, sized = i & 2;

		memcpy(bytes, signature ? rdsx_request : mainline_request, sizeof(bytes));
		bytes[14] = sized ? 0x40 : 0;
		ASSERT_EQ(0, decode_handshake(&theirs, bytes, sizeof(bytes), true));
		EXPECT_EQ(sized ? 16384 : 0, theirs.fragment_bytes);
		EXPECT_EQ(sized && !signature, rdsx_handshake_is_oracles(&theirs));
		EXPECT_EQ(signature && !sized ? 0x100000U : 0x110000U,
			  rdsx_handshake_longest_datagram(&theirs));
	}
	ASSERT_EQ(0, decode_handshake(&theirs, join_request, sizeof(join_request), true));
	EXPECT_EQ(0x110000U, rdsx_handshake_longest_datagram(&theirs));
}

TEST(fragment_sizes_settle_as_at_oracle)
{
	/* Our room, their offer, and the outcome at versions 4.1 and 3.1. */
	static const u32 rows[][4] = {
		{ 32768, 0, 4096, 4096 },	{ 32768, 16384, 16384, 16384 },
		{ 32768, 8192, 8192, 8192 },	{ 32768, 4096, 4096, 4096 },
		{ 32768, 12288, 4096, 4096 },	{ 32768, 32768, 16384, 4096 },
		{ 12288, 16384, 8192, 4096 },	{ 8192, 12288, 8192, 4096 },
		{ 4096, 16384, 4096, 4096 },	{ 32768, 1, 4096, 4096 },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(rows); i++) {
		const u32 *row = rows[i / 2];
		struct rdsx_handshake theirs = {
			.fragment_bytes = row[1], .version = i % 2 ? 0x0301 : 0x0401,
		};

		EXPECT_EQ(row[2 + i % 2], rdsx_fragment_agreed(row[0], &theirs))
			TH_LOG("room %u, offer %u, version %x", row[0], row[1], theirs.version);
	}
}

TEST(malformed_handshakes_are_refused)
{
	struct rdsx_handshake theirs;

	/* From 30 bytes on there is a signature, but no frame size. */
	for (size_t len = 0; len < sizeof(rdsx_request); len++) {
		EXPECT_EQ(len == 28 || len == 29 ? 0 : -EBADMSG,
			  decode_handshake(&theirs, rdsx_request, len, true))
			TH_LOG("cut to %zu bytes", len);
	}
}

TEST(versions_settle_as_in_mainline)
{
	/* The version, its mask, and the outcome in a request and in a reply; 0 is a refusal. */
	static const u16 rows[][4] = {
		{ 0x0000, 0x0000, 0x0400, 0x0401 }, { 0x0007, 0x0003, 0x0400, 0x0401 },
		{ 0x0301, 0x0000, 0x0301, 0x0301 }, { 0x0301, 0xffff, 0x0301, 0x0301 },
		{ 0x0400, 0x0002, 0x0401, 0x0400 }, { 0x0409, 0x0003, 0x0401, 0x0409 },
		{ 0x0400, 0x0001, 0x0400, 0x0400 }, { 0x0401, 0xfffd, 0x0400, 0x0401 },
		{ 0x0401, 0x0000, 0x0000, 0x0401 }, { 0x0401, 0xfffc, 0x0000, 0x0401 },
		{ 0x0302, 0x0003, 0x0000, 0x0302 }, { 0x0500, 0x0003, 0x0000, 0x0500 },
		{ 0x0300, 0x0003, 0x0000, 0x0000 }, { 0x02ff, 0x0003, 0x0000, 0x0000 },
		/* But for a join, which mainline refuses. */
		{ 0x7801, 0x0000, 0x7801, 0x7801 }, { 0x7801, 0xffff, 0x7801, 0x7801 },
		{ 0x7800, 0x0003, 0x0000, 0x7800 }, { 0x7802, 0x0003, 0x0000, 0x7802 },
	};
	struct rdsx_handshake theirs;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(rows); i++) {
		const u16 *row = rows[i / 2];
		u8 bytes[RDSX_HANDSHAKE_BYTES] = { [8] = row[0] >> 8, row[0], row[1] >> 8, row[1] };
		int err = decode_handshake(&theirs, bytes, sizeof(bytes), i % 2 == 0);

		EXPECT_EQ(row[2 + i % 2] ?: -EPROTONOSUPPORT, err ?: theirs.version)
			TH_LOG("%04x, mask %04x, %s", row[0], row[1], i % 2 ? "reply" : "request");
	}
}

TEST_HARNESS_MAIN
