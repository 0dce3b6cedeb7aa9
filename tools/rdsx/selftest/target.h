/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SELFTEST_TARGET_H
#define RDSX_SELFTEST_TARGET_H

#include <stdint.h>
#include <stdnoreturn.h>

#include "packet.h"

noreturn void serve_selftests(int door, uint64_t large_bytes);
enum outcome outcome_of_registration(int err, uint64_t bytes);

#endif
