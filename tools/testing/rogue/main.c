// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer that breaks the rules of Documentation/wire.rst, to test our own rdsx.
 *
 * ROGUE and INNOCENT are two addresses of one device on this host, which has no
 * RDS module loaded. From the second it keeps the rules, and talks to the witness
 * that must already run at TARGET with the same three addresses. No case starts
 * before that has answered.
 */

#include <err.h>
#include <string.h>

#include "trial.h"

static void flow_cases(void)
{
	piece_cases();
	note_cases();
	lane_cases();
}

static void call_and_answer_cases(void)
{
	call_cases();
	answer_cases();
}

static const struct group {
	const char *name;
	void (*run)(void);
	__u8 more_features;	/* that the rogue offers */
} groups[] = {
	{ "handshakes", handshake_cases, 0 },
	{ "frames", frame_cases, 0 },
	{ "keys", key_cases, 0 },
	{ "limits", limit_cases, 0 },
	{ "flows", flow_cases, FEATURE_FLOWS },
	{ "calls", call_and_answer_cases, FEATURE_FLOWS | FEATURE_CALLS },
	{ "rails", rail_cases, FEATURE_FLOWS | FEATURE_CALLS | FEATURE_RAILS },
};

static const struct group *find_group(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if (!strcmp(name, groups[i].name))
			return &groups[i];
	errx(2, "no group is called '%s': give %s", name,
	     "handshakes, frames, keys, limits, flows, calls or rails");
}

int main(int argc, char **argv)
{
	const struct group *group;
	struct sockaddr_in target;

	if (argc != 5)
		errx(2, "give three addresses and a group: rogue TARGET ROGUE INNOCENT GROUP");
	target = parse_address(argv[1]);
	conn_init(&rogue, "rogue", parse_address(argv[2]), target);
	conn_init(&innocent, "innocent", parse_address(argv[3]), target);
	group = find_group(argv[4]);
	rogue.more_features = group->more_features;
	if (rogue.qp.local.sin_addr.s_addr == innocent.qp.local.sin_addr.s_addr)
		errx(2, "ROGUE and INNOCENT are the same: give the device a second address");

	setvbuf(stdout, NULL, _IOLBF, 0);
	device_open(rogue.qp.local);
	trials_begin();
	group->run();
	return trials_end();
}
