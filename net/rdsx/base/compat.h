/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_COMPAT_H
#define RDSX_BASE_COMPAT_H

/* All that differs between the kernels we build for. */

#if __has_include("linux/unaligned.h")
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#endif
