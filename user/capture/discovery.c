#include "user/capture/discovery.h"

#include <sys/param.h>

#include "user/base/clock.h"

struct future {
	VEC(struct mapping_report) mappings; /* Without their paths. */
	bool has_new_program;
};

static void note_future(void *context, const struct event *event)
{
	struct future *future = context;

	if (event->type == EVENT_MAP)
		vec_push(&future->mappings, event->mapping);
	future->has_new_program |= event->type == EVENT_EXEC || event->type == EVENT_FORK;
}

static struct future look_ahead(struct processes *processes, uint32_t pid)
{
	struct future future = { 0 };

	if (processes->inbox)
		inbox_look_ahead(processes->inbox, pid, note_future, &future);
	return future;
}

bool processes_will_replace(struct processes *processes, uint32_t pid, uint64_t start, uint64_t end)
{
	struct future future = look_ahead(processes, pid);
	bool will = future.has_new_program;

	vec_for_each(mapping, &future.mappings)
		will |= mapping->start < end && start < mapping->end;
	vec_free(&future.mappings);
	return will;
}

bool processes_is_doubtful(const struct processes *processes, const struct tracked_process *process,
			   uint64_t identity)
{
	return process->complete_since_ns <= processes->blind_until_ns ||
	       (identity && process->identity && identity != process->identity);
}

/* A copy that a program made of its own code, to get huge pages, lies within the program's code,
 * next to a piece that is still the file's. */
static void absorb_copies_of_program(const struct tracked_process *process, mapping_list *current,
				     const struct task_stat *stat)
{
	for (size_t i = 0; i < current->count; i++) {
		struct mapping copy = current->items[i];
		struct mapping *before = mappings_find(current, copy.start - 1);
		struct mapping *piece =
			is_of_program(process, before) ? before : mappings_find(current, copy.end);

		if (copy.file->state != FILE_GENERATED || !is_of_program(process, piece) ||
		    copy.end <= stat->start_code || copy.start >= stat->end_code)
			continue;

		struct mapping whole = { copy.start, copy.end, .file = piece->file };

		mappings_remove(current, copy.start, copy.end);
		mappings_insert(current, whole);
	}
}

static void collect_mapping(void *context, const struct mapping_report *report)
{
	struct mapped_file *file = mapped_file_create(report, clock_ns(CLOCK_REALTIME));

	/* The listing is not atomic, so it can overlap itself. */
	mappings_remove(context, report->start, report->end);
	mappings_insert(context, (struct mapping){ report->start, report->end, .file = file });
}

/* Mappings that an event will add must not be seen before it; all others are older than now. */
static void adopt_mappings(struct processes *processes, struct tracked_process *process,
			   mapping_list *current, const struct future *future, uint64_t now_ns)
{
	vec_for_each(later, &future->mappings)
		mappings_remove(current, later->start, later->end);
	vec_for_each(mapping, current) {
		struct mapping_report piece = mapping->file->report;

		piece.offset += mapping->start - piece.start;
		piece.start = mapping->start;
		piece.end = mapping->end;
		processes_map(processes, process, &piece, now_ns);
	}
}

void processes_discover(struct processes *processes, struct tracked_process *process, uint32_t tid,
			uint64_t identity, uint64_t now_ns)
{
	struct task_stat stat = { 0 };
	mapping_list current = { 0 };

	if (!procfs_stat(tid, &stat) || (!stat.end_code && identity))
		tid = procfs_live_thread(process->pid);

	AUTO_FREE char *executable = procfs_executable(tid);
	bool is_read = procfs_mappings(tid, collect_mapping, &current) && procfs_stat(tid, &stat);
	uint64_t found = process_identity(process->pid, stat.start_stack, stat.end_code);
	struct future future = look_ahead(processes, process->pid);
	bool is_same = is_read && !future.has_new_program && (!identity || identity == found);

	/* What events told earlier can stand only if it is known to be of the same program run. */
	if (process->identity != (is_same ? found : identity))
		processes_forget_program(processes, process);
	if (is_same) {
		if (!process->executable)
			process->executable = take_pointer(executable);
		if (!*process->name && (tid == process->pid || procfs_stat(process->pid, &stat)))
			memcpy(process->name, stat.name, COMM_SIZE);
		absorb_copies_of_program(process, &current, &stat);
		adopt_mappings(processes, process, &current, &future, now_ns);
		process->identity = found;
		process->was_read_from_proc = true;
		process->complete_since_ns = MAX(now_ns, processes->blind_until_ns + 1);
	}
	mappings_clear(&current);
	vec_free(&future.mappings);
}
