/* SPDX-License-Identifier: GPL-2.0-only */
/* The balance of pinned pages, and its limit. One side only. */
#ifndef RDSX_TEST_PINS_H
#define RDSX_TEST_PINS_H

#include "check.h"

void start_counting_pins(void);
void expect_pinned(long region_pages, long operation_pages);
void expect_unpinned(void);
void limit_locked_memory(size_t bytes);

#endif
