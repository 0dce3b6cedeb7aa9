/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_COMMAND_H
#define RDSX_CLI_COMMAND_H

#include <stdbool.h>
#include <stdint.h>

/* Every subcommand's arguments. What was not given is zero. */
struct options {
	const char *address;	/* the first operand */
	const char *file;	/* the second */
	const char *from;
	bool read;
	bool once;
	uint64_t count;
	int timeout_ms;
};

/**
 * struct command - a subcommand
 * @name: as typed
 * @summary: its line in the list of subcommands
 * @synopsis: its arguments
 * @help: the rest of its --help
 * @letters: the short forms of the options that it takes
 * @min_operands: how many operands it needs
 * @max_operands: how many it takes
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
	void (*run)(const struct options *options);
};

extern const struct command send_command, recv_command, publish_command, watch_command;

uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most);
void parse_options(const struct command *command, int argc, char **argv,
		   struct options *options);

#endif
