// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cli/report.h"
#include "../librdsx.h"
#include "apart.h"

#define GIVEN_UP	"given_up"
#define LOOK_US		2000

void tell_parent(json_object *news)
{
	print_json(stdout, news);
	fflush(stdout);
	json_object_put(news);
}

noreturn void give_up(const char *why)
{
	json_object *news = new_object();

	put_text(news, GIVEN_UP, why);
	tell_parent(news);
	_exit(1);
}

/* A child that is stuck in the kernel must not keep the user's pipe open. */
static noreturn void be_child(void (*work)(void *context), void *context, int to_parent,
			      pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent || dup2(to_parent, STDOUT_FILENO) < 0 ||
	    dup2(to_parent, STDERR_FILENO) < 0)
		_exit(1);
	work(context);
	_exit(0);
}

/* Returns all that has come by the deadline, for free(). */
static char *read_until(int fd, int64_t deadline_ms)
{
	char *text = NULL, chunk[4096];
	size_t size;
	FILE *all = need(open_memstream(&text, &size));
	int64_t left;

	while ((left = deadline_ms - rdsx_now_ms()) > 0) {
		struct pollfd readable = { .fd = fd, .events = POLLIN };
		ssize_t length;

		if (poll(&readable, 1, left) <= 0)
			continue;
		length = read(fd, chunk, sizeof(chunk));
		if (length <= 0)
			break;
		fwrite(chunk, 1, length, all);
	}
	fclose(all);
	return need(text);
}

/* Its sockets are closed once it has ended. One that is killed may never end. */
static void reap(struct apart *apart, pid_t child, int64_t deadline_ms)
{
	int status = 0;

	while (!waitpid(child, &status, WNOHANG)) {
		if (rdsx_now_ms() >= deadline_ms) {
			kill(child, SIGKILL);
			apart->late = true;
			return;
		}
		usleep(LOOK_US);
	}
	if (WIFSIGNALED(status))
		apart->last_words = format("%s", strsignal(WTERMSIG(status)));
}

static void take_lines(struct apart *apart, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		json_object *news = *line == '{' ? json_tokener_parse(line) : NULL;

		if (get(news, GIVEN_UP))
			die("%s", get_text(news, GIVEN_UP));
		if (news)
			json_object_array_add(apart->news, news);
		else if (*line)
			apart->last_words = format("%s", line);
	}
}

struct apart run_apart(void (*work)(void *context), void *context, int64_t deadline_ms)
{
	struct apart apart = { .news = new_array() };
	pid_t parent = getpid(), child;
	int ends[2];
	char *text;

	child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (child < 0)
		die("cannot start a process: %s", strerror(errno));
	if (!child)
		be_child(work, context, ends[1], parent);
	close(ends[1]);
	text = read_until(ends[0], deadline_ms);
	close(ends[0]);
	reap(&apart, child, deadline_ms);
	take_lines(&apart, text);
	free(text);
	return apart;
}
