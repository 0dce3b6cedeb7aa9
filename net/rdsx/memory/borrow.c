// SPDX-License-Identifier: GPL-2.0-only
/* Counts this host's own uses of a region. None of this sleeps. */

#include <linux/wait_bit.h>

#include "memory/borrow.h"
#include "memory/directory.h"

/* Holds @region until rdsx_borrow_end(), unless it is being released. */
bool rdsx_borrow_begin(struct rdsx_region *region)
{
	bool lent;

	spin_lock_bh(&region->lock);
	lent = !region->sealed;
	if (lent) {
		region->borrowers++;
		kref_get(&region->ref);
	}
	spin_unlock_bh(&region->lock);
	return lent;
}

void rdsx_borrow_end(struct rdsx_region *region)
{
	spin_lock_bh(&region->lock);
	region->borrowers--;
	spin_unlock_bh(&region->lock);
	rdsx_region_put(region);
}

/* Admits no more borrowers, if there are none now. Returns whether so. */
bool rdsx_borrow_seal(struct rdsx_region *region)
{
	bool sealed;

	spin_lock_bh(&region->lock);
	region->sealed |= !region->borrowers;
	sealed = region->sealed;
	spin_unlock_bh(&region->lock);
	return sealed;
}

static bool region_is_usable(const struct rdsx_region *region)
{
	return !region->sealed && region->state == RDSX_REGION_VALID;
}

static void leave_region(struct rdsx_region *region, unsigned int *count)
{
	spin_lock_bh(&region->lock);
	WRITE_ONCE(*count, *count - 1);
	spin_unlock_bh(&region->lock);
	smp_mb(); /* as wake_up_var() demands */
	wake_up_var(count);
}

/* Returns its opening on @device, whose closing then waits; or NULL. */
struct rdsx_opening *rdsx_borrow_enter_wire(struct rdsx_region *region,
					    const struct rdsx_device *device)
{
	struct rdsx_opening *opening;

	spin_lock_bh(&region->lock);
	opening = region_is_usable(region) ? rdsx_opening_on(region, device) : NULL;
	if (opening)
		opening->on_wire++;
	spin_unlock_bh(&region->lock);
	return opening;
}

void rdsx_borrow_leave_wire(struct rdsx_opening *opening)
{
	leave_region(opening->region, &opening->on_wire);
}

/* Whether the CPU may use its pages. If so, release waits for that. */
bool rdsx_borrow_enter_pages(struct rdsx_region *region)
{
	bool usable;

	spin_lock_bh(&region->lock);
	usable = region_is_usable(region);
	region->cpu_atomics += usable;
	spin_unlock_bh(&region->lock);
	return usable;
}

void rdsx_borrow_leave_pages(struct rdsx_region *region)
{
	leave_region(region, &region->cpu_atomics);
}
