// SPDX-License-Identifier: GPL-2.0-only
/* Taking back a socket's messages, for RDS_CANCEL_SENT_TO and for close(). */

#include "peer/cancel.h"
#include "peer/link.h"
#include "peer/retire.h"

/* Then we give up on the peer, at the cost of others' operations in flight. */
#define PATIENCE	(2 * HZ)

unsigned long rdsx_cancel_deadline(void)
{
	return jiffies + PATIENCE;
}

/*
 * On return no message to @dport refers to @port, and the device is done with
 * its memory. An operation under way gets until @deadline to end by itself.
 */
void rdsx_cancel(struct rdsx_peer *peer, struct rdsx_port *port, int dport,
		 unsigned long deadline)
{
	struct rdsx_peer_tx *tx = &peer->tx;
	unsigned long ended;
	bool busy;

	for (;;) {
		mutex_lock(&tx->mutex);
		busy = rdsx_retire_cancel(peer, port, dport);
		ended = tx->ops_ended;
		mutex_unlock(&tx->mutex);
		if (!busy)
			return;

		if (!wait_event_timeout(peer->wait,
					READ_ONCE(tx->ops_ended) != ended,
					max_t(long, deadline - jiffies, 0)))
			rdsx_link_reset(peer, "an operation was cancelled");
	}
}
