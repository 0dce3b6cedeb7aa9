// SPDX-License-Identifier: GPL-2.0-only
/* The wire code on seeded random input. SEED in the environment picks another run. */
#include "kselftest_harness.h"

#include <ctype.h>
#include <stdint.h>

#include "wire_samples.h"

#define DEFAULT_SEED	18634
#define ROUNDS		20000

static u32 seed = DEFAULT_SEED;

FIXTURE(seeded) {};

/* Said in advance, because a sanitizer ends the test without a way back. */
FIXTURE_SETUP(seeded)
{
	TH_LOG("SEED=%u", seed);
	random_seed(seed);
}

FIXTURE_TEARDOWN(seeded) {}

TEST_F(seeded, headers_survive_a_round_trip)
{
	u64 frame[RDSX_HEADER_BYTES / 8];

	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_header sent = random_header(), got;

		rdsx_header_encode(frame, &sent, true);
		ASSERT_TRUE(!rdsx_header_decode(&got, frame, true) && same_header(&sent, &got))
			TH_LOG("round %d", round);
	}
}

TEST_F(seeded, handshakes_survive_a_round_trip)
{
	u8 bytes[RDSX_HANDSHAKE_BYTES];

	for (int round = 0; round < ROUNDS; round++) {
		bool v4 = round & 1;
		struct rdsx_handshake sent = random_handshake(v4), got;
		unsigned int len = rdsx_handshake_encode(bytes, &sent, v4);

		ASSERT_TRUE(!rdsx_handshake_decode(&got, bytes, len, v4, false) &&
			    same_handshake(&sent, &got))
			TH_LOG("round %d", round);
	}
}

TEST_F(seeded, records_survive_a_round_trip)
{
	static const u8 blank[RDSX_PACKED_BYTES];
	u8 data[MAX_PACKED_DATAGRAM];

	random_bytes(data, sizeof(data));
	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_header sent = random_datagram(), got;
		unsigned int size = rdsx_record_bytes(&sent);
		u8 *bytes = exact_copy(blank, size);
		u64 base = sent.seq - random32();
		const u8 *payload;

		ASSERT_EQ(size, rdsx_record_encode(bytes, &sent, base, data));
		ASSERT_EQ((int)size, rdsx_record_decode(&got, &payload, bytes, size, base));
		ASSERT_TRUE(same_header(&sent, &got) && !memcmp(data, payload, sent.len))
			TH_LOG("round %d", round);
		free(bytes);
	}
}

TEST_F(seeded, greetings_survive_a_round_trip)
{
	u8 bytes[RDSX_GREETING_BYTES];

	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_greeting sent = random_greeting(), got;

		rdsx_greeting_encode(bytes, &sent);
		rdsx_greeting_decode(&got, bytes, sizeof(bytes));
		ASSERT_TRUE(same_greeting(&sent, &got))
			TH_LOG("round %d", round);
	}
}

TEST_F(seeded, news_survives_a_round_trip)
{
	u8 bytes[RDSX_GREETING_BYTES + RDSX_NEWS_BYTES];

	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_rail_news sent = random_news(), got;

		rdsx_news_encode(bytes, &sent);
		ASSERT_TRUE(rdsx_news_decode(&got, bytes, sizeof(bytes)) && same_news(&sent, &got))
			TH_LOG("round %d", round);
	}
}

TEST_F(seeded, notes_survive_a_round_trip)
{
	u8 bytes[RDSX_NOTE_BYTES];

	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_note sent = random_note(), got;

		rdsx_note_encode(bytes, &sent);
		ASSERT_TRUE(!rdsx_note_decode(&got, bytes, sizeof(bytes)) && same_note(&sent, &got))
			TH_LOG("round %d", round);
	}
}

TEST_F(seeded, calls_survive_a_round_trip)
{
	u8 bytes[RDSX_CALL_BYTES];

	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_call sent = random_call(), got;

		rdsx_call_encode(bytes, &sent);
		ASSERT_TRUE(!rdsx_call_decode(&got, bytes, sizeof(bytes)) && same_call(&sent, &got))
			TH_LOG("round %d", round);
	}
}

