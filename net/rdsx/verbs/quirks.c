// SPDX-License-Identifier: GPL-2.0-only

#include <linux/sysfs.h>

#include "base/compat.h"
#include "verbs/quirks.h"

/* One page of entries: the faults that we know of lie in deeper lists. */
#define FLAT_PAGE_LIST	512

/* Documentation/devices.rst names the source of each entry. */
static const struct {
	unsigned int driver;
	struct rdsx_quirks quirks;
} known[] = {
	{ RDMA_DRIVER_MLX5,	{ .max_inline = 256,
				  .takes_large_pages = true,
				  .cannot_post_atomics = true } },
	{ RDMA_DRIVER_MLX4,	{ .takes_large_pages = true,
				  .posts_masked_atomics = true } },
	/* No inline data: P7 chips refuse it on a QP with all 13 segments. */
	{ RDMA_DRIVER_BNXT_RE,	{ .takes_large_pages = true } },
	{ RDMA_DRIVER_CXGB4,	{ .max_inline = 256,
				  .takes_large_pages = true } },
	/* The E810 takes 101 bytes inline, but shares its id with the X722. */
	{ RDMA_DRIVER_IRDMA,	{ .max_inline = 48,
				  .max_mr_pages = FLAT_PAGE_LIST,
				  .cannot_post_atomics = true,
				  .misplaces_errors = true } },
	{ RDMA_DRIVER_HFI1,	{ .lazy_invalidation = true,
				  .lkey_ignores_iova = true } },
	{ RDMA_DRIVER_HNS,	{ .takes_large_pages = true,
				  .cannot_invalidate = true } },
	{ RDSX_DRIVER_IONIC,	{ .takes_large_pages = true,
				  .cannot_post_atomics = true } },
	{ RDMA_DRIVER_OCRDMA,	{ .fixed_iova = true } },
	{ RDMA_DRIVER_QEDR,	{ .max_mr_pages = 8192,
				  .takes_large_pages = true,
				  .no_last_wqe_event = true } },
	{ RDMA_DRIVER_VMW_PVRDMA, {} },
	{ RDMA_DRIVER_RXE,	{ .max_inline = 256,
				  .racy_destroy = true,
				  .destroy_awaits_link = true,
				  .acks_end_atomics = true,
				  .false_read_success = true,
				  .floods_link = true,
				  .lazy_invalidation = true } },
	{ RDMA_DRIVER_SIW,	{ .max_inline = 80,
				  .inline_plain_only = true,
				  .waits_block_answers = true,
				  .blocking_connect = true,
				  .sends_after_flush = true,
				  .floods_link = true,
				  .lazy_invalidation = true,
				  .lazy_deregistration = true } },
};

/* Any other driver is spared what we can do without, and some driver gets wrong. */
static const struct rdsx_quirks unknown = {
	.max_mr_pages = FLAT_PAGE_LIST,
	.cannot_invalidate = true,
	.lazy_invalidation = true,
	.no_last_wqe_event = true,
};

const struct rdsx_quirks *rdsx_quirks_of(const struct ib_device *ib)
{
	for (int i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].driver == ib->ops.driver_id)
			return &known[i].quirks;
	return &unknown;
}

/* Fills sysfs's page @text with the names of those that apply. */
int rdsx_quirks_emit(const struct rdsx_quirks *quirks, char *text)
{
	const struct {
		bool applies;
		const char *name;
	} all[] = {
		{ quirks->inline_plain_only, "inline_plain_only" },
		{ quirks->takes_large_pages, "takes_large_pages" },
		{ quirks->cannot_post_atomics, "cannot_post_atomics" },
		{ quirks->posts_masked_atomics, "posts_masked_atomics" },
		{ quirks->misplaces_errors, "misplaces_errors" },
		{ quirks->cannot_invalidate, "cannot_invalidate" },
		{ quirks->lazy_invalidation, "lazy_invalidation" },
		{ quirks->lazy_deregistration, "lazy_deregistration" },
		{ quirks->lkey_ignores_iova, "lkey_ignores_iova" },
		{ quirks->fixed_iova, "fixed_iova" },
		{ quirks->no_last_wqe_event, "no_last_wqe_event" },
		{ quirks->racy_destroy, "racy_destroy" },
		{ quirks->destroy_awaits_link, "destroy_awaits_link" },
		{ quirks->acks_end_atomics, "acks_end_atomics" },
		{ quirks->false_read_success, "false_read_success" },
		{ quirks->waits_block_answers, "waits_block_answers" },
		{ quirks->blocking_connect, "blocking_connect" },
		{ quirks->sends_after_flush, "sends_after_flush" },
		{ quirks->floods_link, "floods_link" },
	};
	int len = 0;

	for (int i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i].applies)
			len += sysfs_emit_at(text, len, "%s%s", len ? " " : "", all[i].name);
	return len + sysfs_emit_at(text, len, "\n");
}
