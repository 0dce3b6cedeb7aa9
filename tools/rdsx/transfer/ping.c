// SPDX-License-Identifier: GPL-2.0-only
/* The peer's kernel answers any datagram to port 0 with an empty one from port 0. */
#include <errno.h>
#include <sys/param.h>

#include "../librdsx.h"
#include "ping.h"

/* Returns 0 or a negative errno. */
int ping_send(int fd, const union rdsx_address *peer, const void *payload, size_t size)
{
	union rdsx_address to = host_of(peer);
	struct rdsx_request ping = { .to = &to, .data = payload, .length = size };

	return rdsx_submit(fd, &ping, MSG_DONTWAIT);
}

/* Returns as rdsx_collect(). */
int ping_wait(int fd, int timeout_ms)
{
	int64_t deadline = rdsx_now_ms() + timeout_ms;
	struct rdsx_arrival arrival;
	int err;

	do
		err = rdsx_collect(fd, NULL, 0, &arrival, MAX(deadline - rdsx_now_ms(), 0));
	while (!err && (arrival.kind != RDSX_ITEM_DATAGRAM || rdsx_address_port(&arrival.from)));
	return err;
}
