/* SPDX-License-Identifier: GPL-2.0-only */
/* One process with one socket. Any failure ends it with a line on stderr. */
#ifndef BENCH_TASK_H
#define BENCH_TASK_H

#include <stdatomic.h>

#include "librdsx.h"
#include "options.h"

/*
 * No region goes away before both ends have drained: an operation on a dead
 * key would break the connection under the next run, or wedge mainline's.
 */
enum phase { PHASE_NEW, PHASE_READY, PHASE_RUN, PHASE_DRAIN, PHASE_EXIT };

/* Lives in memory shared with the parent, which orders the phases. */
struct task {
	const struct options *options;
	const struct sockaddr_in *remotes;
	struct sockaddr_in local;
	unsigned int index;
	bool is_client;
	int fd;
	atomic_uint ordered;	/* an enum phase, as is reached */
	atomic_uint reached;
	atomic_ullong operations;
	/* These only if it rides out breaks. */
	atomic_ullong dropped;
	atomic_llong advanced_ms;
	atomic_llong longest_pause_ms;
	char gap[128];		/* keeps the next task out of these cache lines */
};

void task_main(struct task *task);
bool task_may_start(const struct task *task);
bool task_continues(struct task *task, unsigned int unfinished);
void task_advance(struct task *task, unsigned int operations);
void task_forget_pauses(struct task *task);
__s64 task_longest_pause_ms(const struct task *task);
bool task_receive(struct task *task, void *buffer, size_t size, struct rdsx_item *item);
bool task_must_repeat(struct task *task, int result, const char *what);
void task_check_length(const struct task *task, size_t length);
void task_check_status(const struct rds_rdma_notify *notify);
void task_set_option(const struct task *task, int level, int name, int value, const char *what);
void check(int result, const char *what);
void *buffer_alloc(size_t size, enum pages pages);

/* The workloads. */
void run_stream(struct task *task);
void run_zerocopy_sender(struct task *task, void *payload);
void run_uring_sender(struct task *task, void *payload);
void run_uring_receiver(struct task *task);
void run_pingpong(struct task *task);
void run_requests(struct task *task);
void run_transfers(struct task *task);
void open_idle_load(const struct task *task);

#endif
