// SPDX-License-Identifier: GPL-2.0-only
/* The bodies of the tracepoints. They read the structures of every layer. */

#include <linux/rdsx.h>

#include "admin/names.h"
#include "link/link.h"

static void __maybe_unused rdsx_trace_address(void *field, const struct rdsx_address *addr)
{
	memset(field, 0, sizeof(struct sockaddr_in6));
	rdsx_addr_to_sockaddr(field, addr, 0);
}

static __maybe_unused const struct rdsx_peer_key *rdsx_trace_key(const struct rdsx_conn *conn)
{
	return &conn->channel.lane->association->key;
}

#define CREATE_TRACE_POINTS
#include <trace/events/rdsx.h>
