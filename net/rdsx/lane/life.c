// SPDX-License-Identifier: GPL-2.0-only
/* A lane's own life, the connections that come and go under it, and its work items. */

#include "base/stats.h"
#include "lane/calls.h"
#include "lane/cancel.h"
#include "lane/flow.h"
#include "lane/ledger.h"
#include "lane/life.h"
#include "lane/mainline.h"
#include "lane/recovery.h"
#include "lane/retire.h"
#include "lane/rx.h"
#include "lane/spread.h"
#include "lane/tx.h"

/* A further lane closes when no socket has sent on it for so long. */
#define IDLE_TIME	(5 * HZ)

const char * const rdsx_lane_is_idle = "the lane is not needed";

static struct rdsx_channel *channel_of(struct rdsx_queue *queue)
{
	return container_of(queue, struct rdsx_channel, queue);
}

static void channel_reposted(struct rdsx_queue *queue, unsigned int count)
{
	struct rdsx_channel *channel = channel_of(queue);

	if (!channel->credited)
		return;
	atomic_add(count, &channel->to_grant);
	if (rdsx_channel_grant_is_due(channel))
		rdsx_lane_serve(channel->lane);
}

static void channel_sent(struct rdsx_queue *queue)
{
	WRITE_ONCE(channel_of(queue)->heard_at, jiffies);
	rdsx_lane_serve(channel_of(queue)->lane);
}

static bool channel_is_reachable(struct rdsx_queue *queue)
{
	return rdsx_channel_has(channel_of(queue), RDSX_CHANNEL_REACHABLE);
}

static void channel_wants_work(struct rdsx_queue *queue)
{
	rdsx_lane_kick(channel_of(queue)->lane);
}

static void channel_queue_failed(struct rdsx_queue *queue, const char *why)
{
	struct rdsx_channel *channel = channel_of(queue);

	if (!READ_ONCE(channel->error))
		set_bit(RDSX_CHANNEL_QP_FAILED, &channel->flags);
	rdsx_channel_fail(channel, why);
	wake_up_all(&channel->lane->association->wait);
}

const struct rdsx_queue_ops rdsx_channel_queue_ops = {
	.received = rdsx_lane_received,
	.reposted = channel_reposted,
	.sent = channel_sent,
	.is_reachable = channel_is_reachable,
	.wants_work = channel_wants_work,
	.failed = channel_queue_failed,
};

static bool lane_queue_pong(struct rdsx_lane *lane, u16 port, u8 flags)
{
	struct rdsx_message *pong = rdsx_message_create(NULL, 0, GFP_KERNEL);

	if (!pong)
		return false;
	pong->header.dport = port;
	pong->header.flags = flags;
	rdsx_lane_enqueue(&lane->pongs, pong);
	return true;
}

static void lane_answer_pings(struct rdsx_lane *lane)
{
	u16 port;

	/* A ping may carry the ack that makes room for its pong. */
	if (lane->channel && lane->pongs.nr_messages)
		rdsx_retire_finished(lane->channel);
	while (kfifo_get(&lane->pings, &port)) {
		unsigned int waiting = lane->pongs.nr_messages;
		u8 flags = waiting >= RDSX_MAX_PONGS / 2 ? RDSX_FLAG_ACK_REQUIRED : 0;

		if (waiting < RDSX_MAX_PONGS && lane_queue_pong(lane, port, flags))
			rdsx_net_count(lane->stats, pings_answered);
	}
}

/* Oracle's RDS drops a peer that does not answer. So other pongs leave room for this one. */
static void lane_answer_heartbeat(struct rdsx_lane *lane)
{
	struct rdsx_channel *channel = lane->channel;

	if (!channel || !test_and_clear_bit(RDSX_CHANNEL_OWES_HEARTBEAT, &channel->flags))
		return;
	if (lane->pongs.nr_messages <= RDSX_MAX_PONGS &&
	    lane_queue_pong(lane, 0, RDSX_FLAG_HEARTBEAT_PONG | RDSX_FLAG_ACK_REQUIRED))
		rdsx_net_count(lane->stats, heartbeats_answered);
	else	/* for the next run of the work */
		rdsx_channel_raise(channel, RDSX_CHANNEL_OWES_HEARTBEAT);
}

static void rdsx_lane_work(struct work_struct *work)
{
	struct rdsx_lane *lane = container_of(work, typeof(*lane), work);

	rdsx_lane_own(lane);
	lane_answer_pings(lane);
	lane_answer_heartbeat(lane);
	list_splice_tail_init(&lane->starved, &lane->ready);
	rdsx_lane_disown(lane, atomic_xchg(&lane->work_settles, false) ? RDSX_PUSH_SETTLE :
									  RDSX_PUSH_READY);
}

