/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_POLLER_H
#define RDSX_VERBS_POLLER_H

#include <linux/hrtimer.h>
#include <rdma/ib_verbs.h>

/**
 * struct rdsx_poller - lets tasks poll a CQ in place of its interrupt
 * @id: by which they find it; not 0
 * @sleeper_at: when last the CQ served someone who does not poll. Needs no lock.
 * @holder: who has polled it last; only to be compared, and needs no lock
 * @lock: guards the next three, and is held while completions are handled
 * @cq: NULL once it has stopped
 * @holding: the core does not poll @cq, nor ask for its interrupt
 * @polls: how often tasks have come, for debugfs
 * @timer: ends the hold, if the tasks have stopped coming
 * @rcu: they look it up under RCU
 */
struct rdsx_poller {
	u32 id;
	unsigned long sleeper_at;
	const void *holder;
	spinlock_t lock;	/* see above */
	struct ib_cq *cq;
	bool holding;
	u32 polls;
	struct hrtimer timer;
	struct rcu_head rcu;
};

struct rdsx_poller *rdsx_poller_create(struct ib_cq *cq);
void rdsx_poller_stop(struct rdsx_poller *poller);
void rdsx_poller_destroy(struct rdsx_poller *poller);

/* For tasks. An @id may be that of a CQ that is gone. */
bool rdsx_poller_poll(u32 id, const void *holder);
void rdsx_poller_leave(u32 id, bool comes_back);

static inline void rdsx_poller_note_sleeper(struct rdsx_poller *poller)
{
	unsigned long now = jiffies;

	if (READ_ONCE(poller->sleeper_at) != now)
		WRITE_ONCE(poller->sleeper_at, now);
}

#endif
