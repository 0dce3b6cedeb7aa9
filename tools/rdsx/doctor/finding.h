/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_DOCTOR_FINDING_H
#define RDSX_DOCTOR_FINDING_H

#include <stdnoreturn.h>

#include "../cli/output.h"

/**
 * struct finding - the result of one check
 * @check: what was looked at
 * @problem: what is wrong, as scripts know it; NULL if nothing is
 * @warning: that problem puts a failover at risk, but stops nothing now
 * @unknown: it cannot be told from here
 * @detail: for people
 * @cure: a command that fixes it
 * @next: a command that tells more, where no cure is known
 * @at_peer: that command is for the peer's host
 */
struct finding {
	const char *check;
	const char *problem;
	bool warning;
	bool unknown;
	const char *detail;
	const char *cure;
	const char *next;
	bool at_peer;
};

/* Returns false for a problem. The strings may stay allocated: the doctor runs once. */
#define found(...) add_finding(&(struct finding){ .check = __VA_ARGS__ })

bool add_finding(const struct finding *finding);
noreturn void show_findings(void);

#endif
