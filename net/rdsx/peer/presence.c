// SPDX-License-Identifier: GPL-2.0-only
/* Tells subscribers when a peer comes, goes, or has started afresh. */

#include "base/tunables.h"
#include "base/work.h"
#include "peer/presence.h"

ATOMIC_NOTIFIER_HEAD(rdsx_presence_chain);

static void presence_tell(struct rdsx_watch *watch, u32 event)
{
	watch->told |= event != RDSX_PEER_RESTARTED;
	rdsx_watch_raise(watch, event);
}

/*
 * @event is an RDSX_PEER_* value; only the link's work reports DOWN and UNREACHED.
 * Does not sleep.
 */
void rdsx_presence_report(struct rdsx_peer *peer, u32 event)
{
	struct rdsx_peer_presence *presence = &peer->presence;
	struct rdsx_watch *watch;

	if (!peer->association.key.mirror)
		atomic_notifier_call_chain(&rdsx_presence_chain, event, peer);
	if (event == RDSX_PEER_UNREACHED)
		return;

	spin_lock_bh(&presence->lock);
	if (event != RDSX_PEER_RESTARTED)
		presence->up = event == RDSX_PEER_UP;
	if (event == RDSX_PEER_UP)
		cancel_delayed_work(&presence->doubt);
	list_for_each_entry(watch, &presence->watches, node)
		presence_tell(watch, event);
	spin_unlock_bh(&presence->lock);
}

static void rdsx_presence_doubt_work(struct work_struct *work)
{
	struct rdsx_peer_presence *presence;
	struct rdsx_watch *watch;

	presence = container_of(work, typeof(*presence), doubt.work);
	spin_lock_bh(&presence->lock);
	list_for_each_entry(watch, &presence->watches, node)
		if (!watch->told)
			presence_tell(watch, RDSX_PEER_DOWN);
	spin_unlock_bh(&presence->lock);
}

/* The subscriber hears "up" or "down" within the heartbeat time. */
void rdsx_presence_watch(struct rdsx_peer *peer, struct rdsx_watch *watch)
{
	unsigned long patience = msecs_to_jiffies(rdsx_tunable(heartbeat_ms));
	struct rdsx_peer_presence *presence = &peer->presence;

	spin_lock_bh(&presence->lock);
	list_add_tail(&watch->node, &presence->watches);
	if (presence->up)
		presence_tell(watch, RDSX_PEER_UP);
	else	/* a timer can be an eighth late */
		queue_delayed_work(rdsx_data_wq, &presence->doubt, patience * 7 / 8);
	spin_unlock_bh(&presence->lock);
}

void rdsx_presence_unwatch(struct rdsx_peer *peer, struct rdsx_watch *watch)
{
	struct rdsx_peer_presence *presence = &peer->presence;

	spin_lock_bh(&presence->lock);
	list_del(&watch->node);
	if (list_empty(&presence->watches))
		cancel_delayed_work(&presence->doubt);
	spin_unlock_bh(&presence->lock);
}

void rdsx_presence_init(struct rdsx_peer *peer)
{
	struct rdsx_peer_presence *presence = &peer->presence;

	spin_lock_init(&presence->lock);
	INIT_LIST_HEAD(&presence->watches);
	INIT_DELAYED_WORK(&presence->doubt, rdsx_presence_doubt_work);
	presence->up = peer->loopback;
}

void rdsx_presence_exit(struct rdsx_peer *peer)
{
	cancel_delayed_work_sync(&peer->presence.doubt);
}
