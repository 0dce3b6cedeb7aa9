// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../cli/report.h"
#include "../cli/text.h"
#include "draft.h"

static char *folder, *draft, *target;

static void remove_draft(void)
{
	unlink(draft);
}

/* The file that a link leads to, even if it is not there yet. open() has met no loop. */
static char *follow_links(const char *path)
{
	char *name = need(strdup(path)), link[PATH_MAX];
	ssize_t length;

	while ((length = readlink(name, link, sizeof(link) - 1)) > 0) {
		link[length] = '\0';
		name = *link == '/' ? need(strdup(link)) : format("%s/%s", dirname(name), link);
	}
	return name;
}

static mode_t default_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* Only root can give a file away. Another group must not get the old one's rights. */
static mode_t inherit_owner(int fd, const struct stat *old)
{
	if (fchown(fd, old->st_uid, old->st_gid) && fchown(fd, -1, old->st_gid))
		return old->st_mode & 0707;
	return old->st_mode & ACCESSPERMS;
}

/* One without a name goes with us even if we are killed. NFS has no such files. */
static int create_draft(void)
{
	int fd = open(folder, O_TMPFILE | O_RDWR, 0600);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	draft = format("%s/.rdsx-XXXXXX", folder);
	fd = mkstemp(draft);
	if (fd >= 0)
		atexit(remove_draft);
	return fd;
}

/* Only rename() can replace a file, and it needs a name to start from. */
static int name_draft(int fd)
{
	struct stat status;

	if (draft)
		return 0;
	if (fstat(fd, &status))
		return -1;
	draft = format("%s/.rdsx-%ju", folder, (uintmax_t)status.st_ino);
	if (linkat(AT_FDCWD, format("/proc/self/fd/%d", fd), AT_FDCWD, draft, AT_SYMLINK_FOLLOW))
		return -1;
	atexit(remove_draft);
	return 0;
}

/* Once for each process. @old is NULL if @path is new. Returns a descriptor, or dies. */
int draft_open(const char *path, const struct stat *old)
{
	int fd;

	target = follow_links(path);
	folder = dirname(need(strdup(target)));
	fd = create_draft();
	if (fd < 0 && old)
		die("cannot make a new %s beside the old one: %s; to write in place, use '>'",
		    path, strerror(errno));
	if (fd < 0)
		die("cannot open %s: %s", path, strerror(errno));
	/* Some file systems have no modes. */
	fchmod(fd, old ? inherit_owner(fd, old) : default_mode());
	return fd;
}

/* Closes @fd. Returns an errno, or 0 once the new file is on the disk under its name. */
int draft_commit(int fd)
{
	int error;

	if (fsync(fd) || name_draft(fd) || close(fd) || rename(draft, target))
		return errno;
	/* A folder that may only be written to cannot be synced. */
	fd = open(folder, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return 0;
	error = fsync(fd) && errno != EINVAL ? errno : 0;
	close(fd);
	return error;
}
