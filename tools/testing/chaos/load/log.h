/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a process did and saw. It passes no verdict: the checker on the host
 * does. records.py repeats these layouts, and says what the fields hold.
 */
#ifndef CHAOS_LOG_H
#define CHAOS_LOG_H

#include <stdatomic.h>
#include <linux/types.h>

enum event {
	LOG_MARK,
	LOG_OPENED,
	LOG_SENT,
	LOG_RECEIVED,
	LOG_REFUSED,
	LOG_OFFERED,
	LOG_POSTED,
	LOG_STATUS,
	LOG_NOTICE,
	LOG_REVOKED,
	LOG_SETTLED,
	LOG_RECHECKED,
	LOG_CANCELLED,
	LOG_DISTRUSTED,
	LOG_RESET,
	LOG_QUIET,
	LOG_CLOSING,
	LOG_KILLED,
	LOG_EXITED,
	LOG_ANSWERED,
	LOG_LEFT,
	LOG_INHERITED,
	LOG_TRAILER,
	LOG_TWIN_SENT,
	LOG_TWIN_RECEIVED,
	LOG_PROVOKED,
	LOG_UNPLUGGED,
	LOG_SPARED,
	LOG_PEER_DOWN,
};

struct record {
	__u32 ms;
	__u16 pair;
	__u16 event;
	__u32 id;
	__u32 value;
	__u64 sum;
	__u64 other;
};

#define RING_RECORDS 4096

/* In memory shared with the foreman, so that a kill loses no record. */
struct ring {
	atomic_uint added;
	atomic_uint saved;
	struct record records[RING_RECORDS];
};

void log_create(const char *path);
void log_save(struct ring *ring);
void log_now(unsigned int pair, enum event event, __u32 id, __u32 value);

void log_attach(struct ring *ring, unsigned int pair);
void log_add(enum event event, __u32 id, __u32 value, __u64 sum, __u64 other);

#endif
