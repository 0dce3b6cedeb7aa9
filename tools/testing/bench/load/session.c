// SPDX-License-Identifier: GPL-2.0-only
/*
 * The two ends exchange lines: "ok", then the matter. The client sends the
 * options, both send their ports, and then the client names one step at a time
 * for both to take. Any other line is the server's stderr.
 */
#include <err.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"
#include "session.h"

#define CONNECT_TIMEOUT_MS 20000
#define PROGRESS_POLL_US 10000

enum step { STEP_RUN, STEP_COUNT, STEP_BEGIN, STEP_END, STEP_DRAIN, STEP_EXIT };

struct session {
	FILE *in, *out;
	char *line;
	size_t line_size;
	struct sockaddr_in local, remote;
	struct options options;
	struct crew *crew;
	struct meter meter;
};

static void open_channel(struct session *s, int control)
{
	socklen_t length = sizeof(s->local);
	int on = 1;

	s->in = fdopen(control, "r");
	s->out = fdopen(dup(control), "w");
	if (!s->in || !s->out || setvbuf(s->out, NULL, _IOLBF, 0) ||
	    setsockopt(control, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    getsockname(control, (struct sockaddr *)&s->local, &length) ||
	    getpeername(control, (struct sockaddr *)&s->remote, &length))
		err(1, "set up the control channel");
}

/* The result is valid until the next call. */
static char *hear(struct session *s)
{
	if (getline(&s->line, &s->line_size, s->in) < 0)
		errx(1, "the other end has hung up");
	s->line[strcspn(s->line, "\n")] = '\0';
	if (strncmp(s->line, "ok ", 3))
		errx(1, "the other end says: %s", s->line);
	return s->line + 3;
}

static void prepare(struct session *s, bool is_client)
{
	char *ports;

	meter_open(&s->meter, &s->options, s->local.sin_addr);
	s->crew = crew_start(&s->options, s->local.sin_addr, is_client);
	fputs("ok ", s->out);
	for (unsigned int i = 0; i < s->crew->count; i++)
		fprintf(s->out, "%u ", ntohs(s->crew->tasks[i].local.sin_port));
	fputc('\n', s->out);
	ports = hear(s);
	for (unsigned int i = 0; i < s->crew->count; i++) {
		s->crew->remotes[i] = s->remote;
		s->crew->remotes[i].sin_port = htons(strtoul(ports, &ports, 10));
	}
}

static void take_step(struct session *s, enum step step)
{
	switch (step) {
	case STEP_RUN:
		crew_order(s->crew, PHASE_RUN);
		break;
	case STEP_COUNT:
		break;
	case STEP_BEGIN:
		if (s->options.probe == LOCKS)
			lock_statistics_start();
		meter_read(&s->meter, s->crew, &s->meter.begin);
		break;
	case STEP_END:
		meter_read(&s->meter, s->crew, &s->meter.end);
		if (s->options.probe == LOCKS)
			lock_statistics_stop();
		break;
	case STEP_DRAIN:
		crew_order(s->crew, PHASE_DRAIN);
		break;
	case STEP_EXIT:
		crew_order(s->crew, PHASE_EXIT);
		break;
	}
}

void session_serve(int control)
{
	static struct session s;
	enum step step;

	dup2(control, STDERR_FILENO);
	/* A complaint must not reach the client in pieces. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	open_channel(&s, control);
	options_parse(&s.options, hear(&s));
	prepare(&s, false);
	do {
		step = atoi(hear(&s));
		take_step(&s, step);
		fprintf(s.out, "ok %llu\n", crew_operations(s.crew));
	} while (step != STEP_EXIT);
	fputs("ok ", s.out);
	meter_print(&s.meter, s.out);
	fputc('\n', s.out);
}

/* Returns whether either end has finished an operation yet. */
static bool step_together(struct session *s, enum step step)
{
	fprintf(s->out, "ok %d\n", step);
	take_step(s, step);
	return strtoull(hear(s), NULL, 10) || crew_operations(s->crew);
}

static void warm_up(struct session *s)
{
	__s64 deadline = rdsx_now_ms() + CONNECT_TIMEOUT_MS;

	step_together(s, STEP_RUN);
	while (!step_together(s, STEP_COUNT)) {
		if (rdsx_now_ms() > deadline)
			errx(1, "no operation finished within %d s", CONNECT_TIMEOUT_MS / 1000);
		usleep(PROGRESS_POLL_US);
	}
	usleep(s->options.warmup_ms * 1000);
}

static void time_workload(struct session *s)
{
	step_together(s, STEP_BEGIN);
	usleep(s->options.ms * 1000);
	step_together(s, STEP_END);
}

static void watch_command(struct session *s, char **command)
{
	int status;
	pid_t pid;

	step_together(s, STEP_BEGIN);
	pid = fork();
	if (!pid) {
		execvp(command[0], command);
		warn("%s", command[0]);
		_exit(127);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		err(1, "run %s", command[0]);
	if (status)
		errx(1, "%s failed", command[0]);
	step_together(s, STEP_END);
}

void session_run(int control, const char *words, char **command)
{
	static struct session s;
	const char *server;

	options_parse(&s.options, words);
	open_channel(&s, control);
	fprintf(s.out, "ok %s\n", words);
	prepare(&s, true);
	if (s.options.workload != WATCH)
		warm_up(&s);
	if (command[0])
		watch_command(&s, command);
	else
		time_workload(&s);
	if (s.options.workload != WATCH)
		step_together(&s, STEP_DRAIN);
	step_together(&s, STEP_EXIT);
	server = hear(&s);
	printf("{\"client\": ");
	meter_print(&s.meter, stdout);
	printf(", \"server\": %s}\n", server);
}
