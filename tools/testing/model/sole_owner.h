/* SPDX-License-Identifier: GPL-2.0-only */
/* The rxe and siw of Linux 5.10 let a QP outlive its destruction, and so its CQs. */

#include <linux/delay.h>
#include <linux/kref.h>

/* Pauses if others hold @ref too. Gives up, with a warning, a minute after @start. */
static inline bool is_still_shared(const struct kref *ref, unsigned long start)
{
	if (kref_read(ref) == 1 || WARN_ON(time_after(jiffies, start + 60 * HZ)))
		return false;
	usleep_range(500, 1000);
	return true;
}
