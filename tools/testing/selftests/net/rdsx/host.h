/* SPDX-License-Identifier: GPL-2.0-only */
/* This host's controls: counters, tunables, connections, pins and its link. */
#ifndef RDSX_TEST_HOST_H
#define RDSX_TEST_HOST_H

#include "check.h"

#define TUNABLES_DIR "/sys/module/rdsx/parameters"

/* What a test has changed. It lives in memory that outlasts a crash. */
struct changes {
	struct {
		char name[32];
		long value;
	} tunables[8];
	int nr_tunables;
	bool netem;
};

struct counters {
	char text[4096];
};

struct association {
	char state[16];
	char kind[16];
	char recv[16];
	long queued;
};

/* One row of debugfs's "queues", and its heading. */
struct queue_row {
	char head[512];
	char text[512];
};

void record_changes_in(struct changes *log);
void undo_changes(struct changes *log);

void store_number(const char *path, long value);
bool has_quirk(const char *device, const char *quirk);

long tunable(const char *name);
int try_tunable(const char *name, const char *text);
void set_tunable(const char *name, long value);

void read_counters(struct counters *counters);
void start_counting(struct counters *start);	/* both sides call this one */
long counted_since(const struct counters *start, const char *name);

struct association association(void);
bool find_queue(struct queue_row *row, unsigned int tos, unsigned int lane);
unsigned long long queue_number(const struct queue_row *row, const char *name);
long free_send_slots(void);
void reset_connection(void);
void reset_both(void);

long pinned_pages(void);
long charged_kib(void);

void need_netem(void);	/* both sides call this one */
void impair_link(const char *how);
void cut_link(void);
void restore_link(void);

#endif
