// SPDX-License-Identifier: GPL-2.0-only
/*
 * An association with a loopback address at either end. The sender itself puts
 * each datagram in the receiver's inbox, and reads the receiver's own map.
 */

#include <trace/events/rdsx.h>

#include "base/stats.h"
#include "lane/ledger.h"
#include "lane/rx.h"
#include "lane/tx.h"
#include "peer/loopback.h"
#include "port/budget.h"
#include "port/inbox.h"

static int loopback_deliver(struct rdsx_peer *peer, struct rdsx_port *port,
			    struct rdsx_message *message)
{
	struct rdsx_peer_key their_view = {
		.net = peer->association.key.net,
		.local = peer->association.key.remote,
		.remote = peer->association.key.local,
	};
	struct rdsx_datagram *datagram;
	int err;

	/* Blocks go back to the sender, which has paid for them. Nothing else is on its bill. */
	if (rdsx_payload_is_small(&message->payload))
		datagram = rdsx_datagram_create(NULL, message->payload.len, GFP_KERNEL);
	else
		datagram = rdsx_datagram_create(port->shelf, message->payload.len,
						GFP_KERNEL_ACCOUNT);
	if (!datagram)
		return -ENOMEM;
	rdsx_payload_move(&datagram->payload, &message->payload);
	err = rdsx_lane_deliver(&their_view, &message->header, datagram, NULL);
	if (err) {
		rdsx_payload_move(&message->payload, &datagram->payload);
		rdsx_datagram_destroy(datagram);
	}
	return err;
}

/* A pong may be lost, as it is over a connection when the port is congested. */
static void loopback_answer_ping(struct rdsx_peer *peer, struct rdsx_port *port)
{
	struct rdsx_header header = { .dport = port->key.number };
	struct rdsx_datagram *pong;

	rdsx_net_count(port->stats, pings_received);
	if (!rdsx_tunable(answer_pings) ||
	    !rdsx_addr_is_loopback(&peer->association.key.remote) ||
	    rdsx_is_congested(port->local_map->map, header.dport))
		return;
	pong = rdsx_datagram_create(NULL, 0, GFP_KERNEL);
	if (!pong)
		return;
	if (rdsx_lane_deliver(&peer->association.key, &header, pong, NULL))
		rdsx_datagram_destroy(pong);
	else
		rdsx_net_count(port->stats, pings_answered);
}

/*
 * @message stays the caller's. -ENOBUFS: so many sent at once that the receiver
 * went from uncongested to its cap.
 */
int rdsx_loopback_send(struct rdsx_peer *peer, struct rdsx_port *port,
		       struct rdsx_message *message)
{
	struct rdsx_lane *lane = &peer->first.lane;
	u32 len = message->payload.len;
	int err = 0;

	rdsx_lane_own(lane);
	message->header.seq = lane->next_seq++;
	trace_rdsx_datagram_queued(&peer->association.key, &message->header, 0);
	if (message->header.dport)
		err = loopback_deliver(peer, port, message);
	else
		loopback_answer_ping(peer, port);
	if (!err)
		rdsx_ledger_add(lane, RDSX_TOTAL_SENT, len);
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);

	if (!err && message->notice) {
		rdsx_budget_charge(port, message);
		rdsx_inbox_acknowledge(port, message, RDS_RDMA_SUCCESS);
	}
	return err;
}

static void loopback_note_congestion(struct rdsx_peer *peer)
{
	const struct rdsx_local_map *local = peer->association.local_map;

	lockdep_assert_held(&local->lock);
	rdsx_ledger_note_congestion(&peer->first.lane, local->nr_congested);
}

/* Waking senders takes locks that cannot nest inside the receiver's. */
static void loopback_port_changed(struct rdsx_map_watcher *watcher,
				  const struct rdsx_port *port)
{
	struct rdsx_peer *peer = container_of(watcher, typeof(*peer), first.lane.watcher);

	loopback_note_congestion(peer);
	if (port->congested)
		return;
	atomic64_or(RDS_CONG_MONITOR_MASK(port->key.number), &peer->ports_cleared);
	rdsx_lane_kick(&peer->first.lane);
}

static void rdsx_loopback_wake_work(struct work_struct *work)
{
	struct rdsx_peer *peer = container_of(work, typeof(*peer), first.lane.work);

	rdsx_congestion_wake(peer->association.key.net, atomic64_xchg(&peer->ports_cleared, 0));
}

/* After rdsx_lane_init(), whose two callbacks it replaces. */
void rdsx_loopback_init(struct rdsx_peer *peer)
{
	INIT_WORK(&peer->first.lane.work, rdsx_loopback_wake_work);
	peer->first.lane.watcher.changed = loopback_port_changed;
}

/* Its lane has begun to watch the receivers' map, where a port may be congested already. */
void rdsx_loopback_start(struct rdsx_peer *peer)
{
	spin_lock_bh(&peer->association.local_map->lock);
	loopback_note_congestion(peer);
	spin_unlock_bh(&peer->association.local_map->lock);
}
