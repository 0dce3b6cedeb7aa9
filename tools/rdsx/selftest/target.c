// SPDX-License-Identifier: GPL-2.0-only
/*
 * The far end. It serves one caller at a time, lends that one bounded region of memory
 * that holds only a pattern, and starts no operation itself. A session has a socket of its
 * own, with the caller's TOS, so that no answer takes another program's association.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../cli/pattern.h"
#include "../cli/report.h"
#include "../lib/pages.h"
#include "channel.h"
#include "facts.h"
#include "look.h"
#include "target.h"

/* A caller that has been silent for so long gives way to the next, or is given up. */
#define GIVE_WAY_MS	15000
#define GIVE_UP_MS	60000
#define HUGE_PAGE	(2 << 20)
/* What the checks other than that of the large region need. */
#define ALWAYS_LENT	(5 << 20)
/* A region starts and ends within a page, between bytes that must not change. */
#define MARGIN		1000
#define REGION_FLAGS	(RDSX_REGION_READ_ONLY | RDSX_REGION_USE_ONCE | RDSX_REGION_EVENTS | \
			 RDSX_REGION_EVENT_RANGES)
#define MARGIN_SEED	0

struct loan {
	void *mapping;
	size_t mapped;
	char *bytes;
	size_t length;
	rds_rdma_cookie_t cookie;
	uint64_t events;
	struct rdsx_region_event last_event;
};

struct target {
	uint64_t most_bytes;
	struct association association;
	int fd;			/* the session's, or negative */
	uint64_t session;
	int64_t heard_ms;
	struct loan loan;
	struct arrival arrival;
};

static void take_back(struct target *target)
{
	struct loan *loan = &target->loan;

	if (loan->cookie)
		rdsx_free(target->fd, loan->cookie);
	if (loan->mapping)
		munmap(loan->mapping, loan->mapped);
	*loan = (struct loan){};
}

static void end_session(struct target *target)
{
	if (target->fd < 0)
		return;
	take_back(target);
	close(target->fd);
	target->fd = -1;
}

enum outcome outcome_of_registration(int err, uint64_t bytes)
{
	switch (-err) {
	case 0:
		return DONE;
	case EMSGSIZE:
		return NO_REGIONS;
	case EPERM:
	case ENOMEM:
		return may_pin(bytes) ? NO_MEMORY : LOW_MEMLOCK;
	default:
		return DEVICE_REFUSES;
	}
}

/* Only whole huge pages of the region become such. Any other page is one entry of a list. */
static bool map_loan(struct loan *loan, size_t length, bool huge)
{
	char *start;

	loan->mapped = length + 2 * HUGE_PAGE + 2 * MARGIN;
	loan->mapping = rdsx_map_pages(loan->mapped);
	if (!loan->mapping)
		return false;
	start = (char *)roundup((uintptr_t)loan->mapping + MARGIN, HUGE_PAGE);
	madvise(loan->mapping, loan->mapped, MADV_NOHUGEPAGE);
	if (huge)
		madvise(start, length - length % HUGE_PAGE, MADV_HUGEPAGE);
	loan->bytes = huge ? start : start + MARGIN;
	loan->length = length;
	pattern_fill(loan->bytes - MARGIN, MARGIN, MARGIN_SEED, length + MARGIN);
	pattern_fill(loan->bytes, length, LENT_SEED, 0);
	pattern_fill(loan->bytes + length, MARGIN, MARGIN_SEED, length);
	return true;
}

static enum outcome lend(struct target *target, const struct packet *request,
			 struct packet *answer)
{
	struct loan *loan = &target->loan;
	rds_rdma_cookie_t cookie = 0;
	int err;

	take_back(target);
	if (!request->length || request->flags & ~(uint64_t)(REGION_FLAGS | LEND_HUGE))
		return BAD_REQUEST;
	if (request->length > target->most_bytes)
		return TOO_LARGE;
	if (!map_loan(loan, request->length, request->flags & LEND_HUGE))
		return NO_MEMORY;
	err = rdsx_register(target->fd, loan->bytes, loan->length, request->flags & REGION_FLAGS,
			    &cookie);
	if (err) {
		take_back(target);
		return outcome_of_registration(err, request->length);
	}
	loan->cookie = cookie;
	answer->value = cookie;
	return DONE;
}

static bool is_within(const struct loan *loan, uint64_t offset, uint64_t length)
{
	return loan->bytes && offset <= loan->length && length <= loan->length - offset;
}

