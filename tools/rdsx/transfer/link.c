// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "../cli/report.h"
#include "link.h"

#define DEFAULT_TIMEOUT_MS	30000
#define KEEP_ALIVE_MS		250	/* well under the shortest --timeout */
#define RECHECK_MS		10	/* for what poll() does not report */
#define ABORT_LINGER_MS		3000
#define BYE_LINGER_MS		200

static void link_open(struct link *link, union rdsx_address local, int timeout_ms)
{
	*link = (struct link){
		.fd = must_open_bound(&local),
		.signals = -1,
		.timeout_ms = timeout_ms ?: DEFAULT_TIMEOUT_MS,
	};
	link->local = local;
	/* A call that outlived us would tie up the next listener. */
	must_set_option(link->fd, RDSX_OPTION_LINGER_S, 0);
}

static void set_peer(struct link *link, const union rdsx_address *peer, uint64_t session)
{
	link->peer = *peer;
	link->session = session;
	link->heard_ms = rdsx_now_ms();
	snprintf(link->peer_name, sizeof(link->peer_name), "%s", endpoint_name(peer).text);
	if (connect(link->fd, &peer->any, rdsx_address_size(peer)))
		die("cannot connect to %s: %s", link->peer_name, explain(-errno));
}

void link_open_caller(struct link *link, const struct options *options)
{
	union rdsx_address peer = parse_peer(options->operand, PORT_REQUIRED, options->from);
	uint64_t session;

	link_open(link, choose_source(options->from, &peer), options->timeout_ms);
	/* Tells this run's frames from those of an earlier one on the same ports. */
	if (getrandom(&session, sizeof(session), 0) < 0)
		die("cannot get a random number: %s", strerror(errno));
	set_peer(link, &peer, session | 1);
}

void link_open_listener(struct link *link, const struct options *options)
{
	link_open(link, parse_address(options->operand, PORT_REQUIRED), options->timeout_ms);
}

/* A further socket on the address of @trunk. It calls @peer_port of the same peer, unless 0. */
void link_open_branch(struct link *link, const struct link *trunk, uint16_t peer_port)
{
	union rdsx_address peer = trunk->peer;

	link_open(link, host_of(&trunk->local), trunk->timeout_ms);
	rdsx_address_set_port(&peer, peer_port);
	if (peer_port)
		set_peer(link, &peer, trunk->session);
}

/* From now on a signal aborts the session. Call it before starting threads. */
void link_catch_signals(struct link *link)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM, 0 };
	struct sigaction inherited;
	sigset_t caught;

	sigemptyset(&caught);
	/* Leave alone what nohup and the like have turned off. */
	for (int i = 0; fatal[i]; i++)
		if (!sigaction(fatal[i], NULL, &inherited) && inherited.sa_handler != SIG_IGN)
			sigaddset(&caught, fatal[i]);
	link->signals = signalfd(-1, &caught, SFD_CLOEXEC);
	if (link->signals < 0)
		die("cannot catch signals: %s", strerror(errno));
	sigprocmask(SIG_BLOCK, &caught, NULL);
	/* These two become errors of write(). */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/* The result is valid until the next frame is encoded. */
struct rdsx_request link_request(struct link *link, struct frame *frame)
{
	frame->session = link->session;
	return (struct rdsx_request){
		.data = link->bytes,
		.length = frame_encode(frame, link->bytes),
	};
}

/* Judge the result of a send: false means that it has to be tried again. */
bool link_sent(struct link *link, int err)
{
	link->stalled = err == -EAGAIN || err == -ENOBUFS;
	if (link->stalled)
		return false;
	if (err)
		link_abort(link, "cannot send to %s: %s", link->peer_name, explain(err));
	link->spoke_ms = rdsx_now_ms();
	return true;
}

static int try_send(struct link *link, struct frame *frame)
{
	struct rdsx_request request = link_request(link, frame);

	return rdsx_submit(link->fd, &request, MSG_DONTWAIT);
}

bool link_send(struct link *link, struct frame *frame)
{
	return link_sent(link, try_send(link, frame));
}

static bool is_from_peer(const struct link *link, const struct link_input *input)
{
	const union rdsx_address *from = &input->arrival.from;

	return link->session && input->frame.session == link->session &&
	       rdsx_address_port(from) == rdsx_address_port(&link->peer) &&
	       !memcmp(host_bytes(from), host_bytes(&link->peer), host_size(from));
}

static int read_input(struct link *link, struct link_input *input, int timeout_ms)
{
	char bytes[FRAME_PADDED_MAX];
	int err = rdsx_collect(link->fd, bytes, sizeof(bytes), &input->arrival, timeout_ms);

	if (err || !frame_decode(bytes, input->arrival.length, &input->frame)) {
		input->frame.type = FRAME_NONE;
		return err;
	}
	if (is_from_peer(link, input)) {
		link->heard_ms = rdsx_now_ms();
		/* The caller repeats its greeting until the answer arrives. */
		if (input->frame.type == FRAME_HELLO)
			input->frame.type = FRAME_NONE;
	} else if (input->frame.type != FRAME_HELLO) {
		input->frame.type = FRAME_NONE;
	}
	return 0;
}

/*
 * close() would cancel the last frame, so stay until the peer has it. Mainline RDS cannot
 * tell what is acknowledged; there only the peer's FRAME_BYE shows it.
 */
