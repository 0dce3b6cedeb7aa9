// SPDX-License-Identifier: GPL-2.0-only
#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "pattern.h"

#define CHUNK_WORDS	512

/* The word that has the byte at @position. No two are alike, so a misplaced page shows. */
uint64_t pattern_word(uint64_t seed, uint64_t position)
{
	uint64_t word = (position / 8 + (seed << 40) + 1) * 0x9e3779b97f4a7c15ULL;

	return word ^ word >> 29;
}

/* Makes the pattern from @position on in @chunk. Returns its start, and cuts *@length to fit. */
static const uint8_t *make_chunk(uint64_t chunk[CHUNK_WORDS], size_t *length, uint64_t seed,
				 uint64_t position)
{
	size_t lead = position % 8;

	*length = MIN(*length, CHUNK_WORDS * 8 - lead);
	for (size_t i = 0; i * 8 < lead + *length; i++)
		chunk[i] = htole64(pattern_word(seed, position + i * 8));
	return (const uint8_t *)chunk + lead;
}

void pattern_fill(void *bytes, size_t length, uint64_t seed, uint64_t position)
{
	uint64_t chunk[CHUNK_WORDS];

	for (size_t done = 0, part; done < length; done += part) {
		const uint8_t *pattern;

		part = length - done;
		pattern = make_chunk(chunk, &part, seed, position + done);
		memcpy(bytes + done, pattern, part);
	}
}

/* Adds to @mismatch. */
void pattern_compare(const void *bytes, size_t length, uint64_t seed, uint64_t position,
		     struct mismatch *mismatch)
{
	uint64_t chunk[CHUNK_WORDS];

	for (size_t done = 0, part; done < length; done += part) {
		const uint8_t *seen = bytes + done, *pattern;

		part = length - done;
		pattern = make_chunk(chunk, &part, seed, position + done);
		if (!memcmp(seen, pattern, part))
			continue;
		for (size_t i = 0; i < part; i++) {
			if (seen[i] == pattern[i] || mismatch->count++)
				continue;
			mismatch->first = position + done + i;
			mismatch->expected = pattern[i];
			mismatch->seen = seen[i];
		}
	}
}
