/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_CLI_ADDRESS_H
#define RDSX_CLI_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

#include "text.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

enum port_rule { PORT_REFUSED, PORT_OPTIONAL, PORT_REQUIRED };

socklen_t address_size(const union address *address);
size_t host_size(const union address *address);
uint8_t *host_bytes(const union address *address);
uint16_t address_port(const union address *address);
bool is_loopback(const union address *address);
bool same_host(const union address *one, const union address *other);
struct word host_name(const union address *address);
struct word endpoint_name(const union address *address);
struct word join_endpoint(const char *host, uint16_t port);

union address parse_address(const char *text, enum port_rule rule);
char *parse_numeric(const char *text, union address *address);
struct word parse_filter(const char *text);
union address parse_peer(const char *text, enum port_rule rule, const char *from);
int route_source(const union address *peer, union address *source);
union address choose_source(const char *from, const union address *peer);
int open_bound(const union address *local);
int must_open_bound(const union address *local);

#endif
