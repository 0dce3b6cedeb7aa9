// SPDX-License-Identifier: GPL-2.0-only
/* The checks in their order, and what a run leaves behind. */
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "../cli/report.h"
#include "apart.h"
#include "checks.h"
#include "facts.h"
#include "plan.h"
#include "report.h"

/* Of a device's time, one part in so many is kept for tidying up. */
#define TIDY_SHARE	16

#define QUIRK(name)	"the quirk " name " for this driver, in net/rdsx/verbs/quirks.c"
#define NO_ATOMICS	QUIRK("cannot_post_atomics")
#define SHORTER_LISTS	QUIRK("max_mr_pages") ", with 512 or less"
#define OTHER_READS	"the other value of ib_core.force_mr"

struct check {
	const char *name;
	bool (*run)(struct trial *trial);
	const char *remedy;
};

static const struct check checks[] = {
	{ "self_connection", try_self_connection, "loopback in the adapter's settings" },
	{ "connection", try_connection, "another --tos, and 'rdsx doctor PEER'" },
	{ "datagrams", try_datagrams, "the tunables inline_bytes=0, shared_recv=0 or frame_kib=4" },
	{ "registration", try_registration, QUIRK("cannot_invalidate") },
	{ "write_message", try_write_message, NULL },
	{ "write_list", try_write_list, NULL },
	{ "write_silent", try_write_silent, NULL },
	{ "write_event", try_write_event, NULL },
	{ "write_range", try_write_range, NULL },
	{ "write_once", try_write_once, QUIRK("inline_plain_only") },
	{ "read", try_read, OTHER_READS },
	{ "read_short_list", try_read_short_list, OTHER_READS },
	{ "read_long_list", try_read_long_list, OTHER_READS },
	{ "read_page_list", try_read_page_list, OTHER_READS },
	{ "local_region", try_local_region, QUIRK("lkey_ignores_iova") },
	{ "atomic_add", try_atomic_add, NO_ATOMICS },
	{ "atomic_swap", try_atomic_swap, NO_ATOMICS },
	{ "atomic_masked", try_atomic_masked, "without " QUIRK("posts_masked_atomics") },
	{ "freed_key", try_freed_key, QUIRK("cannot_invalidate") },
	{ "spent_key", try_spent_key, QUIRK("lazy_invalidation") },
	{ "rights", try_rights, NULL },
	{ "bounds", try_bounds, NULL },
	/* After a load, new sockets would be moved to further rails. */
	{ "large_region", try_large_region, SHORTER_LISTS },
	{ "huge_pages", try_huge_pages, "without " QUIRK("takes_large_pages") },
	{ "rails", try_rails, "'rdsx doctor' on both hosts" },
	{}
};

/* Those that say which way something went. */
static const char *const telling_counters[] = {
	"send_inline", "write_requests", "read_requests", "atomic_requests", "writes_direct",
	"writes_registered", "reads_direct", "reads_registered", "lookups_sent", "atomics_sent",
	"cookies_checked", "registrations", "local_invalidations", "remote_invalidations",
	"deregistrations", "operations_repeated", "connections_lost", "sockets_moved", NULL
};

static void put_counters(struct trial *trial)
{
	json_object *risen = new_object();

	for (const char *const *name = telling_counters; *name; name++)
		if (counted(trial, *name))
			put_number(risen, *name, counted(trial, *name));
	json_object_object_add(trial->verdict, "counters", risen);
	json_object_put(trial->counters);
	trial->counters = trial->counters_after;
	trial->counters_after = NULL;
}

