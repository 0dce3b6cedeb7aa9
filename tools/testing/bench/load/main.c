// SPDX-License-Identifier: GPL-2.0-only
/* rdsx-bench: timed loads on AF_RDS, for rdsx and for mainline RDS alike. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "librdsx.h"
#include "options.h"
#include "session.h"

#define CONTROL_PORT 18640
#define SERVER_START_MS 5000

static int tcp_socket(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		err(1, "open a TCP socket");
	return fd;
}

/* Between runs it holds no RDS socket, so it can outlive any module. */
static void serve(const struct sockaddr_in *address)
{
	int listener = tcp_socket(), on = 1;

	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, (const struct sockaddr *)address, sizeof(*address)) ||
	    listen(listener, 4))
		err(1, "listen on TCP port %d", CONTROL_PORT);
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		int control = accept(listener, NULL, NULL);
		pid_t pid = control < 0 ? -1 : fork();

		if (pid < 0)
			err(1, "accept a client");
		if (!pid) {
			close(listener);
			signal(SIGCHLD, SIG_DFL);
			session_serve(control);
			exit(0);
		}
		close(control);
	}
}

static int reach_server(const struct sockaddr_in *address)
{
	__s64 deadline = rdsx_now_ms() + SERVER_START_MS;

	for (;;) {
		int fd = tcp_socket();

		if (!connect(fd, (const struct sockaddr *)address, sizeof(*address)))
			return fd;
		if (errno != ECONNREFUSED || rdsx_now_ms() > deadline)
			err(1, "reach the server (is 'rdsx-bench serve' running there?)");
		close(fd);
		usleep(50000);
	}
}

static void run(const struct sockaddr_in *server, const char *words, char **command)
{
	struct options options;

	/* Finds mistakes before the server is troubled. */
	options_parse(&options, words);
	if (options.workload == WATCH || options.workload == MIXED ? !command[0] : !!command[0])
		errx(2, "workload=watch or mixed and a command go together; give both or neither");
	session_run(reach_server(server), words, command);
}

int main(int argc, char **argv)
{
	struct sockaddr_in server = { .sin_family = AF_INET, .sin_port = htons(CONTROL_PORT) };
	bool serving = argc == 3 && !strcmp(argv[1], "serve");

	if (!serving && (argc < 4 || strcmp(argv[1], "run"))) {
		bool asked = argc == 2 && !strcmp(argv[1], "--help");

		fputs(options_usage, asked ? stdout : stderr);
		return asked ? 0 : 2;
	}
	/* After the other end has failed, its last words are still to be read. */
	signal(SIGPIPE, SIG_IGN);
	server.sin_addr = parse_address(argv[2]);
	if (serving)
		serve(&server);
	else
		run(&server, argv[3], argv + 4);
	return 0;
}
