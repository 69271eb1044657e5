#include "user/capture/file_search.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "user/base/clock.h"

enum likeness {
	DIFFERENT,
	UNCERTAIN,
	SAME,
};

static bool has_other_generation(int fd, const struct mapping_report *report)
{
	long generation = 0;

	return report->generation != UNKNOWN_GENERATION &&
	       !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	       (uint32_t)generation != (uint32_t)report->generation;
}

/*
 * On overlayfs and btrfs, stat() gives another device than the mapping has. On overlayfs the
 * inode number can differ too: in its high bits, or wholly once the file has been copied up.
 */
static enum likeness compare(int fd, const struct mapped_file *file)
{
	const struct mapping_report *report = &file->report;
	struct statfs system;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || fstatfs(fd, &system))
		return DIFFERENT;

	bool is_overlay = system.f_type == OVERLAYFS_SUPER_MAGIC;
	bool was_touched = timespec_ns(status.st_ctim) > file->seen_ns;

	if (was_touched && timespec_ns(status.st_mtim) > file->seen_ns)
		return DIFFERENT;
	if (is_overlay && (uint32_t)status.st_ino == (uint32_t)report->inode)
		return SAME;
	if (is_overlay)
		return was_touched ? DIFFERENT : UNCERTAIN;
	return status.st_ino == report->inode && !has_other_generation(fd, report) &&
			       (status.st_dev == report->device ||
				system.f_type == BTRFS_SUPER_MAGIC)
		       ? SAME
		       : DIFFERENT;
}

/* The kernel's own reference to the file, which holds also once that is deleted. */
static int open_through_mapping(const struct file_search *search, uint64_t start, uint64_t end)
{
	char entry[64];

	snprintf(entry, sizeof(entry), "map_files/%" PRIx64 "-%" PRIx64, start, end);

	AUTO_CLOSE int fd = open_regular_file(task_path(search->tid, entry).text);

	if (fd >= 0 && (compare(fd, search->file) == SAME || search->is_still_mapped(search)))
		return take_fd(&fd);
	return -1;
}

static int keep_if_like(int fd, const struct mapped_file *file, enum likeness least)
{
	if (compare(fd, file) < least)
		close_at(&fd);
	return fd;
}

static int open_in_root(const struct root *root, const struct mapped_file *file,
			enum likeness least)
{
	return root ? keep_if_like(root_open_file(root, file->path), file, least) : -1;
}

static void note_extent(void *context, const struct mapping_report *current)
{
	struct mapping_report *wanted = context;

	if (current->start <= wanted->start && wanted->start < current->end) {
		wanted->start = current->start;
		wanted->end = current->end;
	}
}

/* A loader maps a whole library and then replaces its tail, so the mapping may have shrunk. */
static int open_through_changed_mapping(const struct file_search *search)
{
	struct mapping_report extent = search->file->report;

	procfs_mappings(search->tid, note_extent, &extent);
	return open_through_mapping(search, extent.start, extent.end);
}

int file_search_run(const struct file_search *search)
{
	const struct mapped_file *file = search->file;
	int fd = open_through_mapping(search, file->report.start, file->report.end);

	if (fd < 0)
		fd = open_in_root(search->root, file, UNCERTAIN);
	if (fd < 0)
		fd = open_in_root(search->own_root, file, SAME);
	if (fd < 0)
		fd = open_through_changed_mapping(search);
	if (fd < 0) /* Unlike map_files, this takes no CAP_CHECKPOINT_RESTORE. */
		fd = keep_if_like(open_regular_file(task_path(search->tid, "exe").text), file,
				  SAME);
	return fd;
}
