// SPDX-License-Identifier: GPL-2.0-only
/* One worker's sockets and its loop. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "worker.h"

#define MAX_BURST	8
#define TICKS_PER_FAREWELL 4
#define TICKS_PER_HOP	50

struct sockaddr_in address_of(struct in_addr host, unsigned int port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr = host,
	};
}

int open_socket(struct in_addr host, unsigned int port)
{
	struct sockaddr_in local = address_of(host, port);
	int fd = rdsx_open(&local);

	if (fd < 0)
		errx(1, "cannot bind to port %u: %s", port, strerror(-fd));
	return fd;
}

static void take_datagram(const struct worker *worker, const __u8 *payload,
			  const struct rdsx_item *item)
{
	struct header header = { .type = FILLER };

	if (item->length >= sizeof(header))
		memcpy(&header, payload, sizeof(header));
	if (header.type == ANSWER) {
		log_add(LOG_ANSWERED, header.id, 0, 0, 0);
		return;
	}
	if (header.type == FAREWELL) {
		log_add(LOG_INHERITED, header.id, item->length, checksum(payload, item->length), 0);
		return;
	}
	if (item->from.sin_port != worker->partner.sin_port && header.type == NOTICE) {
		plain_answer(worker, &item->from, header.id);
		target_notice(worker, header.id);
		return;
	}
	if (header.type == TRAILER) {
		target_trailer(worker, header.id);
		return;
	}
	if (header.type == DONE) {
		target_done(worker, header.id);
		return;
	}
	log_add(LOG_RECEIVED, 0, item->length, checksum(payload, MIN(item->length, MAX_BYTES)),
		header.epoch);
	target_heard_partner();
	if (header.type == OFFER)
		initiator_offered(&header, item->cookie ?:
					   (__u64)header.offset << 32 | header.key);
}

static void receive_all(const struct worker *worker, int fd)
{
	static __u8 payload[MAX_BYTES];
	struct rdsx_item item;
	int result;

	while (!(result = rdsx_receive(fd, payload, sizeof(payload), &item, 0))) {
		if (item.kind == RDSX_ITEM_DATAGRAM)
			take_datagram(worker, payload, &item);
		for (unsigned int i = 0; item.kind == RDSX_ITEM_STATUSES && i < item.count; i++)
			initiator_status(&item.statuses[i]);
		for (unsigned int i = 0; item.kind == RDSX_ITEM_PEERS && i < item.count; i++)
			if (item.peers[i].event == RDSX_PEER_DOWN)
				log_add(LOG_PEER_DOWN, 0, 0, 0, 0);
	}
	if (result != -ETIMEDOUT)
		errx(1, "receiving: %s", strerror(-result));
}

static void await_input(const struct worker *worker, int64_t until_ms)
{
	struct pollfd fds[] = {
		{ .fd = worker->twin_fds[0], .events = POLLIN },
		{ .fd = worker->twin_fds[1], .events = POLLIN },
		{ .fd = worker->operations_fd, .events = POLLIN },
		{ .fd = worker->plain_fd, .events = POLLIN },
	};
	int64_t left = until_ms - rdsx_now_ms();

	if (poll(fds, TWINS + (worker->desk->deaf ? 1 : 2), MAX(left, 0)) < 0)
		err(1, "poll");
	for (int i = 0; i < TWINS + 2; i++) {
		if (fds[i].revents && i < TWINS)
			twin_receive(worker, i);
		else if (fds[i].revents)
			receive_all(worker, fds[i].fd);
	}
}

/* The module opens further lanes for sockets on different CPUs, and moves them there. */
static void hop_to(unsigned int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu % get_nprocs(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "changing the CPU");
}

static void send_burst(const struct worker *worker)
{
	struct header filler = { .type = FILLER };

	if (worker->desk->strike == RESET_IN_MESSAGE && plain_send(worker, filler, MAX_BYTES))
		strike_if(worker, RESET_IN_MESSAGE);
	for (int left = 1 + random_below(MAX_BURST); left; left--)
		if (!plain_send(worker, filler, random_length()))
			break;
}

static void work(const struct worker *worker)
{
	const struct desk *desk = worker->desk;
	int64_t next_tick = 0;
	bool quiet = false;

	while (!desk->closing) {
		await_input(worker, next_tick);
		initiator_obey(worker);
		target_obey(worker);
		initiator_advance(worker);
		strike_if(worker, RESET_NOW);
		if (rdsx_now_ms() < next_tick)
			continue;

		if (desk->started && !desk->draining) {
			target_offer(worker);
			send_burst(worker);
			if (worker->host->current && !random_below(TICKS_PER_FAREWELL))
				plain_say_farewell(worker);
			if (worker->host->current && !random_below(TICKS_PER_HOP))
				hop_to(random_below(CPU_SETSIZE));
		} else if (desk->draining && !quiet && target_is_idle()) {
			quiet = true;
			log_add(LOG_QUIET, 0, 0, 0, 0);
		}
		next_tick = rdsx_now_ms() + worker->host->tick_ms;
	}
}

static void subscribe(const struct worker *worker)
{
	int result = rdsx_subscribe(worker->plain_fd, &worker->partner);

	if (result)
		errx(1, "subscribing to the peer's events: %s", strerror(-result));
}

noreturn void worker_run(struct host *host, struct desk *desk)
{
	unsigned int port = port_of(desk);
	struct worker worker = {
		.host = host,
		.desk = desk,
		.plain_fd = open_socket(host->local, port),
		.operations_fd = open_socket(host->local, port + 1),
		.partner = address_of(host->remote, port),
	};

	worker.regions_fd = host->mainline ? open_socket(host->local, 0) : worker.plain_fd;
	for (int twin = 0; twin < TWINS; twin++)
		worker.twin_fds[twin] = twin_open(host->local, port + FIRST_TWIN + twin);
	if (host->current)
		hop_to(desk->pair);
	if (host->has_rails)
		subscribe(&worker);
	log_add(LOG_OPENED, 0, getpid(), 0, 0);
	work(&worker);

	log_add(LOG_CLOSING, 0, 0, 0, 0);
	if (close(worker.operations_fd) || close(worker.plain_fd))
		err(1, "close");
	target_finish();
	initiator_finish();
	_exit(0);
}
