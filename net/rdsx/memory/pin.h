/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_PIN_H
#define RDSX_MEMORY_PIN_H

#include <linux/mm.h>
#include <linux/sched/signal.h>

/* The number of pages that a range touches. */
static inline unsigned long rdsx_pages_spanned(u64 addr, u64 len)
{
	return (offset_in_page(addr) + len + PAGE_SIZE - 1) >> PAGE_SHIFT;
}

/* Between the steps of a long job. Returns 0, or -EINTR if the caller is being killed. */
static inline int rdsx_take_breath(void)
{
	cond_resched();
	return fatal_signal_pending(current) ? -EINTR : 0;
}

int rdsx_pin(u64 addr, unsigned int nr_pages, unsigned int gup_flags,
	     struct page **pages);
bool rdsx_memlock_allows(u64 nr_pages);
struct mm_struct *rdsx_memlock_charge(unsigned long nr_pages);
void rdsx_memlock_uncharge(struct mm_struct *mm, unsigned long nr_pages);

#endif
