// SPDX-License-Identifier: GPL-2.0-only
#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

/* A check in a shared function says little without the test's line. */
static void print_callers(void)
{
	void *frames[8];
	char command[512];
	int count = backtrace(frames, 8);
	int used = sprintf(command, "addr2line -fips -e /proc/%d/exe", getpid());

	for (int i = 1; i < count; i++)
		used += sprintf(command + used, " %p", (char *)frames[i] - 1);
	sprintf(command + used, " | sed '/^?/d; s/^/#   /' >&2");
	if (system(command))
		fprintf(stderr, "#   (no call trace)\n");
}

void fail(const char *format, ...)
{
	int error = errno;
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "# %s (last errno: %s)\n", text, strerror(error));
	print_callers();
	_exit(EXIT_FAILURE);
}

void check_true(bool holds, const char *text)
{
	if (!holds)
		fail("expected %s", text);
}

/* @side is the sign of the differences from @bound that are allowed. */
void check_range(long long seen, long long bound, int side, const char *text)
{
	static const char * const words[] = { "at most ", "", "at least " };

	if ((seen < bound && side >= 0) || (seen > bound && side <= 0))
		fail("%s is %lld, expected %s%lld", text, seen,
		     words[side + 1], bound);
}

void check_errno(long result, int error, const char *text)
{
	if (result != -1 || errno != error)
		fail("%s returned %ld, expected -1 with \"%s\"", text, result,
		     strerror(error));
}

double seconds_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

double deadline(void)
{
	return seconds_now() + WAIT_SECONDS;
}

void pause_before(double end, const char *awaited)
{
	if (seconds_now() > end)
		fail("waited %d s for %s", WAIT_SECONDS, awaited);
	usleep(2000);
}
