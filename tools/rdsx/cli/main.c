// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "report.h"

static const struct command *const commands[] = {
	&send_command,
	&recv_command,
	&publish_command,
	&watch_command,
	NULL
};

static void list_commands(void)
{
	puts("Usage: rdsx COMMAND [ARGUMENT]...\n");
	for (int i = 0; commands[i]; i++)
		printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
	puts("\n'rdsx COMMAND --help' describes one.");
}

static const struct command *find_command(const char *name)
{
	for (int i = 0; commands[i]; i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	die_usage("unknown command '%s'; see 'rdsx --help'", name);
}

int main(int argc, char **argv)
{
	const struct command *command;
	struct options options = {};

	if (argc < 2)
		die_usage("no command given; see 'rdsx --help'");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		list_commands();
		return 0;
	}
	command = find_command(argv[1]);
	parse_options(command, argc - 1, argv + 1, &options);
	command->run(&options);
	return 0;
}
