/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_LISTEN_H
#define RDSX_PEER_LISTEN_H

#include "base/address.h"

int rdsx_listen_init(void);
void rdsx_listen_exit(void);
int rdsx_listen_hold(struct net *net, const struct rdsx_address *addr);
void rdsx_listen_release(struct net *net);

#endif
