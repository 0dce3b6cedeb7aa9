/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * File I/O on a thread of its own, so that a quiet pipe or a slow disk never
 * holds up the keep-alives. Results come in the order of the requests.
 */
#ifndef RDSX_TRANSFER_FILE_H
#define RDSX_TRANSFER_FILE_H

#include <stdbool.h>
#include <stddef.h>

struct file {
	const char *name;
	int fd;
	bool reading;
	bool is_draft;		/* see draft.h */
	int channel;		/* readable when a result is waiting */
	int thread_channel;
};

/* After an @error or the @end no more results come. */
struct file_result {
	size_t length;
	int error;
	bool end;
};

void file_open(struct file *file, const char *path, bool reading);
int file_start(struct file *file);
int file_request(struct file *file, void *buffer, size_t length);
bool file_take_result(struct file *file, struct file_result *result);

#endif
