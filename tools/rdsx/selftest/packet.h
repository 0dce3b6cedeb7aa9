/* SPDX-License-Identifier: GPL-2.0-only */
/* What the caller of a selftest and its target say to each other; see Documentation/tool.rst. */
#ifndef RDSX_SELFTEST_PACKET_H
#define RDSX_SELFTEST_PACKET_H

#include <stdbool.h>
#include <stdint.h>

/* More than the largest frame, and less than a socket's default buffer. */
#define PACKET_BODY_MAX	66000

enum request {
	ASK_HELLO = 1,
	ASK_ECHO,
	ASK_LEND,
	ASK_COMPARE,
	ASK_WORD,
	ASK_INSPECT,
	ASK_FREE,
	ASK_BYSTANDERS,
	ASK_BYE,
	ANSWER = 0x100,
};

/* Errno values differ between architectures, so these stand for them. */
enum outcome {
	DONE,
	BAD_REQUEST,
	BUSY,
	TOS_TAKEN,
	TOO_LARGE,
	LOW_MEMLOCK,
	NO_MEMORY,
	NO_REGIONS,
	DEVICE_REFUSES,
	BYTES_DIFFER,
	EVENTS_NEARBY,
};

/* For ASK_LEND, beside RDSX_REGION_*. */
#define LEND_HUGE	0x10000
/* For ASK_COMPARE. */
#define COMPARE_SYNCED	0x1	/* sync for the CPU first */
#define COMPARE_AROUND	0x2	/* all other bytes are still as they were lent */

/* The pattern of a region that has just been lent. */
#define LENT_SEED	1

/* Every field is 64 bits, and little-endian on the wire. */
struct packet {
	uint64_t magic;
	uint64_t type;
	uint64_t session;
	uint64_t serial;
	uint64_t outcome;
	uint64_t flags;
	uint64_t offset;
	uint64_t length;
	uint64_t value;
	uint64_t results[6];
};

/* Indexes of results. */
enum { WRONG_COUNT, WRONG_FIRST, WRONG_EXPECTED, WRONG_SEEN, EVENT_COUNT };
enum { KEY_COUNT, KEY_PAGES, CPU_ATOMICS, LOCAL_KILLS, REMOTE_KILLS, DEREGISTRATIONS };

struct packet packet_encode(const struct packet *packet);
bool packet_decode(struct packet *packet);

#endif
