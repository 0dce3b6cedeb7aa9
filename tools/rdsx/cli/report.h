/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_REPORT_H
#define RDSX_CLI_REPORT_H

#include <stdint.h>
#include <stdio.h>
#include <stdnoreturn.h>

#include "text.h"

#define EXIT_USAGE 2

#define NEEDS_ADMIN "it takes CAP_NET_ADMIN; run it as root"

/* One line that names the cause and, where there is one, the cure. */
#define die(...)	exit_saying(1, format(__VA_ARGS__))
#define die_usage(...)	exit_saying(EXIT_USAGE, format(__VA_ARGS__))

void complain(const char *message);
noreturn void exit_saying(int status, const char *message);
const char *explain(int err);
int64_t now_ns(void);

#endif
