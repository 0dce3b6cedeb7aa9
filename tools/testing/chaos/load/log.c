// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "librdsx.h"
#include "log.h"

static int file;
static struct ring *own_ring;
static unsigned int own_pair;

void log_create(const char *path)
{
	file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	if (file < 0)
		err(1, "cannot create %s", path);
}

static void save(const struct record *records, size_t count)
{
	ssize_t size = count * sizeof(*records);

	if (write(file, records, size) != size)
		err(1, "cannot write the log");
}

/* For the foreman: moves a worker's records to the file. */
void log_save(struct ring *ring)
{
	unsigned int added = ring->added;

	while (ring->saved != added) {
		unsigned int first = ring->saved % RING_RECORDS;
		unsigned int count = MIN(added - ring->saved, RING_RECORDS - first);

		save(ring->records + first, count);
		ring->saved += count;
	}
}

/* For the foreman: a record of its own. */
void log_now(unsigned int pair, enum event event, __u32 id, __u32 value)
{
	save(&(struct record){ rdsx_now_ms(), pair, event, id, value, 0, 0 }, 1);
}

void log_attach(struct ring *ring, unsigned int pair)
{
	own_ring = ring;
	own_pair = pair;
}

void log_add(enum event event, __u32 id, __u32 value, __u64 sum, __u64 other)
{
	while (own_ring->added - own_ring->saved == RING_RECORDS)
		usleep(1000);
	own_ring->records[own_ring->added % RING_RECORDS] =
		(struct record){ rdsx_now_ms(), own_pair, event, id, value, sum, other };
	own_ring->added++;
}
