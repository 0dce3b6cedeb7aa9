// SPDX-License-Identifier: GPL-2.0-only
/*
 * Busy polling. The core polls a CQ from an irq_poll instance. As with NAPI, whoever
 * sets that instance's "scheduled" bit has the CQ to itself, so a task takes the bit
 * and the handlers still never run side by side. The CQ is not armed again meanwhile.
 *
 * Between two calls the task keeps the bit, for busy_poll_hold_us at most. But not while
 * the CQ also serves sockets that sleep: they would wait for that long.
 */

#include "base/compat.h"
#include "base/stats.h"
#include "base/tunables.h"
#include "verbs/poller.h"

#define POLL_BUDGET	16
/* For so long after it has served a sleeper, a CQ counts as shared with one. */
#define SLEEPER_MEMORY	HZ

static DEFINE_XARRAY_ALLOC1(pollers);
static u32 next_id;

/* The core's handler takes what is left, and arms the CQ. */
static void poller_let_go(struct rdsx_poller *poller)
{
	lockdep_assert_held(&poller->lock);
	if (!poller->holding)
		return;
	WRITE_ONCE(poller->holding, false);
	irq_poll_enable(&poller->cq->iop);
	irq_poll_sched(&poller->cq->iop);
}

static enum hrtimer_restart rdsx_poller_expired(struct hrtimer *timer)
{
	struct rdsx_poller *poller = container_of(timer, typeof(*poller), timer);

	spin_lock(&poller->lock);
	/* Otherwise a task has just come back. */
	if (!hrtimer_is_queued(timer))
		poller_let_go(poller);
	spin_unlock(&poller->lock);
	return HRTIMER_NORESTART;
}

/* Pushing the timer on may program the clock, so that waits until a quarter is gone. */
static bool poller_hold(struct rdsx_poller *poller)
{
	s64 hold = rdsx_tunable(busy_poll_hold_us) * NSEC_PER_USEC;

	if (!poller->holding && test_and_set_bit(IRQ_POLL_F_SCHED, &poller->cq->iop.state))
		return false;
	WRITE_ONCE(poller->holding, true);
	if (!hrtimer_is_queued(&poller->timer) ||
	    hrtimer_expires_remaining(&poller->timer) < hold - hold / 4)
		hrtimer_start(&poller->timer, hold, HRTIMER_MODE_REL_SOFT);
	return true;
}

/* Handles some completions, unless another does. Returns false if the CQ is gone. */
bool rdsx_poller_poll(u32 id, const void *holder)
{
	struct rdsx_poller *poller;

	guard(rcu)();
	poller = xa_load(&pollers, id);
	if (poller && spin_trylock_bh(&poller->lock)) {
		WRITE_ONCE(poller->holder, holder);
		WRITE_ONCE(poller->polls, poller->polls + 1);
		if (poller->cq && poller_hold(poller))
			rdsx_count_n(completions_polled,
				     ib_process_cq_direct(poller->cq, POLL_BUDGET));
		spin_unlock_bh(&poller->lock);
	}
	return poller;
}

/* The caller stops polling. Unless it is likely to @comes_back soon, interrupts resume. */
void rdsx_poller_leave(u32 id, bool comes_back)
{
	struct rdsx_poller *poller;

	guard(rcu)();
	poller = xa_load(&pollers, id);
	if (!poller || !READ_ONCE(poller->holding) ||
	    (comes_back && jiffies - READ_ONCE(poller->sleeper_at) > SLEEPER_MEMORY))
		return;
	spin_lock_bh(&poller->lock);
	poller_let_go(poller);
	hrtimer_try_to_cancel(&poller->timer);
	spin_unlock_bh(&poller->lock);
}

/* @cq is polled in softirq. Returns NULL if memory is short. */
struct rdsx_poller *rdsx_poller_create(struct ib_cq *cq)
{
	struct rdsx_poller *poller = kzalloc(sizeof(*poller), GFP_KERNEL);

	if (!poller)
		return NULL;
	poller->cq = cq;
	poller->sleeper_at = jiffies - 2 * SLEEPER_MEMORY;
	spin_lock_init(&poller->lock);
	hrtimer_setup(&poller->timer, rdsx_poller_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	if (xa_alloc_cyclic(&pollers, &poller->id, poller, xa_limit_32b, &next_id, GFP_KERNEL) >= 0)
		return poller;
	kfree(poller);
	return NULL;
}

/* From here on only the core polls its CQ. */
void rdsx_poller_stop(struct rdsx_poller *poller)
{
	xa_cmpxchg(&pollers, poller->id, poller, NULL, 0);
	spin_lock_bh(&poller->lock);
	poller_let_go(poller);
	poller->cq = NULL;
	spin_unlock_bh(&poller->lock);
	hrtimer_cancel(&poller->timer);
}

/* It has stopped, and its CQ is gone. */
void rdsx_poller_destroy(struct rdsx_poller *poller)
{
	kfree_rcu(poller, rcu);
}
