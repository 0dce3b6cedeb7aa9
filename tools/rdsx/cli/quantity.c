// SPDX-License-Identifier: GPL-2.0-only
/* Numbers, sizes and times, as people type them. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "quantity.h"
#include "report.h"

#define BLANKS		" \t\r\n"
/* A double holds every whole number up to this. */
#define MAX_BYTES	0x1p53

struct unit {
	const char *names;	/* separated by blanks */
	double factor;
};

/* As in dd(1), but in either letter case. */
static const struct unit size_units[] = {
	{ "b byte bytes", 1 },
	{ "k ki kib", 0x1p10 }, { "kb", 1e3 },
	{ "m mi mib", 0x1p20 }, { "mb", 1e6 },
	{ "g gi gib", 0x1p30 }, { "gb", 1e9 },
	{ "t ti tib", 0x1p40 }, { "tb", 1e12 },
	{}
};

static const struct unit time_units[] = {
	{ "ms msec msecs", 0.001 },
	{ "s sec secs second seconds", 1 },
	{ "m min mins minute minutes", 60 },
	{ "h hr hrs hour hours", 3600 },
	{}
};

static bool is_among(const char *word, size_t length, const char *names)
{
	for (; *names; names += strspn(names, " ")) {
		size_t name_length = strcspn(names, " ");

		if (name_length == length && !strncasecmp(word, names, length))
			return true;
		names += name_length;
	}
	return false;
}

/* Returns NAN, which is in no range, unless @text is a number with one of @units or none. */
static double scaled(const char *text, const struct unit *units)
{
	char *word;
	double number = strtod(text, &word);
	size_t length;

	if (word == text)
		return NAN;
	word += strspn(word, BLANKS);
	length = strcspn(word, BLANKS);
	if (!length)
		return number;
	if (word[length + strspn(word + length, BLANKS)])
		return NAN;
	for (; units->names; units++)
		if (is_among(word, length, units->names))
			return number * units->factor;
	return NAN;
}

uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	uint64_t number;
	char *end;

	errno = 0;
	/* A TOS is often written in hex. Base 0 would take 010 for octal. */
	number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || end[strspn(end, BLANKS)] || errno ||
	    number < least || number > most)
		die_usage("bad %s '%s'; give a whole number from %ju to %ju",
			  what, text, (uintmax_t)least, (uintmax_t)most);
	return number;
}

/* Returns bytes. Each command has its own range. */
uint64_t parse_size(const char *what, const char *text)
{
	double bytes = scaled(text, size_units);

	if (bytes > MAX_BYTES)
		die_usage("bad %s '%s'; that is too large", what, text);
	/* 1.1k is rounded, but 1.5 has lost its unit. */
	if (!(bytes >= 0) || (bytes != round(bytes) && bytes == strtod(text, NULL)))
		die_usage("bad %s '%s'; give whole bytes, or a size such as 8k or 1.5MiB",
			  what, text);
	return round(bytes);
}

/* Returns milliseconds. */
int parse_time(const char *what, const char *text, int least_ms, int most_s)
{
	double seconds = scaled(text, time_units);

	if (!(seconds >= least_ms / 1e3 && seconds <= most_s))
		die_usage("bad %s '%s'; give %g to %d seconds, or such a time in ms, m or h",
			  what, text, least_ms / 1e3, most_s);
	return round(seconds * 1000);
}
