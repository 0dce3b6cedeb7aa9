// SPDX-License-Identifier: GPL-2.0-only
/*
 * The Makefile sets CHECK to one parser's check_*(), and ENTRY to the name that
 * libFuzzer calls, whose spelling checkpatch refuses.
 */

#include "wire_properties.h"

int ENTRY(const u8 *input, size_t len)
{
	CHECK(input, len);
	return 0;
}
