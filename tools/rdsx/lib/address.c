// SPDX-License-Identifier: GPL-2.0-only
/* Addresses of either family. */
#include "../librdsx.h"

/* Both families keep it in the same place. */
uint16_t rdsx_address_port(const union rdsx_address *address)
{
	return ntohs(address->v4.sin_port);
}

void rdsx_address_set_port(union rdsx_address *address, uint16_t port)
{
	address->v4.sin_port = htons(port);
}

socklen_t rdsx_address_size(const union rdsx_address *address)
{
	return address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
}
