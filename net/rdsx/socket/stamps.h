/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_STAMPS_H
#define RDSX_SOCKET_STAMPS_H

#include "message/datagram.h"
#include "socket/socket.h"

int rdsx_stamps_trace(struct rdsx_sock *rs, const struct rds_rx_trace_so *trace);
void rdsx_stamps_close(struct rdsx_sock *rs);
int rdsx_stamps_give(struct rdsx_sock *rs, struct msghdr *msg,
		     const struct rdsx_datagram *datagram);

#endif
