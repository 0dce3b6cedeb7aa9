// SPDX-License-Identifier: GPL-2.0-only
/* The tunables, as module parameters: in sysfs, and for modprobe.d. */

#include <linux/kernel.h>
#include <linux/moduleparam.h>
#include <linux/sysfs.h>

#include "base/tunables.h"

static int tunable_set(const char *text, const struct kernel_param *param)
{
	struct rdsx_tunable *tunable = param->arg;
	unsigned int value;

	if (kstrtouint(text, 0, &value) || value < tunable->least ||
	    value > tunable->most)
		return -EINVAL;
	WRITE_ONCE(tunable->value, value);
	return 0;
}

static int tunable_get(char *buffer, const struct kernel_param *param)
{
	const struct rdsx_tunable *tunable = param->arg;

	return sysfs_emit(buffer, "%u\n",
			  rdsx_tunable_read(tunable, tunable->least, tunable->most));
}

static const struct kernel_param_ops tunable_ops = {
	.set = tunable_set,
	.get = tunable_get,
};

#define RDSX_TUNABLE(name, ...) \
	module_param_cb(name, &tunable_ops, &rdsx_tunable_##name, 0644)
#include "base/tunables_list.h"
#undef RDSX_TUNABLE

#define RDSX_TUNABLE(name, initial, least, most, description) \
	MODULE_PARM_DESC(name, description " (" #least " to " #most ", default " #initial ")")
#include "base/tunables_list.h"
