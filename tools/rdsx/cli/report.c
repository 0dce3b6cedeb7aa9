// SPDX-License-Identifier: GPL-2.0-only
/* What the user sees on standard error. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../librdsx.h"
#include "output.h"
#include "report.h"

#define REDRAW_MS 200

static struct {
	bool on_terminal;
	uint64_t total;
	int64_t started_ms;
	int64_t redraw_ms;
} progress;

static void progress_erase(void)
{
	if (progress.redraw_ms)
		fputs("\r\033[K", stderr);
}

void complain(const char *message)
{
	char *line = printable(message);

	progress_erase();
	warnx("%s", line);
	free(line);
}

noreturn void exit_saying(int status, const char *message)
{
	complain(message);
	exit(status);
}

/* Cause and cure of a negative errno from the library. */
const char *explain(int err)
{
	switch (-err) {
	case EAFNOSUPPORT:
		return "the rdsx module is not loaded; run 'modprobe rdsx'";
	case EADDRNOTAVAIL:
		return "no RDMA device has that address; see 'rdma link' and 'ip address'";
	case EADDRINUSE:
		return "the port is taken; choose another, or ask 'rdsx doctor'";
	case ENOMEM:
	case EPERM:
		return "memory cannot be locked; raise 'ulimit -l' to 8192";
	case ENOSPC:
		return "there are max_peers associations; raise that, or see 'rdsx forget --help'";
	case ENOPROTOOPT:
		return "mainline RDS lacks this; load rdsx in its place";
	case EOPNOTSUPP:
	case ENODEV:
		return "this address cannot do RDMA; use one of a device in 'rdma link'";
	case EREMOTEIO:
		return "the peer's memory is gone; check that it still runs";
	case ECONNRESET:
		return "the connection keeps breaking; check the peer and the link";
	case ETIMEDOUT:
		return "timed out; check the peer and the link, or raise --timeout";
	default:
		return strerror(-err);
	}
}

int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static double seconds_elapsed(void)
{
	int64_t elapsed = rdsx_now_ms() - progress.started_ms;

	return (elapsed ?: 1) / 1e3;
}

/* @total is 0 if unknown. */
void progress_start(uint64_t total)
{
	progress.on_terminal = !as_json && isatty(STDERR_FILENO);
	progress.total = total;
	progress.started_ms = rdsx_now_ms();
}

void progress_update(uint64_t bytes)
{
	char share[16] = "";

	if (!progress.on_terminal || rdsx_now_ms() < progress.redraw_ms)
		return;
	progress.redraw_ms = rdsx_now_ms() + REDRAW_MS;
	if (progress.total && bytes <= progress.total)
		snprintf(share, sizeof(share), " (%.0f%%)", 100.0 * bytes / progress.total);
	fprintf(stderr, "\r%.1f MB so far%s, %.1f MB/s\033[K", bytes / 1e6, share,
		bytes / 1e6 / seconds_elapsed());
}

void progress_finish(const char *verb, uint64_t bytes, const char *operation, FILE *json_stream)
{
	double seconds = seconds_elapsed();

	if (as_json) {
		json_object *summary = new_object();

		put_number(summary, verb, bytes);
		put_text(summary, "operation", operation);
		put_real(summary, "seconds", seconds);
		put_real(summary, "bytes_per_second", bytes / seconds);
		print_json(json_stream, summary);
		json_object_put(summary);
		return;
	}
	progress_erase();
	fprintf(stderr, "%s %ju bytes by RDMA %s in %.2f s (%.1f MB/s)\n", verb,
		(uintmax_t)bytes, operation, seconds, bytes / 1e6 / seconds);
}
