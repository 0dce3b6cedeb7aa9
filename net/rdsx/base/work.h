/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_WORK_H
#define RDSX_BASE_WORK_H

#include <linux/workqueue.h>

/* The data path: runs on the CPU that took the completion. */
extern struct workqueue_struct *rdsx_data_wq;
/* Connecting and tearing down, which can take seconds. */
extern struct workqueue_struct *rdsx_control_wq;
/* As the data path, but for syncs and releases, which must not hold up its work. */
extern struct workqueue_struct *rdsx_region_wq;
/* Pinning for a long transfer, which can wait on a program for any time. */
extern struct workqueue_struct *rdsx_pin_wq;
/* Destroying QPs, where that can wait on a dead link. */
extern struct workqueue_struct *rdsx_disposal_wq;

int rdsx_work_init(void);
void rdsx_work_exit(void);
void rdsx_work_later_on(int cpu, struct delayed_work *work, unsigned long delay);

#endif
