// SPDX-License-Identifier: GPL-2.0-only
/* One parser, so that an option means the same in every subcommand. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "output.h"
#include "report.h"

#define MAX_DURATION_S	60
#define BLANKS		" \t\r\n"

static const char short_options[] = ":ac:d:f:hi:jlm:oQ:rs:t:Vw";
static const struct option long_options[] = {
	{ "all", no_argument, NULL, 'a' },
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
	{ "timeout", required_argument, NULL, 't' },
	{ "tos", required_argument, NULL, 'Q' },
	{ "version", no_argument, NULL, 'V' },
	{ "write", no_argument, NULL, 'w' },
	{}
};

uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || end[strspn(end, BLANKS)] || errno ||
	    number < least || number > most)
		die_usage("bad %s '%s'; give a whole number from %ju to %ju",
			  what, text, (uintmax_t)least, (uintmax_t)most);
	return number;
}

/* Returns milliseconds. */
int parse_seconds(const char *what, const char *text, int most)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end[strspn(end, BLANKS)] || !(seconds >= 0.001 && seconds <= most))
		die_usage("bad %s '%s'; give seconds, from 0.001 to %d", what, text, most);
	return seconds * 1000 + 0.5;
}

static void store_option(int letter, struct options *options)
{
	switch (letter) {
	case 'a':
		options->all = true;
		break;
	case 'c':
		options->count = parse_number("--count", optarg, 1, INT64_MAX);
		break;
	case 'd':
		options->duration_ms = parse_seconds("--duration", optarg, MAX_DURATION_S);
		break;
	case 'f':
		options->from = optarg;
		break;
	case 'h':
		options->help = true;
		break;
	case 'i':
		options->interval_ms = parse_seconds("--interval", optarg, MAX_SECONDS);
		break;
	case 'j':
		as_json = true;
		break;
	case 'l':
		options->listen = true;
		break;
	case 'm':
		options->mode = optarg;
		break;
	case 'o':
		options->once = true;
		break;
	case 'Q':
		options->tos = parse_number("--tos", optarg, 1, UINT8_MAX);
		break;
	case 'r':
	case 'w':
		options->read = letter == 'r';
		break;
	case 's':
		options->size = parse_number("--size", optarg, 1, INT32_MAX);
		break;
	case 'V':
		options->version = true;
		break;
	case 't':
		options->timeout_ms = 1000 * parse_number("--timeout", optarg, 1, MAX_SECONDS);
		break;
	}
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
		store_option(letter, options);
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
		store_option(letter, options);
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
