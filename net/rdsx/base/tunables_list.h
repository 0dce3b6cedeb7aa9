/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Included wherever RDSX_TUNABLE() has been given a meaning.
 * Its arguments: name, default, least, most, description.
 */

RDSX_TUNABLE(send_depth, 126, 96, 4096,
	     "requests in the send queue of a new connection");
RDSX_TUNABLE(shared_recv, 1, 0, 1,
	     "new connections share one receive queue per device");
RDSX_TUNABLE(shared_recv_depth, 256, 64, 16384,
	     "buffers in the receive queue that new connections share");
RDSX_TUNABLE(recv_depth, 120, 16, 4096,
	     "buffers in a new connection's own receive queue");
RDSX_TUNABLE(frame_kib, 64, 4, 64,
	     "largest frame payload on a new connection to an rdsx peer");
RDSX_TUNABLE(inline_bytes, 256, 0, 256,
	     "largest frame that a new connection sends inline");
RDSX_TUNABLE(signal_interval, 32, 1, 1024,
	     "requests between two signalled ones");
RDSX_TUNABLE(chain_limit, 4096, 1, 4096,
	     "requests after which the doorbell rings");
RDSX_TUNABLE(packing, 1, 0, 1,
	     "small datagrams share frames when there is a backlog");
RDSX_TUNABLE(ack_messages, 1024, 0, 1048576,
	     "most datagrams between two that ask for an acknowledgment");
RDSX_TUNABLE(ack_bytes, 16777216, 1, 1073741824,
	     "payload after which a datagram asks for an acknowledgment");
RDSX_TUNABLE(heartbeat_ms, 5000, 200, 3600000,
	     "time within which a silent peer is given up");
RDSX_TUNABLE(reassembly_ms, 30000, 200, 3600000,
	     "longest wait for the next fragment of a datagram");
RDSX_TUNABLE(reconnect_min_ms, 1, 1, 60000,
	     "first ceiling of the wait between two attempts to connect");
RDSX_TUNABLE(reconnect_max_ms, 1000, 10, 60000,
	     "longest wait between two attempts to connect");
RDSX_TUNABLE(linger_ms, 60000, 0, 3600000,
	     "time for which a closed socket's datagrams are still sent");
RDSX_TUNABLE(linger_kib, 16384, 0, 16777216,
	     "memory of closed sockets' datagrams, for each association");
RDSX_TUNABLE(answer_pings, 1, 0, 1,
	     "answer datagrams sent to port 0");
RDSX_TUNABLE(max_peers, 4096, 1, 1048576,
	     "RDMA associations of a namespace, and as many over loopback");
RDSX_TUNABLE(max_lanes, 16, 1, 32,
	     "lanes that this host's sockets use to one peer, and may be used by it");
RDSX_TUNABLE(lane_load, 2000, 1, 100000000,
	     "changes of CPU a second from which a lane's sockets are spread");
RDSX_TUNABLE(busy_poll_hold_us, 500, 20, 10000,
	     "time after a busy poll for which its queue's interrupt stays off");
RDSX_TUNABLE(socket_buffer_kib, 8192, 0, 1048576,
	     "size up to which SO_SNDBUF and SO_RCVBUF grow, unless they are set");
RDSX_TUNABLE(socket_messages, 65536, 16, 16777216,
	     "unacknowledged messages and unread statuses of a socket");
RDSX_TUNABLE(socket_pinned_kib, 65536, 64, 16777216,
	     "memory pinned for a socket's unfinished operations");
RDSX_TUNABLE(socket_recv_kib, 65536, 2048, 16777216,
	     "memory of a socket's unread datagrams, on top of SO_RCVBUF");
RDSX_TUNABLE(socket_regions, 65536, 1, 16777216,
	     "regions of a socket");
