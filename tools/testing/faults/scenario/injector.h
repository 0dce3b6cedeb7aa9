/* SPDX-License-Identifier: GPL-2.0-only */
/* The fault of one trial. It strikes on side a; side b must see no call fail. */
#ifndef RDSX_FAULTS_INJECTOR_H
#define RDSX_FAULTS_INJECTOR_H

#include "check.h"

struct fault {
	unsigned int site;
	int hit;	/* 0: none fails, and the hits are only counted */
	int error;
};

extern struct fault fault;

/*
 * Makes a system call. The fault may fail it with one of the given errnos, and
 * then it has to work when repeated.
 */
#define INSIST(call, ...) \
	do {} while (must_repeat(call, #call, (const int[]){ __VA_ARGS__, 0 }))

/* Both sides call these together. The fault can strike only between them. */
void arm(void);
void disarm(void);

bool must_repeat(long result, const char *call, const int *errors);
void blame_fault(const char *what);
void print_hits(void);
void write_file(const char *path, const char *text);

#endif
