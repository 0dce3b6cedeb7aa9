/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_COMMAND_H
#define RDSX_CLI_COMMAND_H

#include <stdbool.h>
#include <stdint.h>

#include "quantity.h"

#define MAX_SOCKETS	64

#define JSON_HELP	"  -j, --json     print JSON, one document a line\n"
#define HELP_HELP	"  -h, --help     print this\n"

/* Every subcommand's arguments. What was not given is zero. */
struct options {
	const char *operand;	/* the first */
	const char *file;	/* the second */
	char *const *operands;	/* all, and then NULL */
	const char *from;
	const char *mode;
	bool all;
	bool brief;
	bool help;
	bool listen;
	bool read;
	bool write;
	bool once;
	bool version;
	bool has_size;
	bool has_tos;
	uint64_t count;
	uint64_t size;
	unsigned int sockets;
	int duration_ms;
	int interval_ms;
	int timeout_ms;
	uint8_t tos;
};

/**
 * struct command - a subcommand
 * @name: as typed
 * @summary: its line in the list of subcommands
 * @synopsis: its arguments
 * @help: the rest of its --help
 * @letters: the short forms of the options that it takes, beside the common ones
 * @min_operands: how many operands it needs
 * @max_operands: how many it takes
 * @least_timeout_ms: the shortest --timeout, if that is not a second
 * @no_json: it has a format of its own, and refuses --json
 * @run: returns only on success
 */
struct command {
	const char *name;
	const char *summary;
	const char *synopsis;
	const char *help;
	const char *letters;
	int min_operands;
	int max_operands;
	int least_timeout_ms;
	bool no_json;
	void (*run)(const struct options *options);
};

extern const struct command peers_command, ports_command, regions_command, stats_command;
extern const struct command monitor_command, ping_command, perf_command, doctor_command;
extern const struct command reset_command, forget_command, rail_command, selftest_command;
extern const struct command send_command, recv_command, publish_command, watch_command;
extern const struct command metrics_command;

void describe_command(const struct command *command);
int parse_leading_options(int argc, char **argv, struct options *options);
void parse_options(const struct command *command, int argc, char **argv,
		   struct options *options);

#endif
