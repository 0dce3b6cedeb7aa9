// SPDX-License-Identifier: GPL-2.0-only
#include "../cli/command.h"
#include "../cli/report.h"
#include "../selftest/report.h"
#include "../selftest/survey.h"
#include "../selftest/target.h"

#define DEFAULT_PORT	7357
#define DEFAULT_MS	55000
/* So many waits may be in vain before the time is up. */
#define WAITS		5
/* More than 1024 pages, and within the usual RLIMIT_MEMLOCK of 8 MiB. */
#define DEFAULT_LARGE	(5 << 20)
#define LEAST_LARGE	(3 << 20)
#define MOST_LARGE	(1024 << 20)

static void check_options(const struct options *options)
{
	if (options->listen && !options->operand)
		die_usage("--listen needs an address of this host; see 'rdsx selftest --help'");
	if (options->listen && (options->from || options->has_tos || options->timeout_ms))
		die_usage("the caller chooses how it is tested; see 'rdsx selftest --help'");
	if (options->has_tos && !options->tos)
		die_usage("bad --tos '0'; other programs use that, so give 1 to 255");
	if (options->has_size && (options->size < LEAST_LARGE || options->size > MOST_LARGE))
		die_usage("bad --size of %ju bytes; give %s to %s", (uintmax_t)options->size,
			  human_bytes(LEAST_LARGE).text, human_bytes(MOST_LARGE).text);
}

static union rdsx_address through_device(union rdsx_address address)
{
	if (is_loopback(&address))
		die_usage("%s is served in memory; give the address of an RDMA device",
			  host_name(&address).text);
	return address;
}

static union rdsx_address parse_listener(const struct options *options)
{
	union rdsx_address address = parse_peer(options->operand, PORT_OPTIONAL, options->from);

	if (!rdsx_address_port(&address))
		rdsx_address_set_port(&address, DEFAULT_PORT);
	return through_device(address);
}

static void run_selftest(const struct options *options)
{
	int total_ms = options->timeout_ms ?: DEFAULT_MS;
	static struct trial trial;
	struct association *ends = &trial.association;
	int64_t deadline_ms;

	check_options(options);
	if (options->from)
		ends->local = through_device(parse_address(options->from, PORT_REFUSED));
	if (options->operand)
		ends->remote = parse_listener(options);
	require_rdsx();
	trial.large_bytes = options->size ?: DEFAULT_LARGE;
	if (options->listen)
		serve_selftests(must_open_bound(&ends->remote), trial.large_bytes);
	if (options->operand && !options->from)
		ends->local = choose_source(NULL, &ends->remote);
	ends->tos = options->tos;
	trial.with_peer = options->operand;
	trial.patience_ms = total_ms / WAITS;
	deadline_ms = rdsx_now_ms() + total_ms;
	show_report(options->operand || options->from ? test_address(&trial, deadline_ms) :
		    test_every_device(&trial, deadline_ms));
}

const struct command selftest_command = {
	.name = "selftest",
	.summary = "try what rdsx assumes of an adapter, and print a report",
	.synopsis = "[--listen] [OPTION]... [HOST[:PORT]]",
	.help = "Tries connections, registration, invalidation, Writes, Reads, atomics, large\n"
		"regions and rails. Without HOST, each RDMA device connects to itself. With it,\n"
		"they cross the wire to 'rdsx selftest --listen HOST' on that peer. It uses a TOS\n"
		"that no other program has, changes no setting, and exits with 1 if a check has\n"
		"failed. The report has no key in it. PORT is 7357 by default.\n\n"
		"  -l, --listen   be the far end, for one caller after another\n"
		"  -f, --from     the local address (default: the route's source, or each device)\n"
		"  -Q, --tos      1 to 255; on RoCE it selects the traffic class (default: an\n"
		"                 unused one with DSCP 0, or on InfiniBand with service level 0)\n"
		"  -s, --size     of the large region, or with --listen the most that is\n"
		"                 lent (default: 5MiB)\n"
		"  -t, --timeout  seconds for the whole run (default: 55)\n",
	.letters = "flQst",
	.max_operands = 1,
	.run = run_selftest,
};
