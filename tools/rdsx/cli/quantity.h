/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_QUANTITY_H
#define RDSX_CLI_QUANTITY_H

#include <stdint.h>

#define MAX_SECONDS	(24 * 60 * 60)

/* These end the process on bad @text, with a message that names @what. */
uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most);
uint64_t parse_size(const char *what, const char *text);
int parse_time(const char *what, const char *text, int least_ms, int most_s);

#endif
