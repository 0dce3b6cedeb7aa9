// SPDX-License-Identifier: GPL-2.0-only

#include <linux/rdsx_netlink.h>

#include "admin/names.h"
#include "link/link.h"

const char * const rdsx_states[] = {
	[RDSX_STATE_DOWN] = "down",
	[RDSX_STATE_CONNECTING] = "connecting",
	[RDSX_STATE_UP] = "up",
};

const char * const rdsx_kinds[] = {
	[RDSX_KIND_UNKNOWN] = "unknown",
	[RDSX_KIND_MAINLINE] = "mainline",
	[RDSX_KIND_RDSX] = "rdsx",
	[RDSX_KIND_LOOPBACK] = "loopback",
	[RDSX_KIND_ORACLE] = "oracle",
};

const char * const rdsx_conn_states[] = {
	[RDSX_CONN_RESOLVING_ADDR] = "resolving_addr",
	[RDSX_CONN_RESOLVING_ROUTE] = "resolving_route",
	[RDSX_CONN_QUEUED] = "queued",
	[RDSX_CONN_REQUESTED] = "requested",
	[RDSX_CONN_ACCEPTING] = "accepting",
	[RDSX_CONN_UP] = "up",
};

const char * const rdsx_region_states[] = {
	[RDSX_REGION_NEW] = "new",
	[RDSX_REGION_PINNED] = "pinned",
	[RDSX_REGION_MAPPED] = "mapped",
	[RDSX_REGION_VALID] = "valid",
	[RDSX_REGION_INVALID] = "invalid",
	[RDSX_REGION_UNMAPPED] = "unmapped",
	[RDSX_REGION_FREE] = "free",
};

const char * const rdsx_op_kinds[] = {
	[RDSX_OP_READ] = "read",
	[RDSX_OP_WRITE] = "write",
	[RDSX_OP_ATOMIC] = "atomic",
};
