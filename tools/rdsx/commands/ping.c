// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/report.h"
#include "../system/netlink.h"
#include "../transfer/ping.h"

#define DEFAULT_INTERVAL_MS 1000

struct pinger {
	int fd;
	union rdsx_address local;
	union rdsx_address peer;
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
	return line;
}

/* A reply has no number, so a late one must not find its socket. */
static void change_socket(struct pinger *pinger)
{
	int old = pinger->fd;

	rdsx_address_set_port(&pinger->local, 0);
	pinger->fd = must_open_bound(&pinger->local);
	close(old);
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
	int err = ping_send(pinger->fd, &pinger->peer) ?: ping_wait(pinger->fd, pinger->timeout_ms);
	double us = (now_ns() - started_ns) / 1e3;
	json_object *ping;

	pinger->sent++;
	if (err == -EINTR)
		return;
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
		.timeout_ms = options->timeout_ms ?: PING_TIMEOUT_MS,
	};

	require_rdsx();
	pinger.local = choose_source(options->from, &pinger.peer);
	pinger.fd = must_open_bound(&pinger.local);
	signal(SIGINT, interrupt);
	while (!interrupted) {
		ping_once(&pinger);
		if (interrupted || pinger.sent == options->count)
			break;
		poll(NULL, 0, options->interval_ms ?: DEFAULT_INTERVAL_MS);
	}
	show_summary(&pinger);
	if (!pinger.received)
		die("%s has not answered; 'rdsx doctor %s' says why", host_name(&pinger.peer).text,
		    host_name(&pinger.peer).text);
}

const struct command ping_command = {
	.name = "ping",
	.summary = "see whether a peer is reachable",
	.synopsis = "[--count N] [--interval SECONDS] [--from LOCAL] [--timeout SECONDS] PEER",
	.help = "Pings the kernel of PEER, rdsx or mainline, until it is interrupted. The\n"
		"first time may include connecting. Fails if no reply came.\n\n"
		"  -c, --count    stop after N pings\n"
		"  -i, --interval pause so long between two (default: 1)\n"
		"  -f, --from     the local address (default: the route's source)\n"
		"  -t, --timeout  wait so long for each reply (default: 10)\n",
	.letters = "cfit",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_ping,
};
