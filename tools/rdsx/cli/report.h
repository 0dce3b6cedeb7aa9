/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_REPORT_H
#define RDSX_CLI_REPORT_H

#include <err.h>
#include <stdint.h>

#define EXIT_USAGE 2

/* One line that names the cause and, where there is one, the cure. */
#define die(...)	(progress_erase(), errx(1, __VA_ARGS__))
#define die_usage(...)	errx(EXIT_USAGE, __VA_ARGS__)

const char *explain(int err);

void progress_start(uint64_t total);
void progress_update(uint64_t bytes);
void progress_erase(void);
void progress_finish(const char *verb, uint64_t bytes, const char *operation);

#endif
