// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpumask.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "base/stats.h"

DEFINE_PER_CPU(struct rdsx_stats, rdsx_host_stats);

enum stat_scope { SCOPE_HOST, SCOPE_NET };

static const struct {
	const char *name;
	enum stat_scope scope;
} counters[] = {
#define RDSX_COUNTER(scope, name) \
	[RDSX_STAT(scope, name)] = { #name, SCOPE_##scope },
#include "base/stats_list.h"
};

struct net_stats {
	struct rdsx_stats __percpu *stats;
};

static unsigned int net_id;

/* They last until the namespace's sockets and associations are gone. */
struct rdsx_stats __percpu *rdsx_stats_of(const struct net *net)
{
	const struct net_stats *own = net_generic(net, net_id);

	return own->stats;
}

const char *rdsx_stat_name(enum rdsx_stat stat)
{
	return counters[stat].name;
}

bool rdsx_stat_is_per_net(enum rdsx_stat stat)
{
	return counters[stat].scope == SCOPE_NET;
}

static u64 sum_over_cpus(struct rdsx_stats __percpu *stats, enum rdsx_stat stat)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu_ptr(stats, cpu)->values[stat];
	return sum;
}

u64 rdsx_stat_sum(enum rdsx_stat stat)
{
	return sum_over_cpus(&rdsx_host_stats, stat);
}

u64 rdsx_net_stat_sum(const struct net *net, enum rdsx_stat stat)
{
	return sum_over_cpus(rdsx_stats_of(net), stat);
}

static int stats_enter_namespace(struct net *net)
{
	struct net_stats *own = net_generic(net, net_id);

	own->stats = alloc_percpu_gfp(struct rdsx_stats, GFP_KERNEL_ACCOUNT);
	return own->stats ? 0 : -ENOMEM;
}

static void stats_leave_namespace(struct net *net)
{
	free_percpu(rdsx_stats_of(net));
}

static struct pernet_operations net_ops = {
	.init = stats_enter_namespace,
	.exit = stats_leave_namespace,
	.id = &net_id,
	.size = sizeof(struct net_stats),
};

/* Before all others that have a part in namespaces, so that this part is the last to go. */
int rdsx_stats_init(void)
{
	return register_pernet_subsys(&net_ops);
}

void rdsx_stats_exit(void)
{
	unregister_pernet_subsys(&net_ops);
}
