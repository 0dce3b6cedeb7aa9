// SPDX-License-Identifier: GPL-2.0-only

#include "base/compat.h"
#include "base/work.h"

struct workqueue_struct *rdsx_data_wq;
struct workqueue_struct *rdsx_control_wq;
struct workqueue_struct *rdsx_region_wq;
struct workqueue_struct *rdsx_pin_wq;
struct workqueue_struct *rdsx_disposal_wq;

/* Each may queue work on those after it. */
static const struct {
	struct workqueue_struct **queue;
	const char *name;
	unsigned int flags;
} queues[] = {
	{ &rdsx_control_wq, "control", WQ_UNBOUND },
	{ &rdsx_disposal_wq, "dispose", WQ_UNBOUND },
	{ &rdsx_pin_wq, "pin", WQ_UNBOUND },
	{ &rdsx_region_wq, "region", WQ_PERCPU | WQ_CPU_INTENSIVE },
	{ &rdsx_data_wq, "data", WQ_PERCPU },
};

void rdsx_work_exit(void)
{
	for (int i = 0; i < ARRAY_SIZE(queues) && *queues[i].queue; i++)
		destroy_workqueue(*queues[i].queue);
}

int rdsx_work_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(queues); i++) {
		*queues[i].queue = alloc_workqueue("rdsx_%s", queues[i].flags, 0, queues[i].name);
		if (!*queues[i].queue) {
			rdsx_work_exit();
			return -ENOMEM;
		}
	}
	return 0;
}

/* For work that would contend with what runs on @cpu, if it ran on another. Any context. */
void rdsx_work_later_on(int cpu, struct delayed_work *work, unsigned long delay)
{
	preempt_disable();	/* keeps that CPU online */
	queue_delayed_work_on(cpu_online(cpu) ? cpu : WORK_CPU_UNBOUND, rdsx_data_wq, work, delay);
	preempt_enable();
}
