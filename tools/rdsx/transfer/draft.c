// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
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

/* Once for each process. @old is NULL if @path is new. Returns a descriptor, or dies. */
int draft_open(const char *path, const struct stat *old)
{
	int fd;

	target = follow_links(path);
	folder = dirname(need(strdup(target)));
	draft = format("%s/.rdsx-XXXXXX", folder);
	fd = mkstemp(draft);
	if (fd < 0 && old)
		die("cannot make a new %s beside the old one: %s; to write in place, use '>'",
		    path, strerror(errno));
	if (fd < 0)
		die("cannot open %s: %s", path, strerror(errno));
	atexit(remove_draft);
	/* Some file systems have no modes. */
	fchmod(fd, old ? inherit_owner(fd, old) : default_mode());
	return fd;
}

/* Closes @fd. Returns an errno, or 0 once the new file is on the disk under its name. */
int draft_commit(int fd)
{
	int error;

	if (fsync(fd) || close(fd) || rename(draft, target))
		return errno;
	/* A folder that may only be written to cannot be synced. */
	fd = open(folder, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return 0;
	error = fsync(fd) && errno != EINVAL ? errno : 0;
	close(fd);
	return error;
}
