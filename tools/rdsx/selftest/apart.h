/* SPDX-License-Identifier: GPL-2.0-only */
/* Work in a process of its own. A call into a faulty driver may never return. */
#ifndef RDSX_SELFTEST_APART_H
#define RDSX_SELFTEST_APART_H

#include <stdnoreturn.h>

#include "../cli/output.h"

/**
 * struct apart - how such work went
 * @news: an array of what it has told its parent
 * @late: it was killed at its deadline
 * @last_words: what it has written to standard error, or the signal that it died of; or NULL
 */
struct apart {
	json_object *news;
	bool late;
	char *last_words;
};

struct apart run_apart(void (*work)(void *context), void *context, int64_t deadline_ms);

/* For the work. The first frees @news, and the second ends the command with one line. */
void tell_parent(json_object *news);
noreturn void give_up(const char *why);

#endif
