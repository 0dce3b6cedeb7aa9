/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_SYNC_H
#define RDSX_MEMORY_SYNC_H

#include "memory/region.h"
#include "wire/call.h"

/* Some region has come to need syncs after it was registered. Is never cleared. */
extern bool rdsx_late_syncs;

/* These sleep only if the region needs syncs. */
void rdsx_region_sync(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu);
void rdsx_region_sync_changes(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu);
void rdsx_region_relay(struct rdsx_region *region, u64 offset, u64 len);
void rdsx_region_collect(struct rdsx_region *region, u64 offset, u64 len);
void rdsx_region_sync_local(struct rdsx_region *region, u64 offset, u64 len, bool for_cpu);
void rdsx_region_announce(struct rdsx_region *region, const struct rdsx_access *access);

bool rdsx_region_try_atomic(struct rdsx_region *region, u64 offset,
			    const struct rdsx_operands *operands, u64 *old);
u64 rdsx_region_do_atomic(struct rdsx_region *region, u64 offset,
			  const struct rdsx_operands *operands);

/* Under the region's mutex. */
int rdsx_sync_fill(struct rdsx_opening *opening);
void rdsx_sync_join(struct rdsx_opening *opening);
void rdsx_sync_leave(struct rdsx_opening *opening);

#endif
