/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_TRANSFER_STREAM_H
#define RDSX_TRANSFER_STREAM_H

#include "file.h"
#include "link.h"

void stream_run(struct link *link, struct file *file, enum purpose purpose, uint64_t size);

#endif
