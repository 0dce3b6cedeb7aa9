// SPDX-License-Identifier: GPL-2.0-only
/* One parser, so that an option means the same in every subcommand. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "output.h"
#include "report.h"

#define MAX_DURATION_S	60
/* The keep-alives of a session need so long. */
#define LEAST_TIMEOUT_MS 1000

static const char short_options[] = ":abc:d:f:hi:jlm:n:oQ:rs:t:Vw";
static const struct option long_options[] = {
	{ "all", no_argument, NULL, 'a' },
	{ "brief", no_argument, NULL, 'b' },
	{ "count", required_argument, NULL, 'c' },
	{ "duration", required_argument, NULL, 'd' },
	{ "from", required_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ "interval", required_argument, NULL, 'i' },
	{ "json", no_argument, NULL, 'j' },
	{ "listen", no_argument, NULL, 'l' },
	{ "mode", required_argument, NULL, 'm' },
	{ "once", no_argument, NULL, 'o' },
	{ "read", no_argument, NULL, 'r' },
	{ "size", required_argument, NULL, 's' },
	{ "sockets", required_argument, NULL, 'n' },
	{ "timeout", required_argument, NULL, 't' },
	{ "tos", required_argument, NULL, 'Q' },
	{ "version", no_argument, NULL, 'V' },
	{ "write", no_argument, NULL, 'w' },
	{}
};

static void store_value(int letter, const struct command *command, struct options *options)
{
	switch (letter) {
	case 'c':
		options->count = parse_number("--count", optarg, 1, INT64_MAX);
		break;
	case 'd':
		options->duration_ms = parse_time("--duration", optarg, 1, MAX_DURATION_S);
		break;
	case 'f':
		options->from = optarg;
		break;
	case 'i':
		options->interval_ms = parse_time("--interval", optarg, 1, MAX_SECONDS);
		break;
	case 'm':
		options->mode = optarg;
		break;
	case 'n':
		options->sockets = parse_number("--sockets", optarg, 1, MAX_SOCKETS);
		break;
	case 'Q':
		options->tos = parse_number("--tos", optarg, 0, UINT8_MAX);
		break;
	case 's':
		options->size = parse_size("--size", optarg);
		break;
	case 't':
		options->timeout_ms = parse_time("--timeout", optarg,
						 command->least_timeout_ms ?: LEAST_TIMEOUT_MS,
						 MAX_SECONDS);
		break;
	}
}

static void store_flag(int letter, struct options *options)
{
	as_json |= letter == 'j';
	options->all |= letter == 'a';
	options->brief |= letter == 'b';
	options->help |= letter == 'h';
	options->listen |= letter == 'l';
	options->once |= letter == 'o';
	options->read |= letter == 'r';
	options->write |= letter == 'w';
	options->version |= letter == 'V';
	options->has_size |= letter == 's';
	options->has_tos |= letter == 'Q';
}

void describe_command(const struct command *command)
{
	printf("Usage: rdsx %s%s%s\n\n%s%s" HELP_HELP, command->name,
	       *command->synopsis ? " " : "", command->synopsis, command->help,
	       command->no_json ? "" : JSON_HELP);
}

static void check_option(const struct command *command, int letter, const char *word)
{
	if (letter == 'h') {
		describe_command(command);
		exit(0);
	}
	if (letter == ':')
		die_usage("%s needs a value; see 'rdsx %s --help'", word, command->name);
	/* Within a word of several letters, @word is still the one before. */
	if (letter == '?' && optopt && !strchr(short_options, optopt))
		die_usage("unknown option '-%c'; see 'rdsx %s --help'", optopt, command->name);
	if (letter == '?')
		die_usage("unknown option '%s'; see 'rdsx %s --help'", word, command->name);
	for (const struct option *option = long_options; option->name; option++)
		if (option->val == letter && letter != 'j' && !strchr(command->letters, letter))
			die_usage("--%s does not apply here; see 'rdsx %s --help'",
				  option->name, command->name);
}

/* Those before the subcommand. Returns the index of that. */
int parse_leading_options(int argc, char **argv, struct options *options)
{
	int letter, word = optind;

	while ((letter = getopt_long(argc, argv, "+:hjV", long_options, NULL)) >= 0) {
		if (!strchr("hjV", letter))
			die_usage("'%s' cannot come before the command; see 'rdsx --help'",
				  argv[word]);
		store_flag(letter, options);
		word = optind;
	}
	return optind;
}

void parse_options(const struct command *command, int argc, char **argv,
		   struct options *options)
{
	int letter, operands;

	/* 0, unlike 1, makes getopt forget the "+" of the first pass. */
	optind = 0;
	while ((letter = getopt_long(argc, argv, short_options, long_options, NULL)) >= 0) {
		check_option(command, letter, argv[optind - 1]);
		store_flag(letter, options);
		store_value(letter, command, options);
	}
	if (as_json && command->no_json)
		die_usage("--json does not apply here; see 'rdsx %s --help'", command->name);
	operands = argc - optind;
	if (operands < command->min_operands || operands > command->max_operands)
		die_usage("usage: rdsx %s %s", command->name, command->synopsis);
	options->operands = argv + optind;
	if (operands > 0)
		options->operand = argv[optind];
	if (operands > 1 && strcmp(argv[optind + 1], "-"))
		options->file = argv[optind + 1];
}
