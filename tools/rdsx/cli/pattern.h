/* SPDX-License-Identifier: GPL-2.0-only */
/* Bytes that either host can make from a seed, to check what a transfer has moved. */
#ifndef RDSX_CLI_PATTERN_H
#define RDSX_CLI_PATTERN_H

#include <stddef.h>
#include <stdint.h>

struct mismatch {
	uint64_t count;
	uint64_t first;
	uint8_t expected;
	uint8_t seen;
};

uint64_t pattern_word(uint64_t seed, uint64_t position);
void pattern_fill(void *bytes, size_t length, uint64_t seed, uint64_t position);
void pattern_compare(const void *bytes, size_t length, uint64_t seed, uint64_t position,
		     struct mismatch *mismatch);

#endif
