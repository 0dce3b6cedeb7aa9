/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_SERVICE_H
#define RDSX_MEMORY_SERVICE_H

#include "memory/region.h"
#include "wire/call.h"

bool rdsx_region_is_alive(const struct rdsx_approach *approach, u32 key);
bool rdsx_region_allows(const struct rdsx_approach *approach, const struct rdsx_note *check);
int rdsx_serve_call(const struct rdsx_approach *approach, const struct rdsx_call *call,
		    bool may_sleep, u64 *old);
void rdsx_serve_chart(const struct rdsx_approach *approach, const struct rdsx_call *call,
		      struct rdsx_answer *answer, void *payload);

#endif
