// SPDX-License-Identifier: GPL-2.0-only
#include <assert.h>
#include <endian.h>
#include <string.h>

#include "slot.h"

#define SLOT_MAGIC	0x53584452	/* "RDXS" */
#define CRC64_XZ	0xc96c5795d7870f42ULL

/* Little-endian. The checksum covers the rest of the header and the value. */
struct slot_header {
	uint64_t checksum;
	uint32_t magic;
	uint32_t version;
	uint64_t sequence;
	uint32_t length;
	uint32_t capacity;
};

static_assert(sizeof(struct slot_header) == RDSX_SLOT_HEADER, "the layout is fixed");

static uint64_t crc_table[256];

/* Before main(), so that threads need no lock. */
static void __attribute__((constructor)) fill_crc_table(void)
{
	for (unsigned int byte = 0; byte < 256; byte++) {
		uint64_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = (crc >> 1) ^ (crc & 1 ? CRC64_XZ : 0);
		crc_table[byte] = crc;
	}
}

uint64_t rdsx_crc64(const void *data, size_t length)
{
	const uint8_t *byte = data;
	uint64_t crc = ~0ULL;

	while (length--)
		crc = (crc >> 8) ^ crc_table[(crc ^ *byte++) & 0xff];
	return ~crc;
}

static uint64_t slot_checksum(const void *slot, size_t length)
{
	size_t skip = offsetof(struct slot_header, magic);

	return htole64(rdsx_crc64(slot + skip, RDSX_SLOT_HEADER - skip + length));
}

/**
 * rdsx_slot_encode() - lay a value out
 * @slot: rdsx_slot_size() bytes
 * @capacity: of the region
 * @value: no longer than @capacity
 *
 * Return: how many bytes of @slot are in use.
 */
size_t rdsx_slot_encode(void *slot, size_t capacity, const struct rdsx_snapshot *value)
{
	struct slot_header header = {
		.magic = htole32(SLOT_MAGIC),
		.version = htole32(RDSX_SLOT_VERSION),
		.sequence = htole64(value->sequence),
		.length = htole32(value->length),
		.capacity = htole32(capacity),
	};

	memcpy(slot, &header, sizeof(header));
	if (value->length)
		memcpy(slot + sizeof(header), value->data, value->length);
	header.checksum = slot_checksum(slot, value->length);
	memcpy(slot, &header.checksum, sizeof(header.checksum));
	return sizeof(header) + value->length;
}

/**
 * rdsx_slot_decode() - check a slot that nobody is writing to
 * @slot: rdsx_slot_size() bytes
 * @capacity: of the region
 * @value: set to point into @slot if that holds a whole value
 *
 * Return: whether it does.
 */
bool rdsx_slot_decode(const void *slot, size_t capacity, struct rdsx_snapshot *value)
{
	struct slot_header header;
	size_t length;

	memcpy(&header, slot, sizeof(header));
	length = le32toh(header.length);
	if (le32toh(header.magic) != SLOT_MAGIC ||
	    le32toh(header.version) != RDSX_SLOT_VERSION ||
	    le32toh(header.capacity) != capacity || length > capacity ||
	    header.checksum != slot_checksum(slot, length))
		return false;
	value->sequence = le64toh(header.sequence);
	value->data = slot + sizeof(header);
	value->length = length;
	return true;
}

/* Of the slots not yet @tried, the one that claims the highest number above @after. */
static int next_candidate(const void *region, size_t size, unsigned int tried, uint64_t after)
{
	int best = -1;

	for (int i = 0; i < RDSX_SLOTS; i++) {
		struct slot_header header;

		memcpy(&header, region + i * size, sizeof(header));
		if (!(tried & (1U << i)) && le64toh(header.sequence) > after) {
			after = le64toh(header.sequence);
			best = i;
		}
	}
	return best;
}

/**
 * rdsx_slot_take_newest() - copy the newest whole value out of a changing region
 * @region: RDSX_SLOTS slots
 * @capacity: of the region
 * @copies: two private slots: one keeps @value while the other is on trial
 * @value: the last result, or all zero; replaced only by a newer value
 *
 * Return: whether @value was replaced.
 */
bool rdsx_slot_take_newest(const void *region, size_t capacity, void *copies,
			   struct rdsx_snapshot *value)
{
	size_t size = rdsx_slot_size(capacity);
	void *trial = value->data == copies + RDSX_SLOT_HEADER ? copies + size : copies;
	struct rdsx_snapshot found;
	unsigned int tried = 0;
	int slot;

	while ((slot = next_candidate(region, size, tried, value->sequence)) >= 0) {
		tried |= 1U << slot;
		memcpy(trial, region + slot * size, size);
		/* The compiler must not check the region in place of the copy. */
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		if (rdsx_slot_decode(trial, capacity, &found) &&
		    found.sequence > value->sequence) {
			*value = found;
			return true;
		}
	}
	return false;
}
