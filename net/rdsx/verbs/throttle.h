/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_THROTTLE_H
#define RDSX_VERBS_THROTTLE_H

#include <linux/workqueue.h>

#include "verbs/quirks.h"

/**
 * struct rdsx_throttle_user - a QP
 * @node: among the waiters
 * @load: its bytes in flight, as it has last told them
 * @call: its turn has come. Called under the throttle's lock.
 */
struct rdsx_throttle_user {
	struct list_head node;
	u32 load;
	void (*call)(struct rdsx_throttle_user *user);
};

/**
 * struct rdsx_throttle - of one device
 * @needed: if not, none of its functions is called
 * @lock: guards the rest, and the users. Taken in softirq, inside a lane's.
 * @load: of all users
 * @written_off: as much of that is taken to be stuck
 * @waiters: oldest first
 * @called: the user whose turn it is, or NULL
 * @moved_at: when @load last fell, or the first waiter came
 * @watchdog: while there are waiters
 */
struct rdsx_throttle {
	bool needed;
	spinlock_t lock;	/* see above */
	u64 load;
	u64 written_off;
	struct list_head waiters;
	struct rdsx_throttle_user *called;
	unsigned long moved_at;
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
