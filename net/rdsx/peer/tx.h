/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_TX_H
#define RDSX_PEER_TX_H

#include "peer/use.h"

void rdsx_tx_init(struct rdsx_peer *peer);
void rdsx_tx_exit(struct rdsx_peer *peer);
void rdsx_tx_start(struct rdsx_conn *conn);
void rdsx_tx_stop(struct rdsx_peer *peer);

void rdsx_tx_send(struct rdsx_use *use, struct rdsx_message *message, bool more);
void rdsx_tx_push(struct rdsx_peer *peer, bool all);
int rdsx_tx_takes_events(struct rdsx_peer *peer);

#endif
