/* SPDX-License-Identifier: GPL-2.0-only */
/* Included wherever RDSX_COUNTER() has been given a meaning. */

/* The associations' QPs. Probes and each device's own QP are counted apart. */
RDSX_COUNTER(send_requests)
RDSX_COUNTER(send_doorbells)
RDSX_COUNTER(send_signalled)
RDSX_COUNTER(send_inline)
RDSX_COUNTER(send_completions)
RDSX_COUNTER(recv_requests)
RDSX_COUNTER(recv_doorbells)
RDSX_COUNTER(recv_completions)
RDSX_COUNTER(recv_pools_created)
RDSX_COUNTER(completions_polled)	/* of both kinds, by SO_BUSY_POLL */

/* Parts of send_requests. */
RDSX_COUNTER(write_requests)
RDSX_COUNTER(read_requests)
RDSX_COUNTER(atomic_requests)
RDSX_COUNTER(confirm_requests)	/* iWARP's one-byte Reads */
RDSX_COUNTER(guard_requests)	/* rxe's one-byte Reads */
RDSX_COUNTER(control_frames)	/* acks, credits, greetings, events, notes */
RDSX_COUNTER(packed_frames)

/* Which way each rdma_rw context went. */
RDSX_COUNTER(reads_direct)
RDSX_COUNTER(reads_registered)
RDSX_COUNTER(writes_direct)
RDSX_COUNTER(writes_registered)
RDSX_COUNTER(mr_pool_waits)

/* Reads and Writes that sendmsg() has taken. */
RDSX_COUNTER(transfers)
RDSX_COUNTER(bytes_read)
RDSX_COUNTER(bytes_written)
RDSX_COUNTER(operations_withheld)	/* for a restart, a lost Write or a bad cookie */
RDSX_COUNTER(operations_repeated)	/* after a break; both count atomics too */
RDSX_COUNTER(cookies_checked)

/* Calls: what this host has asked of its peers' kernels, and done for them. */
RDSX_COUNTER(lookups_sent)
RDSX_COUNTER(lookups_served)
RDSX_COUNTER(atomics_sent)
RDSX_COUNTER(atomics_served)
RDSX_COUNTER(atomics_replayed)	/* answered a second time, and not done again */

/* Regions. */
RDSX_COUNTER(registrations)
RDSX_COUNTER(regions_followed)	/* to a further device */
RDSX_COUNTER(local_invalidations)
RDSX_COUNTER(remote_invalidations)
RDSX_COUNTER(deregistrations)
RDSX_COUNTER(syncs_for_cpu)
RDSX_COUNTER(syncs_for_device)
RDSX_COUNTER(bytes_synced)
RDSX_COUNTER(region_events)

/* Datagrams. */
RDSX_COUNTER(datagrams_queued)
RDSX_COUNTER(datagrams_sent)
RDSX_COUNTER(datagrams_packed)
RDSX_COUNTER(datagrams_resent)
RDSX_COUNTER(datagrams_received)
RDSX_COUNTER(datagrams_read)
RDSX_COUNTER(datagrams_duplicate)
RDSX_COUNTER(datagrams_refused)	/* by the socket's cap or its cgroup */
RDSX_COUNTER(datagrams_no_port)
RDSX_COUNTER(datagrams_overlong)	/* queued, and then too long for the peer */
RDSX_COUNTER(datagrams_left)	/* by close(), to linger */
RDSX_COUNTER(datagrams_abandoned)	/* for lack of time or room to linger */
RDSX_COUNTER(bytes_from_user)
RDSX_COUNTER(bytes_to_user)
RDSX_COUNTER(pings_received)
RDSX_COUNTER(pings_answered)
RDSX_COUNTER(zerocopy_sends)	/* from the program's pages */
RDSX_COUNTER(zerocopy_copied)	/* and those that were copied after all */
RDSX_COUNTER(wakeups)		/* of sockets that someone waited on */

/* The 4 KiB blocks of long datagrams. */
RDSX_COUNTER(blocks_allocated)
RDSX_COUNTER(blocks_mapped)
RDSX_COUNTER(blocks_freed)

/* Flow control. */
RDSX_COUNTER(ack_requests_sent)
RDSX_COUNTER(ack_requests_received)
RDSX_COUNTER(ack_frames_sent)
RDSX_COUNTER(ack_frames_received)
RDSX_COUNTER(sends_found_full)
RDSX_COUNTER(congested_sends_failed)
RDSX_COUNTER(congested_sends_waited)
RDSX_COUNTER(congestion_maps_sent)
RDSX_COUNTER(congestion_maps_received)
RDSX_COUNTER(flows_parked)
RDSX_COUNTER(refusals_received)

/* Connections. */
RDSX_COUNTER(associations_created)
RDSX_COUNTER(associations_freed)
RDSX_COUNTER(associations_evicted)
RDSX_COUNTER(lanes_opened)	/* further ones, by this host */
RDSX_COUNTER(lanes_closed)	/* of those, for being idle */
RDSX_COUNTER(sockets_moved)
RDSX_COUNTER(connects_delayed)
RDSX_COUNTER(connections_tried)
RDSX_COUNTER(connections_made)	/* of those */
RDSX_COUNTER(connections_accepted)
RDSX_COUNTER(connections_crossed)
RDSX_COUNTER(connections_lost)
RDSX_COUNTER(bad_cookies_used)	/* of those, by this host */
RDSX_COUNTER(bad_cookies_refused)	/* and by peers */
RDSX_COUNTER(path_failures)
RDSX_COUNTER(lanes_failed_over)	/* have come up on another path after a break */
RDSX_COUNTER(joins_refused)
RDSX_COUNTER(protocol_errors)
RDSX_COUNTER(bad_checksums)	/* some of those */
RDSX_COUNTER(probes)
RDSX_COUNTER(probes_received)
RDSX_COUNTER(heartbeats_answered)	/* of Oracle's RDS */
