/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_STATS_H
#define RDSX_BASE_STATS_H

#include <linux/percpu.h>
#include <linux/types.h>

enum rdsx_stat {
#define RDSX_COUNTER(name) RDSX_STAT_##name,
#include "base/stats_list.h"
#undef RDSX_COUNTER
	RDSX_NR_STATS
};

DECLARE_PER_CPU(u64, rdsx_stats[RDSX_NR_STATS]);

static inline void rdsx_stat_add(enum rdsx_stat stat, u64 amount)
{
	this_cpu_add(rdsx_stats[stat], amount);
}

#define rdsx_count_n(name, n)	rdsx_stat_add(RDSX_STAT_##name, n)
#define rdsx_count(name)	rdsx_count_n(name, 1)

const char *rdsx_stat_name(enum rdsx_stat stat);
u64 rdsx_stat_sum(enum rdsx_stat stat);

#endif
