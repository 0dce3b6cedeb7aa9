/* SPDX-License-Identifier: GPL-2.0-only */
/* A process that lives until it is killed. It must not talk to the other side. */
#ifndef RDSX_TEST_CHILD_H
#define RDSX_TEST_CHILD_H

#include <sys/types.h>

#include "check.h"

pid_t start_child(void);
void report_ready(void);
noreturn void await_kill(void);
void kill_child(pid_t child);

#endif
