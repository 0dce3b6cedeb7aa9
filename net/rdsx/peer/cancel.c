// SPDX-License-Identifier: GPL-2.0-only
/* Taking back a socket's messages, for RDS_CANCEL_SENT_TO and for close(). */

#include "peer/cancel.h"
#include "peer/link.h"
#include "peer/retire.h"
#include "peer/tx.h"

/* So long without progress, and we give up on others' operations as well. */
#define PATIENCE	(2UL * HZ)

/* Returns whether operations are still under way, and a mark of progress. */
static bool try_cancel(struct rdsx_use *use, int dport, unsigned long *ops_ended)
{
	guard(mutex)(&use->peer->tx.mutex);
	*ops_ended = use->peer->tx.ops_ended;
	return rdsx_retire_cancel(use, dport);
}

static unsigned long patience_left(struct rdsx_peer *peer, unsigned long start)
{
	unsigned long last = READ_ONCE(peer->tx.last_op_end), now = jiffies;

	return PATIENCE - min3(now - start, now - last, PATIENCE);
}

static void finish_cancel(struct rdsx_use *use, int dport, unsigned long start)
{
	struct rdsx_peer *peer = use->peer;
	unsigned long ended;

	while (try_cancel(use, dport, &ended))
		if (!wait_event_timeout(peer->wait,
					READ_ONCE(peer->tx.ops_ended) != ended,
					patience_left(peer, start)))
			rdsx_link_reset(peer, "an operation was cancelled");
}

static void cancel_since(struct xarray *uses, const struct in6_addr *addr, int dport,
			 unsigned long start)
{
	struct rdsx_use *use;
	unsigned long id, ended;
	bool busy = false;

	xa_for_each(uses, id, use)
		if (!addr || ipv6_addr_equal(&use->peer->key.remote.ip, addr))
			busy |= try_cancel(use, dport, &ended);
	if (!busy)
		return;
	xa_for_each(uses, id, use)
		if (!addr || ipv6_addr_equal(&use->peer->key.remote.ip, addr))
			finish_cancel(use, dport, start);
}

/**
 * rdsx_cancel() - drop unacknowledged messages, and wait for their operations
 * @uses: the sender's struct rdsx_use
 * @addr: only messages to this address
 * @dport: and to this port
 *
 * On return none of them refers to the sender, and the device is done with their
 * memory. Dead peers are waited for side by side.
 */
void rdsx_cancel(struct xarray *uses, const struct in6_addr *addr, u16 dport)
{
	cancel_since(uses, addr, dport, jiffies);
}

/* Returns whether an operation of @use still waits behind a Read. */
static bool try_flush(struct rdsx_use *use, unsigned long *ops_ended)
{
	struct rdsx_peer_tx *tx = &use->peer->tx;
	struct rdsx_message *message;

	rdsx_tx_push(use->peer, true);
	guard(mutex)(&tx->mutex);
	*ops_ended = tx->ops_ended;
	if (tx->fencing)
		list_for_each_entry_reverse(message, &tx->queue, node)
			if (message->use == use && rdsx_message_has_ops(message))
				return true;
	return false;
}

static void flush(struct rdsx_use *use, unsigned long start)
{
	struct rdsx_peer *peer = use->peer;
	unsigned long ended;

	while (try_flush(use, &ended))
		if (!wait_event_timeout(peer->wait,
					READ_ONCE(peer->tx.ops_ended) != ended ||
					!READ_ONCE(peer->tx.fencing),
					patience_left(peer, start)))
			break;
}

/*
 * Posts all that a device with fences would take. Then it is rdsx_cancel() of
 * every message, or unless @all of those that may not outlive their socket.
 */
void rdsx_cancel_at_close(struct xarray *uses, bool all)
{
	unsigned long id, start = jiffies;
	struct rdsx_use *use;

	xa_for_each(uses, id, use) {
		flush(use, start);
		mutex_lock(&use->peer->tx.mutex);
		use->closing = !all;
		mutex_unlock(&use->peer->tx.mutex);
	}
	cancel_since(uses, NULL, RDSX_ANY_PORT, start);
}
