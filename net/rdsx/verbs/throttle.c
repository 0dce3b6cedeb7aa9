// SPDX-License-Identifier: GPL-2.0-only
/*
 * An adapter shares its link among its QPs, and paces them. A software device
 * hands all that they post to the network at once. With many QPs, that is dropped
 * or delayed until healthy peers look dead. So there the QPs take turns.
 */

#include <linux/sizes.h>

#include "base/work.h"
#include "verbs/throttle.h"

#define MAX_LOAD	SZ_4M
/* Smaller changes are not worth the lock. */
#define LOAD_UNIT	SZ_32K
/* What is under way to a dead peer must not hold up the others for longer. */
#define PATIENCE	(HZ / 2)

static bool throttle_has_room(const struct rdsx_throttle *throttle)
{
	return READ_ONCE(throttle->load) < MAX_LOAD;
}

static void throttle_write_off(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user)
{
	lockdep_assert_held(&throttle->lock);
	if (!list_empty(&user->busy_node))
		WRITE_ONCE(throttle->load, throttle->load - user->load);
	list_del_init(&user->busy_node);
}

static void throttle_set_load(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user,
			      u32 load)
{
	throttle_write_off(throttle, user);
	if (load < user->load || !user->load) {
		user->moved_at = jiffies;
		WRITE_ONCE(user->stuck, false);
	}
	user->load = load;
	if (load && !user->stuck) {
		list_add_tail(&user->busy_node, &throttle->busy);
		WRITE_ONCE(throttle->load, throttle->load + load);
	}
}

static void throttle_call_next(struct rdsx_throttle *throttle)
{
	struct rdsx_throttle_user *user;

	user = list_first_entry_or_null(&throttle->waiters, typeof(*user), node);
	if (!user || throttle->called || !throttle_has_room(throttle))
		return;
	list_del_init(&user->node);
	WRITE_ONCE(throttle->called, user);
	throttle->called_at = jiffies;
	user->call(user);
}

/* Whether @user may add to its @load. If not, it is called, or has a completion to come. */
bool rdsx_throttle_admits(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user,
			  u32 load)
{
	bool admitted;

	load = round_down(load, LOAD_UNIT);
	/* Whoever slips past a new waiter here has to tell its load a unit later. */
	if (load == user->load && !READ_ONCE(user->stuck) && list_empty(&throttle->waiters) &&
	    throttle_has_room(throttle))
		return true;
	spin_lock_bh(&throttle->lock);
	throttle_set_load(throttle, user, load);
	admitted = !user->stuck && throttle_has_room(throttle) &&
		   (throttle->called ? throttle->called == user : list_empty(&throttle->waiters));
	if (!admitted && !user->stuck && list_empty(&user->node)) {
		list_add_tail(&user->node, &throttle->waiters);
		queue_delayed_work(rdsx_data_wq, &throttle->watchdog, PATIENCE / 4);
	}
	spin_unlock_bh(&throttle->lock);
	return admitted;
}

/* @user has reaped and posted what it could. */
void rdsx_throttle_end_turn(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user,
			    u32 load)
{
	load = round_down(load, LOAD_UNIT);
	if (load == user->load && list_empty(&user->node) && READ_ONCE(throttle->called) != user)
		return;
	spin_lock_bh(&throttle->lock);
	throttle_set_load(throttle, user, load);
	if (throttle->called == user)
		WRITE_ONCE(throttle->called, NULL);
	throttle_call_next(throttle);
	spin_unlock_bh(&throttle->lock);
}

/* @user will post no more, and is not called after this. */
void rdsx_throttle_leave(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user)
{
	spin_lock_bh(&throttle->lock);
	list_del_init(&user->node);
	spin_unlock_bh(&throttle->lock);
	rdsx_throttle_end_turn(throttle, user, 0);
}

static void throttle_watchdog(struct work_struct *work)
{
	struct rdsx_throttle *throttle = container_of(work, typeof(*throttle), watchdog.work);
	struct rdsx_throttle_user *user, *next;

	spin_lock_bh(&throttle->lock);
	list_for_each_entry_safe(user, next, &throttle->busy, busy_node) {
		if (time_is_after_jiffies(user->moved_at + PATIENCE))
			continue;
		throttle_write_off(throttle, user);
		WRITE_ONCE(user->stuck, true);
	}
	if (time_is_before_eq_jiffies(throttle->called_at + PATIENCE))
		WRITE_ONCE(throttle->called, NULL);
	throttle_call_next(throttle);
	if (!list_empty(&throttle->waiters))
		queue_delayed_work(rdsx_data_wq, &throttle->watchdog, PATIENCE / 4);
	spin_unlock_bh(&throttle->lock);
}

void rdsx_throttle_init(struct rdsx_throttle *throttle, const struct rdsx_quirks *quirks)
{
	throttle->needed = quirks->floods_link;
	spin_lock_init(&throttle->lock);
	INIT_LIST_HEAD(&throttle->busy);
	INIT_LIST_HEAD(&throttle->waiters);
	INIT_DELAYED_WORK(&throttle->watchdog, throttle_watchdog);
}

/* The device has no QP left. */
void rdsx_throttle_exit(struct rdsx_throttle *throttle)
{
	cancel_delayed_work_sync(&throttle->watchdog);
}
