/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_RECVMSG_H
#define RDSX_SOCKET_RECVMSG_H

#include <linux/net.h>

int rdsx_recvmsg(struct socket *sock, struct msghdr *msg, size_t size, int flags);

#endif
