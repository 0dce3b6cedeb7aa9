/* SPDX-License-Identifier: GPL-2.0-only */
/* The text format of Prometheus. */
#ifndef RDSX_METRICS_EXPOSITION_H
#define RDSX_METRICS_EXPOSITION_H

#include <stdint.h>
#include <stdio.h>

#include "../cli/json.h"

#define COUNTER	"counter"
#define GAUGE	"gauge"

/**
 * struct family - the series that share a name
 * @out: where they go
 * @name: without the prefix "rdsx_"
 * @decimals: a value is in so many decimal places of the unit, as 3 for ms of seconds
 */
struct family {
	FILE *out;
	char name[80];
	int decimals;
};

/**
 * struct labels - what tells one series from the others of its family
 * @record: has the values of @keys; may be NULL
 * @keys: of @record, ending with NULL. Each is also the name of its label.
 * @name: of one more label, or NULL
 * @value: of that
 */
struct labels {
	json_object *record;
	const char *const *keys;
	const char *name;
	const char *value;
};

/* The family's name is @stem and @ending together. */
struct family begin_family(FILE *out, const char *stem, const char *ending, const char *type,
			   const char *help);
void add_series(const struct family *family, struct labels labels, uint64_t value);
void write_gauge(FILE *out, const char *name, const char *help, uint64_t value);

#endif
