// SPDX-License-Identifier: GPL-2.0-only

#include <arpa/inet.h>
#include <err.h>

#include "common.h"

#define PATTERN_SHIFTS	251

const char * const counter_names[NR_COUNTERS] = {
	[PROTOCOL_ERRORS] = "protocol_errors",
	[BAD_CHECKSUMS] = "bad_checksums",
	[CONNECTIONS_LOST] = "connections_lost",
	[CONNECTIONS_CROSSED] = "connections_crossed",
	[ASSOCIATIONS_CREATED] = "associations_created",
	[DATAGRAMS_RECEIVED] = "datagrams_received",
	[DATAGRAMS_DUPLICATE] = "datagrams_duplicate",
	[DATAGRAMS_REFUSED] = "datagrams_refused",
	[DATAGRAMS_NO_PORT] = "datagrams_no_port",
	[CONGESTION_MAPS_RECEIVED] = "congestion_maps_received",
	[PINGS_RECEIVED] = "pings_received",
	[PINGS_ANSWERED] = "pings_answered",
	[REMOTE_INVALIDATIONS] = "remote_invalidations",
	[REGION_EVENTS] = "region_events",
	[REFUSALS_RECEIVED] = "refusals_received",
	[LOOKUPS_SERVED] = "lookups_served",
	[ATOMICS_SERVED] = "atomics_served",
	[ATOMICS_REPLAYED] = "atomics_replayed",
	[JOINS_REFUSED] = "joins_refused",
};

static __u64 mix(__u64 hash, __u64 value)
{
	return (hash ^ value) * 0x100000001b3 + 1;
}

void tally_add(struct tally *tally, struct in_addr from, __u16 port,
	       const __u8 *bytes, size_t len)
{
	__u64 hash = mix(mix(mix(tally->hash, from.s_addr), port), len);

	while (len--)
		hash = mix(hash, *bytes++);
	tally->hash = hash;
	tally->count++;
}

/* The bytes that datagram @seq is cut from. No byte of it is 0. */
const __u8 *pattern(__u64 seq)
{
	static __u8 bytes[LONGEST_DATAGRAM + PATTERN_SHIFTS];
	__u64 state = 0;

	if (!bytes[0]) {
		for (size_t i = 0; i < sizeof(bytes); i++) {
			state = mix(state, i);
			bytes[i] = state >> 48 | 1;
		}
	}
	return bytes + seq % PATTERN_SHIFTS;
}

struct sockaddr_in parse_address(const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET };

	if (inet_pton(AF_INET, text, &address.sin_addr) != 1 || !address.sin_addr.s_addr)
		errx(2, "'%s' is no host's IPv4 address: give one as four numbers", text);
	return address;
}

struct sockaddr_in with_port(struct sockaddr_in address, __u16 port)
{
	address.sin_port = htons(port);
	return address;
}
