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
