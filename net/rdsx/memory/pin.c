// SPDX-License-Identifier: GPL-2.0-only

#include <linux/capability.h>
#include <linux/sched/mm.h>

#include "memory/pin.h"

/* Pins all of the caller's pages from @addr on, or none. */
int rdsx_pin(u64 addr, unsigned int nr_pages, unsigned int gup_flags,
	     struct page **pages)
{
	int pinned;

	if (addr > ULONG_MAX)
		return -EFAULT;
	pinned = pin_user_pages_fast(addr & PAGE_MASK, nr_pages, gup_flags,
				     pages);
	if (pinned == nr_pages)
		return 0;
	if (pinned > 0)
		unpin_user_pages(pages, pinned);
	return pinned == -ENOMEM || pinned == -EINTR ? pinned : -EFAULT;
}

bool rdsx_memlock_allows(u64 nr_pages)
{
	return nr_pages <= rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT || capable(CAP_IPC_LOCK);
}

/*
 * Counts pages against the caller's RLIMIT_MEMLOCK, in the account that verbs
 * use. Returns the mm to uncharge, or -ENOBUFS past the limit.
 */
struct mm_struct *rdsx_memlock_charge(unsigned long nr_pages)
{
	struct mm_struct *mm = current->mm;

	if (!can_do_mlock())
		return ERR_PTR(-EPERM);
	if (!rdsx_memlock_allows(atomic64_add_return(nr_pages, &mm->pinned_vm))) {
		atomic64_sub(nr_pages, &mm->pinned_vm);
		return ERR_PTR(-ENOBUFS);
	}
	mmgrab(mm);
	return mm;
}

void rdsx_memlock_uncharge(struct mm_struct *mm, unsigned long nr_pages)
{
	atomic64_sub(nr_pages, &mm->pinned_vm);
	mmdrop(mm);
}
