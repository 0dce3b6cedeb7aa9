// SPDX-License-Identifier: GPL-2.0-only
/* The device's QP to itself, the selftest's own association, and datagrams on that. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../cli/report.h"
#include "../lib/pages.h"
#include "apart.h"
#include "checks.h"
#include "facts.h"
#include "target.h"

#define HELLO_INTERVAL_MS	500

/*
 * Those that leave the traffic where TOS 0 has it by default. In IP these differ only in the
 * ECN field, of which 3 would mean congestion. InfiniBand's service level is the low four bits.
 */
static const uint8_t ip_choices[] = { 2, 1, 0 };
static const uint8_t infiniband_choices[] = { 240, 224, 208, 192, 0 };

bool try_self_connection(struct trial *trial)
{
	int err = rdsx_register(trial->fd, need(rdsx_map_pages(1)), 1, 0, &trial->cookie);

	return has_registered(trial, outcome_of_registration(err, 1), "this host's") &&
	       passed(trial, "the device has registered a page on a QP to its own address");
}

struct own_target {
	int door;
	uint64_t large_bytes;
};

static void *run_own_target(void *context)
{
	const struct own_target *own = context;

	serve_selftests(own->door, own->large_bytes);
}

/* The same listener as at a peer. It ends with this process. */
static void start_own_target(struct trial *trial)
{
	static struct own_target own;
	pthread_t thread;

	trial->association.remote = trial->association.local;
	own.door = must_open_bound(&trial->association.remote);
	own.large_bytes = trial->large_bytes;
	if (pthread_create(&thread, NULL, run_own_target, &own))
		die("cannot start the target's thread");
}

static bool is_welcome(const struct trial *trial)
{
	const struct arrival *arrival = &trial->arrival;

	return arrival->is_packet && arrival->packet.type == ANSWER &&
	       arrival->packet.session == trial->session &&
	       same_host(&arrival->collected.from, &trial->association.remote);
}

/* The status says that the peer's kernel has it, whether or not a program is there. */
static int send_for_status(const struct trial *trial, int fd, const struct packet *packet)
{
	return channel_send(fd, &(struct parcel){
		.to = &trial->association.remote, .packet = packet, .request.flags = RDSX_NOTIFY });
}

static bool any_succeeded(const struct rdsx_arrival *arrival)
{
	for (unsigned int i = 0; i < arrival->count; i++)
		if (arrival->statuses[i].status == RDS_RDMA_SUCCESS)
			return true;
	return false;
}

/* Returns 0 with the answer in the arrival; -ECONNREFUSED if only the kernel is there; or other. */
static int greet(struct trial *trial)
{
	struct packet hello = {
		.type = ASK_HELLO, .session = ++trial->session, .value = trial->association.tos,
	};
	int64_t deadline = rdsx_now_ms() + trial->patience_ms, again = deadline;
	int err = send_for_status(trial, trial->keeper, &hello);
	bool reached = false;

	while (!err) {
		err = channel_receive(trial->keeper, &trial->arrival, MIN(again, deadline));
		if (err == -ETIMEDOUT && rdsx_now_ms() < deadline) {
			/* A listener that has just been started may have missed the last. */
			err = send_for_status(trial, trial->keeper, &hello);
			again = deadline;
		} else if (!err && is_welcome(trial)) {
			return 0;
		} else if (!err && trial->arrival.collected.kind == RDSX_ITEM_STATUSES) {
			reached |= any_succeeded(&trial->arrival.collected);
			again = rdsx_now_ms() + HELLO_INTERVAL_MS;
			deadline = MIN(deadline, rdsx_now_ms() + trial->patience_ms / 2);
		}
	}
	return err == -ETIMEDOUT && reached ? -ECONNREFUSED : err;
}

static bool explain_silence(struct trial *trial, int err)
{
	const union rdsx_address *peer = &trial->association.remote;
	struct word name = endpoint_name(peer);
	/* A scope is the name of an interface here. */
	const char *there = strchr(name.text, '%') ? "LOCAL" : shell_word(name.text);

	if (err == -ECONNREFUSED && trial->with_peer)
		give_up(format("no selftest listens at %s; run \"rdsx selftest --listen %s\" there",
			       name.text, there));
	if (err != -ETIMEDOUT && err != -ECONNREFUSED)
		return failed(trial, "cannot_send", "sendmsg() to succeed", explain(err));
	if (association_is_up(&trial->association))
		return failed(trial, "no_answer", "an answer to a datagram",
			      "a connection, but no answer on it");
	return failed(trial, "cannot_connect", format("a connection to %s", host_name(peer).text),
		      format("none in %s", human_time(trial->patience_ms).text));
}

