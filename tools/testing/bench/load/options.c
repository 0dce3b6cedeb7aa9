// SPDX-License-Identifier: GPL-2.0-only
/* The words that describe a run. */
#include <arpa/inet.h>
#include <err.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"

#define MIB (1024 * 1024)

const char options_usage[] =
	"usage: rdsx-bench serve ADDRESS\n"
	"       rdsx-bench run SERVER 'NAME=VALUE ...' [COMMAND ...]\n"
	"  workload=stream    datagrams one way, counted at the receiver\n"
	"           pingpong  round trips\n"
	"           requests  every task keeps DEPTH requests open with every remote one\n"
	"           read, write  DEPTH RDMA operations in flight\n"
	"           add       DEPTH atomic additions in flight\n"
	"           mixed     stream, read, write and add at once while COMMAND runs, with\n"
	"                     the longest pause of each; operations may be dropped\n"
	"           watch     no load: count packets and so on while COMMAND runs\n"
	"  size=BYTES depth=N tasks=N\n"
	"  rdma=BYTES         a fresh region and a Read or Write for each request\n"
	"  release=invalidating|lazy                 whether that region's key must die at once\n"
	"  sends=prompt|batched                      batched: only when no more has come in\n"
	"  announce=message|once|immediate|silent    how the target hears of a Write\n"
	"  pages=scattered|huge                      the memory of Reads and Writes\n"
	"  calls=plain|zerocopy|uring                of a stream; uring submits DEPTH sends\n"
	"  bulk=BYTES         a further task keeps DEPTH such Writes in flight, counted apart\n"
	"  busy_poll=US       the client's SO_BUSY_POLL\n"
	"  buffer=BYTES       SO_SNDBUF and SO_RCVBUF\n"
	"  idle_sockets=N     on each host\n"
	"  idle_peers=N first_peer=ADDRESS           two for each address from there on\n"
	"  cpus=any|own       own: task N stays on CPU N\n"
	"  probe=none|unmaps|locks                   count the IOMMU's; fill /proc/lock_stat\n"
	"  warmup_ms=N ms=N\n";

static const char *const workloads[] = {
	"stream", "pingpong", "requests", "read", "write", "add", "mixed", "watch", NULL
};

static const char *const announcements[] = {
	"message", "once", "immediate", "silent", NULL
};

static const char *const page_kinds[] = { "scattered", "huge", NULL };
static const char *const releases[] = { "invalidating", "lazy", NULL };
static const char *const send_times[] = { "prompt", "batched", NULL };
static const char *const call_kinds[] = { "plain", "zerocopy", "uring", NULL };
static const char *const probes[] = { "none", "unmaps", "locks", NULL };
static const char *const placements[] = { "any", "own", NULL };

#define AT(member) offsetof(struct options, member)

static const struct field {
	const char *name;
	size_t offset;
	unsigned int least, most;
	const char *const *choices;
} fields[] = {
	{ "workload", AT(workload), 0, 0, workloads },
	{ "announce", AT(announce), 0, 0, announcements },
	{ "pages", AT(pages), 0, 0, page_kinds },
	{ "release", AT(release), 0, 0, releases },
	{ "sends", AT(sends), 0, 0, send_times },
	{ "calls", AT(calls), 0, 0, call_kinds },
	{ "probe", AT(probe), 0, 0, probes },
	{ "cpus", AT(cpus), 0, 0, placements },
	{ "size", AT(size), 0, MIB, NULL },
	{ "rdma", AT(rdma), 0, MIB, NULL },
	{ "bulk", AT(bulk), 0, MIB, NULL },
	{ "depth", AT(depth), 1, 1024, NULL },
	{ "tasks", AT(tasks), 1, MAX_TASKS, NULL },
	{ "buffer", AT(buffer), 0, 256 * MIB, NULL },
	{ "busy_poll", AT(busy_poll), 0, 1000000, NULL },
	{ "warmup_ms", AT(warmup_ms), 0, 3600000, NULL },
	{ "ms", AT(ms), 1, 3600000, NULL },
	{ "idle_sockets", AT(idle_sockets), 0, 60000, NULL },
	{ "idle_peers", AT(idle_peers), 0, 4096, NULL },
	{}
};

struct in_addr parse_address(const char *text)
{
	struct in_addr address;

	if (inet_pton(AF_INET, text, &address) != 1)
		errx(2, "'%s' is no IPv4 address; give one like 10.0.0.1", text);
	return address;
}

static unsigned int parse_value(const struct field *field, const char *text)
{
	unsigned long value;
	char *end;

	if (field->choices) {
		for (value = 0; field->choices[value]; value++)
			if (!strcmp(field->choices[value], text))
				return value;
		errx(2, "%s cannot be '%s'; see --help", field->name, text);
	}
	value = strtoul(text, &end, 10);
	if (end == text || *end || value < field->least || value > field->most)
		errx(2, "%s cannot be '%s'; give %u to %u", field->name, text,
		     field->least, field->most);
	return value;
}

static void parse_word(struct options *options, char *value)
{
	const char *name = strsep(&value, "=");
	const struct field *field = fields;

	if (!value)
		errx(2, "'%s' has no value; write NAME=VALUE", name);
	if (!strcmp(name, "first_peer")) {
		options->first_peer = parse_address(value);
		return;
	}
	while (field->name && strcmp(field->name, name))
		field++;
	if (!field->name)
		errx(2, "there is no option '%s'; see --help", name);
	*(unsigned int *)((char *)options + field->offset) = parse_value(field, value);
}

void options_parse(struct options *options, const char *words)
{
	char *rest = strdupa(words), *word;

	*options = (struct options){
		.size = 64, .depth = 1, .tasks = 1, .warmup_ms = 200, .ms = 1000,
	};
	while ((word = strsep(&rest, " ")))
		if (*word)
			parse_word(options, word);
	if (options->idle_peers && !options->first_peer.s_addr)
		errx(2, "idle_peers needs addresses; give first_peer");
	if (options->calls != PLAIN && options->workload != STREAM)
		errx(2, "only a stream has a choice of calls");
	if (options->workload == ADD && options->size != sizeof(uint64_t))
		errx(2, "an addition is of one word; give size=8");
	if (options->announce != BY_MESSAGE &&
	    (options->workload == ADD || options->workload == MIXED))
		errx(2, "additions have no choice of announce");
	if (options->workload == MIXED)
		options->tasks = MIXED_TASKS;
	if (options->bulk && (options->tasks == MAX_TASKS || options->workload == WATCH))
		errx(2, "bulk needs a load of fewer than %d tasks to run beside", MAX_TASKS);
	if (options->workload == WATCH)
		options->tasks = 0;
}
