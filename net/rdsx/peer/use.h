/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_USE_H
#define RDSX_PEER_USE_H

#include "message/message.h"
#include "peer/peer.h"

/**
 * struct rdsx_use - one socket's use of one association, until it closes
 * @peer: the association
 * @port: the socket's
 * @nr_messages: that still count against @port. Read without the lock by close().
 * @closing: close() has begun, and keeps what may stay
 * @loss_untold: a silent Write has failed, and no status tells the program yet
 * @losses_unheard: statuses that do, and that it has not read
 * @failures_unheard: of any operation
 * @doomed_until: operations with a message fail if their position is below this
 * @failed_from: the position of the first of the latest operations to fail
 * @failed_until: that of the next message, when the last of them did
 *
 * Guarded by the association's send lock.
 */
struct rdsx_use {
	struct rdsx_peer *peer;
	struct rdsx_port *port;
	unsigned int nr_messages;
	bool closing;

	bool loss_untold;
	atomic_t losses_unheard;
	atomic_t failures_unheard;
	u64 doomed_until;
	u64 failed_from;
	u64 failed_until;
};

void rdsx_use_add(struct rdsx_use *use, struct rdsx_message *message);
void rdsx_use_remove(struct rdsx_message *message, s32 status);
void rdsx_use_op_failed(const struct rdsx_message *message,
			struct rdsx_attachment *attachment);
bool rdsx_use_is_doomed(const struct rdsx_message *message);
bool rdsx_use_may_stay(const struct rdsx_message *message);

/* The program has read @notice. Needs no lock. */
static inline void rdsx_use_heard(const struct rdsx_notice *notice)
{
	if (notice->tells_of_loss)
		atomic_dec(&notice->failed_use->losses_unheard);
	if (notice->failed_use)
		atomic_dec(&notice->failed_use->failures_unheard);
}

#endif
