// SPDX-License-Identifier: GPL-2.0-only
/* The report for a bug ticket. Nothing that holds a key or a cookie is given to this file. */
#include <stdlib.h>

#include "facts.h"
#include "report.h"

#define NAME_WIDTH	15
#define INDENT		(2 + 8 + NAME_WIDTH + 1)

json_object *new_verdict(const char *check)
{
	json_object *verdict = new_object();

	put_text(verdict, "check", check);
	return verdict;
}

void put_passed(json_object *verdict, const char *detail)
{
	put_text(verdict, "status", "ok");
	put_text(verdict, "detail", detail);
}

void put_skipped(json_object *verdict, const char *reason)
{
	put_text(verdict, "status", "skipped");
	put_text(verdict, "detail", reason);
}

void put_failed(json_object *verdict, const char *problem, const char *expected,
		const char *seen)
{
	put_text(verdict, "status", "failed");
	put_text(verdict, "problem", problem);
	put_text(verdict, "expected", expected);
	put_text(verdict, "seen", seen);
}

bool has_failed(json_object *verdict)
{
	return text_is(verdict, "status", "failed");
}

static void print_line(json_object *verdict, const char *key)
{
	char *text = printable(get_text(verdict, key));

	if (get(verdict, key))
		printf("%*s%s: %s\n", INDENT, "", key, text);
	free(text);
}

static void print_counters(json_object *counters)
{
	if (!counters || !json_object_object_length(counters))
		return;
	printf("%*scounters:", INDENT, "");
	json_object_object_foreach(counters, name, value)
		printf(" %s=%s", name, json_object_get_string(value));
	putchar('\n');
}

static void print_verdict(json_object *verdict)
{
	bool failed = has_failed(verdict);
	char *text = printable(get_text(verdict, failed ? "problem" : "detail"));

	printf("  %-7s %-*s %s\n", failed ? "FAILED" : get_text(verdict, "status"), NAME_WIDTH,
	       get_text(verdict, "check"), text);
	free(text);
	if (!failed)
		return;
	print_line(verdict, "expected");
	print_line(verdict, "seen");
	print_line(verdict, "try");
	print_counters(get(verdict, "counters"));
}

static void print_heading(const char *words, json_object *device, const char *key)
{
	char *name = printable(get_text(device, key));

	printf("\n%s%s%s\n", words, get(device, key) ? " at " : "", get(device, key) ? name : "");
	free(name);
}

static void print_device(json_object *device)
{
	json_object *verdicts = get(device, "checks"), *peer = get(device, "peer");

	print_heading("Device", device, "local");
	print_device_facts(device);
	if (peer) {
		print_heading("Peer", device, "remote");
		print_host_facts(peer);
		print_device_facts(peer);
	}
	putchar('\n');
	for (size_t i = 0; i < length_of(verdicts); i++)
		print_verdict(item_at(verdicts, i));
}

static void print_report(json_object *report)
{
	printf("rdsx selftest, %s\n", get_text(report, "time"));
	print_host_facts(report);
	for (size_t i = 0; i < length_of(get(report, "devices")); i++)
		print_device(item_at(get(report, "devices"), i));
	printf("\n%s ok, %s failed, %s skipped\n", get_text(report, "ok"),
	       get_text(report, "failed"), get_text(report, "skipped"));
}

/* Of one @check, or with NULL of all. */
static uint64_t count_verdicts(json_object *devices, const char *check, const char *status)
{
	uint64_t count = 0;

	for (size_t i = 0; i < length_of(devices); i++) {
		json_object *verdicts = get(item_at(devices, i), "checks");

		for (size_t j = 0; j < length_of(verdicts); j++)
			count += text_is(item_at(verdicts, j), "status", status) &&
				 (!check || text_is(item_at(verdicts, j), "check", check));
	}
	return count;
}

/* Ends the process. It is a failure too if no region could be tried. */
noreturn void show_report(json_object *devices)
{
	bool healthy = count_verdicts(devices, "registration", "ok") &&
		       !count_verdicts(devices, NULL, "failed");
	json_object *report = new_object();

	put_flag(report, "healthy", healthy);
	put_number(report, "ok", count_verdicts(devices, NULL, "ok"));
	put_number(report, "failed", count_verdicts(devices, NULL, "failed"));
	put_number(report, "skipped", count_verdicts(devices, NULL, "skipped"));
	put_time(report);
	put_host_facts(report);
	json_object_object_add(report, "devices", devices);
	show_and_exit(report, print_report);
}
