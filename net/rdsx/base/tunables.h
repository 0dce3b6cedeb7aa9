/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_TUNABLES_H
#define RDSX_BASE_TUNABLES_H

#include <linux/compiler.h>

/* name, default, least, most, meaning */
#define RDSX_TUNABLES(X)						       \
	X(send_depth, 224, 128, 4096,					       \
	  "requests in the send queue of a new connection")		       \
	X(shared_recv, 1, 0, 1,						       \
	  "new connections share one receive queue per device")		       \
	X(shared_recv_depth, 480, 64, 16384,				       \
	  "buffers in the receive queue that new connections share")	       \
	X(recv_depth, 120, 16, 4096,					       \
	  "buffers in a new connection's own receive queue")		       \
	X(frame_kib, 32, 4, 64,						       \
	  "largest frame payload on a new connection to an rdsx peer")	       \
	X(inline_bytes, 256, 0, 256,					       \
	  "largest frame that a new connection sends inline")		       \
	X(signal_interval, 32, 1, 1024,					       \
	  "requests between two signalled ones")			       \
	X(chain_limit, 4096, 1, 4096,					       \
	  "requests after which the doorbell rings")			       \
	X(packing, 1, 0, 1,						       \
	  "small datagrams share frames when there is a backlog")	       \
	X(reconnect_max_ms, 1000, 10, 60000,				       \
	  "longest wait between two attempts to connect")		       \
	X(answer_pings, 1, 0, 1,					       \
	  "answer datagrams sent to port 0")				       \
	X(max_peers, 4096, 1, 1048576,					       \
	  "associations on this host")					       \
	X(socket_messages, 65536, 16, 16777216,				       \
	  "unacknowledged messages and unread statuses of a socket")	       \
	X(socket_pinned_kib, 65536, 64, 16777216,			       \
	  "memory pinned for a socket's unfinished operations")		       \
	X(socket_recv_kib, 65536, 2048, 16777216,			       \
	  "memory of a socket's unread datagrams, on top of SO_RCVBUF")	       \
	X(socket_regions, 65536, 1, 16777216,				       \
	  "regions of a socket")

#define RDSX_TUNABLE_FIELD(name, ...) unsigned int name;
struct rdsx_tunables {
	RDSX_TUNABLES(RDSX_TUNABLE_FIELD)
};

extern struct rdsx_tunables rdsx_tunables;

/* Any of them may change at any time. */
#define rdsx_tunable(name) READ_ONCE(rdsx_tunables.name)

#endif