/* The margins count as the offsets after the region's end, the one before it last. */
static void compare_around(const struct loan *loan, size_t start, size_t end,
			   struct mismatch *mismatch)
{
	pattern_compare(loan->bytes, start, LENT_SEED, 0, mismatch);
	pattern_compare(loan->bytes + end, loan->length - end, LENT_SEED, end, mismatch);
	pattern_compare(loan->bytes + loan->length, MARGIN, MARGIN_SEED, loan->length, mismatch);
	pattern_compare(loan->bytes - MARGIN, MARGIN, MARGIN_SEED, loan->length + MARGIN, mismatch);
}

static enum outcome tell_mismatch(const struct mismatch *mismatch, struct packet *answer)
{
	answer->results[WRONG_COUNT] = mismatch->count;
	answer->results[WRONG_FIRST] = mismatch->first;
	answer->results[WRONG_EXPECTED] = mismatch->expected;
	answer->results[WRONG_SEEN] = mismatch->seen;
	return mismatch->count ? BYTES_DIFFER : DONE;
}

static enum outcome compare(struct target *target, const struct packet *request,
			    struct packet *answer)
{
	const struct loan *loan = &target->loan;
	struct mismatch mismatch = {};

	if (!is_within(loan, request->offset, request->length))
		return BAD_REQUEST;
	if (request->flags & COMPARE_SYNCED &&
	    rdsx_sync(target->fd, loan->cookie, 0, loan->length, RDSX_SYNC_FOR_CPU))
		return BAD_REQUEST;
	pattern_compare(loan->bytes + request->offset, request->length, request->value,
			request->offset, &mismatch);
	if (request->flags & COMPARE_AROUND)
		compare_around(loan, request->offset, request->offset + request->length, &mismatch);
	answer->results[EVENT_COUNT] = loan->events;
	answer->offset = loan->last_event.offset;
	answer->length = loan->last_event.length;
	return tell_mismatch(&mismatch, answer);
}

/* As this host's CPU sees it. */
static enum outcome tell_word(const struct loan *loan, const struct packet *request,
			      struct packet *answer)
{
	if (!is_within(loan, request->offset, sizeof(answer->value)))
		return BAD_REQUEST;
	memcpy(&answer->value, loan->bytes + request->offset, sizeof(answer->value));
	return DONE;
}

static enum outcome inspect(const struct target *target, struct packet *answer)
{
	json_object *region = look_at_region(target->fd), *counters = read_counters();
	struct rdsx_device_info device = {};

	rdsx_get_device(target->fd, &device);
	answer->flags = device.flags;
	answer->value = getpagesize();
	answer->results[KEY_COUNT] = get_number(region, "keys");
	answer->results[KEY_PAGES] = device.max_region_pages;
	answer->results[CPU_ATOMICS] = !text_is(region, "atomics", "adapter");
	answer->results[LOCAL_KILLS] = get_number(counters, "local_invalidations");
	answer->results[REMOTE_KILLS] = get_number(counters, "remote_invalidations");
	answer->results[DEREGISTRATIONS] = get_number(counters, "deregistrations");
	json_object_put(counters);
	json_object_put(region);
	return DONE;
}

/* The pages stay, so that a key which has outlived this reaches nothing else. */
static enum outcome free_key(struct target *target)
{
	rds_rdma_cookie_t cookie = target->loan.cookie;

	target->loan.cookie = 0;
	return cookie && !rdsx_free(target->fd, cookie) ? DONE : BAD_REQUEST;
}

static bool calls_itself(const struct association *association)
{
	return same_host(&association->local, &association->remote);
}

static enum outcome find_bystanders(const struct association *association)
{
	if (!calls_itself(association) && association_total(association, "sockets") > 1)
		return TOS_TAKEN;
	return events_are_nearby(&association->local) ? EVENTS_NEARBY : DONE;
}

static enum outcome check_echo(const struct arrival *arrival, struct packet *answer)
{
	struct mismatch mismatch = {};

	pattern_compare(arrival->body, arrival->body_length, arrival->packet.value, 0, &mismatch);
	answer->length = arrival->body_length;
	return tell_mismatch(&mismatch, answer);
}

static enum outcome carry_out(struct target *target, struct packet *answer)
{
	const struct packet *request = &target->arrival.packet;

	switch (request->type) {
	case ASK_ECHO:
		return check_echo(&target->arrival, answer);
	case ASK_LEND:
		return lend(target, request, answer);
	case ASK_COMPARE:
		return compare(target, request, answer);
	case ASK_WORD:
		return tell_word(&target->loan, request, answer);
	case ASK_INSPECT:
		return inspect(target, answer);
	case ASK_FREE:
		return free_key(target);
	case ASK_BYSTANDERS:
		return find_bystanders(&target->association);
	default:
		return BAD_REQUEST;
	}
}

static struct packet answer_to(const struct packet *request)
{
	return (struct packet){
		.type = ANSWER, .session = request->session, .serial = request->serial,
	};
}

