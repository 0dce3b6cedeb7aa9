// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/report.h"
#include "../system/netlink.h"
#include "../transfer/ping.h"

#define DEFAULT_INTERVAL_MS	1000
/* The longest datagram that every kind of peer takes. */
#define MOST_BYTES		(1024 * 1024)

struct pinger {
	int fd;
	union rdsx_address local;
	union rdsx_address peer;
	uint8_t tos;
	void *payload;
	size_t size;
	int timeout_ms;
	uint64_t sent;
	uint64_t received;
	double min_us;
	double max_us;
	double total_us;
};

static sig_atomic_t interrupted;

static void interrupt(int signal_number)
{
	interrupted = signal_number;
}

static void print_ping(json_object *ping)
{
	if (get_flag(ping, "answered"))
		printf("reply from %s: seq %s time %.3f ms\n", get_text(ping, "remote"),
		       get_text(ping, "seq"), get_real(ping, "rtt_us") / 1000);
	else
		printf("no reply from %s: seq %s\n", get_text(ping, "remote"),
		       get_text(ping, "seq"));
}

static void print_summary(json_object *summary)
{
	printf("%s sent, %s received", get_text(summary, "sent"), get_text(summary, "received"));
	if (get_number(summary, "received"))
		printf(", min/avg/max %.3f/%.3f/%.3f ms", get_real(summary, "min_us") / 1000,
		       get_real(summary, "avg_us") / 1000, get_real(summary, "max_us") / 1000);
	putchar('\n');
}

static json_object *new_line(const struct pinger *pinger)
{
	json_object *line = new_object();

	put_text(line, "local", host_name(&pinger->local).text);
	put_text(line, "remote", host_name(&pinger->peer).text);
	put_number(line, "tos", pinger->tos);
	put_number(line, "size", pinger->size);
	return line;
}

static void open_socket(struct pinger *pinger)
{
	pinger->fd = must_open_bound(&pinger->local);
	if (pinger->tos)
		must_set_option(pinger->fd, RDSX_OPTION_TOS, pinger->tos);
	if (!pinger->size)
		return;
	/* Mainline may acknowledge a ping only after its reply, so leave room for the next. */
	must_set_option(pinger->fd, RDSX_OPTION_SEND_BUFFER, 4 * MOST_BYTES);
	/* Unanswered payloads would pile up for a dead peer. */
	must_set_option(pinger->fd, RDSX_OPTION_LINGER_S, 0);
}

/* A reply has no number, so a late one must not find its socket. */
static void change_socket(struct pinger *pinger)
{
	int old = pinger->fd;

	rdsx_address_set_port(&pinger->local, 0);
	open_socket(pinger);
	close(old);
}

/* Where net.core.wmem_max is small, the last ping can fill the socket until its ack. */
static void await_room(const struct pinger *pinger)
{
	poll(&(struct pollfd){ .fd = pinger->fd, .events = POLLOUT }, 1, pinger->timeout_ms);
}

static void count_reply(struct pinger *pinger, double us)
{
	pinger->min_us = pinger->received++ ? MIN(pinger->min_us, us) : us;
	pinger->max_us = MAX(pinger->max_us, us);
	pinger->total_us += us;
}

static void ping_once(struct pinger *pinger)
{
	int64_t started_ns = now_ns();
	int err = ping_send(pinger->fd, &pinger->peer, pinger->payload, pinger->size) ?:
		  ping_wait(pinger->fd, pinger->timeout_ms);
	double us = (now_ns() - started_ns) / 1e3;
	json_object *ping;

	pinger->sent++;
	if (err == -EINTR)
		return;
	if (err == -EMSGSIZE)
		die("a socket cannot hold %zu bytes; run 'sysctl net.core.wmem_max=%d' as root",
		    pinger->size, 4 * MOST_BYTES);
	if (err && err != -ETIMEDOUT)
		die("cannot ping %s: %s", host_name(&pinger->peer).text, explain(err));
	ping = new_line(pinger);
	put_number(ping, "seq", pinger->sent);
	put_flag(ping, "answered", !err);
	if (err) {
		change_socket(pinger);
	} else {
		count_reply(pinger, us);
		put_real(ping, "rtt_us", us);
	}
	show(ping, print_ping);
}

static void show_summary(const struct pinger *pinger)
{
	json_object *summary = new_line(pinger);

	put_number(summary, "sent", pinger->sent);
	put_number(summary, "received", pinger->received);
	if (pinger->received) {
		put_real(summary, "min_us", pinger->min_us);
		put_real(summary, "avg_us", pinger->total_us / pinger->received);
		put_real(summary, "max_us", pinger->max_us);
	}
	show(summary, print_summary);
}

static void run_ping(const struct options *options)
{
	struct pinger pinger = {
		.peer = parse_peer(options->operand, PORT_REFUSED, options->from),
		.tos = options->tos,
		.size = options->size,
		.timeout_ms = options->timeout_ms ?: PING_TIMEOUT_MS,
	};

	if (options->size > MOST_BYTES)
		die_usage("bad --size of %ju bytes; give at most %s", (uintmax_t)options->size,
			  human_bytes(MOST_BYTES).text);
	require_rdsx();
	pinger.payload = need(calloc(1, pinger.size + 1));
	pinger.local = choose_source(options->from, &pinger.peer);
	open_socket(&pinger);
	signal(SIGINT, interrupt);
	while (!interrupted) {
		ping_once(&pinger);
		if (interrupted || pinger.sent == options->count)
			break;
		poll(NULL, 0, options->interval_ms ?: DEFAULT_INTERVAL_MS);
		if (!interrupted && pinger.size)
			await_room(&pinger);
	}
	free(pinger.payload);
	show_summary(&pinger);
	if (!pinger.received)
		die("%s has not answered; 'rdsx doctor %s' says why", host_name(&pinger.peer).text,
		    host_name(&pinger.peer).text);
}

const struct command ping_command = {
	.name = "ping",
	.summary = "see whether a peer is reachable",
	.synopsis = "[OPTION]... PEER",
	.help = "Pings the kernel of PEER, rdsx or mainline, until it is interrupted. The\n"
		"first time may include connecting. Fails if no reply came.\n\n"
		"  -c, --count    stop after N pings\n"
		"  -i, --interval pause so long between two (default: 1)\n"
		"  -s, --size     of the payload, up to 1MiB; the reply is empty (default: 0)\n"
		"  -Q, --tos      the type of service, 0 to 255 (default: 0)\n"
		"  -f, --from     the local address (default: the route's source)\n"
		"  -t, --timeout  wait so long for each reply (default: 10)\n",
	.letters = "cfiQst",
	.min_operands = 1,
	.max_operands = 1,
	.least_timeout_ms = 1,
	.run = run_ping,
};
