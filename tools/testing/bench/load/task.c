// SPDX-License-Identifier: GPL-2.0-only
/* A task's life, and what all workloads share. */
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "task.h"

#define HUGE_PAGE_SIZE (2UL << 20)

void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
}

/* Pages that are touched one after the other tend to be neighbours in RAM. */
static void touch_scattered(char *buffer, size_t size)
{
	size_t page = getpagesize(), stride = 7 * page;

	for (size_t first = 0; first < stride; first += page)
		for (size_t offset = first; offset < size; offset += stride)
			buffer[offset] = 1;
}

/* Page-aligned, resident, and kept until the task ends. */
void *buffer_alloc(size_t size, enum pages pages)
{
	size_t span = (size / HUGE_PAGE_SIZE + 1) * HUGE_PAGE_SIZE;
	char *buffer = aligned_alloc(HUGE_PAGE_SIZE, span);

	if (!buffer)
		err(1, "allocate %zu bytes", span);
	/* A kernel without huge pages refuses both, but scatters anyway. */
	if (madvise(buffer, span, pages == HUGE_PAGE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE) &&
	    pages == HUGE_PAGE)
		err(1, "ask for a huge page");
	touch_scattered(buffer, size);
	return buffer;
}

bool task_may_start(const struct task *task)
{
	return task->ordered == PHASE_RUN;
}

/* The condition of a workload's loop; also tells the parent of a finished drain. */
bool task_continues(struct task *task, unsigned int unfinished)
{
	enum phase ordered = task->ordered;

	if (ordered == PHASE_DRAIN && !unfinished)
		task->reached = PHASE_DRAIN;
	return ordered != PHASE_EXIT;
}

/* Counts operations that have succeeded. */
void task_advance(struct task *task, unsigned int operations)
{
	__s64 now, pause;

	task->operations += operations;
	if (!task->options->rides_out || !operations)
		return;
	now = rdsx_now_ms();
	pause = now - task->advanced_ms;
	if (task->advanced_ms && pause > task->longest_pause_ms)
		task->longest_pause_ms = pause;
	task->advanced_ms = now;
}

void task_forget_pauses(struct task *task)
{
	task->advanced_ms = rdsx_now_ms();
	task->longest_pause_ms = 0;
}

/* Includes one that has not ended. It is 0 at the end that does not count the operations. */
__s64 task_longest_pause_ms(const struct task *task)
{
	bool counts = task->options->workload == STREAM ? !task->is_client : task->is_client;
	__s64 unended = rdsx_now_ms() - task->advanced_ms;
	__s64 longest = task->longest_pause_ms;

	return counts ? MAX(unended, longest) : 0;
}

/* Returns false if the parent's signal came first. */
bool task_receive(struct task *task, void *buffer, size_t size, struct rdsx_item *item)
{
	int result = rdsx_receive(task->fd, buffer, size, item, -1);

	if (result == -EINTR)
		return false;
	check(result, "receive");
	return true;
}

/* Judges the result of a send. Mainline's RDMA_MAP gives EAGAIN until connected. */
bool task_must_repeat(struct task *task, int result, const char *what)
{
	if (result == -EAGAIN) {
		usleep(1000);
	} else if (result != -EINTR) {
		check(result, what);
		return false;
	}
	return task->ordered != PHASE_EXIT;
}

void task_check_length(const struct task *task, size_t length)
{
	if (length != task->options->size)
		errx(1, "expected a datagram of %u bytes, not %zu", task->options->size, length);
}

void task_check_status(const struct rds_rdma_notify *notify)
{
	if (notify->status != RDS_RDMA_SUCCESS)
		errx(1, "an RDMA operation did not succeed: %s", rdsx_status_name(notify->status));
}

void task_set_option(const struct task *task, int level, int name, int value, const char *what)
{
	if (setsockopt(task->fd, level, name, &value, sizeof(value)))
		err(1, "set %s", what);
}

static void set_buffer(int fd, int option, int bytes)
{
	socklen_t length = sizeof(int);
	int granted;

	if (setsockopt(fd, SOL_SOCKET, option, &bytes, length) ||
	    getsockopt(fd, SOL_SOCKET, option, &granted, &length))
		err(1, "size a socket buffer");
	if (granted / 2 < bytes)
		errx(1, "asked for a buffer of %d bytes, got %d; raise net.core.[rw]mem_max",
		     bytes, granted / 2);
}

static void stay_on_cpu(unsigned int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "move to CPU %u", cpu);
}

void task_main(struct task *task)
{
	static void (*const workloads[])(struct task *) = {
		[STREAM] = run_stream,
		[PINGPONG] = run_pingpong,
		[REQUESTS] = run_requests,
		[READ] = run_transfers,
		[WRITE] = run_transfers,
		[ADD] = run_transfers,
	};

	if (task->options->cpus == OWN_CPU)
		stay_on_cpu(task->index);
	if (!task->index)
		open_idle_load(task);
	task->fd = rdsx_open(&task->local);
	check(task->fd, "open an RDS socket (is a module loaded?)");
	if (task->options->buffer) {
		set_buffer(task->fd, SO_SNDBUF, task->options->buffer);
		set_buffer(task->fd, SO_RCVBUF, task->options->buffer);
	}
	if (task->options->busy_poll && task->is_client)
		task_set_option(task, SOL_SOCKET, SO_BUSY_POLL, task->options->busy_poll,
				"SO_BUSY_POLL");
	task->reached = PHASE_READY;
	while (task->ordered < PHASE_RUN)
		pause();
	task->reached = PHASE_RUN;
	workloads[task->options->workload](task);
}
