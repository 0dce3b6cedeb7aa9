/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_ADDRESS_H
#define RDSX_CLI_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

#include "../librdsx.h"
#include "text.h"

enum port_rule { PORT_REFUSED, PORT_OPTIONAL, PORT_REQUIRED };

size_t host_size(const union rdsx_address *address);
uint8_t *host_bytes(const union rdsx_address *address);
bool is_loopback(const union rdsx_address *address);
bool same_host(const union rdsx_address *one, const union rdsx_address *other);
union rdsx_address host_of(const union rdsx_address *address);
struct word host_name(const union rdsx_address *address);
struct word endpoint_name(const union rdsx_address *address);
struct word join_endpoint(const char *host, uint16_t port);

uint16_t parse_port(const char *text);
union rdsx_address parse_address(const char *text, enum port_rule rule);
char *parse_numeric(const char *text, union rdsx_address *address);
struct word parse_filter(const char *text);
union rdsx_address parse_peer(const char *text, enum port_rule rule, const char *from);
int route_source(const union rdsx_address *peer, union rdsx_address *source);
union rdsx_address choose_source(const char *from, const union rdsx_address *peer);
int open_bound(const union rdsx_address *local);
int must_open_bound(union rdsx_address *local);
void must_set_option(int fd, enum rdsx_option option, int value);

#endif
