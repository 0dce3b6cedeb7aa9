// SPDX-License-Identifier: GPL-2.0-only
/*
 * For LD_PRELOAD: passes the calls on AF_RDS sockets to mock_kernel.py.
 *
 * Such a socket is a connection to $RDSX_MOCK, which writes a byte into it for each
 * wake-up, and sees when its last copy is closed. Each call takes a connection of its own.
 */
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum call { SOCKET, BIND, GETSOCKNAME, SETSOCKOPT, GETSOCKOPT, IOCTL, SENDMSG, RECVMSG };

static int dial(void)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int fd = syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(name.sun_path, sizeof(name.sun_path), "%s", getenv("RDSX_MOCK"));
	if (connect(fd, (struct sockaddr *)&name, sizeof(name)))
		abort();
	return fd;
}

static int is_mocked(int fd)
{
	struct sockaddr_un name = {};
	socklen_t size = sizeof(name);

	return !getpeername(fd, (struct sockaddr *)&name, &size) &&
	       name.sun_family == AF_UNIX && !strcmp(name.sun_path, getenv("RDSX_MOCK"));
}

static long ask(int line, enum call call, int fd, const long *arguments)
{
	long request[7] = { call, getpid() }, result;
	struct stat file;

	fstat(fd, &file);
	request[2] = file.st_ino;
	memcpy(request + 3, arguments, 4 * sizeof(long));
	if (write(line, request, sizeof(request)) != sizeof(request) ||
	    TEMP_FAILURE_RETRY(read(line, &result, sizeof(result))) != sizeof(result))
		abort();
	return result;
}

static long forward(long number, enum call call, int fd, long a, long b, long c, long d)
{
	int waits = (call == SENDMSG || call == RECVMSG) && !(b & MSG_DONTWAIT);
	char wake_ups[4096];
	long result;

	if (!is_mocked(fd))
		return syscall(number, fd, a, b, c, d);
	do {
		int line = dial();

		if (call == RECVMSG || waits)
			recv(fd, wake_ups, sizeof(wake_ups), MSG_DONTWAIT);
		result = ask(line, call, fd, (long[]){ a, b, c, d });
		close(line);
		if (!waits || (result != -EAGAIN && result != -ENOBUFS))
			break;
		result = -EINTR;
	} while (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1) > 0);
	if (result < 0)
		errno = -result;
	return result < 0 ? -1 : result;
}

int socket(int family, int type, int protocol)
{
	long none[4] = {};
	int fd;

	if (family != AF_RDS)
		return syscall(SYS_socket, family, type, protocol);
	fd = dial();
	ask(fd, SOCKET, fd, none);
	return fd;
}

int bind(int fd, __CONST_SOCKADDR_ARG name, socklen_t size)
{
	return forward(SYS_bind, BIND, fd, (long)name.__sockaddr__, size, 0, 0);
}

int getsockname(int fd, __SOCKADDR_ARG name, socklen_t *size)
{
	return forward(SYS_getsockname, GETSOCKNAME, fd, (long)name.__sockaddr__, (long)size, 0, 0);
}

int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
	return forward(SYS_setsockopt, SETSOCKOPT, fd, level, name, (long)value, size);
}

int getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
	return forward(SYS_getsockopt, GETSOCKOPT, fd, level, name, (long)value, (long)size);
}

int ioctl(int fd, unsigned long command, ...)
{
	va_list rest;
	long value;

	va_start(rest, command);
	value = va_arg(rest, long);
	va_end(rest);
	return forward(SYS_ioctl, IOCTL, fd, command, value, 0, 0);
}

ssize_t sendmsg(int fd, const struct msghdr *header, int flags)
{
	return forward(SYS_sendmsg, SENDMSG, fd, (long)header, flags, 0, 0);
}

ssize_t recvmsg(int fd, struct msghdr *header, int flags)
{
	return forward(SYS_recvmsg, RECVMSG, fd, (long)header, flags, 0, 0);
}

int sendmmsg(int fd, struct mmsghdr *headers, unsigned int count, int flags)
{
	unsigned int sent = 0;

	while (sent < count && sendmsg(fd, &headers[sent].msg_hdr, flags) >= 0)
		sent++;
	return sent ? (int)sent : -1;
}
