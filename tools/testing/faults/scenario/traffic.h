/* SPDX-License-Identifier: GPL-2.0-only */
/* The module on side a, and the socket between the sides that steps share. */
#ifndef RDSX_FAULTS_TRAFFIC_H
#define RDSX_FAULTS_TRAFFIC_H

#include "injector.h"
#include "pair.h"
#include "region.h"

#define SMALL	100
/* Several pages, and more than one frame. */
#define LARGE	(3 * PAGE + 1)

extern const char *variant_file;
extern struct link channel;

/* These two do nothing on side b. */
void load(void);
void unload(void);

struct link bound_to(struct in_addr local);
void send_next(size_t length);
void expect_next(size_t length);

/* Both sides call these together. */
void open_channel(void);
void join_channel(struct link link);
void converse(bool first, int rounds);
void connect_channel(void);

#endif
