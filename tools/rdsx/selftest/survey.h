/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SELFTEST_SURVEY_H
#define RDSX_SELFTEST_SURVEY_H

#include "trial.h"

/* These return an array of devices with their verdicts. @trial has the settings. */
struct json_object *test_address(struct trial *trial, int64_t deadline_ms);
struct json_object *test_every_device(struct trial *trial, int64_t deadline_ms);

#endif
