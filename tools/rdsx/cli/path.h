/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_PATH_H
#define RDSX_CLI_PATH_H

#include "json.h"

/* These return memory for free(). */
char *association_of(struct json_object *record);
char *describe_path(struct json_object *path);

const char *rail_warning(struct json_object *record);

#endif
