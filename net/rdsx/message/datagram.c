// SPDX-License-Identifier: GPL-2.0-only

#include <linux/slab.h>

#include "message/datagram.h"

atomic_t rdsx_tracing_sockets __read_mostly;

static size_t datagram_size(u32 len)
{
	return sizeof(struct rdsx_datagram) + rdsx_payload_storage(len);
}

/* Its payload has room for @len bytes, and holds none yet. */
struct rdsx_datagram *rdsx_datagram_create(u32 len, gfp_t gfp)
{
	u64 header_seen = rdsx_trace_clock();
	struct rdsx_datagram *datagram = kmalloc(datagram_size(len), gfp);

	if (datagram)
		*datagram = (struct rdsx_datagram) {
			.stage_began = { header_seen, rdsx_trace_clock() },
			.payload.len = len,
			.payload.storage = datagram->storage,
		};
	return datagram;
}

void rdsx_datagram_destroy(struct rdsx_datagram *datagram)
{
	rdsx_payload_free(&datagram->payload);
	kfree(datagram);
}

/* The memory that it really takes. */
size_t rdsx_datagram_footprint(const struct rdsx_datagram *datagram)
{
	u32 len = datagram->payload.len;

	return kmalloc_size_roundup(datagram_size(len)) +
	       rdsx_payload_pages(len) * PAGE_SIZE;
}
