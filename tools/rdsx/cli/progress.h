/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_PROGRESS_H
#define RDSX_CLI_PROGRESS_H

#include <stdint.h>
#include <stdio.h>

void progress_start(uint64_t total, int data_fd);
void progress_update(uint64_t bytes);
void progress_erase(void);
void progress_finish(const char *verb, uint64_t bytes, const char *operation, FILE *json_stream);

#endif
