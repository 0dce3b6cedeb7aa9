/* SPDX-License-Identifier: GPL-2.0-only */
/* RHEL 8 has json-c 0.13, whose integers are signed. There we keep the bits, and print unsigned. */
#ifndef RDSX_CLI_JSON_H
#define RDSX_CLI_JSON_H

#include <json-c/json.h>

#if JSON_C_MAJOR_VERSION == 0 && JSON_C_MINOR_VERSION < 14
#include <stdint.h>
#include <json-c/printbuf.h>

#define json_object_get_uint64 get_unsigned
#define json_object_new_uint64 new_unsigned

static inline uint64_t get_unsigned(json_object *object)
{
	return json_object_get_int64(object);
}

static inline int print_unsigned(json_object *object, struct printbuf *to, int level, int flags)
{
	(void)level;
	(void)flags;
	return sprintbuf(to, "%llu", (unsigned long long)get_unsigned(object));
}

static inline json_object *new_unsigned(uint64_t number)
{
	json_object *object = json_object_new_int64(number);

	if (object)
		json_object_set_serializer(object, print_unsigned, NULL, NULL);
	return object;
}
#endif

#endif
