// SPDX-License-Identifier: GPL-2.0-only
/* The faults that need a moment which only a worker knows. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "worker.h"

#define DEBUGFS "/sys/kernel/debug/rdsx/"

static unsigned long count_breaks(void)
{
	FILE *file = fopen(DEBUGFS "counters", "r");
	unsigned long value;
	char name[64];

	if (!file)
		err(1, DEBUGFS "counters");
	do {
		if (fscanf(file, "%63s %lu", name, &value) != 2)
			errx(1, "no counter is called connections_lost");
	} while (strcmp(name, "connections_lost"));
	fclose(file);
	return value;
}

/* The counter shows whether there was a connection to break. */
static void reset(const struct worker *worker)
{
	unsigned long before = count_breaks();
	int fd = open(DEBUGFS "reset", O_WRONLY);

	if (fd < 0 || write(fd, "all", 3) < 0)
		err(1, DEBUGFS "reset");
	close(fd);
	log_add(LOG_RESET, worker->host->epoch, count_breaks() - before, 0, 0);
}

/* The moment for @strike has come. Does nothing unless it was ordered. */
void strike_if(const struct worker *worker, enum strike strike)
{
	if (worker->desk->strike != strike)
		return;
	worker->desk->strike = STRIKE_NONE;
	if (worker->desk->strike_delay_us)
		usleep(worker->desk->strike_delay_us);
	if (strike == DIE_IN_READ) {
		log_add(LOG_KILLED, 0, 0, 0, 0);
		raise(SIGKILL);
	}
	reset(worker);
}
