// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cache.h>

#include "base/tunables.h"

#define RDSX_TUNABLE(name, ...) \
	struct rdsx_tunable rdsx_tunable_##name __read_mostly = \
		{ RDSX_DEFAULT_##name, RDSX_LEAST_##name, RDSX_MOST_##name }
#include "base/tunables_list.h"
