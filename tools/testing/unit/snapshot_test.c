// SPDX-License-Identifier: GPL-2.0-only
/* The layout of a snapshot region, and what a reader makes of a damaged one. */
#include "kselftest_harness.h"

#include "../../rdsx/lib/slot.h"

#define CAPACITY	100
#define SLOT_SIZE	192

/* The checksum is the one that xz --check=crc64 stores for the other bytes. */
static const unsigned char golden[] = {
	0x97, 0x9d, 0x81, 0x34, 0x87, 0x01, 0xd2, 0xdb,
	'R', 'D', 'X', 'S', 1, 0, 0, 0,
	8, 7, 6, 5, 4, 3, 2, 1,
	5, 0, 0, 0, CAPACITY, 0, 0, 0,
	'h', 'e', 'l', 'l', 'o',
};

struct memory {
	unsigned char region[RDSX_SLOTS][SLOT_SIZE];
	unsigned char copies[2][SLOT_SIZE];
	struct rdsx_snapshot value;
};

/* A full value in which every byte is the sequence number. */
static size_t encode(void *slot, uint64_t sequence)
{
	unsigned char data[CAPACITY];
	struct rdsx_snapshot value = { sequence, data, sizeof(data) };

	memset(data, sequence, sizeof(data));
	return rdsx_slot_encode(slot, CAPACITY, &value);
}

static void publish(struct memory *memory, uint64_t sequence)
{
	encode(memory->region[sequence % RDSX_SLOTS], sequence);
}

static void tear(struct memory *memory, uint64_t sequence)
{
	memory->region[sequence % RDSX_SLOTS][RDSX_SLOT_HEADER + CAPACITY / 2] ^= 0xff;
}

static bool take(struct memory *memory)
{
	return rdsx_slot_take_newest(memory->region, CAPACITY, memory->copies, &memory->value);
}

static bool holds(const struct memory *memory, uint64_t sequence)
{
	unsigned char slot[SLOT_SIZE];

	encode(slot, sequence);
	return memory->value.sequence == sequence && memory->value.length == CAPACITY &&
	       !memcmp(memory->value.data, slot + RDSX_SLOT_HEADER, CAPACITY);
}

static bool is_whole(const void *slot)
{
	struct rdsx_snapshot value;

	return rdsx_slot_decode(slot, CAPACITY, &value);
}

TEST(checksum_is_crc64_xz)
{
	EXPECT_EQ(0x995dc9bbdf1939faULL, rdsx_crc64("123456789", 9));
}

TEST(geometry_is_fixed)
{
	EXPECT_EQ(8, RDSX_SLOTS);
	EXPECT_EQ(64U, rdsx_slot_size(0));
	EXPECT_EQ(64U, rdsx_slot_size(32));
	EXPECT_EQ(128U, rdsx_slot_size(33));
	EXPECT_EQ((size_t)SLOT_SIZE, rdsx_slot_size(CAPACITY));
	/* The largest region that siw registers. */
	EXPECT_LE(RDSX_SLOTS * rdsx_slot_size(RDSX_SNAPSHOT_MAX_CAPACITY), 256U * 4096);
}

TEST(encodes_the_golden_bytes)
{
	struct rdsx_snapshot value = { 0x0102030405060708, "hello", 5 };
	unsigned char slot[SLOT_SIZE];

	ASSERT_EQ(sizeof(golden), rdsx_slot_encode(slot, CAPACITY, &value));
	EXPECT_EQ(0, memcmp(golden, slot, sizeof(golden)));
}

TEST(decodes_the_golden_bytes)
{
	struct rdsx_snapshot value;

	ASSERT_TRUE(rdsx_slot_decode(golden, CAPACITY, &value));
	EXPECT_EQ(0x0102030405060708ULL, value.sequence);
	ASSERT_EQ(5U, value.length);
	EXPECT_EQ(0, memcmp("hello", value.data, 5));
	EXPECT_FALSE(rdsx_slot_decode(golden, CAPACITY + 1, &value));
}

TEST(empty_value_is_a_value)
{
	struct memory memory = {};

	rdsx_slot_encode(memory.region[1], CAPACITY, &(struct rdsx_snapshot){ .sequence = 1 });
	ASSERT_TRUE(take(&memory));
	EXPECT_EQ(1U, memory.value.sequence);
	EXPECT_EQ(0U, memory.value.length);
}

TEST(every_flipped_bit_is_caught)
{
	unsigned char slot[SLOT_SIZE] = {};
	size_t size = encode(slot, 1);

	for (size_t bit = 0; bit < 8 * size; bit++) {
		slot[bit / 8] ^= 1 << bit % 8;
		EXPECT_FALSE(is_whole(slot))
			TH_LOG("bit %zu", bit);
		slot[bit / 8] ^= 1 << bit % 8;
	}
	EXPECT_TRUE(is_whole(slot));
}

/* Bytes land in any order, so any stretch of a slot may be from the next Write. */
TEST(every_torn_slot_is_caught)
{
	unsigned char old[SLOT_SIZE], new[SLOT_SIZE], slot[SLOT_SIZE];
	size_t size = encode(old, 1);

	encode(new, 1 + RDSX_SLOTS);
	for (size_t from = 0; from < size; from++) {
		for (size_t to = from + 1; to <= size; to++) {
			bool torn;

			memcpy(slot, old, size);
			memcpy(slot + from, new + from, to - from);
			torn = memcmp(slot, old, size) && memcmp(slot, new, size);
			ASSERT_NE(torn, is_whole(slot))
				TH_LOG("bytes %zu to %zu", from, to);
		}
	}
}

TEST(fresh_region_has_no_value)
{
	struct memory memory = {};

	EXPECT_FALSE(take(&memory));
	EXPECT_EQ(0U, memory.value.sequence);
}

TEST(newest_wins_in_any_slot)
{
	struct memory memory = {};

	for (uint64_t sequence = 1; sequence < 6 * RDSX_SLOTS; sequence += 3) {
		for (int i = 0; i < 3; i++)
			publish(&memory, sequence + i);
		ASSERT_TRUE(take(&memory));
		EXPECT_TRUE(holds(&memory, sequence + 2));
		EXPECT_FALSE(take(&memory));
	}
}

TEST(torn_newest_yields_to_the_one_before)
{
	struct memory memory = {};

	for (uint64_t sequence = 1; sequence <= 10; sequence++)
		publish(&memory, sequence);
	tear(&memory, 10);
	tear(&memory, 9);
	ASSERT_TRUE(take(&memory));
	EXPECT_TRUE(holds(&memory, 8));
}

TEST(last_good_value_outlives_its_slot)
{
	struct memory memory = {};

	/* Twice, so that each of the two copies has its turn. */
	for (uint64_t good = 2; good <= 20; good += 18) {
		publish(&memory, good - 1);
		publish(&memory, good);
		ASSERT_TRUE(take(&memory));
		publish(&memory, good + RDSX_SLOTS);
		tear(&memory, good + RDSX_SLOTS);
		EXPECT_FALSE(take(&memory));
		EXPECT_TRUE(holds(&memory, good));
	}
}

TEST_HARNESS_MAIN
