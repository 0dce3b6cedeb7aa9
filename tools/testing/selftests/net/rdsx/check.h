/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Checks that end the test process when they fail. Unlike the harness's own,
 * they work in any file, thread or child, and they print errno.
 */
#ifndef RDSX_TEST_CHECK_H
#define RDSX_TEST_CHECK_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdnoreturn.h>

#include <linux/const.h>
#include <linux/types.h>

#define KIB		1024
#define MIB		(1024 * KIB)

/* The bound on any one wait. Generous: a lost connection request takes 4 s. */
#define WAIT_SECONDS	30

#define CHECK(condition)	check_true(condition, #condition)
#define CHECK_EQ(seen, wanted)	check_range(seen, wanted, 0, #seen)
#define CHECK_GE(seen, least)	check_range(seen, least, 1, #seen)
#define CHECK_LE(seen, most)	check_range(seen, most, -1, #seen)
#define CHECK_ERRNO(call, error) check_errno(call, error, #call)

/* For conditions that no descriptor reports. */
#define WAIT_UNTIL(condition)						\
	do {								\
		double end = deadline();				\
									\
		while (!(condition))					\
			pause_before(end, #condition);			\
	} while (0)

noreturn void fail(const char *format, ...);
void check_true(bool holds, const char *text);
void check_range(long long seen, long long bound, int side, const char *text);
void check_errno(long result, int error, const char *text);

double seconds_now(void);
double deadline(void);
void pause_before(double end, const char *awaited);

#endif
