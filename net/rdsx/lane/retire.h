/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_RETIRE_H
#define RDSX_LANE_RETIRE_H

#include "lane/lane.h"
#include "port/receipt.h"

#define RDSX_ANY_PORT	(-1)

/* Under the lane's lock. Ending an operation can sleep: see rdsx_op_destroy_sleeps(). */
void rdsx_retire_op(struct rdsx_message *message, struct rdsx_attachment *attachment, s32 status);
void rdsx_retire_message(struct rdsx_lane *lane, struct rdsx_message *message, s32 status);
void rdsx_retire_completed_ops(struct rdsx_lane *lane, struct rdsx_message *message);
void rdsx_retire_unpostable(struct rdsx_lane *lane, struct rdsx_message *message);
void rdsx_retire_unfinished(struct rdsx_message *message, struct rdsx_attachment *attachment,
			    s32 status);
void __rdsx_retire_finished(struct rdsx_channel *channel);
void rdsx_retire_cancelled(struct rdsx_lane *lane, struct rdsx_message *message);
bool rdsx_retire_cancel(struct rdsx_sender *sender, int dport);
void rdsx_retire_behind_failure(struct rdsx_sender *sender);
u64 rdsx_valid_ack(struct rdsx_channel *channel);

/* The program may use the pages of @message again. */
static inline void rdsx_retire_receipt(struct rdsx_message *message)
{
	if (likely(!message->receipt))
		return;
	rdsx_receipt_give(message->receipt);
	message->receipt = NULL;
}

/* For a message that has been queued. */
static inline void rdsx_retire_put(struct rdsx_message *message)
{
	if (message->refs == 1)
		rdsx_retire_receipt(message);
	rdsx_message_put(message);
}

/* Acts on the completions and acknowledgments that have come in. */
static inline void rdsx_retire_finished(struct rdsx_channel *channel)
{
	const struct rdsx_send_queue *sq = &channel->queue.sq;

	if (READ_ONCE(sq->completed) != sq->reaped || !list_empty(&channel->lane->running) ||
	    atomic64_read(&channel->acked) != channel->tx.ack_taken)
		__rdsx_retire_finished(channel);
}

/* Of the closed sockets' datagrams of all associations. */
extern atomic_long_t rdsx_lingering_memory;

void rdsx_count_lingering(struct rdsx_lane *lane, const struct rdsx_message *message, int sign);

/* Whether @message, whose operations have not begun, would announce a lost Write. */
static inline bool rdsx_message_is_doomed(const struct rdsx_message *message)
{
	return !message->silent && message->position < message->sender->doomed_until;
}

/* A Write has been dropped. What is sent before the program knows could be its unlock. */
static inline void rdsx_sender_doom_next_atomic(struct rdsx_sender *sender)
{
	sender->dropped_write = atomic_read(&sender->failures_unheard);
	if (sender->dropped_write)
		sender->atomics_doomed_until = sender->next_position + 1;
}

/* The program has read @notice. Needs no lock. */
static inline void rdsx_notice_heard(const struct rdsx_notice *notice)
{
	if (notice->tells_of_loss)
		atomic_dec(&notice->failed_sender->losses_unheard);
	if (notice->failed_sender)
		atomic_dec(&notice->failed_sender->failures_unheard);
}

#endif
