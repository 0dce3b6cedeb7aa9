// SPDX-License-Identifier: GPL-2.0-only
/* reset and forget. */
#include <errno.h>
#include <string.h>

#include "../cli/command.h"
#include "../cli/report.h"
#include "../system/netlink.h"

static const char *why_not(int err)
{
	switch (-err) {
	case EPERM:
		return NEEDS_ADMIN;
	case ENOENT:
		return "there is no association with it; see 'rdsx peers'";
	case EBUSY:
		return "an open socket still uses it; stop its program, see 'rdsx ports'";
	default:
		return strerror(-err);
	}
}

static void act(enum rdsx_command command, const char *verb, const struct options *options)
{
	union rdsx_address peer = parse_address(options->operand, PORT_REFUSED);
	int err = act_on_peer(command, &peer);

	if (err)
		die("cannot %s %s: %s", verb, host_name(&peer).text, why_not(err));
}

static void run_reset(const struct options *options)
{
	act(RDSX_CMD_RESET, "reset", options);
}

static void run_forget(const struct options *options)
{
	act(RDSX_CMD_FORGET, "forget", options);
}

const struct command reset_command = {
	.name = "reset",
	.summary = "break the connections to a peer",
	.synopsis = "PEER",
	.help = "Breaks every connection to PEER. They come back when they are needed, and no\n"
		"datagram is lost. Prints nothing on success. Needs CAP_NET_ADMIN.\n\n",
	.letters = "",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_reset,
};

const struct command forget_command = {
	.name = "forget",
	.summary = "free all that is kept of a peer that has left",
	.synopsis = "PEER",
	.help = "Frees every association with PEER, unless an open socket uses it. A peer that\n"
		"is still there may then deliver datagrams twice. Prints nothing on success.\n"
		"Needs CAP_NET_ADMIN.\n\n",
	.letters = "",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_forget,
};
