/* SPDX-License-Identifier: GPL-2.0-only */
/* Included wherever RDSX_COUNTER() has been given a meaning. */

/* The associations' QPs; each device's own QP is counted apart. */
RDSX_COUNTER(send_requests)
RDSX_COUNTER(send_doorbells)
RDSX_COUNTER(send_signalled)
RDSX_COUNTER(send_inline)
RDSX_COUNTER(send_completions)
RDSX_COUNTER(recv_requests)
RDSX_COUNTER(recv_doorbells)
RDSX_COUNTER(recv_completions)
RDSX_COUNTER(recv_pools_created)

/* Parts of send_requests. */
RDSX_COUNTER(write_requests)
RDSX_COUNTER(read_requests)
RDSX_COUNTER(atomic_requests)
RDSX_COUNTER(confirm_requests)	/* iWARP's one-byte Reads */
RDSX_COUNTER(control_frames)	/* acks, credits, greetings, events */
RDSX_COUNTER(probes)		/* control frames to a silent peer */
RDSX_COUNTER(packed_frames)

/* Which way each rdma_rw context went. */
RDSX_COUNTER(reads_direct)
RDSX_COUNTER(reads_registered)
RDSX_COUNTER(writes_direct)
RDSX_COUNTER(writes_registered)
RDSX_COUNTER(mr_pool_waits)

/* Regions. */
RDSX_COUNTER(registrations)
RDSX_COUNTER(local_invalidations)
RDSX_COUNTER(remote_invalidations)
RDSX_COUNTER(deregistrations)
RDSX_COUNTER(syncs_for_cpu)
RDSX_COUNTER(syncs_for_device)
RDSX_COUNTER(region_events)

/* Datagrams. */
RDSX_COUNTER(datagrams_sent)
RDSX_COUNTER(datagrams_packed)
RDSX_COUNTER(datagrams_resent)
RDSX_COUNTER(datagrams_received)
RDSX_COUNTER(datagrams_duplicate)
RDSX_COUNTER(datagrams_refused)	/* the socket was at its memory cap */
RDSX_COUNTER(datagrams_no_port)
RDSX_COUNTER(pings_answered)
RDSX_COUNTER(congestion_maps_sent)
RDSX_COUNTER(congestion_maps_received)

/* Connections. */
RDSX_COUNTER(connections_made)	/* we asked */
RDSX_COUNTER(connections_accepted)
RDSX_COUNTER(connections_crossed)
RDSX_COUNTER(connections_lost)
RDSX_COUNTER(protocol_errors)
