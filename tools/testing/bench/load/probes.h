/* SPDX-License-Identifier: GPL-2.0-only */
/* What the kernel counts only on request, for the whole host. */
#ifndef BENCH_PROBES_H
#define BENCH_PROBES_H

#include <linux/types.h>

/* One counter for each CPU. All zero, it counts nothing. */
struct tracepoint {
	int *fds;
	unsigned int count;
};

void tracepoint_open(struct tracepoint *tracepoint, const char *name);
__u64 tracepoint_hits(const struct tracepoint *tracepoint);

void lock_statistics_start(void);
void lock_statistics_stop(void);

#endif
