// SPDX-License-Identifier: GPL-2.0-only

#include "base/compat.h"
#include "base/work.h"

struct workqueue_struct *rdsx_data_wq;
struct workqueue_struct *rdsx_control_wq;

int rdsx_work_init(void)
{
	rdsx_data_wq = alloc_workqueue("rdsx_data", WQ_PERCPU, 0);
	if (!rdsx_data_wq)
		return -ENOMEM;

	rdsx_control_wq = alloc_workqueue("rdsx_control", WQ_UNBOUND, 0);
	if (!rdsx_control_wq) {
		destroy_workqueue(rdsx_data_wq);
		return -ENOMEM;
	}
	return 0;
}

void rdsx_work_exit(void)
{
	destroy_workqueue(rdsx_control_wq);
	destroy_workqueue(rdsx_data_wq);
}

/* For work that would contend with what runs on @cpu, if it ran on another. Any context. */
void rdsx_work_later_on(int cpu, struct delayed_work *work, unsigned long delay)
{
	preempt_disable();	/* keeps that CPU online */
	queue_delayed_work_on(cpu_online(cpu) ? cpu : WORK_CPU_UNBOUND, rdsx_data_wq, work, delay);
	preempt_enable();
}
