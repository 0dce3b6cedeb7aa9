/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_PIN_H
#define RDSX_MEMORY_PIN_H

#include <linux/mm.h>

/* The number of pages that a range touches; @len is below 4 GiB. */
static inline unsigned long rdsx_pages_spanned(u64 addr, u64 len)
{
	return (offset_in_page(addr) + len + PAGE_SIZE - 1) >> PAGE_SHIFT;
}

int rdsx_pin(u64 addr, unsigned int nr_pages, unsigned int gup_flags,
	     struct page **pages);
struct mm_struct *rdsx_memlock_charge(unsigned int nr_pages);
void rdsx_memlock_uncharge(struct mm_struct *mm, unsigned int nr_pages);

#endif
