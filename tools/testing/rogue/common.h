/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the rogue and the witness agree on. Queries and answers are datagrams of
 * the innocent association, in the byte order that both hosts must share.
 */
#ifndef ROGUE_COMMON_H
#define ROGUE_COMMON_H

#include <linux/types.h>

#include "librdsx.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define KIB			1024
#define MIB			(1024 * KIB)
/* rdsx takes no longer datagram from any peer. */
#define LONGEST_DATAGRAM	(MIB + 64 * KIB)
/* Bounds any one wait. It must stay below the default of reassembly_ms. */
#define WAIT_MS			25000

#define QUERY_PORT	4000	/* the witness answers here */
#define SINK_PORT	4001	/* it reads this one only when asked */
#define ROGUE_PORT	4002
#define SINK_RCVBUF	(128 * KIB)
#define REGION_BYTES	4096
#define WRITE_BYTES	8

/* Of debugfs; counter_names[] spells them. */
enum counter {
	PROTOCOL_ERRORS,
	BAD_CHECKSUMS,
	CONNECTIONS_LOST,
	CONNECTIONS_CROSSED,
	ASSOCIATIONS_CREATED,
	DATAGRAMS_RECEIVED,
	DATAGRAMS_DUPLICATE,
	DATAGRAMS_REFUSED,
	DATAGRAMS_NO_PORT,
	CONGESTION_MAPS_RECEIVED,
	PINGS_RECEIVED,
	PINGS_ANSWERED,
	REMOTE_INVALIDATIONS,
	REGION_EVENTS,
	REFUSALS_RECEIVED,
	LOOKUPS_SERVED,
	ATOMICS_SERVED,
	ATOMICS_REPLAYED,
	JOINS_REFUSED,
	NR_COUNTERS
};

extern const char * const counter_names[NR_COUNTERS];

/* Sums up a run of datagrams: senders, lengths, bytes and order. */
struct tally {
	__u64 count;
	__u64 hash;
};

enum request {
	ASK_COUNTERS,
	ASK_DRAIN,	/* read the sink onto .tally; wait for a count of .value */
	ASK_TUNE,	/* set the tunable .name to .value; gives the old value */
	ASK_REGISTER,	/* a region with the flags .value; gives its cookie */
	ASK_FREE,	/* the region .value; gives its bytes that are not 0 */
	ASK_CALL,	/* open a socket that connects to the rogue */
	ASK_SAMPLES,	/* send from it, and write to the key .value */
	ASK_WRITE,	/* only write, to the cookie .value */
	ASK_HANG_UP,	/* close it */
};

struct query {
	__u32 request;
	__u32 foreign;		/* the region is not the sink's */
	__u64 value;
	struct tally tally;
	char name[32];
};

struct answer {
	__s64 error;		/* a negative errno, or 0 */
	__u64 value;
	struct tally tally;	/* of ASK_DRAIN and ASK_SAMPLES */
	__u64 counters[NR_COUNTERS];
};

void tally_add(struct tally *tally, struct in_addr from, __u16 port,
	       const __u8 *bytes, size_t len);
const __u8 *pattern(__u64 seq);
struct sockaddr_in parse_address(const char *text);
struct sockaddr_in with_port(struct sockaddr_in address, __u16 port);

#endif
