#include "user/base/destination.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "user/base/invoker.h"
#include "user/base/memory.h"

enum {
	MAX_LINKS = 40
};

struct walk {
	const char *path;
	char *text; /* The path, with the links met so far replaced by their targets. */
	char *rest;
	int links;
	struct destination *at;
};

bool is_in_proc(int fd)
{
	struct statfs filesystem;

	return !fstatfs(fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC;
}

static int cannot_write(const struct walk *walk, int error)
{
	errno = error;
	return fail_errno("cannot write %s", walk->path);
}

static int enter(struct walk *walk, int from, const char *name, int flags)
{
	int directory = openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (directory < 0)
		return cannot_write(walk, errno);
	close_at(&walk->at->directory);
	walk->at->directory = directory;
	return 0;
}

static int follow(struct walk *walk, int link, uid_t owner)
{
	char target[PATH_MAX];

	if (!is_trusted_user(owner))
		return fail("will not write %s: '%s' is a link that belongs to user %u; "
			    "remove it or write somewhere else",
			    walk->path, walk->at->name, owner);
	if (++walk->links > MAX_LINKS)
		return cannot_write(walk, ELOOP);

	ssize_t length = readlinkat(link, "", target, sizeof(target));

	if (length <= 0)
		return cannot_write(walk, errno);

	char *text = xasprintf("%.*s%s", (int)length, target, walk->rest);

	free(walk->text);
	walk->text = walk->rest = text;
	return *text == '/' ? enter(walk, AT_FDCWD, "/", 0) : 0;
}

static int arrive(struct walk *walk, const struct stat *status)
{
	if (S_ISDIR(status->st_mode))
		return cannot_write(walk, EISDIR);
	if (S_ISFIFO(status->st_mode) && !is_trusted_user(status->st_uid))
		return fail("will not write %s: it is a FIFO that belongs to user %u; "
			    "remove it or write somewhere else",
			    walk->path, status->st_uid);
	walk->at->is_stream = !S_ISREG(status->st_mode);
	return 1;
}

/* Takes one component off the path. Returns 1 once the destination is reached. */
static int step(struct walk *walk)
{
	struct destination *at = walk->at;
	struct stat status;

	walk->rest += strspn(walk->rest, "/");

	size_t length = strcspn(walk->rest, "/");

	if (!length || length > NAME_MAX)
		return cannot_write(walk, length ? ENAMETOOLONG : EISDIR);
	memcpy(at->name, walk->rest, length);
	at->name[length] = 0;
	walk->rest += length;

	bool is_last = !*walk->rest;
	AUTO_CLOSE int entry = openat(at->directory, at->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (entry < 0 && errno == ENOENT && is_last)
		return 1;
	if (entry < 0 || fstat(entry, &status))
		return cannot_write(walk, errno);
	if (S_ISLNK(status.st_mode) && !is_in_proc(entry))
		return follow(walk, entry, status.st_uid);
	if (is_last)
		return arrive(walk, &status);
	return enter(walk, at->directory, at->name, S_ISLNK(status.st_mode) ? 0 : O_NOFOLLOW);
}

int destination_find(const char *path, struct destination *ret)
{
	struct walk walk = { .path = path, .text = xstrdup(path), .at = ret };

	*ret = (struct destination){ .directory = -1 };
	walk.rest = walk.text;

	int result = enter(&walk, AT_FDCWD, *path == '/' ? "/" : ".", 0);

	while (!result)
		result = step(&walk);
	free(walk.text);
	if (result < 0)
		close_at(&ret->directory);
	return result < 0 ? -1 : 0;
}

int destination_make_directory(const char *path)
{
	struct invoker owner = invoking_user();
	struct destination place;

	if (!fstatat(AT_FDCWD, path, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (destination_find(path, &place))
		return -1;

	AUTO_CLOSE int parent = place.directory;

	if (mkdirat(parent, place.name, S_IRWXU))
		return fail_errno("cannot make the directory %s", path);

	AUTO_CLOSE int made =
		openat(parent, place.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (made < 0 || (owner.uid != geteuid() && fchown(made, owner.uid, owner.gid) &&
			 errno != EPERM && errno != EINVAL))
		return fail_errno("cannot make the directory %s", path);
	return 0;
}
