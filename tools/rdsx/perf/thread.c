// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "../cli/report.h"
#include "perf.h"

pthread_t perf_start_thread(void *(*work)(void *context), void *context)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, work, context);

	if (error)
		die("cannot start a thread: %s; see 'ulimit -a', or use fewer --sockets",
		    strerror(error));
	return thread;
}
