/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_RX_H
#define RDSX_PEER_RX_H

#include "peer/conn.h"

void rdsx_rx(struct rdsx_conn *conn, struct rdsx_recv_buffer *buffer,
	     unsigned int len, const struct ib_wc *wc);
void rdsx_rx_end(struct rdsx_conn *conn);
int rdsx_rx_deliver(const struct rdsx_peer_key *key, const struct rdsx_header *header,
		    struct rdsx_datagram *datagram, const struct rdsx_origin *origin);

#endif
