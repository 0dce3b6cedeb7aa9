// SPDX-License-Identifier: GPL-2.0-only
/* What an association is doing now, for all who show it. */

#include "peer/conn.h"
#include "peer/link.h"
#include "peer/status.h"

static u32 extensions_in_use(const struct rdsx_conn *conn)
{
	u32 features = conn->remote.features, extensions = 0;

	if (conn->tx.frame_bytes > RDSX_FRAGMENT_BYTES)
		extensions |= RDSX_EXTENSION_LARGE_FRAMES;
	if (rdsx_conn_packs(conn))
		extensions |= RDSX_EXTENSION_PACKING;
	if (features & RDSX_FEATURE_INVALIDATE)
		extensions |= RDSX_EXTENSION_INVALIDATION;
	if (features & RDSX_FEATURE_EVENTS)
		extensions |= RDSX_EXTENSION_EVENTS;
	if (conn->remote.extended)
		extensions |= RDSX_EXTENSION_INCARNATION;
	return extensions;
}

static void describe_conn(struct rdsx_conn *conn, struct rdsx_peer_status *status)
{
	const struct sa_path_rec *path = conn->id->route.path_rec;
	struct rdsx_queue *queue = &conn->queue;

	strscpy(status->device, conn->device->name, sizeof(status->device));
	rdma_read_gids(conn->id, &status->local_gid, &status->remote_gid);
	status->extensions = extensions_in_use(conn);
	status->frame_bytes = conn->tx.frame_bytes;
	status->rtt_us = ewma_rtt_us_read(&queue->sq.rtt);
	status->send_depth = queue->sq.depth;
	status->recv_depth = queue->pool->shape.depth;
	status->send_sges = queue->qp->max_write_sge;
	status->max_regions = conn->device->ib->attrs.max_mr;
	status->max_region_pages = conn->device->max_region_pages;
	status->service_level = path ? path->sl : 0;
	status->shared_recv = queue->pool->srq;
	status->sending = !list_empty(&conn->peer->tx.queue);
}

void rdsx_peer_describe(struct rdsx_peer *peer, struct rdsx_peer_status *status)
{
	struct rdsx_peer_tx *tx = &peer->tx;

	*status = (struct rdsx_peer_status) {
		.state = rdsx_link_is_idle(peer) ? RDSX_STATE_DOWN : RDSX_STATE_CONNECTING,
	};

	guard(mutex)(&tx->mutex);
	spin_lock(&peer->link.lock);
	status->history = peer->link.history;
	spin_unlock(&peer->link.lock);
	status->kind = peer->loopback ? RDSX_KIND_LOOPBACK : peer->kind;
	status->next_seq = tx->next_seq;
	status->queued_bytes = tx->queued_bytes;
	status->nr_lingering = tx->nr_lingering;
	status->lingering_memory = tx->lingering_memory;
	if (tx->conn || peer->loopback)
		status->state = RDSX_STATE_UP;
	if (tx->conn)
		describe_conn(tx->conn, status);
}
