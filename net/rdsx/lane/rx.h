/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_RX_H
#define RDSX_LANE_RX_H

#include "lane/lane.h"

void rdsx_lane_received(struct rdsx_queue *queue, struct rdsx_recv_buffer *buffer,
			unsigned int len, const struct ib_wc *wc);
void rdsx_lane_rx_end(struct rdsx_channel *channel, bool was_up);
int rdsx_lane_deliver(const struct rdsx_peer_key *key, const struct rdsx_header *header,
		      struct rdsx_datagram *datagram, const struct rdsx_origin *origin);

#endif
