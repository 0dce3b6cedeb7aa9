/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_ARBITER_H
#define RDSX_MEMORY_ARBITER_H

#include "memory/region.h"
#include "wire/call.h"

/* An atomic that a peer has asked for, and that @region allows. */
struct rdsx_atomic_task {
	struct rdsx_region *region;
	const struct rdsx_approach *approach;
	const struct rdsx_operands *operands;
	u64 offset;
	u64 *old;
};

int rdsx_arbitrate(const struct rdsx_atomic_task *task, bool may_sleep);

#endif
