// SPDX-License-Identifier: GPL-2.0-only
#include <stdbool.h>

#include "../cli/output.h"
#include "exposition.h"

struct family begin_family(FILE *out, const char *stem, const char *ending, const char *type,
			   const char *help)
{
	struct family family = { .out = out };

	snprintf(family.name, sizeof(family.name), "%s%s", stem, ending);
	fprintf(out, "# HELP rdsx_%s %s\n# TYPE rdsx_%s %s\n",
		family.name, help, family.name, type);
	return family;
}

/* An administrator names devices and interfaces. Records hold only valid UTF-8. */
static void write_label(FILE *out, bool first, const char *name, const char *value)
{
	fprintf(out, "%c%s=\"", first ? '{' : ',', name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\' || *value == '\n')
			putc('\\', out);
		putc(*value == '\n' ? 'n' : *value, out);
	}
	putc('"', out);
}

static void write_labels(FILE *out, struct labels labels)
{
	size_t count = 0;

	for (const char *const *key = labels.keys; key && *key; key++)
		if (get(labels.record, *key))
			write_label(out, !count++, *key, get_text(labels.record, *key));
	if (labels.name)
		write_label(out, !count++, labels.name, labels.value);
	if (count)
		putc('}', out);
}

void add_series(const struct family *family, struct labels labels, uint64_t value)
{
	uintmax_t unit = 1;

	for (int i = 0; i < family->decimals; i++)
		unit *= 10;
	fprintf(family->out, "rdsx_%s", family->name);
	write_labels(family->out, labels);
	fprintf(family->out, " %ju", value / unit);
	if (family->decimals)
		fprintf(family->out, ".%0*ju", family->decimals, value % unit);
	putc('\n', family->out);
}

/* A whole family, of one series with no labels. */
void write_gauge(FILE *out, const char *name, const char *help, uint64_t value)
{
	struct family family = begin_family(out, name, "", GAUGE, help);

	add_series(&family, (struct labels){}, value);
}
