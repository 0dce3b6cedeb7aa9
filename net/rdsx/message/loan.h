/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MESSAGE_LOAN_H
#define RDSX_MESSAGE_LOAN_H

#include <linux/scatterlist.h>

#include "message/payload.h"

/* Below this, pinning and mapping cost more than a copy. */
#define RDSX_LEAST_LOAN		SZ_16K

/**
 * struct rdsx_loan - the pages that a program lends for a MSG_ZEROCOPY datagram
 * @copied: only requests that are posted already still use it
 * @ib: the device that @sg is mapped for
 * @nr_mapped: segments of that mapping, or 0 if there is none
 * @cursor: the one in which the last frame began
 * @cursor_at: and the byte of the payload that it begins with
 * @most_pieces: the most entries of @sg that one fragment touches
 * @nr_sg: size of @sg
 * @sg: each entry has pinned its page
 */
struct rdsx_loan {
	bool copied;
	struct ib_device *ib;
	unsigned int nr_mapped;
	unsigned int cursor;
	u32 cursor_at;
	unsigned int most_pieces;
	unsigned int nr_sg;
	struct scatterlist sg[];
};

struct rdsx_loan *rdsx_loan_create(struct iov_iter *from);
void rdsx_loan_destroy(struct rdsx_loan *loan);
int rdsx_loan_copy(struct rdsx_loan *loan, struct rdsx_payload *to, gfp_t gfp);
int rdsx_loan_segments(struct rdsx_loan *loan, struct ib_pd *pd, u32 at, u32 *len,
		       struct ib_sge *sge, unsigned int most);
void rdsx_loan_unmap(struct rdsx_loan *loan);

#endif