static void serve_request(struct target *target)
{
	const struct arrival *arrival = &target->arrival;
	struct packet answer = answer_to(&arrival->packet);
	struct parcel parcel = {
		.to = &arrival->collected.from, .packet = &answer, .body = arrival->body,
	};

	if (arrival->packet.type == ASK_BYE) {
		end_session(target);
		return;
	}
	answer.outcome = carry_out(target, &answer);
	if (arrival->packet.type == ASK_ECHO)
		parcel.body_length = arrival->body_length;
	channel_send(target->fd, &parcel);
	target->heard_ms = rdsx_now_ms();
}

static void note_events(struct loan *loan, const struct rdsx_arrival *arrival)
{
	for (unsigned int i = 0; i < arrival->count; i++) {
		if (arrival->events[i].cookie != loan->cookie)
			continue;
		loan->events++;
		loan->last_event = arrival->events[i];
	}
}

static void serve_session(struct target *target)
{
	const struct arrival *arrival = &target->arrival;

	if (target->fd < 0 || channel_receive(target->fd, &target->arrival, 0))
		return;
	if (arrival->collected.kind == RDSX_ITEM_EVENTS)
		note_events(&target->loan, &arrival->collected);
	if (arrival->is_packet && arrival->packet.type < ANSWER &&
	    arrival->packet.session == target->session &&
	    same_host(&arrival->collected.from, &target->association.remote))
		serve_request(target);
}

static void welcome(struct target *target)
{
	struct packet answer = answer_to(&target->arrival.packet);
	json_object *facts = new_object();
	struct rdsx_device_info device;
	const char *text;

	put_host_facts(facts);
	if (!rdsx_get_device(target->fd, &device))
		put_device_facts(facts, device.name);
	text = need((void *)json_object_to_json_string_ext(facts, JSON_C_TO_STRING_PLAIN));
	channel_send(target->fd, &(struct parcel){
		.to = &target->arrival.collected.from, .packet = &answer,
		.body = text, .body_length = strlen(text) });
	json_object_put(facts);
	target->heard_ms = rdsx_now_ms();
}

/* The socket is closed at once, so this one datagram has to linger. */
static void refuse(const struct arrival *hello, const struct association *association,
		   enum outcome why)
{
	struct packet answer = answer_to(&hello->packet);
	int fd = channel_open(association->local, association->tos);

	if (fd < 0)
		return;
	answer.outcome = why;
	rdsx_set_option(fd, RDSX_OPTION_LINGER_S, -1);
	channel_send(fd, &(struct parcel){ .to = &hello->collected.from, .packet = &answer });
	close(fd);
}

static enum outcome begin_session(struct target *target, const struct association *association)
{
	if (target->fd >= 0 && rdsx_now_ms() - target->heard_ms < GIVE_WAY_MS)
		return BUSY;
	end_session(target);
	/* On one address, the sockets that have the TOS are the caller's, and it has looked. */
	if (!calls_itself(association) && tos_is_taken(association))
		return TOS_TAKEN;
	target->fd = channel_open(association->local, association->tos);
	target->association = *association;
	target->session = target->arrival.packet.session;
	return target->fd < 0 ? DEVICE_REFUSES : DONE;
}

static void serve_door(struct target *target, int door)
{
	const struct arrival *hello = &target->arrival;
	struct association association = target->association;
	enum outcome outcome = DONE;

	if (channel_receive(door, &target->arrival, 0) || !hello->is_packet ||
	    hello->packet.type != ASK_HELLO || !hello->packet.value ||
	    hello->packet.value > UINT8_MAX)
		return;
	association.remote = hello->collected.from;
	association.tos = hello->packet.value;
	/* A hello is repeated until it is answered. */
	if (target->fd < 0 || hello->packet.session != target->session ||
	    !same_host(&hello->collected.from, &target->association.remote))
		outcome = begin_session(target, &association);
	if (outcome == DONE)
		welcome(target);
	else
		refuse(hello, &association, outcome);
}

/* @door is the bound socket that callers greet. No region is larger than @large_bytes. */
noreturn void serve_selftests(int door, uint64_t large_bytes)
{
	struct target *target = need(calloc(1, sizeof(*target)));
	socklen_t size = sizeof(target->association.local);

	target->fd = -1;
	target->most_bytes = MAX(large_bytes, ALWAYS_LENT);
	if (getsockname(door, &target->association.local.any, &size))
		die("cannot tell the listener's address: %s", strerror(errno));
	for (;;) {
		struct pollfd both[] = { { door, POLLIN, 0 }, { target->fd, POLLIN, 0 } };

		poll(both, 2, target->fd < 0 ? -1 : GIVE_WAY_MS);
		serve_session(target);
		serve_door(target, door);
		if (rdsx_now_ms() - target->heard_ms > GIVE_UP_MS)
			end_session(target);
	}
}
