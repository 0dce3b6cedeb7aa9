/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_TRANSFER_PING_H
#define RDSX_TRANSFER_PING_H

#include "../cli/address.h"

/* Leaves time to repeat a lost request to connect, which takes 4 s. */
#define PING_TIMEOUT_MS 10000

int ping_send(int fd, const union rdsx_address *peer, const void *payload, size_t size);
int ping_wait(int fd, int timeout_ms);

#endif
