/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_DIRECTORY_H
#define RDSX_MEMORY_DIRECTORY_H

#include "memory/region.h"

/* All regions of the host, by the key of their cookie. */
extern struct xarray rdsx_directory;

/* Its marks: the regions with RDSX_REGION_EVENTS, or a stand-in. */
#define RDSX_KEY_HAS_EVENTS	XA_MARK_1
#define RDSX_KEY_NEEDS_SYNCS	XA_MARK_2

int rdsx_directory_add(struct rdsx_region *region, bool may_be_resting);
void rdsx_directory_remove(struct rdsx_region *region);

struct rdsx_region *rdsx_region_find(struct xarray *by_key, u32 key);
void rdsx_region_put(struct rdsx_region *region);

#endif
