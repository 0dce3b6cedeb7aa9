/* SPDX-License-Identifier: GPL-2.0-only */
/* A new file beside an old one, whose place it takes only when it is whole. */
#ifndef RDSX_TRANSFER_DRAFT_H
#define RDSX_TRANSFER_DRAFT_H

#include <sys/stat.h>

int draft_open(const char *path, const struct stat *old);
int draft_commit(int fd);

#endif
