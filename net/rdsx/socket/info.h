/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_INFO_H
#define RDSX_SOCKET_INFO_H

#include <net/net_namespace.h>

int rdsx_info(struct net *net, int name, char __user *value, int __user *len);

#endif
