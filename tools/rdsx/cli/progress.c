// SPDX-License-Identifier: GPL-2.0-only
/* A transfer's line on a terminal, which is drawn over and over, and its summary. */
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../librdsx.h"
#include "output.h"
#include "progress.h"

#define REDRAW_MS	200
/* The rate forgets what is older than about this, so that a stall shows. */
#define MEMORY_MS	3000.0
#define MOST_LEFT_MS	(100 * 24 * 3600e3)

static struct {
	bool wanted;
	bool on_screen;
	uint64_t total;
	int64_t started_ms;
	int64_t due_ms;
	/* At the last drawing. */
	int64_t drawn_ms;
	uint64_t drawn_bytes;
	/* Sums in which the past fades. */
	double recent_bytes;
	double recent_ms;
} progress;

/* @total is 0 if unknown. A line would garble data that is itself typed or shown. */
void progress_start(uint64_t total, int data_fd)
{
	progress.wanted = !as_json && isatty(STDERR_FILENO) && !isatty(data_fd);
	progress.total = total;
	progress.started_ms = rdsx_now_ms();
	progress.drawn_ms = progress.started_ms;
}

void progress_erase(void)
{
	if (progress.on_screen)
		fputs("\r\033[K", stderr);
	progress.on_screen = false;
}

/* In powers of 1000, like the rate of the summary. */
static struct word amount(double bytes)
{
	const char *prefix = "kMGT";
	struct word word;

	for (bytes /= 1e3; bytes >= 1e3 && prefix[1]; prefix++)
		bytes /= 1e3;
	snprintf(word.text, sizeof(word.text), "%.1f %cB", bytes, *prefix);
	return word;
}

/* Returns bytes a millisecond. */
static double recent_rate(uint64_t bytes, int64_t now_ms)
{
	double step_ms = now_ms - progress.drawn_ms, kept = exp(-step_ms / MEMORY_MS);

	progress.recent_bytes = progress.recent_bytes * kept + (bytes - progress.drawn_bytes);
	progress.recent_ms = progress.recent_ms * kept + step_ms;
	progress.drawn_bytes = bytes;
	progress.drawn_ms = now_ms;
	return progress.recent_ms ? progress.recent_bytes / progress.recent_ms : 0;
}

/* Returns memory for free(). A file may have grown since its size was taken. */
static char *describe(uint64_t bytes, double rate)
{
	double left_ms = rate ? (progress.total - bytes) / rate : INFINITY;
	bool foreseeable = left_ms && left_ms < MOST_LEFT_MS;

	if (!progress.total || bytes > progress.total)
		return format("%s so far, %s/s", amount(bytes).text, amount(rate * 1e3).text);
	return format("%s of %s (%.0f%%), %s/s%s%s%s", amount(bytes).text,
		      amount(progress.total).text, floor(100.0 * bytes / progress.total),
		      amount(rate * 1e3).text, foreseeable ? ", " : "",
		      foreseeable ? human_time(left_ms).text : "", foreseeable ? " left" : "");
}

/* A job in the background would draw over what the user is typing. */
static bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

void progress_update(uint64_t bytes)
{
	int64_t now_ms = rdsx_now_ms();
	struct winsize window = {};
	char *line;

	if (!progress.wanted || now_ms < progress.due_ms)
		return;
	progress.due_ms = now_ms + REDRAW_MS;
	line = describe(bytes, recent_rate(bytes, now_ms));
	progress.on_screen = !in_background();
	/* A line that wraps cannot be drawn over. An unknown width is 0, and so cuts nothing. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	if (progress.on_screen)
		fprintf(stderr, "\r%.*s\033[K", window.ws_col - 1, line);
	free(line);
}

void progress_finish(const char *verb, uint64_t bytes, const char *operation, FILE *json_stream)
{
	double seconds = (rdsx_now_ms() - progress.started_ms ?: 1) / 1e3;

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
