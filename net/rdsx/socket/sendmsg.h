/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_SENDMSG_H
#define RDSX_SOCKET_SENDMSG_H

#include <linux/net.h>

int rdsx_sendmsg(struct socket *sock, struct msghdr *msg, size_t len);

#endif
