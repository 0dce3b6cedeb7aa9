/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SYSTEM_PROCESS_H
#define RDSX_SYSTEM_PROCESS_H

#include "../cli/json.h"

char *read_file(const char *path);
json_object *new_process(unsigned int pid);
void put_memlock(json_object *process);
void put_holders(json_object *sockets);

#endif
