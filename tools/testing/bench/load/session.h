/* SPDX-License-Identifier: GPL-2.0-only */
/* One run, steered over a connected TCP socket. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

void session_serve(int control);
void session_run(int control, const char *words, char **command);

#endif
