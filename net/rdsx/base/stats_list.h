/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Included wherever RDSX_COUNTER() has been given a meaning.
 *
 * Each is counted for the whole host. One marked NET is also counted for its network
 * namespace. The others are of the devices and their memory, which namespaces share.
 */

/* The associations' QPs. Probes and each device's own QP are counted apart. */
RDSX_COUNTER(HOST, send_requests)
RDSX_COUNTER(HOST, send_doorbells)
RDSX_COUNTER(HOST, send_signalled)
RDSX_COUNTER(HOST, send_inline)
RDSX_COUNTER(HOST, send_completions)
RDSX_COUNTER(HOST, recv_requests)
RDSX_COUNTER(HOST, recv_doorbells)
RDSX_COUNTER(HOST, recv_completions)
RDSX_COUNTER(HOST, recv_pools_created)
RDSX_COUNTER(HOST, completions_polled)	/* of both kinds, by SO_BUSY_POLL */

/* Parts of send_requests. */
RDSX_COUNTER(HOST, write_requests)
RDSX_COUNTER(HOST, read_requests)
RDSX_COUNTER(HOST, atomic_requests)
RDSX_COUNTER(HOST, confirm_requests)	/* iWARP's one-byte Reads */
RDSX_COUNTER(HOST, guard_requests)	/* rxe's one-byte Reads */
RDSX_COUNTER(HOST, control_frames)	/* acks, credits, greetings, events, notes */
RDSX_COUNTER(HOST, packed_frames)

/* Which way each rdma_rw context went. */
RDSX_COUNTER(HOST, reads_direct)
RDSX_COUNTER(HOST, reads_registered)
RDSX_COUNTER(HOST, writes_direct)
RDSX_COUNTER(HOST, writes_registered)
RDSX_COUNTER(HOST, mr_pool_waits)

/* Reads and Writes that sendmsg() has taken. */
RDSX_COUNTER(NET, transfers)
RDSX_COUNTER(NET, bytes_read)
RDSX_COUNTER(NET, bytes_written)
RDSX_COUNTER(NET, operations_withheld)	/* for a restart, a lost Write or a bad cookie */
RDSX_COUNTER(NET, operations_repeated)	/* after a break; both count atomics too */
RDSX_COUNTER(NET, cookies_checked)

/* Calls: what this host has asked of its peers' kernels, and done for them. */
RDSX_COUNTER(NET, lookups_sent)
RDSX_COUNTER(NET, lookups_served)
RDSX_COUNTER(NET, atomics_sent)
RDSX_COUNTER(NET, atomics_served)
RDSX_COUNTER(NET, atomics_replayed)	/* answered a second time, and not done again */

/* Regions. */
RDSX_COUNTER(HOST, registrations)
RDSX_COUNTER(HOST, regions_followed)	/* to a further device */
RDSX_COUNTER(HOST, local_invalidations)
RDSX_COUNTER(HOST, remote_invalidations)
RDSX_COUNTER(HOST, deregistrations)
RDSX_COUNTER(HOST, syncs_for_cpu)
RDSX_COUNTER(HOST, syncs_for_device)
RDSX_COUNTER(HOST, bytes_synced)
RDSX_COUNTER(NET, region_events)

/* Datagrams. */
RDSX_COUNTER(NET, datagrams_queued)
RDSX_COUNTER(NET, datagrams_sent)
RDSX_COUNTER(NET, datagrams_packed)
RDSX_COUNTER(NET, datagrams_resent)
RDSX_COUNTER(NET, datagrams_received)
RDSX_COUNTER(NET, datagrams_read)
RDSX_COUNTER(NET, datagrams_duplicate)
RDSX_COUNTER(NET, datagrams_refused)	/* by the socket's cap or its cgroup */
RDSX_COUNTER(NET, datagrams_no_port)
RDSX_COUNTER(NET, datagrams_overlong)	/* queued, and then too long for the peer */
RDSX_COUNTER(NET, datagrams_left)	/* by close(), to linger */
RDSX_COUNTER(NET, datagrams_abandoned)	/* for lack of time or room to linger */
RDSX_COUNTER(NET, bytes_from_user)
RDSX_COUNTER(NET, bytes_to_user)
RDSX_COUNTER(NET, pings_received)
RDSX_COUNTER(NET, pings_answered)
RDSX_COUNTER(NET, zerocopy_sends)	/* from the program's pages */
RDSX_COUNTER(NET, zerocopy_copied)	/* and those that were copied after all */
RDSX_COUNTER(NET, wakeups)		/* of sockets that someone waited on */

/* The 4 KiB blocks of long datagrams. */
RDSX_COUNTER(HOST, blocks_allocated)
RDSX_COUNTER(HOST, blocks_mapped)
RDSX_COUNTER(HOST, blocks_freed)

/* Flow control. */
RDSX_COUNTER(NET, ack_requests_sent)
RDSX_COUNTER(NET, ack_requests_received)
RDSX_COUNTER(NET, ack_frames_sent)
RDSX_COUNTER(NET, ack_frames_received)
RDSX_COUNTER(NET, sends_found_full)
RDSX_COUNTER(NET, congested_sends_failed)
RDSX_COUNTER(NET, congested_sends_waited)
RDSX_COUNTER(NET, congestion_maps_sent)
RDSX_COUNTER(NET, congestion_maps_received)
RDSX_COUNTER(NET, flows_parked)
RDSX_COUNTER(NET, refusals_received)

/* Connections. */
RDSX_COUNTER(NET, associations_created)
RDSX_COUNTER(NET, associations_freed)
RDSX_COUNTER(NET, associations_evicted)
RDSX_COUNTER(NET, lanes_opened)	/* further ones, by this host */
RDSX_COUNTER(NET, lanes_closed)	/* of those, for being idle */
RDSX_COUNTER(NET, sockets_moved)
RDSX_COUNTER(HOST, connects_delayed)
RDSX_COUNTER(NET, connections_tried)
RDSX_COUNTER(NET, connections_made)	/* of those */
RDSX_COUNTER(NET, connections_accepted)
RDSX_COUNTER(NET, connections_crossed)
RDSX_COUNTER(NET, connections_lost)
RDSX_COUNTER(NET, bad_cookies_used)	/* of those, by this host */
RDSX_COUNTER(NET, bad_cookies_refused)	/* and by peers */
RDSX_COUNTER(NET, path_failures)
RDSX_COUNTER(NET, lanes_failed_over)	/* have come up on another path after a break */
RDSX_COUNTER(NET, joins_refused)
RDSX_COUNTER(NET, protocol_errors)
RDSX_COUNTER(NET, bad_checksums)	/* some of those */
RDSX_COUNTER(NET, probes)
RDSX_COUNTER(NET, probes_received)
RDSX_COUNTER(NET, heartbeats_answered)	/* of Oracle's RDS */
