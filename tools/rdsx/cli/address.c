// SPDX-License-Identifier: GPL-2.0-only
/* Addresses as the user types and reads them. */
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "address.h"
#include "quantity.h"
#include "report.h"

/* Port 0 answers pings, and RDS keeps port 1 for itself. */
#define FIRST_PORT 2

static bool is_v4(const union rdsx_address *address)
{
	return address->any.sa_family == AF_INET;
}

size_t host_size(const union rdsx_address *address)
{
	return is_v4(address) ? sizeof(address->v4.sin_addr) : sizeof(address->v6.sin6_addr);
}

/* As with strchr(), they may be written to if @address may. */
uint8_t *host_bytes(const union rdsx_address *address)
{
	return is_v4(address) ? (uint8_t *)&address->v4.sin_addr :
				(uint8_t *)&address->v6.sin6_addr;
}

bool is_loopback(const union rdsx_address *address)
{
	if (is_v4(address))
		return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool same_host(const union rdsx_address *one, const union rdsx_address *other)
{
	return !strcmp(host_name(one).text, host_name(other).text);
}

union rdsx_address host_of(const union rdsx_address *address)
{
	union rdsx_address host = *address;

	rdsx_address_set_port(&host, 0);
	return host;
}

struct word endpoint_name(const union rdsx_address *address)
{
	struct word word;

	rdsx_address_format(address, word.text);
	return word;
}

struct word host_name(const union rdsx_address *address)
{
	union rdsx_address host = host_of(address);

	return endpoint_name(&host);
}

/* Port 0 is left out. */
struct word join_endpoint(const char *host, uint16_t port)
{
	const char *pattern = strchr(host, ':') ? "[%s]:%u" : "%s:%u";
	struct word word;

	snprintf(word.text, sizeof(word.text), port ? pattern : "%s", host, port);
	return word;
}

/* Returns why RDS cannot use it, for free(), or NULL. */
static char *host_fault(const union rdsx_address *address, const char *host)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;
	in_addr_t v4 = ntohl(address->v4.sin_addr.s_addr);

	if (is_v4(address) ? v4 == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(v6))
		return format("RDS has no wildcard address; give the address of an RDMA device");
	if (is_v4(address) ? IN_MULTICAST(v4) || v4 == INADDR_BROADCAST : IN6_IS_ADDR_MULTICAST(v6))
		return format("'%s' is not one host; give a unicast address", host);
	if (!is_v4(address) && IN6_IS_ADDR_LINKLOCAL(v6) && !address->v6.sin6_scope_id)
		return format("'%s' is link-local; add its interface, as in %s%%eth0", host, host);
	return NULL;
}

/* The kernel reports ::ffff:a.b.c.d as a.b.c.d. */
static void unmap(union rdsx_address *address)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET };

	if (is_v4(address) || !IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
		return;
	v4.sin_addr.s_addr = address->v6.sin6_addr.s6_addr32[3];
	address->v4 = v4;
}

/* Of a name's addresses, the first of @family wins, or else the first. Returns 0 or EAI_*. */
static int resolve(const char *host, int family, int flags, union rdsx_address *address)
{
	struct addrinfo *found, *chosen;
	int err = getaddrinfo(host, NULL, &(struct addrinfo){ .ai_flags = flags }, &found);

	if (err)
		return err;
	for (chosen = found; chosen && chosen->ai_family != family;)
		chosen = chosen->ai_next;
	chosen = chosen ?: found;
	*address = (union rdsx_address){};
	memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
	freeaddrinfo(found);
	unmap(address);
	return 0;
}

static union rdsx_address look_up(const char *host, int family)
{
	union rdsx_address address;
	int err = resolve(host, family, 0, &address);
	char *fault;

	if (err)
		die("cannot resolve '%s': %s; give an IPv4 or IPv6 address", host,
		    gai_strerror(err));
	fault = host_fault(&address, host);
	if (fault)
		die_usage("%s", fault);
	return address;
}

