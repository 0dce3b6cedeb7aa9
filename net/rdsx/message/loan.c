// SPDX-License-Identifier: GPL-2.0-only
/*
 * A payload that stays in the program's pages. They are mapped as one list, so an
 * IOMMU is flushed once. A frame ends early if its segments run out, but only at a
 * whole fragment.
 */

#include "base/compat.h"
#include "memory/pin.h"
#include "message/loan.h"
#include "wire/header.h"

#define PAGES_AT_ONCE	32

/* Pins the next pages of @from's present segment. */
static int loan_add_pages(struct rdsx_loan *loan, struct iov_iter *from)
{
	unsigned long addr = (unsigned long)iter_iov_addr(from);
	u32 offset = offset_in_page(addr), left, part;
	struct page *pages[PAGES_AT_ONCE], **page = pages;
	int err;

	left = min_t(size_t, iov_iter_single_seg_count(from), PAGES_AT_ONCE * PAGE_SIZE - offset);
	err = left ? rdsx_pin(addr, rdsx_pages_spanned(addr, left), 0, pages) : 0;
	if (err)
		return err;
	iov_iter_advance(from, left);
	for (; left; left -= part, offset = 0) {
		part = min_t(u32, left, PAGE_SIZE - offset);
		sg_set_page(&loan->sg[loan->nr_sg++], *page++, part, offset);
	}
	return 0;
}

static unsigned int loan_most_pieces(const struct rdsx_loan *loan)
{
	unsigned int most = 0, pieces = 0;
	u32 at = 0;

	for (unsigned int i = 0; i < loan->nr_sg; i++) {
		most = max(most, ++pieces);
		at += loan->sg[i].length;
		if (at >= RDSX_FRAGMENT_BYTES) {
			at %= RDSX_FRAGMENT_BYTES;
			pieces = at ? 1 : 0;
		}
	}
	return most;
}

/* Takes all that is left of @from, which is user memory. Returns the loan or an error. */
struct rdsx_loan *rdsx_loan_create(struct iov_iter *from)
{
	unsigned int count = iov_iter_npages(from, INT_MAX);
	struct rdsx_loan *loan = kvzalloc(struct_size(loan, sg, count), GFP_KERNEL_ACCOUNT);
	int err = 0;

	if (!loan)
		return ERR_PTR(-ENOMEM);
	sg_init_table(loan->sg, count);
	while (!err && iov_iter_count(from))
		err = loan_add_pages(loan, from);
	if (err) {
		rdsx_loan_destroy(loan);
		return ERR_PTR(err);
	}
	loan->most_pieces = loan_most_pieces(loan);
	return loan;
}

void rdsx_loan_unmap(struct rdsx_loan *loan)
{
	if (loan->nr_mapped)
		ib_dma_unmap_sg(loan->ib, loan->sg, loan->nr_sg, DMA_TO_DEVICE);
	loan->nr_mapped = 0;
}

/* The device is done with it. */
void rdsx_loan_destroy(struct rdsx_loan *loan)
{
	rdsx_loan_unmap(loan);
	for (unsigned int i = 0; i < loan->nr_sg; i++)
		unpin_user_page(sg_page(&loan->sg[i]));
	kvfree(loan);
}

/* Fills the payload that it stands for. Returns 0 or -ENOMEM. */
int rdsx_loan_copy(struct rdsx_loan *loan, struct rdsx_payload *to, gfp_t gfp)
{
	const struct rdsx_block *blocks = rdsx_buffer_blocks(&to->buffer);
	u32 at = 0, part;

	if (rdsx_shelf_supply(&to->buffer, rdsx_blocks_for(to->len), gfp))
		return -ENOMEM;
	for (struct scatterlist *sg = loan->sg; at < to->len; sg++) {
		for (u32 done = 0; done < sg->length; done += part, at += part) {
			u32 offset = at % RDSX_BLOCK_BYTES;

			part = min(sg->length - done, RDSX_BLOCK_BYTES - offset);
			memcpy_from_page(blocks[at / RDSX_BLOCK_BYTES].bytes + offset, sg_page(sg),
					 sg->offset + done, part);
		}
	}
	return 0;
}

/* Returns the segment that holds byte @at. */
static struct scatterlist *loan_seek(struct rdsx_loan *loan, u32 at)
{
	if (!at) {
		loan->cursor = 0;
		loan->cursor_at = 0;
	}
	while (at - loan->cursor_at >= sg_dma_len(&loan->sg[loan->cursor]))
		loan->cursor_at += sg_dma_len(&loan->sg[loan->cursor++]);
	return &loan->sg[loan->cursor];
}

/* Takes @excess bytes off the end of @count segments. Returns how many are left. */
static unsigned int shorten_segments(struct ib_sge *sge, unsigned int count, u32 excess)
{
	while (excess >= sge[count - 1].length)
		excess -= sge[--count].length;
	sge[count - 1].length -= excess;
	return count;
}

/**
 * rdsx_loan_segments() - describe the next frame of a loan; does not sleep
 * @loan: is mapped by this, if it is not
 * @pd: of the device
 * @at: the frame's first byte; 0, or no less than at the last call
 * @len: its size, which this may lower
 * @sge: the result
 * @most: room in that, which is at least the loan's most_pieces
 *
 * Return: the number of segments, or -ENOMEM.
 */
int rdsx_loan_segments(struct rdsx_loan *loan, struct ib_pd *pd, u32 at, u32 *len,
		       struct ib_sge *sge, unsigned int most)
{
	unsigned int count = 0;
	struct scatterlist *sg;
	u32 skip, taken = 0;

	if (!loan->nr_mapped) {
		loan->ib = pd->device;
		loan->nr_mapped = ib_dma_map_sg(loan->ib, loan->sg, loan->nr_sg, DMA_TO_DEVICE);
		if (!loan->nr_mapped)
			return -ENOMEM;
	}
	sg = loan_seek(loan, at);
	for (skip = at - loan->cursor_at; taken < *len; sg++, skip = 0) {
		u32 part = min(*len - taken, sg_dma_len(sg) - skip);
		u64 addr = sg_dma_address(sg) + skip;

		if (count && sge[count - 1].addr + sge[count - 1].length == addr) {
			sge[count - 1].length += part;
		} else if (count < most) {
			sge[count++] = (struct ib_sge) { addr, part, pd->local_dma_lkey };
		} else {
			*len = round_down(taken, RDSX_FRAGMENT_BYTES);
			return shorten_segments(sge, count, taken - *len);
		}
		taken += part;
	}
	return count;
}
