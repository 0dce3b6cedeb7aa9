/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_HEARTBEAT_H
#define RDSX_PEER_HEARTBEAT_H

#include "peer/conn.h"

void rdsx_heartbeat_init(struct rdsx_peer *peer);
void rdsx_heartbeat_start(struct rdsx_conn *conn);
void rdsx_heartbeat_probe(struct rdsx_conn *conn);

#endif
