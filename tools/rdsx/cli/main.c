// SPDX-License-Identifier: GPL-2.0-only
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "output.h"
#include "report.h"

static const struct command *const commands[] = {
	&peers_command,
	&ports_command,
	&regions_command,
	&stats_command,
	&metrics_command,
	&monitor_command,
	&ping_command,
	&perf_command,
	&reset_command,
	&forget_command,
	&rail_command,
	&doctor_command,
	&selftest_command,
	&send_command,
	&recv_command,
	&publish_command,
	&watch_command,
	NULL
};

static void list_commands(void)
{
	puts("Usage: rdsx [--json] COMMAND [ARGUMENT]...\n");
	for (int i = 0; commands[i]; i++)
		printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
	puts("\n" JSON_HELP HELP_HELP "  -V, --version  print the version\n\n"
	     "A size is in bytes, or has a unit: k, M and G are 1024-fold, like KiB, and kB, MB\n"
	     "and GB are 1000-fold. A time is in seconds, or has one of ms, s, m and h.\n"
	     "'rdsx COMMAND --help' describes a command.");
}

static void print_version(json_object *document)
{
	printf("rdsx %s\n", get_text(document, "version"));
}

static void show_version(void)
{
	json_object *document = new_object();

	put_text(document, "version", RDSX_VERSION);
	show(document, print_version);
}

static const struct command *find_command(const char *name)
{
	for (int i = 0; commands[i]; i++)
		if (!strcasecmp(commands[i]->name, name))
			return commands[i];
	die_usage("unknown command '%s'; see 'rdsx --help'", name);
}

int main(int argc, char **argv)
{
	const struct command *command;
	struct options options = {};
	int first;

	setlocale(LC_CTYPE, "C.UTF-8");
	first = parse_leading_options(argc, argv, &options);
	if (!options.help && first < argc && !strcasecmp(argv[first], "help")) {
		if (argv[first + 1] && *argv[first + 1] != '-')
			describe_command(find_command(argv[first + 1]));
		else
			list_commands();
		return 0;
	}
	if (options.help) {
		list_commands();
		return 0;
	}
	if (options.version) {
		show_version();
		return 0;
	}
	if (first == argc)
		die_usage("no command given; see 'rdsx --help'");
	command = find_command(argv[first]);
	parse_options(command, argc - first, argv + first, &options);
	command->run(&options);
	return 0;
}
