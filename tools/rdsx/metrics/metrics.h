/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_METRICS_METRICS_H
#define RDSX_METRICS_METRICS_H

#include <stdio.h>

/* These end the process if the module goes meanwhile. */
void write_host_metrics(FILE *out);
void write_peer_metrics(FILE *out, size_t most_listed);

#endif
