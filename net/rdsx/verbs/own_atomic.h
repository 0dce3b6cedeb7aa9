/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_OWN_ATOMIC_H
#define RDSX_VERBS_OWN_ATOMIC_H

#include "verbs/device.h"
#include "wire/call.h"

/* A word in a region of @device, one of whose addresses is @local in @net. */
struct rdsx_own_word {
	struct rdsx_device *device;
	struct net *net;
	const struct rdsx_address *local;
	u32 key;
	u64 addr;
};

/* Whether the adapter can post it as it is. */
static inline bool rdsx_device_posts_atomic(const struct rdsx_device *device,
					    const struct rdsx_operands *operands)
{
	return rdsx_operands_are_masked(operands) ? device->masked_atomics : device->atomics;
}

struct ib_atomic_wr rdsx_atomic_request(const struct rdsx_operands *operands, u32 key, u64 addr,
					struct ib_sge *result);
int rdsx_own_atomic(const struct rdsx_own_word *word, const struct rdsx_operands *operands,
		    u64 *old);

#endif
