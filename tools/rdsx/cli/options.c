// SPDX-License-Identifier: GPL-2.0-only
/* One parser, so that an option means the same in every subcommand. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "report.h"

#define MAX_TIMEOUT_S (24 * 60 * 60)

static const char short_options[] = ":c:f:hort:w";
static const struct option long_options[] = {
	{ "count", required_argument, NULL, 'c' },
	{ "from", required_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ "once", no_argument, NULL, 'o' },
	{ "read", no_argument, NULL, 'r' },
	{ "timeout", required_argument, NULL, 't' },
	{ "write", no_argument, NULL, 'w' },
	{}
};

uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || number < least || number > most)
		die_usage("bad %s '%s'; give a whole number from %ju to %ju",
			  what, text, (uintmax_t)least, (uintmax_t)most);
	return number;
}

static void store_option(int letter, struct options *options)
{
	switch (letter) {
	case 'c':
		options->count = parse_number("--count", optarg, 1, INT64_MAX);
		break;
	case 'f':
		options->from = optarg;
		break;
	case 'o':
		options->once = true;
		break;
	case 'r':
	case 'w':
		options->read = letter == 'r';
		break;
	case 't':
		options->timeout_ms = 1000 * parse_number("--timeout", optarg, 1, MAX_TIMEOUT_S);
		break;
	}
}

static void check_option(const struct command *command, int letter, const char *word)
{
	if (letter == 'h') {
		printf("Usage: rdsx %s %s\n\n%s", command->name, command->synopsis, command->help);
		exit(0);
	}
	if (letter == ':')
		die_usage("%s needs a value; see 'rdsx %s --help'", word, command->name);
	if (letter == '?')
		die_usage("unknown option '%s'; see 'rdsx %s --help'", word, command->name);
	for (const struct option *option = long_options; option->name; option++)
		if (option->val == letter && !strchr(command->letters, letter))
			die_usage("--%s does not apply here; see 'rdsx %s --help'",
				  option->name, command->name);
}

void parse_options(const struct command *command, int argc, char **argv,
		   struct options *options)
{
	int letter, operands;

	while ((letter = getopt_long(argc, argv, short_options, long_options, NULL)) >= 0) {
		check_option(command, letter, argv[optind - 1]);
		store_option(letter, options);
	}
	operands = argc - optind;
	if (operands < command->min_operands || operands > command->max_operands)
		die_usage("usage: rdsx %s %s", command->name, command->synopsis);
	if (operands > 0)
		options->address = argv[optind];
	if (operands > 1 && strcmp(argv[optind + 1], "-"))
		options->file = argv[optind + 1];
}
