// SPDX-License-Identifier: GPL-2.0-only
/*
 * The desk takes the peer's calls, and answers them in order.
 *
 * It keeps the last answer of each slot from one connection to the next. The peer
 * uses a slot for nothing else until it has that answer. So an atomic that comes again
 * is known by its id, and answered without being done a second time.
 */

#include "lane/desk.h"
#include "lane/frame.h"
#include "memory/service.h"

struct desk_record {
	u64 id;
	u64 value;
	u8 status;
	bool valid;
};

/**
 * struct rdsx_desk - of one lane, from its first call on
 * @channel: that the calls have come by
 * @work: serves those that have to sleep, and those behind them
 * @lock: guards @taken and @served. Who finds them equal may serve the next call.
 * @taken: counts the calls that have come
 * @served: those of them that can be answered
 * @answered: and those that have been; under the lane's lock
 * @calls: by those counts, round and round
 * @busy: the slots of the calls that are not answered
 * @records: by slot, its last call but for lookups
 * @payload: of the next answer, whose frame is placed by its size; under the lane's lock
 */
struct rdsx_desk {
	struct rdsx_channel *channel;
	struct work_struct work;
	spinlock_t lock;	/* see above */
	unsigned int taken;
	unsigned int served;
	unsigned int answered;
	struct rdsx_call calls[RDSX_CALL_SLOTS];
	DECLARE_BITMAP(busy, RDSX_CALL_SLOTS);
	struct desk_record records[RDSX_CALL_SLOTS];
	u8 payload[RDSX_ANSWER_BYTES + RDSX_CHART_WINDOWS * RDSX_WINDOW_BYTES];
};

static enum rdsx_answer_status answer_status_of(int err)
{
	if (err == -EACCES)
		return RDSX_ANSWER_REFUSED;
	return !err ? RDSX_ANSWER_DONE : err == -EIO ? RDSX_ANSWER_LOST : RDSX_ANSWER_FAILED;
}

/* Returns whether @call can be answered now. The chart for a lookup is drawn only then. */
static bool desk_serve(struct rdsx_desk *desk, const struct rdsx_call *call, bool may_sleep)
{
	struct desk_record *record = &desk->records[call->slot];
	bool lookup = call->type == RDSX_CALL_LOOKUP;
	u64 old = 0;
	int err;

	if (!lookup && record->valid && record->id == call->id) {
		rdsx_net_count(desk->channel->lane->stats, atomics_replayed);
		return true;
	}
	err = rdsx_serve_call(&desk->channel->approach, call, may_sleep, &old);
	if (err == -EAGAIN && !may_sleep)
		return false;
	if (!lookup)
		*record = (struct desk_record) {
			call->id, err ? 0 : old, answer_status_of(err), true,
		};
	rdsx_net_count_n(desk->channel->lane->stats, atomics_served,
			 !err && rdsx_call_is_atomic(call->type));
	return true;
}

static void rdsx_desk_work(struct work_struct *work)
{
	struct rdsx_desk *desk = container_of(work, typeof(*desk), work);
	struct rdsx_channel *channel = desk->channel;

	spin_lock_bh(&desk->lock);
	while (desk->served != desk->taken && !READ_ONCE(channel->error)) {
		spin_unlock_bh(&desk->lock);
		desk_serve(desk, &desk->calls[desk->served % RDSX_CALL_SLOTS], true);
		cond_resched();
		spin_lock_bh(&desk->lock);
		smp_store_release(&desk->served, desk->served + 1); /* for the answers */
		rdsx_channel_raise(channel, RDSX_CHANNEL_OWES_ANSWERS);
		rdsx_lane_kick(channel->lane);
	}
	spin_unlock_bh(&desk->lock);
}

static struct rdsx_desk *desk_open(struct rdsx_lane *lane)
{
	struct rdsx_desk *desk = kzalloc(sizeof(*desk), GFP_ATOMIC | __GFP_NOWARN);

	if (!desk)
		return NULL;
	INIT_WORK(&desk->work, rdsx_desk_work);
	spin_lock_init(&desk->lock);
	lane->desk = desk;
	return desk;
}

int rdsx_desk_take_call(struct rdsx_channel *channel, const void *payload, u32 len)
{
	struct rdsx_desk *desk = channel->lane->desk;
	struct rdsx_call call;
	bool served;

	if (rdsx_call_decode(&call, payload, len))
		return -EBADMSG;
	desk = desk ?: desk_open(channel->lane);
	if (!desk)
		return -ENOMEM;
	if (test_and_set_bit(call.slot, desk->busy))
		return -EBADMSG;
	if (!desk->channel)
		desk->channel = channel;

	spin_lock(&desk->lock);
	desk->calls[desk->taken % RDSX_CALL_SLOTS] = call;
	served = desk->served == desk->taken++ && desk_serve(desk, &call, false);
	if (served)
		smp_store_release(&desk->served, desk->taken); /* as in the work */
	spin_unlock(&desk->lock);

	if (served) {
		rdsx_channel_raise(channel, RDSX_CHANNEL_OWES_ANSWERS);
		channel->rx.wants_tx = true;
	} else {
		queue_work(rdsx_region_wq, &desk->work);
	}
	return 0;
}

static int desk_post_answer(struct rdsx_channel *channel, struct rdsx_desk *desk,
			    const struct rdsx_call *call)
{
	struct rdsx_answer answer = { .slot = call->slot, .id = call->id };
	unsigned int len;
	void *frame;

	if (call->type == RDSX_CALL_LOOKUP) {
		rdsx_serve_chart(&channel->approach, call, &answer, desk->payload);
	} else {
		answer.status = desk->records[call->slot].status;
		answer.value = desk->records[call->slot].value;
	}
	rdsx_answer_encode(desk->payload, &answer);
	len = RDSX_ANSWER_BYTES + answer.nr_windows * RDSX_WINDOW_BYTES;

	frame = rdsx_frame_open(channel, len, false);
	if (IS_ERR(frame))
		return PTR_ERR(frame);
	memcpy(frame + RDSX_HEADER_BYTES, desk->payload, len);
	rdsx_frame_close(channel, frame, RDSX_FRAME_ANSWER, len);
	rdsx_net_count_n(channel->lane->stats, lookups_served, call->type == RDSX_CALL_LOOKUP);
	return 0;
}

int rdsx_desk_post_answers(struct rdsx_channel *channel)
{
	struct rdsx_desk *desk;

	if (!test_and_clear_bit(RDSX_CHANNEL_OWES_ANSWERS, &channel->flags))
		return 0;
	desk = channel->lane->desk;
	/* Pairs with those who serve. */
	for (; desk->answered != smp_load_acquire(&desk->served); desk->answered++) {
		const struct rdsx_call *call = &desk->calls[desk->answered % RDSX_CALL_SLOTS];
		int err = desk_post_answer(channel, desk, call);

		if (err) {
			set_bit(RDSX_CHANNEL_OWES_ANSWERS, &channel->flags);
			return err;
		}
		clear_bit_unlock(call->slot, desk->busy);
	}
	return 0;
}

/* What is not answered is asked again on the next connection. */
void rdsx_desk_clear(struct rdsx_lane *lane)
{
	struct rdsx_desk *desk = lane->desk;

	if (!desk)
		return;
	cancel_work_sync(&desk->work);
	desk->channel = NULL;
	desk->served = desk->taken;
	desk->answered = desk->taken;
	bitmap_zero(desk->busy, RDSX_CALL_SLOTS);
}
