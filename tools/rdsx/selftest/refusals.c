// SPDX-License-Identifier: GPL-2.0-only
/*
 * What an adapter must refuse. Each refusal breaks the connection, so these run only while
 * nobody else would notice. A dead key is tried by a Read, which harms nothing if it works.
 */
#include "checks.h"

#define LENGTH	16
#define SEED	5

static bool nobody_would_notice(struct trial *trial)
{
	const struct association *association = &trial->association;
	/* The keeper and the check's own, and on one address the target's. */
	unsigned int ours = 2 + same_host(&association->local, &association->remote);

	if (!ask_to(trial, ASK_BYSTANDERS))
		return false;
	if (trial->answer.outcome == TOS_TAKEN || association_total(association, "sockets") > ours)
		return skipped(trial, "another program has begun to use this TOS");
	if (trial->answer.outcome != DONE || events_are_nearby(&association->local))
		return skipped(trial, "a break would raise an event on another program's region");
	return true;
}

/* The first Read shows that the key has worked. */
static bool borrow_live_key(struct trial *trial, unsigned int flags)
{
	struct transfer read = plain_transfer(false, 0, LENGTH, LENT_SEED);

	return borrow(trial, SMALL_REGION, flags) && nobody_would_notice(trial) &&
	       read_and_compare(trial, &read);
}

/* Only a break shows that the adapter has refused it, and not the target's kernel. */
static bool is_refused(struct trial *trial, const struct transfer *transfer, const char *problem,
		       const char *what)
{
	uint64_t reconnects = association_total(&trial->association, "reconnects");
	int status;

	if (!try_transfer(trial, transfer, NULL, &status))
		return false;
	if (status == RDS_RDMA_SUCCESS)
		return failed(trial, problem, format("the refusal of %s", what), "its success");
	if (status != RDS_RDMA_REMOTE_ERROR && status != RDS_RDMA_DROPPED)
		return failed(trial, "bad_status", format("the refusal of %s", what),
			      rdsx_status_name(status));
	if (!ask_to(trial, ASK_ECHO))
		return false;
	if (association_total(&trial->association, "reconnects") == reconnects)
		return skipped(trial, format("%s has failed, but the adapter was not seen to %s",
					     what, "refuse it; on a further rail the kernel does"));
	return true;
}

static const char *way_of_death(const struct packet *before, const struct packet *after)
{
	bool deregistered = after->results[DEREGISTRATIONS] != before->results[DEREGISTRATIONS];

	if (after->results[REMOTE_KILLS] != before->results[REMOTE_KILLS])
		return deregistered ? "Send with Invalidate and deregistration" :
				      "Send with Invalidate";
	if (after->results[LOCAL_KILLS] != before->results[LOCAL_KILLS])
		return deregistered ? "local invalidation and deregistration" :
				      "local invalidation";
	return deregistered ? "deregistration" : "its release";
}

static bool kill_key(struct trial *trial, bool by_message)
{
	struct transfer write = plain_transfer(true, 0, LENGTH, SEED);

	return by_message ? write_and_compare(trial, &write, 0) :
			    ask_to(trial, ASK_FREE);
}

static bool try_dead_key(struct trial *trial, bool use_once)
{
	struct transfer read = plain_transfer(false, 0, LENGTH, LENT_SEED);
	struct packet before;
	const char *what;

	if (!borrow_live_key(trial, use_once ? RDSX_REGION_USE_ONCE : 0) ||
	    !ask_to(trial, ASK_INSPECT))
		return false;
	before = trial->answer;
	if (!kill_key(trial, use_once) || !ask_to(trial, ASK_INSPECT))
		return false;
	what = format("a Read after %s", way_of_death(&before, &trial->answer));
	return is_refused(trial, &read, "key_alive", what) &&
	       passed(trial, format("the adapter refuses %s", what));
}

bool try_freed_key(struct trial *trial)
{
	return try_dead_key(trial, false);
}

bool try_spent_key(struct trial *trial)
{
	return try_dead_key(trial, true);
}

bool try_rights(struct trial *trial)
{
	struct packet unchanged = { .type = ASK_COMPARE, .flags = COMPARE_SYNCED | COMPARE_AROUND };
	struct transfer write = plain_transfer(true, 0, LENGTH, SEED);
	const char *what = "a Write to a read-only region";

	return borrow_live_key(trial, RDSX_REGION_READ_ONLY) &&
	       is_refused(trial, &write, "not_refused", what) && ask(trial, unchanged) &&
	       answer_matches(trial) && passed(trial, format("the adapter refuses %s", what));
}

/* The byte too many is in the region's last page. */
bool try_bounds(struct trial *trial)
{
	struct transfer read = plain_transfer(false, SMALL_REGION - LENGTH + 1, LENGTH, LENT_SEED);
	const char *what = "a Read of one byte past a region's end";

	return borrow_live_key(trial, 0) && is_refused(trial, &read, "not_refused", what) &&
	       passed(trial, format("the adapter refuses %s", what));
}
