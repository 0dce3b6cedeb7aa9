// SPDX-License-Identifier: GPL-2.0-only
/* The peer's kernel answers an empty datagram to port 0 with one from port 0. */
#include <errno.h>
#include <sys/param.h>

#include "../librdsx.h"
#include "ping.h"

/* Returns 0 or a negative errno. */
int ping_send(int fd, const union rdsx_address *peer)
{
	union rdsx_address to = *peer;

	rdsx_address_set_port(&to, 0);
	return sendto(fd, NULL, 0, MSG_DONTWAIT, &to.any, rdsx_address_size(&to)) < 0 ? -errno : 0;
}

/* Returns as rdsx_receive(). */
int ping_wait(int fd, int timeout_ms)
{
	int64_t deadline = rdsx_now_ms() + timeout_ms;
	struct rdsx_item item;
	int err;

	do
		err = rdsx_receive(fd, NULL, 0, &item, MAX(deadline - rdsx_now_ms(), 0));
	while (!err && (item.kind != RDSX_ITEM_DATAGRAM || item.from.sin_port));
	return err;
}
