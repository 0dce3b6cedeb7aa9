/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_ADDRESS_H
#define RDSX_BASE_ADDRESS_H

#include <linux/in.h>
#include <net/ipv6.h>

#include "base/compat.h"

/* One host's address. Hashed and compared as bytes, so it has no holes. */
struct rdsx_address {
	struct in6_addr ip;	/* IPv4 is v4-mapped */
	u32 scope;		/* the interface if link-local, otherwise 0 */
};

static inline bool rdsx_addr_equal(const struct rdsx_address *a,
				   const struct rdsx_address *b)
{
	return ipv6_addr_equal(&a->ip, &b->ip) && a->scope == b->scope;
}

static inline bool rdsx_addr_is_v4(const struct rdsx_address *addr)
{
	return ipv6_addr_v4mapped(&addr->ip);
}

static inline __be32 rdsx_addr_v4(const struct rdsx_address *addr)
{
	return addr->ip.s6_addr32[3];
}

static inline bool rdsx_addr_is_loopback(const struct rdsx_address *addr)
{
	return ipv6_addr_loopback(&addr->ip) ||
	       ipv6_addr_v4mapped_loopback(&addr->ip);
}

static __always_inline bool rdsx_addr_is_unicast(const struct rdsx_address *addr)
{
	__be32 v4 = rdsx_addr_v4(addr);

	if (rdsx_addr_is_v4(addr))
		return !ipv4_is_zeronet(v4) && !ipv4_is_multicast(v4) && !ipv4_is_lbcast(v4);
	return ipv6_addr_type(&addr->ip) & IPV6_ADDR_UNICAST;
}

static inline bool rdsx_addr_needs_scope(const struct rdsx_address *addr)
{
	return ipv6_addr_type(&addr->ip) & IPV6_ADDR_LINKLOCAL;
}

/* Anything but AF_INET6 is read as AF_INET. Returns the port. */
static inline u16 rdsx_addr_from_sockaddr(struct rdsx_address *addr,
					  const void *sockaddr)
{
	const struct sockaddr_in6 *sin6 = sockaddr;
	const struct sockaddr_in *sin = sockaddr;

	if (sin->sin_family == AF_INET6) {
		addr->ip = sin6->sin6_addr;
		addr->scope = rdsx_addr_needs_scope(addr) ? sin6->sin6_scope_id : 0;
		return ntohs(sin6->sin6_port);
	}
	ipv6_addr_set_v4mapped(sin->sin_addr.s_addr, &addr->ip);
	addr->scope = 0;
	return ntohs(sin->sin_port);
}

/* Returns the length of the socket address. */
static inline int rdsx_addr_to_sockaddr(void *sockaddr,
					const struct rdsx_address *addr, u16 port)
{
	struct sockaddr_in6 *sin6 = sockaddr;
	struct sockaddr_in *sin = sockaddr;

	if (rdsx_addr_is_v4(addr)) {
		*sin = (struct sockaddr_in) {
			.sin_family = AF_INET,
			.sin_port = htons(port),
			.sin_addr.s_addr = rdsx_addr_v4(addr),
		};
		return sizeof(*sin);
	}
	*sin6 = (struct sockaddr_in6) {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = addr->ip,
		.sin6_scope_id = addr->scope,
	};
	return sizeof(*sin6);
}

#endif
