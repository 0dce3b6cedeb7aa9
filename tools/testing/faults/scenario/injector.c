// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../kernel/fault.h"
#include "injector.h"
#include "pair.h"

#define INJECTOR_DIR "/sys/kernel/debug/rdsx_faults"

struct fault fault;

static int hits[RDSX_FAULT_MAX_SITES];
static bool armed;
static const char *blamed_for;

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		fail("cannot write \"%s\" to %s", text, path);
	close(fd);
}

static void aim(int hit)
{
	char text[40];

	snprintf(text, sizeof(text), "%u %d %d", fault.site, hit, fault.error);
	write_file(INJECTOR_DIR "/arm", text);
	armed = hit;
}

static void read_hits(void)
{
	int fd = open(INJECTOR_DIR "/hits", O_RDONLY | O_CLOEXEC);

	CHECK_EQ(read(fd, hits, sizeof(hits)), sizeof(hits));
	close(fd);
}

void arm(void)
{
	if (pair.a)
		aim(fault.hit);
	meet();
}

void disarm(void)
{
	meet();
	if (pair.a) {
		read_hits();
		aim(0);
		if (hits[fault.site] < fault.hit)
			fail("the fault never struck: its site had %d hits",
			     hits[fault.site]);
	}
	meet();
}

/* Ends the trial, unless the fault has struck and explains nothing else yet. */
void blame_fault(const char *what)
{
	if (blamed_for)
		fail("%s failed, after the fault had already failed %s", what,
		     blamed_for);
	if (armed)
		read_hits();
	if (!armed || hits[fault.site] < fault.hit)
		fail("%s failed without a fault", what);
	blamed_for = what;
}

bool must_repeat(long result, const char *call, const int *errors)
{
	if (result >= 0)
		return false;
	while (*errors && *errors != errno)
		errors++;
	if (!*errors)
		fail("%s failed with the wrong errno", call);
	blame_fault(call);
	return true;
}

/* Those between arm() and disarm(). */
void print_hits(void)
{
	for (int site = 0; site < RDSX_FAULT_MAX_SITES; site++)
		if (hits[site])
			printf(" %d:%d", site, hits[site]);
}
