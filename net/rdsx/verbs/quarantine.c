// SPDX-License-Identifier: GPL-2.0-only
/*
 * siw checks a key when it starts to answer a Read, and nothing waits for the
 * rest of the answer, which the peer can hold up. So a dead key's pages keep a
 * reference, which lets nobody else have them, until each QP has completed a
 * later request or is gone. A QP sends one thing at a time.
 */

#include <linux/mm.h>
#include <linux/sizes.h>

#include "base/work.h"
#include "verbs/quarantine.h"

/* A round costs each idle QP a request, so it waits for a batch. */
#define BATCH_TIME	HZ
#define BATCH_PAGES	(SZ_16M / PAGE_SIZE)
#define MAX_PAGES	(SZ_64M / PAGE_SIZE)

static void plan_round(struct rdsx_quarantine *quarantine)
{
	lockdep_assert_held(&quarantine->lock);
	if (quarantine->nr_asked || !quarantine->nr_pages)
		return;
	if (!list_empty(&quarantine->examined) || quarantine->nr_pages >= BATCH_PAGES)
		mod_delayed_work(rdsx_control_wq, &quarantine->work, 0);
	else
		queue_delayed_work(rdsx_control_wq, &quarantine->work, BATCH_TIME);
}

static void ask_witnesses(struct rdsx_quarantine *quarantine)
{
	struct rdsx_witness *witness;

	list_splice_init(&quarantine->waiting, &quarantine->examined);
	list_for_each_entry(witness, &quarantine->witnesses, node) {
		witness->ask(witness);
		quarantine->nr_asked += witness->asked;
	}
}

static void release_detained(struct list_head *detainees)
{
	struct rdsx_detainee *detainee, *next;

	list_for_each_entry_safe(detainee, next, detainees, node) {
		detainee->done(detainee);
		cond_resched();
	}
}

static void quarantine_work(struct work_struct *work)
{
	struct rdsx_quarantine *quarantine = container_of(work, typeof(*quarantine), work.work);
	struct rdsx_detainee *detainee;
	LIST_HEAD(cleared);

	spin_lock_bh(&quarantine->lock);
	if (!quarantine->nr_asked && !list_empty(&quarantine->examined))
		list_splice_init(&quarantine->examined, &cleared);
	else if (!quarantine->nr_asked && !list_empty(&quarantine->waiting))
		ask_witnesses(quarantine);
	list_for_each_entry(detainee, &cleared, node)
		WRITE_ONCE(quarantine->nr_pages, quarantine->nr_pages - detainee->nr_pages);
	plan_round(quarantine);
	spin_unlock_bh(&quarantine->lock);

	release_detained(&cleared);
	wake_up_all(&quarantine->room);
}

void rdsx_quarantine_init(struct rdsx_quarantine *quarantine, const struct rdsx_quirks *quirks)
{
	quarantine->needed = quirks->lazy_deregistration;
	spin_lock_init(&quarantine->lock);
	INIT_LIST_HEAD(&quarantine->witnesses);
	INIT_LIST_HEAD(&quarantine->examined);
	INIT_LIST_HEAD(&quarantine->waiting);
	INIT_DELAYED_WORK(&quarantine->work, quarantine_work);
	init_waitqueue_head(&quarantine->room);
}

/* The device has no QP and no key left. */
void rdsx_quarantine_exit(struct rdsx_quarantine *quarantine)
{
	cancel_delayed_work_sync(&quarantine->work);
	release_detained(&quarantine->examined);
	release_detained(&quarantine->waiting);
	WRITE_ONCE(quarantine->nr_pages, 0);
	wake_up_all(&quarantine->room);
}

/* Comes before a registration, since a release must not wait. Returns 0 or -EINTR. */
int rdsx_quarantine_await_room(struct rdsx_quarantine *quarantine)
{
	return wait_event_killable(quarantine->room,
				   READ_ONCE(quarantine->nr_pages) < MAX_PAGES) ? -EINTR : 0;
}

/* The keys are dead, and the quarantine is needed. */
void rdsx_quarantine_add(struct rdsx_quarantine *quarantine, struct rdsx_detainee *detainee)
{
	spin_lock_bh(&quarantine->lock);
	list_add_tail(&detainee->node, &quarantine->waiting);
	WRITE_ONCE(quarantine->nr_pages, quarantine->nr_pages + detainee->nr_pages);
	plan_round(quarantine);
	spin_unlock_bh(&quarantine->lock);
}

void rdsx_quarantine_join(struct rdsx_quarantine *quarantine, struct rdsx_witness *witness)
{
	spin_lock_bh(&quarantine->lock);
	list_add_tail(&witness->node, &quarantine->witnesses);
	spin_unlock_bh(&quarantine->lock);
}

static void take_answer(struct rdsx_quarantine *quarantine, struct rdsx_witness *witness)
{
	if (!witness->asked)
		return;
	WRITE_ONCE(witness->asked, false);
	quarantine->nr_asked--;
	plan_round(quarantine);
}

/* A request that was added after the question has completed. */
void rdsx_quarantine_vouch(struct rdsx_quarantine *quarantine, struct rdsx_witness *witness)
{
	spin_lock_bh(&quarantine->lock);
	take_answer(quarantine, witness);
	spin_unlock_bh(&quarantine->lock);
}

/* Its QP has been destroyed. */
void rdsx_quarantine_leave(struct rdsx_quarantine *quarantine, struct rdsx_witness *witness)
{
	spin_lock_bh(&quarantine->lock);
	take_answer(quarantine, witness);
	list_del(&witness->node);
	spin_unlock_bh(&quarantine->lock);
}
