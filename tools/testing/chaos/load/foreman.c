// SPDX-License-Identifier: GPL-2.0-only
/*
 * rdsx-chaos: starts and ends one host's workers, and saves their records. It
 * holds no socket, so it outlives the module. Its input is orders, each a line
 * of a name, a pair and a value.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker.h"

#define MAX_WORKERS	16
#define SAVE_MS		50

static const char * const strikes[] = {
	[RESET_NOW] = "reset",
	[RESET_IN_MESSAGE] = "reset-in-message",
	[RESET_IN_READ] = "reset-in-read",
	[DIE_IN_READ] = "die-in-read",
};

static struct host *host;
/* A free desk has the pair 0. */
static struct desk *desks;
static pid_t pids[MAX_WORKERS];

static void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static struct desk *desk_of(unsigned int pair)
{
	for (int i = 0; i < MAX_WORKERS; i++)
		if (desks[i].pair == pair)
			return &desks[i];
	return NULL;
}

static void hire(unsigned int pair, enum role role)
{
	struct desk *desk = desk_of(0);
	static char name[32];
	pid_t pid;

	if (!desk)
		errx(1, "more than %d workers: close some first", MAX_WORKERS);
	memset(desk, 0, sizeof(*desk));
	desk->pair = pair;
	desk->role = role;
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		snprintf(name, sizeof(name), "pair %u", pair);
		program_invocation_short_name = name;
		random_seed((__u64)host->seed << 32 | (host->local.s_addr ^ pair));
		log_attach(&desk->ring, pair);
		if (role == WORKER)
			worker_run(host, desk);
		bystander_run(host, desk);
	}
	pids[desk - desks] = pid;
}

static void order_worker(struct desk *desk, const char *name, unsigned int value)
{
	for (int strike = RESET_NOW; strike <= DIE_IN_READ; strike++) {
		if (!strcmp(name, strikes[strike])) {
			desk->strike_delay_us = value;
			desk->strike = strike;
			return;
		}
	}
	if (!strcmp(name, "start")) {
		desk->started = true;
	} else if (!strcmp(name, "deaf")) {
		desk->deaf = value;
	} else if (!strcmp(name, "drain")) {
		desk->draining = true;
	} else if (!strcmp(name, "close")) {
		desk->closing = true;
	} else if (!strcmp(name, "kill")) {
		log_now(desk->pair, LOG_KILLED, 0, 0);
		kill(pids[desk - desks], SIGKILL);
	} else {
		errx(1, "no order is called %s: see foreman.c", name);
	}
}

static void obey(void)
{
	char line[64], name[32];
	unsigned int pair, value;

	if (!fgets(line, sizeof(line), stdin))
		exit(0);
	if (sscanf(line, "%31s %u %u", name, &pair, &value) != 3)
		errx(1, "an order is a name, a pair and a value, not: %s", line);

	if (!strcmp(name, "mark")) {
		log_now(0, LOG_MARK, value, 0);
		host->epoch = value;
	} else if (!strcmp(name, "unplugged")) {
		log_now(0, LOG_UNPLUGGED, value, 0);
	} else if (!strcmp(name, "spared")) {
		log_now(0, LOG_SPARED, 0, value);
	} else if (!strcmp(name, "renew")) {
		host->generation = value;
	} else if (!strcmp(name, "distrust")) {
		host->trusted = value;
	} else if (!strcmp(name, "open")) {
		hire(pair, value);
	} else if (pair && desk_of(pair)) {
		order_worker(desk_of(pair), name, value);
	}
}

/* A process can be waited for only after its sockets have been closed. */
static void save_and_reap(void)
{
	for (int i = 0; i < MAX_WORKERS; i++) {
		bool gone;
		int status;

		if (!desks[i].pair)
			continue;
		gone = waitpid(pids[i], &status, WNOHANG) > 0;
		log_save(&desks[i].ring);
		if (gone) {
			log_now(desks[i].pair, LOG_EXITED, 0, status);
			desks[i].pair = 0;
		}
	}
}

int main(int argc, char **argv)
{
	struct pollfd orders = { .fd = STDIN_FILENO, .events = POLLIN };

	host = shared_memory(sizeof(*host));
	desks = shared_memory(MAX_WORKERS * sizeof(*desks));
	if (argc != 9 || !inet_aton(argv[1], &host->local) || !inet_aton(argv[2], &host->remote))
		errx(2, "give LOCAL REMOTE rdsx|release|mainline LANES SEED LOG RAILS TICK_MS");
	host->mainline = !strcmp(argv[3], "mainline");
	host->current = !strcmp(argv[3], "rdsx");
	host->lanes = strtoul(argv[4], NULL, 0);
	host->cookies_follow = host->lanes == LANES;
	host->has_rails = strtoul(argv[7], NULL, 0);
	host->tick_ms = strtoul(argv[8], NULL, 0);
	host->seed = strtoul(argv[5], NULL, 0);
	log_create(argv[6]);

	/* poll() does not see what stdio has read ahead. */
	setbuf(stdin, NULL);
	for (;;) {
		for (int wait = SAVE_MS; poll(&orders, 1, wait) > 0; wait = 0)
			obey();
		save_and_reap();
	}
}
