// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cpumask.h>

#include "base/stats.h"

DEFINE_PER_CPU(u64, rdsx_stats[RDSX_NR_STATS]);

static const char * const names[] = {
#define RDSX_COUNTER(name) \
	[RDSX_STAT_##name] = #name,
#include "base/stats_list.h"
};

const char *rdsx_stat_name(enum rdsx_stat stat)
{
	return names[stat];
}

u64 rdsx_stat_sum(enum rdsx_stat stat)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu(rdsx_stats[stat], cpu);
	return sum;
}
