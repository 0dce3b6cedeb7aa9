/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_HEARTBEAT_H
#define RDSX_LINK_HEARTBEAT_H

#include "link/link.h"

void rdsx_heartbeat_init(struct rdsx_link *link);
void rdsx_heartbeat_prepare(struct rdsx_conn *conn);
void rdsx_heartbeat_start(struct rdsx_link *link);
void rdsx_heartbeat_hasten(struct rdsx_link *link);

#endif