/* Takes no name, and does not end the process. Returns what is wrong, for free(), or NULL. */
char *parse_numeric(const char *text, union rdsx_address *address)
{
	if (resolve(text, AF_INET, AI_NUMERICHOST, address))
		return format("bad address '%s'; give an IPv4 or IPv6 address, %s", text,
			      "without a port or a prefix length");
	return host_fault(address, text);
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

/* Cuts up HOST, HOST:PORT, [HOST] or [HOST]:PORT. Returns the port, or NULL. */
static char *split_port(char **host)
{
	char *bracket = strchr(*host, ']'), *colon = strchr(*host, ':');

	if (**host == '[' && bracket && (!bracket[1] || bracket[1] == ':')) {
		++*host;
		*bracket = '\0';
		return bracket[1] ? bracket + 2 : NULL;
	}
	if (!colon || strchr(colon + 1, ':'))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

uint16_t parse_port(const char *text)
{
	return parse_number("port", text, FIRST_PORT, UINT16_MAX);
}

static union rdsx_address parse(const char *text, enum port_rule rule, int family)
{
	char *copy = format("%s", text), *host = trim(copy), *port = split_port(&host);
	union rdsx_address address;
	uint16_t number;

	if (rule == PORT_REQUIRED && (!port || !*host))
		die_usage("bad address '%s'; give HOST:PORT, or [HOST]:PORT for IPv6", text);
	if (!*host || (rule == PORT_REFUSED && port))
		die_usage("bad address '%s'; give a host%s", text, *host ? " without a port" : "");
	number = port ? parse_port(port) : 0;
	address = look_up(host, family);
	rdsx_address_set_port(&address, number);
	free(copy);
	return address;
}

union rdsx_address parse_address(const char *text, enum port_rule rule)
{
	return parse(text, rule, AF_INET);
}

/* A host as records spell it, or "" if @text is NULL. */
struct word parse_filter(const char *text)
{
	union rdsx_address host;

	if (!text)
		return (struct word){};
	host = parse_address(text, PORT_REFUSED);
	return host_name(&host);
}

/* @from is the value of --from, or NULL. It chooses among the addresses of a name. */
union rdsx_address parse_peer(const char *text, enum port_rule rule, const char *from)
{
	union rdsx_address source, peer;

	if (!from)
		return parse_address(text, rule);
	source = parse_address(from, PORT_OPTIONAL);
	peer = parse(text, rule, source.any.sa_family);
	if (is_v4(&peer) != is_v4(&source))
		die_usage("'%s' cannot reach '%s'; give two IPv4 or two IPv6 addresses",
			  from, text);
	return peer;
}

/* Connecting a UDP socket looks the route up and sends nothing. */
int route_source(const union rdsx_address *peer, union rdsx_address *source)
{
	int fd = socket(peer->any.sa_family, SOCK_DGRAM, 0), err = 0;
	socklen_t size = sizeof(*source);

	if (fd < 0)
		return -errno;
	if (connect(fd, &peer->any, rdsx_address_size(peer)) ||
	    getsockname(fd, &source->any, &size))
		err = -errno;
	close(fd);
	rdsx_address_set_port(source, 0);
	return err;
}

/* @from is HOST, HOST:PORT or NULL. */
union rdsx_address choose_source(const char *from, const union rdsx_address *peer)
{
	union rdsx_address source;
	int err;

	if (from)
		return parse_address(from, PORT_OPTIONAL);
	err = route_source(peer, &source);
	if (err)
		die("no route to %s: %s; check the address and 'ip route'",
		    host_name(peer).text, strerror(-err));
	return source;
}

/* Unlike rdsx_socket(), it leaves port 0 in @local, which so can be bound again. */
int open_bound(const union rdsx_address *local)
{
	union rdsx_address bound = *local;

	return rdsx_socket(&bound);
}

/* Port 0 is replaced by the port that was chosen. */
int must_open_bound(union rdsx_address *local)
{
	int fd = rdsx_socket(local);

	if (fd < 0)
		die("cannot bind to %s: %s", host_name(local).text, explain(fd));
	return fd;
}

void must_set_option(int fd, enum rdsx_option option, int value)
{
	int err = rdsx_set_option(fd, option, value);

	if (err)
		die("cannot set up the socket: %s", explain(err));
}
