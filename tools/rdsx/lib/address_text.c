// SPDX-License-Identifier: GPL-2.0-only
/* Addresses as text. Apart, so that a static program links the resolver only for these. */
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "../librdsx.h"

#define HOST_TEXT	(INET6_ADDRSTRLEN + IF_NAMESIZE)

/* Returns false if what is left does not fit HOST_TEXT. */
static bool copy_bare_host(const char *text, char *host)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	length = strlen(text);
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	if (length && *text == '[' && text[length - 1] == ']') {
		text++;
		length -= 2;
	}
	if (length >= HOST_TEXT)
		return false;
	memcpy(host, text, length);
	host[length] = '\0';
	return true;
}

/* inet_pton() knows no scopes. */
static bool parse_ipv6(const char *host, union rdsx_address *address)
{
	struct addrinfo hints = { .ai_family = AF_INET6, .ai_flags = AI_NUMERICHOST }, *found;
	struct sockaddr_in6 name;

	if (getaddrinfo(host, NULL, &hints, &found))
		return false;
	memcpy(&name, found->ai_addr, sizeof(name));
	freeaddrinfo(found);
	if (IN6_IS_ADDR_V4MAPPED(&name.sin6_addr))
		address->v4.sin_addr.s_addr = name.sin6_addr.s6_addr32[3];
	else
		address->v6 = name;
	return true;
}

int rdsx_address_parse(const char *text, unsigned int port, union rdsx_address *address)
{
	union rdsx_address parsed = { .v6 = { .sin6_family = AF_INET } };
	char host[HOST_TEXT];

	/* Not getaddrinfo() for IPv4, which takes "4000" and "10.1" for addresses. */
	if (port > UINT16_MAX || !copy_bare_host(text, host) ||
	    !(inet_pton(AF_INET, host, &parsed.v4.sin_addr) || parse_ipv6(host, &parsed)))
		return -EINVAL;
	rdsx_address_set_port(&parsed, port);
	*address = parsed;
	return 0;
}

char *rdsx_address_format(const union rdsx_address *address, char *text)
{
	const char *pattern = address->any.sa_family == AF_INET6 ? "[%s]:%u" : "%s:%u";
	unsigned int port = rdsx_address_port(address);
	char host[HOST_TEXT];

	if ((address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6) ||
	    getnameinfo(&address->any, rdsx_address_size(address), host, sizeof(host), NULL, 0,
			NI_NUMERICHOST))
		snprintf(text, RDSX_ADDRESS_TEXT, "?");
	else
		snprintf(text, RDSX_ADDRESS_TEXT, port ? pattern : "%s", host, port);
	return text;
}
