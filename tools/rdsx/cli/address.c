// SPDX-License-Identifier: GPL-2.0-only
/* Addresses as the user types them. */
#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "address.h"
#include "command.h"
#include "report.h"

/* Port 0 answers pings, and RDS keeps port 1 for itself. */
#define FIRST_PORT 2

static struct sockaddr_in look_up(const char *host)
{
	struct addrinfo hints = { .ai_family = AF_INET }, *found;
	int err = getaddrinfo(host, NULL, &hints, &found);
	struct sockaddr_in address;

	if (err)
		die("cannot resolve '%s': %s; give an IPv4 address", host, gai_strerror(err));
	memcpy(&address, found->ai_addr, sizeof(address));
	freeaddrinfo(found);
	if (address.sin_addr.s_addr == htonl(INADDR_ANY))
		die_usage("RDS has no wildcard address; give the address of an RDMA device");
	return address;
}

struct sockaddr_in parse_endpoint(const char *text)
{
	const char *colon = strrchr(text, ':');
	struct sockaddr_in address;
	char host[NI_MAXHOST];
	uint16_t port;

	if (!colon || colon == text)
		die_usage("bad address '%s'; give HOST:PORT", text);
	port = parse_number("port", colon + 1, FIRST_PORT, UINT16_MAX);
	snprintf(host, sizeof(host), "%.*s", (int)(colon - text), text);
	address = look_up(host);
	address.sin_port = htons(port);
	return address;
}

/* Connecting a UDP socket looks the route up and sends nothing. */
static struct sockaddr_in route_source(const struct sockaddr_in *peer)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct sockaddr_in source;
	socklen_t size = sizeof(source);

	if (fd < 0 || connect(fd, (const struct sockaddr *)peer, sizeof(*peer)) ||
	    getsockname(fd, (struct sockaddr *)&source, &size))
		die("no route to %s: %s; check the address and 'ip route'",
		    inet_ntoa(peer->sin_addr), strerror(errno));
	close(fd);
	source.sin_port = 0;
	return source;
}

/* @from is HOST, HOST:PORT or NULL. */
struct sockaddr_in choose_source(const char *from, const struct sockaddr_in *peer)
{
	if (!from)
		return route_source(peer);
	return strchr(from, ':') ? parse_endpoint(from) : look_up(from);
}
