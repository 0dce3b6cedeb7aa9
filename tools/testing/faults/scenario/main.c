// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs trials, each a step with one fault, until one fails. Start it on both
 * sides with the same arguments, and the environment of the selftests.
 */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "../kernel/fault.h"
#include "host.h"
#include "steps.h"
#include "traffic.h"

#define STEP(name) { #name, step_##name }

/* A site is failed in the first step that reaches it, so its own comes first. */
static const struct step {
	const char *name;
	void (*run)(void);
} steps[] = {
	STEP(load), STEP(bind), STEP(connect), STEP(accept), STEP(reset),
	STEP(register), STEP(release), STEP(map), STEP(send), STEP(receive),
	STEP(repost), STEP(ping), STEP(write), STEP(read), STEP(atomic),
	STEP(local_region), STEP(immediate), STEP(large_region), STEP(long_write),
	STEP(serve), STEP(subscribe), STEP(loopback), STEP(zerocopy),
	STEP(congest), STEP(spread), STEP(info), STEP(dump),
	STEP(follow_lookup), STEP(follow_local), STEP(rail), {}
};

static noreturn void explain(void)
{
	fputs("usage: scenario --steps | MODULE STEP,SITE,HIT,ERRNO,LABEL...\n", stderr);
	exit(2);
}

static const struct step *parse_trial(const char *text, const char **label)
{
	int used = 0;
	char name[32];

	if (sscanf(text, "%31[^,],%u,%d,%d,%n", name, &fault.site, &fault.hit,
		   &fault.error, &used) != 4 ||
	    !used || fault.site >= RDSX_FAULT_MAX_SITES)
		explain();
	*label = text + used;
	for (const struct step *step = steps; step->name; step++)
		if (!strcmp(step->name, name))
			return step;
	explain();
}

/* So that a report on the console follows the name of its trial. */
static void mark_console(const char *label)
{
	char line[256];

	snprintf(line, sizeof(line), "<4>trial %s\n", label);
	write_file("/dev/kmsg", line);
}

/* A datagram or status too many would come ahead of these, or be left over. */
static void check_channel(void)
{
	converse(pair.a, 1);
	settle(&channel);
	expect_nothing(&channel);
}

static void run_trial(const struct step *step, const char *label, int position)
{
	long pinned = pinned_pages();

	pair_begin(label, position, NULL);
	mark_console(label);
	step->run();
	check_channel();

	close(channel.fd);
	meet();
	unload();
	meet();
	/* The next trial begins with no connection at either end. */
	if (pair.b)
		reset_connection();
	CHECK_EQ(pinned_pages(), pinned);
	pair_end();

	printf("passed %s hits", label);
	print_hits();
	putchar('\n');
}

static void give_up(int unused)
{
	(void)unused;
	fail("the trial has outlasted its time limit: it is stuck in the kernel");
}

/* In a process of its own, which has a time limit and starts from nothing. */
static bool passes(const char *trial, int position)
{
	const char *label;
	const struct step *step = parse_trial(trial, &label);
	pid_t child = fork();
	int status;

	CHECK_GE(child, 0);
	if (!child) {
		run_trial(step, label, position);
		exit(EXIT_SUCCESS);
	}
	signal(SIGALRM, give_up);
	alarm(TEST_SECONDS + 10);
	CHECK_EQ(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		fprintf(stderr, "# %s\n", strsignal(WTERMSIG(status)));
	return !status;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--steps")) {
		for (const struct step *step = steps; step->name; step++)
			puts(step->name);
		return EXIT_SUCCESS;
	}
	if (argc < 3)
		explain();

	variant_file = argv[1];
	for (int i = 2; i < argc; i++)
		if (!passes(argv[i], i))
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
