// SPDX-License-Identifier: GPL-2.0-only
/*
 * An association with a loopback address at either end. The sender itself puts
 * each datagram in the receiver's inbox, and reads the receiver's own map.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "peer/conn.h"
#include "peer/loopback.h"
#include "peer/rx.h"
#include "port/budget.h"
#include "port/inbox.h"

static int deliver(struct rdsx_peer *peer, const struct rdsx_message *message)
{
	struct rdsx_peer_key their_view = {
		.net = peer->key.net,
		.local = peer->key.remote,
		.remote = peer->key.local,
	};
	struct rdsx_datagram *datagram;

	datagram = rdsx_datagram_create(message->payload.len, GFP_KERNEL);
	if (!datagram)
		return -ENOMEM;
	rdsx_payload_share(&datagram->payload, &message->payload);
	return rdsx_rx_deliver(&their_view, &message->header, datagram, NULL);
}

/* A pong may be lost, as it is over a connection when the port is congested. */
static void answer_ping(struct rdsx_peer *peer, struct rdsx_port *port)
{
	struct rdsx_header header = { .dport = port->key.number };
	struct rdsx_datagram *pong;

	rdsx_count(pings_received);
	if (!rdsx_tunable(answer_pings) || !rdsx_addr_is_loopback(&peer->key.remote) ||
	    rdsx_is_congested(port->local_map->map, header.dport))
		return;
	pong = rdsx_datagram_create(0, GFP_KERNEL);
	if (pong && !rdsx_rx_deliver(&peer->key, &header, pong, NULL))
		rdsx_count(pings_answered);
}

/*
 * @message stays the caller's. -ENOBUFS: so many sent at once that the receiver
 * went from uncongested to its cap.
 */
int rdsx_loopback_send(struct rdsx_peer *peer, struct rdsx_port *port,
		       struct rdsx_message *message)
{
	int err = 0;

	mutex_lock(&peer->tx.mutex);
	message->header.seq = peer->tx.next_seq++;
	trace_rdsx_datagram_queued(&peer->key, &message->header, 0);
	if (message->header.dport)
		err = deliver(peer, message);
	else
		answer_ping(peer, port);
	mutex_unlock(&peer->tx.mutex);

	if (!err && message->notice) {
		rdsx_budget_charge(port, message);
		rdsx_inbox_acknowledge(message, RDS_RDMA_SUCCESS);
	}
	return err;
}

/* Waking senders takes locks that cannot nest inside the receiver's. */
static void port_changed(struct rdsx_map_watcher *watcher,
			 const struct rdsx_port *port)
{
	struct rdsx_peer *peer = container_of(watcher, typeof(*peer), watcher);

	if (port->congested)
		return;
	atomic64_or(RDS_CONG_MONITOR_MASK(port->key.number), &peer->ports_cleared);
	rdsx_kick_tx(peer);
}

static void wake_senders(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), tx.work);

	rdsx_congestion_wake(peer->key.net, atomic64_xchg(&peer->ports_cleared, 0));
}

/* After rdsx_tx_init(), whose two callbacks it replaces. */
void rdsx_loopback_init(struct rdsx_peer *peer)
{
	INIT_WORK(&peer->tx.work, wake_senders);
	peer->watcher.changed = port_changed;
}
