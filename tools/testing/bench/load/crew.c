// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crew.h"

#define POLL_US 5000
#define PHASE_TIMEOUT_MS 20000
#define IDLE_PEER_TIMEOUT_MS 1000

/* The signal only has to interrupt a system call. */
static void on_signal(int number)
{
	(void)number;
}

static pid_t spawn(struct task *task)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "start a task");
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	task_main(task);
	_exit(0);
}

/* A task that has ended has also closed its sockets, so the module is free to go. */
static void reap(struct crew *crew, unsigned int i)
{
	int status;

	if (!crew->pids[i] || waitpid(crew->pids[i], &status, WNOHANG) <= 0)
		return;
	if (WIFSIGNALED(status))
		errx(1, "task %u died of signal %d", i, WTERMSIG(status));
	/* The task has said why. */
	if (status)
		exit(1);
	crew->pids[i] = 0;
	crew->tasks[i].reached = PHASE_EXIT;
}

/* Signals again and again, since one may land just before the task blocks. */
static bool nudge(struct crew *crew, enum phase phase)
{
	bool all_there = true;

	for (unsigned int i = 0; i < crew->count; i++) {
		reap(crew, i);
		if (crew->tasks[i].reached >= phase)
			continue;
		all_there = false;
		if (phase != PHASE_READY)
			kill(crew->pids[i], SIGUSR1);
	}
	return all_there;
}

void crew_order(struct crew *crew, enum phase phase)
{
	static const char *const names[] = {
		[PHASE_READY] = "open their sockets",
		[PHASE_RUN] = "start",
		[PHASE_DRAIN] = "finish their operations",
		[PHASE_EXIT] = "close their sockets",
	};
	__s64 limit_ms = PHASE_TIMEOUT_MS, start = rdsx_now_ms();

	if (phase == PHASE_READY && crew->count)
		limit_ms += crew->tasks->options->idle_peers * IDLE_PEER_TIMEOUT_MS;
	for (unsigned int i = 0; i < crew->count; i++)
		crew->tasks[i].ordered = phase;
	while (!nudge(crew, phase)) {
		if (rdsx_now_ms() - start > limit_ms)
			errx(1, "the tasks did not %s within %d s", names[phase],
			     (int)(limit_ms / 1000));
		usleep(POLL_US);
	}
}

static const struct options *options_of(struct crew *crew, const struct options *options,
					unsigned int i)
{
	static const enum workload workloads[MIXED_TASKS] = { STREAM, READ, WRITE, ADD };

	if (i >= options->tasks)
		return &crew->bulk;
	if (options->workload != MIXED)
		return options;
	crew->mixed[i] = *options;
	crew->mixed[i].workload = workloads[i];
	crew->mixed[i].rides_out = true;
	if (workloads[i] == ADD)
		crew->mixed[i].size = sizeof(__u64);
	return &crew->mixed[i];
}

struct crew *crew_start(const struct options *options, struct in_addr local, bool is_client)
{
	struct sigaction interrupt = { .sa_handler = on_signal };
	struct crew *crew = mmap(NULL, sizeof(*crew), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (crew == MAP_FAILED)
		err(1, "allocate shared memory");
	sigaction(SIGUSR1, &interrupt, NULL);
	crew->bulk = (struct options){
		.workload = WRITE, .size = options->bulk, .depth = options->depth,
	};
	crew->count = options->tasks + !!options->bulk;
	for (unsigned int i = 0; i < crew->count; i++) {
		struct task *task = &crew->tasks[i];
		pid_t pid;

		task->options = options_of(crew, options, i);
		task->remotes = crew->remotes;
		task->local.sin_family = AF_INET;
		task->local.sin_addr = local;
		task->index = i;
		task->is_client = is_client;
		pid = spawn(task);
		crew->pids[i] = pid;
	}
	crew_order(crew, PHASE_READY);
	return crew;
}

__u64 crew_operations(struct crew *crew)
{
	__u64 sum = 0;

	for (unsigned int i = 0; i < crew->count; i++) {
		reap(crew, i);
		if (crew->tasks[i].options != &crew->bulk)
			sum += crew->tasks[i].operations;
	}
	return sum;
}

__u64 crew_bulk_writes(const struct crew *crew)
{
	return crew->bulk.size ? crew->tasks[crew->count - 1].operations : 0;
}

__u64 crew_dropped(const struct crew *crew)
{
	__u64 sum = 0;

	for (unsigned int i = 0; i < crew->count; i++)
		sum += crew->tasks[i].dropped;
	return sum;
}