static void rdsx_lane_settle_timer(struct timer_list *timer)
{
	smp_mb(); /* pairs with rdsx_lane_settle_later() */
	rdsx_lane_settle(container_of(timer, struct rdsx_lane, settle));
}

static void lane_plan_expiry(struct rdsx_lane *lane, bool lingering)
{
	long wait = HZ;

	if (!list_empty(&lane->doubt.messages))
		wait = clamp_t(long, lane->doubt.until - jiffies, 1, HZ);
	else if (!lingering)
		return;
	mod_delayed_work(rdsx_data_wq, &lane->expiry, wait);
}

static void rdsx_lane_expiry_work(struct work_struct *work)
{
	struct rdsx_lane *lane = container_of(work, typeof(*lane), expiry.work);

	rdsx_lane_own(lane);
	/* While it is breaking, restarting its senders is for rdsx_lane_recover(). */
	if (!lane->breaking && time_is_before_eq_jiffies(lane->doubt.until))
		rdsx_recovery_give_up(lane);
	lane_plan_expiry(lane, rdsx_lingering_expire(lane, false));
	rdsx_lane_disown(lane, RDSX_PUSH_READY);
}

/* One slow reader must not cost a map for each idle peer. Those get it with their next frame. */
static void lane_map_changed(struct rdsx_map_watcher *watcher, const struct rdsx_port *port)
{
	struct rdsx_lane *lane = container_of(watcher, typeof(*lane), watcher);

	smp_mb(); /* the map first: pairs with rdsx_frame_begin_map() */
	WRITE_ONCE(lane->map_stale, true);
	smp_mb(); /* pairs with rdsx_lane_start() */
	if (READ_ONCE(lane->channel) && READ_ONCE(lane->map_awaited))
		rdsx_lane_kick(lane);
}

/* @channel has come up. */
void rdsx_lane_start(struct rdsx_channel *channel)
{
	const struct rdsx_handshake *remote = &channel->remote;
	u32 room = rdsx_channel_frame_room(channel);
	struct rdsx_lane *lane = channel->lane;

	channel->tx.frame_bytes = remote->extended ? min(remote->frame_bytes, room) :
						     rdsx_fragment_agreed(room, remote);
	channel->tx.longest_datagram = rdsx_handshake_longest_datagram(remote);
	channel->queue.sq.confirm_key = remote->scratch_key;
	channel->tx.greeted = !remote->extended;
	/* Pairs with rx_take_first_frame(). */
	channel->tx.may_be_reborn = remote->extended || smp_load_acquire(&lane->rx.was_rdsx);
	atomic_add(min_t(u32, remote->credits, U16_MAX), &channel->credits);

	rdsx_lane_own(lane);
	if (!rdsx_channel_has_flows(channel)) {
		rdsx_recovery_give_up(lane);
		lane->unsettled = false;
	}
	lane->used_at = jiffies;
	WRITE_ONCE(lane->path, channel->route.path);
	rdsx_ledger_book(lane, channel->route.path);
	/* The other end keeps our map across connections, so it must be told. */
	WRITE_ONCE(lane->map_stale, true);
	smp_store_mb(lane->channel, channel); /* pairs with lane_map_changed() */
	lane_answer_heartbeat(lane);
	rdsx_lane_disown(lane, RDSX_PUSH_SETTLE);
}

/* Nothing is posted after this. */
void rdsx_lane_stop(struct rdsx_lane *lane)
{
	rdsx_lane_own(lane);
	WRITE_ONCE(lane->channel, NULL);
	WRITE_ONCE(lane->path, RDSX_NO_PATH);
	lane->breaking = true;
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
}

void rdsx_lane_abort_requests(struct rdsx_channel *channel)
{
	rdsx_lane_own(channel->lane);
	rdsx_sq_abort(&channel->queue.sq);
	rdsx_lane_disown(channel->lane, RDSX_PUSH_NOTHING);
}

void rdsx_lane_recover(struct rdsx_channel *channel)
{
	struct rdsx_lane *lane = channel->lane;

	rdsx_lane_own(lane);
	/* Each connection has its own heartbeats, and the next may be to another kind of peer. */
	rdsx_retire_cancel(&lane->pongs, 0);
	rdsx_mainline_ripen_ack(channel);
	rdsx_recovery_begin(channel);
	lane->breaking = false;
	lane_plan_expiry(lane, false);
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
}

