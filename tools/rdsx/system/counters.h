/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SYSTEM_COUNTERS_H
#define RDSX_SYSTEM_COUNTERS_H

#include "../cli/json.h"

struct json_object *read_counters(void);

#endif
