#include "user/capture/glimpses.h"

#include <sys/param.h>

#include "user/base/clock.h"

enum {
	MOST_ROOTS = 32 /* Each takes a descriptor. */
};

static void collect_mapping(void *context, const struct mapping_report *report)
{
	struct mapped_file *file = mapped_file_create(report, clock_ns(CLOCK_REALTIME));

	/* The listing is not atomic, so it can overlap itself. */
	mappings_remove(context, report->start, report->end);
	mappings_insert(context, (struct mapping){ report->start, report->end, .file = file });
}

struct program_view program_view_read(uint32_t pid, uint32_t tid, bool tries_others)
{
	struct program_view view = { 0 };
	struct task_stat leader;

	if (!procfs_stat(tid, &view.stat) || (!view.stat.end_code && tries_others))
		tid = procfs_live_thread(pid);
	view.executable = procfs_executable(tid);
	/* Read last, so that an exec or an exit during the rest gives another identity. */
	if (!procfs_mappings(tid, collect_mapping, &view.mappings) || !procfs_stat(tid, &view.stat))
		return view;
	view.identity = process_identity(pid, view.stat.start_stack, view.stat.end_code);
	if (tid != pid)
		memcpy(view.stat.name,
		       procfs_stat(pid, &leader) ? leader.name : (char[COMM_SIZE]){ 0 }, COMM_SIZE);
	return view;
}

void program_view_free(struct program_view *view)
{
	mappings_clear(&view->mappings);
	free(view->executable);
	*view = (struct program_view){ 0 };
}

static struct root *shared_root(struct glimpses *glimpses, uint32_t tid)
{
	struct root *root = root_open(task_path(tid, "root").text);

	vec_for_each(known, &glimpses->roots) {
		if (root_equal(root, *known)) {
			root_unref(root);
			return *known;
		}
	}
	if (root && glimpses->roots.count < MOST_ROOTS) {
		vec_push(&glimpses->roots, root);
		return root;
	}
	root_unref(root);
	return NULL;
}

void glimpses_take(struct glimpses *glimpses, const struct sample_record *sample, uint64_t identity,
		   bool with_program)
{
	struct glimpse *glimpse = intmap_get_pointer(&glimpses->by_identity, identity);

	if (!glimpse) {
		glimpse = xcalloc(1, sizeof(*glimpse));
		glimpse->root = shared_root(glimpses, sample->tid);
		if (with_program)
			glimpse->program = program_view_read(sample->pid, sample->tid, true);
		intmap_put_pointer(&glimpses->by_identity, identity, glimpse);
	}
	glimpse->last_sample_ns = MAX(glimpse->last_sample_ns, sample->time_ns);
}

void glimpses_forget(struct glimpses *glimpses, uint64_t until_ns)
{
	struct intmap kept = { 0 };

	intmap_for_each(entry, &glimpses->by_identity) {
		struct glimpse *glimpse = entry->pointer;

		if (glimpse->last_sample_ns > until_ns) {
			intmap_put_pointer(&kept, entry->key, glimpse);
		} else {
			program_view_free(&glimpse->program);
			free(glimpse);
		}
	}
	intmap_free(&glimpses->by_identity);
	glimpses->by_identity = kept;
	if (kept.count)
		return;
	vec_for_each(root, &glimpses->roots)
		root_unref(*root);
	vec_free(&glimpses->roots);
}
