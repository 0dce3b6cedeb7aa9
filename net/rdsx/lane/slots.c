// SPDX-License-Identifier: GPL-2.0-only
/* The slots of a lane's calls, which senders get in the order in which they ask. */

#include <linux/random.h>

#include "lane/slots.h"

/* Returns NULL if memory is short. */
struct rdsx_calls *rdsx_calls_open(struct rdsx_lane *lane)
{
	struct rdsx_calls *calls = lane->calls;

	if (calls)
		return calls;
	calls = kzalloc(sizeof(*calls), GFP_KERNEL);
	if (!calls)
		return NULL;
	INIT_LIST_HEAD(&calls->waiting);
	INIT_LIST_HEAD(&calls->charts.by_use);
	calls->next_id = get_random_u64();
	smp_store_release(&lane->calls, calls); /* pairs with rdsx_calls_take_answer() */
	return calls;
}

/* Gives @op a slot. If none is free, its sender waits for one: -EBUSY. */
struct rdsx_slot *rdsx_slot_take(struct rdsx_lane *lane, struct rdsx_message *message,
				 struct rdsx_op *op, enum rdsx_call_type type)
{
	struct rdsx_calls *calls = lane->calls;
	unsigned int index = find_first_zero_bit(calls->used, RDSX_CALL_SLOTS);

	if (index == RDSX_CALL_SLOTS) {
		list_move_tail(&message->sender->turn, &calls->waiting);
		return ERR_PTR(-EBUSY);
	}
	message->sender->nr_slots++;
	message->sender->nr_unanswered += rdsx_call_is_atomic(type);
	__set_bit(index, calls->used);
	op->slot = index + 1;
	calls->slots[index] = (struct rdsx_slot) {
		.message = message,
		.op = op,
		.id = calls->next_id++,
		.incarnation = lane->rx.incarnation,
		.type = type,
	};
	return &calls->slots[index];
}

static void slot_detach(struct rdsx_slot *slot)
{
	if (!slot->op)
		return;
	slot->message->sender->nr_slots--;
	slot->message->sender->nr_unanswered -= rdsx_call_is_atomic(slot->type);
	slot->op->slot = 0;
	slot->message = NULL;
	slot->op = NULL;
}

/* No answer is to come for @slot. */
void rdsx_slot_free(struct rdsx_lane *lane, struct rdsx_slot *slot)
{
	struct rdsx_calls *calls = lane->calls;

	slot_detach(slot);
	__clear_bit(slot - calls->slots, calls->used);
	/* One that is called may want none any more, so the last slot calls them all. */
	if (bitmap_empty(calls->used, RDSX_CALL_SLOTS))
		list_splice_tail_init(&calls->waiting, &lane->ready);
	else if (!list_empty(&calls->waiting))
		list_move_tail(calls->waiting.next, &lane->ready);
}

/* @op has a slot, and is about to end. */
void rdsx_slot_leave(struct rdsx_lane *lane, struct rdsx_op *op)
{
	struct rdsx_slot *slot = &lane->calls->slots[op->slot - 1];

	slot_detach(slot);
	if (!slot->posted)
		rdsx_slot_free(lane, slot);
}
