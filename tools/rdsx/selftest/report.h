/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SELFTEST_REPORT_H
#define RDSX_SELFTEST_REPORT_H

#include "../cli/output.h"

struct json_object *new_verdict(const char *check);
void put_passed(json_object *verdict, const char *detail);
void put_skipped(json_object *verdict, const char *reason);
void put_failed(json_object *verdict, const char *problem, const char *expected,
		const char *seen);
bool has_failed(json_object *verdict);

noreturn void show_report(json_object *devices);

#endif
