// SPDX-License-Identifier: GPL-2.0-only
/* Verdicts, and requests to the target. */
#include <errno.h>
#include <string.h>

#include "../cli/report.h"
#include "report.h"
#include "trial.h"

bool passed(struct trial *trial, const char *detail)
{
	put_passed(trial->verdict, detail);
	return false;
}

bool skipped(struct trial *trial, const char *reason)
{
	put_skipped(trial->verdict, reason);
	return false;
}

bool failed(struct trial *trial, const char *problem, const char *expected, const char *seen)
{
	char *error = association_error(&trial->association, trial->started_ms);

	put_failed(trial->verdict, problem, expected,
		   error ? format("%s; the connection's last error: %s", seen, error) : seen);
	return false;
}

/* One byte only is shown: a faulty adapter may have brought anybody's memory. */
bool found_no_mismatch(struct trial *trial, const char *where, const struct mismatch *mismatch)
{
	if (!mismatch->count)
		return true;
	return failed(trial, "wrong_data",
		      format("0x%02x at offset %ju %s", mismatch->expected,
			     (uintmax_t)mismatch->first, where),
		      format("0x%02x, and %ju wrong bytes in all", mismatch->seen,
			     (uintmax_t)mismatch->count));
}

/* How far a counter of this host has risen, from the check's start to its first such call. */
uint64_t counted(struct trial *trial, const char *counter)
{
	trial->counters_after = trial->counters_after ?: read_counters();
	return get_number(trial->counters_after, counter) - get_number(trial->counters, counter);
}

static bool is_answer(const struct trial *trial)
{
	const struct packet *packet = &trial->arrival.packet;

	return trial->arrival.is_packet && packet->type == ANSWER &&
	       packet->session == trial->session && packet->serial == trial->serial;
}

/* The message of an operation that has failed is not sent, so no answer follows that. */
static bool await(struct trial *trial, bool answer_due, int *status)
{
	int64_t deadline = rdsx_now_ms() + trial->patience_ms;
	bool status_due = status;

	while (answer_due || status_due) {
		int err = channel_receive(trial->fd, &trial->arrival, deadline);

		if (err)
			return failed(trial, "no_answer",
				      status_due ? "the operation's status" : "the target's answer",
				      err != -ETIMEDOUT ? strerror(-err) :
				      format("none in %s", human_time(trial->patience_ms).text));
		if (status_due && trial->arrival.collected.kind == RDSX_ITEM_STATUSES) {
			/* A socket has one operation under way. */
			*status = trial->arrival.collected.statuses[0].status;
			status_due = false;
			answer_due &= *status == RDS_RDMA_SUCCESS;
		} else if (is_answer(trial)) {
			trial->answer = trial->arrival.packet;
			answer_due = false;
		}
	}
	return true;
}

/* Sends @parcel, with @request unless NULL. Awaits the answer to that, and any *@status. */
bool exchange(struct trial *trial, struct packet *request, struct parcel parcel, int *status)
{
	int err;

	if (request) {
		request->session = trial->session;
		request->serial = ++trial->serial;
	}
	parcel.to = &trial->association.remote;
	parcel.packet = request;
	trial->answer = (struct packet){};
	err = channel_send(trial->fd, &parcel);
	if (err)
		return failed(trial, "cannot_send", "sendmsg() to succeed", strerror(-err));
	if (!await(trial, request, status))
		return false;
	if (trial->answer.outcome == BAD_REQUEST)
		return failed(trial, "bad_answer", "the target to serve a request",
			      format("a refusal of request %ju", (uintmax_t)request->type));
	return true;
}

bool ask(struct trial *trial, struct packet request)
{
	return exchange(trial, &request, (struct parcel){}, NULL);
}

bool ask_to(struct trial *trial, enum request type)
{
	return ask(trial, (struct packet){ .type = type });
}

bool is_success(struct trial *trial, const char *what, int status)
{
	return status == RDS_RDMA_SUCCESS ||
	       failed(trial, "bad_status", format("%s to succeed", what), rdsx_status_name(status));
}

/* For the answer to a comparison or an echo. */
bool answer_matches(struct trial *trial)
{
	const uint64_t *results = trial->answer.results;
	struct mismatch mismatch = {
		results[WRONG_COUNT], results[WRONG_FIRST],
		results[WRONG_EXPECTED], results[WRONG_SEEN],
	};

	return found_no_mismatch(trial, "at the target", &mismatch);
}

bool has_registered(struct trial *trial, enum outcome outcome, const char *whose)
{
	switch (outcome) {
	case DONE:
		return true;
	case TOO_LARGE:
		return skipped(trial, "the listener lends less; give it the same --size");
	case LOW_MEMLOCK:
		return skipped(trial, format("%s 'ulimit -l' is too low for the region", whose));
	case NO_REGIONS:
		return skipped(trial, format("%s device takes no such region", whose));
	case NO_MEMORY:
		return failed(trial, "cannot_register", "a region",
			      format("%s device has no MR for it, or memory is short", whose));
	default:
		return failed(trial, "cannot_register", "a region",
			      format("%s device refuses it, or cannot connect to itself", whose));
	}
}

/* The target takes its last region back, and lends one that holds LENT_SEED. */
bool borrow(struct trial *trial, uint64_t length, unsigned int flags)
{
	struct packet request = { .type = ASK_LEND, .length = length, .flags = flags };

	if (trial->no_regions)
		return skipped(trial, trial->no_regions);
	if (!ask(trial, request))
		return false;
	trial->cookie = trial->answer.value;
	return has_registered(trial, trial->answer.outcome,
			      trial->with_peer ? "the peer's" : "this host's");
}
