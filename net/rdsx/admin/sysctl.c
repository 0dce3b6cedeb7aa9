// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mainline's sysctls, as other names for our tunables. They take any number, so
 * that an existing sysctl.conf loads; the nearest value in range then applies.
 */

#include <linux/sysctl.h>

#include "admin/sysctl.h"
#include "base/compat.h"
#include "base/tunables.h"

#define ALIAS(name, tunable) {				\
	.procname = name,				\
	.data = &rdsx_tunable_##tunable.value,		\
	.maxlen = sizeof(unsigned int),			\
	.mode = 0644,					\
	.proc_handler = proc_douintvec,			\
}

/* Programs for Oracle's RDS look these two numbers up. */
#define CONSTANT(name, value) {				\
	.procname = name,				\
	.data = &(int) { value },			\
	.maxlen = sizeof(int),				\
	.mode = 0444,					\
	.proc_handler = proc_dointvec,			\
}

static struct ctl_table core_table[] = {
	CONSTANT("pf_rds", PF_RDS),
	CONSTANT("sol_rds", SOL_RDS),
	ALIAS("reconnect_min_delay_ms", reconnect_min_ms),
	ALIAS("reconnect_max_delay_ms", reconnect_max_ms),
	ALIAS("max_unacked_packets", ack_messages),
	ALIAS("max_unacked_bytes", ack_bytes),
	ALIAS("ping_enable", answer_pings),
	{}
};

static struct ctl_table ib_table[] = {
	ALIAS("max_send_wr", send_depth),
	ALIAS("max_recv_wr", recv_depth),
	ALIAS("max_unsignaled_wr", signal_interval),
	{}
};

static struct ctl_table_header *core_header, *ib_header;

int rdsx_sysctl_init(void)
{
	core_header = register_net_sysctl_sz(&init_net, "net/rds", core_table,
					     ARRAY_SIZE(core_table) - 1);
	ib_header = register_net_sysctl_sz(&init_net, "net/rds/ib", ib_table,
					   ARRAY_SIZE(ib_table) - 1);
	if (core_header && ib_header)
		return 0;
	rdsx_sysctl_exit();
	return -ENOMEM;
}

void rdsx_sysctl_exit(void)
{
	unregister_net_sysctl_table(ib_header);
	unregister_net_sysctl_table(core_header);
}
