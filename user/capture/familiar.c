#include "user/capture/familiar.h"

enum {
	MOST_REMEMBERED = 4096,
	NEVER_FAMILIAR = 1, /* No hash of files is odd. */
};

void familiar_deinit(struct familiar *familiar)
{
	intmap_free(&familiar->last_files);
}

/* The likeness has only the files that a run mapped itself, and not those that it inherited. */
static uint64_t hash_of_files(const struct tracked_process *process)
{
	uint64_t sum = 0;

	vec_for_each(mapping, &process->mappings) {
		const struct mapping_report *report = &mapping->file->report;

		sum += hash_of_inode(report->inode, report->generation) + report->device;
	}
	return sum << 2 | 2;
}

/* A file that was only just written may be about to be written again, or deleted. */
static bool is_lasting(const struct root *root, const struct mapped_file *file)
{
	const struct binary *binary = file->binary;
	struct stat status;

	if (binary)
		return binary->image && !binary->runtime && !is_fresh(&binary->status);
	if (*file->path != '/' || file->state == FILE_GENERATED)
		return file->state != FILE_GENERATED;

	AUTO_CLOSE int fd = root_open_file(root, file->path);

	return fd >= 0 && !fstat(fd, &status) && !is_fresh(&status);
}

static bool has_lasting_files(const struct opener *opener, struct tracked_process *process)
{
	const struct root *root = opener_root(opener, process, process->pid);

	vec_for_each(mapping, &process->mappings)
		if (!is_lasting(root, mapping->file))
			return false;
	return process->executable;
}

/* Once it has gone, its files are looked for through its parent's root. */
static bool has_root_of_parent(const struct opener *opener, struct tracked_process *process)
{
	struct tracked_process *parent = processes_find(opener->processes, process->parent_pid);

	return parent && parent->is_target &&
	       root_equal(opener_root(opener, process, process->pid),
			  opener_root(opener, parent, parent->pid));
}

void familiar_learn(struct familiar *familiar, const struct opener *opener,
		    struct tracked_process *process, uint64_t likeness, bool is_plain)
{
	volatile __u64 *slot = &familiar->published->likenesses[familiar_slot(likeness)];
	uint64_t last = intmap_get(&familiar->last_files, likeness);

	if (last == NEVER_FAMILIAR || (is_plain && process->likeness == likeness))
		return;
	process->likeness = likeness;

	uint64_t files = is_plain ? hash_of_files(process) : NEVER_FAMILIAR;

	familiar->published->since_ns = opener->processes->blind_until_ns;
	if (files == last && !process->was_read_from_proc &&
	    (*slot == likeness ||
	     (has_lasting_files(opener, process) && has_root_of_parent(opener, process))))
		*slot = likeness;
	else if (*slot == likeness)
		*slot = 0;
	if (familiar->last_files.count >= MOST_REMEMBERED)
		intmap_free(&familiar->last_files);
	intmap_put(&familiar->last_files, likeness, files);
}
