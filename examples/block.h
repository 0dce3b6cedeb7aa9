/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What block-server and block-client share.
 *
 * The client sends a request with the cookie of its buffer. The server moves the
 * block by RDMA and replies. It keeps nothing between requests, so it can
 * restart at any time: the client asks again until it has a reply.
 *
 * Asking again is safe because datagrams arrive in order, the server takes one
 * at a time, and the client accepts only the reply to its newest attempt. By
 * then every earlier attempt is over, and none can touch the buffer or the
 * block later. Two clients that write the same block must take turns.
 */
#ifndef BLOCK_H
#define BLOCK_H

#include <ctype.h>
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <librdsx.h>

#define BLOCK_BYTES	(64 * 1024)
#define EXIT_USAGE	2

enum block_verb { BLOCK_GET = 1, BLOCK_PUT };
enum block_result { BLOCK_DONE, BLOCK_PAST_END, BLOCK_IO_ERROR };

/* Numbers are little-endian. An id is only ever compared. */
struct block_request {
	__u64 id;		/* new for each attempt */
	__u64 block;
	__u64 checksum;	/* of the bytes to put */
	__u32 length;	/* from the start of the block */
	__u32 verb;
};

struct block_reply {
	__u64 id;
	__u64 result;
};

/* FNV-1a */
static inline __u64 block_checksum(const __u8 *data, size_t length)
{
	__u64 sum = 0xcbf29ce484222325;

	while (length--)
		sum = (sum ^ *data++) * 0x100000001b3;
	return sum;
}

static inline __u32 parse_number(const char *what, const char *text, __u32 min, __u32 max)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || number < min || number > max)
		errx(EXIT_USAGE, "bad %s; give a number from %u to %u", what, min, max);
	return number;
}

static inline union rdsx_address parse_address(const char *what, const char *text, __u16 port)
{
	union rdsx_address address;

	if (rdsx_address_parse(text, port, &address) ||
	    (address.any.sa_family == AF_INET ? !address.v4.sin_addr.s_addr :
						IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr)))
		errx(EXIT_USAGE, "bad %s; give the IPv4 or IPv6 address of an RDMA device", what);
	return address;
}

/* Port 0 answers pings, and RDS keeps port 1 for itself. */
static inline __u16 parse_port(const char *text)
{
	return parse_number("PORT", text, 2, UINT16_MAX);
}

/* The text lasts until the next call. */
static inline const char *name_of(const union rdsx_address *address)
{
	static char text[RDSX_ADDRESS_TEXT];

	return rdsx_address_format(address, text);
}

static inline int open_socket(union rdsx_address local)
{
	int fd = rdsx_socket(&local);

	if (fd == -EAFNOSUPPORT)
		errx(EXIT_FAILURE, "there is no AF_RDS here; run 'modprobe rdsx'");
	if (fd == -EADDRNOTAVAIL)
		errx(EXIT_FAILURE, "no RDMA device has %s; see 'rdma link' and 'ip address'",
		     name_of(&local));
	if (fd < 0)
		errx(EXIT_FAILURE, "cannot bind to %s: %s; see 'rdsx ports'",
		     name_of(&local), strerror(-fd));
	return fd;
}

/* A socket sends only within its own family. */
static inline int open_client(const char *local, const union rdsx_address *server)
{
	union rdsx_address address = parse_address("LOCAL", local, 0);

	if (address.any.sa_family != server->any.sa_family)
		errx(EXIT_USAGE, "LOCAL cannot reach SERVER; give two IPv4 or two IPv6 addresses");
	return open_socket(address);
}

/* Ends the program if a call of the library has failed. */
static inline void check(int error, const char *what)
{
	if (error)
		errx(EXIT_FAILURE, "cannot %s: %s", what, strerror(-error));
}

/* Like rdsx_collect(), but by a deadline. Returns false once that has passed. */
static inline bool receive_by(int fd, void *buffer, size_t size,
			      struct rdsx_arrival *arrival, __s64 deadline)
{
	__s64 left = deadline - rdsx_now_ms();
	int error = rdsx_collect(fd, buffer, size, arrival, left > 0 ? left : 0);

	if (error == -ETIMEDOUT)
		return false;
	check(error, "receive");
	return true;
}

#endif
