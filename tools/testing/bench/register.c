// SPDX-License-Identifier: GPL-2.0-only
/* Prints the seconds that registering 1 GiB of resident huge pages takes. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "librdsx.h"

#define POOL_BYTES	(1024UL << 20)
#define HUGE_PAGE	(2UL << 20)

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static unsigned long huge_kib(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	unsigned long kib = 0;
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (sscanf(line, "AnonHugePages: %lu", &kib) == 1)
			break;
	return kib;
}

static char *new_pool(void)
{
	char *pool = aligned_alloc(HUGE_PAGE, POOL_BYTES);

	if (!pool || madvise(pool, POOL_BYTES, MADV_HUGEPAGE))
		err(1, "allocate huge pages");
	for (size_t at = 0; at < POOL_BYTES; at += HUGE_PAGE)
		pool[at] = 1;
	if (huge_kib() < POOL_BYTES / 1024)
		errx(1, "only %lu KiB are huge pages; free some memory", huge_kib());
	return pool;
}

static double time_registration(struct sockaddr_in local, char *pool, unsigned long regions)
{
	size_t length = POOL_BYTES / regions;
	int fd = rdsx_open(&local), error = fd < 0 ? fd : 0;
	double start = now(), seconds;
	rds_rdma_cookie_t cookie;

	for (unsigned long i = 0; i < regions && !error; i++)
		error = rdsx_register(fd, pool + i * length, length, 0, &cookie);
	if (error)
		errx(1, "register: %s", strerror(-error));
	seconds = now() - start;
	close(fd);
	return seconds;
}

int main(int argc, char **argv)
{
	struct sockaddr_in local = { .sin_family = AF_INET };
	unsigned long regions = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	char *pool;

	if (!regions || inet_pton(AF_INET, argv[1], &local.sin_addr) != 1)
		errx(2, "usage: rdsx-register ADDRESS REGIONS");
	pool = new_pool();
	/* The first one connects the device to itself, and has the emulator translate it all. */
	time_registration(local, pool, regions);
	printf("%f\n", time_registration(local, pool, regions));
	return 0;
}
