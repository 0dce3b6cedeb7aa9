/* SPDX-License-Identifier: GPL-2.0-only */
/* Sockets with a TOS, for either family. librdsx has neither, nor lists or atomics. */
#ifndef RDSX_SELFTEST_CHANNEL_H
#define RDSX_SELFTEST_CHANNEL_H

#include "../cli/address.h"
#include "../librdsx.h"
#include "packet.h"

#define CONTROL_BYTES	256

struct control {
	size_t used;
	char bytes[CONTROL_BYTES];	/* aligned by the field before */
};

/**
 * struct parcel - what one sendmsg() takes
 * @to: its destination
 * @packet: NULL for no payload
 * @body: follows @packet
 * @body_length: in bytes
 * @control: NULL for none
 */
struct parcel {
	const union rdsx_address *to;
	const struct packet *packet;
	const void *body;
	size_t body_length;
	struct control *control;
};

enum arrival_kind { GOT_OTHER, GOT_PACKET, GOT_STATUS, GOT_EVENT };

struct arrival {
	enum arrival_kind kind;
	union rdsx_address from;
	struct packet packet;
	size_t body_length;
	char body[PACKET_BODY_MAX + 1];
	int status;
	struct rdsx_region_event event;
};

void control_add(struct control *control, int type, const void *body, size_t size);

/* These return a negative errno on failure. */
int channel_open(union rdsx_address local, uint8_t tos);
int channel_send(int fd, const struct parcel *parcel);
int channel_receive(int fd, struct arrival *arrival, int64_t deadline_ms);

#endif
