/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a plain ack can end an atomic, a reordered one gets past the guard. So
 * the word that awaits the result is given a random mark. If that is still there
 * in the end, no answer has come, whatever the completion says.
 */
#ifndef RDSX_VERBS_ANSWER_MARK_H
#define RDSX_VERBS_ANSWER_MARK_H

#include <linux/highmem.h>
#include <linux/random.h>

#include "verbs/send_queue.h"

struct rdsx_answer_mark {
	u64 value;	/* 0 if the word is not marked */
	u64 replaced;
};

/* @word is not mapped yet. */
static inline void rdsx_mark_answer(struct rdsx_answer_mark *mark, struct scatterlist *word,
				    const struct rdsx_send_queue *sq)
{
	if (!sq->quirks->acks_end_atomics)
		return;
	mark->value = get_random_u64() | 1;
	memcpy_from_page((char *)&mark->replaced, sg_page(word), word->offset, sizeof(u64));
	memcpy_to_page(sg_page(word), word->offset, (char *)&mark->value, sizeof(u64));
}

/* @word is not mapped any more. If it still has the mark, restores it and returns true. */
static inline bool rdsx_unmark_answer(const struct rdsx_answer_mark *mark, struct scatterlist *word)
{
	u64 found;

	if (!mark->value)
		return false;
	memcpy_from_page((char *)&found, sg_page(word), word->offset, sizeof(u64));
	if (found != mark->value)
		return false;
	memcpy_to_page(sg_page(word), word->offset, (char *)&mark->replaced, sizeof(u64));
	return true;
}

#endif
