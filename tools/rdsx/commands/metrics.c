// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "../cli/command.h"
#include "../cli/report.h"
#include "../metrics/exposition.h"
#include "../metrics/metrics.h"
#include "../system/netlink.h"
#include "../transfer/draft.h"
#include "../transfer/file.h"

#define DEFAULT_LISTED	1024

/* Without the module that is the news, and an old file must not go on saying that all is well. */
static void write_metrics(FILE *out, size_t most_listed)
{
	bool loaded = rdsx_answers();

	write_gauge(out, "module_loaded", "Whether the rdsx module is loaded.", loaded);
	write_gauge(out, "metrics_timestamp_seconds", "When these were read.", time(NULL));
	if (!loaded)
		return;
	write_host_metrics(out);
	write_peer_metrics(out, most_listed);
}

static void run_metrics(const struct options *options)
{
	const char *path = options->operand;
	struct file file;
	int error;
	FILE *out;

	file_open(&file, path && strcmp(path, "-") ? path : NULL, false);
	out = fdopen(file.fd, "w");
	if (out)
		write_metrics(out, MIN(options->count ?: DEFAULT_LISTED, SIZE_MAX));
	if (!out || fflush(out) || ferror(out))
		error = errno;
	else
		error = file.is_draft ? draft_commit(file.fd) : 0;
	if (error)
		die("cannot write %s: %s", file.name, strerror(error));
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "print metrics for Prometheus",
	.synopsis = "[--count N] [FILE]",
	.help = "Prints metrics in the text format of Prometheus, or replaces FILE atomically\n"
		"for the textfile collector of node_exporter.\n\n"
		"  -c, --count    list at most N associations and paths (default: 1024)\n",
	.letters = "c",
	.max_operands = 1,
	.no_json = true,
	.run = run_metrics,
};
