// SPDX-License-Identifier: GPL-2.0-only
/* Taking back a socket's messages, for RDS_CANCEL_SENT_TO and for close(). */

#include "peer/cancel.h"
#include "peer/link.h"
#include "peer/retire.h"
#include "peer/tx.h"

/* So long without progress, and we give up on others' operations as well. */
#define PATIENCE	(2UL * HZ)

/* Returns whether operations are still under way, and a mark of progress. */
static bool try_cancel(struct rdsx_peer *peer, struct rdsx_port *port, int dport,
		       unsigned long *ops_ended)
{
	bool busy;

	mutex_lock(&peer->tx.mutex);
	busy = rdsx_retire_cancel(peer, port, dport);
	*ops_ended = peer->tx.ops_ended;
	mutex_unlock(&peer->tx.mutex);
	return busy;
}

static unsigned long patience_left(struct rdsx_peer *peer, unsigned long start)
{
	unsigned long last = READ_ONCE(peer->tx.last_op_end), now = jiffies;

	return PATIENCE - min3(now - start, now - last, PATIENCE);
}

static void finish_cancel(struct rdsx_peer *peer, struct rdsx_port *port,
			  int dport, unsigned long start)
{
	unsigned long ended;

	while (try_cancel(peer, port, dport, &ended))
		if (!wait_event_timeout(peer->wait,
					READ_ONCE(peer->tx.ops_ended) != ended,
					patience_left(peer, start)))
			rdsx_link_reset(peer, "an operation was cancelled");
}

static void cancel_since(struct xarray *peers, struct rdsx_port *port,
			 const struct in6_addr *addr, int dport, unsigned long start)
{
	struct rdsx_peer *peer;
	unsigned long id, ended;
	bool busy = false;

	xa_for_each(peers, id, peer)
		if (!addr || ipv6_addr_equal(&peer->key.remote.ip, addr))
			busy |= try_cancel(peer, port, dport, &ended);
	if (!busy)
		return;
	xa_for_each(peers, id, peer)
		if (!addr || ipv6_addr_equal(&peer->key.remote.ip, addr))
			finish_cancel(peer, port, dport, start);
}

/**
 * rdsx_cancel() - drop unacknowledged messages, and wait for their operations
 * @peers: the associations that @port uses
 * @port: the sender
 * @addr: only messages to this address, unless NULL
 * @dport: only messages to this port, unless RDSX_ANY_PORT
 *
 * On return none of them refers to @port, and the device is done with their
 * memory. Dead peers are waited for side by side.
 */
void rdsx_cancel(struct xarray *peers, struct rdsx_port *port,
		 const struct in6_addr *addr, int dport)
{
	cancel_since(peers, port, addr, dport, jiffies);
}

/* Returns whether a message of @port still waits behind a Read. */
static bool try_flush(struct rdsx_peer *peer, struct rdsx_port *port,
		      unsigned long *ops_ended)
{
	struct rdsx_message *message;

	rdsx_tx_push(peer, true);
	guard(mutex)(&peer->tx.mutex);
	*ops_ended = peer->tx.ops_ended;
	if (peer->tx.fencing)
		list_for_each_entry_reverse(message, &peer->tx.queue, node)
			if (message->port == port)
				return true;
	return false;
}

/*
 * As rdsx_cancel() of everything. But programs count on a datagram sent just
 * before close(), so first post all that a device with fences would take.
 */
void rdsx_cancel_at_close(struct xarray *peers, struct rdsx_port *port)
{
	unsigned long id, ended, start = jiffies;
	struct rdsx_peer *peer;

	xa_for_each(peers, id, peer)
		while (try_flush(peer, port, &ended))
			if (!wait_event_timeout(peer->wait,
						READ_ONCE(peer->tx.ops_ended) != ended ||
						!READ_ONCE(peer->tx.fencing),
						patience_left(peer, start)))
				break;
	cancel_since(peers, port, NULL, RDSX_ANY_PORT, start);
}
