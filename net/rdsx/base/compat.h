/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_COMPAT_H
#define RDSX_BASE_COMPAT_H

/* All that differs between the kernels we build for. */

#ifdef __CHECKER__	/* sparse has no __has_include() */
#include <linux/unaligned.h>
#elif __has_include("linux/unaligned.h")
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#endif
