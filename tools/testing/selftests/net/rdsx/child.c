// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"

static int ready[2];

/* As fork(), but the parent returns once the child has reported that it is ready. */
pid_t start_child(void)
{
	pid_t child;
	char byte;

	CHECK(!pipe2(ready, O_CLOEXEC));
	child = fork();
	CHECK_GE(child, 0);
	if (!child) {
		CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		return 0;
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		fail("the child ended before it was ready");
	close(ready[0]);
	return child;
}

void report_ready(void)
{
	CHECK_EQ(write(ready[1], "", 1), 1);
}

/* Reports that it is ready, too. */
void await_kill(void)
{
	report_ready();
	for (;;)
		pause();
}

/* On return its descriptors are closed. */
void kill_child(pid_t child)
{
	int status;

	CHECK(!kill(child, SIGKILL));
	CHECK_EQ(waitpid(child, &status, 0), child);
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		fail("the child ended by itself, with wait status %#x", status);
}
