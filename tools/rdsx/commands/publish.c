// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "../cli/output.h"
#include "../cli/report.h"
#include "../transfer/link.h"

struct publisher {
	struct link link;
	struct rdsx_writer *writer;
	uintmax_t published;
};

static void check(struct publisher *publisher, int err)
{
	if (err == -EMSGSIZE)
		die("line %ju is too long; keep to %d bytes", publisher->published + 1,
		    VALUE_CAPACITY);
	if (err)
		die("cannot publish to %s: %s", publisher->link.peer_name, explain(err));
}

static void publish(struct publisher *publisher, const char *value, size_t length)
{
	check(publisher, rdsx_writer_publish(publisher->writer, value, length));
	publisher->published++;
}

static void publish_counter(struct publisher *publisher, uint64_t count)
{
	char text[sizeof("18446744073709551615")];

	for (uintmax_t i = 1; i <= count; i++)
		publish(publisher, text, snprintf(text, sizeof(text), "%ju", i));
}

/* Flushes before any wait, so that a lost value does not stay lost while input pauses. */
static ssize_t read_stdin(void *context, char *buffer, size_t size)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct publisher *publisher = context;

	if (poll(&input, 1, 0) <= 0) {
		check(publisher, rdsx_writer_flush(publisher->writer));
		poll(&input, 1, -1);
	}
	return read(STDIN_FILENO, buffer, size);
}

static void publish_lines(struct publisher *publisher)
{
	FILE *input = fopencookie(publisher, "r", (cookie_io_functions_t){ .read = read_stdin });
	char line[VALUE_CAPACITY];
	size_t length = 0;
	int byte;

	while (input && (byte = getc(input)) != EOF) {
		if (byte == '\n') {
			publish(publisher, line, length);
			length = 0;
			continue;
		}
		if (length == sizeof(line))
			check(publisher, -EMSGSIZE);
		line[length++] = byte;
	}
	if (!input || ferror(input))
		die("cannot read standard input: %s", strerror(errno));
	if (length)
		publish(publisher, line, length);
	fclose(input);
}

static void open_writer(struct publisher *publisher)
{
	struct frame answer = link_call(&publisher->link, PURPOSE_SNAPSHOT, 0);
	struct rdsx_writer_config config = {
		.cookie = answer.value,
		.capacity = VALUE_CAPACITY,
		.after = answer.index,
		.timeout_ms = publisher->link.timeout_ms,
	};

	check(publisher, rdsx_writer_open_to(publisher->link.fd, &publisher->link.peer, &config,
					     &publisher->writer));
}

static void print_summary(json_object *summary)
{
	fprintf(stderr, "published %s by silent RDMA Write\n", get_text(summary, "published"));
}

static void run_publish(const struct options *options)
{
	json_object *summary = new_object();
	struct publisher publisher = {};

	link_open_caller(&publisher.link, options);
	open_writer(&publisher);
	if (options->count)
		publish_counter(&publisher, options->count);
	else
		publish_lines(&publisher);
	check(&publisher, rdsx_writer_flush(publisher.writer));
	link_end(&publisher.link, publisher.published ? rdsx_writer_sequence(publisher.writer) : 0);
	rdsx_writer_close(publisher.writer);
	put_number(summary, "published", publisher.published);
	show(summary, print_summary);
}

const struct command publish_command = {
	.name = "publish",
	.summary = "publish values by silent RDMA Writes",
	.synopsis = "[--count N] [--from LOCAL] [--timeout SECONDS] HOST:PORT",
	.help = "Writes each line of standard input into the memory of 'rdsx watch' at\n"
		"HOST:PORT. The watcher may miss values, but never the last one.\n\n"
		"  -c, --count    publish the numbers 1 to N instead, at full speed\n"
		"  -f, --from     the local address (default: the route's source)\n"
		"  -t, --timeout  give up on a silent watcher (default: 30)\n",
	.letters = "cft",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_publish,
};
