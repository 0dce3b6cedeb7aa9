// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../cli/report.h"
#include "../librdsx.h"
#include "draft.h"
#include "file.h"

/* A pipe gives 64 KiB at a time: wait this long for more to fill the chunk. */
#define GATHER_MS 20

/* A device or a pipe is written in place, and any other file as a draft. */
static int open_for_writing(struct file *file, const char *path)
{
	int fd = open(path, O_WRONLY);
	struct stat old;

	if (fd < 0 ? errno != ENOENT || !*path || path[strlen(path) - 1] == '/' :
		     fstat(fd, &old) || !S_ISREG(old.st_mode) || !old.st_nlink)
		return fd;
	if (fd >= 0)
		close(fd);
	file->is_draft = true;
	return draft_open(path, fd < 0 ? NULL : &old);
}

/* @path is NULL for standard input or output. */
void file_open(struct file *file, const char *path, bool reading)
{
	*file = (struct file){ .name = path, .reading = reading };
	if (!path) {
		file->name = reading ? "standard input" : "standard output";
		file->fd = reading ? STDIN_FILENO : STDOUT_FILENO;
		return;
	}
	file->fd = reading ? open(path, O_RDONLY) : open_for_writing(file, path);
	if (file->fd < 0)
		die("cannot open %s: %s", path, strerror(errno));
}

static bool wait_for(int fd, short events, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, timeout_ms) > 0;
}

/* An inherited descriptor may be non-blocking. */
static int error_or_wait(int fd, short events)
{
	if (errno != EAGAIN)
		return errno;
	wait_for(fd, events, -1);
	return 0;
}

static bool more_comes_by(int fd, int64_t deadline)
{
	int64_t left = deadline - rdsx_now_ms();

	return wait_for(fd, POLLIN, left > 0 ? left : 0);
}

static struct file_result fill(int fd, struct iovec buffer)
{
	struct file_result result = {};
	int64_t deadline = 0;

	while (result.length < buffer.iov_len && !result.error && !result.end) {
		ssize_t got;

		if (result.length && !more_comes_by(fd, deadline))
			break;
		got = read(fd, buffer.iov_base + result.length, buffer.iov_len - result.length);
		if (got < 0) {
			result.error = error_or_wait(fd, POLLIN);
			continue;
		}
		if (!result.length)
			deadline = rdsx_now_ms() + GATHER_MS;
		result.length += got;
		result.end = !got;
	}
	return result;
}

static struct file_result drain(const struct file *file, struct iovec buffer)
{
	struct file_result result = { .end = !buffer.iov_len };
	int fd = file->fd;

	/* Some file systems report a full disk only now. */
	if (result.end && file->is_draft)
		result.error = draft_commit(fd);
	else if (result.end && close(fd))
		result.error = errno;
	while (result.length < buffer.iov_len && !result.error) {
		ssize_t put = write(fd, buffer.iov_base + result.length,
				    buffer.iov_len - result.length);

		if (put < 0)
			result.error = error_or_wait(fd, POLLOUT);
		else
			result.length += put;
	}
	return result;
}

static void *serve_requests(void *argument)
{
	const struct file file = *(struct file *)argument;
	struct iovec buffer;

	while (recv(file.thread_channel, &buffer, sizeof(buffer), 0) > 0) {
		struct file_result result = file.reading ? fill(file.fd, buffer) :
							   drain(&file, buffer);

		if (send(file.thread_channel, &result, sizeof(result), 0) < 0)
			die("cannot leave the file thread: %s", strerror(errno));
		if (result.error || result.end)
			break;
	}
	return NULL;
}

/* Returns an errno, or 0. */
int file_start(struct file *file)
{
	pthread_t thread;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
		return errno;
	file->channel = ends[0];
	file->thread_channel = ends[1];
	return pthread_create(&thread, NULL, serve_requests, file) ?: pthread_detach(thread);
}

/* Fill @buffer or write it out; an empty write closes the file. Returns an errno, or 0. */
int file_request(struct file *file, void *buffer, size_t length)
{
	struct iovec request = { buffer, length };

	return send(file->channel, &request, sizeof(request), 0) < 0 ? errno : 0;
}

bool file_take_result(struct file *file, struct file_result *result)
{
	return recv(file->channel, result, sizeof(*result), MSG_DONTWAIT) > 0;
}
