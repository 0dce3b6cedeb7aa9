// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes.h"

#define EVENTS_PATH "/sys/kernel/tracing/events"
#define LOCK_STAT_PATH "/proc/lock_stat"
#define LOCK_STAT_SWITCH "/proc/sys/kernel/lock_stat"

static __u64 tracepoint_id(const char *name)
{
	char path[PATH_MAX];
	FILE *file;
	__u64 id;

	snprintf(path, sizeof(path), EVENTS_PATH "/%s/id", name);
	file = fopen(path, "r");
	if (!file || fscanf(file, "%llu", &id) != 1)
		err(1, "%s", path);
	fclose(file);
	return id;
}

/* @name is like "iommu/unmap". It counts until the process ends. */
void tracepoint_open(struct tracepoint *tracepoint, const char *name)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.config = tracepoint_id(name),
	};
	int cpus = sysconf(_SC_NPROCESSORS_CONF);

	*tracepoint = (struct tracepoint){ .fds = calloc(cpus, sizeof(int)) };
	if (!tracepoint->fds)
		err(1, "allocate %d counters", cpus);
	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0)
			tracepoint->fds[tracepoint->count++] = fd;
		else if (errno != ENODEV)	/* an offline CPU */
			err(1, "count %s", name);
	}
}

__u64 tracepoint_hits(const struct tracepoint *tracepoint)
{
	__u64 sum = 0, hits;

	for (unsigned int i = 0; i < tracepoint->count; i++) {
		if (read(tracepoint->fds[i], &hits, sizeof(hits)) != sizeof(hits))
			err(1, "read a tracepoint's counter");
		sum += hits;
	}
	return sum;
}

static void write_number(const char *path, int number)
{
	FILE *file = fopen(path, "w");

	if (!file || fprintf(file, "%d\n", number) < 0 || fclose(file))
		err(1, "%s", path);
}

/* From nothing. */
void lock_statistics_start(void)
{
	write_number(LOCK_STAT_PATH, 0);
	write_number(LOCK_STAT_SWITCH, 1);
}

/* They can still be read. */
void lock_statistics_stop(void)
{
	write_number(LOCK_STAT_SWITCH, 0);
}