static bool enter_session(struct trial *trial)
{
	json_object *news = new_object();

	if (trial->arrival.packet.outcome == BUSY)
		give_up(format("the listener at %s is serving another caller; try again soon",
			       endpoint_name(&trial->association.remote).text));
	if (trial->arrival.packet.outcome != DONE)
		return failed(trial, "bad_answer", "a session", "the listener cannot begin one");
	trial->association.remote = trial->arrival.collected.from;
	if (trial->with_peer) {
		json_object_object_add(news, "peer", parse_facts(trial->arrival.body));
		tell_parent(news);
	}
	trial->obstacle = NULL;
	return passed(trial, format("to %s, with TOS %u",
				    host_name(&trial->association.remote).text,
				    trial->association.tos));
}

/* Returns true if either host has another use for the TOS. */
static bool try_tos(struct trial *trial, uint8_t tos)
{
	json_object *news;
	int err;

	trial->association.tos = tos;
	if (tos_is_taken(&trial->association))
		return true;
	trial->keeper = channel_open(trial->association.local, tos);
	if (trial->keeper < 0)
		return failed(trial, "cannot_bind", "a socket", explain(trial->keeper));
	news = new_object();
	put_number(news, "tos", tos);
	tell_parent(news);
	err = greet(trial);
	if (err)
		return explain_silence(trial, err);
	if (trial->arrival.packet.outcome != TOS_TAKEN)
		return enter_session(trial);
	close(trial->keeper);
	return true;
}

static const uint8_t *choices_for(const char *device)
{
	json_object *facts = new_object();

	put_device_facts(facts, device);
	return text_is(facts, "protocol", "InfiniBand") ? infiniband_choices : ip_choices;
}

bool try_connection(struct trial *trial)
{
	const uint8_t given[] = { trial->association.tos, 0 };

	trial->obstacle = "there is no connection";
	if (!trial->with_peer)
		start_own_target(trial);
	for (const uint8_t *tos = *given ? given : choices_for(trial->device.name); *tos; tos++)
		if (!try_tos(trial, *tos))
			return false;
	return failed(trial, "tos_taken", "a TOS that no other program uses",
		      *given ? format("TOS %u is in use", *given) : "the default ones are in use");
}

static bool send_and_return(struct trial *trial, size_t length)
{
	struct packet request = { .type = ASK_ECHO, .value = length };
	static char body[PACKET_BODY_MAX];
	struct parcel parcel = { .body = body, .body_length = length };
	struct mismatch mismatch = {};

	pattern_fill(body, length, request.value, 0);
	if (!exchange(trial, &request, parcel, NULL) || !answer_matches(trial))
		return false;
	if (trial->arrival.body_length != length)
		return failed(trial, "wrong_data", format("an echo of %zu bytes", length),
			      format("one of %zu", trial->arrival.body_length));
	pattern_compare(trial->arrival.body, length, request.value, 0, &mismatch);
	return found_no_mismatch(trial, "in the echo", &mismatch);
}

/* Inline where the device allows; in one segment; in several; in several frames. */
bool try_datagrams(struct trial *trial)
{
	static const size_t lengths[] = { 0, 61, 1001, 20001, PACKET_BODY_MAX };

	for (size_t i = 0; i < sizeof(lengths) / sizeof(*lengths); i++)
		if (!send_and_return(trial, lengths[i]))
			return false;
	return passed(trial, format("%zu to %zu bytes each way, %s inline", sizeof(struct packet),
				    sizeof(struct packet) + PACKET_BODY_MAX,
				    counted(trial, "send_inline") ? "some" : "none"));
}

/* An MR that has been invalidated is used again, under a new key. */
bool try_registration(struct trial *trial)
{
	struct transfer read = plain_transfer(false, 0, SMALL_REGION, LENT_SEED);

	if (!borrow(trial, SMALL_REGION, 0)) {
		trial->no_regions = "the target has no regions; see registration";
		return false;
	}
	for (int i = 0; i < 3; i++)
		if (!borrow(trial, SMALL_REGION, 0) || !read_and_compare(trial, &read))
			return false;
	return passed(trial, "regions that are freed and registered in turn can be read");
}

/* The listener frees its region, and is ready for the next caller at once. */
void say_goodbye(struct trial *trial)
{
	struct packet bye = { .type = ASK_BYE, .session = trial->session };
	int fd;

	if (!trial->with_peer || trial->obstacle)
		return;
	fd = channel_open(trial->association.local, trial->association.tos);
	if (fd >= 0 && !send_for_status(trial, fd, &bye))
		channel_receive(fd, &trial->arrival, rdsx_now_ms() + trial->patience_ms / 4);
}
