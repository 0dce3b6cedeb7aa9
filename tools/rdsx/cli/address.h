/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_ADDRESS_H
#define RDSX_CLI_ADDRESS_H

#include <netinet/in.h>

struct sockaddr_in parse_endpoint(const char *text);
struct sockaddr_in choose_source(const char *from, const struct sockaddr_in *peer);

#endif
