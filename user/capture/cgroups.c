#include "user/capture/cgroups.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include "user/base/text.h"
#include "user/capture/procfs.h"

enum {
	CONTAINER_ID_LENGTH = 64,
	MOST_REMEMBERED_PATHS = 8192,
	KERNFS_HANDLE_TYPE = 0xfe,
	ROOT_CGROUP_ID = 1,
};

static char *find_mount(void)
{
	AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mounts", "re");
	char storage[2 * PATH_MAX];
	struct mntent mount;

	while (mounts && getmntent_r(mounts, &mount, storage, sizeof(storage)))
		if (!strcmp(mount.mnt_type, "cgroup2"))
			return xstrdup(mount.mnt_dir);
	return NULL;
}

static int open_directory(int parent_fd, const char *path)
{
	return openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void cgroups_init(struct cgroups *cgroups)
{
	*cgroups = (struct cgroups){ .mount = find_mount() };
	cgroups->mount_fd = cgroups->mount ? open_directory(AT_FDCWD, cgroups->mount) : -1;
}

static void forget_paths(struct cgroups *cgroups)
{
	intmap_for_each(entry, &cgroups->paths)
		free(entry->pointer);
	intmap_free(&cgroups->paths);
}

void cgroups_deinit(struct cgroups *cgroups)
{
	forget_paths(cgroups);
	close_at(&cgroups->mount_fd);
	free(cgroups->mount);
}

/* A cgroup's id is its file handle, so this works after the process has gone. */
static char *path_by_id(const struct cgroups *cgroups, uint64_t id)
{
	AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(id));
	char path[PATH_MAX] = "";
	char link[64];

	*handle = (struct file_handle){ .handle_bytes = sizeof(id),
					.handle_type = KERNFS_HANDLE_TYPE };
	memcpy(handle->f_handle, &id, sizeof(id));

	AUTO_CLOSE int fd = open_by_handle_at(cgroups->mount_fd, handle, O_PATH | O_CLOEXEC);

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd < 0 || readlink(link, path, sizeof(path) - 1) < 0 ||
	    strncmp(path, cgroups->mount, strlen(cgroups->mount)))
		return NULL;

	const char *inside = path + strlen(cgroups->mount);

	return *inside ? xstrndup(inside, path_length_undeleted(inside)) : xstrdup("/");
}

/* On a host with both versions, a container may have a cgroup in the older hierarchies alone. */
static char *path_by_task(uint32_t tid)
{
	AUTO_BUFFER byte_vec storage = { 0 };
	char *text = read_small_file(task_path(tid, "cgroup").text, &storage);
	const char *unified = NULL;

	for (char *line; (line = strsep(&text, "\n"));) {
		const char *path = strstr(line, ":/");
		AUTO_FREE char *container = path ? container_of_cgroup(path + 1) : NULL;

		if (container)
			return xstrdup(path + 1);
		if (path && (!unified || !strncmp(line, "0:", 2)))
			unified = path + 1;
	}
	return unified ? xstrdup(unified) : NULL;
}

char *cgroups_path(struct cgroups *cgroups, uint64_t id, uint32_t tid, uint32_t parent)
{
	char *path = intmap_get_pointer(&cgroups->paths, id);

	if (!path && id != ROOT_CGROUP_ID && cgroups->mount && (path = path_by_id(cgroups, id))) {
		if (cgroups->paths.count >= MOST_REMEMBERED_PATHS)
			forget_paths(cgroups);
		intmap_put_pointer(&cgroups->paths, id, path);
	}

	AUTO_FREE char *container = path ? container_of_cgroup(path) : NULL;
	bool has_one_hierarchy = cgroups->mount && !ends_with(cgroups->mount, "/unified");

	if (path && (container || has_one_hierarchy))
		return xstrdup(path);

	AUTO_FREE char *current = path_by_task(tid) ?: parent ? path_by_task(parent) : NULL;

	container = current ? container_of_cgroup(current) : NULL;
	return path && !container ? xstrdup(path) : take_pointer(current);
}

/* The innermost one counts. conmon watches a container from outside it. */
char *container_of_cgroup(const char *path)
{
	static const char monitor[] = "conmon-";
	const size_t monitor_length = strlen(monitor);
	const char *found = NULL;

	for (const char *at = path; *at;) {
		size_t length = strspn(at, "0123456789abcdef");

		if (length == CONTAINER_ID_LENGTH &&
		    ((size_t)(at - path) < monitor_length ||
		     strncmp(at - monitor_length, monitor, monitor_length)))
			found = at;
		at += length ? length : 1;
	}
	return found ? xstrndup(found, CONTAINER_ID_LENGTH) : NULL;
}

static bool is_cgroup(int fd, unsigned long magic)
{
	struct statfs system;

	return fd >= 0 && !fstatfs(fd, &system) && (unsigned long)system.f_type == magic;
}

int cgroup_open(const char *path)
{
	AUTO_CLOSE int fd = open_directory(AT_FDCWD, path);
	AUTO_FREE char *mount = find_mount();
	AUTO_FREE char *inside = xasprintf("%s/%s", mount ? mount : "", path);
	AUTO_CLOSE int inside_fd = open_directory(AT_FDCWD, inside);

	if (is_cgroup(fd, CGROUP2_SUPER_MAGIC))
		return take_fd(&fd);
	if (is_cgroup(inside_fd, CGROUP2_SUPER_MAGIC))
		return take_fd(&inside_fd);
	if (!mount)
		return fail("no cgroup2 file system is mounted; mount one, or use -p");
	if (is_cgroup(fd, CGROUP_SUPER_MAGIC))
		return fail("%s is a version 1 cgroup; give one under %s, or use -p", path, mount);
	return fail("there is no cgroup %s; give a directory under %s, or a path as the last line "
		    "of /proc/PID/cgroup shows it",
		    path, mount);
}

void cgroup_visit_members(int directory_fd, void (*visit)(void *context, uint32_t pid),
			  void *context)
{
	AUTO_FREE char *list = xasprintf("/proc/self/fd/%d/cgroup.procs", directory_fd);
	AUTO_BUFFER byte_vec storage = { 0 };
	char *text = read_small_file(list, &storage);
	DIR *directory = fdopendir(open_directory(directory_fd, "."));

	for (char *line; (line = strsep(&text, "\n"));)
		if (*line > '0')
			visit(context, strtoul(line, NULL, 10));
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		AUTO_CLOSE int child = open_directory(directory_fd, entry->d_name);

		cgroup_visit_members(child, visit, context);
	}
	closedir(directory);
}
