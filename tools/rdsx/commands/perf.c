// SPDX-License-Identifier: GPL-2.0-only
#include "../cli/address.h"
#include "../cli/report.h"
#include "../perf/perf.h"
#include "../system/netlink.h"

static void run_perf(const struct options *options)
{
	if (options->listen && (options->mode || options->has_size || options->duration_ms ||
				options->sockets || options->from))
		die_usage("the caller chooses what is measured; see 'rdsx perf --help'");
	if (!options->listen && options->once)
		die_usage("--once needs --listen; see 'rdsx perf --help'");
	perf_check_options(options);
	/* Bad arguments are named first, with or without the module. */
	parse_peer(options->operand, PORT_REQUIRED, options->from);
	require_rdsx();
	if (options->listen)
		perf_listen(options);
	else
		perf_measure(options);
}

const struct command perf_command = {
	.name = "perf",
	.summary = "measure latency, datagram rate, RDMA bandwidth and atomics",
	.synopsis = "[--listen] [OPTION]... HOST:PORT",
	.help = "Measures against 'rdsx perf --listen HOST:PORT' on the peer, which serves one\n"
		"caller after another.\n\n"
		"  -l, --listen   be the far end\n"
		"  -o, --once     with --listen, exit when the first caller has finished\n"
		"  -m, --mode     latency, rate, write or read (default: these four in turn),\n"
		"                 or the atomics add or swap\n"
		"  -s, --size     of a datagram (default: 64), or of a Read or Write\n"
		"                 (default: 512KiB)\n"
		"  -n, --sockets  so many at once, each with a thread at both ends (default: 1)\n"
		"  -d, --duration seconds for each mode (default: 2)\n"
		"  -f, --from     the local address (default: the route's source)\n"
		"  -t, --timeout  give up on a silent listener (default: 30)\n",
	.letters = "dflmnost",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_perf,
};
