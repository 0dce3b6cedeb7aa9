/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_OUTPUT_H
#define RDSX_CLI_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdnoreturn.h>

#include "json.h"
#include "text.h"

/* --json was given. */
extern bool as_json;

json_object *new_object(void);
json_object *new_array(void);
json_object *child_array(json_object *object, const char *key);
void put_bytes(json_object *object, const char *key, const char *bytes, size_t length);
void put_text(json_object *object, const char *key, const char *text);
void put_number(json_object *object, const char *key, uint64_t number);
void put_real(json_object *object, const char *key, double number);
void put_flag(json_object *object, const char *key, bool flag);
void put_time(json_object *object);

/* What is absent reads as NULL, "-", 0 or false. Numbers read as text too. */
size_t length_of(json_object *array);
json_object *item_at(json_object *array, size_t index);
json_object *get(json_object *object, const char *key);
const char *get_text(json_object *object, const char *key);
uint64_t get_number(json_object *object, const char *key);
double get_real(json_object *object, const char *key);
bool get_flag(json_object *object, const char *key);
bool text_is(json_object *object, const char *key, const char *text);
struct word get_endpoint(json_object *object, const char *key);
char *error_of(json_object *peer);
char *join_items(json_object *array, const char *separator);

void print_json(FILE *stream, json_object *document);
void show(json_object *document, void (*print_text)(json_object *document));
noreturn void show_and_exit(json_object *report, void (*print_text)(json_object *report));

#endif
