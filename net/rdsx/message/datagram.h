/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_DATAGRAM_H
#define RDSX_MESSAGE_DATAGRAM_H

#include "base/abi.h"
#include "base/address.h"
#include "message/payload.h"
#include "wire/pack.h"

struct rdsx_region;

/**
 * struct rdsx_datagram - an incoming datagram, or a run of them; it has one owner at a time
 * @payload: its bytes, or the records of the run as they were in their frame
 * @node: in its port's inbox
 * @unready_node: in its port's list of those that have a @region
 * @region: which must be synced or released before anyone reads this
 * @access: what the sender did to it
 * @from: the sender's address
 * @sport: and port, unless it is a run
 * @tos: of its association
 * @left_to_reader: whoever comes to read it sees to @region
 * @count: of datagrams; more than 1 makes it a run
 * @bytes: their payload
 * @cursor: where in @payload the first unread one begins. Its reader moves it without a lock.
 * @seq: its sequence number, or that of the run's frame
 * @cookie: for the application, or 0
 * @queued_at: by the wall clock, if its socket wanted to know; otherwise 0
 * @stage_began: for RDS_CMSG_RXPATH_LATENCY, by rdsx_trace_clock()
 */
struct rdsx_datagram {
	struct rdsx_payload payload;
	struct list_head node;
	struct list_head unready_node;
	struct rdsx_region *region;
	struct rdsx_access access;
	struct rdsx_address from;
	u16 sport;
	u8 tos;
	bool left_to_reader;
	u32 count;
	u32 bytes;
	u32 cursor;
	u64 seq;
	u64 cookie;
	ktime_t queued_at;
	u64 stage_began[RDS_MSG_RX_DGRAM_TRACE_MAX];
};

/* One of the datagrams in a struct rdsx_datagram. Its bytes are at @at, and the next one after. */
struct rdsx_view {
	u64 seq;
	u32 at;
	u32 len;
	u16 sport;
};

/* The one that begins at @cursor. */
static inline struct rdsx_view rdsx_datagram_view(const struct rdsx_datagram *datagram, u32 cursor)
{
	const struct rdsx_record *record;

	if (datagram->count == 1)
		return (struct rdsx_view) { datagram->seq, 0, datagram->bytes, datagram->sport };
	record = (const void *)rdsx_payload_start(&datagram->payload) + cursor;
	return (struct rdsx_view) {
		.seq = datagram->seq + be32_to_cpu(record->seq_offset),
		.at = cursor + sizeof(*record),
		.len = be16_to_cpu(record->len),
		.sport = be16_to_cpu(record->sport),
	};
}

static inline struct rdsx_view rdsx_datagram_first(const struct rdsx_datagram *datagram)
{
	return rdsx_datagram_view(datagram, READ_ONCE(datagram->cursor));
}

static inline bool rdsx_view_is_last(const struct rdsx_datagram *datagram,
				     const struct rdsx_view *view)
{
	return view->at + view->len == datagram->payload.len;
}

/* Moves @view on to the next one, if there is any. */
static inline bool rdsx_view_advance(const struct rdsx_datagram *datagram, struct rdsx_view *view)
{
	if (rdsx_view_is_last(datagram, view))
		return false;
	*view = rdsx_datagram_view(datagram, view->at + view->len);
	return true;
}

/* Sockets that ask for RDS_CMSG_RXPATH_LATENCY. */
extern atomic_t rdsx_tracing_sockets;

/* A datagram is begun before its socket is known. 0 while none would care. */
static inline u64 rdsx_trace_clock(void)
{
	return unlikely(atomic_read(&rdsx_tracing_sockets)) ? ktime_get_ns() : 0;
}

/* Its payload has room for @len bytes, and holds none yet. @shelf may be NULL. */
static __always_inline struct rdsx_datagram *rdsx_datagram_create(struct rdsx_shelf *shelf,
								  u32 len, gfp_t gfp)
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

static inline void rdsx_datagram_destroy(struct rdsx_datagram *datagram)
{
	rdsx_payload_destroy(&datagram->payload);
}

/* The memory that it really takes. */
static inline u32 rdsx_datagram_footprint(const struct rdsx_datagram *datagram)
{
	return datagram->payload.buffer.footprint;
}

#endif
