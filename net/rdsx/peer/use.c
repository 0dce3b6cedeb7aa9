// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a failed operation means for the later messages of its socket.
 *
 * The message of an operation also announces the silent Writes before it. So
 * once one of those has failed, such operations fail too, until the program
 * knows. Plain datagrams go on, unless their socket closes.
 */

#include "peer/use.h"
#include "port/budget.h"
#include "port/inbox.h"

/* Charges the socket for @message, which is the next in the queue. */
void rdsx_use_add(struct rdsx_use *use, struct rdsx_message *message)
{
	lockdep_assert_held(&use->peer->tx.mutex);
	rdsx_budget_charge(use->port, message);
	message->use = use;
	message->position = use->peer->tx.next_seq;
	WRITE_ONCE(use->nr_messages, use->nr_messages + 1);

	if (unlikely(use->loss_untold || atomic_read(&use->losses_unheard)) && !message->silent)
		use->doomed_until = message->position + 1;
}

/* @message stops being its socket's, if it still is. The socket may hear @status. */
void rdsx_use_remove(struct rdsx_message *message, s32 status)
{
	struct rdsx_use *use = message->use;

	if (!use)
		return;
	rdsx_inbox_acknowledge(message, status);
	message->use = NULL;
	WRITE_ONCE(use->nr_messages, use->nr_messages - 1);
	if (use->closing && !use->nr_messages)
		wake_up_all(&use->peer->wait);
}

/*
 * A lost Write is told by its own status, or by that of the next silent Write or
 * operation with a message that fails. A program that wants no status of that
 * message does not want to know.
 */
static void note_loss(const struct rdsx_message *message, struct rdsx_attachment *attachment)
{
	struct rdsx_use *use = message->use;

	if (message->silent && attachment->op->kind == RDSX_OP_READ)
		return;
	if (message->silent) {
		use->loss_untold = true;
		use->doomed_until = use->peer->tx.next_seq;
	}
	if (use->loss_untold && attachment->notice) {
		attachment->notice->tells_of_loss = true;
		atomic_inc(&use->losses_unheard);
	}
	if (attachment->notice || !message->silent)
		use->loss_untold = false;
}

/* Comes before the status is queued. */
void rdsx_use_op_failed(const struct rdsx_message *message,
			struct rdsx_attachment *attachment)
{
	struct rdsx_use *use = message->use;

	if (message->position < use->failed_from ||
	    (message->position >= use->failed_until && !atomic_read(&use->failures_unheard)))
		use->failed_from = message->position;
	use->failed_until = use->peer->tx.next_seq;
	if (attachment->notice) {
		attachment->notice->failed_use = use;
		atomic_inc(&use->failures_unheard);
	}
	note_loss(message, attachment);
}

/* Whether @message, whose operations have not begun, would announce a lost Write. */
bool rdsx_use_is_doomed(const struct rdsx_message *message)
{
	return !message->silent && message->position < message->use->doomed_until;
}

static bool follows_failure(const struct rdsx_message *message)
{
	const struct rdsx_use *use = message->use;

	return use->failed_until && message->position >= use->failed_from &&
	       (message->position < use->failed_until || use->loss_untold ||
		atomic_read(&use->failures_unheard));
}

/* Whether @message may outlive its socket. Its cookie would be dead, its pong unread. */
bool rdsx_use_may_stay(const struct rdsx_message *message)
{
	if (message->header.cookie || follows_failure(message))
		return false;
	return rdsx_message_has_ops(message) ? message->begun : message->header.dport;
}
