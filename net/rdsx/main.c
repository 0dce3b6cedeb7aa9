// SPDX-License-Identifier: GPL-2.0-only

#include <linux/module.h>

#include "admin/debugfs.h"
#include "admin/netlink.h"
#include "admin/sysctl.h"
#include "admin/sysfs.h"
#include "base/stats.h"
#include "base/work.h"
#include "link/listen.h"
#include "memory/tally.h"
#include "peer/request.h"
#include "peer/table.h"
#include "port/bind.h"
#include "socket/family.h"
#include "verbs/rails.h"

/*
 * The family comes before the listeners and the sysctls, so that a loaded rds
 * module is named as what is in the way. Netlink comes last, because a dump
 * outlives its call, and a module that fails to load is freed at once.
 */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} stages[] = {
	{ rdsx_stats_init, rdsx_stats_exit },
	{ rdsx_work_init, rdsx_work_exit },
	{ rdsx_devices_init, rdsx_devices_exit },
	{ rdsx_locate_init, rdsx_locate_exit },
	{ rdsx_rails_init, rdsx_rails_exit },
	{ rdsx_tallies_init, rdsx_tallies_exit },
	{ rdsx_ports_init, rdsx_ports_exit },
	{ rdsx_peers_init, rdsx_peers_exit },
	{ rdsx_family_init, rdsx_family_exit },
	{ rdsx_requests_init, rdsx_listen_exit },
	{ rdsx_sysctl_init, rdsx_sysctl_exit },
	{ rdsx_sysfs_init, rdsx_sysfs_exit },
	{ rdsx_netlink_init, rdsx_netlink_exit },
};

static void unwind_stages(unsigned int count)
{
	while (count--)
		stages[count].exit();
}

static int __init rdsx_init(void)
{
	unsigned int i;
	int err;

	for (i = 0; i < ARRAY_SIZE(stages); i++) {
		err = stages[i].init();
		if (err) {
			unwind_stages(i);
			return err;
		}
	}
	rdsx_family_open();
	rdsx_debugfs_init();
	return 0;
}

static void __exit rdsx_exit(void)
{
	rdsx_debugfs_exit();
	unwind_stages(ARRAY_SIZE(stages));
}

module_init(rdsx_init);
module_exit(rdsx_exit);

/* No alias for the family: an unprivileged socket() must not load us. */
MODULE_DESCRIPTION("Reliable datagrams and one-sided RDMA through AF_RDS");
MODULE_LICENSE("GPL");
#ifdef RDSX_VERSION	/* within a kernel tree, the kernel's version serves */
MODULE_VERSION(RDSX_VERSION);
#endif
