// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "finding.h"

static struct json_object *findings;
static bool healthy = true;

static const char *status_of(const struct finding *finding)
{
	if (finding->problem)
		return finding->warning ? "warning" : "failed";
	return finding->unknown ? "unknown" : "ok";
}

bool add_finding(const struct finding *finding)
{
	json_object *entry = new_object();

	put_text(entry, "check", finding->check);
	put_text(entry, "status", status_of(finding));
	if (finding->problem)
		put_text(entry, "problem", finding->problem);
	put_text(entry, "detail", finding->detail);
	if (finding->cure || finding->next) {
		put_text(entry, finding->cure ? "cure" : "next", finding->cure ?: finding->next);
		put_text(entry, "where", finding->at_peer ? "peer" : "here");
	}
	findings = findings ?: new_array();
	json_object_array_add(findings, entry);
	healthy = healthy && (!finding->problem || finding->warning);
	return !finding->problem;
}

static void print_command(json_object *entry, const char *key)
{
	char *command = printable(get_text(entry, key));

	if (get(entry, key))
		printf("%17s%s%s: %s\n", "", key,
		       text_is(entry, "where", "peer") ? ", on the peer" : "", command);
	free(command);
}

static void print_findings(json_object *report)
{
	for (size_t i = 0; i < length_of(get(report, "findings")); i++) {
		json_object *entry = item_at(get(report, "findings"), i);
		char *detail = printable(get_text(entry, "detail"));

		printf("%-7s %-8s %s\n", get_text(entry, "status"), get_text(entry, "check"),
		       detail);
		print_command(entry, "cure");
		print_command(entry, "next");
		free(detail);
	}
}

noreturn void show_findings(void)
{
	json_object *report = new_object();

	put_flag(report, "healthy", healthy);
	json_object_object_add(report, "findings", findings);
	show_and_exit(report, print_findings);
}
