/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_THROTTLE_H
#define RDSX_VERBS_THROTTLE_H

#include <linux/workqueue.h>

#include "verbs/quirks.h"

/**
 * struct rdsx_throttle_user - a QP
 * @node: among the waiters
 * @busy_node: among those whose @load counts
 * @load: its bytes in flight, as it has last told them
 * @moved_at: when that last fell, or rose from 0
 * @stuck: its peer seems dead, so @load does not count
 * @call: its turn has come. Called under the throttle's lock.
 */
struct rdsx_throttle_user {
	struct list_head node;
	struct list_head busy_node;
	u32 load;
	unsigned long moved_at;
	bool stuck;
	void (*call)(struct rdsx_throttle_user *user);
};

/**
 * struct rdsx_throttle - of one device
 * @needed: if not, none of its functions is called
 * @lock: guards the rest, and the users. Taken in softirq, inside a lane's.
 * @load: of all in @busy
 * @moved_at: the latest of its users'
 * @served_up_to: when the user whose load fell last had begun to wait for that.
 *	It is set to a recent time when no load counts.
 * @busy: users with a load, unless they are stuck
 * @waiters: in the order of their turns
 * @called: the user whose turn it is, or NULL
 * @called_at: since when
 * @watchdog: while there are waiters
 */
struct rdsx_throttle {
	bool needed;
	spinlock_t lock;	/* see above */
	unsigned long load;
	unsigned long moved_at;
	unsigned long served_up_to;
	struct list_head busy;
	struct list_head waiters;
	struct rdsx_throttle_user *called;
	unsigned long called_at;
	struct delayed_work watchdog;
};

void rdsx_throttle_init(struct rdsx_throttle *throttle, const struct rdsx_quirks *quirks);
void rdsx_throttle_exit(struct rdsx_throttle *throttle);
bool rdsx_throttle_admits(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user,
			  u32 load);
void rdsx_throttle_end_turn(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user,
			    u32 load);
void rdsx_throttle_leave(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user);

#endif