/* Moves the senders of @lane that are ready to leave it. */
void rdsx_lane_hand_over_leavers(struct rdsx_lane *lane)
{
	struct rdsx_sender *sender, *next;

	/* Whoever adds one calls for us when it is ready. */
	if (list_empty(&lane->leaving))
		return;
	rdsx_lane_own(lane);
	list_for_each_entry_safe(sender, next, &lane->leaving, leaving_node) {
		struct rdsx_lane *to = sender->destination;

		if (!rdsx_spread_may_move(sender))
			continue;
		rdsx_lane_own_nested(to, SINGLE_DEPTH_NESTING);
		if (to->channel && !READ_ONCE(to->channel->error)) {
			rdsx_spread_move(sender, to);
			rdsx_congestion_switch(lane->association->key.net, lane->remote_map,
					       to->remote_map);
		} else {
			rdsx_spread_stay(sender);
		}
		rdsx_lane_disown(to, RDSX_PUSH_ALL);
	}
	rdsx_lane_disown(lane, RDSX_PUSH_READY);
}

/* Ends its connection if it is to go. Returns whether its senders can be moved now. */
static bool lane_wind_up(struct rdsx_lane *lane, bool unusable)
{
	bool idle = lane->nr_messages == lane->pongs.nr_messages &&
		    jiffies - lane->used_at > IDLE_TIME;

	if (lane->channel && (idle || unusable))
		rdsx_channel_fail(lane->channel, rdsx_lane_is_idle);
	if (idle || !unusable || lane->channel || lane->breaking)
		return idle;
	rdsx_calls_give_up(lane);
	rdsx_recovery_give_up(lane);
	rdsx_recovery_take_back(lane);
	return true;
}

/**
 * rdsx_lane_vacate() - close a further lane of ours if it is idle, or cannot be used
 * @lane: that lane
 * @unusable: the peer has been replaced by one that does not take it
 *
 * Its senders go to lane 0.
 *
 * Return: whether that is done. If not, ask again later.
 */
bool rdsx_lane_vacate(struct rdsx_lane *lane, bool unusable)
{
	struct rdsx_lane *first = rdsx_lane_numbered(lane->association, 0);
	struct rdsx_sender *sender, *next;
	bool vacated;

	if (!unusable && jiffies - READ_ONCE(lane->used_at) <= IDLE_TIME)
		return false;
	rdsx_lane_own(lane);
	vacated = lane_wind_up(lane, unusable);
	if (vacated && !list_empty(&lane->senders)) {
		rdsx_lane_own_nested(first, SINGLE_DEPTH_NESTING);
		list_for_each_entry_safe(sender, next, &lane->senders, node)
			rdsx_spread_move(sender, first);
		rdsx_congestion_switch(lane->association->key.net, lane->remote_map,
				       first->remote_map);
		rdsx_lane_disown(first, RDSX_PUSH_ALL);
		lane->association->ops->attend_link(first);
	}
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
	return vacated;
}

/* @lane is zeroed. @remote_map stays the caller's. */
void rdsx_lane_init(struct rdsx_lane *lane, struct rdsx_association *association,
		    unsigned int number, struct rdsx_congestion_map *remote_map)
{
	struct list_head *lists[] = {
		&lane->senders, &lane->ready, &lane->bulky, &lane->lengthy, &lane->postponed,
		&lane->leaving, &lane->parked, &lane->batch, &lane->sent, &lane->resend,
		&lane->partial, &lane->running, &lane->doubt.messages, &lane->starved,
		&lane->calling,
	};

	lane->association = association;
	lane->number = number;
	lane->stats = rdsx_stats_of(association->key.net);
	lane->path = RDSX_NO_PATH;
	spin_lock_init(&lane->lock);
	mutex_init(&lane->owner_mutex);
	for (int i = 0; i < ARRAY_SIZE(lists); i++)
		INIT_LIST_HEAD(lists[i]);
	rdsx_sender_init(&lane->pongs, lane, NULL);
	/*
	 * Mainline cannot tell that we have been reloaded, and would take low
	 * numbers for old ones if they came as retransmissions.
	 */
	lane->next_seq = ktime_get_real_ns() | 1;
	lane->used_at = jiffies;
	lane->last_cpu = rdsx_lane_cpu(lane);
	INIT_KFIFO(lane->pings);
	lane->remote_map = remote_map;
	lane->watcher.changed = lane_map_changed;
	INIT_WORK(&lane->work, rdsx_lane_work);
	timer_setup(&lane->settle, rdsx_lane_settle_timer, TIMER_PINNED);
	INIT_DELAYED_WORK(&lane->expiry, rdsx_lane_expiry_work);
}

/* Its connection is gone for good, and so are all sockets. */
void rdsx_lane_exit(struct rdsx_lane *lane)
{
	timer_delete_sync(&lane->settle);
	cancel_work_sync(&lane->work);
	cancel_delayed_work_sync(&lane->expiry);

	rdsx_lane_own(lane);
	rdsx_lingering_expire(lane, true);
	rdsx_retire_cancel(&lane->pongs, RDSX_ANY_PORT);
	rdsx_lane_disown(lane, RDSX_PUSH_NOTHING);
	kfree(lane->calls);
	kfree(lane->desk);
}
