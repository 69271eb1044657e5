#include "user/capture/program_view.h"

#include "user/base/clock.h"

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
	struct task_stat leader = { 0 };

	if (!procfs_stat(tid, &view.stat) || (!view.stat.end_code && tries_others))
		tid = procfs_live_thread(pid);
	view.executable = procfs_executable(tid);
	/* Read last, so that an exec or an exit during the rest gives another identity. */
	if (!procfs_mappings(tid, collect_mapping, &view.mappings) || !procfs_stat(tid, &view.stat))
		return view;
	view.identity = process_identity(pid, view.stat.start_stack, view.stat.end_code);
	if (tid != pid) {
		procfs_stat(pid, &leader);
		memcpy(view.stat.name, leader.name, COMM_SIZE);
	}
	return view;
}

void program_view_free(struct program_view *view)
{
	mappings_clear(&view->mappings);
	free(view->executable);
	*view = (struct program_view){ 0 };
}
