// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <sys/resource.h>

#include "host.h"
#include "pins.h"
#include "spec.h"

static long pins_at_start;

void start_counting_pins(void)
{
	pins_at_start = pinned_pages();
}

/* Exact, since a page that is released twice leaves the count too low. */
void expect_pinned(long region_pages, long operation_pages)
{
	CHECK_EQ(pinned_pages() - pins_at_start, region_pages + operation_pages);
	CHECK_EQ(charged_kib(), region_pages * PAGE / KIB);
}

void expect_unpinned(void)
{
	expect_pinned(0, 0);
}

void limit_locked_memory(size_t bytes)
{
	struct rlimit limit = { bytes, bytes };

	CHECK(!setrlimit(RLIMIT_MEMLOCK, &limit));
	drop_capability(CAP_IPC_LOCK);
}
