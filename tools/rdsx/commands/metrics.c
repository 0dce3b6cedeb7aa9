// SPDX-License-Identifier: GPL-2.0-only
#include "../cli/command.h"
#include "../cli/report.h"

static void run_metrics(const struct options *options)
{
	(void)options;
	die("there are no metrics yet; use 'rdsx stats'");
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "print metrics for Prometheus",
	.synopsis = "[FILE]",
	.help = "Prints metrics in the text format of Prometheus, or replaces FILE atomically\n"
		"for the textfile collector of node_exporter.\n\n",
	.letters = "",
	.max_operands = 1,
	.no_json = true,
	.run = run_metrics,
};
