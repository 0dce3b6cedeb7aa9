/* SPDX-License-Identifier: GPL-2.0-only */
/* What one host did between two moments. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <limits.h>
#include <stdio.h>

#include "crew.h"
#include "probes.h"

#define MAX_COUNTERS 256

struct reading {
	double seconds;
	__u64 operations;
	__u64 bulk_writes;
	__u64 packets;
	__u64 interrupts;
	__u64 unmaps;
	__u64 dropped;
	__s64 pauses_ms[MIXED_TASKS];
	unsigned int count;
	struct {
		char name[48];
		__u64 value;
	} counters[MAX_COUNTERS];
};

struct meter {
	char packets_path[PATH_MAX];
	unsigned int operation_bytes;
	unsigned int timed_tasks;
	struct tracepoint unmaps;
	struct reading begin, end;
};

void meter_open(struct meter *meter, const struct options *options, struct in_addr local);
void meter_read(const struct meter *meter, struct crew *crew, struct reading *reading);
void meter_print(const struct meter *meter, FILE *out);

#endif
