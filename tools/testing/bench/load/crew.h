/* SPDX-License-Identifier: GPL-2.0-only */
/* The tasks of one host. Each call returns once all of them have complied. */
#ifndef BENCH_CREW_H
#define BENCH_CREW_H

#include <sys/types.h>

#include "task.h"

struct crew {
	struct task tasks[MAX_TASKS];
	struct sockaddr_in remotes[MAX_TASKS];
	pid_t pids[MAX_TASKS];
	unsigned int count;
	struct options bulk;	/* of the last task, if its size is not 0 */
	struct options mixed[MIXED_TASKS];
};

struct crew *crew_start(const struct options *options, struct in_addr local, bool is_client);
void crew_order(struct crew *crew, enum phase phase);
__u64 crew_operations(struct crew *crew);
__u64 crew_bulk_writes(const struct crew *crew);
__u64 crew_dropped(const struct crew *crew);

#endif