TEST_F(seeded, answers_survive_a_round_trip)
{
	u8 bytes[RDSX_ANSWER_BYTES + RDSX_CHART_WINDOWS * RDSX_WINDOW_BYTES];
	struct rdsx_chart_entry chart[RDSX_CHART_WINDOWS];

	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_answer sent = random_answer(), got;
		unsigned int len = RDSX_ANSWER_BYTES + sent.nr_windows * RDSX_WINDOW_BYTES;

		rdsx_answer_encode(bytes, &sent);
		for (int i = 0; i < sent.nr_windows; i++) {
			chart[i].len = random32();
			chart[i].key = random32();
			rdsx_chart_entry_encode(bytes, i, chart[i]);
		}
		ASSERT_TRUE(!rdsx_answer_decode(&got, bytes, len) && same_answer(&sent, &got))
			TH_LOG("round %d", round);
		for (int i = 0; i < sent.nr_windows; i++) {
			struct rdsx_chart_entry entry = rdsx_chart_entry_decode(bytes, i);

			ASSERT_TRUE(entry.len == chart[i].len && entry.key == chart[i].key)
				TH_LOG("round %d, window %d", round, i);
		}
	}
}

TEST_F(seeded, additions_match_the_reference)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_operands add = random_operands(false);
		u64 old = random64();

		ASSERT_EQ(result_by_bits(&add, old), rdsx_operands_result(&add, old))
			TH_LOG("round %d", round);
	}
}

TEST_F(seeded, swaps_match_the_reference)
{
	int changed = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct rdsx_operands swap = random_operands(true);
		u64 old = swap.compare_add ^ (random64() & ~swap.compare_add_mask);

		/* It matches, but perhaps for this bit. */
		old ^= 1ULL << random_below(64);
		ASSERT_EQ(result_by_bits(&swap, old), rdsx_operands_result(&swap, old))
			TH_LOG("round %d", round);
		changed += result_by_bits(&swap, old) != old;
	}
	EXPECT_GT(changed, ROUNDS / 10);
	EXPECT_GT(ROUNDS - changed, ROUNDS / 10);
}

/* Cuts the input, lengthens it, or overwrites a part. Returns its new size. */
static size_t damage(u8 *input, size_t len)
{
	size_t at = random_below(len), run = 1 + random_below(random_below(2) ? 2 : 24);

	switch (random_below(6)) {
	case 0:
		return at;
	case 1:
		if (len + run > SAMPLE_BYTES)
			return len;
		random_bytes(input + len, run);
		return len + run;
	default:
		random_bytes(input + at, run < len - at ? run : len - at);
		return len;
	}
}

static void check_damaged(struct __test_metadata *_metadata, size_t (*sample)(u8 *out),
			  bool (*check)(const u8 *input, size_t len))
{
	u8 input[SAMPLE_BYTES];
	int accepted = 0;

	for (int round = 0; round < ROUNDS; round++) {
		size_t len = sample(input);

		ASSERT_TRUE(check(input, len))
			TH_LOG("round %d: refused before any damage", round);
		do {
			len = damage(input, len);
		} while (random_below(2));
		accepted += check(input, len);
	}
	/* Otherwise the damage has tried only one side of the parser. */
	EXPECT_GT(accepted, ROUNDS / 100);
	EXPECT_GT(ROUNDS - accepted, ROUNDS / 100);
}

TEST_F(seeded, damaged_headers_keep_the_properties)
{
	check_damaged(_metadata, sample_header, check_header);
}

TEST_F(seeded, damaged_handshakes_keep_the_properties)
{
	check_damaged(_metadata, sample_handshake, check_handshake);
}

TEST_F(seeded, damaged_packed_frames_keep_the_properties)
{
	check_damaged(_metadata, sample_pack, check_pack);
}

TEST_F(seeded, damaged_greetings_keep_the_properties)
{
	check_damaged(_metadata, sample_greeting, check_greeting);
}

TEST_F(seeded, damaged_news_keeps_the_properties)
{
	check_damaged(_metadata, sample_news, check_news);
}

TEST_F(seeded, damaged_notes_keep_the_properties)
{
	check_damaged(_metadata, sample_note, check_note);
}

TEST_F(seeded, damaged_calls_keep_the_properties)
{
	check_damaged(_metadata, sample_as_call, check_as_call);
}

TEST_F(seeded, damaged_answers_keep_the_properties)
{
	check_damaged(_metadata, sample_as_answer, check_as_answer);
}

int main(int argc, char **argv)
{
	const char *text = getenv("SEED");

	if (text && *text) {
		char *end;
		unsigned long long value = strtoull(text, &end, 10);

		if (!isdigit((unsigned char)*text) || *end || value > UINT32_MAX) {
			fprintf(stderr, "SEED=%s is no seed: give a number from 0 to %u.\n", text,
				UINT32_MAX);
			return KSFT_FAIL;
		}
		seed = value;
	}
	return test_harness_run(argc, argv);
}