static void run_on_new_socket(struct trial *trial, const struct check *check)
{
	/* Before there is a connection, a socket with the TOS would make that look taken. */
	uint8_t tos = trial->keeper < 0 ? 0 : trial->association.tos;
	int err;

	trial->started_ms = rdsx_now_ms();
	trial->fd = channel_open(trial->association.local, tos);
	err = trial->fd < 0 ? trial->fd : rdsx_get_device(trial->fd, &trial->device);
	if (err) {
		failed(trial, "cannot_bind", "a socket on the device", explain(err));
		trial->obstacle = "there is no socket";
	} else {
		check->run(trial);
		/* Silence says nothing of what the check is about. */
		if (check->remedy && has_failed(trial->verdict) &&
		    !text_is(trial->verdict, "problem", "no_answer"))
			put_text(trial->verdict, "try", check->remedy);
	}
	put_counters(trial);
	if (trial->fd >= 0)
		close(trial->fd);
}

static void run_checks(void *context)
{
	struct trial *trial = context;

	if (getrandom(&trial->session, sizeof(trial->session), GRND_NONBLOCK) < 0)
		trial->session = now_ns();
	trial->keeper = -1;
	trial->counters = read_counters();
	for (const struct check *check = checks; check->name; check++) {
		trial->verdict = new_verdict(check->name);
		if (trial->obstacle)
			skipped(trial, trial->obstacle);
		else
			run_on_new_socket(trial, check);
		tell_parent(trial->verdict);
	}
	say_goodbye(trial);
}

/* The first check without a verdict is the one that was running. */
static void add_unfinished(json_object *verdicts, const struct apart *apart)
{
	const struct check *first = &checks[length_of(verdicts)];

	for (const struct check *check = first; check->name; check++) {
		json_object *verdict = new_verdict(check->name);

		if (check != first)
			put_skipped(verdict, format("the run has ended at %s", first->name));
		else if (apart->late)
			put_failed(verdict, "out_of_time", "an end within the time",
				   "it was still running; see 'dmesg', or raise --timeout");
		else
			put_failed(verdict, "crashed", "a verdict", apart->last_words ?: "none");
		json_object_array_add(verdicts, verdict);
	}
}

static void take_news(json_object *device, json_object *news)
{
	if (get(news, "check")) {
		json_object_array_add(child_array(device, "checks"), json_object_get(news));
		return;
	}
	json_object_object_foreach(news, key, value)
		json_object_object_add(device, key, json_object_get(value));
}

static size_t associations_with(const union rdsx_address *remote)
{
	json_object *all = dump_records(RDSX_CMD_GET_PEERS);
	size_t count = 0;

	for (size_t i = 0; i < length_of(all); i++)
		count += text_is(item_at(all, i), "remote", host_name(remote).text);
	json_object_put(all);
	return count;
}

/*
 * The module forgets all associations with an address or none, dormant ones too, which
 * no dump shows. Without CAP_NET_ADMIN this fails, and the association stays, idle.
 */
static void forget_if_all_ours(void *context)
{
	const struct association *association = context;
	union rdsx_address remote = association->remote;

	rdsx_address_set_port(&remote, 0);
	if (!get_number(read_counters(), "associations_evicted") &&
	    !events_are_nearby(&association->local) &&
	    length_of(look_at(association, RDSX_CMD_GET_PEERS)) == associations_with(&remote))
		act_on_peer(RDSX_CMD_FORGET, &remote);
}

/* Adds the verdicts to @device. @trial has its addresses and settings. */
void run_plan(struct trial *trial, json_object *device, int64_t deadline_ms)
{
	struct association used = trial->association;
	bool was_known = associations_with(&used.remote);
	struct apart apart = run_apart(run_checks, trial,
				       deadline_ms - (deadline_ms - rdsx_now_ms()) / TIDY_SHARE);

	for (size_t i = 0; i < length_of(apart.news); i++)
		take_news(device, item_at(apart.news, i));
	add_unfinished(child_array(device, "checks"), &apart);
	used.tos = get_number(device, "tos");
	/* A peer would keep its half, and could not be asked whom the break disturbs there. */
	if (used.tos && !was_known && !trial->with_peer)
		run_apart(forget_if_all_ours, &used, deadline_ms);
}
