/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_TUNABLES_H
#define RDSX_BASE_TUNABLES_H

#include <linux/compiler.h>

struct rdsx_tunable {
	unsigned int value;
	unsigned int least;
	unsigned int most;
};

#define RDSX_TUNABLE(name, ...) extern struct rdsx_tunable rdsx_tunable_##name
#include "base/tunables_list.h"
#undef RDSX_TUNABLE

/* Any of them may change at any time. */
#define rdsx_tunable(name) READ_ONCE(rdsx_tunable_##name.value)

#endif
