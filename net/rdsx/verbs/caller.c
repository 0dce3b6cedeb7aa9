// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps an rdma_connect() that blocks out of the work items. Those cannot be
 * interrupted, but to a thread kthread_stop() acts as a signal.
 */

#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "verbs/caller.h"

/* Runs @connect, which calls rdma_connect(), now or soon. An error means never. */
int rdsx_caller_start(struct rdsx_caller *caller, const struct rdsx_device *device,
		      int (*connect)(void *context), void *context)
{
	struct task_struct *thread;

	if (!device->quirks->blocking_connect) {
		connect(context);
		return 0;
	}
	thread = kthread_create(connect, context, "rdsx_connect");
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	caller->thread = get_task_struct(thread);
	wake_up_process(thread);
	return 0;
}

/* On return that function has ended, or will not begin. */
void rdsx_caller_stop(struct rdsx_caller *caller)
{
	if (!caller->thread)
		return;
	kthread_stop(caller->thread);
	put_task_struct(caller->thread);
	caller->thread = NULL;
}
