/* SPDX-License-Identifier: GPL-2.0-only */
/* Regions of many MiB, of small and huge pages. */
#ifndef RDSX_TEST_LARGE_REGION_H
#define RDSX_TEST_LARGE_REGION_H

#include "host.h"
#include "region.h"

#define GIB		((size_t)1024 * MIB)
#define HUGE_PAGE	(2 * MIB)
#define MEDIUM		(12 * MIB)
#define LONG		(16 * MIB)
/* Nothing here begins with a page. */
#define LEAD		100

enum pages { SMALL, HUGE, MIXED };

__u8 *new_memory(size_t length, enum pages pages);
struct region blank_region(size_t length, enum pages pages);
struct region offer_blank(size_t length, enum pages pages, __u64 flags);
struct region offer_filled(size_t length, enum pages pages, __u64 flags);
void expect_no_break(const struct counters *start);
void expect_denied(const struct region *region, size_t offset, size_t length, __u64 flags);

#endif
