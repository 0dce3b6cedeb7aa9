// SPDX-License-Identifier: GPL-2.0-only
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../cli/report.h"
#include "../transfer/stream.h"

/* What is left to read of a file or a disk. For anything else it is 0. */
static uint64_t known_size(int fd)
{
	uint64_t position = lseek(fd, 0, SEEK_CUR), size = 0;
	struct stat status = {};

	fstat(fd, &status);
	if (S_ISREG(status.st_mode))
		size = status.st_size;
	else if (S_ISBLK(status.st_mode))
		ioctl(fd, BLKGETSIZE64, &size);
	return size > position ? size - position : 0;
}

static void run_send(const struct options *options)
{
	enum purpose purpose = options->read ? PURPOSE_READ : PURPOSE_WRITE;
	struct file file;
	struct link link;
	uint64_t size;

	if (options->write && options->read)
		die_usage("--write and --read exclude each other; give one of them");
	file_open(&file, options->file, true);
	size = known_size(file.fd);
	link_open_caller(&link, options);
	link_catch_signals(&link);
	link_call(&link, purpose, size);
	stream_run(&link, &file, purpose, size);
}

const struct command send_command = {
	.name = "send",
	.summary = "send a file by RDMA",
	.synopsis = "[--write|--read] [--from LOCAL] [--timeout SECONDS] HOST:PORT [FILE]",
	.help = "Sends FILE, or standard input, to 'rdsx recv' at HOST:PORT, which may start\n"
		"later. Succeeds only once the receiver has written everything. On a terminal,\n"
		"both show their progress.\n\n"
		"  -w, --write    move the data by RDMA Write (the default)\n"
		"  -r, --read     have the receiver fetch it by RDMA Read\n"
		"  -f, --from     the local address (default: the route's source)\n"
		"  -t, --timeout  give up on a silent receiver (default: 30)\n",
	.letters = "frtw",
	.min_operands = 1,
	.max_operands = 2,
	.run = run_send,
};
