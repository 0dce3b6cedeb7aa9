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
/* Until what is under way to a dead peer begins to make room for others. */
#define PATIENCE	(HZ / 2)
/* The room that is made when nothing moves. More would swamp a link that is only slow. */
#define TRIAL_LOAD	SZ_1M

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
	if (load < user->load)
		throttle->served_up_to = user->moved_at;
	else if (!throttle->load)	/* or it could grow so old that it wraps */
		throttle->served_up_to = jiffies - PATIENCE;
	if (load < user->load || (load && !user->load)) {
		user->moved_at = jiffies;
		throttle->moved_at = jiffies;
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

static void throttle_pass_turn(struct rdsx_throttle *throttle, struct rdsx_throttle_user *from)
{
	if (throttle->called == from)
		WRITE_ONCE(throttle->called, NULL);
	throttle_call_next(throttle);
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
	throttle_pass_turn(throttle, user);
	spin_unlock_bh(&throttle->lock);
}

/* @user will post no more, and is not called after this. */
void rdsx_throttle_leave(struct rdsx_throttle *throttle, struct rdsx_throttle_user *user)
{
	spin_lock_bh(&throttle->lock);
	list_del_init(&user->node);
	throttle_write_off(throttle, user);
	user->load = 0;
	throttle_pass_turn(throttle, user);
	spin_unlock_bh(&throttle->lock);
}

/*
 * Age alone does not tell a dead peer from a slow link, where every load grows old.
 * So a load must also have been overtaken. If nothing moves at all, a little room lets
 * the newest waiter try: a dead peer's QPs stop coming, and a live one's come again.
 */
static void throttle_write_off_stuck(struct rdsx_throttle *throttle)
{
	bool stalled = time_is_before_eq_jiffies(throttle->moved_at + PATIENCE);
	struct rdsx_throttle_user *user, *next;

	list_for_each_entry_safe(user, next, &throttle->busy, busy_node) {
		bool overtaken = time_after_eq(throttle->served_up_to, user->moved_at + PATIENCE);

		if (overtaken || (stalled && throttle->load > MAX_LOAD - TRIAL_LOAD)) {
			throttle_write_off(throttle, user);
			WRITE_ONCE(user->stuck, true);
		}
	}
	if (stalled && !list_empty(&throttle->waiters))
		list_move(throttle->waiters.prev, &throttle->waiters);
}

static void throttle_watchdog(struct work_struct *work)
{
	struct rdsx_throttle *throttle = container_of(work, typeof(*throttle), watchdog.work);

	spin_lock_bh(&throttle->lock);
	throttle_write_off_stuck(throttle);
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
