/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_SOCKOPT_H
#define RDSX_SOCKET_SOCKOPT_H

#include <linux/net.h>

int rdsx_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int rdsx_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len);

#endif
