// SPDX-License-Identifier: GPL-2.0-only
/* What a new connection gets: the tunables, within the limits of its device. */

#include "base/tunables.h"
#include "verbs/sizing.h"

/* Buffers that are not shared cost memory for each peer. */
#define MAX_OWN_BODY_BYTES	SZ_16K

unsigned int rdsx_send_depth(const struct rdsx_device *device)
{
	return min(rdsx_tunable(send_depth), device->max_send_depth);
}

unsigned int rdsx_inline_bytes(const struct rdsx_device *device)
{
	return min_t(unsigned int, rdsx_tunable(inline_bytes), device->quirks->max_inline);
}

bool rdsx_shares_recv(const struct rdsx_device *device)
{
	return rdsx_tunable(shared_recv) && device->can_share_recv;
}

static unsigned int body_bytes(unsigned int max_sge)
{
	return min_t(unsigned long,
		     round_down(rdsx_tunable(frame_kib) * SZ_1K, SZ_4K),
		     (max_sge - 1UL) * RDSX_BLOCK_BYTES);
}

struct rdsx_recv_shape rdsx_recv_shape(const struct rdsx_device *device, bool shared,
				       unsigned int head_bytes)
{
	const struct ib_device_attr *attrs = &device->ib->attrs;
	struct rdsx_recv_shape shape = { .head_bytes = head_bytes };

	if (shared) {
		shape.depth = min_t(unsigned int, rdsx_tunable(shared_recv_depth),
				    mult_frac(attrs->max_srq_wr, RDSX_BUFFERS_PER_SPARE,
					      RDSX_BUFFERS_PER_SPARE + 1));
		shape.body_bytes = body_bytes(attrs->max_srq_sge);
	} else {
		shape.depth = min_t(unsigned int, rdsx_tunable(recv_depth), attrs->max_qp_wr);
		shape.body_bytes = min_t(unsigned int, MAX_OWN_BODY_BYTES,
					 body_bytes(attrs->max_recv_sge));
	}
	return shape;
}
