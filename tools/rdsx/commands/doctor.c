// SPDX-License-Identifier: GPL-2.0-only
#include "../cli/command.h"
#include "../doctor/checks.h"
#include "../doctor/finding.h"
#include "../transfer/ping.h"

static void run_doctor(const struct options *options)
{
	union rdsx_address peer, from;
	bool loaded;

	if (options->from)
		from = parse_address(options->from, PORT_OPTIONAL);
	if (options->operand)
		peer = parse_peer(options->operand, PORT_OPTIONAL, options->from);
	loaded = check_module();
	check_memlock();
	if (loaded)
		check_regions();
	if (loaded && options->operand)
		check_peer(&peer, options->from ? &from : NULL,
			   options->timeout_ms ?: PING_TIMEOUT_MS);
	else if (loaded && options->from)
		check_address(&from);
	else if (loaded)
		check_any_address();
	if (loaded)
		check_rails();
	show_findings();
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "say why it does not work, and what fixes it",
	.synopsis = "[--from LOCAL] [--timeout SECONDS] [PEER[:PORT]]",
	.help = "Checks the module, the memlock limit, the regions, the RDMA device, PEER and\n"
		"its PORT, and then the rails and their routing. Run it as the user whose\n"
		"program fails. It changes no setting, and exits with 1 if a check has failed.\n"
		"A warning is no failure.\n\n"
		"  -f, --from     the local address (default: the route's source, or any)\n"
		"  -t, --timeout  wait so long for PEER (default: 10)\n",
	.letters = "ft",
	.max_operands = 1,
	.run = run_doctor,
};
