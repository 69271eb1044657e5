#include "symbolize/root.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "user/base/memory.h"

enum {
	/* The kernel gives up on ".." if anything on the machine is renamed during the walk. */
	RESOLVE_ATTEMPTS = 8
};

struct root {
	atomic_uint references;
	int fd;
	uint64_t mount;
	uint64_t inode;
};

struct root *root_open(const char *directory)
{
	AUTO_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status)) {
		fail_errno("cannot open %s", directory);
		return NULL;
	}

	struct root *root = xcalloc(1, sizeof(*root));

	root->references = 1;
	root->fd = take_fd(&fd);
	root->mount = status.stx_mnt_id;
	root->inode = status.stx_ino;
	return root;
}

struct root *root_ref(struct root *root)
{
	if (root)
		root->references++;
	return root;
}

void root_unref(struct root *root)
{
	if (!root || --root->references)
		return;
	close(root->fd);
	free(root);
}

bool root_equal(const struct root *a, const struct root *b)
{
	return a == b || (a && b && a->mount == b->mount && a->inode == b->inode);
}

/* These file systems call their entries regular, but reading one may block or have effects. */
static bool is_kernel_interface(const struct statfs *file_system)
{
	return file_system->f_type == PROC_SUPER_MAGIC || file_system->f_type == SYSFS_MAGIC ||
	       file_system->f_type == DEBUGFS_MAGIC || file_system->f_type == TRACEFS_MAGIC;
}

/* Consumes an O_PATH descriptor. Opening through it reaches the very file that was checked. */
static int reopen_if_regular(int path_fd)
{
	AUTO_CLOSE int fd = path_fd;
	struct stat status;
	struct statfs file_system;
	char link[32];

	if (fd < 0 || fstat(fd, &status) || fstatfs(fd, &file_system))
		return -1;
	if (!S_ISREG(status.st_mode) || is_kernel_interface(&file_system)) {
		errno = EINVAL;
		return -1;
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	/* O_NONBLOCK: the file's owner could otherwise hold us up with a lease. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int root_open_file(const struct root *root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = -1;

	if (!root) {
		errno = ENOENT;
		return -1;
	}
	for (int attempt = 0; attempt < RESOLVE_ATTEMPTS; attempt++) {
		fd = (int)syscall(SYS_openat2, root->fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return reopen_if_regular(fd);
}

int open_regular_file(const char *path)
{
	return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}
