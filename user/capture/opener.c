#include "user/capture/opener.h"

#include "user/capture/discovery.h"
#include "user/capture/file_search.h"

enum {
	MOST_ANCESTORS = 16
};

/* Most processes share a root, and need not each hold a descriptor for it. */
static bool read_root(const struct opener *opener, struct tracked_process *process, uint32_t tid)
{
	struct root *root = root_open(task_path(tid, "root").text);
	const struct glimpse *glimpse =
		root ? NULL : inbox_glimpse(opener->processes->inbox, process->identity);

	if (glimpse)
		root = root_ref(glimpse->root);
	if (!root)
		return false;
	process->has_own_root = true;

	struct root *known[] = { process->root, opener->own_root };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (known[i] && root_equal(root, known[i])) {
			root_unref(root);
			root = root_ref(known[i]);
			break;
		}
	}
	root_unref(process->root);
	process->root = root;
	return true;
}

struct root *opener_root(const struct opener *opener, struct tracked_process *process, uint32_t tid)
{
	for (int i = 0; i < MOST_ANCESTORS && process && process->is_target; i++) {
		if (process->has_own_root || read_root(opener, process, tid))
			return process->root;
		if (process->root && process->root != opener->own_root)
			return process->root;
		tid = process->parent_pid;
		process = processes_find(opener->processes, tid);
	}
	return opener->own_root;
}

struct search_context {
	struct processes *processes;
	uint32_t pid;
};

static bool is_still_mapped(const struct file_search *search)
{
	const struct search_context *context = search->context;
	const struct mapping_report *report = &search->file->report;

	return !processes_will_replace(context->processes, context->pid, report->start,
				       report->end);
}

static bool leads_to(const struct root *root, const char *path, const struct stat *file)
{
	AUTO_CLOSE int fd = root_open_file(root, path);
	struct stat found;

	return fd >= 0 && !fstat(fd, &found) && found.st_dev == file->st_dev &&
	       found.st_ino == file->st_ino;
}

/* NULL if the file turns out not to be ELF. */
static struct binary *find_binary(const struct opener *opener, struct tracked_process *process,
				  uint32_t tid, const struct mapped_file *file)
{
	const struct mapping_report *report = &file->report;
	struct binary_key key = { KEY_MAPPED_INODE, file->path,
				  .numbers = { report->device, report->inode,
					       report->generation } };
	struct binary *binary = binaries_find(opener->binaries, key);

	if (binary)
		return binary;
	if (!strcmp(file->path, "[vdso]") && report->start > UINT32_MAX)
		return binaries_vdso(opener->binaries);

	struct search_context context = { opener->processes, process->pid };
	struct root *root = opener_root(opener, process, tid);
	struct file_search search = {
		file, tid, root, opener->own_root, is_still_mapped, &context
	};
	int fd = *file->path == '/' ? file_search_run(&search) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return binaries_missing(opener->binaries, file->path);
	/* A daemon that has changed its root left its files, and their debug files, outside. */
	if (root != opener->own_root && !leads_to(root, file->path, &status) &&
	    leads_to(opener->own_root, file->path, &status))
		root = opener->own_root;
	binary = binaries_add_file(opener->binaries, fd, file->path, root);

	/* The inode may stand for the content only if it is the one that is watched for changes. */
	if (binary && binary->fd >= 0 && report->generation != UNKNOWN_GENERATION &&
	    binary->status.st_dev == status.st_dev && binary->status.st_ino == status.st_ino)
		binaries_add_key(opener->binaries, binary, key);
	return binary;
}

void opener_open(const struct opener *opener, struct tracked_process *process, uint32_t tid,
		 struct mapped_file *file)
{
	if (mapped_file_is_settled(file))
		return;

	struct binary *binary = find_binary(opener, process, tid, file);

	/* The thread that was sampled may be gone while others, or its parent, still have the file.
	 */
	if (binary && !binary->image) {
		struct tracked_process *parent =
			processes_find(opener->processes, process->parent_pid);
		const struct mapping *inherited =
			parent && parent->is_target
				? mappings_find(&parent->mappings, file->report.start)
				: NULL;
		uint32_t live = procfs_live_thread(process->pid);

		if (!live && inherited && inherited->file == file) {
			process = parent;
			live = procfs_live_thread(parent->pid);
		}
		if (live && live != tid)
			binary = find_binary(opener, process, live, file);
		file->failed_searches += live != 0;
	}

	if (binary)
		mapped_file_set_binary(file, binary);
	else
		file->state = FILE_GENERATED;
}
