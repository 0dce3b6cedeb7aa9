/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHIM_LINUX_BUILD_BUG_H
#define SHIM_LINUX_BUILD_BUG_H

/* For static_assert(), which gcc and clang take without a message too. */
#include <assert.h>

#endif
