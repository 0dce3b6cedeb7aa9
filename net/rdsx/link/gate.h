/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_GATE_H
#define RDSX_LINK_GATE_H

#include <linux/workqueue.h>

/* An attempt that takes longer goes on, but lets another begin. */
#define RDSX_GATE_LEASE	(HZ / 2)

/**
 * struct rdsx_gate_ticket - one link's place
 * @node: while it waits
 * @admitted: it counts among the attempts in progress
 * @work: is run on rdsx_control_wq when it has been admitted
 *
 * Under the gate's lock.
 */
struct rdsx_gate_ticket {
	struct list_head node;
	bool admitted;
	struct delayed_work *work;
};

bool rdsx_gate_enter(struct rdsx_gate_ticket *ticket, unsigned int failures);
void rdsx_gate_leave(struct rdsx_gate_ticket *ticket);

#endif
