/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_TALLY_H
#define RDSX_MEMORY_TALLY_H

#include "memory/region.h"

int rdsx_tallies_init(void);
void rdsx_tallies_exit(void);

/* Under the region's mutex. */
int rdsx_tally_add(struct rdsx_region *region);
void rdsx_tally_note_homeless(struct rdsx_region *region);
void rdsx_tally_remove(struct rdsx_region *region, bool homeless);

bool rdsx_address_has_strays(struct net *net, const struct rdsx_address *addr,
			     const struct rdsx_device *device);

#endif
