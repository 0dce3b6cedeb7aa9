// SPDX-License-Identifier: GPL-2.0-only
/* What an association is doing now, for all who show it. */

#include "lane/tx.h"
#include "link/cause.h"
#include "link/keeper.h"
#include "peer/status.h"

static u32 extensions_in_use(const struct rdsx_channel *channel)
{
	u32 features = channel->remote.features, extensions = 0;

	if (channel->tx.frame_bytes > RDSX_FRAGMENT_BYTES)
		extensions |= RDSX_EXTENSION_LARGE_FRAMES;
	if (rdsx_channel_packs(channel))
		extensions |= RDSX_EXTENSION_PACKING;
	if (features & RDSX_FEATURE_INVALIDATE)
		extensions |= RDSX_EXTENSION_INVALIDATION;
	if (features & RDSX_FEATURE_EVENTS)
		extensions |= RDSX_EXTENSION_EVENTS;
	if (channel->remote.extended)
		extensions |= RDSX_EXTENSION_INCARNATION;
	if (features & RDSX_FEATURE_FLOWS)
		extensions |= RDSX_EXTENSION_FLOWS;
	if (features & RDSX_FEATURE_CALLS)
		extensions |= RDSX_EXTENSION_CALLS;
	if (features & RDSX_FEATURE_RAILS)
		extensions |= RDSX_EXTENSION_RAILS;
	return extensions;
}

static void describe_connection(struct rdsx_channel *channel, struct rdsx_peer_status *status)
{
	struct rdma_cm_id *id = rdsx_conn_of(channel)->id;
	const struct sa_path_rec *path = id->route.path_rec;
	struct rdsx_queue *queue = &channel->queue;

	status->state = RDSX_STATE_UP;
	strscpy(status->device, channel->device->name, sizeof(status->device));
	rdma_read_gids(id, &status->local_gid, &status->remote_gid);
	status->extensions = extensions_in_use(channel);
	status->frame_bytes = channel->tx.frame_bytes;
	status->rtt_us = ewma_rtt_us_read(&queue->sq.rtt);
	status->send_depth = queue->sq.depth;
	status->recv_depth = queue->pool->shape.depth;
	status->send_sges = queue->qp->max_write_sge;
	status->max_regions = channel->device->ib->attrs.max_mr;
	status->max_region_pages = channel->device->max_region_pages;
	status->service_level = path ? path->sl : 0;
	status->shared_recv = queue->pool->srq;
}

enum rdsx_state rdsx_link_describe(struct rdsx_link *link, struct rdsx_link_history *history)
{
	spin_lock_bh(&link->lock);
	*history = link->history;
	spin_unlock_bh(&link->lock);
	if (READ_ONCE(link->lane.channel))
		return RDSX_STATE_UP;
	return rdsx_link_is_idle(link) ? RDSX_STATE_DOWN : RDSX_STATE_CONNECTING;
}

/* The history is lane 0's. But the operator must hear of a bad cookie on any lane. */
static void describe_history(struct rdsx_link *link, struct rdsx_link_history *history)
{
	const struct rdsx_link_history *own = &link->history;

	spin_lock_bh(&link->lock);
	if (!link->lane.number) {
		*history = *own;
	} else if (own->error_at >= history->error_at &&
		   (own->error == rdsx_our_bad_cookie || own->error == rdsx_their_bad_cookie)) {
		history->error = own->error;
		history->error_port = own->error_port;
		history->error_at = own->error_at;
	}
	spin_unlock_bh(&link->lock);
}

void rdsx_peer_describe(struct rdsx_peer *peer, struct rdsx_peer_status *status)
{
	struct rdsx_sender *sender;

	*status = (struct rdsx_peer_status) {
		.state = rdsx_link_is_idle(&peer->first) ? RDSX_STATE_DOWN : RDSX_STATE_CONNECTING,
		.nr_lingering = atomic_read(&peer->association.nr_lingering),
		.lingering_memory = atomic_long_read(&peer->association.lingering_memory),
	};

	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link)) {
		struct rdsx_lane *lane = &link->lane;

		rdsx_lane_own(lane);
		describe_history(link, &status->history);
		list_for_each_entry(sender, &lane->senders, node)
			status->queued_bytes += sender->queued_bytes;
		if (!lane->number)
			status->next_seq = lane->next_seq;
		if (!lane->number && lane->channel)
			describe_connection(lane->channel, status);
		status->nr_lanes += !!lane->channel;
		status->sending |= lane->channel && (lane->framing || !list_empty(&lane->ready) ||
						     !list_empty(&lane->bulky) ||
						     !list_empty(&lane->lengthy));
		rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
	}
	status->kind = peer->loopback ? RDSX_KIND_LOOPBACK : READ_ONCE(peer->kind);
	if (peer->loopback)
		status->state = RDSX_STATE_UP;
}

static void visit_datagrams_of(const struct rdsx_sender *sender, u64 *next_seq,
			       rdsx_datagram_visitor visit, void *data)
{
	const struct rdsx_message *message;

	list_for_each_entry(message, &sender->messages, sender_node) {
		struct rdsx_header header = message->header;
		bool posted = header.seq && sender->lane->channel && !sender->lane->unsettled &&
			      message != sender->lane->framing;

		if (message->silent)
			continue;
		header.seq = header.seq ?: (*next_seq)++;
		if (visit)
			visit(rdsx_peer_of(sender->lane), &header, posted, data);
	}
}

/*
 * Shows @visit, if not NULL, each unacknowledged datagram. One that has no number
 * yet is given one that it might get. Returns lane 0's number after those.
 */
u64 rdsx_peer_visit_datagrams(struct rdsx_peer *peer, rdsx_datagram_visitor visit, void *data)
{
	struct rdsx_sender *sender;
	u64 result = 0;

	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link)) {
		struct rdsx_lane *lane = &link->lane;
		u64 next_seq;

		rdsx_lane_own(lane);
		next_seq = lane->next_seq;
		visit_datagrams_of(&lane->pongs, &next_seq, visit, data);
		list_for_each_entry(sender, &lane->senders, node)
			visit_datagrams_of(sender, &next_seq, visit, data);
		rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
		result = result ?: next_seq;
	}
	return result;
}
