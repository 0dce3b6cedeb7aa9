/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_TUNABLES_H
#define RDSX_BASE_TUNABLES_H

#include <linux/compiler.h>
#include <linux/minmax.h>

struct rdsx_tunable {
	unsigned int value;
	unsigned int least;
	unsigned int most;
};

#define RDSX_TUNABLE(name, initial, least, most, ...)		\
	extern struct rdsx_tunable rdsx_tunable_##name;		\
	enum {							\
		RDSX_DEFAULT_##name = (initial),		\
		RDSX_LEAST_##name = (least),			\
		RDSX_MOST_##name = (most),			\
	}
#include "base/tunables_list.h"
#undef RDSX_TUNABLE

/* A sysctl may hold a value that mainline allows and we do not. */
static __always_inline unsigned int rdsx_tunable_read(const struct rdsx_tunable *tunable,
						      unsigned int least, unsigned int most)
{
	unsigned int value = READ_ONCE(tunable->value);

	if (likely(value - least <= most - least))
		return value;
	return value < least ? least : most;
}

/* Any of them may change at any time. */
#define rdsx_tunable(name) \
	rdsx_tunable_read(&rdsx_tunable_##name, RDSX_LEAST_##name, RDSX_MOST_##name)

#endif
