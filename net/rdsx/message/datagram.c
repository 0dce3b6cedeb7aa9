// SPDX-License-Identifier: GPL-2.0-only

#include "message/datagram.h"

atomic_t rdsx_tracing_sockets __read_mostly;

/* Its payload has room for @len bytes, and holds none yet. @shelf may be NULL. */
struct rdsx_datagram *rdsx_datagram_create(struct rdsx_shelf *shelf, u32 len, gfp_t gfp)
{
	u64 header_seen = rdsx_trace_clock();
	struct rdsx_datagram *datagram = rdsx_payload_create(shelf, sizeof(*datagram), len, gfp);

	if (!datagram)
		return NULL;
	datagram->count = 1;
	datagram->bytes = len;
	datagram->cursor = 0;
	datagram->stage_began[RDS_MSG_RX_HDR_TO_DGRAM_START] = header_seen;
	datagram->stage_began[RDS_MSG_RX_DGRAM_REASSEMBLE] = rdsx_trace_clock();
	return datagram;
}
