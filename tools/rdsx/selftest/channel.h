/* SPDX-License-Identifier: GPL-2.0-only */
/* The selftest's sockets, and its packets on them. */
#ifndef RDSX_SELFTEST_CHANNEL_H
#define RDSX_SELFTEST_CHANNEL_H

#include "../cli/address.h"
#include "../librdsx.h"
#include "packet.h"

/**
 * struct parcel - what is sent at once
 * @to: its destination
 * @packet: NULL for no payload
 * @body: follows @packet
 * @body_length: in bytes
 * @request: any operation that comes before the packet, or just its flags
 */
struct parcel {
	const union rdsx_address *to;
	const struct packet *packet;
	const void *body;
	size_t body_length;
	struct rdsx_request request;
};

/* @packet and its body are set only if @is_packet. */
struct arrival {
	struct rdsx_arrival collected;
	bool is_packet;
	struct packet packet;
	size_t body_length;
	char body[PACKET_BODY_MAX + 1];
};

/* These return a negative errno on failure. */
int channel_open(union rdsx_address local, uint8_t tos);
int channel_send(int fd, const struct parcel *parcel);
int channel_receive(int fd, struct arrival *arrival, int64_t deadline_ms);

#endif
