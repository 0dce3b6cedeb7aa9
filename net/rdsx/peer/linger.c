// SPDX-License-Identifier: GPL-2.0-only
/*
 * close(). The datagrams that it leaves behind "linger": they keep their place
 * in the association's lists, with no socket, until they are acknowledged or
 * their time is up.
 */

#include <linux/mm.h>
#include <linux/sizes.h>

#include "base/stats.h"
#include "peer/cancel.h"
#include "peer/linger.h"
#include "peer/retire.h"

/* Of the host's memory, for all associations. Killing a process frees none of it. */
#define HOST_SHARE	16

static atomic_long_t host_memory;

static void begin_lingering(struct rdsx_peer_tx *tx, struct rdsx_message *message,
			    unsigned long expires)
{
	size_t footprint = rdsx_message_footprint(message);

	message->lingers = true;
	message->expires = expires;
	tx->lingering_memory += footprint;
	atomic_long_add(footprint, &host_memory);
	WRITE_ONCE(tx->nr_lingering, tx->nr_lingering + 1);
	rdsx_count(datagrams_left);
}

/* Under the send lock. */
void rdsx_linger_end(struct rdsx_peer_tx *tx, const struct rdsx_message *message)
{
	size_t footprint = rdsx_message_footprint(message);

	tx->lingering_memory -= footprint;
	atomic_long_sub(footprint, &host_memory);
	WRITE_ONCE(tx->nr_lingering, tx->nr_lingering - 1);
}

static void abandon(struct rdsx_peer *peer, struct rdsx_message *message)
{
	rdsx_count_n(datagrams_abandoned, !message->cancelled);
	rdsx_retire_cancel_one(peer, message);
}

static void expire_in(struct rdsx_peer *peer, struct list_head *list)
{
	struct rdsx_message *message, *next;

	list_for_each_entry_safe(message, next, list, node)
		if (message->lingers && time_is_before_eq_jiffies(message->expires))
			abandon(peer, message);
}

static void expiry_work(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), tx.expiry.work);
	struct rdsx_peer_tx *tx = &peer->tx;

	guard(mutex)(&tx->mutex);
	if (tx->nr_lingering) {
		expire_in(peer, &tx->sent);
		expire_in(peer, &tx->queue);
	}
	if (tx->nr_lingering)
		queue_delayed_work(rdsx_data_wq, &tx->expiry, HZ);
}

/* As with a socket's budget, the last one may overshoot the limit. */
static bool has_room(const struct rdsx_peer_tx *tx)
{
	return tx->lingering_memory < (u64)rdsx_tunable(linger_kib) * SZ_1K &&
	       atomic_long_read(&host_memory) >> PAGE_SHIFT < totalram_pages() / HOST_SHARE;
}

static void leave_in(struct rdsx_use *use, struct list_head *list, unsigned long expires,
		     bool *full)
{
	struct rdsx_peer_tx *tx = &use->peer->tx;
	struct rdsx_message *message, *next;

	list_for_each_entry_safe(message, next, list, node) {
		if (message->use != use)
			continue;
		/* Room that others make meanwhile must not leave a gap. */
		*full = *full || !has_room(tx);
		if (*full) {
			abandon(use->peer, message);
			continue;
		}
		rdsx_use_remove(message, RDS_RDMA_CANCELED);
		begin_lingering(tx, message, expires);
	}
}

static void leave(struct rdsx_use *use)
{
	unsigned long expires = jiffies + msecs_to_jiffies(rdsx_tunable(linger_ms));
	struct rdsx_peer_tx *tx = &use->peer->tx;
	bool full = false;

	guard(mutex)(&tx->mutex);
	if (!use->nr_messages)
		return;
	leave_in(use, &tx->sent, expires, &full);
	leave_in(use, &tx->queue, expires, &full);
	queue_delayed_work(rdsx_data_wq, &tx->expiry, HZ);
}

/**
 * rdsx_linger_close() - part a closing socket from its messages
 * @uses: its struct rdsx_use
 * @sk: for SO_LINGER, which means what it does for TCP
 *
 * On return its operations have ended, and no message refers to it.
 */
void rdsx_linger_close(struct xarray *uses, const struct sock *sk)
{
	bool asked = sock_flag(sk, SOCK_LINGER);
	long left = asked && !(current->flags & PF_EXITING) ? sk->sk_lingertime : 0;
	struct rdsx_use *use;
	unsigned long id;

	rdsx_cancel_at_close(uses, asked && !sk->sk_lingertime);
	xa_for_each(uses, id, use) {
		if (left > 0)
			left = wait_event_interruptible_timeout(use->peer->wait,
								!READ_ONCE(use->nr_messages), left);
		leave(use);
	}
}

void rdsx_linger_init(struct rdsx_peer *peer)
{
	INIT_DELAYED_WORK(&peer->tx.expiry, expiry_work);
}
