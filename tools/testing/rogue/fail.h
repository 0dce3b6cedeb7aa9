/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROGUE_FAIL_H
#define ROGUE_FAIL_H

#include <setjmp.h>
#include <stdio.h>

/* Set by whoever can go on after a failure. */
extern jmp_buf on_failure;

#define fail(format, ...) ({						\
	printf("# %s:%d: " format "\n", __FILE__, __LINE__, ##__VA_ARGS__); \
	longjmp(on_failure, 1);						\
})

#define check(condition, ...) ({					\
	if (!(condition))						\
		fail(__VA_ARGS__);					\
})

#endif
