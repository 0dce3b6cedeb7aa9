/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_WORK_H
#define RDSX_BASE_WORK_H

#include <linux/workqueue.h>

/* The data path: runs on the CPU that took the completion. */
extern struct workqueue_struct *rdsx_data_wq;
/* Connecting and tearing down, which can take seconds. */
extern struct workqueue_struct *rdsx_control_wq;

int rdsx_work_init(void);
void rdsx_work_exit(void);
void rdsx_work_later_on(int cpu, struct delayed_work *work, unsigned long delay);

#endif
