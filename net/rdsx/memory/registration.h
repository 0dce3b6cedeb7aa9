/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_REGISTRATION_H
#define RDSX_MEMORY_REGISTRATION_H

#include "memory/region.h"

struct rdsx_region_spec {
	u64 addr;
	u64 len;
	u64 __user *cookie_out;		/* may be NULL */
	u32 flags;
	struct net *net;
	const struct rdsx_address *local;	/* of the socket */
	struct rdsx_address rail;		/* one of the device */
	bool for_older_peer;			/* who can reach it only at @local */
};

struct rdsx_region *rdsx_region_create(struct rdsx_device *device,
				       const struct rdsx_region_spec *spec);
void rdsx_region_release(struct rdsx_region *region);
void rdsx_region_invalidated(struct rdsx_device *device, u32 key);

#endif
