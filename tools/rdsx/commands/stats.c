// SPDX-License-Identifier: GPL-2.0-only
#include <poll.h>
#include <stdlib.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/report.h"
#include "../system/counters.h"

#define NAME_WIDTH 26

static bool zeros_wanted;

static void print_totals(json_object *sample)
{
	json_object_object_foreach(get(sample, "counters"), name, total) {
		if (zeros_wanted || json_object_get_uint64(total))
			printf("%-*s %s\n", NAME_WIDTH, name, json_object_get_string(total));
	}
}

static void print_rates(json_object *sample)
{
	puts(get_text(sample, "time"));
	json_object_object_foreach(get(sample, "rates"), name, rate) {
		if (zeros_wanted || json_object_get_double(rate))
			printf("  %-*s %14.1f/s\n", NAME_WIDTH, name, json_object_get_double(rate));
	}
}

static json_object *new_sample(json_object *counters)
{
	json_object *sample = new_object();

	put_time(sample);
	json_object_object_add(sample, "counters", counters);
	return sample;
}

static void show_rates(json_object *before, json_object *after, double seconds)
{
	json_object *sample = new_sample(json_object_get(after)), *rates = new_object();

	json_object_object_foreach(after, name, total) {
		uint64_t now = json_object_get_uint64(total), then = get_number(before, name);

		/* A module that was loaded again has started from 0. */
		put_real(rates, name, (now >= then ? now - then : now) / seconds);
	}
	put_real(sample, "seconds", seconds);
	json_object_object_add(sample, "rates", rates);
	show(sample, print_rates);
}

static void follow_rates(int interval_ms, uint64_t count)
{
	json_object *before = read_counters();
	int64_t before_ns = now_ns();

	for (uint64_t shown = 0; !count || shown < count; shown++) {
		json_object *after;
		int64_t after_ns;

		poll(NULL, 0, interval_ms);
		after = read_counters();
		after_ns = now_ns();
		show_rates(before, after, (after_ns - before_ns) / 1e9);
		json_object_put(before);
		before = after;
		before_ns = after_ns;
	}
	json_object_put(before);
}

static void run_stats(const struct options *options)
{
	zeros_wanted = options->all;
	if (options->operand)
		follow_rates(parse_time("interval", options->operand, 1, MAX_SECONDS),
			     options->count);
	else if (options->count)
		die_usage("--count needs an INTERVAL, as in 'rdsx stats --count 5 1'");
	else
		show(new_sample(read_counters()), print_totals);
}

const struct command stats_command = {
	.name = "stats",
	.summary = "show the counters, or their rates",
	.synopsis = "[--all] [--count N] [INTERVAL]",
	.help = "Shows the whole host's counters, or their rates after each INTERVAL, which is\n"
		"in seconds or a time such as 500ms.\n\n"
		"  -a, --all      also show those that are 0\n"
		"  -c, --count    stop after N intervals\n",
	.letters = "ac",
	.max_operands = 1,
	.run = run_stats,
};
