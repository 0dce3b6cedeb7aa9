/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PERF_PERF_H
#define RDSX_PERF_PERF_H

#include <pthread.h>

#include "../cli/command.h"

/* The listener's region. One that takes no branches has only the usual size of a transfer. */
#define PERF_REGION_BYTES	(1024 * 1024)
#define PERF_USUAL_BYTES	(512 * 1024)

pthread_t perf_start_thread(void *(*work)(void *context), void *context);
void perf_listen(const struct options *options);
void perf_check_options(const struct options *options);
void perf_measure(const struct options *options);

#endif
