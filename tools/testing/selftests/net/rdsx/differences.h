/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where rdsx departs from mainline on purpose: an id, the subject, what
 * mainline does and what rdsx does. Included wherever DIFFERENCE() has been
 * given a meaning. Documentation/migration.rst repeats every row.
 */

DIFFERENCE(tcp_transport, "The TCP transport and its RDS_INFO tables",
	   "served by rds_tcp", "ENOPROTOOPT")
DIFFERENCE(failed_bind, "A chosen transport after bind() fails on the port",
	   "forgotten", "kept")
DIFFERENCE(namespace_ports, "Ports",
	   "shared by all network namespaces", "each namespace has its own")
DIFFERENCE(namespace_rdma, "Choosing RDMA outside the initial namespace",
	   "EPROTOTYPE", "allowed")
DIFFERENCE(option_errors, "A malformed timestamp or latency option at SOL_RDS",
	   "EFAULT", "EINVAL")
DIFFERENCE(cancel_family, "The address of RDS_CANCEL_SENT_TO",
	   "read as IPv6 from 28 bytes on", "read by its family")
DIFFERENCE(queue_ioctls, "FIONREAD and SIOCOUTQ",
	   "ENOTTY", "the next datagram's size; unacknowledged payload bytes")
DIFFERENCE(compat_tos, "The TOS ioctls in a 32-bit program",
	   "ENOTTY", "work")
DIFFERENCE(early_tos, "Setting the TOS before bind(), or on loopback",
	   "ENOTTY", "works")
DIFFERENCE(compat_layout, "Statuses and latency traces in a 32-bit program",
	   "have the 64-bit layout", "have the program's own")
DIFFERENCE(restart, "SA_RESTART on a socket with a timeout",
	   "the call restarts", "EINTR, as on other sockets")
DIFFERENCE(send_status, "Oracle's status for a plain send",
	   "EINVAL", "RDSX_CMSG_SEND_STATUS")
DIFFERENCE(reset, "Oracle's connection reset",
	   "EOPNOTSUPP on a bound socket", "RDSX_SO_RESET")
DIFFERENCE(closing, "Unacknowledged datagrams at close()",
	   "dropped", "still delivered, unless SO_LINGER is 0")

DIFFERENCE(send_flags, "MSG_NOSIGNAL, MSG_EOR and MSG_MORE",
	   "EOPNOTSUPP", "accepted")
DIFFERENCE(send_calls, "write(), writev(), and sendmmsg() of two or more",
	   "EOPNOTSUPP", "work")
DIFFERENCE(longest_datagram, "The longest datagram",
	   "1 MiB", "1 MiB and a page")
DIFFERENCE(zero_copy, "MSG_ZEROCOPY over RDMA",
	   "EOPNOTSUPP", "works")
DIFFERENCE(empty_messages, "Unacknowledged empty messages",
	   "unbounded", "at most socket_messages")
DIFFERENCE(receive_oob, "recvmsg() with MSG_OOB",
	   "returns 0", "EOPNOTSUPP")
DIFFERENCE(peek, "A notification under MSG_PEEK",
	   "consumed", "kept")
DIFFERENCE(status_order, "Several statuses in one recvmsg()",
	   "newest first", "oldest first")
DIFFERENCE(bad_control, "A datagram read with an unwritable control buffer",
	   "EFAULT, and it is lost", "EFAULT, and it is kept")
DIFFERENCE(timestamp_ns, "SO_TIMESTAMPNS",
	   "gives a timeval, as SO_TIMESTAMP", "gives a timespec")

DIFFERENCE(congested_timeout, "SO_SNDTIMEO on a congested port",
	   "ignored", "ETIMEDOUT")
DIFFERENCE(congested_pollin, "POLLIN and POLLWRBAND with the monitor off",
	   "once after any congestion map",
	   "after a port that gave this socket ENOBUFS clears, until the next send or receive")
DIFFERENCE(congested_pollout, "POLLOUT after ENOBUFS with the monitor off",
	   "stays set", "withheld until the port clears, a send succeeds or a second passes")
DIFFERENCE(congested_epoll, "epoll when a port clears, with the monitor off",
	   "not woken", "woken")

DIFFERENCE(get_mr, "RDS_GET_MR and RDS_GET_MR_FOR_DEST",
	   "EOPNOTSUPP", "work")
DIFFERENCE(unconnected_map, "RDS_CMSG_RDMA_MAP with no connection",
	   "EAGAIN, even when blocking", "works")
DIFFERENCE(memlock, "A region past RLIMIT_MEMLOCK",
	   "registered", "ENOMEM")
DIFFERENCE(region_pages, "The largest region",
	   "257 pages", "16 TiB")
DIFFERENCE(transfer_bytes, "The longest Read or Write",
	   "1 MiB", "1 GiB")
DIFFERENCE(region_bytes, "What a key covers",
	   "every page that the region touches", "the region's bytes")
DIFFERENCE(region_release, "RDS_FREE_MR without RDS_RDMA_INVALIDATE",
	   "the key and the pins last until a later flush", "both end at once")
DIFFERENCE(region_reconnect, "A broken connection while a region exists",
	   "may not come back", "comes back, and the region still works")
DIFFERENCE(silent_status, "The status of a silent operation",
	   "waits for later traffic", "comes by itself")
DIFFERENCE(atomics, "Atomics on a device without masked opcodes",
	   "block the association", "work; a masked one needs rdsx at the target")

DIFFERENCE(info_fault, "An unwritable RDS_INFO buffer",
	   "EAGAIN", "EFAULT")
DIFFERENCE(info_counters, "RDS_INFO_COUNTERS",
	   "mainline's counters", "24 of those, then rdsx's own")
DIFFERENCE(info_addresses, "Addresses in the IPv4 tables of outgoing messages",
	   "0.0.0.0", "the association's")
DIFFERENCE(info_paths, "Oracle's tables of paths",
	   "ENOPROTOOPT", "served")
DIFFERENCE(first_sequence, "An association's first sequence number",
	   "1", "taken from the wall clock")

DIFFERENCE(loopback_congestion, "A full receiver bound to loopback",
	   "never congested", "congested like any other")
DIFFERENCE(loopback_ping, "A ping from a loopback address",
	   "answered by that address only", "answered by any loopback address")
DIFFERENCE(rdma_to_loopback, "A datagram from an RDMA address to 127/8",
	   "queued for an RDMA connection", "delivered in memory")
