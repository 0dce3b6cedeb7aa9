// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cache.h>

#include "base/tunables.h"

#define RDSX_TUNABLE_DEFAULT(name, initial, ...) .name = initial,
struct rdsx_tunables rdsx_tunables __read_mostly = {
	RDSX_TUNABLES(RDSX_TUNABLE_DEFAULT)
};
