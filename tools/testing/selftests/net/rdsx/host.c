// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "pair.h"

#define DEBUG_DIR "/sys/kernel/debug/rdsx"

static struct changes *changes;

/* Puts a newline first, so that every line follows one. */
static void read_text(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");

	if (!file)
		fail("cannot read %s: run as root, with debugfs mounted", path);
	text[0] = '\n';
	text[1 + fread(text + 1, 1, size - 2, file)] = '\0';
	fclose(file);
}

static int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	ssize_t written;

	if (fd < 0)
		fail("cannot write %s: run as root, with debugfs mounted", path);
	written = write(fd, text, strlen(text));
	close(fd);
	return written < 0 ? -1 : 0;
}

static long field(const char *text, const char *name)
{
	size_t length = strlen(name);

	for (const char *at = text; (at = strchr(at, '\n')); at++)
		if (!strncmp(at + 1, name, length) &&
		    strchr(" \t", at[1 + length]))
			return strtol(at + 1 + length, NULL, 10);
	fail("no line for %s", name);
}

static long number_in(const char *path)
{
	char text[32];

	read_text(path, text, sizeof(text));
	return strtol(text, NULL, 10);
}

void store_number(const char *path, long value)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", value);
	if (write_text(path, text))
		fail("cannot write %ld to %s", value, path);
}

bool has_quirk(const char *device, const char *quirk)
{
	char path[128], text[512];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/rdsx/quirks", device);
	read_text(path, text, sizeof(text));
	return strstr(text, quirk);
}

static const char *tunable_path(const char *name)
{
	static char path[320];

	snprintf(path, sizeof(path), TUNABLES_DIR "/%s", name);
	return path;
}

long tunable(const char *name)
{
	return number_in(tunable_path(name));
}

static void remember_tunable(const char *name, long value)
{
	int slot = changes->nr_tunables;

	CHECK(slot < (int)(sizeof(changes->tunables) / sizeof(*changes->tunables)));
	snprintf(changes->tunables[slot].name,
		 sizeof(changes->tunables[slot].name), "%s", name);
	changes->tunables[slot].value = value;
	changes->nr_tunables++;
}

int try_tunable(const char *name, const char *text)
{
	long old = tunable(name);

	if (write_text(tunable_path(name), text))
		return -1;
	remember_tunable(name, old);
	return 0;
}

void set_tunable(const char *name, long value)
{
	remember_tunable(name, tunable(name));
	store_number(tunable_path(name), value);
}

void read_counters(struct counters *counters)
{
	read_text(DEBUG_DIR "/counters", counters->text, sizeof(counters->text));
}

/* With a meeting, or a late side's numbers would hold some of what the other does next. */
void start_counting(struct counters *start)
{
	read_counters(start);
	meet();
}

long counted_since(const struct counters *start, const char *name)
{
	struct counters now;

	read_counters(&now);
	return field(now.text, name) - field(start->text, name);
}

/* The association with the other side that has no TOS; "down" if there is none yet. */
struct association association(void)
{
	FILE *file = fopen(DEBUG_DIR "/peers", "re");
	struct association found = { "down", "unknown", "-", 0 }, row;
	char line[256], local[48], remote[48];

	CHECK(file);
	while (fgets(line, sizeof(line), file)) {
		int fields = sscanf(line, "%47s %47s 0 %15s %15s %15s %ld", local,
				    remote, row.state, row.kind, row.recv, &row.queued);

		if (fields == 6 && inet_addr(local) == pair.local.s_addr &&
		    inet_addr(remote) == pair.peer.s_addr)
			found = row;
	}
	fclose(file);
	return found;
}

/* The word of @row that stands under @name. */
static const char *queue_word(const struct queue_row *row, const char *name)
{
	const char *head = row->head, *text = row->text;
	static char word[64];
	int in_head, in_text;
	char title[64];

	while (sscanf(head, "%63s%n", title, &in_head) == 1 &&
	       sscanf(text, "%63s%n", word, &in_text) == 1) {
		if (!strcmp(title, name))
			return word;
		head += in_head;
		text += in_text;
	}
	fail("queues does not show %s", name);
}

unsigned long long queue_number(const struct queue_row *row, const char *name)
{
	return strtoull(queue_word(row, name), NULL, 10);
}

/* Of a connection to the other side. Returns whether that is up. */
bool find_queue(struct queue_row *row, unsigned int tos, unsigned int lane)
{
	FILE *file = fopen(DEBUG_DIR "/queues", "re");
	bool found = false;

	CHECK(file && fgets(row->head, sizeof(row->head), file));
	while (!found && fgets(row->text, sizeof(row->text), file))
		found = inet_addr(queue_word(row, "local")) == pair.local.s_addr &&
			inet_addr(queue_word(row, "remote")) == pair.peer.s_addr &&
			queue_number(row, "tos") == tos && queue_number(row, "lane") == lane;
	fclose(file);
	return found;
}

long free_send_slots(void)
{
	struct queue_row row;

	if (!find_queue(&row, 0, 0))
		return -1;
	return queue_number(&row, "depth") - queue_number(&row, "in_flight");
}

void reset_connection(void)
{
	struct in_addr peer = address_from("RDSX_PEER");

	if (write_text(DEBUG_DIR "/reset", inet_ntoa(peer)) && errno != ENOENT)
		fail("cannot reset the connection to %s", inet_ntoa(peer));
}

/* Both sides call this. After a reset at one end, TCP still delivers what iWARP has given it. */
void reset_both(void)
{
	meet();
	reset_connection();
	meet();
}

/* Pages really pinned on this host, whatever the module has accounted. */
long pinned_pages(void)
{
	char text[16 * KIB];

	CHECK(!write_text("/proc/sys/vm/stat_refresh", "1"));
	read_text("/proc/vmstat", text, sizeof(text));
	return field(text, "nr_foll_pin_acquired") -
	       field(text, "nr_foll_pin_released");
}

long charged_kib(void)
{
	char text[8 * KIB];

	read_text("/proc/self/status", text, sizeof(text));
	return field(text, "VmPin:");
}

void need_netem(void)
{
	skip_unless(flag_from("RDSX_NETDEV"),
		    "an interface for netem, named in RDSX_NETDEV");
}

/*
 * The qdisc stays: a packet refused during a swap kills rxe's management QP.
 * It forgets a loss or delay that is not named again, but would keep a rate.
 */
static void set_netem(const char *how)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "PATH=$PATH:/usr/sbin:/sbin tc qdisc replace dev \"$RDSX_NETDEV\" root netem limit 100000 rate 0bit %s",
		 how);
	if (system(command))
		fail("failed: %s", command);
}

/* Affects only what this host sends. */
void impair_link(const char *how)
{
	changes->netem = true;
	set_netem(how);
}

void cut_link(void)
{
	impair_link("loss 100%");
}

void restore_link(void)
{
	set_netem("");
	changes->netem = false;
}

void record_changes_in(struct changes *log)
{
	changes = log;
}

void undo_changes(struct changes *log)
{
	changes = log;
	for (int i = log->nr_tunables - 1; i >= 0; i--)
		store_number(tunable_path(log->tunables[i].name), log->tunables[i].value);
	if (log->netem)
		restore_link();
	/* A connection keeps the values that it was made with. */
	if (log->nr_tunables)
		reset_connection();
}
