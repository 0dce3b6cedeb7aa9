/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_QUIRKS_H
#define RDSX_VERBS_QUIRKS_H

#include <rdma/ib_verbs.h>

/* What a driver does that none of its attributes tell. */
struct rdsx_quirks {
	/* Asking for more makes QP creation fail. */
	u16 max_inline;
	/* It reports atomics, but refuses them from kernel consumers. */
	bool cannot_post_atomics;
	/* Only deregistration waits for an access that is under way. */
	bool lazy_invalidation;
};

const struct rdsx_quirks *rdsx_quirks_of(const struct ib_device *ib);

#endif
