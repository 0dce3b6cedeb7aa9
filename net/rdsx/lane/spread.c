// SPDX-License-Identifier: GPL-2.0-only
/*
 * Spreads sockets over lanes. A crossing is a send by another socket, on another
 * CPU, than the lane's last. Where those are frequent, each socket moves to the lane
 * of its CPU. It first posts nothing new until all that it has under way is done,
 * so nothing is reordered.
 */

#include "base/stats.h"
#include "lane/flow.h"
#include "lane/frame.h"
#include "lane/paths.h"
#include "lane/spread.h"

#define PERIODS_PER_SECOND	10
/* A socket that the scheduler throws about must not spend its time moving. */
#define LEAST_STAY		HZ
/* For a lane that is not up yet. */
#define LOOK_AGAIN		(HZ / 10)

static bool lane_is_contended(struct rdsx_lane *lane)
{
	if (jiffies - lane->crossings_since > HZ / PERIODS_PER_SECOND) {
		lane->crossings_since = jiffies;
		lane->crossings = 0;
	}
	return ++lane->crossings > rdsx_tunable(lane_load) / PERIODS_PER_SECOND;
}

/*
 * Lane 0 is for the CPU that has its completions: see rdsx_lane_cpu(). With several paths,
 * each has its share of the further lanes, and a socket stays on the path of @lane.
 */
static unsigned int lane_number_for(const struct rdsx_lane *lane, int cpu)
{
	const struct rdsx_association *association = lane->association;
	unsigned int count = min(rdsx_tunable(max_lanes), num_online_cpus());
	unsigned int paths = rdsx_nr_paths(association), first = 1;

	if (paths > 1)
		count = min((rdsx_tunable(max_lanes) - 1) / paths, num_online_cpus());
	while (paths > 1 && first <= paths && rdsx_home_path(association, first) != lane->path)
		first++;
	if (!count || first > paths)
		return lane->number;
	cpu = (cpu + count - association->id % count) % count;
	return paths > 1 ? first + cpu * paths : cpu;
}

/* Whether @sender has stayed for long enough, and is not on its way. */
bool rdsx_spread_is_free_to_go(const struct rdsx_sender *sender)
{
	return !sender->destination && jiffies - sender->moved_at >= LEAST_STAY;
}

/* The lane of @sender is up, and it has no destination. */
void rdsx_spread_send_away(struct rdsx_sender *sender, struct rdsx_lane *to)
{
	struct rdsx_lane *lane = sender->lane;

	sender->moved_at = jiffies;
	sender->destination = to;
	list_add_tail(&sender->leaving_node, &lane->leaving);
	lane->channel->tx.wants_ack = true;
}

void rdsx_spread_note_crossing(struct rdsx_sender *sender, int cpu)
{
	struct rdsx_lane *lane = sender->lane, *home;
	struct rdsx_association *association = lane->association;
	unsigned int number;

	if (!lane_is_contended(lane) || !rdsx_spread_is_free_to_go(sender) ||
	    !lane->channel || !rdsx_channel_has_flows(lane->channel))
		return;
	number = lane_number_for(lane, cpu);
	if (number == lane->number)
		return;

	home = rdsx_lane_numbered(association, number);
	if (!home || !READ_ONCE(home->channel)) {
		sender->moved_at = jiffies - LEAST_STAY + LOOK_AGAIN;
		WRITE_ONCE(association->lane_cpus[number], cpu);
		if (!test_and_set_bit(number, &association->lanes_wanted))
			association->ops->arrange_lanes(lane);
		return;
	}
	rdsx_spread_send_away(sender, home);
}

/* For an association with paths: lane/balance.c goes by these weights. */
void rdsx_spread_weigh_send(struct rdsx_sender *sender, const struct rdsx_message *message)
{
	const struct rdsx_op *transfer = message->attached[0].op;
	u64 bytes = message->payload.len + (transfer ? transfer->len : 0) +
		    (message->attached[1].op ? sizeof(u64) : 0);
	struct rdsx_lane *lane = sender->lane;

	if (jiffies - lane->used_at > RDSX_DOZE_TIME / 2) {
		lane->association->ops->arrange_lanes(lane);
		lane->association->ops->attend_link(lane);
	}
	sender->numa_node = numa_node_id();
	sender->weight += RDSX_HEADER_BYTES + bytes;
	WRITE_ONCE(lane->weight, lane->weight + RDSX_HEADER_BYTES + bytes);
}

/* Whether nothing of @sender is under way. */
bool rdsx_spread_may_move(struct rdsx_sender *sender)
{
	const struct rdsx_lane *lane = sender->lane;
	const struct rdsx_channel *channel = lane->channel;
	const struct rdsx_message *message;

	if (!channel || !list_empty(&sender->active) || sender->nr_slots)
		return false;
	/* A cancelled datagram that is still delivered may have been its own. */
	if (max(sender->last_seq, channel->tx.cancelled_seq) > atomic64_read(&channel->acked) ||
	    (lane->framing && lane->framing->cancelled))
		return false;
	list_for_each_entry(message, &sender->messages, sender_node)
		if (message->header.seq || message->framed || message->weight ||
		    !list_empty(&message->op_node))
			return false;
	return true;
}

/* The lane has senders that are to leave it. They wait for their last acks. */
void rdsx_spread_serve_leavers(struct rdsx_channel *channel)
{
	const struct rdsx_note ack_now = { .type = RDSX_NOTE_ACK_NOW };
	struct rdsx_lane *lane = channel->lane;
	struct rdsx_sender *sender;

	if (channel->tx.wants_ack && !rdsx_frame_note(channel, &ack_now)) {
		atomic64_set(&channel->ack_awaited, channel->tx.last_seq);
		channel->tx.wants_ack = false;
	}
	list_for_each_entry(sender, &lane->leaving, leaving_node) {
		if (rdsx_spread_may_move(sender)) {
			lane->association->ops->arrange_lanes(lane);
			break;
		}
	}
}

/* @sender has no destination any more. */
void rdsx_spread_stay(struct rdsx_sender *sender)
{
	sender->destination = NULL;
	list_del_init(&sender->leaving_node);
	rdsx_sender_mark_ready(sender);
}

/* Nothing of @sender is under way. */
void rdsx_spread_move(struct rdsx_sender *sender, struct rdsx_lane *to)
{
	struct rdsx_lane *from = sender->lane;

	rdsx_spread_stay(sender);
	if (from->checked && from->checked->sender == sender)
		from->checked = NULL;
	WRITE_ONCE(from->nr_messages, from->nr_messages - sender->nr_messages);
	WRITE_ONCE(to->nr_messages, to->nr_messages + sender->nr_messages);
	from->nr_sockets -= !!sender->port;
	if (sender->port)
		rdsx_lane_add_socket(to);
	to->used_at = jiffies;
	WRITE_ONCE(from->weight, from->weight - sender->weight);
	WRITE_ONCE(to->weight, to->weight + sender->weight);
	list_move_tail(&sender->node, &to->senders);
	WRITE_ONCE(sender->lane, to);
	rdsx_sender_restart(sender);
	/* It may have been dozing, and is now to watch its path closely. */
	if (rdsx_paths_of(to->association))
		to->association->ops->attend_link(to);
	if (sender->lingers)
		queue_delayed_work(rdsx_data_wq, &to->expiry, HZ);
	rdsx_net_count(to->stats, sockets_moved);
}
