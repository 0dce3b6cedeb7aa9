/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_NAME_H
#define RDSX_SOCKET_NAME_H

#include "base/compat.h"
#include "socket/socket.h"

int rdsx_parse_name(const void *name, int len, struct rdsx_address *addr, u16 *port);
int rdsx_bind(struct socket *sock, struct sockaddr_unsized *name, int len);
void rdsx_unbind(struct rdsx_sock *rs);
int rdsx_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags);
int rdsx_getname(struct socket *sock, struct sockaddr *name, int peer);
int rdsx_destination(struct rdsx_sock *rs, const void *name, int len,
		     struct rdsx_address *addr, u16 *port);

#endif
