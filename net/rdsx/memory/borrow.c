// SPDX-License-Identifier: GPL-2.0-only
/* Counts the Reads and Writes whose local side is a region. None of this sleeps. */

#include <linux/wait_bit.h>

#include "memory/borrow.h"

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

/* Whether @device may use its keys, or this host its memory. If so, release waits for that. */
bool rdsx_borrow_enter_wire(struct rdsx_region *region, const struct rdsx_device *device)
{
	bool usable;

	spin_lock_bh(&region->lock);
	usable = !region->sealed && region->state == RDSX_REGION_VALID &&
		 region->device == device;
	region->on_wire += usable;
	spin_unlock_bh(&region->lock);
	return usable;
}

void rdsx_borrow_leave_wire(struct rdsx_region *region)
{
	spin_lock_bh(&region->lock);
	WRITE_ONCE(region->on_wire, region->on_wire - 1);
	spin_unlock_bh(&region->lock);
	smp_mb(); /* as wake_up_var() demands */
	wake_up_var(&region->on_wire);
}
