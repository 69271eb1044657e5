/* A temporary directory that stands for a target's root. It is removed when the process ends. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "symbolize/root.h"
#include "user/base/memory.h"

static char scratch_path[] = "/tmp/stackprof-test-XXXXXX";
static struct root *scratch;
static int scratch_fd;

static inline int remove_entry(const char *path, const struct stat *status, int type,
			       struct FTW *walk)
{
	return remove(path);
}

static inline void remove_scratch(void)
{
	root_unref(scratch);
	nftw(scratch_path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline struct root *scratch_root(void)
{
	if (scratch)
		return scratch;
	if (!mkdtemp(scratch_path) || atexit(remove_scratch))
		abort();
	scratch = root_open(scratch_path);
	scratch_fd = open(scratch_path, O_PATH);
	mkdirat(scratch_fd, "tmp", 0700);
	return scratch;
}

/* `path` is relative; `how` is O_TRUNC or O_APPEND. */
static inline void scratch_write(const char *path, int how, const void *bytes, size_t size)
{
	scratch_root();

	AUTO_CLOSE int fd = openat(scratch_fd, path, O_WRONLY | O_CREAT | how, 0600);

	if (write(fd, bytes, size) != (ssize_t)size)
		abort();
}
