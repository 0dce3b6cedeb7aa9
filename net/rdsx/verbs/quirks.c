// SPDX-License-Identifier: GPL-2.0-only

#include "verbs/quirks.h"

/* A driver that is not listed gets the zeroes of RDMA_DRIVER_UNKNOWN. */
static const struct rdsx_quirks quirks[] = {
	[RDMA_DRIVER_MLX5]	= { .max_inline = 256,
				    .cannot_post_atomics = true },
	[RDMA_DRIVER_RXE]	= { .max_inline = 256,
				    .lazy_invalidation = true },
	[RDMA_DRIVER_SIW]	= { .max_inline = 80 },
};

const struct rdsx_quirks *rdsx_quirks_of(const struct ib_device *ib)
{
	unsigned int driver = ib->ops.driver_id;

	return &quirks[driver < ARRAY_SIZE(quirks) ? driver :
						     RDMA_DRIVER_UNKNOWN];
}
