/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Test data. A byte depends on a seed and on its position, and differs between
 * any two seeds below 256.
 */
#ifndef RDSX_TEST_PATTERN_H
#define RDSX_TEST_PATTERN_H

#include <unistd.h>

#include "check.h"

#define PAGE ((size_t)getpagesize())

__u8 *new_pages(size_t length);
void fill(__u8 *data, size_t position, size_t length, unsigned int seed);
void verify(const __u8 *data, size_t position, size_t length,
	    unsigned int seed);

#endif
