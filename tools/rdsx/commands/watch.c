// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <string.h>

#include "../cli/output.h"
#include "../cli/report.h"
#include "../transfer/link.h"

/* Nothing announces a silent Write, so the watcher has to look. */
#define LOOK_INTERVAL_MS 20

struct watcher {
	struct link link;
	struct rdsx_reader *reader;
	struct rdsx_snapshot value;
	int64_t changed_ms;
};

static void print_as_text(const struct rdsx_snapshot *value)
{
	printf("%ju ", (uintmax_t)value->sequence);
	fwrite(value->data, 1, value->length, stdout);
	putchar('\n');
}

static void print_as_json(const struct rdsx_snapshot *value)
{
	json_object *document = new_object();
	const unsigned char *bytes = value->data;
	char hex[2 * VALUE_CAPACITY + 1];

	put_number(document, "sequence", value->sequence);
	put_bytes(document, "value", value->data, value->length);
	/* It has grown if bytes that are not UTF-8 were replaced. */
	if ((size_t)json_object_get_string_len(get(document, "value")) != value->length) {
		for (size_t i = 0; i < value->length; i++)
			sprintf(hex + 2 * i, "%02x", bytes[i]);
		put_text(document, "hex", hex);
	}
	print_json(stdout, document);
	json_object_put(document);
}

static void look(struct watcher *watcher)
{
	int changed = rdsx_reader_read(watcher->reader, &watcher->value);

	if (!changed || changed == -ENODATA)
		return;
	if (changed < 0)
		link_abort(&watcher->link, "cannot read the snapshot: %s", explain(changed));
	watcher->changed_ms = rdsx_now_ms();
	if (as_json)
		print_as_json(&watcher->value);
	else
		print_as_text(&watcher->value);
	if (fflush(stdout))
		link_abort(&watcher->link, "cannot write standard output: %s", strerror(errno));
}

/* A new publisher takes over from the last, which may have died without a word. */
static void greet(struct watcher *watcher, const struct link_input *hello)
{
	struct frame answer = { .value = rdsx_reader_cookie(watcher->reader) };

	if (hello->frame.index != PURPOSE_SNAPSHOT) {
		link_refuse(&watcher->link, hello, "'rdsx watch' is here; use 'rdsx publish'");
		return;
	}
	look(watcher);
	answer.index = watcher->value.sequence;
	link_accept(&watcher->link, hello, &answer);
}

static void confirm_last(struct watcher *watcher, uint64_t sequence)
{
	look(watcher);
	if (watcher->value.sequence < sequence)
		link_abort(&watcher->link, "the last value is missing; run only one publisher");
	link_confirm(&watcher->link);
}

/* Returns true when a publisher has finished. */
static bool serve_publishers(struct watcher *watcher)
{
	struct link_input input;

	while (link_receive(&watcher->link, &input)) {
		if (input.frame.type == FRAME_HELLO)
			greet(watcher, &input);
		if (input.frame.type == FRAME_END) {
			confirm_last(watcher, input.frame.value);
			return true;
		}
	}
	return false;
}

static void run_watch(const struct options *options)
{
	struct watcher watcher = { .changed_ms = rdsx_now_ms() };
	int err;

	link_open_listener(&watcher.link, options);
	err = rdsx_reader_open(watcher.link.fd, VALUE_CAPACITY, &watcher.reader);
	if (err)
		die("cannot register a region: %s", explain(err));
	while (!serve_publishers(&watcher) || !options->once) {
		look(&watcher);
		if (options->timeout_ms && rdsx_now_ms() - watcher.changed_ms > options->timeout_ms)
			die("no new value in %g s; start 'rdsx publish', or raise --timeout",
			    options->timeout_ms / 1e3);
		link_wait(&watcher.link, -1, LOOK_INTERVAL_MS);
	}
	rdsx_reader_close(watcher.reader);
}

const struct command watch_command = {
	.name = "watch",
	.summary = "print the newest published value as it changes",
	.synopsis = "[--once] [--timeout SECONDS] LOCAL:PORT",
	.help = "Looks at its memory 50 times a second, and prints the sequence number and\n"
		"the value whenever 'rdsx publish' has written a newer one.\n\n"
		"  -o, --once     exit when the first publisher has finished\n"
		"  -t, --timeout  fail after so long without a new value (default: never)\n",
	.letters = "ot",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_watch,
};
