/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The two hosts of a test, and the TCP channel that keeps them in step.
 * Unless it says otherwise, both sides must call each function together.
 */
#ifndef RDSX_TEST_PAIR_H
#define RDSX_TEST_PAIR_H

#include <netinet/in.h>

#include "check.h"

#define TEST_SECONDS	120
#define REASON_SIZE	128

struct pair {
	bool a, b;		/* which side this is */
	bool rdsx, peer_rdsx;	/* false: mainline's module */
	struct in_addr local, peer;
};

extern struct pair pair;

void pair_begin(const char *test, int position, char *skip_reason);
void pair_end(void);

void exchange(const void *mine, void *theirs, size_t size);
__u64 swap_value(__u64 mine);
__u64 value_of(bool owner, __u64 value);
__u64 sum_of_both(__u64 mine);
void meet(void);

void skip_unless(bool able, const char *missing);
void need_rdsx_pair(void);

/* One side only. */
bool leading_rdsx_side(void);
struct in_addr address_from(const char *variable);
bool flag_from(const char *variable);
void set_timeouts(int fd, int milliseconds);

#endif
