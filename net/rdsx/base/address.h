/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_ADDRESS_H
#define RDSX_BASE_ADDRESS_H

#include <linux/in.h>
#include <net/ipv6.h>

/* Addresses are held as struct in6_addr throughout; IPv4 ones are v4-mapped. */

static inline __be32 rdsx_addr_v4(const struct in6_addr *addr)
{
	return addr->s6_addr32[3];
}

static inline void rdsx_addr_from_sockaddr(struct in6_addr *addr,
					   const void *sockaddr)
{
	const struct sockaddr_in *sin = sockaddr;

	ipv6_addr_set_v4mapped(sin->sin_addr.s_addr, addr);
}

/* Returns the length of the socket address. */
static inline int rdsx_addr_to_sockaddr(void *sockaddr,
					const struct in6_addr *addr, u16 port)
{
	struct sockaddr_in *sin = sockaddr;

	*sin = (struct sockaddr_in) {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = rdsx_addr_v4(addr),
	};
	return sizeof(*sin);
}

#endif
