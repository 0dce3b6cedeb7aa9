/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_STATS_H
#define RDSX_BASE_STATS_H

#include <linux/percpu.h>
#include <linux/types.h>

struct net;

/* With its scope in its name, a counter compiles only in the macro for that scope. */
#define RDSX_STAT(scope, name)	RDSX_##scope##_STAT_##name

enum rdsx_stat {
#define RDSX_COUNTER(scope, name) RDSX_STAT(scope, name),
#include "base/stats_list.h"
#undef RDSX_COUNTER
	RDSX_NR_STATS
};

struct rdsx_stats {
	u64 values[RDSX_NR_STATS];
};

DECLARE_PER_CPU(struct rdsx_stats, rdsx_host_stats);

static inline void rdsx_stat_add(enum rdsx_stat stat, u64 amount)
{
	this_cpu_add(rdsx_host_stats.values[stat], amount);
}

/* Adding twice is cheaper than having each reader of the host's sum visit every namespace. */
static inline void rdsx_net_stat_add(struct rdsx_stats __percpu *stats, enum rdsx_stat stat,
				     u64 amount)
{
	rdsx_stat_add(stat, amount);
	this_cpu_add(stats->values[stat], amount);
}

#define rdsx_count_n(name, n)			rdsx_stat_add(RDSX_HOST_STAT_##name, n)
#define rdsx_count(name)			rdsx_count_n(name, 1)
#define rdsx_net_count_n(stats, name, n)	rdsx_net_stat_add(stats, RDSX_NET_STAT_##name, n)
#define rdsx_net_count(stats, name)		rdsx_net_count_n(stats, name, 1)

int rdsx_stats_init(void);
void rdsx_stats_exit(void);
struct rdsx_stats __percpu *rdsx_stats_of(const struct net *net);

const char *rdsx_stat_name(enum rdsx_stat stat);
bool rdsx_stat_is_per_net(enum rdsx_stat stat);
u64 rdsx_stat_sum(enum rdsx_stat stat);
u64 rdsx_net_stat_sum(const struct net *net, enum rdsx_stat stat);

#endif
