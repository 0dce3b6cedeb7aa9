// SPDX-License-Identifier: GPL-2.0-only
/* The tunables, as module parameters: in sysfs, and for modprobe.d. */

#include <linux/kernel.h>
#include <linux/moduleparam.h>
#include <linux/sysfs.h>

#include "base/tunables.h"

struct bounded {
	unsigned int *value;
	unsigned int least;
	unsigned int most;
};

static int tunable_set(const char *text, const struct kernel_param *param)
{
	const struct bounded *range = param->arg;
	unsigned int value;

	if (kstrtouint(text, 0, &value) || value < range->least ||
	    value > range->most)
		return -EINVAL;
	WRITE_ONCE(*range->value, value);
	return 0;
}

static int tunable_get(char *buffer, const struct kernel_param *param)
{
	const struct bounded *range = param->arg;

	return sysfs_emit(buffer, "%u\n", READ_ONCE(*range->value));
}

static const struct kernel_param_ops tunable_ops = {
	.set = tunable_set,
	.get = tunable_get,
};

#define RDSX_PARAMETER(name, initial, least, most, meaning)		      \
	static struct bounded name##_range = { &rdsx_tunables.name, least, most }; \
	module_param_cb(name, &tunable_ops, &name##_range, 0644);	      \
	MODULE_PARM_DESC(name, meaning " (" #least " to " #most		      \
			 ", default " #initial ")");

RDSX_TUNABLES(RDSX_PARAMETER)
