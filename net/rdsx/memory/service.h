/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_SERVICE_H
#define RDSX_MEMORY_SERVICE_H

#include "memory/region.h"
#include "verbs/own_atomic.h"

bool rdsx_region_is_alive(struct rdsx_device *device, u32 key);
bool rdsx_region_allows(struct rdsx_device *device, const struct rdsx_note *check);
void rdsx_serve_lookup(struct rdsx_device *device, const struct rdsx_call *call,
		       struct rdsx_answer *answer, void *payload);
int rdsx_serve_sync(struct rdsx_device *device, const struct rdsx_call *call, bool may_sleep);
int rdsx_serve_atomic(const struct rdsx_own_word *word, const struct rdsx_operands *operands,
		      bool may_sleep, u64 *old);

#endif
