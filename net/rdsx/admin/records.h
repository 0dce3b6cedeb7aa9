/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_ADMIN_RECORDS_H
#define RDSX_ADMIN_RECORDS_H

#include "admin/dump.h"
#include "peer/rails.h"

void rdsx_gather_peers(struct rdsx_dump *dump, struct net *net);
void rdsx_gather_paths(struct rdsx_dump *dump, struct net *net);
void rdsx_gather_rails(struct rdsx_dump *dump, struct net *net);
void rdsx_gather_ports(struct rdsx_dump *dump, struct net *net);
void rdsx_gather_regions(struct rdsx_dump *dump, struct net *net);
void rdsx_gather_counters(struct rdsx_dump *dump, struct net *net);
bool rdsx_put_event(struct sk_buff *skb, const struct rdsx_peer *peer, u8 event);
bool rdsx_put_path(struct sk_buff *skb, const struct rdsx_path_status *status);

#endif
