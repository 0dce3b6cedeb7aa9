// SPDX-License-Identifier: GPL-2.0-only
/* A command builds one JSON document. Its text is a view of that, so the two agree. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "address.h"
#include "output.h"
#include "report.h"

bool as_json;

json_object *new_object(void)
{
	return need(json_object_new_object());
}

json_object *new_array(void)
{
	return need(json_object_new_array());
}

/* Adds it if it is not there yet. */
json_object *child_array(json_object *object, const char *key)
{
	if (!get(object, key))
		json_object_object_add(object, key, new_array());
	return get(object, key);
}

void put_bytes(json_object *object, const char *key, const char *bytes, size_t length)
{
	char *text = valid_utf8(bytes, length, &length);

	json_object_object_add(object, key, need(json_object_new_string_len(text, length)));
	free(text);
}

void put_text(json_object *object, const char *key, const char *text)
{
	put_bytes(object, key, text, strlen(text));
}

void put_number(json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, need(json_object_new_uint64(number)));
}

void put_real(json_object *object, const char *key, double number)
{
	char *text = format("%.3f", number);

	json_object_object_add(object, key, need(json_object_new_double_s(number, text)));
	free(text);
}

void put_flag(json_object *object, const char *key, bool flag)
{
	json_object_object_add(object, key, need(json_object_new_boolean(flag)));
}

/* RFC 3339, in the local zone. */
void put_time(json_object *object)
{
	char day[32], zone[8], *text;
	struct timespec now;
	struct tm local;

	clock_gettime(CLOCK_REALTIME, &now);
	localtime_r(&now.tv_sec, &local);
	strftime(day, sizeof(day), "%FT%T", &local);
	strftime(zone, sizeof(zone), "%z", &local);
	text = format("%s.%03ld%.3s:%s", day, now.tv_nsec / 1000000, zone, zone + 3);
	put_text(object, "time", text);
	free(text);
}

size_t length_of(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

json_object *item_at(json_object *array, size_t index)
{
	return array ? json_object_array_get_idx(array, index) : NULL;
}

json_object *get(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *get_text(json_object *object, const char *key)
{
	return json_object_get_string(get(object, key)) ?: "-";
}

uint64_t get_number(json_object *object, const char *key)
{
	return json_object_get_uint64(get(object, key));
}

double get_real(json_object *object, const char *key)
{
	return json_object_get_double(get(object, key));
}

bool get_flag(json_object *object, const char *key)
{
	return json_object_get_boolean(get(object, key));
}

bool text_is(json_object *object, const char *key, const char *text)
{
	return !strcmp(get_text(object, key), text);
}

/* Joins @key and its companion, @key_port. */
struct word get_endpoint(json_object *object, const char *key)
{
	char *port_key = format("%s_port", key);
	uint16_t port = get_number(object, port_key);

	free(port_key);
	return join_endpoint(get_text(object, key), port);
}

/* An association's last error, for people and for free(). */
char *error_of(json_object *peer)
{
	bool ours = text_is(peer, "error_cause", "our_bad_cookie");
	char *error = printable(get_text(peer, "error")), *both;

	if (!get(peer, "error_port"))
		return error;
	both = format("%s (%s port %s)", error, get_text(peer, ours ? "local" : "remote"),
		      get_text(peer, "error_port"));
	free(error);
	return both;
}

/* Returns memory for free(). */
char *join_items(json_object *array, const char *separator)
{
	char *text = format("%s", "");

	for (size_t i = 0; i < length_of(array); i++) {
		char *before = text;

		text = format("%s%s%s", before, i ? separator : "",
			      json_object_get_string(item_at(array, i)));
		free(before);
	}
	return text;
}

void print_json(FILE *stream, json_object *document)
{
	int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *text = need((void *)json_object_to_json_string_ext(document, flags));

	/* json-c leaves U+0080 to U+009F as they are, and terminals obey those too. */
	for (const unsigned char *at = (const void *)text; *at; at++) {
		if (at[0] == 0xc2 && at[1] < 0xa0)
			fprintf(stream, "\\u%04x", *++at);
		else
			putc(*at, stream);
	}
	putc('\n', stream);
}

static void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die("cannot write standard output: %s", strerror(errno));
}

/* Frees @document. */
void show(json_object *document, void (*print_text)(json_object *document))
{
	if (as_json)
		print_json(stdout, document);
	else
		print_text(document);
	flush_output();
	json_object_put(document);
}

/* The exit status says whether @report is "healthy". */
noreturn void show_and_exit(json_object *report, void (*print_text)(json_object *report))
{
	bool healthy = get_flag(report, "healthy");

	show(report, print_text);
	exit(healthy ? EXIT_SUCCESS : EXIT_FAILURE);
}
