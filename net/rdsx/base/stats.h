/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_STATS_H
#define RDSX_BASE_STATS_H

#include <linux/percpu.h>
#include <linux/types.h>

#define RDSX_COUNTERS(X)						       \
	/* The associations' QPs; each device's own QP is counted apart. */    \
	X(send_requests)						       \
	X(send_doorbells)						       \
	X(send_signalled)						       \
	X(send_inline)							       \
	X(send_completions)						       \
	X(recv_requests)						       \
	X(recv_doorbells)						       \
	X(recv_completions)						       \
	X(recv_pools_created)						       \
	/* Parts of send_requests. */					       \
	X(write_requests)						       \
	X(read_requests)						       \
	X(atomic_requests)						       \
	X(confirm_requests)	/* iWARP's empty Reads */		       \
	X(control_frames)	/* acks, credits, greetings, events */	       \
	X(probes)		/* control frames to a silent peer */	       \
	X(packed_frames)						       \
	/* Which way each rdma_rw context went. */			       \
	X(reads_direct)							       \
	X(reads_registered)						       \
	X(writes_direct)						       \
	X(writes_registered)						       \
	X(mr_pool_waits)						       \
	/* Regions. */							       \
	X(registrations)						       \
	X(local_invalidations)						       \
	X(remote_invalidations)						       \
	X(deregistrations)						       \
	X(syncs_for_cpu)						       \
	X(syncs_for_device)						       \
	X(region_events)						       \
	/* Datagrams. */						       \
	X(datagrams_sent)						       \
	X(datagrams_packed)						       \
	X(datagrams_resent)						       \
	X(datagrams_received)						       \
	X(datagrams_duplicate)						       \
	X(datagrams_refused)	/* the socket was at its memory cap */	       \
	X(datagrams_no_port)						       \
	X(pings_answered)						       \
	X(congestion_maps_sent)						       \
	X(congestion_maps_received)					       \
	/* Connections. */						       \
	X(connections_made)	/* we asked */				       \
	X(connections_accepted)						       \
	X(connections_crossed)						       \
	X(connections_lost)						       \
	X(protocol_errors)

#define RDSX_COUNTER_ID(name) RDSX_STAT_##name,
enum rdsx_stat { RDSX_COUNTERS(RDSX_COUNTER_ID) RDSX_NR_STATS };

DECLARE_PER_CPU(u64, rdsx_stats[RDSX_NR_STATS]);

#define rdsx_count_n(name, n)	this_cpu_add(rdsx_stats[RDSX_STAT_##name], n)
#define rdsx_count(name)	rdsx_count_n(name, 1)

const char *rdsx_stat_name(enum rdsx_stat stat);
u64 rdsx_stat_sum(enum rdsx_stat stat);

#endif
