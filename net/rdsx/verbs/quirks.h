/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_QUIRKS_H
#define RDSX_VERBS_QUIRKS_H

#include <rdma/ib_verbs.h>

/* What a driver does that none of its attributes tell. */
struct rdsx_quirks {
	/* Asking for more makes QP creation fail. */
	u16 max_inline;
	/* A Send with Invalidate fails if it is inline. */
	bool inline_plain_only;
	/* If not 0: a longer page list may be registered wrongly. */
	u16 max_mr_pages;
	/* A fast registration honours large pages. Some that report them do not. */
	bool takes_large_pages;
	/* It reports atomics, but those of kernel consumers do not work. */
	bool cannot_post_atomics;
	/* It takes masked atomics. Most drivers that report them do not. */
	bool posts_masked_atomics;
	/* An error is reported on the oldest request, whichever one failed. */
	bool misplaces_errors;
	/* It has no local invalidation: only deregistration kills a key. */
	bool cannot_invalidate;
	/* An access that is under way outlives an invalidation. */
	bool lazy_invalidation;
	/* It outlives a deregistration too, until the QP has moved on. */
	bool lazy_deregistration;
	/* A local key keeps the address that ib_map_mr_sg() gave its MR. */
	bool lkey_ignores_iova;
	/* An MR works at no other address than that, which no cookie can hold. */
	bool fixed_iova;
	/* It never says when a QP has given back the buffers of a shared queue. */
	bool no_last_wqe_event;
	/* Its receive path can touch a QP that is being destroyed. */
	bool racy_destroy;
	/* Destroying a QP waits for its packets to leave the host. A reset stops it at once. */
	bool destroy_awaits_link;
	/* The ack of a repeated Send can end an atomic, with no result. */
	bool acks_end_atomics;
	/* A Read that ends the QP half way can complete as a success. */
	bool false_read_success;
	/*
	 * While a request waits for earlier Reads, the peer's go unanswered. Two
	 * such QPs can wait for each other, so no request may ever have to wait.
	 */
	bool waits_block_answers;
	/* rdma_connect() waits for the peer: for minutes, or until a signal. */
	bool blocking_connect;
	/* It may still send the pages of a Send that it has flushed. */
	bool sends_after_flush;
	/* Nothing paces its QPs, or shares the link among them. */
	bool floods_link;
};

const struct rdsx_quirks *rdsx_quirks_of(const struct ib_device *ib);
int rdsx_quirks_emit(const struct rdsx_quirks *quirks, char *text);

#endif
