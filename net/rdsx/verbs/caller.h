/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_CALLER_H
#define RDSX_VERBS_CALLER_H

#include "verbs/device.h"

/**
 * struct rdsx_caller - makes a connection request without waiting for the peer
 * @thread: waits in its owner's place, if the driver blocks. The owner serializes
 *	its calls.
 */
struct rdsx_caller {
	struct task_struct *thread;
};

int rdsx_caller_start(struct rdsx_caller *caller, const struct rdsx_device *device,
		      int (*connect)(void *context), void *context);
void rdsx_caller_stop(struct rdsx_caller *caller);

#endif
