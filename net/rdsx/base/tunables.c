// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cache.h>

#include "base/tunables.h"

#define RDSX_TUNABLE(name, initial, least, most, ...) \
	struct rdsx_tunable rdsx_tunable_##name __read_mostly = { initial, least, most }
#include "base/tunables_list.h"
