/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SELFTEST_PLAN_H
#define RDSX_SELFTEST_PLAN_H

#include "trial.h"

void run_plan(struct trial *trial, struct json_object *device, int64_t deadline_ms);

#endif
