/* SPDX-License-Identifier: GPL-2.0-only */
/* What a bug ticket needs to know of a host and of a device. */
#ifndef RDSX_SELFTEST_FACTS_H
#define RDSX_SELFTEST_FACTS_H

#include "../cli/output.h"
#include "../librdsx.h"

#define DEVICES "/sys/class/infiniband/"

void put_host_facts(json_object *object);
void put_device_facts(json_object *object, const char *device);
json_object *parse_facts(const char *text);
void print_host_facts(json_object *object);
void print_device_facts(json_object *object);

#endif