static void send_last(struct link *link, struct frame *frame, int linger_ms)
{
	int64_t deadline = rdsx_now_ms() + linger_ms;
	struct link_input input;
	bool queued = false;

	do {
		queued = queued || !try_send(link, frame);
		if (queued && !rdsx_unacknowledged(link->fd))
			return;
		read_input(link, &input, RECHECK_MS);
	} while (input.frame.type != FRAME_BYE && rdsx_now_ms() < deadline);
}

static void say_bye(struct link *link)
{
	send_last(link, &(struct frame){ .type = FRAME_BYE }, BYE_LINGER_MS);
}

noreturn void link_abort_with(struct link *link, struct frame *frame)
{
	if (link->session)
		send_last(link, frame, ABORT_LINGER_MS);
	die("%s", frame->text);
}

/* Does not wait: false means that nothing is there. */
bool link_receive(struct link *link, struct link_input *input)
{
	int err = read_input(link, input, 0);

	if (err == -ETIMEDOUT)
		return false;
	if (err)
		link_abort(link, "cannot receive: %s", explain(err));
	if (input->frame.type == FRAME_ABORT) {
		say_bye(link);
		die("%s gave up: %s", link->peer_name, input->frame.text);
	}
	return true;
}

/* Wait for input on the socket or on @other_fd, which may be -1. */
void link_wait(struct link *link, int other_fd, int timeout_ms)
{
	struct pollfd fds[] = {
		{ .fd = link->signals, .events = POLLIN },
		{ .fd = link->fd, .events = POLLIN },
		{ .fd = other_fd, .events = POLLIN },
	};
	struct signalfd_siginfo info;

	if (poll(fds, 3, link->stalled ? RECHECK_MS : timeout_ms) < 0 && errno != EINTR)
		link_abort(link, "cannot poll: %s", strerror(errno));
	if (fds[0].revents && read(link->signals, &info, sizeof(info)) > 0)
		link_abort(link, "stopped by a signal (%s) before the end",
			   strsignal(info.ssi_signo));
}

static bool peer_is_silent(const struct link *link)
{
	return rdsx_now_ms() - link->heard_ms > link->timeout_ms;
}

/* As link_wait(), with keep-alives both ways. Receive all input first. */
void link_idle(struct link *link, int other_fd)
{
	if (peer_is_silent(link))
		die("%s has been silent for %g s; check that it still runs, or raise --timeout",
		    link->peer_name, link->timeout_ms / 1e3);
	if (rdsx_now_ms() - link->spoke_ms >= KEEP_ALIVE_MS)
		link_send(link, &(struct frame){ .type = FRAME_ALIVE });
	link_wait(link, other_fd, KEEP_ALIVE_MS);
}

static void send_or_wait(struct link *link, struct frame *frame)
{
	while (!link_send(link, frame))
		link_idle(link, -1);
}

static bool received(struct link *link, enum frame_type type, struct link_input *input)
{
	while (link_receive(link, input))
		if (input->frame.type == type)
			return true;
	return false;
}

/* The peer's time to answer starts now. */
struct frame link_await(struct link *link, enum frame_type type)
{
	struct link_input input;

	link->heard_ms = rdsx_now_ms();
	while (!received(link, type, &input))
		link_idle(link, -1);
	return input.frame;
}

static const char *listener_for(enum purpose purpose)
{
	if (purpose == PURPOSE_PERF)
		return "perf --listen";
	return purpose == PURPOSE_SNAPSHOT ? "watch" : "recv";
}

/* Greet until the peer answers: an unbound port discards datagrams silently. */
struct frame link_call(struct link *link, enum purpose purpose, uint64_t size)
{
	struct frame hello = { .type = FRAME_HELLO, .index = purpose, .value = size };
	struct link_input input;

	link->heard_ms = rdsx_now_ms();
	while (!received(link, FRAME_ACCEPT, &input)) {
		if (peer_is_silent(link))
			die("no answer from %s in %g s; start 'rdsx %s' there, or raise --timeout",
			    link->peer_name, link->timeout_ms / 1e3, listener_for(purpose));
		if (rdsx_now_ms() - link->spoke_ms >= KEEP_ALIVE_MS)
			link_send(link, &hello);
		link_wait(link, -1, KEEP_ALIVE_MS);
	}
	return input.frame;
}

void link_accept(struct link *link, const struct link_input *hello, struct frame *answer)
{
	set_peer(link, &hello->arrival.from, hello->frame.session);
	answer->type = FRAME_ACCEPT;
	send_or_wait(link, answer);
}

/* If the refusal is not sent, the stranger greets again. */
void link_refuse(struct link *link, const struct link_input *hello, const char *why)
{
	struct frame refusal = { .type = FRAME_ABORT, .session = hello->frame.session };
	struct rdsx_request request = { .to = &hello->arrival.from, .data = link->bytes };

	snprintf(refusal.text, sizeof(refusal.text), "%s", why);
	request.length = frame_encode(&refusal, link->bytes);
	rdsx_submit(link->fd, &request, MSG_DONTWAIT);
}

/* Announce the end, and return once the peer has confirmed it. */
void link_end(struct link *link, uint64_t value)
{
	link->heard_ms = rdsx_now_ms();
	send_or_wait(link, &(struct frame){ .type = FRAME_END, .value = value });
	link_await(link, FRAME_CONFIRM);
	say_bye(link);
}

void link_confirm(struct link *link)
{
	send_last(link, &(struct frame){ .type = FRAME_CONFIRM }, link->timeout_ms);
	link->session = 0;
}
