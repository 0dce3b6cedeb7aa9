// SPDX-License-Identifier: GPL-2.0-only
/* What the user sees on standard error. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "progress.h"
#include "report.h"

void complain(const char *message)
{
	char *line = printable(message);

	progress_erase();
	warnx("%s", line);
	free(line);
}

noreturn void exit_saying(int status, const char *message)
{
	/* Of several threads that fail together, one speaks and exits. */
	flockfile(stderr);
	complain(message);
	exit(status);
}

/* Cause and cure of a negative errno from the library. */
const char *explain(int err)
{
	switch (-err) {
	case EAFNOSUPPORT:
		return "the rdsx module is not loaded; run 'modprobe rdsx'";
	case EADDRNOTAVAIL:
		return "no RDMA device has that address; see 'rdma link' and 'ip address'";
	case EADDRINUSE:
		return "the port is taken; choose another, or ask 'rdsx doctor'";
	case ENOMEM:
	case EPERM:
		return "memory cannot be locked; raise 'ulimit -l' to 8192";
	case ENOSPC:
		return "there are max_peers associations; raise that, or see 'rdsx forget --help'";
	case ENOPROTOOPT:
		return "mainline RDS lacks this; load rdsx in its place";
	case EOPNOTSUPP:
	case ENODEV:
		return "this address cannot do RDMA; use one of a device in 'rdma link'";
	case EREMOTEIO:
		return "the peer's memory is gone; check that it still runs";
	case ECONNRESET:
		return "the connection keeps breaking; check the peer and the link";
	case ETIMEDOUT:
		return "timed out; check the peer and the link, or raise --timeout";
	default:
		return strerror(-err);
	}
}

int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}
